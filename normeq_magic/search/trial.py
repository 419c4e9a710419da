"""The search's held-out error: the whole of it again, without each fold."""

from typing import NamedTuple

import numpy as np

from .. import progress
from ..diagnostics.validation import Validation
from ..summaries import Array
from ..threads import map_in_order
from .choice import Choice, Scale
from .sample import Sample


class HeldOut(NamedTuple):
    validation: Validation  # on the scale that the search chose for all the rows
    original_rmse: float
    plain_rmse: float  # of every variable as it stands


def hold_out(sample: Sample, scale: Scale) -> HeldOut | None:
    problem = sample.problem
    folding = sample.folding
    if folding is None:
        return None
    response = scale.of(problem.response)

    def errors(fold: int) -> Array:
        training = np.flatnonzero(folding.trains(fold, sample.folds))
        held = np.flatnonzero(sample.folds == fold)
        weights = problem.weights[held]
        with np.errstate(all="ignore"):
            choice = Choice(problem, training, held)
            typical, means = choice.predictions()
        if choice.scale is not scale:  # another scale may predict values that this one does not have
            typical = np.maximum(typical, problem.response[training].min())
        centres = [np.average(response[rows], weights=problem.weights[rows]) for rows in (held, training)]
        misses = [response[held] - guess for guess in (scale.of(typical), *centres)]
        misses += [problem.response[held] - guess for guess in (means, choice.plain_predictions())]
        return np.array([*np.square(misses) @ weights, weights.sum(), len(held)])

    folds = [fold for fold in np.unique(sample.folds).tolist() if np.any(folding.trains(fold, sample.folds))]
    if len(folds) < 2:
        return None
    found = []
    progress.begin(len(folds), "folds")
    for each in map_in_order(errors, folds):
        found.append(each)
        progress.advance(len(found))
    missed, about_own, baseline, original, plain, weights, sizes = np.array(found).T
    rmse, baseline_rmse, *others = np.sqrt(np.sum([missed, baseline, original, plain], axis=1) / weights.sum()).tolist()
    r2 = 1 - missed / np.where(about_own > 0, about_own, np.nan)
    return HeldOut(Validation(folding, {}, r2, missed / weights, sizes, rmse, baseline_rmse), *others)
