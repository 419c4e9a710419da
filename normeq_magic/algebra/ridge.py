"""Ridge regression at any penalty, from one eigendecomposition of the cross-products."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from ..summaries import Array
from .aliases import EPSILON
from .cholesky import submatrix
from .known_inverse import KnownInverse
from .matrix import units
from .moments import Moments
from .solution import Solution
from .thin import LowRank

_GRID_POINTS = 121


def ridge_scales(moments: Moments, intercept: bool) -> Array:
    """What standardises each predictor: its population SD, or without an intercept its size if it is constant.

    Zero for the columns that carry no penalty: the constant, the response, and a predictor that
    the intercept makes redundant.
    """
    scales = np.where(moments.deviations > 0, moments.deviations, moments.variation(intercept))
    scales[[0, -1]] = 0
    return np.asarray(scales)


@dataclass(frozen=True, eq=False)
class RidgePath:
    moments: Moments
    intercept: bool
    columns: Array
    scales: Array
    eigenvalues: Array
    directions: Array
    alignments: Array  # the response's cross-product with each direction

    @classmethod
    def of(cls, moments: Moments, scales: Array, intercept: bool) -> RidgePath:
        columns = np.flatnonzero(scales)
        scales = scales[columns]
        if (rows := moments.few_rows(intercept)) is not None:
            values, directions = _spectrum_of_rows(rows[:, columns] / scales)
            response = rows[:, -1] @ rows
        else:
            products = moments.centred() if intercept else moments.about(0)
            values, directions = _spectrum(submatrix(products, columns) / scales / scales[:, None], moments.rows)
            response = products[-1]
        return cls(moments, intercept, columns, scales, values, directions, response[columns] / scales @ directions)

    def standardised(self, penalties: Array) -> Array:
        """Coefficients on the standardised predictors, a row for each penalty."""
        return np.asarray(self.alignments / (self.eigenvalues + penalties[:, None]) @ self.directions.T)

    def residual_weights(self, penalties: Array) -> Array:
        slopes = np.zeros((len(penalties), len(self.moments.products)))
        slopes[:, self.columns] = self.standardised(penalties) / self.scales
        return self.moments.residual_weights(slopes, self.intercept)

    def solution(self, penalty: float) -> Solution:
        """By the dual: with few rows, the work grows with the columns and not with their cube."""
        moments = self.moments
        width = len(moments.products)
        penalties = np.zeros(width)
        penalties[self.columns] = penalty * self.scales**2
        kept = np.union1d(np.flatnonzero([self.intercept]), self.columns)
        norms = np.sqrt(moments.products.diagonal() + penalties)
        cholesky = KnownInverse.having(self._inverse(penalty), kept, np.where(norms > 0, norms, 1))
        [weights] = self.residual_weights(np.array([penalty]))
        spread = (self.eigenvalues.max(initial=0) + penalty) / (self.eigenvalues.min(initial=np.inf) + penalty)
        found = Solution.found_otherwise(moments, weights, cholesky, penalties, 16 * EPSILON * max(spread, 1))
        constant = np.setdiff1d(np.arange(1, width - 1), kept)
        relations = units(constant, width)
        relations[:, 0] = -moments.products[0, constant] / moments.weight
        return replace(found, aliased=constant, shifted_relations=relations)

    def _inverse(self, penalty: float) -> LowRank:
        """Of the penalised cross-products, by Woodbury's identity."""
        moments = self.moments
        width = len(moments.products)
        diagonal = np.zeros(width)
        diagonal[self.columns] = 1 / (penalty * self.scales**2)
        axes = np.zeros((len(self.eigenvalues), width))
        axes[:, self.columns] = self.directions.T / self.scales
        shrunk = -(self.eigenvalues / (self.eigenvalues + penalty) / penalty)[:, None] * axes
        centred = LowRank(diagonal, shrunk, axes)
        if not self.intercept:
            return centred
        means = moments.products[0] / moments.weight
        constant = np.eye(1, width)[0]
        edge = -means @ centred
        edge[0] = (1 / moments.weight - edge @ means) / 2
        return LowRank(diagonal, np.vstack([shrunk, constant, edge]), np.vstack([axes, edge, constant]))

    def grid(self) -> Array:
        """Penalties from next to none to overwhelming."""
        if not len(self.eigenvalues):
            return np.ones(1)
        largest = self.eigenvalues.max()
        least = max(self.eigenvalues.min() / self.moments.rows / 100, largest * 1e-10)
        return np.geomspace(least, largest * 1e3, _GRID_POINTS)


def _spectrum(matrix: Array, rows: int) -> tuple[Array, Array]:
    """The eigenvalues that stand above rounding noise, and their vectors."""
    if not len(matrix):
        return np.zeros(0), np.zeros((0, 0))
    if len(matrix) > 2 * rows:  # the rank is at most the rows, so factor first and decompose the thin factor
        factor, pivots, rank, _ = lapack.dpstrf(matrix.T, lower=True)
        return _spectrum_of_rows(np.tril(factor[:, :rank])[np.argsort(pivots)].T)
    return _above_noise(*np.linalg.eigh(matrix))


def _spectrum_of_rows(rows: Array) -> tuple[Array, Array]:
    vectors, singular, _ = np.linalg.svd(rows.T, full_matrices=False)
    return _above_noise(singular**2, vectors)


def _above_noise(values: Array, vectors: Array) -> tuple[Array, Array]:
    real = values > 1e-13 * values.max(initial=0)
    return values[real], vectors[:, real]
