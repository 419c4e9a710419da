"""The order of rows in time, and the grid of equal steps that they lie on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..formula.evaluation import instants
from ..sources.columns import Coded, Column, as_floats, kind_of
from ..summaries import Array, merge

_MOST_GAP_SIZES = 5000
_SLACK = 0.15  # of a step: clock changes, and times stored to a few decimals
_LEAST_ADJACENT = 0.25  # below this share of rows one step apart, the step is an accident of rounding


def _calendar_days(column: Column) -> Array:
    return np.asarray(column.tz_localize(None) if getattr(column, "tz", None) else column).astype("M8[D]")


def readings(column: Column, clock: str = "elapsed") -> Array:
    """Times as numbers on one clock: "elapsed", or for dates also "months" and "weekdays"."""
    if isinstance(column, Coded):
        return column.codes.astype(np.int64)
    if kind_of(column) != "date":
        return (
            column.astype(np.int64)
            if isinstance(column, np.ndarray) and column.dtype.kind in "iu"
            else as_floats(column)
        )
    if clock == "elapsed":
        dates = instants(column)
        return dates.astype("M8[us]").view(np.int64)
    days = _calendar_days(column)
    if clock == "months":
        return days.astype("M8[M]").view(np.int64)
    weeks, weekday = np.divmod(days.view(np.int64) + 3, 7)
    return np.asarray(5 * weeks + weekday)


@dataclass(frozen=True, eq=False)
class Gaps:
    """How often each gap between consecutive rows occurs on one clock."""

    first: Any
    last: Any
    least: Any
    sizes: dict[float, int] | None  # None: too many to be a grid

    @classmethod
    def of(cls, times: Array) -> "Gaps":
        gaps = np.diff(times)
        if not len(gaps):
            return cls(times[0], times[0], np.inf, {})
        sizes, counts = np.unique(gaps.astype(np.float32), return_counts=True)
        counted = dict(zip(sizes.tolist(), counts.tolist(), strict=True)) if len(sizes) <= _MOST_GAP_SIZES else None
        return cls(times[0], times[-1], gaps.min(), counted)

    def __add__(self, other: "Gaps") -> "Gaps":
        between, sizes = other.first - self.last, None
        if self.sizes is not None and other.sizes is not None and len(self.sizes) <= _MOST_GAP_SIZES:
            sizes = merge(merge(self.sizes, other.sizes), {float(np.float32(between)): 1})
        return Gaps(self.first, other.last, min(self.least, other.least, between), sizes)

    def grid(self) -> tuple[float, int] | None:
        """The step, and how many steps are skipped; None if the times lie on no grid."""
        if self.sizes is None or self.least <= 0:
            return None
        if not self.sizes:
            return 1.0, 0
        sizes, counts = np.array(list(self.sizes)), np.array(list(self.sizes.values()))
        adjacent = sizes <= (1 + 2 * _SLACK) * self.least
        steps = sizes / np.average(sizes[adjacent], weights=counts[adjacent])
        if np.abs(steps - steps.round()).max() > _SLACK or counts[adjacent].sum() < _LEAST_ADJACENT * counts.sum():
            return None
        total = int(steps.round() @ counts)
        return float(self.last - self.first) / total, total - int(counts.sum())


def measure_gaps(column: Column) -> dict[str, Gaps]:
    gaps = {"elapsed": Gaps.of(readings(column))}
    if kind_of(column) == "date":
        irregular = Gaps(0, 0, 0, None)
        daily = gaps["elapsed"].least > 20 * 3600e6
        gaps["months"] = Gaps.of(readings(column, "months")) if gaps["elapsed"].least > 25 * 86400e6 else irregular
        working = daily and np.is_busday(_calendar_days(column)).all()
        gaps["weekdays"] = Gaps.of(readings(column, "weekdays")) if working else irregular
    return gaps


@dataclass(frozen=True)
class Timeline:
    ordered: bool
    ties: bool
    clock: str | None  # None: the times lie on no grid
    start: Any = 0
    step: float = 1.0
    skipped: int = 0

    @classmethod
    def of(cls, gaps: dict[str, Gaps]) -> "Timeline":
        least = gaps["elapsed"].least
        grids = {clock: grid for clock, found in gaps.items() if (grid := found.grid())}
        if not grids:
            return cls(bool(least >= 0), bool(least == 0), None)
        # Months differ in length, so their own clock comes first where it fits as well.
        clock = min(grids, key=lambda name: (grids[name][1], name != "months"))
        return cls(True, False, clock, gaps[clock].first, *grids[clock])

    def steps(self, column: Column) -> Array | None:
        """Each row's place on the grid; None where rows simply follow one another."""
        if self.clock is None or not self.skipped:
            return None
        return np.asarray(np.rint((readings(column, self.clock) - self.start) / self.step), np.int64)
