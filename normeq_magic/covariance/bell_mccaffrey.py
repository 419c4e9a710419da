"""CR2: cluster errors with Bell and McCaffrey's correction, and Satterthwaite's degrees of freedom, as clubSandwich.

Take columns Q with QᵀWQ = I. Were the errors independent and alike, the residuals would have the covariance
I − U·K·Uᵀ, where U = Q and K = I, or under weights U = [WQ, Q]. Each cluster's residuals are multiplied by A, the
inverse root of its own block of that. A·U = U·T for a small T, so the cluster's UᵀU is all that is needed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag
lazy from scipy.sparse import csr_array

from ..algebra.matrix import Matrix, Slot
from ..design.adjustments import groups_in
from ..design.blocks import Block
from ..design.passes import Data
from ..errors import NormeqError
from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array
from .base import Covariance, Estimates, require_exact_leverage
from .clustered import Nesting, cluster_label, nested_factors

_MOST_CELLS = 10_000_000  # clusters × columns²
_MOST_CELLS_BY_ROW = 500_000  # beyond this, degrees of freedom for each new row would take too long
_MOST_JOINT = 2000  # restrictions × columns, whose square Hotelling's degrees of freedom take in memory
_BATCH_CELLS = 1 << 21
_RUN = 32  # clusters
_NO_VARIANCE = 1e-10


class BellMcCaffrey(Covariance):
    allows_for = frozenset({"unequal spread", "groups", "few clusters"})
    sees_lone_rows = False

    def measure(self, options: Options, estimate: Estimate) -> None:
        design = estimate.data.design
        solution = self.solution
        groups = len(design.survey.clusters or ())
        weighted = design.only_weighted and design.survey.selection.weights is not None
        require_exact_leverage(estimate, "CR2", "Leave out --cov CR2.")
        effects, extra = _effects_that_count(estimate.data, weighted)
        _refuse_too_many(groups, design.layout.column_count + extra, weighted)
        self.label = f"CR2 {cluster_label(design.survey)}"
        self.df = groups - 1
        width = design.layout.width
        own_axes = solution.cholesky.orthonormal(np.eye(width))
        if design.absorption:
            own_axes = own_axes[1:]  # the constant is among the effects
        self.axes = np.pad(own_axes, ((0, extra), (0, 0)))
        rank = len(self.axes)
        mean_weight = estimate.data.moments.weight / solution.rows

        def products(block: Block) -> tuple[Array, ...]:
            scales: list[Array | None] = [None]
            if weighted:
                root = np.sqrt(block.values["weights"] / mean_weight)
                scales += [root, 1 / root]
            white = block.white
            if extra:
                white = Matrix.of(np.vstack([white.to_array(), block.weighted(effects(block)).dense]))
            return tuple(_by_cluster(white.scaled(scale), block.clusters, groups) for scale in scales)

        axes = block_diag(own_axes, np.eye(extra))
        ends = np.vstack([axes, np.pad(solution.residual_weights, (0, extra))])
        plain, *others = (axes @ each @ ends.T for each in estimate.data.gather(products))
        grams = plain[..., :-1]
        sums = plain[..., -1]
        self.kernel = np.eye(rank)
        if weighted:
            more, less = others
            grams = np.block([[more[..., :-1], grams], [grams, less[..., :-1]]])
            sums = np.hstack([sums, less[..., -1]])
            self.kernel = np.block([[0 * self.kernel, self.kernel], [self.kernel, -more[..., :-1].sum(axis=0)]])
        adjustments, self.own = _adjustments(grams, self.kernel, rank)
        self.links = grams @ adjustments
        scores = (sums[:, None] @ adjustments)[:, 0] @ (self.axes @ solution.gram)
        self.middle = scores.T @ scores

    def df_of(self, estimates: Estimates) -> Array:
        contrasts = estimates(self.axes).T[:, None]
        batch = max(_BATCH_CELLS // max(self.links[..., :1].size, self.kernel.size, _RUN**2), 1)
        starts = range(0, len(contrasts), batch)
        return np.concatenate([[], *(self._degrees(contrasts[start : start + batch]) for start in starts)])

    def df_by_row(self, working: Matrix, least: float) -> Array | float:
        return self.df_of(working.times) if self.links.size <= _MOST_CELLS_BY_ROW else least

    def joint(self, estimates: Estimates) -> tuple[float, float]:
        """Hotelling's T², with Zhang's degrees of freedom (HTZ). Past a size, the least of any one axis."""
        contrasts = np.linalg.qr(estimates(self.axes))[0].T
        count = len(contrasts)
        if count * min(len(self.kernel), max(len(self.own), _RUN)) <= _MOST_JOINT:
            degrees = self._degrees(contrasts[None])[0]
        else:
            degrees = self.df_of(lambda _: contrasts.T).min()
        spare = float(degrees - count + 1)
        return (spare / float(degrees), spare) if spare > 0 else (np.nan, np.nan)

    def _degrees(self, contrasts: Array) -> Array:
        """For each set of q contrasts: those of the Wishart distribution that varies as much as their covariance.

        That is q(q + 1) / Σ [tr(P²) + tr(P)²] over pairs of clusters, where P is the covariance of the two clusters'
        scores, on axes that make the mean of the estimated covariance I. With q = 1 it is Satterthwaite's.
        """
        count = contrasts.shape[1]
        variances, axes = np.linalg.eigh(contrasts @ self.own.sum(axis=0) @ _flipped(contrasts))
        seen = variances > _NO_VARIANCE * np.square(contrasts).sum(axis=2)
        contrasts = _flipped(axes) @ contrasts / np.sqrt(np.where(seen, variances, np.nan))[..., None]
        own = _for_each(contrasts, self.own) @ _flipped(contrasts)[:, None]
        total = np.square(own).sum(axis=(1, 2, 3)) + np.square(np.trace(own, axis1=2, axis2=3)).sum(axis=1)
        return np.asarray(count * (count + 1) / (total + _between(_for_each(contrasts, self.links), self.kernel)))


def _effects_that_count(data: Data, weighted: bool) -> tuple[Callable[[Block], Matrix], int]:
    """Orthonormal columns for the absorbed effects, and their number.

    Without weights, a factor within the clusters changes nothing (Pustejovsky and Tipton), so it needs none.
    """
    absorption = data.design.absorption
    if absorption is None:
        return lambda block: block.white, 0
    equation = absorption.equation
    with_first = weighted or 0 not in nested_factors(data.gather(lambda block: Nesting.within(block, [block.clusters])))
    spared = 0 if with_first else equation.rank_of([0])

    def columns(block: Block) -> Matrix:
        return Matrix.of(equation.axes(groups_in(block.values), with_first))

    return columns, equation.rank - spared


def _refuse_too_many(groups: int, columns: int, weighted: bool) -> None:
    if (cells := groups * (columns * (1 + weighted)) ** 2) > _MOST_CELLS:
        raise NormeqError(
            f"CR2 is limited to {_MOST_CELLS:,} clusters × columns², and {groups:,} clusters with {columns:,} columns"
            f"{', which count twice under weights,' * weighted} make {cells:,}.",
            "Leave out --cov CR2: with many clusters of like size, the usual cluster errors are nearly the same.",
        )


def _flipped(stack: Array) -> Array:
    return stack.swapaxes(-1, -2)


def _for_each(contrasts: Array, matrices: Array) -> Array:
    """Each cluster's matrix times each contrast, by set, cluster and contrast."""
    return np.tensordot(contrasts, matrices, (2, 2)).swapaxes(1, 2)


