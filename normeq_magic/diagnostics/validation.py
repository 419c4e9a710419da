"""Cross-validation as algebra on each fold's cross-products."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.cholesky import Factor, minimum_norm
from ..algebra.distributions import Quantiles
from ..algebra.folds import shuffled_folds
from ..algebra.ridge import RidgePath, ridge_scales
from ..design.blocks import Block
from ..design.levels import Levels
from ..design.survey import quantile_limit
from ..design.timeline import readings
from ..formula.nodes import Node
from ..model.estimation import Model
from ..model.retransform import Retransformation
from ..summaries import Array

_LEAST_HELD_OUT = 2
_BOUNDARIES = "the boundaries of the folds"


class FoldSums(NamedTuple):
    white: Array  # to train on
    weighted: Array | None  # to score on, where whitening mixes rows
    rows: int


@dataclass(frozen=True, eq=False)
class Folding:
    """Gives each row a fold from 1 up. Going forward in time, the first rows are fold 0 and only train."""

    count: int
    rows: int
    scheme: Literal["shuffled", "clusters", "forward"]
    shifted: bool  # ridge and --pinv need the aliased columns, which the working ones leave behind
    by: Node | None = None
    clusters: Levels | None = None
    boundaries: Array | None = None  # in time, where rows that share a time must stay together

    @classmethod
    def of(cls, model: Model, wanted: int) -> "Folding | None":
        survey, options, rows = model.survey, model.options, model.rows
        count, shifted = min(wanted, rows // _LEAST_HELD_OUT), model.penalised or options.pinv
        if survey.time is not None or options.serial or options.generalised:
            return cls._forward(model, wanted, shifted)
        if survey.clusters is not None:
            count = min(count, len(survey.clusters))
            folding = cls(count, rows, "clusters", shifted, model.request.expressions["cluster"], survey.clusters)
        else:
            folding = cls(count, rows, "shuffled", shifted)
        return folding if count > 1 else None

    @classmethod
    def _forward(cls, model: Model, wanted: int, shifted: bool) -> "Folding | None":
        """The first stretch trains alone, so where the rows allow it holds two for each coefficient."""
        least, timeline = max(_LEAST_HELD_OUT, 0 if shifted else len(model.kept) + 1), model.survey.timeline
        count = min(wanted, model.rows // least - 1, max(model.rows // (2 * least) - 1, 2))
        if count < 2:
            return None
        boundaries = _boundaries(model, count) if timeline is not None and timeline.ties else None
        return cls(count, model.rows, "forward", shifted, model.survey.time, None, boundaries)

    def folds(self, block: Block) -> Array:
        if self.scheme == "shuffled":
            return shuffled_folds(block.first, len(block), self.count) + 1
        if self.by is not None and self.clusters is not None:
            members = self.clusters.positions(block.rows.column(self.by))
            return (shuffled_folds(0, len(self.clusters), self.count) + 1).take(members)
        if self.by is not None and self.boundaries is not None:
            return np.searchsorted(self.boundaries, readings(block.rows.column(self.by)))
        return np.arange(block.first, block.first + len(block)) * (self.count + 1) // self.rows

    def trains(self, held_out: int, folds: Array | int) -> Array | bool:
        return folds < held_out if self.scheme == "forward" else folds != held_out

    def sums(self, block: Block) -> dict[int, FoldSums]:
        white, folds = block.white, self.folds(block)
        weighted = block.weighted(block.working) if block.whitening.mixes_rows else None
        members = {fold: np.flatnonzero(folds == fold) for fold in range(folds.min(), folds.max() + 1)}
        return {
            fold: FoldSums(white[rows].gram(), None if weighted is None else weighted[rows].gram(), len(rows))
            for fold, rows in members.items()
            if len(rows)
        }


def _boundaries(model: Model, count: int) -> Array:
    time, limit = model.request.expressions["time"], quantile_limit(model.data.source)
    times = model.data.fold(lambda block: Quantiles.of(readings(block.rows.column(time)), limit))
    if not times.exact and _BOUNDARIES not in model.survey.approximate:
        model.survey.approximate.append(_BOUNDARIES)
    return np.asarray(times.at(np.arange(1, count + 1) / (count + 1)))


@dataclass(frozen=True, eq=False)
class Validation:
    folding: Folding
    residual_weights: dict[int, Array]  # of the fit that has not seen each fold
    r2: Array
    errors: Array  # each fold's mean squared error
    sizes: Array
    rmse: float
    baseline_rmse: float  # of predicting the training rows' mean

    @classmethod
    def of(cls, model: Model, folding: Folding, sums: dict[int, FoldSums] | None = None) -> "Validation | None":
        data = model.data.using(basis=Basis(model.solution.basis.shift)) if folding.shifted else model.data
        sums = sums or data.fold(folding.sums)
        assert sums is not None
        response = np.eye(1, len(model.gram), len(model.gram) - 1)[0] if folding.shifted else model.response_weights
        fits, scores = {}, []
        for fold in sorted(sums):
            training = [part for other, part in sums.items() if folding.trains(fold, other)]
            if not training:
                continue
            white, held = reduce(np.add, [part.white for part in training]), _scored(sums[fold])
            weighted = white if sums[fold].weighted is None else reduce(np.add, map(_scored, training))
            fits[fold] = _train(model, white, weighted, sum(part.rows for part in training), response)
            about_own, about_training = response.copy(), response.copy()
            about_own[0] -= held[0] @ response / held[0, 0]
            about_training[0] -= weighted[0] @ response / weighted[0, 0]
            squares = [max(weights @ held @ weights, 0) for weights in (fits[fold], about_own, about_training)]
            varies = squares[1] > 1e-13 * (response @ held @ response)
            scores.append([squares[0], squares[1] if varies else np.nan, squares[2], held[0, 0], sums[fold].rows])
        if len(scores) < 2:
            return None
        errors, totals, baselines, weights, sizes = np.array(scores).T
        rmse, baseline = np.sqrt(np.array([errors.sum(), baselines.sum()]) / weights.sum()).tolist()
        return cls(folding, fits, 1 - errors / totals, errors / weights, sizes, rmse, baseline)

    @property
    def r2_summary(self) -> tuple[float, float]:
        """Mean and SD over the folds in which the response varies."""
        defined = self.r2[np.isfinite(self.r2)]
        return (float(defined.mean()), float(defined.std(ddof=1))) if len(defined) > 1 else (np.nan, np.nan)

    def original_rmse(self, model: Model, back: Retransformation) -> float:
        """In the units of the response's column, each fold corrected by its own training residuals."""
        folding, response, numbers = self.folding, model.formula.response, list(self.residual_weights)
        stacked = np.array(list(self.residual_weights.values()))

        def sums(block: Block) -> Array:
            rows, folds = block.rows, folding.folds(block)
            residuals = (block.shifted if folding.shifted else block.working).times(stacked)
            weights, found = np.ones(len(block)) if block.weights is None else block.weights, []
            for fold, errors in zip(numbers, residuals, strict=True):
                training, chosen = folding.trains(fold, folds), np.flatnonzero(folds == fold)
                held = rows.narrowed(chosen)
                predicted = held.number(response) - errors[chosen]
                # A prediction is linear in its correction, so one pass serves before the correction is known.
                at_one, at_two = (back.to_target(back.undo(predicted, c), held) for c in (1, 2))
                miss, slope, own = held.number(back.target) - at_one, at_two - at_one, weights[chosen]
                products = [own @ (miss * miss), own @ (miss * slope), own @ (slope * slope), own.sum()]
                found.append([*products, back.bias(errors[training]).sum(), np.count_nonzero(training)])
            return np.array(found)

        squares, mixed, slopes, weights, bias, rows = model.data.fold(sums).T
        excess = bias / rows - 1
        return float(np.sqrt(max((squares - 2 * excess * mixed + excess**2 * slopes).sum(), 0) / weights.sum()))


def cross_validate(model: Model, folds: int) -> Validation | None:
    folding = Folding.of(model, folds)
    return None if folding is None else Validation.of(model, folding)


def _scored(sums: FoldSums) -> Array:
    return sums.white if sums.weighted is None else sums.weighted


def _train(model: Model, white: Array, weighted: Array, rows: int, response: Array) -> Array:
    """Residual weights of the model fitted to the training rows. A column that they lack is passed over."""
    intercept = model.formula.intercept
    if model.ridge:
        path = RidgePath.of(white, ridge_scales(weighted, intercept), rows, intercept)
        return path.residual_weights(path.best_penalty() if model.options.ridge == "auto" else model.ridge)
    factor = Factor.of(white, model.reported, most=rows)
    coefficients = factor.solve(white @ response)
    if model.options.pinv:
        basis = Basis(model.solution.basis.shift)
        original = -basis.unshifted(response - coefficients)
        return -basis.from_original(
            minimum_norm(original, factor.kept, factor.skipped, basis.unshifted(factor.relations()))
        )
    return np.asarray(response - coefficients)
