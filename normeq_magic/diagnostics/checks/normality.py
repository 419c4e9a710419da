"""Tails that make prediction intervals, or tests on few rows, wrong."""

import numpy as np
from scipy.special import ndtri

from ...summaries import Array
from ...wording import number, percent
from ..finding import Finding, Passed
from ..residual_tests import skew_and_kurtosis
from ..review import Results, Review
from .logarithm import logged_response

_JARQUE_BERA = 40  # far beyond χ², which small samples exceed too often
_END_ERROR = 0.25
_SMALL_SAMPLE = 50


def _end_error(z: Array, level: float) -> float:
    """How far the worse end of a normal interval is from where the residuals put it."""
    tail = max((1 - level) / 2, 1 / len(z))
    return float(np.abs(np.quantile(z, [tail, 1 - tail]) / ndtri([tail, 1 - tail]) - 1).max())


def check(review: Review) -> Results:
    model, level = review.model, review.options.level
    if not review.can_judge_residuals or review.binary or model.penalised or review.raised("unequal-variance"):
        return
    z = review.residuals.standardised()
    if len(z) < 8:
        return
    squares = z * z
    skew, kurtosis = skew_and_kurtosis(np.array([z.sum(), squares.sum(), squares @ z, squares @ squares]), len(z))
    error, limit = _end_error(z, level), ndtri((1 + level) / 2)
    if not len(z) / 6 * (skew**2 + kurtosis**2 / 4) > _JARQUE_BERA or error <= _END_ERROR:
        yield Passed("The residuals are near enough to normal for the intervals.")
        return
    below, above, small = np.mean(z < -limit), np.mean(z > limit), review.inference.df_resid < _SMALL_SAMPLE
    low, high = np.quantile(z, [(1 - level) / 2, (1 + level) / 2])

    def mends(other: Review) -> str | None:
        return (
            "the tails are about normal"
            if _end_error(other.residuals.standardised(), level) < 0.8 * _END_ERROR
            else None
        )

    shape = f"skewed to the {'right' if skew > 0 else 'left'}" if abs(skew) > 0.7 else "not normal"
    yield Finding(
        "non-normal",
        "warning",
        f"The residuals are {shape}",
        f"{percent(level)} prediction intervals cover {percent(1 - below - above)} of rows, with {percent(below)} below "
        f"and {percent(above)} above. They reach ±{number(limit)} σ, where the residuals call for {number(low)} σ to "
        f"{number(high, signed=True)} σ. "
        + ("With so few rows, p-values are rough too." if small else "The coefficients' intervals still hold."),
        logged_response(review, mends=mends),
        ("predictions", "intervals") if small else ("predictions",),
        0.5 + error,
    )