def _by_cluster(matrix: Matrix, clusters: Array, groups: int) -> Array:
    """ZᵀZ for each cluster, as one sparse product in which each cluster has columns of its own."""
    rows = len(matrix)
    side = matrix.width + 1

    def sparse(slots: list[Slot], offsets: Array | int, width: int) -> Any:
        columns = np.column_stack([slot.columns + offsets for slot in slots])
        values = np.column_stack([np.ones(rows) if slot.values is None else slot.values for slot in slots])
        return csr_array((values.ravel(), columns.ravel(), np.arange(rows + 1) * len(slots)), shape=(rows, width))

    entries = [*map(Slot, matrix.at, matrix.dense, strict=True), *matrix.slots]
    apart = sparse(entries, clusters.astype(np.intp) * side, groups * side).T
    total = (apart @ sparse([*matrix.slots], 0, side)).toarray() if matrix.slots else np.zeros((groups * side, side))
    total[:, matrix.at] += apart @ matrix.dense.T
    return np.asarray(total.reshape(groups, side, side)[:, :-1, :-1])


def _adjustments(grams: Array, kernel: Array, rank: int) -> tuple[Array, Array]:
    """T's columns for WQ, and the covariance of each cluster's adjusted score. A is 0 where no residual can lie."""
    squares, axes = np.linalg.eigh(grams)
    roots = axes * np.sqrt(squares.clip(0))[:, None]
    leverages = squares
    if len(kernel) > rank:
        leverages, turned = np.linalg.eigh(_flipped(roots) @ kernel @ roots)
        roots = roots @ turned
    seen = 1 - leverages > _NO_VARIANCE
    spare = np.sqrt(np.where(seen, 1 - leverages, 1))
    gains = np.where(seen, 1 / (spare * (1 + spare)), -1)  # (A − 1) / leverage, along each axis
    first = _flipped(roots[:, :rank])
    adjustments = np.eye(len(kernel), rank) + kernel @ (roots * gains[:, None]) @ first
    return adjustments, (roots[:, :rank] * seen[:, None]) @ first


def _between(links: Array, kernel: Array) -> Array:
    """Σ tr(P²) + tr(P)² over pairs of different clusters, where P = link·K·linkᵀ.

    A run of clusters is paired within itself, and with the sums of the earlier runs. To pair all and then subtract
    each cluster's own term would cancel where its leverage is near 1.
    """
    sets, groups, count, size = links.shape
    run = max(size, _RUN)
    total = np.zeros(sets)
    earlier: Array | int = 0
    for start in range(0, groups, run):
        length = min(run, groups - start)
        left = links[:, start : start + run].reshape(sets, length * count, size)
        right = left @ kernel
        pairs = (left @ _flipped(right)).reshape(sets, length, count, length, count)
        pairs[:, range(length), :, range(length)] = 0
        total += np.einsum("igsht,igths->i", pairs, pairs) + np.einsum("igshs,igtht->i", pairs, pairs)
        if groups > run:
            left, right = (side.reshape(sets, length, count * size) for side in (left, right))
            own = (_flipped(right) @ right).reshape(sets, count, size, count, size)
            total += 2 * (earlier * (own + own.swapaxes(1, 3))).sum(axis=(1, 2, 3, 4))
            earlier = earlier + (_flipped(left) @ left).reshape(own.shape)
    return total
