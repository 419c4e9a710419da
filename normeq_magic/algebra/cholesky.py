"""Cholesky factorisation that works left to right and passes over dependent columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ..summaries import Array

PIVOT_FLOOR = 1e-10
"""Below this, a pivot of the scaled matrix is mostly rounding error."""


def submatrix(matrix: Array, chosen: Array) -> Array:
    if len(chosen) and chosen[-1] - chosen[0] == len(chosen) - 1:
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
    lower[:half, :rank], lower[half:, :rank], lower[half:, rank:] = first, below, second
    return np.concatenate([kept, kept_later]), lower


@dataclass(frozen=True, eq=False)
class Factor:
    """The factor of some columns of a cross-product matrix, scaled to a unit diagonal."""

    kept: Array
    skipped: Array
    norms: Array  # of all the matrix's columns; 1 for an empty one
    lower: Array
    skipped_rows: Array

    @classmethod
    def of(cls, gram: Array, columns: Array, floors: Array | float = PIVOT_FLOOR, most: int | None = None) -> "Factor":
        norms = np.sqrt(np.maximum(gram.diagonal(), 0))
        norms[norms == 0] = 1
        scaled = submatrix(gram, columns) / norms[columns]
        scaled /= norms[columns, None]
        limit = len(columns) if most is None else most
        keep, lower = _skipping(scaled, np.broadcast_to(floors, columns.shape), limit)
        return cls(columns[keep], columns[~keep], norms, lower if keep.all() else lower[keep], lower[~keep])

    @cached_property
    def inverse_lower(self) -> Array:
        """Its row j is column j, less its regression on the earlier ones, at unit length."""
        return np.asarray(lapack.dtrtri(self.lower, lower=True)[0] if len(self.kept) else self.lower)

    @property
    def inflation(self) -> Array:
        """How much cancellation there is in what is left of each kept column."""
        return np.asarray(np.einsum("ij,ij->i", self.inverse_lower, self.inverse_lower))

    def leftovers(self, chosen: Array) -> Array:
        """A row for each chosen one of the kept columns: that column less its regression on the earlier ones."""
        own = self.inverse_lower.diagonal()[chosen] / self.norms[self.kept[chosen]]
        rows = np.zeros((len(own), len(self.norms)))
        rows[:, self.kept] = self.inverse_lower[chosen] / self.norms[self.kept] / own[:, None]
        return rows

    @cached_property
    def scaled_inverse(self) -> Array:
        if not len(self.kept):
            return self.lower
        triangle = lapack.dlauum(self.inverse_lower, lower=True)[0]
        full: Array = triangle + triangle.T
        np.fill_diagonal(full, triangle.diagonal())
        return full

    def inverse(self, size: int) -> Array:
        """The inverse in the matrix's own units and numbering, with zeros for the other columns."""
        norms, full = self.norms[self.kept], np.zeros((size, size))
        full[np.ix_(self.kept, self.kept)] = self.scaled_inverse / norms / norms[:, None]
        return full

    def solve(self, right: Array) -> Array:
        """Coefficients for right-hand sides along the last axis, with zeros for the columns not kept."""
        solution, norms = np.zeros_like(right), self.norms[self.kept]
        if len(self.kept):
            scaled = lapack.dpotrs(self.lower, (right[..., self.kept] / norms).T, lower=True)[0]
            solution[..., self.kept] = scaled.T / norms
        return solution

    def relations(self) -> Array:
        """A row for each skipped column: that column less its regression on the earlier kept ones."""
        rows = np.zeros((len(self.skipped), len(self.norms)))
        if len(self.skipped) and len(self.kept):
            scaled = blas.dtrsm(1.0, self.lower, self.skipped_rows, side=1, lower=True)
            rows[:, self.kept] = -scaled * self.norms[self.skipped, None] / self.norms[self.kept]
        rows[np.arange(len(self.skipped)), self.skipped] = 1
        return rows


def centred(gram: Array) -> Array:
    """Cross-products about the means: the constant, column 0, is partialled out."""
    result: Array = gram - np.outer(gram[0], gram[0] / gram[0, 0])
    result[0] = result[:, 0] = 0
    return result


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
