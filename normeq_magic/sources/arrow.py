"""Arrow tables as the libraries that made them meant them, and those in memory: PyArrow's and Polars'."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import NormeqError
from ..summaries import Array
from ..wording import code
from .arrow_arrays import without_views
from .base import Source
from .columns import Column, from_arrow
from .memory import InMemory
from .raw_rows import RawRows

pa.array(pd.PeriodIndex([], freq="D"))  # pandas tells Arrow of its periods and intervals only on first use
_UNNAMED_LEVELS = ("__index_level_", "__null_dask_index")


def column_of(table: pa.Table, name: str) -> Column:
    array = table.column(name)
    field = table.field(name)
    if b"ARROW:extension:name" in (field.metadata or {}):  # read before Arrow knew the type
        array = array.cast(pa.ipc.read_schema(pa.schema([field]).serialize()).field(0).type)
    if pa.types.is_dictionary(field.type):
        described = (table.schema.pandas_metadata or {}).get("columns", [])
        if any(entry["pandas_type"] == "categorical" and entry.get("field_name") == name for entry in described):
            array = in_declared_order(array)
    return from_arrow(array, name)


def rows_of(table: pa.Table, positions: Array) -> pa.Table:
    """A copy of these rows. A slice would keep the whole table alive."""
    plain = [field.with_type(without_views(field.type)) for field in table.schema]
    return table.cast(pa.schema(plain, table.schema.metadata)).take(positions)


def in_declared_order(array: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = [pa.DictionaryArray.from_arrays(chunk.indices, chunk.dictionary, ordered=True) for chunk in array.chunks]
    return pa.chunked_array(chunks)


def with_wide_integers(table: pa.Table, names: Iterable[str]) -> pa.Table:
    """Arrow has no integers of 128 bits, so these columns came as text."""
    for name in names:
        digits = table.column(name).cast(pa.large_string())
        table = table.set_column(table.column_names.index(name), name, digits.cast(pa.decimal256(76, 0)))
    return table


def polars_to_arrow(frame: Any) -> pa.Table:
    wide = [series for series in frame if str(series.dtype) in ("Int128", "UInt128")]
    table = frame.with_columns(series.cast(str) for series in wide).to_arrow() if wide else frame.to_arrow()
    return with_wide_integers(table, (series.name for series in wide))


class Contents(NamedTuple):
    """A schema's columns, apart from the index that pandas stores among them."""

    names: list[str]
    index_names: list[str]
    hides_index: bool
    ranges: dict[str, range]  # levels of which pandas stores only the ends

    @classmethod
    def of(cls, schema: pa.Schema, count_rows: Callable[[], int]) -> Contents:
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        levels = [name for name in schema.names if name in index]
        names = [name for name in schema.names if name not in index and not name.startswith(_UNNAMED_LEVELS)]
        spans = [(end["name"], range(end["start"], end["stop"], end["step"])) for end in index if isinstance(end, dict)]
        named = {name: span for name, span in spans if isinstance(name, str) and name not in schema.names}
        # The ends no longer hold if rows have been taken out or added.
        ranges = {name: span for name, span in named.items() if len(span) == count_rows()}
        hides_index = bool(levels) or any((span.start, span.step) != (0, 1) for _, span in spans)
        return cls(names, [*levels, *ranges], hides_index, ranges)


def with_ranges(tables: Iterable[pa.Table], ranges: dict[str, range]) -> Iterable[pa.Table]:
    """Consecutive tables, each with its stretch of these ranges as columns."""
    start = 0
    for table in tables:
        for name, whole in ranges.items():
            own = whole[start : start + table.num_rows]
            table = table.append_column(name, pa.array(np.arange(own.start, own.stop, own.step)))
        start += table.num_rows
        yield table


class ArrowTable(InMemory):
    to_pandas = "df.to_pandas()"

    def __init__(self, table: Any) -> None:
        self.whole = table
        self.row_count = len(table)
        self.names, self.index_names, self.hides_index, self.ranges = Contents.of(table.schema, lambda: len(table))

    def _column(self, name: str) -> Column:
        if span := self.ranges.get(name):
            return self._own_rows(np.arange(span.start, span.stop, span.step))
        table = pa.table(self.whole.select([name]))
        return column_of(table if self.positions is None else rows_of(table, self.positions), name)


class ArrowPieces(InMemory):
    """Rows from the parts of a stream, which may differ in their columns and types."""

    def __init__(self, pieces: list[pa.Table], stream: Source, labels: pd.Index) -> None:
        self.whole = pieces
        self.row_count = len(labels)
        self.names = stream.names
        self.index_names = stream.index_names
        self.hides_index = stream.hides_index
        self.table = RawRows.of({}, labels)

    def _column(self, name: str) -> Column:
        def own(piece: pa.Table) -> pa.Table:
            filled = name in piece.column_names and piece.column(name).null_count < len(piece)
            return piece.select([name]) if filled else pa.table({name: pa.nulls(len(piece))})

        try:
            joined = pa.concat_tables(map(own, self.whole), promote_options="permissive")
        except (pa.ArrowException, KeyError) as error:
            raise NormeqError(f"The parts of {code(name)} cannot be joined: {error}") from error
        return column_of(self._own_rows(joined), name)


class PolarsFrame(InMemory):
    each_row_once = ".unique(maintain_order=True)"
    to_pandas = "df.to_pandas()"

    def __init__(self, frame: Any) -> None:
        self.whole = frame.clone()
        self.names = frame.columns
        self.row_count = len(frame)

    def _column(self, name: str) -> Column:
        series = self.whole.get_column(name)
        own = series if self.positions is None else series.gather(self.positions)
        return column_of(polars_to_arrow(own.to_frame()), name)
