"""Cross-validation: the model's own estimator on the moments of the other folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..algebra.effects import Effects, Parts, connected
from ..algebra.level_sums import LevelSums
from ..algebra.moments import Moments
from ..design.absorbing import taken_out
from ..design.adjustments import groups_in
from ..design.blocks import Block
from ..design.folding import Folding, FoldMoments, Folds
from ..design.passes import Data
from ..model.fitted import Model
from ..model.retransform import Retransformation
from ..summaries import Array


@dataclass(frozen=True, eq=False)
class FoldFit:
    """The fit that has not seen one fold."""

    residual_weights: Array
    effects: Sequence[Array] = ()  # beyond those that the working columns have lost; NaN for a level that it lacks
    links: dict[tuple[int, int], Parts] = field(default_factory=dict)

    def errors(self, block: Block) -> Array:
        """NaN for the rows that it cannot predict."""
        errors = block.working.times(self.residual_weights)
        groups = groups_in(block.values)
        for effects, levels in zip(self.effects, groups, strict=True):
            errors -= effects.take(levels)
        return np.where(connected(self.links, groups), errors, np.nan) if self.links else errors


@dataclass(frozen=True, eq=False)
class Validation:
    folding: Folding
    fits: dict[int, FoldFit]
    r2: Array
    errors: Array  # each fold's mean squared error
    sizes: Array
    rmse: float
    baseline_rmse: float  # of predicting the training rows' mean

    @property
    def pooled_r2(self) -> float:
        """1 − (held-out RMSE / that of the mean)². The mean of the folds' own scores is wild where they are small."""
        return 1 - (self.rmse / self.baseline_rmse) ** 2 if self.baseline_rmse else np.nan

    def original_rmse(self, data: Data, back: Retransformation, limit: float) -> float:
        """In the units of the response's column, each fold corrected by its own training residuals."""
        response = data.design.layout.formula.response
        folding = self.folding
        fits = self.fits

        def sums(block: Block) -> Array:
            copies = folding.copies(block)
            found = []
            for fold, fit in fits.items():
                errors = fit.errors(block)
                own = copies.get(fold, 0) * np.isfinite(errors)
                chosen = np.flatnonzero(own)
                weights = (own * block.values.get("weights", 1.0))[chosen]
                held = block.rows.narrowed(chosen)
                predicted = held.number(response) - errors[chosen]
                # A prediction is linear in its correction, so one pass serves before the correction is known.
                at_one, at_two = (back.to_target(back.undo(predicted, c), held) for c in (1, 2))
                miss = held.number(back.target) - at_one
                slope = at_two - at_one
                products = np.array([miss * miss, miss * slope, slope * slope]) @ weights
                training = folding.training_copies(copies, fold)
                biases = back.bias(np.nan_to_num(errors), limit)
                found.append([*products, weights.sum(), biases @ training, training.sum()])
            return np.array(found)

        squares, mixed, slopes, weights, bias, rows = data.gather(sums).T
        excess = bias / rows - 1
        return float(np.sqrt(max((squares - 2 * excess * mixed + excess**2 * slopes).sum(), 0) / weights.sum()))


def cross_validate(model: Model, folds: Folds) -> Validation | None:
    fits = {}
    scores = []
    for split in folds.splits():
        held = split.held_out
        fit = split.extended(model.estimator.fit_moments(split.training, model.solution, model.formula.intercept))
        fits[split.fold] = FoldFit(fit)
        means = [rows.residual_weights(0 * fit, True) for rows in (held, split.training.total.weighted)]
        missed, about_own, about_training, size = held.squares(np.array([fit, *means, held.response]))
        scores.append([missed, about_own, about_training, size, held.weight, held.rows])
    return _scored(folds.folding, fits, np.array(scores))


def _scored(folding: Folding, fits: dict[int, FoldFit], scores: Array) -> Validation | None:
    if len(scores) < 2:
        return None
    errors, totals, baselines, squares, weights, sizes = scores.T
    r2 = 1 - errors / np.where(totals > 1e-13 * squares, totals, np.nan)
    rmse, baseline = np.sqrt(np.array([errors.sum(), baselines.sum()]) / weights.sum()).tolist()
    return Validation(folding, fits, r2, errors / weights, sizes, rmse, baseline)


def cross_validate_absorbed(model: Model, data: Data, folding: Folding) -> Validation | None:
    """Each fold estimates the effects afresh, in a pass of its own. A row whose effects it lacks is not scored."""
    found = {fold: _without_fold(model, data, folding, fold) for fold in range(1, folding.count + 1)}
    fits = {fold: fit for fold, (fit, _) in found.items()}

    def sums(block: Block) -> dict[int, Array]:
        totals = {}
        for fold, copies in folding.copies(block).items():
            errors = fits[fold].errors(block)
            rows = np.flatnonzero(copies * np.isfinite(errors))
            weights = (copies * block.values.get("weights", 1.0))[rows]
            response = block.shifted.dense[-1, rows] - found[fold][1]
            figures = np.array([errors[rows] ** 2, response, response**2]) @ weights
            totals[fold] = np.array([*figures, weights.sum(), copies[rows].sum()])
        return totals

    scores = [own for _, own in sorted(data.gather(sums).items()) if own[-1]]
    errors, total, squares, weights, sizes = np.array(scores).reshape(-1, 5).T
    return _scored(folding, fits, np.array([errors, squares - total**2 / weights, squares, squares, weights, sizes]).T)


def _without_fold(model: Model, data: Data, folding: Folding, fold: int) -> tuple[FoldFit, float]:
    """With the training rows' mean of the shifted response."""
    sizes = list(map(len, data.design.factors))

    def sums(block: Block) -> tuple[LevelSums, Moments, float]:
        copies = folding.training_copies(folding.copies(block), fold)
        rows = np.flatnonzero(copies)
        weights = (copies * block.values.get("weights", 1.0))[rows]
        working = block.working[rows]
        levels = LevelSums.of(working, weights, [own[rows] for own in groups_in(block.values)], sizes)
        moments = block.moments(working.scaled(np.sqrt(weights)), int(copies.sum()))
        return levels, moments, block.shifted.dense[-1, rows] @ weights

    levels, moments, total = data.gather(sums)
    equation = Effects(levels)
    effects, within = taken_out(equation, moments, levels.sums)
    within = within.without_noise_of(moments)
    training = Folds(folding, {0: FoldMoments(within, within, within.products[0])}, data.design.layout.factors)
    weights = model.estimator.fit_moments(training, model.solution, True)
    own = [np.where(size > 0, weights[1:] @ each, np.nan) for each, size in zip(effects, equation.weights, strict=True)]
    return FoldFit(weights, own, equation.links()), total / moments.weight
