"""Weights and GLS as row transforms, after which the errors are independent with equal variance."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ..summaries import Array
from .cholesky import Factor
from .matrix import Matrix, Slot, product

RHO_LIMIT = 0.9999


@dataclass(frozen=True, eq=False)
class Whitening:
    rho: float | None = None
    covariance_root: Array | None = None  # Cholesky factor of a known error covariance

    @property
    def mixes_rows(self) -> bool:
        return self.rho is not None or self.covariance_root is not None

    @property
    def lead(self) -> int:
        """How many earlier rows the first row of a block needs."""
        return int(self.rho is not None)

    def apply(self, matrix: Matrix, weights: Array | None, steps: Array | None) -> Matrix:
        matrix = matrix.scaled(None if weights is None else np.sqrt(weights))
        if self.covariance_root is not None:
            dense = solve_triangular(self.covariance_root, matrix.to_array().T, lower=True, check_finite=False).T
            return Matrix(dense, np.arange(matrix.width), (), matrix.width)
        if self.rho is None:
            return matrix
        memory = self._memory(len(matrix), steps)
        scale = 1 / np.sqrt(1 - memory**2)
        dense = np.empty_like(matrix.dense)
        dense[:, 0] = 0
        np.multiply(matrix.dense[:, :-1], -memory[1:], out=dense[:, 1:])
        dense += matrix.dense
        dense *= scale
        own = [Slot(columns, product(values, scale)) for columns, values in matrix.slots]
        previous = [
            Slot(np.roll(columns, 1), product(None if values is None else np.roll(values, 1), -memory * scale))
            for columns, values in matrix.slots
        ]
        return Matrix(dense, matrix.at, (*own, *previous), matrix.width)

    def _memory(self, rows: int, steps: Array | None) -> Array:
        """Each row's correlation with the one before it. The first row has none (Prais–Winsten)."""
        assert self.rho is not None
        memory = np.full(rows, self.rho)
        if steps is not None and steps[-1] - steps[0] >= rows:
            memory[1:] **= np.diff(steps)
        memory[0] = 0
        return memory

    def log_variances(self, rows: int, weights: Array | None, steps: Array | None) -> Array:
        """Each row's share of the log determinant of the error covariance."""
        shares = np.zeros(rows) if weights is None else -np.log(weights)
        if self.covariance_root is not None:
            shares += 2 * np.log(self.covariance_root.diagonal())
        if self.rho is not None:
            shares += np.log1p(-(self._memory(rows, steps) ** 2))
        return shares


def lag_moments(matrix: Matrix, steps: Array | None, lead: int) -> Array:
    """Cross-products for `estimate_rho`: all rows, and for pairs one step apart, later², earlier² and mixed."""
    later: slice | Array = slice(1, None)
    earlier: slice | Array = slice(None, -1)
    if steps is not None and steps[-1] - steps[0] >= len(steps):
        earlier = np.flatnonzero(np.diff(steps) == 1)
        later = earlier + 1
    now, before = matrix[later], matrix[earlier]
    mixed = now.cross(before)
    return np.stack([matrix[lead:].gram(), now.gram(), before.gram(), (mixed + mixed.T) / 2])


def estimate_rho(moments: Array, columns: Array) -> float:
    """Iterate Prais–Winsten to convergence. A row after a gap starts afresh, as the first row does."""
    everything, later, earlier, mixed = moments
    rho = 0.0
    for _ in range(1000):
        gram = (1 - rho**2) * (everything - later) + later - 2 * rho * mixed + rho**2 * earlier
        weights = -Factor.of(gram, columns).solve(gram[-1])
        weights[-1] = 1
        spread = weights @ earlier @ weights
        previous, rho = (
            rho,
            float(np.clip(weights @ mixed @ weights / spread, -RHO_LIMIT, RHO_LIMIT)) if spread > 0 else 0.0,
        )
        if abs(rho - previous) < 1e-13:
            break
    return rho
