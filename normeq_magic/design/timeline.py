"""The order of rows in time, and the grid of equal steps that they lie on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import NormeqError
from ..formula.evaluation import instants
from ..sources.columns import Coded, Column, as_floats, as_stored, is_whole, kind_of
from ..summaries import Array, merge
from ..text.written_dates import calendar_days

_MOST_GAP_SIZES = 5000
_SLACK = 0.15  # of a step: clock changes, and times stored to a few decimals
_YEARS = range(1800, 2200)
_SHORTEST_DAY = 20 * 3600e6  # in microseconds
_CLOCKS = ("months", "elapsed", "days", "weekdays")  # preferred in this order where they skip as few steps
_LEAST_ADJACENT = 0.25  # below this share of rows one step apart, the step is an accident of rounding


def _dates_of(column: Column) -> Array | None:
    """The dates of a column of dates, or of numbers that spell them; None for any other."""
    if kind_of(column) == "date":
        return np.asarray(column.tz_localize(None) if column.tz else column).astype("M8[D]")
    return _spelt_days(as_floats(column)) if kind_of(column) == "number" else None


def _spelt_days(numbers: Array) -> Array | None:
    """20240131 as a day, 202401 as a month and 20241 as a quarter. As numbers, they leap at each year's end."""
    scale = next((scale for scale in (10, 100, 10_000) if int(numbers[0] // scale) in _YEARS), None)
    if scale is None or not (_YEARS.start * scale <= numbers.min() <= numbers.max() < _YEARS.stop * scale):
        return None
    year, rest = np.divmod(numbers.astype(np.int64), scale)
    if scale == 10_000:
        days = calendar_days(year, *np.divmod(rest, 100))
    else:
        days = calendar_days(year, rest if scale == 100 else 3 * rest - 2, np.ones_like(rest))
    return None if (numbers % 1).any() or np.isnat(days).any() else days


def readings(column: Column, clock: str = "elapsed") -> Array:
    """Times as numbers on one clock: "elapsed", or for dates also "days", "weekdays" and "months"."""
    if clock != "elapsed":
        if (days := _dates_of(column)) is None:
            raise NormeqError("The times of the fit spell dates, as 202401 does, and some of these do not.")
        return _on_calendar(days, clock)
    if isinstance(column, Coded):
        return column.codes.astype(np.int64)
    if kind_of(column) == "date":
        return instants(column).astype("M8[us]").view(np.int64)
    if not is_whole(column):
        return as_floats(column)
    whole = as_stored(column)
    return np.asarray(whole, np.int64 if np.can_cast(whole.dtype, np.int64) else object)


def _on_calendar(days: Array, clock: str) -> Array:
    if clock != "weekdays":
        return days.astype("M8[M]" if clock == "months" else "M8[D]").view(np.int64)
    weeks, weekday = np.divmod(days.view(np.int64) + 3, 7)
    return np.asarray(5 * weeks + weekday)


@dataclass(frozen=True, eq=False)
class Gaps:
    """How often each gap between consecutive rows occurs on one clock."""

    first: Any
    last: Any
    least: Any
    sizes: dict[float, int] | None  # None: too many to be a grid
    wanders: bool = False  # small differences between the gaps add up, so that rows cannot be put on one grid

    @classmethod
    def of(cls, times: Array) -> Gaps:
        gaps = np.diff(times)
        if not len(gaps):
            return cls(times[0], times[0], np.inf, {})
        sizes, counts = np.unique(gaps.astype(np.float32), return_counts=True)
        counted = dict(zip(sizes.tolist(), counts.tolist(), strict=True)) if len(sizes) <= _MOST_GAP_SIZES else None
        found = cls(times[0], times[-1], gaps.min(), counted)
        if len(sizes) > 1 and (grid := found.grid()):
            places = np.rint((times - times[0]).astype(float) / grid[0])
            return replace(found, wanders=bool((np.diff(places) != np.rint(gaps.astype(float) / grid[0])).any()))
        return found

    def __add__(self, other: Gaps) -> Gaps:
        between = other.first - self.last
        sizes = None
        if self.sizes is not None and other.sizes is not None and len(self.sizes) <= _MOST_GAP_SIZES:
            sizes = merge(merge(self.sizes, other.sizes), {float(np.float32(between)): 1})
        return Gaps(self.first, other.last, min(self.least, other.least, between), sizes, self.wanders or other.wanders)

    def grid(self) -> tuple[float, int] | None:
        """The step, and how many steps are skipped; None if the times lie on no grid."""
        if self.sizes is None or self.least <= 0:
            return None
        if not self.sizes:
            return 1.0, 0
        sizes = np.array(list(self.sizes))
        counts = np.array(list(self.sizes.values()))
        adjacent = sizes <= (1 + 2 * _SLACK) * self.least
        steps = sizes / np.average(sizes[adjacent], weights=counts[adjacent])
        if np.abs(steps - steps.round()).max() > _SLACK or counts[adjacent].sum() < _LEAST_ADJACENT * counts.sum():
            return None
        total = int(steps.round() @ counts)
        skipped = total - int(counts.sum())
        return None if skipped and self.wanders else (float(self.last - self.first) / total, skipped)


def measure_gaps(column: Column) -> dict[str, Gaps]:
    """On every clock, so that blocks merge: one that does not suit this block is marked as having no grid."""
    gaps = dict.fromkeys(_CLOCKS, Gaps(0, 0, 0, None)) | {"elapsed": Gaps.of(readings(column))}
    dated = kind_of(column) == "date"
    if (dated and gaps["elapsed"].least < _SHORTEST_DAY) or (days := _dates_of(column)) is None:
        return gaps
    suits = {
        "days": not dated,
        "weekdays": np.is_busday(days).all(),
        "months": (np.diff(days) > np.timedelta64(24, "D")).all(),
    }
    return gaps | {clock: Gaps.of(_on_calendar(days, clock)) for clock, suited in suits.items() if suited}


@dataclass(frozen=True)
class Timeline:
    ordered: bool
    ties: bool
    clock: str | None  # None: the times lie on no grid
    start: Any = 0
    step: float = 1.0
    skipped: int = 0

    @classmethod
    def of(cls, gaps: dict[str, Gaps]) -> Timeline:
        least = gaps["elapsed"].least
        grids = {clock: grid for clock, found in gaps.items() if (grid := found.grid())}
        if not grids:
            return cls(bool(least >= 0), bool(least == 0), None)
        clock = min(grids, key=lambda name: (grids[name][1], _CLOCKS.index(name)))
        return cls(True, False, clock, gaps[clock].first, *grids[clock])

    def _places(self, column: Column) -> Array:
        assert self.clock is not None
        return np.asarray((readings(column, self.clock) - self.start).astype(float) / self.step)

    def steps(self, column: Column) -> Array:
        """Each row's place on the grid."""
        return np.asarray(np.rint(self._places(column)), np.int64)

    def whole_steps(self, column: Column) -> Array:
        """The same, as floats, with NaN for a time between two steps."""
        places = self._places(column)
        steps = np.rint(places)
        return np.where(np.abs(places - steps) < 2 * _SLACK, steps, np.nan)
