"""Tails that make prediction intervals, or tests on few rows, wrong."""

import numpy as np
from scipy.special import ndtri

from ...summaries import Array
from ...wording import number, percent, rounded
from ..finding import Finding, Passed
from ..residual_tests import skew_and_kurtosis
from ..review import Results, Review
from .remedies import logged_response

_JARQUE_BERA = 40  # far beyond χ², which small samples exceed too often
_END_ERROR = 0.25  # of the interval's reach
_SMALL_SAMPLE = 50


def check(review: Review) -> Results:
    if not review.can_judge_residuals or review.binary or review.model.penalised:
        return
    uneven = any(finding.code == "unequal-variance" and "predictions" in finding.affects for finding in review.findings)
    if uneven or review.raised("autocorrelation"):  # either one bends the tails
        return
    if not (error := _end_error(review)):
        yield Passed("The residuals are near enough to normal for the intervals.")
        return
    sample, level = review.analysis.scan.sample, review.options.level
    z = review.analysis.gauge.standardised(sample.errors, sample.leverage)
    z, reach = z[np.isfinite(z)], ndtri((1 + level) / 2)
    below, above, small = np.mean(z < -reach), np.mean(z > reach), review.inference.df_resid < _SMALL_SAMPLE
    low, high = np.quantile(z, [(1 - level) / 2, (1 + level) / 2])
    logged = review.logged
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
    rows, squares = len(z), z * z
    skew, kurtosis = skew_and_kurtosis(np.array([z.sum(), squares.sum(), squares @ z, squares @ squares]), rows)
    if not rows / 6 * (skew**2 + kurtosis**2 / 4) > _JARQUE_BERA:
        return 0.0
    # The few most extreme rows say little about where a tail lies.
    tail = min(max((1 - review.options.level) / 2, 3 / rows), 0.25)
    error = float(np.abs(np.quantile(z, [tail, 1 - tail]) / ndtri([tail, 1 - tail]) - 1).max())
    return error if error > _END_ERROR + 1 / np.sqrt(rows) else 0.0


def _shape(z: Array) -> str:
    low, middle, high = np.quantile(z, [0.025, 0.5, 0.975])
    if max(high - middle, middle - low) > 1.4 * min(high - middle, middle - low):
        return f"are skewed to the {'right' if high - middle > middle - low else 'left'}"
    return f"have {'heavy' if np.mean(z**4) > 3 else 'short'} tails"


def _distance(review: Review, sigmas: float) -> str:
    """In the response's units, unless each row has a σ of its own."""
    if review.options.weights or review.options.error_cov is not None:
        return f"{number(sigmas, 2)} σ"
    return rounded(sigmas * np.sqrt(review.inference.variance), 3)
