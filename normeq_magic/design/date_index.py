"""Row labels that are dates or durations, and whether the rows follow them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.nodes import Node, column
from ..sources.base import Source
from ..sources.columns import as_series
from ..sources.raw_rows import INDEX, RawRows
from ..summaries import Array
from ..text.spelling import plain
from ..text.written_dates import WrittenDates

_DURATIONS = ("timedelta64", "timedelta")
_DATES = ("datetime64", "datetime", "date", "period")


def dates_to_sort_by(source: Source, inputs: Iterable[str]) -> Node | None:
    """The index's one level of dates, if the rows are out of its order. The inputs are any columns of the model."""
    names = list(source.index_names)
    source = source.select(source.stored([*names, *inputs]))
    head = _labels(source.head(), names)
    levels = dict(enumerate(head.get_level_values(level).dropna() for level in range(head.nlevels)))
    durations = [level for level, values in levels.items() if values.inferred_type in _DURATIONS]
    dated = [
        level
        for level, values in levels.items()
        if level not in durations and 2 * _are_times(values).sum() > len(values)
    ]
    dated = dated or durations
    if len(dated) != 1:
        return None
    [level] = dated

    def ends_and_orders(_: int, part: RawRows) -> list[tuple[pd.Index, set[tuple[int, str]]]]:
        labels = _labels(part, names)
        labels = labels[_are_times(labels.get_level_values(level))]
        return [(labels[[0, -1]], _orders(labels, level))] if len(labels) else []

    parts = source.fold(ends_and_orders)
    ends = head[:0].append([ends for ends, _ in parts])
    if _orders(ends, level).intersection(*(orders for _, orders in parts)):
        return None
    if head.names[level] in names:
        return column(head.names[level], "number")
    if head.nlevels == 1 and INDEX not in source.names:
        return column(INDEX, "number")
    raise NormeqError(
        "The rows are not in the order of the dates in their index, which AR(1) and HAC errors need.",
        "Sort them by those dates first, or name the time with --time.",
    )


def _labels(part: RawRows, names: Sequence[str]) -> pd.Index:
    """Parquet and Arrow hold an index as columns."""
    if not names or not isinstance(part.labels, pd.RangeIndex):
        return part.labels
    return pd.DataFrame({name: as_series(part[name]) for name in names}).set_index(names).index


def _readings(values: pd.Index) -> list[pd.Index]:
    """As times, with NaT for what is none. Text may have the month or the day first."""
    if values.dropna().inferred_type in (*_DATES, *_DURATIONS):
        return [values]
    written = WrittenDates(list(map(plain, values.tolist())))
    return [pd.Index(written.instants(day_first)) for day_first in (False, True)]


def _are_times(values: pd.Index) -> Array:
    return np.asarray(np.any([times.notna() for times in _readings(values)], axis=0))


def _orders(labels: pd.Index, level: int) -> set[tuple[int, str]]:
    """Those that hold, each with the reading in which it does."""
    levels = list(map(labels.get_level_values, range(labels.nlevels)))
    holds = {}
    for reading, times in enumerate(_readings(levels[level])):
        levels[level] = times
        holds[reading, "rising"] = times.is_monotonic_increasing
        holds[reading, "falling"] = times.is_monotonic_decreasing  # each row has the same neighbours
        holds[reading, "unit by unit"] = len(levels) > 1 and pd.MultiIndex.from_arrays(levels).is_monotonic_increasing
    return {order for order in holds if holds[order]}
