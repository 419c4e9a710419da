"""Arrow tables as the libraries that made them meant them, and those in memory: PyArrow's and Polars'."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import NormeqError
from ..wording import code
from .base import Source
from .columns import Column, from_arrow
from .memory import InMemory
from .raw_rows import RawRows

pa.array(pd.PeriodIndex([], freq="D"))  # pandas tells Arrow of its periods and intervals only on first use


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


def split_names(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """The columns, and the index levels that pandas stores among them."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in schema.names if not name.startswith(("__index_level_", "__null_dask_index"))]
    return [name for name in named if name not in index], [name for name in schema.names if name in index]


def named_ranges(schema: pa.Schema) -> dict[str, range]:
    """pandas stores only the ends of a RangeIndex. They no longer hold if rows have been taken out or added."""
    return {
        entry["name"]: range(entry["start"], entry["stop"], entry["step"])
        for entry in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(entry, dict) and isinstance(entry["name"], str) and entry["name"] not in schema.names
    }


def stores_index(schema: pa.Schema) -> bool:
    """Whether pandas would label the rows other than by their positions."""
    return any(
        (entry["start"], entry["step"]) != (0, 1) if isinstance(entry, dict) else entry in schema.names
        for entry in (schema.pandas_metadata or {}).get("index_columns", [])
    )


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
    def __init__(self, table: Any) -> None:
        self.whole = table
        self.row_count = len(table)
        self.names, levels = split_names(table.schema)
        self.ranges = {name: span for name, span in named_ranges(table.schema).items() if len(span) == len(table)}
        self.index_names = [*levels, *self.ranges]
        self.hides_index = stores_index(table.schema)

    def _hold(self, name: str) -> Any:
        if span := self.ranges.get(name):
            return pa.table({name: np.arange(span.start, span.stop, span.step)})
        return pa.table(self.whole.select([name]))

    def _convert(self, held: Any, name: str) -> Column:
        return column_of(held, name)


class ArrowPieces(ArrowTable):
    """Rows from the parts of a stream, which may differ in their columns and types."""

    def __init__(self, pieces: list[pa.Table], stream: Source, labels: pd.Index) -> None:
        self.whole = pieces
        self.row_count = len(labels)
        self.names = stream.names
        self.index_names = stream.index_names
        self.hides_index = stream.hides_index
        self.table = RawRows.of({}, labels)

    def _hold(self, name: str) -> Any:
        def own(piece: pa.Table) -> pa.Table:
            filled = name in piece.column_names and piece.column(name).null_count < len(piece)
            return piece.select([name]) if filled else pa.table({name: pa.nulls(len(piece))})

        try:
            return pa.concat_tables(map(own, self.whole), promote_options="permissive")
        except (pa.ArrowException, KeyError) as error:
            raise NormeqError(f"The parts of {code(name)} cannot be joined: {error}") from error


class PolarsFrame(InMemory):
    def __init__(self, frame: Any) -> None:
        self.whole = frame.clone()
        self.names = frame.columns
        self.row_count = len(frame)

    def _hold(self, name: str) -> Any:
        return self.whole.get_column(name)

    def _own_rows(self, held: Any) -> Any:
        return held if self.positions is None else held.gather(self.positions)

    def _convert(self, held: Any, name: str) -> Column:
        return column_of(polars_to_arrow(held.to_frame()), name)
