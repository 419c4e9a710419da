"""What a term gains and what it costs, both in χ². The figures were chosen on the contest's development tables."""

import math
from typing import NamedTuple

import numpy as np

from ..summaries import Array
from .pool import Term

EXACT = 1e-12  # of the response's squares
LEAST_GAIN = 0.002  # of the squared error: a term that gains less is not worth reading
_PER_COLUMN = {"simple": 2.0, "elaborate": 3.0, "product": 3.0}  # Akaike's price, and more for what is less likely
_LATER_CHOICES = 0.75  # of their full price, for variables and curves: one real effect makes others likely
_RISK = 30.0  # for a term that lets a few rows decide some predictions: a line along a long tail, or a thin product
_MOST_COLUMNS = 500
_MOST_LEVERAGE = 0.995
_MOST_INFLATION = 2.5  # beyond this, the rows are usually noisy for want of the very term


class Errors(NamedTuple):
    residuals: Array
    leverage: Array

    def changed(self, directions: Array, response: Array, sign: int) -> Errors:
        """With these orthonormal columns (rows) added to the fit, or for a sign of -1, taken from it."""
        own = np.einsum("ij,ij->j", directions, directions)
        return Errors(self.residuals - sign * (directions @ response) @ directions, self.leverage + sign * own)

    @property
    def left_out(self) -> Array:
        return np.asarray(self.residuals / (1 - np.minimum(self.leverage, _MOST_LEVERAGE)))


class Prices:
    """Beside some terms. Picking one of m, after k, costs 2·log(m / (k + 1)), as under a false discovery rate."""

    def __init__(self, terms: list[Term], variables: int, rows: int) -> None:
        self.chosen = {name for term in terms for name in term.variables}
        kinds = [term.kind for term in terms]
        known = len(self.chosen)
        self.entry = _picking(variables, known) * (_LATER_CHOICES if known else 1)
        self.picking = {
            "simple": 0.0,
            "elaborate": _picking(known, kinds.count("elaborate")) * _LATER_CHOICES,
            "product": _picking(max(known, 2) ** 2 / 2, kinds.count("product")),
        }
        self.reading = math.log(max(rows / 200, 1)) / 2  # with many rows, leaving out a doubtful term costs little

    def of(self, term: Term, columns: int) -> float:
        picking = self.picking[term.kind] + self.entry * len(term.variables - self.chosen)
        risky = term.thin or term.shapes[0].kind == "tail"
        return _PER_COLUMN[term.kind] * columns + picking + self.reading + _RISK * risky


def worth(without: Errors, within: Errors, directions: Array, price: float, groups: Array | None) -> float:
    """The gain from these further columns, beyond their price. Errors may go together within `groups`."""
    columns, rows = directions.shape
    spare = rows - without.leverage.sum()
    if not columns or rows - spare + columns > min(rows / 2, _MOST_COLUMNS):
        return -1.0
    before = without.left_out
    after = within.left_out
    held_out = spare * _log_ratio(before, after) + 2 * columns  # leaving rows out has paid Akaike's price already
    gain = min(held_out, (spare - columns) * _log_ratio(without.residuals, within.residuals))
    # As with robust errors, a gain counts for less where its rows are noisy, or their errors go together.
    noise = (before * without.residuals + after * within.residuals) / 2
    usual = columns * (noise.mean() + EXACT / rows)
    inflation = min(max((within.leverage - without.leverage) @ noise / usual, 1), _MOST_INFLATION)
    if groups is not None:
        pulls = np.array([np.bincount(groups, each * without.residuals) for each in directions])
        inflation = max(inflation, np.square(pulls).sum() / usual)
    return float(min(gain / inflation - price, gain - LEAST_GAIN * rows * (4 + columns) / 5))


def _picking(among: float, chosen: int) -> float:
    return 2 * math.log(max(among / (chosen + 1), 1))


def _log_ratio(before: Array, after: Array) -> float:
    return math.log((before @ before + EXACT) / (after @ after + EXACT))
