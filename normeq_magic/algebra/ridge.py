"""Ridge regression at any penalty, from one eigendecomposition of the cross-products."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..summaries import Array
from .cholesky import centred, submatrix

_GRID_POINTS = 121


def ridge_scales(gram: Array, intercept: bool) -> Array:
    """What standardises each predictor: its population SD, or its root mean square if it is constant.

    Zero for the columns that carry no penalty: the constant, the response, and a predictor that
    the intercept makes redundant.
    """
    squares = gram.diagonal()
    about_mean = squares - gram[0] ** 2 / gram[0, 0]
    scales = np.sqrt(np.where(about_mean > 1e-12 * squares, about_mean, 0 if intercept else squares) / gram[0, 0])
    scales[[0, -1]] = 0
    return np.asarray(scales)


@dataclass(frozen=True, eq=False)
class RidgePath:
    gram: Array
    intercept: bool
    rows: int
    columns: Array
    scales: Array
    eigenvalues: Array
    directions: Array
    alignments: Array  # the response's cross-product with each direction
    total: float  # the response's sum of squares

    @classmethod
    def of(cls, gram: Array, scales: Array, rows: int, intercept: bool) -> "RidgePath":
        moments, columns = centred(gram) if intercept else gram, np.flatnonzero(scales)
        standardised = submatrix(moments, columns) / scales[columns] / scales[columns, None]
        values, directions = _spectrum(standardised, rows)
        alignments = (moments[-1, columns] / scales[columns]) @ directions
        return cls(gram, intercept, rows, columns, scales[columns], values, directions, alignments, moments[-1, -1])

    def standardised(self, penalties: Array) -> Array:
        """Coefficients on the standardised predictors, a row for each penalty."""
        return np.asarray(self.alignments / (self.eigenvalues + penalties[:, None]) @ self.directions.T)

    def residual_weights(self, penalty: float) -> Array:
        weights = np.zeros(len(self.gram))
        weights[self.columns], weights[-1] = -self.standardised(np.array([penalty]))[0] / self.scales, 1
        if self.intercept:
            weights[0] = -(self.gram[0] @ weights) / self.gram[0, 0]
        return weights

    def grid(self) -> Array:
        """Penalties from next to none to overwhelming."""
        if not len(self.eigenvalues):
            return np.ones(1)
        largest = self.eigenvalues.max()
        return np.geomspace(max(self.eigenvalues.min() / self.rows / 100, largest * 1e-10), largest * 1e3, _GRID_POINTS)

    def best_penalty(self) -> float:
        """The penalty with the least generalised cross-validation error.

        Two rows are held back from the degrees of freedom, which stops the criterion from
        collapsing on an exact fit when there are about as many columns as rows.
        """
        penalties = self.grid()
        shrinkage = penalties[:, None] / (self.eigenvalues + penalties[:, None])
        explained = self.alignments**2 / self.eigenvalues
        rss = max(self.total - explained.sum(), 0) + shrinkage**2 @ explained
        spare = self.rows - self.intercept - (1 - shrinkage).sum(axis=1) - min(2, (self.rows - 1) / 4)
        scores = np.where(spare > 0, rss / np.maximum(spare, 1e-12) ** 2, np.inf)
        return float(penalties[len(scores) - 1 - np.argmin(scores[::-1])])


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
