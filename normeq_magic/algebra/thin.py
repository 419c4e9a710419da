"""Symmetric matrices that are never built whole, since a long factor or a wide table would make them huge.

They act as arrays. Rows, products, sums and multiples cost a few rows' work; anything else builds the whole.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..summaries import Array

LEAST_WIDTH = 300  # of a thin matrix: a narrower one costs next to nothing whole


class Thin(NDArrayOperatorsMixin, ABC):
    @abstractmethod
    def diagonal(self) -> Array: ...

    @abstractmethod
    def rows(self, chosen: Array) -> Array: ...

    @abstractmethod
    def after(self, vectors: Array) -> Array:
        """vectors @ self"""

    @abstractmethod
    def scaled(self, factor: float) -> Thin: ...

    def __len__(self) -> int:
        return len(self.diagonal())

    @property
    def _whole(self) -> Array:
        return self.rows(np.arange(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._whole, dtype)

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) else (index,)
        if isinstance(first, slice) and rest and not isinstance(rest[0], slice):
            return self[rest[0]].T[first]
        if isinstance(first, slice) or np.ndim(first) > 1 or (rest and np.ndim(first) and np.ndim(rest[0])):
            return self._whole[index]
        chosen = np.arange(len(self))[first]
        return self.rows(chosen.reshape(-1)).reshape(*chosen.shape, len(self))[(..., *rest)]

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **keywords: Any) -> Any:
        keywords.pop("out", None)  # as for a number, += gives a new one
        first, other = inputs[0], inputs[-1]
        if ufunc is np.matmul and isinstance(first, np.ndarray):
            return self.after(first)
        if ufunc is np.matmul and isinstance(other, np.ndarray):
            return self.after(other.T).T
        if ufunc is np.multiply and (np.isscalar(first) or np.isscalar(other)):
            return self.scaled(other if first is self else first)
        return getattr(ufunc, method)(*(own._whole if isinstance(own, Thin) else own for own in inputs), **keywords)


@dataclass(frozen=True, eq=False)
class Bordered(Thin):
    """Diagonal, but for the rows and columns of its border: the cross-products of levels that share no row."""

    border: Array
    border_rows: Array
    levels: Array  # the diagonal, with 0 in the border

    def diagonal(self) -> Array:
        return self._diagonal

    @cached_property
    def _diagonal(self) -> Array:
        found = self.levels.copy()
        found[self.border] = self.border_rows[np.arange(len(self.border)), self.border]
        return found

    @cached_property
    def places(self) -> Array:
        """Each column's place in the border; -1 for a level."""
        places = np.full(len(self.levels), -1)
        places[self.border] = np.arange(len(self.border))
        return places

    def rows(self, chosen: Array) -> Array:
        found = np.zeros((len(chosen), len(self)))
        found[np.arange(len(chosen)), chosen] = self.levels[chosen]
        found[:, self.border] = self.border_rows[:, chosen].T
        own = self.places[chosen]
        found[own >= 0] = self.border_rows[own[own >= 0]]
        return found

    def after(self, vectors: Array) -> Array:
        found = vectors[..., self.border] @ self.border_rows + vectors * self.levels
        found[..., self.border] = vectors @ self.border_rows.T
        return np.asarray(found)

    def scaled(self, factor: float) -> Bordered:
        return Bordered(self.border, self.border_rows * factor, self.levels * factor)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Bordered) and np.array_equal(self.border, other.border):
            return Bordered(self.border, self.border_rows + other.border_rows, self.levels + other.levels)
        return super().__add__(other)


