"""The table's rows by unit and time, in which `lag`, `lead` and `diff` find their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.evaluation import State, Values
from ..formula.nodes import Node
from ..sources.base import Source
from ..sources.columns import Coded, Column, as_coded, as_series, from_series, kind_of, missing
from ..sources.memory import InMemory
from ..sources.raw_rows import RawRows
from ..summaries import Array
from ..wording import code, count, trimmed
from .levels import Levels, Seen, level_text
from .timeline import Timeline, measure_gaps

_MOST_STREAMED_ROWS = 100_000_000
_MICROSECONDS = {"day": 86_400e6, "hour": 3600e6, "minute": 60e6, "second": 1e6}


class History:
    """It holds only the columns that lags need, and all their rows, whatever --where keeps."""

    def __init__(
        self, source: Source, lags: Sequence[Node], time: Node, panel: Node | None, earlier: History | None = None
    ) -> None:
        """With an `earlier` one, these are new rows, and what they lack is looked up there."""
        self.lags = lags
        self.time = time
        self.panel = panel
        self.earlier = earlier
        self.table = _in_memory(source, {name for node in (*lags, time, panel) if node for name in node.inputs})
        values = Values(self.table, State())
        self.timeline: Timeline = earlier.timeline if earlier else _grid(values.single(time), time)
        self.units = None if panel is None else Seen.of(values.single(panel)).ordered(panel)
        units, steps = self._places(values)
        rows = np.flatnonzero(units >= 0)
        self.span = range(steps[rows].min(), steps[rows].max() + 1) if len(rows) else range(0)
        keys = as_coded(units[rows] * len(self.span) + (steps[rows] - self.span.start))
        self.keys = Levels(time, keys.labels)
        self.rows = np.full(len(keys.labels) + 1, -1)
        self.rows[keys.codes] = rows
        self.tied = np.append(keys.label_counts() > 1, False)

    @property
    def step(self) -> str:
        """Its size, in words."""
        timeline = self.timeline
        dated = kind_of(Values(self.table.spaced(1), State()).single(self.time)) == "date"
        if timeline.clock != "elapsed":
            return count(round(timeline.step), str(timeline.clock).removesuffix("s"))
        if not dated:
            return trimmed(timeline.step, 3)
        unit = next((unit for unit, size in _MICROSECONDS.items() if timeline.step > 0.9 * size), "second")
        size = trimmed(timeline.step / _MICROSECONDS[unit], 2)
        return f"{size} {unit}{'s' * (size != '1')}"

    def extended(self, new: Source) -> History:
        return History(new, self.lags, self.time, self.panel, self)

    def _places(self, values: Values) -> tuple[Array, Array]:
        """Each row's unit and step. The unit is -1 where either is unknown."""
        times = values.single(self.time)
        absent = missing(times)
        steps = np.full(len(times), np.nan)
        if absent is None:
            steps = self.timeline.whole_steps(times)
        elif not absent.all():
            steps[~absent] = self.timeline.whole_steps(times[~absent])
        units = 0 if self.units is None else self.units.find(values.single(self.units.node))
        return np.where(np.isnan(steps), -1, units), np.nan_to_num(steps).astype(np.int64)

    def shifted(self, values: Values, node: Node) -> Column:
        """The lag's value for these rows."""
        [argument] = node.args
        if self.earlier and not all(name in self.table for name in argument.inputs):
            return self.earlier.shifted(values, node)
        units, steps = self._places(values)
        steps -= node.value + self.span.start
        inside = (units >= 0) & (steps >= 0) & (steps < len(self.span))
        places = self.keys.find(np.where(inside, units * len(self.span) + steps, -1))
        if (tied := self.tied[places]).any():
            raise self._tie(int(self.rows[places[tied.argmax()]]))
        there = Values(self.table.take(self.rows[places]), values.state)
        there.single(argument)  # refuses several columns
        found = there.component(argument)
        found = found.blanked(places < 0) if isinstance(found, Coded) else np.where(places < 0, np.nan, found)
        if self.earlier is None or (gaps := missing(found)) is None:
            return found
        both = _joined([found, self.earlier.shifted(values, node)])
        return both[np.arange(len(gaps)) + len(gaps) * gaps]

    def _tie(self, row: int) -> NormeqError:
        values = Values(self.table.rows(row, row + 1), State())
        nodes = filter(None, (self.panel, self.time))
        place = " and ".join(f"{code(n.label)} = {level_text(as_series(values.single(n)).iloc[0])}" for n in nodes)
        hint = "For a panel, add --panel with the unit's column. Otherwise reduce each time to one row."
        return NormeqError(
            f"Several rows have {place}, so a lag cannot tell which to take.",
            "Give --panel the whole unit, as in firm^plant, or drop the repeats." if self.panel else hint,
        )


def _grid(times: Column, time: Node) -> Timeline:
    if isinstance(times, Coded):
        raise NormeqError(f"--time needs numbers or dates, and {code(time.label)} holds text.")
    if not len(distinct := Seen.of(times).labels.sort_values()):
        raise NormeqError(f"{code(time.label)} has no value in any row.")
    timeline = Timeline.of(measure_gaps(from_series(pd.Series(distinct), time.label)))
    if timeline.clock is None:
        raise NormeqError(
            f"The gaps in {code(time.label)} are not multiples of one step, which lags are counted in.",
            f"Number the periods first, as in df.assign(period=df[{time.label!r}].rank(method='dense')).",
        )
    return timeline


def _in_memory(source: Source, names: set[str]) -> RawRows:
    def own_columns(part: RawRows) -> dict[Any, Column]:
        return {key: part[key] for key in part.columns if (key[0] if isinstance(key, tuple) else key) in names}

    if isinstance(source, InMemory):
        return RawRows.of(own_columns(source.table), source.table.labels)
    if (source.row_count or 0) > _MOST_STREAMED_ROWS:
        message = f"Lags hold their columns in memory, and are limited to {_MOST_STREAMED_ROWS:,} rows."
        raise NormeqError(message, "Add the lag to the data as a column.")
    parts = source.fold(lambda _, part: [(own_columns(part), part.labels)])
    columns = {key: _joined([columns[key] for columns, _ in parts]) for key in parts[0][0]}
    return RawRows.of(columns, parts[0][1].append([labels for _, labels in parts[1:]]))


def _joined(pieces: Sequence[Column]) -> Column:
    if not any(isinstance(piece, Coded) for piece in pieces):
        return from_series(pd.concat(map(as_series, pieces)), "")
    coded = list(map(as_coded, pieces))
    positions, labels = pd.factorize(coded[0].labels.append([piece.labels for piece in coded[1:]]))
    ends = np.cumsum([len(piece.labels) for piece in coded])[:-1]
    codes = [piece.spread(own, -1) for piece, own in zip(coded, np.split(positions, ends), strict=True)]
    return Coded(np.concatenate(codes), labels, coded[0].declared)
