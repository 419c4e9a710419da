"""What the engine asks of data: map a function over its parts and merge the results in order."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import progress
from ..errors import NormeqError
from ..summaries import Summary, merge
from ..threads import map_in_order
from ..wording import code
from .columns import as_series, is_empty
from .table import Table

PART_ROWS = 1 << 17
Conversion = Callable[[Table], Table]


class Source(ABC):
    """Data that can be read any number of times, in the same parts."""

    names: Sequence[str]
    index_names: Sequence[str] = ()  # usable by name, but not part of `.`
    row_count: int | None = None
    selected: Sequence[str] = ()
    conversions: tuple[Conversion, ...] = ()

    @abstractmethod
    def read(self, part_rows: int) -> Generator[Table, None, None]:
        """The selected columns, part by part. Sources with parts of their own may ignore the size."""

    def select(self, names: Sequence[str]) -> Self:
        """Only these columns, safe from later edits where the data is in memory."""
        known = list(self.names)
        if len(set(known)) < len(known):
            for name in (name for name in names if known.count(name) > 1):
                raise NormeqError(
                    f"The data has {known.count(name)} columns named {code(name)}.",
                    "Rename or drop all but one, as in df.loc[:, ~df.columns.duplicated()].",
                )
        return self._with(selected=list(names))

    def converted(self, conversion: Conversion) -> Self:
        return self._with(conversions=(*self.conversions, conversion))

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        if "selected" in changes:
            vars(changed).pop("_raw_head", None)
        return changed

    @cached_property
    def _raw_head(self) -> Table:
        first = None
        with closing(self.read(PART_ROWS)) as parts:
            for part in filter(len, parts):
                head = part.take(np.arange(0, len(part), max(1, len(part) // 256)))
                first = first or head
                if not any(is_empty(part[name]) for name in self.selected):
                    return head
        if first is None:
            raise NormeqError("The data has no rows.")
        return first

    def possible_dates(self) -> list[str]:
        """Columns that may give the rows a time order, although the model does not use them."""
        try:
            head = self._with(conversions=()).select([*self.names, *self.index_names])._raw_head
        except NormeqError:  # a fault in a column that the model does not use is no concern of the fit
            return []
        return [str(name) for name in head.columns if rising_dates(as_series(head[name][:8]).tolist())]

    def head(self) -> Table:
        """A few rows that show the columns' types and rough sizes."""
        return convert(self._raw_head, self.conversions)

    def fold(self, task: Callable[[int, Table], Summary], part_rows: int = PART_ROWS, threads: bool = True) -> Summary:
        """Merge, in row order, the task's summary of each numbered part."""

        def run(numbered: tuple[int, Table]) -> tuple[int, Summary]:
            number, part = numbered
            return len(part), summarise_part(task, number, part, self.conversions)

        several = threads and (self.row_count is None or self.row_count > part_rows)
        total: Any = None
        done = 0
        progress.advance(done, self.row_count)
        with closing(self.read(part_rows)) as parts:
            results: Iterator[tuple[int, Summary]] = (map_in_order if several else map)(run, enumerate(parts))
            try:
                for rows, summary in results:
                    total, done = merge(total, summary), done + rows
                    progress.advance(done, self.row_count)
            finally:
                if isinstance(results, Generator):
                    results.close()
        return total  # type: ignore[no-any-return]

    def lazy_rows(self, task: Callable[[int, Table], pd.DataFrame], empty: pd.DataFrame) -> Any:
        """A frame of the task's rows that is computed on demand, or None if the source has none."""
        return None


def rising_dates(values: Sequence[Any]) -> bool:
    """Whether these first few cells look like ISO dates in increasing order."""
    if not values or not re.match(r"\d{4}-\d\d", str(values[0])):
        return False
    written = [str(value) for value in values]
    return written == sorted(set(written))


def convert(part: Table, conversions: Sequence[Conversion]) -> Table:
    for conversion in conversions:
        part = conversion(part)
    return part


def summarise_part(
    task: Callable[[int, Table], Summary], number: int, part: Table, conversions: Sequence[Conversion]
) -> Summary:
    with np.errstate(all="ignore"):  # rows that give NaN or infinity are counted, not warned about
        return task(number, convert(part, conversions))
