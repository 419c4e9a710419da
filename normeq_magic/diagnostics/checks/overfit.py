"""A fit that does much worse on rows that it has not seen."""

import numpy as np
from scipy.special import fdtrc

from ...wording import contrasted, number, r_squared
from ..finding import Finding, Passed
from ..review import FALSE_ALARMS, Results, Review
from ..validation import Validation
from .degenerate import size_of
from .remedies import ridge

_GAP = 0.2  # in R²
_EXCESS = 70  # the added squared error in σ²; a sound model adds about 2 for each coefficient
_FEW_COEFFICIENTS = 0.15  # of the rows: too few to explain a gap
_FOLD_RATIO = 6  # of mean squared errors


def check(review: Review) -> Results:
    analysis = review.analysis
    cv = review.analysis.validation
    if cv is None or not len(review.model.slopes) or not cv.baseline_rmse:
        return
    if review.raised("autocorrelation", "trending"):
        return
    if (
        review.raised("influence", "curvature")
        and review.model.solution.dimension < _FEW_COEFFICIENTS * review.model.rows
    ):
        return  # the gap has been explained already
    spread = review.model.moments.deviations[-1] or np.nan
    own = 1 - (analysis.rmse / spread) ** 2
    held_out = 1 - (cv.rmse / max(cv.baseline_rmse, spread)) ** 2
    if own - held_out <= _GAP:
        if _folds_disagree(review, cv) and not review.raised("influence", "unequal-variance"):
            yield _disagreement(cv, analysis.rmse_name)
        else:
            yield Passed("The model does about as well on rows that it has not seen.")
    elif _beyond_chance(review, cv):
        yield _overfit(review, cv, own - held_out)


def no_better_than_the_mean(review: Review) -> Results:
    cv = review.analysis.validation
    if cv is not None and len(review.model.slopes) and cv.pooled_r2 < 0 and not review.raised("overfit"):
        yield Finding(
            "no-skill",
            "note",
            "The mean alone predicts held-out rows better",
            f"Held-out {review.analysis.rmse_name} is {number(cv.rmse)}, and {number(cv.baseline_rmse)} for the mean.",
            affects=("predictions",),
            cause="no better than the mean",
            consequence=1,
        )


def _beyond_chance(review: Review, cv: Validation) -> bool:
    """Held-out scores from a few rows are wild even for a sound model."""
    model = review.model
    error = cv.rmse**2
    own = review.analysis.rmse**2
    if cv.folding.scheme == "forward":  # the first folds train on too few rows to speak for the whole fit
        error = min(error, float(np.median(cv.errors[len(cv.errors) // 2 :])))
    rho = max(model.parameters.get("rho", 0), 0)
    spare = review.model.solution.df_resid * (1 - rho) / (1 + rho)
    # σ² is itself uncertain when few degrees of freedom are left.
    return bool((error / own - 1) * spare > _EXCESS * (1 + 10 / review.model.solution.df_resid) and error > 1.5 * own)


def _overfit(review: Review, cv: Validation, gap: float) -> Finding:
    model = review.model
    rows = {"shuffled": "rows", "clusters": "clusters", "forward": "later rows"}[cv.folding.scheme]
    score = f"{r_squared(cv.pooled_r2)} held out" if cv.pooled_r2 > -1 else "far below zero held out"
    return Finding(
        "overfit",
        "note" if model.solution.penalty is not None or model.formula.absorbed else "warning",
        f"The model does much worse on {rows} that it has not seen",
        f"R² is {r_squared(review.inference.rsquared)} on its own rows but {score}, "
        f"and {review.analysis.rmse_name} goes {contrasted(review.analysis.rmse, cv.rmse)}. "
        f"It has {size_of(model)}.",
        remedies=ridge(review),
        affects=("predictions",),
        cause="overfitting",
        consequence=1 + 4 * min(gap, 1),
    )


def _folds_disagree(review: Review, cv: Validation) -> bool:
    """Shuffled folds can differ only by chance. Others count their clusters, or their rows, as evidence."""
    folding = cv.folding
    errors = cv.errors[1:] if folding.scheme == "forward" else cv.errors
    ratio = errors.max() / np.median(errors)
    if folding.scheme == "shuffled" or not ratio > _FOLD_RATIO:
        return False
    units = len(review.model.survey.clusters or ()) / folding.count if folding.scheme == "clusters" else cv.sizes.mean()
    return bool(fdtrc(units, units, ratio) < FALSE_ALARMS / folding.count)


def _disagreement(cv: Validation, rmse: str) -> Finding:
    across = "time" if cv.folding.scheme == "forward" else "clusters"
    least, most = np.sqrt([cv.errors.min(), cv.errors.max()])
    return Finding(
        "overfit",
        "warning",
        f"The relation is not the same across {across}",
        f"Held-out {rmse} runs from {number(least)} in the best fold to {number(most)} in the worst.",
        affects=("predictions",),
        cause="folds that disagree",
        consequence=1.0,
    )
