"""Ridge on standardised predictors, with a free intercept."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..algebra.ridge import RidgePath, ridge_scales
from ..algebra.solution import Solution
from ..algebra.thin import are_few
from ..design.folding import USUAL_FOLDS, Folding, FoldMoments, Folds
from ..design.passes import Data
from ..design.row_transform import Feature
from ..errors import NormeqError
from ..options import Options
from ..summaries import Array, merge
from ..wording import count, trimmed
from .base import Estimate, Estimator

_FIRM = 1e-6  # of the rows' weight: a penalty from which Cholesky keeps every column, and is the quicker way


class Ridge(Estimator):
    name = "ridge"
    lacks: ClassVar[Mapping[Feature, str]] = {"standard errors": "--ridge", "least squares": "--ridge"}
    errors = "none"
    keeps_aliases = True

    def __init__(self, penalty: float | None, chosen: bool) -> None:
        self.penalty = penalty
        self.chosen = chosen
        if penalty is not None:
            self.label = f"ridge, λ = {trimmed(penalty, 3)}{' (chosen)' * chosen}"
            self.given = {"ridge": penalty}

    @classmethod
    def asked_for(cls, options: Options) -> Estimator | None:
        if options.ridge == "auto":
            return cls(None, chosen=True)
        return cls(options.ridge, chosen=False) if options.ridge else None

    def fit(self, data: Data) -> Estimate:
        layout = data.design.layout
        intercept = layout.formula.intercept
        penalty = self.penalty
        if penalty is None and (folding := Folding.of(data, USUAL_FOLDS)):
            penalty = _best_penalty(Folds.of(data, folding, data.gather(folding.moments)), intercept)
        if penalty is None:
            raise NormeqError(f"{count(data.rows, 'row')} cannot show which λ is best.", "Give it, as in --ridge 1.")
        tuned = Ridge(penalty, self.chosen)
        scales = ridge_scales(data.moments, intercept)
        if are_few(data.rows, layout.width, 2):
            return Estimate(tuned, data, RidgePath.of(data.white, scales, intercept).solution(penalty))
        return Estimate(tuned, *data.solved(penalty * scales**2))

    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        """One fold alone cannot choose a penalty, so there the whole fit's stands in."""
        penalty = _best_penalty(training.merged(USUAL_FOLDS), intercept) if self.chosen else None
        penalty = penalty or self.given["ridge"]
        total = training.total
        if are_few(total.white.rows, len(whole.gram)) or penalty < _FIRM * total.weighted.weight:
            return np.asarray(_path(total, intercept).residual_weights(np.array([penalty]))[0])
        scales = ridge_scales(total.weighted, intercept)
        slopes = total.white.slopes(np.flatnonzero([intercept, *scales[1:]]), penalty * scales**2)
        return total.white.residual_weights(slopes, intercept)


def _path(moments: FoldMoments, intercept: bool) -> RidgePath:
    return RidgePath.of(moments.white, ridge_scales(moments.weighted, intercept), intercept)


def _best_penalty(folds: Folds, intercept: bool) -> float | None:
    """The one with the least held-out error, and the largest of equals."""
    penalties = errors = None
    for split in reversed(list(folds.splits())):
        path = _path(split.training.total, intercept)
        penalties = path.grid()[::-1] if penalties is None else penalties
        errors = merge(errors, split.held_out.squares(split.extended(path.residual_weights(penalties))))
    return None if penalties is None or errors is None else float(penalties[errors.argmin()])
