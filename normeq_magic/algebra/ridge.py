"""Ridge regression at any penalty, from one eigendecomposition of the cross-products."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..summaries import Array
from .cholesky import submatrix
from .moments import Moments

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
    def of(cls, moments: Moments, scales: Array, intercept: bool) -> "RidgePath":
        products = moments.centred() if intercept else moments.about(0)
        columns = np.flatnonzero(scales)
        scales = scales[columns]
        values, directions = _spectrum(submatrix(products, columns) / scales / scales[:, None], moments.rows)
        return cls(moments, intercept, columns, scales, values, directions, products[-1, columns] / scales @ directions)

    def standardised(self, penalties: Array) -> Array:
        """Coefficients on the standardised predictors, a row for each penalty."""
        return np.asarray(self.alignments / (self.eigenvalues + penalties[:, None]) @ self.directions.T)

    def residual_weights(self, penalties: Array) -> Array:
        slopes = np.zeros((len(penalties), len(self.moments.products)))
        slopes[:, self.columns] = self.standardised(penalties) / self.scales
        return self.moments.residual_weights(slopes, self.intercept)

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
        thin = np.tril(factor[:, :rank])[np.argsort(pivots)]
        vectors, singular, _ = np.linalg.svd(thin, full_matrices=False)
        values = singular**2
    else:
        values, vectors = np.linalg.eigh(matrix)
    real = values > 1e-13 * values.max(initial=0)
    return values[real], vectors[:, real]
