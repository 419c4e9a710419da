"""A fit that does much worse on rows that it has not seen."""

import numpy as np
from scipy.special import fdtrc

from ...wording import code, contrasted, count, number, r_squared
from ..finding import Finding, Passed, Remedy
from ..review import FALSE_ALARMS, Results, Review, remedy
from ..validation import Validation

_GAP = 0.2  # in R²
_ERROR_RATIO = 1.5  # of mean squared errors
_FOLD_RATIO = 6
_RIDGE_GAIN = 0.03


def check(review: Review) -> Results:
    analysis, model, cv = review.analysis, review.model, review.analysis.validation
    if cv is None or not review.can_judge_residuals or not len(review.inference.slopes) or not cv.baseline_rmse:
        return
    cluster = model.request.expressions.get("cluster")
    if cluster and any(node.inputs == cluster.inputs for node in model.formula.factors if node in model.survey.levels):
        return  # a held-out cluster's own level cannot have been learnt
    spread = analysis.deviations[-1] or np.nan
    own, held_out = 1 - (analysis.rmse / spread) ** 2, 1 - (cv.rmse / max(cv.baseline_rmse, spread)) ** 2
    if own - held_out > _GAP and cv.rmse**2 > _ERROR_RATIO * analysis.rmse**2 and not review.raised("autocorrelation"):
        rows = {"shuffled": "rows", "clusters": "clusters", "forward": "later rows"}[cv.folding.scheme]
        yield Finding(
            "overfit",
            "note" if model.penalised else "warning",
            f"The model does much worse on {rows} that it has not seen",
            f"R² is {r_squared(own)} on its own rows but {r_squared(held_out)} held out, and RMSE goes "
            f"{contrasted(analysis.rmse, cv.rmse)}, with {count(len(model.kept), 'coefficient')} for {count(model.rows, 'row')}.",
            _ridge(review, cv),
            ("predictions",),
            1 + 4 * min(own - held_out, 1),
        )
    elif _folds_disagree(cv) and not any(map(review.raised, ("influence", "unequal-variance", "autocorrelation"))):
        evidence = f"Held-out RMSE runs from {number(cv.errors.min() ** 0.5)} to {number(cv.errors.max() ** 0.5)} between folds, "
        evidence += (
            f"so the relation is not the same across {'time' if cv.folding.scheme == 'forward' else 'clusters'}."
        )
        yield Finding("overfit", "warning", "The folds disagree", evidence, _ridge(review, cv), ("predictions",), 1.0)
    else:
        yield Passed("The model does about as well on rows that it has not seen.")


def _folds_disagree(cv: Validation) -> bool:
    """Shuffled folds can differ only by chance. Others count their clusters, or their rows, as evidence."""
    folding, ratio = cv.folding, cv.errors.max() / np.median(cv.errors)
    if folding.scheme == "shuffled" or not ratio > _FOLD_RATIO:
        return False
    units = cv.sizes.mean() if folding.clusters is None else len(folding.clusters) / folding.count
    return bool(fdtrc(units, units, ratio) < FALSE_ALARMS / folding.count)


def _ridge(review: Review, before: Validation) -> tuple[Remedy, ...]:
    tried = None if review.options.ridge == "auto" else review.attempt(ridge="auto")
    after = tried and review.analysis.held_out_after(tried)
    if tried is None or after is None or after.rmse > (1 - _RIDGE_GAIN) * before.rmse:
        return ()
    return (remedy(f"{code('--ridge')} takes held-out RMSE {contrasted(before.rmse, after.rmse)}.", tried),)
