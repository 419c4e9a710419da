"""Counts of points in the cells of a grid, for drawing more rows than dots can show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..summaries import Array

_CELLS_PER_SD = 10
_REACH = 12  # SDs to each side; rows beyond are few enough to be drawn as dots


class Axis(NamedTuple):
    start: float
    step: float
    size: int

    @classmethod
    def around(cls, centre: float, spread: float) -> Axis:
        return cls(centre - _REACH * spread, spread / _CELLS_PER_SD, 2 * _REACH * _CELLS_PER_SD)

    @classmethod
    def between(cls, low: float, high: float, size: int) -> Axis:
        return cls(low, (high - low) / size, size)

    def cells(self, values: Array) -> Array:
        """From 1; the cells at either end hold whatever lies beyond."""
        return np.asarray(np.clip((values - self.start) / self.step + 1, 0, self.size + 1).astype(np.intp))

    @property
    def edges(self) -> Array:
        return self.start + self.step * np.arange(self.size + 1)


@dataclass(frozen=True, eq=False)
class Density:
    across: Axis
    up: Axis
    counts: Array  # by row of the grid, then by column

    @classmethod
    def of(cls, x: Array, y: Array, across: Axis, up: Axis, copies: Array | None = None) -> Density:
        width = across.size + 2
        counts = np.bincount(up.cells(y) * width + across.cells(x), copies, width * (up.size + 2))
        return cls(across, up, counts.reshape(-1, width)[1:-1, 1:-1])

    def __add__(self, other: Density) -> Density:
        return Density(self.across, self.up, self.counts + other.counts)

    def at(self, x: Array, y: Array) -> Array:
        return np.asarray(np.pad(self.counts, 1)[self.up.cells(y), self.across.cells(x)])

    def coarsened(self, least_width: float, least_height: float) -> Density:
        """With cells joined until they are about this large."""
        axes = []
        counts = self.counts
        for dimension, (axis, least) in enumerate([(self.up, least_height), (self.across, least_width)]):
            joined = int(np.clip(round(least / axis.step), 1, axis.size))
            counts = np.add.reduceat(counts, np.arange(0, axis.size, joined), dimension)
            axes.append(Axis(axis.start, axis.step * joined, counts.shape[dimension]))
        return Density(axes[1], axes[0], counts)
