"""Data that is already in memory. It alone can be sorted, and is converted once instead of per pass."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from typing import Any, Self

import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from .base import FIRST_CELLS, MOST_DATE_COLUMNS, Conversion, Source, rising_dates
from .columns import Column, from_series
from .table import Table


class InMemory(Source):
    original: Any  # the user's object, until the first selection takes a snapshot of it
    held: dict[str, Any]
    table: Table
    dates: list[str]
    order: Array | None = None  # where each row stood before sorting

    @abstractmethod
    def _hold(self, name: str) -> Any:
        """The column in its library's own form, safe from later edits."""

    @abstractmethod
    def _convert(self, held: Any, name: str) -> Column: ...

    @abstractmethod
    def _index(self) -> pd.Index: ...

    @abstractmethod
    def _first_cells(self) -> Iterator[tuple[str, list[Any]]]:
        """The start of each column whose type could hold dates."""

    def possible_dates(self) -> list[str]:
        return self.dates

    def select(self, names: Sequence[str]) -> Self:
        source = super().select(names)
        if self.original is not None:
            source._take_snapshot(names)
        known = source.table.columns
        columns = {name: known[name] if name in known else self._convert(source.held[name], name) for name in names}
        return source._with(table=Table.of(columns, source.table.index))

    def _take_snapshot(self, names: Sequence[str]) -> None:
        self.table = Table.of({}, self._index())
        self.row_count = len(self.table)
        if not self.row_count:
            raise NormeqError("The data has no rows.")
        rising = (name for name, cells in self._first_cells() if rising_dates(cells) and self.names.count(name) < 2)
        self.dates = list(rising)[:MOST_DATE_COLUMNS]
        self.held = {name: self._hold(name) for name in dict.fromkeys([*names, *self.dates])}
        self.original = None

    def converted(self, conversion: Conversion) -> Self:
        return self._with(table=conversion(self.table))

    def sorted_by(self, order: Array) -> Self:
        return self._with(table=self.table.take(order), order=order)

    def head(self) -> Table:
        return self.table.spaced(64)

    def read(self, part_rows: int) -> Generator[Table, None, None]:
        for start in range(0, len(self.table), part_rows):
            yield self.table.rows(start, start + part_rows)


class PandasFrame(InMemory):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.original = frame
        labels = frame.columns.tolist()
        self.names = [str(label) for label in labels]
        self.labels = dict(zip(self.names, labels, strict=True))
        self.index_names = [n for n in frame.index.names if isinstance(n, str) and n not in self.labels]

    def _hold(self, name: str) -> Any:
        if name not in self.labels:
            return self.original.index.get_level_values(name).to_series()
        series = self.original[self.labels[name]]
        # Under copy-on-write, holding a Series makes pandas copy before the next edit.
        return (
            series.copy() if pd.__version__.startswith("2.") and pd.options.mode.copy_on_write is not True else series
        )

    def _convert(self, held: Any, name: str) -> Column:
        return from_series(held, name)

    def _index(self) -> pd.Index:
        return self.original.index.view()

    def _first_cells(self) -> Iterator[tuple[str, list[Any]]]:
        frame = self.original
        for name in self.index_names:
            yield name, frame.index[:FIRST_CELLS].get_level_values(name).tolist()
        for position, dtype in enumerate(frame.dtypes.tolist()):
            if dtype.kind in "MOU":
                yield self.names[position], frame.iloc[:, position].array[:FIRST_CELLS].tolist()
