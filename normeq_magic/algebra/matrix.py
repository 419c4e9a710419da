"""A block of design rows, in which factors stay as column numbers and never become dummies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from ..summaries import Array
from .thin import Bordered, LowRank, Thin, are_few


class Slot(NamedTuple):
    """One entry in each row. A column number equal to the matrix's width means no entry."""

    columns: Array
    values: Array | None = None  # None: all ones

    def lagged(self, rows: int, scale: Array) -> Slot:
        """The entries of so many rows before, times a scale that must be zero where there is no such row."""
        values = None if self.values is None else np.roll(self.values, rows)
        return Slot(np.roll(self.columns, rows), product(values, scale))


def product(first: Array | None, second: Array | None) -> Any:
    """The product of two factors, where None stands for ones."""
    return second if first is None else first if second is None else first * second


def padded(values: Array) -> Array:
    """With a zero for the "no entry" column at the end of the last axis."""
    return np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)


def units(columns: Array, width: int) -> Array:
    """These rows of the identity."""
    found = np.zeros((len(columns), width))
    found[np.arange(len(columns)), columns] = 1
    return found


@dataclass(frozen=True, eq=False)
class Matrix:
    """Rows of [1, X, y]: column 0 is the constant, and the last column is the response."""

    dense: Array  # transposed, so that each design column is contiguous
    at: Array  # which design column each row of `dense` is
    slots: tuple[Slot, ...]
    width: int
    levels: range | None = None  # the columns of a factor with most of them, which has the last slot to itself

    @classmethod
    def of(cls, columns: Array) -> Matrix:
        return cls(columns, np.arange(len(columns)), (), len(columns))

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def __getitem__(self, rows: slice | Array) -> Matrix:
        slots = tuple(Slot(c[rows], None if v is None else v[rows]) for c, v in self.slots)
        dense = self.dense[:, rows] if isinstance(rows, slice) else self.dense.take(rows, axis=1)
        return Matrix(dense, self.at, slots, self.width, self.levels)

    @staticmethod
    def joined(blocks: Sequence[Matrix]) -> Matrix:
        slots = tuple(
            Slot(
                np.concatenate([slot.columns for slot in same]),
                None if same[0].values is None else np.concatenate([slot.values for slot in same]),
            )
            for same in zip(*(block.slots for block in blocks), strict=True)
        )
        return replace(blocks[0], dense=np.concatenate([block.dense for block in blocks], axis=1), slots=slots)

    def scaled(self, by_row: Array | None) -> Matrix:
        if by_row is None:
            return self
        slots = tuple(Slot(columns, product(values, by_row)) for columns, values in self.slots)
        return Matrix(self.dense * by_row, self.at, slots, self.width, self.levels)

    def densified(self, columns: Array) -> Matrix:
        """A copy in which these columns are dense too, and have left their slots."""
        added = np.setdiff1d(columns, self.at) if self.slots else self.at[:0]
        if not len(added):
            return replace(self, dense=self.dense.copy())
        dense = np.zeros((len(self.at) + len(added) + 1, len(self)))
        dense[: len(self.at)] = self.dense
        places = np.full(self.width + 1, -1)
        places[added] = len(self.at) + np.arange(len(added))
        for numbers, values in self.slots:
            dense[places[numbers], np.arange(len(self))] += 1 if values is None else values
        renumbered = np.where(places < 0, np.arange(self.width + 1), self.width)
        slots = tuple(Slot(renumbered[numbers], values) for numbers, values in self.slots)
        at = np.concatenate([self.at, added])
        if len(at) == self.width:
            return Matrix(dense[:-1], at, (), self.width)
        return Matrix(dense[:-1], at, slots, self.width, self.levels)

    def places(self, columns: Array) -> Array:
        """The rows of `dense` that hold these columns."""
        order = np.argsort(self.at)
        return np.asarray(order[np.searchsorted(self.at, columns, sorter=order)])

    def gram(self) -> Array:
        """ZᵀZ, which may be a `Thin` that stands in for an array."""
        if self.levels:
            return cast(Array, self._bordered_gram())
        if are_few(len(self), self.width):
            return cast(Array, LowRank.of_rows(self.to_array().T))
        dense_part: Array = np.dot(self.dense, self.dense.T)  # @ keeps the interpreter lock when the result is small
        if not self.slots and np.array_equal(self.at, np.arange(self.width)):
            return dense_part
        total = np.zeros((self.width + 1, self.width + 1))
        for position, slot in enumerate(self.slots):
            _add_pairs(total, slot, self.slots[position + 1 :], mirrored=total.size > len(self))
        if len(self.slots) > 1 and total.size <= len(self):
            total = total + total.T
        diagonal = total.reshape(-1)[:: self.width + 2]
        for slot in self.slots:
            diagonal += np.bincount(slot.columns, product(slot.values, slot.values), self.width + 1)
        total[self.at] = against = self._slots_against(self.dense)
        total[:, self.at] = against.T
        total[np.ix_(self.at, self.at)] = dense_part
        return total[:-1, :-1]

    def _border(self) -> tuple[Array, Array]:
        """The columns outside the levels' slot, and each column's place among them. "No entry" comes last."""
        outside = np.ones(self.width + 1, bool)
        if self.levels:
            outside[self.levels.start : self.levels.stop] = False
        outside[self.at] = True
        return np.flatnonzero(outside), np.cumsum(outside) - 1

    def _bordered_gram(self) -> Bordered:
        border, places = self._border()
        rows = np.zeros((len(border), self.width + 1))
        for columns, values in self.slots[:-1]:
            _add_pairs(rows, Slot(places.take(columns), values), self.slots)
        rows[places[self.at], :-1] = against = self.against(self.dense)
        rows[:-1, self.at] = against[:, border[:-1]].T
        columns, values = self.slots[-1]
        levels = np.bincount(columns, product(values, values), self.width + 1)
        return Bordered(border[:-1], rows[:-1, :-1], levels[:-1].astype(float))

    def cross(self, other: Matrix) -> Array:
        """Zᵀ·other, for a matrix of the same rows and layout."""
        total = np.zeros((self.width + 1, self.width + 1))
        total[self.at, :-1] = other.against(self.dense)
        total[:, other.at] += self._slots_against(other.dense).T
        for slot in self.slots:
            _add_pairs(total, slot, other.slots)
        return total[:-1, :-1]

    def against(self, vectors: Array) -> Array:
        """vectors @ Z, for a stack of vectors over the rows."""
        total = self._slots_against(vectors)
        total[:, self.at] = np.dot(vectors, self.dense.T)
        return total[:, :-1]

    def _slots_against(self, vectors: Array) -> Array:
        total = np.zeros((len(vectors), self.width + 1))
        for columns, values in self.slots:
            for sums, vector in zip(total, vectors, strict=True):
                sums += np.bincount(columns, product(vector, values), self.width + 1)
        return total

    def times(self, weights: Array) -> Array:
        """Z @ weights; a stack of weight vectors gives a stack of results."""
        total: Array = weights[..., self.at] @ self.dense
        for columns, values in self.slots:
            total += product(padded(weights).take(columns, axis=-1), values)
        return total

    def quadratic(self, form: Any) -> Array:
        """zᵀ·form·z for each row z. The symmetric form is padded for the "no entry" column."""
        if isinstance(form, LowRank) and not self.slots:
            sides = (own[:, self.at] @ self.dense for own in (form.left, form.right))
            return np.asarray(form.levels[self.at] @ self.dense**2 + np.einsum("ij,ij->j", *sides))
        against_dense = form[self.at]
        mixed = against_dense[:, self.at] @ self.dense
        total = np.zeros(len(self))
        # A row has one entry in a slot, so the last slot needs only the diagonal.
        border, places = self._border()
        if not isinstance(form, Thin):
            cells, places = form.reshape(-1), np.arange(len(form))
        elif len(self.slots) > 1:
            cells = form[border].reshape(-1)
        for position, (columns, values) in enumerate(self.slots):
            mixed += product((2 * against_dense).take(columns, axis=1), values)
            total += product(form.diagonal().take(columns), product(values, values))
            for other in self.slots[position + 1 :]:
                entries = cells.take(places.take(columns) * len(form) + other.columns)
                total += product(2 * entries, product(values, other.values))
        total += np.einsum("ij,ij->j", mixed, self.dense)
        return total

    def column(self, number: int) -> Array:
        if len(position := np.flatnonzero(self.at == number)):
            return np.asarray(self.dense[position[0]])
        return self.times(np.eye(1, self.width, number)[0])

    def to_array(self) -> Array:
        """All columns, dense and transposed. Only for a few rows, or where GLS fills every cell anyway."""
        full = np.zeros((self.width + 1, len(self)))
        full[self.at] = self.dense
        for columns, values in self.slots:
            full[columns, np.arange(len(self))] += 1 if values is None else values
        return full[:-1]


def _add_pairs(total: Array, slot: Slot, others: Sequence[Slot], mirrored: bool = False) -> None:
    if not others:
        return
    row_starts = slot.columns * total.shape[1]
    cells = total.reshape(-1)
    for other in others:
        values = product(slot.values, other.values)
        np.add.at(cells, row_starts + other.columns, 1.0 if values is None else values)
        if mirrored:
            np.add.at(cells, other.columns * len(total) + slot.columns, 1.0 if values is None else values)
