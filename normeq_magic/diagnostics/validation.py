"""Cross-validation: the model's own estimator on the moments of the other folds."""

from dataclasses import dataclass

import numpy as np

from ..design.blocks import Block
from ..design.folding import Folding, Folds
from ..design.passes import Data
from ..model.fitted import Model
from ..model.retransform import Retransformation
from ..summaries import Array


@dataclass(frozen=True, eq=False)
class Validation:
    folding: Folding
    residual_weights: dict[int, Array]  # of the fit that has not seen each fold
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
        stacked = np.array(list(self.residual_weights.values()))

        def sums(block: Block) -> Array:
            folds = self.folding.folds(block)
            weights = np.ones(len(block)) if block.weights is None else block.weights
            found = []
            for fold, errors in zip(self.residual_weights, block.working.times(stacked), strict=True):
                chosen = np.flatnonzero(folds == fold)
                held = block.rows.narrowed(chosen)
                predicted = held.number(response) - errors[chosen]
                # A prediction is linear in its correction, so one pass serves before the correction is known.
                at_one, at_two = (back.to_target(back.undo(predicted, c), held) for c in (1, 2))
                miss = held.number(back.target) - at_one
                slope = at_two - at_one
                products = np.array([miss * miss, miss * slope, slope * slope]) @ weights[chosen]
                biases = back.bias(errors[self.folding.trains(fold, folds)], limit)
                found.append([*products, weights[chosen].sum(), biases.sum(), len(biases)])
            return np.array(found)

        squares, mixed, slopes, weights, bias, rows = data.gather(sums).T
        excess = bias / rows - 1
        return float(np.sqrt(max((squares - 2 * excess * mixed + excess**2 * slopes).sum(), 0) / weights.sum()))


def cross_validate(model: Model, folds: Folds) -> Validation | None:
    fits = {}
    scores = []
    no_slopes = np.zeros(model.layout.width)
    for split in folds.splits():
        held = split.held_out
        fit = model.estimator.fit_moments(split.training, model.solution, model.formula.intercept)
        fits[split.fold] = split.extended(fit)
        means = [rows.residual_weights(no_slopes, True) for rows in (held, split.training.total.weighted)]
        missed, about_own, about_training, size = held.squares(np.array([fits[split.fold], *means, held.response]))
        scores.append(
            [missed, about_own if about_own > 1e-13 * size else np.nan, about_training, held.weight, held.rows]
        )
    if len(scores) < 2:
        return None
    errors, totals, baselines, weights, sizes = np.array(scores).T
    rmse, baseline = np.sqrt(np.array([errors.sum(), baselines.sum()]) / weights.sum()).tolist()
    return Validation(folds.folding, fits, 1 - errors / totals, errors / weights, sizes, rmse, baseline)
