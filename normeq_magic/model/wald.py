"""Wald tests of linear restrictions and of whole terms, by the fit's own covariance."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space, orth, solve_triangular
from scipy.special import fdtrc

from ..algebra.cholesky import PIVOT_FLOOR, Cholesky, submatrix
from ..algebra.matrix import units
from ..algebra.thin import LEAST_WIDTH, LowRank, on_both_sides
from ..design.layout import Span
from ..summaries import Array
from .fitted import Model

LOST = 1e-13  # a robust variance below this share of the classical one is rounding error


class FTest(NamedTuple):
    """A Wald test of some linear restrictions."""

    fvalue: float
    pvalue: float
    df_num: int
    df_denom: float


class _Distance(NamedTuple):
    chi_square: float
    restrictions: int
    directions: Callable[[], Array]  # orthonormal columns, among the scaled working coefficients


class Wald:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.solution = model.solution
        self.variance = model.covariance.variance
        self.df = model.covariance.df

    @cached_property
    def _scaled_covariance(self) -> Any:
        """Of the kept working coefficients, with the columns at unit length and σ = 1."""
        cholesky = self.solution.cholesky
        if self.model.covariance.middle is None:
            return cholesky.scaled_inverse
        kept = cholesky.kept
        scales = cholesky.norms[kept] / np.sqrt(self.variance)
        covariance = on_both_sides(self.model.covariance.working, lambda rows: rows.take(kept, axis=-1))
        if isinstance(covariance, LowRank):
            return LowRank(covariance.levels * scales**2, covariance.left * scales, covariance.right * scales)
        return covariance * scales * scales[:, None]

    def _chi_square(self, directions: Array, distances: Array) -> float:
        """For distances along orthonormal directions (columns) among the scaled working coefficients."""
        if not self.variance > 0 or not len(distances):
            return np.nan
        used = np.flatnonzero(directions.any(axis=1))
        covariance = self._scaled_covariance
        if len(used) < LEAST_WIDTH:
            covariance, directions = submatrix(covariance, used), directions[used]
        variances, axes = np.linalg.eigh(directions.T @ covariance @ directions)
        if not variances[0] > LOST * max(variances[-1], 1):  # as with fewer clusters than restrictions
            return np.nan
        return float(((distances @ axes / np.sqrt(self.variance)) ** 2 / variances).sum())

    def _wald(self, columns: Array, restrictions: Array, targets: Any = 0.0) -> _Distance:
        """For restrictions·b[columns] = targets. QR keeps nearly parallel restrictions apart."""
        kept = self.model.kept
        if not len(restrictions):
            return _Distance(0.0, 0, lambda: np.zeros((len(kept), 0)))
        effects = (self.solution.pickers(columns) / self.solution.cholesky.norms)[:, kept]
        directions, lengths = np.linalg.qr((restrictions @ effects).T)
        misses = restrictions @ self.solution.coefficients[columns] - targets
        chi_square = self._chi_square(directions, solve_triangular(lengths, misses, trans="T"))
        return _Distance(chi_square, len(restrictions), lambda: directions)

    def _f_test(self, tested: _Distance, given: _Distance | None = None) -> FTest:
        """Beyond the `given` restrictions, which are among those tested."""
        known = given.restrictions if given else 0
        count = tested.restrictions - known
        chi_square = tested.chi_square - (given.chi_square if given else 0)
        if not count or np.isnan(chi_square):
            return FTest(np.nan, np.nan, count, self.df)

        def estimates(weights: Array) -> Array:
            directions = tested.directions()
            along = (weights * self.solution.cholesky.norms)[:, self.model.kept] @ directions
            if given and known:  # what is tested is uncorrelated with what is given
                shared = directions.T @ self._scaled_covariance @ given.directions()
                along = along @ np.linalg.qr(shared, "complete")[0][:, known:]
            return np.asarray(along)

        factor, df = self.model.covariance.joint(estimates)
        fvalue = factor * max(chi_square, 0.0) / count
        return FTest(fvalue, float(fdtrc(count, df, fvalue)), count, df)

    def test(self, restrictions: Array, targets: Array) -> FTest:
        """For independent restrictions on the kept coefficients."""
        return self._f_test(self._wald(self.model.kept, restrictions, targets))

    def test_within(self, combinations: Array) -> FTest:
        """Whether these independent combinations (rows) of the working columns would do as well as all of them."""
        return self._f_test(self._within(combinations))

    def _within(self, combinations: Array) -> _Distance:
        """Where they are few, the distance to them is far cheaper than the many directions that they leave."""
        kept = self.model.kept
        norms = self.solution.cholesky.norms
        scaled = (combinations * norms)[:, kept].T
        count = len(kept) - len(combinations)

        @cache
        def directions() -> Array:
            return np.linalg.qr(scaled, "complete")[0][:, len(combinations) :]

        if self.variance > 0 and count >= max(LEAST_WIDTH, len(combinations)):
            axes = np.zeros(combinations.shape)
            axes[:, kept] = np.linalg.qr(scaled)[0].T / norms[kept]
            return _Distance(self._distance_to(axes), count, directions)
        fit = (self.solution.fitted_weights * norms)[kept]
        return _Distance(self._chi_square(directions(), fit @ directions()), count, directions)

    def _distance_to(self, axes: Array) -> float:
        """χ² from the fit to the nearest combination of these. Where there is no variance, the two must agree."""
        left = self.solution.fitted_weights
        if self._middle and (blind := len(self._middle.skipped)):
            if blind > len(axes):  # as with fewer clusters than restrictions
                return np.nan
            certain = self._middle.relations() @ self.solution.gram
            certain /= np.linalg.norm((certain / self.solution.cholesky.norms)[:, self.model.kept], axis=1)[:, None]
            before, sizes, turns = np.linalg.svd(certain @ axes.T)
            if sizes[-1] ** 2 < LOST:
                return np.nan
            left = left - (certain @ left @ before / sizes) @ turns[:blind] @ axes
            axes = turns[blind:] @ axes
        pulls = self._precision_times(axes)
        left = left - np.linalg.solve(pulls @ axes.T, pulls @ left) @ axes
        return float(self._precision_times(left) @ left)

    @cached_property
    def _middle(self) -> Cholesky | None:
        middle = self.model.covariance.middle
        if middle is None:
            return None
        squares = middle.diagonal()[self.model.kept]
        noise = LOST * self.variance * self.solution.gram.diagonal()[self.model.kept]
        floors = np.maximum(PIVOT_FLOOR, noise / np.where(squares > 0, squares, np.inf))
        return Cholesky.of(middle, self.model.kept, floors, ordered=False)

    def _precision_times(self, weights: Array) -> Array:
        """Times the inverse of the working coefficients' covariance."""
        gram = self.solution.gram
        return np.asarray(self._middle.solve(weights @ gram) @ gram if self._middle else weights @ gram / self.variance)

    def _without(self, spans: list[Span]) -> _Distance:
        """Leaving terms out, whose place aliased columns may then take."""
        solution = self.solution
        kept = self.model.kept
        dropped = np.zeros(self.model.layout.width, bool)
        for span in spans:
            dropped[span.columns] = True
        columns = kept[dropped[kept]]
        others = ~dropped[solution.aliased]
        norms = np.sqrt(self.model.white.products.diagonal())
        own = np.maximum(norms[solution.aliased[others], None], 1e-300)
        shares = solution.relations[others][:, columns] * norms[columns] / own
        shares[np.abs(shares) <= 1e-7] = 0
        if 2 * len(columns) < max(2 * LEAST_WIDTH, len(kept)):
            return self._wald(
                columns, null_space(shares, 1e-7).T * norms[columns] if shares.any() else np.eye(len(columns))
            )
        taken_over = orth(shares.T, 1e-7).T if shares.any() else shares[:0]
        stand_ins = np.zeros((len(taken_over), len(dropped)))
        stand_ins[:, columns] = taken_over / norms[columns]
        staying = np.vstack([units(kept[~dropped[kept]], len(dropped)), stand_ins])
        return self._within(solution.to_working(staying))

    def test_terms(self, spans: list[Span], absent: list[Span] | None = None) -> FTest:
        """Whether these terms add anything to the model, itself without the `absent` terms."""
        return self._f_test(self._without(spans + (absent or [])), self._without(absent) if absent else None)

    def type_two(self) -> dict[str, FTest]:
        """Each term after all others, apart from the interactions that contain it."""
        spans = self.model.layout.spans
        products = [span for span in spans if len(span.term) > 1]
        return {
            span.label: self.test_terms([span], [other for other in products if set(other.term) > set(span.term)])
            for span in spans
        }
