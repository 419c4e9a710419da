"""The rows that a resistant fit has all but left out."""

import numpy as np

from ...algebra.resistant import EFFICIENT_TUNING, bisquare_weights
from ...design.blocks import Block
from ...design.levels import level_text
from ...estimators.resistant import Downweighting
from ...wording import code, count, listing, percent
from ..finding import Finding, Passed
from ..review import Results, Review
from ..sample import largest

_LITTLE_WEIGHT = 0.1  # 3.9 scales from the fit, where one normal row in 10,000 lies
_NAMED = 6


def _faint(block: Block) -> tuple[int, list[tuple[float, str]]]:
    """How many rows have little weight, and the farthest of them."""
    distances = np.abs(block.values["standardised"])
    rows = np.flatnonzero(bisquare_weights(distances, EFFICIENT_TUNING) < _LITTLE_WEIGHT)
    worst = rows[largest(distances[rows], _NAMED)]
    return len(rows), list(zip(distances[worst], map(level_text, block.rows.labels[worst]), strict=True))


def check(review: Review) -> Results:
    model = review.model
    if not any(isinstance(part, Downweighting) for part in model.parts):
        return
    faint, worst = review.analysis.data.gather(_faint)
    if not faint:
        yield Passed("The resistant fit gives every row some weight.")
        return
    labels = [code(label) for _, label in sorted(worst, key=lambda row: -row[0])[:_NAMED]]
    labels += [f"{faint - _NAMED:,} more"] * (faint > _NAMED)
    title = f"The resistant fit gives little weight to {count(faint, 'row')} ({percent(faint / model.rows)})"
    evidence = f"Farthest first: {listing(labels, _NAMED + 1)}." if faint > 1 else f"It is row {labels[0]}."
    if model.has_residuals:
        evidence += f" A weight under {_LITTLE_WEIGHT} is little. The estimates and intervals describe the other rows."
    else:
        evidence += " The other rows lie exactly on the fit, so the scale is 0 and no test applies."
    yield Finding("downweighted", "note", title, evidence, consequence=1)
