"""Data that is read again for each pass. Its parts must agree with each other, and with what earlier passes saw."""

from abc import abstractmethod
from collections.abc import Generator, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xxhash

from ..errors import NormeqError
from ..summaries import Array
from ..wording import code
from .base import Source, SourceError, convert
from .columns import Coded, Column, as_floats, as_stored, is_long, kind_of, missing
from .raw_rows import RawRows

_HEAD_ROWS = 256
Checksums = dict[Hashable, int]


class Part(NamedTuple):
    place: str  # for messages: a file's path, or "partition 3"
    table: RawRows


class Types:
    """What each column holds, going by the first part in which it has a value."""

    def __init__(self) -> None:
        self.examples: dict[Hashable, tuple[str, Column]] = {}  # the place, and the column without its rows

    def learn(self, part: Part) -> bool:
        """Whether every column has a value in this part."""
        filled = [name for name in part.table.columns if not _is_blank(part.table[name])]
        for name in filled:
            self.examples.setdefault(name, (part.place, _blank_like(part.table[name], 0)))
        return len(filled) == len(part.table.columns)

    def conformed(self, part: Part) -> RawRows:
        """A column with no values in this part is stored under any type, so it takes the others'."""
        table = part.table
        for name, (place, example) in self.examples.items():
            if (found := _contents(table[name])) == (expected := _contents(example)):
                continue
            if not _is_blank(table[name]):
                raise NormeqError(
                    f"{code(name)} holds {expected} in {place} but {found} in {part.place}.",
                    "Write the column with one type throughout.",
                )
            table = table.adding({name: _blank_like(example, len(table))})
        return table


def _contents(column: Column) -> str:
    kind = kind_of(column)
    if kind == "date":
        return f"dates in the time zone {column.tz}" if column.tz else "dates with no time zone"
    return kind if kind == "text" else f"{kind}s"


def _is_blank(column: Column) -> bool:
    return not len(column) or ((absent := missing(column)) is not None and bool(absent.all()))


def _blank_like(column: Column, rows: int) -> Column:
    if isinstance(column, Coded):
        return Coded(np.full(rows, -1), column.labels.take([]))
    return np.full(rows, np.nan) if kind_of(column) == "number" else column.take(np.full(rows, -1), allow_fill=True)


def thinned(table: RawRows) -> RawRows:
    """A copy of a few evenly spread rows, and of each column's first value, however sparse it is."""
    gaps = (missing(table[name]) for name in table.columns)
    firsts = np.array([absent.argmin() for absent in gaps if absent is not None], int)
    return table.take(np.union1d(np.arange(0, len(table), max(1, len(table) // _HEAD_ROWS)), firsts))


def positions_within(positions: Array, first_row: int, rows: int) -> Array:
    """Those of some sorted positions that fall in one part, counted from its start."""
    start, stop = np.searchsorted(positions, [first_row, first_row + rows])
    return np.asarray(positions[start:stop] - first_row)


def checksum(column: Column) -> int:
    """A number that changes with its values or their order."""
    if isinstance(column, Coded):
        values = column.spread(pd.util.hash_pandas_object(column.labels), np.uint64(0))
    elif kind_of(column) == "date":
        values = column.asi8
    else:  # pandas hashes the bits of whole numbers, and the digits of longer ones
        values = pd.util.hash_array(as_stored(column)) if is_long(column) else as_floats(column)
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(values).data)


def checksums(table: RawRows) -> Checksums:
    return {name: checksum(table[name]) for name in table.columns}


def check_same(earlier: Checksums | None, now: Checksums, place: str, remedy: str) -> None:
    if earlier is None or earlier == now:
        return
    name = next(name for name in earlier | now if earlier.get(name) != now.get(name))
    raise SourceError(
        f"The values of {code(name)} in {place} have changed, or changed order, since the fit first read them.",
        f"If the data was rewritten, fit again. If its rows come in no fixed order, or at random, {remedy}.",
    )


@contextmanager
def reading(what: str, hint: str = "") -> Iterator[None]:
    try:
        yield
    except NormeqError, MemoryError:
        raise
    except Exception as error:  # each library has its own family of errors
        raise SourceError(f"{what} could not be read: {str(error).strip() or type(error).__name__}", hint) from error


class Stream(Source):
    types: Types
    _head: RawRows

    @abstractmethod
    def _samples(self) -> Generator[Part]:
        """A few rows of each part that has any."""

    def _prepare(self) -> None:
        """Set up what belongs to one selection of columns."""

    def select(self, names: Sequence[str]) -> Self:
        if self.selected and set(names) <= set(self.selected):
            return self  # a trial fit sees the same parts as the fit that it is compared with
        source = super().select(names)
        source._prepare()
        source.types = Types()
        head = None
        with closing(source._samples()) as samples:
            for head in samples:
                if source.types.learn(head):
                    break
        if head is None:
            raise NormeqError("The data has no rows.")
        source._head = source.types.conformed(head)
        return source

    def head(self) -> RawRows:
        return convert(self._head, self.conversions)
