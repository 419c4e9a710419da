"""Linear relations between columns, written out in the user's names."""

import numpy as np

from ...model.fitted import Model
from ...summaries import Array
from ...wording import code, names, trimmed

_MOST_WRITTEN = 8  # columns; a longer relation is told by its terms
_MOST_LEVELS = 4
_NEGLIGIBLE = 1e-7


def members(model: Model, column: int, relation: Array, noise: float = 0.0) -> list[int]:
    """The other columns that count in a relation: by more than the noise in each row."""
    shares = np.abs(relation) * model.variation
    counting = np.flatnonzero(shares > max(_NEGLIGIBLE * shares[column], noise)).tolist()
    return [other for other in counting if other not in (0, column)]


def equation(model: Model, column: int, relation: Array, noise: float = 0.0) -> str:
    """As in `total = indoor + outdoor`. The relation's weight on the column itself is 1."""
    layout = model.layout
    others = members(model, column, relation, noise)
    if len(others) > _MOST_WRITTEN or sum(layout.span_of[other].sparse for other in others) > _MOST_LEVELS:
        span = layout.span_of.get(column)
        terms = dict.fromkeys(layout.span_of[other].label for other in others if layout.span_of[other] is not span)
        subject = code(layout.names[column])
        return f"{subject} follows from {names(terms) or 'the other columns of its term'}"
    parts = [(-relation[other], code(layout.names[other])) for other in others]
    constant = -relation[0]
    rounding = 1e-9 * np.abs(relation[1:]) @ np.abs(model.moments.means[1:])
    parts.sort(key=lambda part: part[0] < 0)
    if model.formula.absorbed:
        parts.append((1, "the absorbed effects"))
    elif abs(constant) > max(_NEGLIGIBLE * model.variation[column], noise, rounding):
        parts.insert(0 if parts and parts[0][0] < 0 else len(parts), (constant, ""))  # to open without a minus
    right = " ".join(_signed(weight, name, 3 if noise else 6) for weight, name in parts).removeprefix("+ ")
    return f"{code(layout.names[column])} {'≈' if noise else '='} {right or 0}"


def _signed(weight: float, name: str, digits: int) -> str:
    size = trimmed(abs(weight), digits)
    product = size if not name else name if size == "1" else f"{size} × {name}"
    return f"{'−' if weight < 0 else '+'} {product}"
