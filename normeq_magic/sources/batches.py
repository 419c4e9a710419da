"""Data that arrives as Arrow batches and is never held whole."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

import pandas as pd
import pyarrow as pa

from .. import progress
from ..summaries import Array
from .arrow import ArrowPieces, column_of, rows_of
from .base import PART_ROWS, Source
from .raw_rows import RawRows
from .stream import Part, Stream, positions_within, thinned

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
    def tables(self, names: Sequence[str], size: int) -> Generator[tuple[str, pa.Table]]:
        """These columns, at most `size` rows at a time, each table with the place that it comes from."""

    def parts(self) -> Generator[Part]:
        """The selected columns as they are stored. No part is empty."""
        first_row = 0
        with closing(self.tables(self.selected, part_size(self.selected))) as tables:
            for place, data in tables:
                columns = {name: column_of(data, name) for name in self.selected}
                yield Part(place, RawRows.of(columns, pd.RangeIndex(first_row, first_row + data.num_rows)))
                first_row += data.num_rows

    def excerpt(self, names: Sequence[str], positions: Array) -> Source:
        pieces = []
        first_row = 0
        progress.begin(self.row_count, "rows")
        with closing(self.tables(names, part_size(names))) as tables:
            for _, data in tables:
                if len(own := positions_within(positions, first_row, data.num_rows)):
                    pieces.append(rows_of(data, own))
                first_row += data.num_rows
                progress.advance(first_row)
        return ArrowPieces(pieces, self, pd.Index(positions[positions < first_row]))

    def read(self, part_rows: int) -> Generator[RawRows]:
        with closing(self.parts()) as parts:
            yield from map(self.types.conformed, parts)

    def _samples(self) -> Generator[Part]:
        with closing(self.parts()) as parts:
            for place, table in parts:
                yield Part(place, thinned(table))
