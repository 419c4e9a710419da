"""The working columns, in which the normal equation is well conditioned.

Every column is first shifted by a rough centre. On the precise route, a column that is nearly a
combination of earlier ones is replaced by what is left of it, and the response by its residual.
Only that subtraction may need extended precision: all later statistics are ordinary float64.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..summaries import Array, merge
from .matrix import Matrix, Slot, padded, units
from .twofold import Sliced, Twofold, sums_by_bin

_CHUNK_CELLS = 1 << 17  # the slices of one chunk stay in cache
_LEAST_CHUNK_ROWS = 256
CHUNK_ROWS = 8191


class Arithmetic(IntEnum):
    """How the replaced columns are computed, cheapest first."""

    FLOAT64 = 0
    EXTENDED = 1
    EXTENDED_GRADIENT = 2  # and the residuals' products with the columns too


class Exact(NamedTuple):
    """Unshifted rows in extended precision: `high` rounded to float64, `low` what rounding lost."""

    high: Matrix
    low: Matrix

    def less(self, columns: Array, offsets: Iterable[tuple[int, Array]]) -> Exact:
        """With each offset taken from its column, which is among these."""
        high = self.high.densified(columns)
        nothing = np.zeros(len(high))
        slots = tuple(Slot(numbers, nothing if lost is None else lost) for numbers, lost in self.low.slots)
        dense = self.low.dense if len(self.low.at) else np.zeros(self.high.dense.shape)
        low = Matrix(dense, self.high.at, slots, high.width).densified(columns)
        places = dict(zip(columns.tolist(), high.places(columns), strict=True))
        for column, offset in offsets:
            left = Twofold(high.dense[places[column]], low.dense[places[column]]) - offset
            high.dense[places[column]] = left.high
            low.dense[places[column]] = left.low
        return Exact(high, low)


@dataclass(frozen=True, eq=False)
class Basis:
    shift: Array
    replaced: Array = field(default_factory=lambda: np.zeros(0, int))
    recipes: Twofold | None = None  # each replaced column as a combination of shifted columns
    arithmetic: Arithmetic = Arithmetic.FLOAT64

    @property
    def precise(self) -> bool:
        return len(self.replaced) > 0

    @property
    def extended(self) -> bool:
        """Whether the working columns need `Exact` rows."""
        return self.precise and self.arithmetic > Arithmetic.FLOAT64

    def _own(self) -> Array:
        """The recipes that would leave the replaced columns as they were."""
        return units(self.replaced, len(self.shift))

    def to_shifted(self, weights: Array) -> Array:
        """Weights on the working columns (last axis) as weights on the shifted columns."""
        if self.recipes is None:
            return weights
        return np.asarray(weights + weights[..., self.replaced] @ (self.recipes.high - self._own()))

    def from_shifted(self, weights: Array) -> Array:
        if self.recipes is None:
            return weights
        among = self.recipes.high[:, self.replaced]
        parts = solve_triangular(among.T, weights[..., self.replaced].T, unit_diagonal=True).T
        return np.asarray(weights - parts @ (self.recipes.high - self._own()))

    def unshifted(self, weights: Array) -> Array:
        """Weights on the shifted columns as weights on the user's columns."""
        original = weights.copy()
        original[..., 0] -= weights @ self.shift
        return original

    def to_original(self, weights: Array) -> Array:
        if not self.precise:
            return self.unshifted(weights)
        others = weights.copy()
        others[..., self.replaced] = 0
        return np.asarray(self.unshifted(others) + weights[..., self.replaced] @ self.original_recipes.high)

    def pickers(self, columns: Array) -> Array:
        """These columns of `to_original`'s matrix, as rows."""
        found = units(columns, len(self.shift))
        found[columns == 0] -= self.shift
        if self.precise:
            found[:, self.replaced] = self.original_recipes.high[:, columns].T
        return found

    def magnitudes(self, weights: Array) -> Array:
        """The size of the terms that `to_original` adds up for each of the user's columns."""
        sizes = np.abs(weights)
        sizes[self.replaced] = 0
        sizes[0] += sizes @ np.abs(self.shift)
        if self.precise:
            sizes += np.abs(weights[self.replaced]) @ np.abs(self.original_recipes.high)
        return np.asarray(sizes)

    def from_original(self, weights: Array) -> Array:
        shifted = weights.copy()
        shifted[..., 0] += weights @ self.shift
        return self.from_shifted(shifted)

    def replacing(self, columns: Array, combinations: Array) -> Basis:
        """Replace columns by combinations of working columns, each with weight 1 on itself."""
        replaced = np.union1d(self.replaced, columns)
        grown = replace(self, replaced=replaced)
        high, low = grown._own(), np.zeros((len(replaced), len(self.shift)))
        if self.recipes is not None:
            old = np.searchsorted(replaced, self.replaced)
            high[old] = self.recipes.high
            low[old] = self.recipes.low
        others = combinations.copy()
        others[np.arange(len(columns)), columns] = 0
        changes = np.zeros_like(high)
        changes[np.searchsorted(replaced, columns)] = self.to_shifted(others)
        return replace(grown, recipes=Twofold(high, low) + changes)

    def restoring(self, columns: Array) -> Basis:
        """Stop replacing these columns."""
        staying = ~np.isin(self.replaced, columns)
        if self.recipes is None or not staying.any():
            return Basis(self.shift)
        return replace(self, replaced=self.replaced[staying], recipes=self.recipes[staying])

    def _weights_on(self, columns: Array) -> Array:
        """What each recipe takes from these columns, other than from its own."""
        assert self.recipes is not None
        return np.asarray(np.where(self.replaced[:, None] == columns, 0, self.recipes.high[:, columns]))

    def draws_on(self, columns: Array) -> bool:
        return self.precise and bool(self._weights_on(columns).any())

    def eliminating(self, columns: Array, relations: Array) -> Basis:
        """Rewrite the recipes without these columns, by the relations that make each from the others."""
        assert self.recipes is not None
        recipes = self.recipes - self._weights_on(columns) @ relations
        recipes.high[:, columns] = self._own()[:, columns]
        recipes.low[:, columns] = 0
        return replace(self, recipes=recipes)

    @cached_property
    def original_recipes(self) -> Twofold:
        """Each replaced column as a combination of the user's columns."""
        assert self.recipes is not None
        constant = self.recipes[:, 0] - Sliced(Twofold(self.shift[:, None])).combined(self.recipes)[:, 0]
        high, low = self.recipes.high.copy(), self.recipes.low.copy()
        high[:, 0] = constant.high
        low[:, 0] = constant.low
        return Twofold(high, low)

    def working(self, shifted: Matrix, exact: Exact | None) -> Matrix:
        """Rows in the working columns."""
        return self.measure(shifted, exact, None, gradient=False)[0] if self.precise else shifted

    def working_rows(self, shifted: Array) -> Array:
        """The same for a few dense rows, in float64."""
        if self.recipes is None:
            return shifted
        working = shifted.copy()
        working[:, self.replaced] = shifted @ self.recipes.high.T
        return working

    def measure(
        self, shifted: Matrix, exact: Exact | None, weights: Array | None, gradient: bool = True
    ) -> tuple[Matrix, Twofold | None]:
        """Rows in the working columns and, in the fullest arithmetic, ZᵀW·(residuals) for the user's columns Z."""
        assert self.recipes is not None
        if self.extended:
            assert exact is not None
            columns, total = self._extended(exact, weights, gradient and self.arithmetic > Arithmetic.EXTENDED)
        else:
            columns = shifted.times(self.recipes.high)
            total = None
        working = shifted.densified(self.replaced)
        working.dense[working.places(self.replaced)] = columns
        return working, total

    def _extended(self, exact: Exact, weights: Array | None, gradient: bool) -> tuple[Array, Twofold | None]:
        columns = np.empty((len(self.replaced), len(exact.high)))
        total = None
        step = int(np.clip(_CHUNK_CELLS // len(exact.high.at), _LEAST_CHUNK_ROWS, CHUNK_ROWS))
        for start in range(0, len(exact.high), step):
            rows = slice(start, start + step)
            chunk = _Chunk(exact.high[rows], exact.low[rows])
            columns[:, rows] = chunk.combined_rounded(self.original_recipes)
            if gradient:
                residuals = chunk.combined(self.original_recipes[-1:])[0]
                total = merge(total, chunk.against(residuals if weights is None else residuals * weights[rows]))
        return columns, total

    def working_gradient(self, gradient: Twofold) -> Array:
        """Cross-products with the user's columns, as cross-products with the working columns."""
        result: Array = (gradient - gradient[:1] * self.shift).high
        result[self.replaced] = Sliced(gradient[:, None]).combined(self.original_recipes).high[:, 0]
        return result


class _Chunk:
    """A few thousand exact rows, ready for nearly exact products."""

    def __init__(self, high: Matrix, low: Matrix) -> None:
        self.at = high.at
        self.width = high.width
        self.values = Twofold(high.dense, low.dense if len(low.at) else None)
        self.dense = Sliced(self.values)
        self.slots = [
            (slot.columns, None if slot.values is None else Twofold(slot.values, lost.values))
            for slot, lost in zip(high.slots, low.slots, strict=True)
        ]

    def combined(self, recipes: Twofold) -> Twofold:
        total = self.dense.combined(recipes[:, self.at])
        for columns, values in self.slots:
            entries = Twofold(padded(recipes.high), padded(recipes.low))[:, columns]
            total = total + (entries if values is None else entries * values)
        return total

    def combined_rounded(self, recipes: Twofold) -> Array:
        if self.slots:
            return np.asarray(self.combined(recipes).high)
        return self.dense.combined_rounded(recipes[:, self.at])

    def against(self, vector: Twofold) -> Twofold:
        high, low = np.zeros((2, self.width + 1))
        dense = Sliced(self.values, axis=1).times(vector)
        high[self.at] = dense.high
        low[self.at] = dense.low
        total = Twofold(high, low)
        for columns, values in self.slots:
            total = total + sums_by_bin(columns, vector if values is None else vector * values, self.width + 1)
        return total[:-1]
