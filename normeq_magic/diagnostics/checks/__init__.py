"""The checks, in the order in which they run. A new one is a function that yields findings, listed here."""

from ..analysis import Analysis
from ..finding import Finding
from ..review import Review
from . import (
    aliases,
    collinearity,
    curvature,
    data,
    degenerate,
    influence,
    levels,
    near_aliases,
    normality,
    overfit,
    serial,
    signs,
    variance,
)

CHECKS = (
    data.missing_rows,
    data.typed_text,
    data.dates,
    levels.check,
    data.row_numbers,
    data.idle_terms,
    data.outliers_removed,
    data.scales,
    data.approximations,
    aliases.constant_columns,
    aliases.exact,
    near_aliases.check,
    degenerate.no_residuals,
    degenerate.few_rows,
    degenerate.lost_digits,
    degenerate.leverage_one,
    degenerate.few_clusters,
    degenerate.binary_response,
    collinearity.check,
    signs.check,
    influence.check,
    curvature.check,
    serial.check,
    variance.check,
    normality.check,
    overfit.check,
)


def run_checks(analysis: Analysis) -> tuple[tuple[Finding, ...], list[str]]:
    """The findings, worst first, and the checks passed."""
    review = Review(analysis)
    _ = analysis.scan  # first, so that cross-validation shares its pass
    for check in CHECKS:
        for result in check(review):
            if isinstance(result, Finding):
                review.findings.append(result)
            else:
                review.passed.append(result.statement)
    ranked = sorted(review.findings, key=lambda finding: (finding.severity != "warning", -finding.consequence))
    return tuple(ranked), review.passed