@dataclass(frozen=True, eq=False)
class LowRank(Thin):
    """diag(levels) + leftᵀ·right: the inverse of a bordered matrix, or the cross-products of a few wide rows."""

    levels: Array
    left: Array
    right: Array

    def diagonal(self) -> Array:
        return np.asarray(self.levels + np.einsum("ij,ij->j", self.left, self.right))

    def __len__(self) -> int:
        return len(self.levels)

    def rows(self, chosen: Array) -> Array:
        found: Array = self.left[:, chosen].T @ self.right
        found[np.arange(len(chosen)), chosen] += self.levels[chosen]
        return found

    def after(self, vectors: Array) -> Array:
        return np.asarray(vectors * self.levels + vectors @ self.left.T @ self.right)

    def scaled(self, factor: float) -> LowRank:
        return LowRank(self.levels * factor, self.left * factor, self.right)

    @classmethod
    def of_rows(cls, rows: Array) -> Any:
        """Their cross-products, which are thin only while the rows are few."""
        return cls(np.zeros(rows.shape[1]), rows, rows) if are_few(*rows.shape) else rows.T @ rows

    def __add__(self, other: Any) -> Any:
        if isinstance(other, LowRank) and self.left is self.right and other.left is other.right:
            return plus_diagonal(LowRank.of_rows(np.vstack([self.left, other.left])), self.levels + other.levels)
        return super().__add__(other)


def are_few(rows: int, width: int, columns_per_row: int = 10) -> bool:
    return width >= LEAST_WIDTH and columns_per_row * rows < width


def on_both_sides(matrix: Any, change: Callable[[Array], Array]) -> Any:
    """A linear change of the last axis, made to both. It may drop or move a level, but not mix it with others."""
    if isinstance(matrix, LowRank):
        return LowRank(change(matrix.levels), change(matrix.left), change(matrix.right))
    return change(change(np.asarray(matrix)).T)


def unpadded(matrix: Any) -> Any:
    return on_both_sides(matrix, lambda rows: rows[..., :-1]) if isinstance(matrix, Thin) else matrix[:-1, :-1]


def sandwiched(inverse: Any, middle: Any) -> Any:
    """inverse·middle·inverse; None unless that is thin."""
    if not (isinstance(inverse, LowRank) and isinstance(middle, Bordered)) or inverse.levels[middle.border].any():
        return None
    root = inverse.right
    mixed = root @ middle
    halves = mixed * inverse.levels + (mixed @ root.T / 2) @ root
    return LowRank(inverse.levels**2 * middle.levels, np.vstack([halves, root]), np.vstack([root, halves]))


def with_rows(matrix: Any, columns: Array, rows: Array) -> Any:
    """A copy in which these rows, and so these columns, are new."""
    if isinstance(matrix, Bordered):
        border = np.union1d(matrix.border, columns)
        own = matrix.rows(border)
        own[np.searchsorted(border, columns)] = rows
        own[:, columns] = rows[:, border].T
        return Bordered(border, own, np.where(np.isin(np.arange(len(matrix)), border), 0, matrix.levels))
    changed = np.array(matrix)
    changed[columns] = rows
    changed[:, columns] = rows.T
    return changed


def plus_diagonal(matrix: Any, diagonal: Array) -> Any:
    if isinstance(matrix, LowRank):
        return LowRank(matrix.levels + diagonal, matrix.left, matrix.right)
    if not isinstance(matrix, Bordered):
        total = matrix.copy()
        np.fill_diagonal(total, matrix.diagonal() + diagonal)
        return total
    rows = matrix.border_rows.copy()
    rows[np.arange(len(rows)), matrix.border] += diagonal[matrix.border]
    return Bordered(matrix.border, rows, matrix.levels + diagonal * (matrix.places < 0))


def squares_times(matrix: Any, norms: Array, vectors: Array) -> Array:
    """vectors @ (matrix / norms / normsᵀ)², with each entry squared."""
    if isinstance(matrix, Bordered):
        rows = matrix.border_rows / norms / norms[matrix.border, None]
        return Bordered(matrix.border, rows**2, (matrix.levels / norms**2) ** 2).after(vectors)
    matrix = np.asarray(matrix)
    step = max((1 << 16) // len(norms), 1)  # panels that stay in the cache
    panels = [np.square(matrix[start : start + step] / norms) @ vectors.T for start in range(0, len(norms), step)]
    return np.asarray(np.concatenate(panels).T / norms**2)
