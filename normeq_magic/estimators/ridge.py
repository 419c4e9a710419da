"""Ridge on standardised predictors, with a free intercept."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..algebra.ridge import RidgePath, ridge_scales
from ..algebra.solution import Solution
from ..algebra.thin import are_few
from ..design.folding import FoldMoments, Folds
from ..design.passes import Data
from ..design.row_transform import Feature
from ..summaries import Array, merge
from .base import Estimate
from .penalised import Penalised

_FIRM = 1e-6  # of the rows' weight: a penalty from which Cholesky keeps every column, and is the quicker way


class Ridge(Penalised):
    name = "ridge"
    lacks: ClassVar[Mapping[Feature, str]] = {"standard errors": "--ridge", "least squares": "--ridge"}

    def fit(self, data: Data) -> Estimate:
        layout = data.design.layout
        intercept = layout.formula.intercept
        penalty = self.penalty_for(data)
        tuned = Ridge(penalty, self.chosen)
        scales = ridge_scales(data.moments, intercept)
        if are_few(data.rows, layout.width, 2):
            return Estimate(tuned, data, RidgePath.of(data.white, scales, intercept).solution(penalty))
        return Estimate(tuned, *data.solved(penalty * scales**2))

    def best_penalty(self, folds: Folds, intercept: bool) -> float | None:
        penalties = errors = None
        for split in reversed(list(folds.splits())):
            path = _path(split.training.total, intercept)
            penalties = path.grid()[::-1] if penalties is None else penalties
            errors = merge(errors, split.held_out.squares(split.extended(path.residual_weights(penalties))))
        return None if penalties is None or errors is None else float(penalties[errors.argmin()])

    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        penalty = self.penalty_within(training, intercept)
        total = training.total
        if are_few(total.white.rows, len(whole.gram)) or penalty < _FIRM * total.weighted.weight:
            return np.asarray(_path(total, intercept).residual_weights(np.array([penalty]))[0])
        scales = ridge_scales(total.weighted, intercept)
        slopes = total.white.slopes(np.flatnonzero([intercept, *scales[1:]]), penalty * scales**2)
        return total.white.residual_weights(slopes, intercept)


def _path(moments: FoldMoments, intercept: bool) -> RidgePath:
    return RidgePath.of(moments.white, ridge_scales(moments.weighted, intercept), intercept)
