"""Tails that make prediction intervals, or tests on few rows, wrong."""

import numpy as np
from scipy.special import ndtri

from ...summaries import Array
from ...wording import number, percent, rounded
from ..finding import Finding, Passed
from ..residual_tests import jarque_bera, power_sums
from ..review import Results, Review
from .remedies import logged_response

_JARQUE_BERA = 40  # far beyond χ², which small samples exceed too often
_END_ERROR = 0.25  # of the interval's reach
_SMALL_SAMPLE = 50


def check(review: Review) -> Results:
    uneven = any(finding.code == "unequal-variance" and "predictions" in finding.affects for finding in review.findings)
    if uneven or review.raised("autocorrelation", "trending"):  # either one distorts the tails
        return
    if not (error := _end_error(review)):
        yield Passed("The residuals are near enough to normal for the intervals.")
        return
    sample = review.analysis.scan.sample
    level = review.model.level
    z = review.analysis.statistics.standardised(sample.errors, sample.leverage)
    z = z[np.isfinite(z)]
    reach = ndtri((1 + level) / 2)
    below = np.mean(z < -reach)
    above = np.mean(z > reach)
    small = review.model.solution.df_resid < _SMALL_SAMPLE
    low, high = np.quantile(z, [(1 - level) / 2, (1 + level) / 2])
    logged = Review.of(review.trials.logged) if review.trials.logged else None
    mended = logged is not None and logged.can_judge_residuals and not _end_error(logged)
    yield Finding(
        "non-normal",
        "warning",
        f"The residuals {_shape(review.residuals.standardised)}",
        f"{percent(level)} prediction intervals cover {percent(1 - below - above)} of rows, with {percent(below)} "
        f"below and {percent(above)} above. They reach about ±{_distance(review, reach)}, where the residuals call "
        f"for {_distance(review, low)} to +{_distance(review, high)}. "
        + ("With so few rows, p-values are rough too." if small else "With this many rows, p-values do not suffer."),
        remedies=logged_response(review, "the tails are near enough to normal") if mended else (),
        affects=("predictions", "intervals") if small else ("predictions",),
        cause="residuals that are not normal",
        consequence=0.5 + min(error, 1),
    )


def _end_error(review: Review) -> float:
    """How far the worse end of a normal interval is from where the residuals put it; 0 if that may be ignored."""
    z = review.residuals.standardised
    rows = len(z)
    if not jarque_bera(power_sums(z), rows)[0] > _JARQUE_BERA:
        return 0.0
    # The few most extreme rows say little about where a tail lies.
    tail = min(max((1 - review.model.level) / 2, 3 / rows), 0.25)
    error = float(np.abs(np.quantile(z, [tail, 1 - tail]) / ndtri([tail, 1 - tail]) - 1).max())
    return error if error > _END_ERROR + 1 / np.sqrt(rows) else 0.0


def _shape(z: Array) -> str:
    low, middle, high = np.quantile(z, [0.025, 0.5, 0.975])
    if max(high - middle, middle - low) > 1.4 * min(high - middle, middle - low):
        return f"are skewed to the {'right' if high - middle > middle - low else 'left'}"
    return f"have {'heavy' if np.mean(z**4) > 3 else 'short'} tails"


def _distance(review: Review, sigmas: float) -> str:
    """In the response's units, unless each row has a σ of its own."""
    if review.model.survey.selection.weights or not review.model.supports("prediction intervals"):
        return f"{number(sigmas, 2)} σ"
    return rounded(sigmas * np.sqrt(review.inference.variance), 3)
