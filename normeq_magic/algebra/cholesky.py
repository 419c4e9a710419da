"""Cholesky factorisation that works left to right and passes over dependent columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from ..summaries import Array
from .matrix import units
from .thin import Bordered, LowRank, Thin

PIVOT_FLOOR = 1e-10
"""Below this, a pivot of the scaled matrix is mostly rounding error."""
_MILD_OVERLAP = 1e3


def _consecutive(columns: Array) -> bool:
    return len(columns) > 0 and columns[-1] - columns[0] == len(columns) - 1


def submatrix(matrix: Array, chosen: Array) -> Array:
    if isinstance(matrix, Thin):
        return np.asarray(matrix[chosen].take(chosen, axis=1))
    if _consecutive(chosen):
        return matrix[chosen[0] : chosen[-1] + 1, chosen[0] : chosen[-1] + 1]
    return matrix.take(chosen, axis=0).take(chosen, axis=1)


def _skipping(matrix: Array, floors: Array, most: int) -> tuple[Array, Array]:
    """Which columns are kept, and the factor, with a row for every column."""
    size = len(matrix)
    if not most or not (matrix.diagonal() > floors).any():
        return np.zeros(size, bool), np.zeros((size, 0))
    if size <= most:
        lower, failed_at = lapack.dpotrf(matrix.T, lower=True, clean=True)
        if not failed_at and (lower.diagonal() ** 2 > floors).all():
            return np.ones(size, bool), lower
    if size == 1:
        return np.zeros(1, bool), np.zeros((1, 0))
    half = size // 2
    kept, first = _skipping(matrix[:half, :half], floors[:half], most)
    rank = first.shape[1]
    below = matrix[half:, :half][:, kept]
    if rank:
        below = blas.dtrsm(1.0, first[kept], below, side=1, lower=True, trans_a=True)
    remainder = matrix[half:, half:] - below @ below.T if rank < most else matrix[half:, half:]
    kept_later, second = _skipping(remainder, floors[half:], most - rank)
    lower = np.zeros((size, rank + second.shape[1]))
    lower[:half, :rank] = first
    lower[half:, :rank] = below
    lower[half:, rank:] = second
    return np.concatenate([kept, kept_later]), lower


def _scaled(gram: Any, rows: Array, columns: Array, norms: Array) -> Array:
    block = submatrix(gram, rows) if rows is columns else gram[rows].take(columns, axis=1)
    scaled: Array = block / norms[columns]
    scaled /= norms[rows, None]
    return scaled


@dataclass(frozen=True, eq=False)
class Cholesky:
    """The factor of some columns of a cross-product matrix, scaled to a unit diagonal."""

    kept: Array
    skipped: Array
    norms: Array  # of all the matrix's columns; 1 for an empty one
    _lower: Array
    skipped_rows: Array

    @staticmethod
    def of(
        gram: Array, columns: Array, floors: Array | float = PIVOT_FLOOR, most: int | None = None, ordered: bool = True
    ) -> Cholesky:
        """Unless it is `ordered`, any column of a relation may be the one that is skipped."""
        norms = np.sqrt(np.maximum(gram.diagonal(), 0))
        norms[norms == 0] = 1
        limit = len(columns) if most is None else most
        floors = np.broadcast_to(floors, columns.shape)
        thin = _LevelsFirst.attempt(gram, columns, norms, floors, ordered) if isinstance(gram, Bordered) else None
        if thin and len(thin.kept) + bool(len(thin.skipped)) <= limit:
            return thin
        keep, lower = _skipping(_scaled(gram, columns, columns, norms), floors, limit)
        return Cholesky(columns[keep], columns[~keep], norms, lower if keep.all() else lower[keep], lower[~keep])

    @property
    def lower(self) -> Array:
        return self._lower

    @property
    def left_to_right(self) -> bool:
        return True

    @cached_property
    def inverse_lower(self) -> Array:
        """Its row j is column j, less its regression on the earlier ones, at unit length."""
        return np.asarray(lapack.dtrtri(self.lower, lower=True)[0] if len(self.kept) else self.lower)

    @property
    def inflation(self) -> Array:
        """How much cancellation there is in what is left of each kept column."""
        return np.asarray(np.einsum("ij,ij->i", self.inverse_lower, self.inverse_lower))

    @property
    def pivots(self) -> Array:
        """The length that is left of each kept unit column, after its regression on the earlier ones."""
        return self.lower.diagonal()

    def orthonormal(self, columns: Array) -> Array:
        """From the matrix's columns (as rows), orthonormal ones that span the kept."""
        return np.asarray((self.inverse_lower / self.norms[self.kept]) @ columns[self.kept])

    def leftovers(self, chosen: Array) -> Array:
        """A row for each chosen one of the kept columns: that column less its regression on the earlier ones."""
        if not chosen.any():
            return np.zeros((0, len(self.norms)))
        rows = np.zeros((np.count_nonzero(chosen), len(self.norms)))
        rows[:, self.kept] = self._unit_leftovers(chosen) / self.norms[self.kept]
        return np.asarray(rows / rows[np.arange(len(rows)), self.kept[chosen], None])

    def _unit_leftovers(self, chosen: Array) -> Array:
        return np.asarray(self.inverse_lower[chosen])

    @cached_property
    def scaled_inverse(self) -> Array:
        if not len(self.kept):
            return self.lower
        triangle = lapack.dlauum(self.inverse_lower, lower=True)[0]
        full: Array = triangle + triangle.T
        np.fill_diagonal(full, triangle.diagonal())
        return full

    @property
    def inverse_diagonal(self) -> Array:
        """Of the scaled matrix: 1 over the share of each column that all the others leave unexplained."""
        return self.scaled_inverse.diagonal()

    def inverse(self, size: int) -> Array:
        """The inverse in the matrix's own units and numbering, with zeros for the other columns."""
        norms = self.norms[self.kept]
        full = np.zeros((size, size))
        if _consecutive(self.kept):
            block = submatrix(full, self.kept)
            np.divide(self.scaled_inverse, norms, out=block)
            block /= norms[:, None]
        else:
            full[np.ix_(self.kept, self.kept)] = self.scaled_inverse / norms / norms[:, None]
        return full

    def solve(self, right: Array) -> Array:
        """Coefficients for right-hand sides along the last axis, with zeros for the columns not kept."""
        solution = np.zeros_like(right)
        norms = self.norms[self.kept]
        if len(self.kept):
            solution[..., self.kept] = self._solve_scaled(right[..., self.kept] / norms) / norms
        return solution

    def _solve_scaled(self, right: Array) -> Array:
        return np.asarray(lapack.dpotrs(self.lower, right.T, lower=True)[0].T)

    def _scaled_relations(self) -> Array:
        return np.asarray(blas.dtrsm(-1.0, self.lower, self.skipped_rows, side=1, lower=True))

    def relations(self) -> Array:
        """A row for each skipped column: that column less its regression on the earlier kept ones."""
        rows = np.zeros((len(self.skipped), len(self.norms)))
        if len(self.skipped) and len(self.kept):
            rows[:, self.kept] = self._scaled_relations() * self.norms[self.skipped, None] / self.norms[self.kept]
        rows[np.arange(len(self.skipped)), self.skipped] = 1
        return rows


