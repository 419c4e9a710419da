"""Mergeable summaries of how one column's values are spread."""

from dataclasses import dataclass

import numpy as np

from ..summaries import Array

STREAM_VALUES = 1 << 21
"""A stream's quantiles are exact up to this many rows."""
_THINNED = 1 << 16


@dataclass(frozen=True, eq=False)
class Quantiles:
    """All the values, until they pass a limit; then evenly ranked ones that stand for the rest."""

    pieces: list[tuple[Array, float]]  # values, and how many rows each stands for
    limit: float
    least: float
    greatest: float

    @classmethod
    def of(cls, values: Array, limit: float) -> "Quantiles":
        return cls([(values, 1.0)], limit, values.min(), values.max())._bounded()

    @property
    def exact(self) -> bool:
        return all(weight == 1 for _, weight in self.pieces)

    def __add__(self, other: "Quantiles") -> "Quantiles":
        least, greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        return Quantiles(self.pieces + other.pieces, self.limit, least, greatest)._bounded()

    def _bounded(self) -> "Quantiles":
        if sum(len(values) for values, _ in self.pieces) <= self.limit:
            return self
        rows = sum(len(values) * weight for values, weight in self.pieces)
        thinned = self._ranked((np.arange(_THINNED) + 0.5) / _THINNED)
        return Quantiles([(thinned, rows / _THINNED)], self.limit, self.least, self.greatest)

    def _ranked(self, shares: Array) -> Array:
        values = np.concatenate([values for values, _ in self.pieces])
        weights = np.concatenate([np.full(len(values), weight) for values, weight in self.pieces])
        order = np.argsort(values)
        running = np.cumsum(weights[order])
        return np.asarray(values[order[np.searchsorted(running, shares * running[-1])]])

    def at(self, shares: Array) -> Array:
        """Interpolated, as NumPy and R do by default."""
        if not self.exact:
            return self._ranked(shares)
        return np.asarray(np.quantile(np.concatenate([values for values, _ in self.pieces]), shares))


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A few weighted points with the same moments as the data, up to twice their number (Gauss's rule).

    They give the mean, the variance and orthogonal polynomials without the cancellation of power sums.
    """

    origin: float
    points: Array
    weights: Array
    size: int

    @classmethod
    def of(cls, values: Array, size: int) -> "Quadrature":
        return cls(values[0], values - values[0], np.ones(len(values)), size)._reduced()

    def __add__(self, other: "Quadrature") -> "Quadrature":
        points = np.concatenate([self.points, other.points + (other.origin - self.origin)])
        return Quadrature(self.origin, points, np.concatenate([self.weights, other.weights]), self.size)._reduced()

    def _reduced(self) -> "Quadrature":
        centres, spreads = self.recurrence()
        points, vectors = np.linalg.eigh(np.diag(centres) + np.diag(spreads, -1))
        return Quadrature(self.origin, points, vectors[0] ** 2 * self.weights.sum(), self.size)

    def recurrence(self) -> tuple[Array, Array]:
        """a and b of the orthonormal polynomials: b[k]·p[k+1] = (x − origin − a[k])·p[k] − b[k−1]·p[k−1].

        They stop short where the data has fewer distinct values than `size`.
        """
        vectors = [np.sqrt(self.weights / self.weights.sum())]
        centres: list[float] = []
        spreads: list[float] = []
        reach = np.abs(self.points).max() or 1.0
        while True:
            following = self.points / reach * vectors[-1]
            centres.append(following @ vectors[-1])
            for vector in reversed(vectors):
                following -= (following @ vector) * vector
            spread = float(np.linalg.norm(following))
            if len(centres) == self.size or spread < 1e-12:
                return np.array(centres) * reach, np.array(spreads) * reach
            spreads.append(spread)
            vectors.append(following / spread)
