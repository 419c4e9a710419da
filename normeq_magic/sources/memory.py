"""Data that is already in memory. It alone can be sorted, and is converted once instead of per pass."""

from abc import abstractmethod
from collections.abc import Generator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from .base import Conversion, Source
from .columns import Column, from_series, in_native_order
from .raw_rows import RawRows, own_labels


class InMemory(Source):
    whole: Any  # a shallow copy of the user's table, from which any column can be selected
    held: Mapping[str, Any] = {}  # the columns selected so far, as `_hold` gave them
    order: Array | None = None  # where each row stood before sorting
    positions: Array | None = None  # of its rows in the whole, where it is an excerpt

    @abstractmethod
    def _hold(self, name: str) -> Any:
        """The column in its library's own form, safe from later edits."""

    @abstractmethod
    def _convert(self, held: Any, name: str) -> Column: ...

    def _own_rows(self, held: Any) -> Any:
        return held if self.positions is None else held.take(self.positions)

    def _index(self) -> pd.Index:
        return pd.RangeIndex(self.row_count)

    def excerpt(self, names: Sequence[str], positions: Array) -> Self:
        in_whole = positions if self.positions is None else self.positions[positions]
        return self._with(table=self.table.take(positions), held={}, positions=in_whole, row_count=len(positions))

    @cached_property
    def table(self) -> RawRows:
        """The selected columns."""
        return RawRows.of({}, self._index())

    def select(self, names: Sequence[str]) -> Self:
        source = super().select(names)
        if not self.row_count:
            raise NormeqError("The data has no rows.")
        known = self.table.columns
        held = {
            **self.held,
            **{name: self._own_rows(self._hold(name)) for name in names if name not in self.held and name not in known},
        }
        columns = {name: known[name] if name in known else self._convert(held[name], name) for name in names}
        return source._with(held=held, table=RawRows.of(columns, self.table.index))

    def __getstate__(self) -> dict[str, Any]:
        return self._only_selected() | {"whole": None, "held": {}}

    def converted(self, conversion: Conversion) -> Self:
        return self._with(table=conversion(self.table))

    def sorted_by(self, order: Array) -> Self:
        return self._with(table=self.table.take(order), order=order)

    def head(self) -> RawRows:
        return self.table.spaced(64)

    def read(self, part_rows: int) -> Generator[RawRows, None, None]:
        for start in range(0, len(self.table), part_rows):
            yield self.table.rows(start, start + part_rows)


class PandasFrame(InMemory):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.whole = frame.copy(deep=False)
        self.row_count = len(frame)
        labels = frame.columns.tolist()
        self.names = [str(label) for label in labels]
        self.labels = dict(zip(self.names, labels, strict=True))
        self.index_names = [n for n in frame.index.names if isinstance(n, str) and n not in self.labels]

    def _hold(self, name: str) -> Any:
        if name not in self.labels:
            return self.whole.index.get_level_values(name).to_series()
        series = self.whole[self.labels[name]]
        # Under copy-on-write, our shallow copy makes pandas copy before the next edit.
        edited_in_place = pd.__version__.startswith("2.") and pd.options.mode.copy_on_write is not True
        return series.copy() if edited_in_place else series

    def _own_rows(self, held: Any) -> Any:
        return super()._own_rows(in_native_order(held))

    def _convert(self, held: Any, name: str) -> Column:
        return from_series(held, name)

    def _index(self) -> pd.Index:
        index = self.whole.index.view()
        return own_labels(index) if isinstance(index, pd.MultiIndex) else index

    def __getstate__(self) -> dict[str, Any]:
        """Generated code needs each selected column's type, and its place among the rest."""
        held = {name: _of_same_type(self.held[name]) for name in self.selected}
        places = enumerate(self.labels.items())
        labels = dict(entry if entry[0] in held else (f"_{place}", None) for place, entry in places)
        return super().__getstate__() | {"held": held, "labels": labels}


def _of_same_type(series: pd.Series) -> pd.Series:
    """Without the rows, unless only they show the type."""
    if series.dtype == object:
        return pd.Series(series.unique(), dtype=object)
    return pd.Series(dtype="category" if series.dtype == "category" else series.dtype)