@dataclass(frozen=True, eq=False)
class _LevelsFirst(Cholesky):
    """Most columns are the levels of one factor, whose block is diagonal.

    Taking them first leaves only a thin border to factor: the scaled inverse is diag(levels) + rootᵀ·root.
    The full triangle, which costs the cube of the levels, is computed only if it is asked for.
    """

    gram: Any
    levels: Array  # which of the kept columns are
    root: Array
    scaled_relations: Array
    ordered: bool  # if not, the levels count as earlier than every other column

    @staticmethod
    def attempt(gram: Bordered, columns: Array, norms: Array, floors: Array, ordered: bool) -> _LevelsFirst | None:
        """If `ordered`, None unless the result is sure to be that of working from left to right."""
        inside = gram.places[columns] < 0
        if 2 * np.count_nonzero(inside) <= len(columns):
            return None
        keep = inside & (gram.diagonal()[columns] > 0) & (floors < 1)
        border = np.flatnonzero(~inside)
        rows = _scaled(gram, columns[border], columns, norms)
        # Each border column less its regression on the levels, and the cross-products of what is left.
        leftovers = -rows * keep
        remainder = rows[:, border] - leftovers @ leftovers.T
        leftovers[np.arange(len(border)), border] = 1
        chosen, lower = _skipping(remainder, floors[border], len(border))
        keep[border] = chosen
        root = leftovers[chosen]
        if chosen.any():
            root = blas.dtrsm(1.0, lower[chosen], root, lower=True)
        if ordered and not chosen[border < np.flatnonzero(inside)[-1]].all():
            return None
        if ordered and ((inside + np.einsum("ij,ij->j", root, root)) * floors >= 1).any():
            return None
        skipped_rows, relations = np.zeros((2, np.count_nonzero(~keep), len(columns)))
        dependent = ~inside[~keep]
        skipped_rows[dependent] = rows[~chosen] * inside
        skipped_rows[np.ix_(dependent, border[chosen])] = lower[~chosen]
        relations[dependent] = leftovers[~chosen] - lower[~chosen] @ root
        parts = (skipped_rows[:, keep], gram, inside[keep], root[:, keep], relations[:, keep])
        return _LevelsFirst(columns[keep], columns[~keep], norms, lower[chosen], *parts, ordered)

    @property
    def left_to_right(self) -> bool:
        return self.ordered

    @cached_property
    def lower(self) -> Array:
        return np.linalg.cholesky(_scaled(self.gram, self.kept, self.kept, self.norms))

    @cached_property
    def scaled_inverse(self) -> Any:
        return LowRank(self.levels * 1.0, self.root, self.root)

    @property
    def inverse_diagonal(self) -> Array:
        return np.asarray(self.levels + np.einsum("ij,ij->j", self.root, self.root))

    @property
    def inflation(self) -> Array:
        """The levels always nearly make up the constant. If nothing else overlaps, no column is worth replacing."""
        overlaps = np.where((self.kept > 0) & (self.ordered | ~self.levels), self.inverse_diagonal, 1.0)
        if overlaps.max() < _MILD_OVERLAP:
            return overlaps
        if self.ordered:
            return super().inflation
        found = np.ones(len(self.kept))
        found[~self.levels] = np.einsum("ij,ij->i", self.root, self.root)
        return np.where(self.kept > 0, found, 1.0)

    @property
    def pivots(self) -> Array:
        if self.ordered:
            return super().pivots
        found = np.ones(len(self.kept))
        found[~self.levels] = self._lower.diagonal()
        return found

    def _unit_leftovers(self, chosen: Array) -> Array:
        if self.ordered:
            return super()._unit_leftovers(chosen)
        found = units(np.flatnonzero(chosen), len(self.kept))
        found[~self.levels[chosen]] = self.root[chosen[~self.levels]]
        return found

    def inverse(self, size: int) -> Any:
        root = np.zeros((len(self.root), size))
        diagonal = np.zeros(size)
        norms = self.norms[self.kept]
        root[:, self.kept] = self.root / norms
        diagonal[self.kept] = self.levels / norms**2
        return LowRank(diagonal, root, root)

    def _solve_scaled(self, right: Array) -> Array:
        return np.asarray(right * self.levels + right @ self.root.T @ self.root)

    def _scaled_relations(self) -> Array:
        return self.scaled_relations


def minimum_norm(coefficients: Array, kept: Array, aliased: Array, relations: Array) -> Array:
    """The shortest coefficients with the same fitted values, for each row of `coefficients`."""
    if not len(aliased) or not len(kept):
        return coefficients
    used = np.concatenate([kept, aliased])
    row_space = np.vstack([np.eye(len(kept)), -relations[:, kept]])
    order = np.argsort(-np.abs(row_space).max(axis=1), kind="stable")  # large rows first keeps QR accurate
    q, r = np.linalg.qr(row_space[order])
    shortest = coefficients.copy()
    shortest[..., used[order]] = (q @ np.linalg.solve(r.T, coefficients[..., kept].T)).T
    return shortest
