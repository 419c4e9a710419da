"""Data that is already in memory. It alone can be sorted, and is converted once instead of per pass."""

from abc import abstractmethod
from collections.abc import Generator, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from .base import Conversion, Source
from .columns import Column, from_arrow, from_series, in_native_order
from .raw_rows import RawRows, own_labels
lazy from .arrow_arrays import without_views


class InMemory(Source):
    whole: Any  # a shallow copy of the user's table, from which any column can be selected
    held: Mapping[Hashable, Column] = {}  # the columns selected so far
    order: Array | None = None  # where each row stood before sorting
    positions: Array | None = None  # of its rows in the whole, where it is an excerpt

    @abstractmethod
    def _column(self, name: str) -> Column:
        """Its own rows of a column of the whole, safe from later edits."""

    def _own_rows(self, values: Any) -> Any:
        return values if self.positions is None else values.take(self.positions)

    def excerpt(self, names: Sequence[str], positions: Array) -> Self:
        in_whole = positions if self.positions is None else self.positions[positions]
        return self._with(table=self.table.take(positions), held={}, positions=in_whole, row_count=len(positions))

    @cached_property
    def table(self) -> RawRows:
        """The selected columns."""
        return RawRows.of({}, pd.RangeIndex(self.row_count))

    def select(self, names: Sequence[str]) -> Self:
        source = super().select(names)
        if not self.row_count:
            raise NormeqError("The data has no rows.")
        known = {**self.held, **self.table.columns}
        columns = {name: known[name] if name in known else self._column(name) for name in names}
        return source._with(held=known | columns, table=RawRows.of(columns, self.table.index))

    def __getstate__(self) -> dict[str, Any]:
        return self._only_selected() | {"whole": None, "held": {}}

    def converted(self, conversion: Conversion) -> Self:
        return self._with(table=conversion(self.table))

    def sorted_by(self, order: Array) -> Self:
        return self._with(table=self.table.take(order), order=order)

    def head(self) -> RawRows:
        return self.table.spaced(64)

    def read(self, part_rows: int) -> Generator[RawRows]:
        for start in range(0, len(self.table), part_rows):
            yield self.table.rows(start, start + part_rows)


class PandasFrame(InMemory):
    each_row_once = ".drop_duplicates()"
    labels_in_pandas = "df.index.to_flat_index()"
    examples: Mapping[str, pd.Series] = {}  # in a pickle, what is left of each selected column's own form

    def __init__(self, frame: pd.DataFrame) -> None:
        self.whole = frame.copy(deep=False)
        self.row_count = len(frame)
        labels = frame.columns.tolist()
        self.names = [str(label) for label in labels]
        self.labels = dict(zip(self.names, labels, strict=True))
        self.index_names = [n for n in frame.index.names if isinstance(n, str) and n not in self.labels]
        index = self.whole.index
        self.table = RawRows.of({}, own_labels(index) if isinstance(index, pd.MultiIndex) else index)

    @property
    def to_pandas(self) -> str:  # type: ignore[override]
        by_name = all(isinstance(self.labels.get(name, name), str) for name in self.selected)
        return "" if by_name else "pd.DataFrame(df).set_axis(list(map(str, df)), axis=1)"

    def in_pandas(self, name: str) -> pd.Series:
        if name in self.examples:
            return self.examples[name]
        if name in self.index_names:
            return self.whole.index.get_level_values(name).to_series()
        return self.whole[self.labels[name]] if name in self.labels else pd.Series(self.table.labels.to_flat_index())

    def _column(self, name: str) -> Column:
        series = in_native_order(self.in_pandas(name))
        if self.positions is not None and isinstance(series.dtype, pd.ArrowDtype):
            array = series.array.__arrow_array__()
            return from_arrow(array.cast(without_views(array.type)).take(self.positions), name)
        # Our shallow copy of the frame makes pandas copy before the next edit.
        return from_series(self._own_rows(series), name)

    def __getstate__(self) -> dict[str, Any]:
        examples = {name: _of_same_type(self.in_pandas(name)) for name in self.selected}
        labels = {name: label for name, label in self.labels.items() if name in examples}
        return super().__getstate__() | {"examples": examples, "labels": labels}


def _of_same_type(series: pd.Series) -> pd.Series:
    """Without the rows, unless only they show the type."""
    if series.dtype == object:
        return pd.Series(series.unique(), dtype=object)
    return pd.Series(dtype="category" if series.dtype == "category" else series.dtype)
