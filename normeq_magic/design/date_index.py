"""Row labels that are dates, and whether the rows follow them."""

from collections.abc import Iterable, Sequence

import pandas as pd

from ..errors import NormeqError
from ..formula.nodes import Node, column
from ..sources.base import Source
from ..sources.columns import as_series
from ..sources.raw_rows import INDEX, RawRows

_DATES = ("datetime64", "datetime", "date", "period")


def dates_to_sort_by(source: Source, inputs: Iterable[str]) -> Node | None:
    """The index's one level of dates, if the rows are out of its order. The inputs are any columns of the model."""
    names = list(source.index_names)
    source = source.select(source.stored([*names, *inputs]))
    head = _labels(source.head(), names)
    dated = [level for level in range(head.nlevels) if head.get_level_values(level).inferred_type in _DATES]
    if len(dated) != 1:
        return None
    [level] = dated

    def ends_and_orders(_: int, part: RawRows) -> list[tuple[pd.Index, set[str]]]:
        labels = _labels(part, names)
        labels = labels[labels.get_level_values(level).notna()]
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


def _orders(labels: pd.Index, level: int) -> set[str]:
    dates = labels.get_level_values(level)
    holds = {
        "rising": dates.is_monotonic_increasing,
        "falling": dates.is_monotonic_decreasing,  # each row has the same neighbours
        "unit by unit": labels.is_monotonic_increasing,
    }
    return {order for order in holds if holds[order]}
