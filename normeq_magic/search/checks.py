"""The checks on a searched fit."""

from dataclasses import replace

from ..diagnostics import checks
from ..diagnostics.finding import Finding
from ..diagnostics.review import Results, Review
from ..diagnostics.verdict import Check


def _chosen_terms(review: Review) -> Results:
    yield Finding(
        "searched",
        "note",
        "The terms were chosen on these rows",
        "A term gets in partly by luck, so the intervals are too narrow and the p-values too small. "
        "To test the terms, fit the formula to other rows.",
        affects=("intervals",),
        cause="terms chosen on these rows",
        consequence=3,
    )


def _expected_aliases(review: Review) -> Results:
    """Columns that share their gaps, and empty cells of a product, are no mistake of the user's."""
    for result in checks.aliases.exact(review):
        yield replace(result, severity="note") if isinstance(result, Finding) else result


CHECKS = (
    *(Check(_expected_aliases) if check.run is checks.aliases.exact else check for check in checks.CHECKS),
    Check(_chosen_terms),
)
