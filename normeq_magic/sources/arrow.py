"""Arrow columns in our own forms, and the tables in memory that hold them: PyArrow's and Polars'."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import NormeqError
from ..wording import code
from .base import FIRST_CELLS
from .columns import Column, from_series, text
from .memory import InMemory

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def _is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def may_hold_dates(kind: pa.DataType) -> bool:
    return bool(_is_text(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def from_arrow(array: pa.ChunkedArray, name: str) -> Column:
    kind, types = array.type, pa.types
    if _is_text(kind):
        coded = array.cast(pa.large_string()).dictionary_encode().combine_chunks()
        return text(coded.indices.fill_null(-1).to_numpy(), pd.Index(coded.dictionary.to_pandas()))
    if types.is_boolean(kind) and array.null_count:
        return pd.BooleanDtype().__from_arrow__(array)  # True and False stay the labels, as in a part with no gap
    if types.is_interval(kind):
        return _durations(array, name)
    if types.is_decimal(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast is not correctly rounded
    elif types.is_null(kind) or types.is_float16(kind):
        array = array.cast(pa.float64())
    elif types.is_dictionary(kind):
        array = array.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    if types.is_floating(array.type) or types.is_integer(array.type):
        if array.num_chunks == 1 and not array.null_count:
            return array.chunk(0).to_numpy()
        return pd.arrays.ArrowExtensionArray(array)
    return from_series(array.to_pandas(date_as_object=False), name)


def _durations(intervals: pa.ChunkedArray, name: str) -> Column:
    """DuckDB's intervals, which pandas would turn into objects and we into categories."""
    array = intervals.combine_chunks()
    fields = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize)
    present = array.is_valid().to_numpy(zero_copy_only=False)
    if fields["months"][present].any():
        raise NormeqError(f"{code(name)} holds intervals in months, which vary in length.", "Convert it to a number.")
    lengths = fields["days"].astype("m8[D]") + (fields["nanoseconds"] // 1000).astype("m8[us]")
    return pd.TimedeltaIndex(lengths).where(present).array


def polars_to_arrow(frame: Any) -> pa.Table:
    import polars as pl

    # An Enum's order is declared; a Categorical's is an accident of which row came first.
    # Arrow has no integers of 128 bits.
    casts = {"Categorical": pl.String, "Int128": pl.Float64, "UInt128": pl.Float64}
    for position, kind in enumerate(frame.dtypes):
        if target := casts.get(type(kind).__name__):
            frame = frame.with_columns(frame.to_series(position).cast(target))
    return frame.to_arrow()


def polars_date_columns(schema: Any) -> list[str]:
    return [name for name, kind in schema.items() if kind.is_temporal() or str(kind) == "String"]


def split_names(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """The columns, and the named index levels that pandas stores among them."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in schema.names if not name.startswith(("__index_level_", "__null_dask_index"))]
    return [name for name in named if name not in index], [name for name in named if name in index]


class ArrowTable(InMemory):
    def __init__(self, table: Any) -> None:
        self.original = table
        self.names, self.index_names = split_names(table.schema)

    def _hold(self, name: str) -> Any:
        return pa.table(self.original.select([name])).column(0)

    def _convert(self, held: Any, name: str) -> Column:
        return from_arrow(held, name)

    def _index(self) -> pd.Index:
        return pd.RangeIndex(len(self.original))

    def _first_cells(self) -> Iterator[tuple[str, list[Any]]]:
        for field, column in zip(self.original.schema, self.original.columns, strict=True):
            if may_hold_dates(field.type) and field.name in (*self.names, *self.index_names):
                yield field.name, column[:FIRST_CELLS].to_pylist()


class PolarsFrame(ArrowTable):
    def __init__(self, frame: Any) -> None:
        self.original, self.names = frame, frame.columns

    def _hold(self, name: str) -> Any:
        return self.original.get_column(name).clone()

    def _convert(self, held: Any, name: str) -> Column:
        return from_arrow(polars_to_arrow(held.to_frame()).column(0), name)

    def _first_cells(self) -> Iterator[tuple[str, list[Any]]]:
        for name in polars_date_columns(self.original.schema):
            yield name, self.original.get_column(name).head(FIRST_CELLS).to_list()
