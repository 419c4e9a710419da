"""Data that is already in memory. It alone can be sorted, and is converted once instead of per pass."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from typing import Any, Self

import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from .base import Conversion, Source
from .columns import from_series
from .table import Table

_MOST_DATE_COLUMNS = 3


class InMemory(Source):
    table: Table
    order: Array | None = None  # where each row stood before sorting
    original: Any = None  # the user's object, until the columns are taken from it
    anchors: Sequence[Any] = ()

    @abstractmethod
    def _snapshot(self, names: Sequence[str]) -> tuple[Table, Sequence[Any]]:
        """The columns, and whatever must stay alive for them to stay unchanged."""

    def possible_dates(self) -> list[str]:
        """Columns that may give the rows a time order, although the model does not use them."""
        return []

    def select(self, names: Sequence[str]) -> Self:
        selected = super().select(names)
        table, anchors = self._snapshot(names)
        if not len(table):
            raise NormeqError("The data has no rows.")
        return selected._with(table=table, anchors=anchors, original=None, row_count=len(table))

    def converted(self, conversion: Conversion) -> Self:
        return self._with(table=conversion(self.table))

    def sorted_by(self, order: Array) -> Self:
        return self._with(table=self.table.take(order), order=order)

    def head(self) -> Table:
        return self.table.spaced(64)

    def read(self, part_rows: int) -> Generator[Table, None, None]:
        for start in range(0, len(self.table), part_rows):
            yield self.table.rows(start, start + part_rows)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"anchors": ()}


class PandasFrame(InMemory):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.original = frame
        self.names = [str(label) for label in frame.columns.tolist()]
        self.index_names = [n for n in frame.index.names if isinstance(n, str) and n not in self.names]

    def _snapshot(self, names: Sequence[str]) -> tuple[Table, Sequence[Any]]:
        frame = self.original
        labels = dict(zip(self.names, frame.columns.tolist(), strict=True))
        series = [frame[labels[n]] if n in labels else frame.index.get_level_values(n).to_series() for n in names]
        # Under copy-on-write, holding a Series makes pandas copy before the next edit.
        if pd.__version__.startswith("2.") and pd.options.mode.copy_on_write is not True:
            series = [column.copy() for column in series]
        return Table.of(dict(zip(names, map(from_series, series, names), strict=True)), frame.index.view()), series

    def possible_dates(self) -> list[str]:
        frame = self.original
        if len(frame) < 2 or len(set(self.names)) < len(self.names):
            return []
        dated = []
        for position, dtype in enumerate(frame.dtypes.tolist()):
            if dtype.kind in "MO" and rising_dates(frame.iloc[:, position].array[:8].tolist()):
                dated.append(self.names[position])
        return dated[:_MOST_DATE_COLUMNS]


def rising_dates(values: Sequence[Any]) -> bool:
    """Whether these first few cells look like ISO dates in increasing order."""
    written = [str(value) for value in values]
    return written == sorted(set(written)) and all(text[:4].isdigit() and text[4:5] == "-" for text in written)
