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

    pieces: list[tuple[Array, Array | None]]  # values, and how many rows each stands for if that is not 1
    limit: float
    least: float
    greatest: float
    exact: bool = True

    @classmethod
    def of(cls, values: Array, limit: float, counts: Array | None = None) -> Quantiles:
        return cls([(values, counts)], limit, values.min(), values.max())._bounded()

    def __add__(self, other: Quantiles) -> Quantiles:
        least, greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        return Quantiles(self.pieces + other.pieces, self.limit, least, greatest, self.exact and other.exact)._bounded()

    def _bounded(self) -> Quantiles:
        if sum(len(values) for values, _ in self.pieces) <= self.limit:
            return self
        values, running = self._ranked()
        rows = running[-1] / _THINNED
        thinned = values[np.searchsorted(running, (np.arange(_THINNED) + 0.5) * rows)]
        return Quantiles([(thinned, np.full(_THINNED, rows))], self.limit, self.least, self.greatest, exact=False)

    def _ranked(self) -> tuple[Array, Array]:
        """The values in order, and how many rows there are up to each."""
        values = np.concatenate([values for values, _ in self.pieces])
        counts = np.concatenate([np.ones(len(values)) if own is None else own for values, own in self.pieces])
        order = np.argsort(values)
        return values[order], np.cumsum(counts[order])

    def at(self, shares: Array) -> Array:
        """Interpolated, as NumPy and R do by default."""
        if all(counts is None for _, counts in self.pieces):
            return np.asarray(np.quantile(np.concatenate([values for values, _ in self.pieces]), shares))
        values, running = self._ranked()
        rank, beyond = np.divmod(shares * (running[-1] - 1), 1)
        low, high = (values.take(np.searchsorted(running, rank + step, "right"), mode="clip") for step in (0, 1))
        return np.asarray(low + (high - low) * beyond)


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
    def of(cls, values: Array, size: int, counts: Array | None = None) -> Quadrature:
        return cls(values[0], values - values[0], np.ones(len(values)) if counts is None else counts, size)._reduced()

    def __add__(self, other: Quadrature) -> Quadrature:
        points = np.concatenate([self.points, other.points + (other.origin - self.origin)])
        return Quadrature(self.origin, points, np.concatenate([self.weights, other.weights]), self.size)._reduced()

    def _reduced(self) -> Quadrature:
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
