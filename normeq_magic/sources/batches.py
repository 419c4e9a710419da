"""Data that arrives as Arrow batches and is never held whole."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

import pandas as pd
import pyarrow as pa

from .arrow import column_of
from .base import PART_ROWS
from .stream import Part, Stream, thinned
from .table import Table

_PART_CELLS = 1 << 21
_LEAST_PART_ROWS = 1 << 12


def part_size(names: Sequence[str]) -> int:
    """Fewer rows of more columns, so that a part's memory does not grow with the model."""
    return min(PART_ROWS, max(_LEAST_PART_ROWS, _PART_CELLS // len(names)))


def regrouped(batches: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Tables of a fixed size, so that every pass sees the same ones whatever the engine's batching."""
    waiting: list[pa.Table] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        while rows >= size:
            joined = pa.concat_tables(waiting)
            yield joined.slice(0, size)
            rows -= size
            waiting = [joined.slice(size)] if rows else []
    if rows:
        yield pa.concat_tables(waiting)


class ArrowStream(Stream):
    @abstractmethod
    def tables(self, names: Sequence[str], size: int) -> Generator[tuple[str, pa.Table], None, None]:
        """These columns, at most `size` rows at a time, each table with the place that it comes from."""

    def parts(self) -> Generator[Part, None, None]:
        """The selected columns as they are stored. No part is empty."""
        first_row = 0
        with closing(self.tables(self.selected, part_size(self.selected))) as tables:
            for place, data in tables:
                columns = {name: column_of(data, name) for name in self.selected}
                yield Part(place, Table.of(columns, pd.RangeIndex(first_row, first_row + data.num_rows)))
                first_row += data.num_rows

    def read(self, part_rows: int) -> Generator[Table, None, None]:
        with closing(self.parts()) as parts:
            yield from map(self.types.conformed, parts)

    def _samples(self) -> Generator[Part, None, None]:
        with closing(self.parts()) as parts:
            for place, table in parts:
                yield Part(place, thinned(table))
