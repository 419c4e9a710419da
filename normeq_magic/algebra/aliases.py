"""When is what is left of a column only rounding noise?

No threshold on Cholesky pivots can tell: NIST's Filip has a real pivot smaller than that of a column
rounded to two decimals. So a relation is judged by its measured residual, against the noise that the
stored values of its own terms carry.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..summaries import Array
from .cholesky import Cholesky
from .twofold import product_error

EPSILON = float(np.finfo(float).eps)
_SPREAD_NOISE = 1e-13  # of a column's variation: what a chain of float64 arithmetic may lose
STORAGE_NOISE = 16 * EPSILON  # of its size, offset included: 15 decimal digits, as spreadsheets save
_OWN_SHARE = 1e-6  # an alias leaves less than this of its own variation, however large the terms


@dataclass(frozen=True, eq=False)
class Provenance:
    """How each column was made from the stored values."""

    indicator: Array  # holds only 0 and 1
    rounded: Array  # float64 rounds it, although the precise route does not
    degree: Array  # as a polynomial in the stored columns; 0 if it is none
    inputs: Sequence[frozenset[str]]


class Noise:
    """The residual that rounding alone can leave in a relation between columns."""

    def __init__(self, gram: Array, shift: Array, provenance: Provenance) -> None:
        self.shift = shift
        self.provenance = provenance
        squares = gram.diagonal()
        sums = gram[0]
        count = gram[0, 0]
        self.spreads = np.sqrt(squares)
        self.sizes = np.sqrt(np.abs(squares + shift * (2 * sums + shift * count)))

    def tolerances(self, columns: Array, relations: Array) -> Array:
        """For relations between shifted columns, each of which explains one of `columns`."""
        weights = np.abs(relations)
        weights[:, 0] = np.abs(relations[:, 0] - relations @ self.shift)
        stored = STORAGE_NOISE * self.sizes
        noise = stored + _SPREAD_NOISE * self.spreads
        noise[0] = stored[0]
        totals = weights @ noise
        for row, column in enumerate(columns):
            if column == len(stored) - 1:
                totals[row] = weights[row] @ stored
            elif self.provenance.degree[column] > 1 and self.sizes[column]:
                totals[row] = weights[row] @ (noise * self._discounts(column))
        totals = np.maximum(totals, 16 * product_error(len(stored)) * (weights @ self.sizes))
        return np.asarray(np.minimum(totals, self.ceilings(columns)))

    def ceilings(self, columns: Array) -> Array:
        return np.asarray(np.maximum(_OWN_SHARE * self.spreads, STORAGE_NOISE * self.sizes)[columns])

    def _discounts(self, column: int) -> Array:
        """Powers of one timestamp share its rounding, which cancels between them."""
        inputs = self.provenance.inputs
        degree = self.provenance.degree
        family = (degree > 0) & np.array([own <= inputs[column] for own in inputs])
        family[0] = True
        return np.asarray(
            np.where(family, min(1.0, self.spreads[column] / self.sizes[column]) ** (degree[column] - 1), 1.0)
        )


def in_kept_columns(aliases: Mapping[int, Array], width: int) -> tuple[Array, Array]:
    """The aliased columns in order, with relations in which none of them helps to explain another."""
    columns = np.array(sorted(aliases), int)
    relations = np.array([aliases[column] for column in columns.tolist()]).reshape(-1, width)
    if np.count_nonzero(among := relations[:, columns]) > len(columns):
        relations = np.linalg.solve(among, relations)
    return columns, relations


def exchanged(
    aliased: Array, relations: Array, spreads: Array, dispensable: Callable[[Array], Array]
) -> dict[int, Array] | None:
    """The same relations, solved for the most dispensable columns that can go; None if those have gone already."""
    spreads = np.where(spreads > 0, spreads, 1)
    shares = np.abs(relations) * spreads
    members = shares > _OWN_SHARE * shares.max(axis=1, keepdims=True)
    order = dispensable(members)
    if set(order[: len(aliased)]) == set(aliased):
        return None
    weights = np.linalg.qr((relations * members * spreads)[:, order].T)[0]
    going = order[Cholesky.of(weights @ weights.T, np.arange(len(order)), most=len(aliased)).kept]
    if len(going) < len(aliased) or set(going) == set(aliased):
        return None
    return dict(zip(going.tolist(), np.linalg.solve(relations[:, going], relations), strict=True))


def hold_exactly(relations: Array, gram: Array, indicator: Array, least_weight: float) -> Array:
    """Which relations are between 0/1 columns and hold in every row, by the cross-products alone.

    With whole-number weights, a row that broke one would add at least its weight to the sum of squares.
    """
    whole = np.round(relations)
    plausible = (np.abs(relations - whole).max(axis=1) < 1e-4) & ~whole[:, ~indicator].any(axis=1)
    whole = whole[plausible]
    squares = np.einsum("ij,ij->i", whole @ gram, whole)
    rounding = 1e-12 * (np.abs(whole) @ np.sqrt(gram.diagonal())) ** 2
    plausible[plausible] = np.abs(squares) + rounding < least_weight / 2
    return np.asarray(plausible)
