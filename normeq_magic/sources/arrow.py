"""Arrow data, and the libraries that hand it out: Polars, DuckDB and PyArrow datasets."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import NormeqError
from .base import PART_ROWS, Source
from .columns import Column, from_series, text
from .memory import InMemory
from .table import Table


def from_arrow(array: pa.ChunkedArray, name: str) -> Column:
    kind, types = array.type, pa.types
    if types.is_decimal(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast is not correctly rounded
    elif types.is_null(kind) or types.is_float16(kind):
        array = array.cast(pa.float64())
    elif types.is_string(kind) or types.is_large_string(kind) or str(kind) == "string_view":
        coded = array.cast(pa.large_string()).dictionary_encode().combine_chunks()
        return text(coded.indices.fill_null(-1).to_numpy(), pd.Index(coded.dictionary.to_pandas()))
    elif types.is_dictionary(kind):
        array = array.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    if types.is_floating(array.type) or types.is_integer(array.type):
        if array.num_chunks == 1 and not array.null_count:
            return array.chunk(0).to_numpy()
        return pd.arrays.ArrowExtensionArray(array)
    return from_series(array.to_pandas(date_as_object=False), name)


def to_table(data: pa.Table, first_row: int = 0) -> Table:
    columns = {name: from_arrow(data.column(name), name) for name in data.column_names}
    return Table.of(columns, pd.RangeIndex(first_row, first_row + data.num_rows))


def _polars_to_arrow(frame: Any) -> pa.Table:
    import polars as pl

    # An Enum's order is declared; a Categorical's is an accident of which row came first.
    if any(kind == pl.Categorical for kind in frame.dtypes):
        frame = frame.with_columns(pl.col(pl.Categorical).cast(pl.String))
    return frame.to_arrow()


def data_columns(schema: pa.Schema) -> list[str]:
    """Column names, without the unnamed index that pandas stores among them."""
    return [name for name in schema.names if not name.startswith(("__index_level_", "__null_dask_index"))]


class ArrowTable(InMemory):
    def __init__(self, table: Any) -> None:
        self.original, self.names = table, data_columns(table.schema)

    def _hold(self, name: str) -> Any:
        return pa.table(self.original.select([name])).column(0)

    def _convert(self, held: Any, name: str) -> Column:
        return from_arrow(held, name)

    def _index(self) -> pd.Index:
        return pd.RangeIndex(len(self.original))

    def _first_cells(self) -> Iterator[tuple[str, list[Any]]]:
        for field, column in zip(self.original.schema, self.original.columns, strict=True):
            if pa.types.is_temporal(field.type) or "string" in str(field.type):
                yield field.name, column[:8].to_pylist()


class PolarsFrame(ArrowTable):
    def __init__(self, frame: Any) -> None:
        self.original, self.names = frame, frame.columns

    def _hold(self, name: str) -> Any:
        return self.original.get_column(name).clone()

    def _convert(self, held: Any, name: str) -> Column:
        return from_arrow(_polars_to_arrow(held.to_frame()).column(0), name)

    def _first_cells(self) -> Iterator[tuple[str, list[Any]]]:
        for name, kind in self.original.schema.items():
            if kind.is_temporal() or str(kind) == "String":
                yield name, self.original.get_column(name).head(8).to_list()


class ArrowStream(Source):
    """Data that arrives as Arrow batches and is never held whole."""

    @abstractmethod
    def batches(self) -> Iterable[pa.Table]:
        """The selected columns, in batches of any size."""

    def parts(self) -> Iterator[pa.Table]:
        try:
            yield from regrouped(self.batches())
        except NormeqError:
            raise
        except Exception as error:  # each library has its own family of errors
            raise NormeqError(f"The data could not be read: {error}") from error

    def read(self, part_rows: int) -> Generator[Table, None, None]:
        first_row = 0
        for part in self.parts():
            yield to_table(part, first_row)
            first_row += part.num_rows


def regrouped(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Parts of a fixed size, so that every pass sees the same ones whatever the engine's batching."""
    waiting: list[pa.Table] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        while rows >= PART_ROWS:
            joined = pa.concat_tables(waiting)
            yield joined.slice(0, PART_ROWS)
            rows -= PART_ROWS
            waiting = [joined.slice(PART_ROWS)] if rows else []
    if rows:
        yield pa.concat_tables(waiting)


class PolarsQuery(ArrowStream):
    def __init__(self, query: Any) -> None:
        self.query, self.names = query.clone(), query.collect_schema().names()

    def batches(self) -> Iterable[pa.Table]:
        import polars as pl

        positions = np.flatnonzero(np.isin(self.names, self.selected)).tolist()
        chosen = self.query.select(pl.nth(positions))  # by position: Polars reads some names as patterns
        return map(_polars_to_arrow, chosen.collect_batches(chunk_size=PART_ROWS))


class DuckDBRelation(ArrowStream):
    def __init__(self, relation: Any) -> None:
        self.relation, self.names = relation, relation.columns

    def batches(self) -> Iterable[pa.Table]:
        quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in self.selected)
        with self.relation.project(quoted).to_arrow_reader(PART_ROWS) as reader:
            yield from map(pa.table, reader)
