"""The middle of the robust covariance estimators, from a block of scores (rows times residuals)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..summaries import Array, merge
from .matrix import Matrix, Slot, product

LEVERAGE_ONE = 1 - 1e-8
LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1}
_BAND_ROWS = 64


def leverage_adjusted(errors: Array, leverage: Array, power: float) -> Array:
    """Residuals for HC2 (power ½) and HC3 (1). A row with leverage 1 says nothing of its variance."""
    return np.where(leverage < LEVERAGE_ONE, errors / (1 - leverage) ** power, 0.0)


def default_lags(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (rows / 100) ** (2 / 9))


def newey_west(scores: Matrix, steps: Array | None, lead: int, lags: int) -> Array:
    """Σ over pairs of rows of s·sᵀ, with weights that fall linearly with the time between them.

    The first `lead` rows belong to the block before, and count only as partners of later rows.
    """
    rows, reach = len(scores), min(lags, len(scores) - 1)
    kernel = 1 - np.arange(reach + 1) / (lags + 1)
    kernel[0] = 0.5  # the result is added to its transpose
    gaps = steps is not None and steps[-1] - steps[0] >= rows
    dense = np.zeros_like(scores.dense) if gaps else _filtered(scores.dense, kernel)
    slots: list[Slot] = []
    for lag in range(reach + 1 if gaps or scores.slots else 0):
        weights = np.zeros(rows)
        weights[lag:] = kernel[lag]
        if gaps and steps is not None:
            if lag:
                weights[lag:] = np.maximum(1 - (steps[lag:] - steps[:-lag]) / (lags + 1), 0)
            dense[:, lag:] += scores.dense[:, : rows - lag] * weights[lag:]
        slots += [
            Slot(np.roll(columns, lag), product(None if values is None else np.roll(values, lag), weights))
            for columns, values in scores.slots
        ]
    half = scores[lead:].cross(Matrix(dense, scores.at, tuple(slots), scores.width)[lead:])
    return np.asarray(half + half.T)


def _filtered(series: Array, kernel: Array) -> Array:
    """Σ kernel[lag]·series[t − lag] along each row, as products with a band matrix, which BLAS does fastest."""
    reach, (count, length) = len(kernel) - 1, series.shape
    pieces = -(-length // _BAND_ROWS)
    framed = np.zeros((count, reach + pieces * _BAND_ROWS))
    framed[:, reach : reach + length] = series
    lag = reach + np.arange(_BAND_ROWS) - np.arange(reach + _BAND_ROWS)[:, None]
    band = np.where((lag >= 0) & (lag <= reach), kernel[np.clip(lag, 0, reach)], 0.0)
    windows = np.lib.stride_tricks.sliding_window_view(framed, len(band), axis=1)[:, ::_BAND_ROWS]
    return np.array([(np.ascontiguousarray(window) @ band).reshape(-1)[:length] for window in windows])


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """The scores of each cluster, added up. Factor columns stay sparse."""

    dense: Array
    at: Array
    sparse: Any
    width: int

    @classmethod
    def of(cls, matrix: Matrix, errors: Array, clusters: Array, count: int) -> "ClusterSums":
        dense = np.array([np.bincount(clusters, column * errors, count) for column in matrix.dense])
        sparse = None
        for columns, values in matrix.slots:
            from scipy.sparse import csr_array

            sums = csr_array((product(values, errors), (clusters, columns)), shape=(count, matrix.width + 1))
            sparse = merge(sparse, sums)
        return cls(dense, matrix.at, sparse, matrix.width)

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        return ClusterSums(self.dense + other.dense, self.at, merge(self.sparse, other.sparse), self.width)

    def gram(self) -> Array:
        total = np.zeros((self.width + 1, self.width + 1))
        if self.sparse is not None:
            total += (self.sparse.T @ self.sparse).toarray()
            total[:, self.at] = self.sparse.T @ self.dense.T
            total[self.at] = total[:, self.at].T
        total[np.ix_(self.at, self.at)] = self.dense @ self.dense.T
        return total[:-1, :-1]
