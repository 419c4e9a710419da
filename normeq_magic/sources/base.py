"""What the engine asks of data: map a function over its parts and merge the results in order."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import progress
from ..errors import NormeqError
from ..summaries import Array, merge
from ..threads import map_in_order
from ..wording import code
from .raw_rows import INDEX, RawRows

PART_ROWS = 1 << 17
Conversion = Callable[[RawRows], RawRows]


class SourceError(NormeqError):
    """The data cannot be read, or has changed. Unlike a refused model, this must end a report."""


class Source(ABC):
    """Data that can be read any number of times, in the same parts."""

    names: Sequence[str]
    index_names: Sequence[str] = ()  # usable by name, but not part of `.`
    hides_index = False  # pandas would label the rows by a stored index, and here they go by position
    row_count: int | None = None
    selected: Sequence[str] = ()
    conversions: tuple[Conversion, ...] = ()
    # For generated code, in which the user's data is `df`:
    each_row_once = ""  # the method call, if any, that drops repeated rows
    to_pandas: str  # makes it a pandas frame that may be changed; empty if it can be read as it is
    labels_in_pandas = "np.arange(len(df))"
    keys_by_file: Mapping[str, Mapping[str, Any]] = {}  # Parquet files in the order read, with their folders' columns

    @abstractmethod
    def read(self, part_rows: int) -> Generator[RawRows]:
        """The selected columns, part by part. Sources with parts of their own may ignore the size."""

    @abstractmethod
    def head(self) -> RawRows:
        """A few rows that show the columns' types and rough sizes."""

    @abstractmethod
    def excerpt(self, names: Sequence[str], positions: Array) -> Source:
        """Some rows, in memory. Any of these columns can be selected, and a faulty one fails then."""

    def stored(self, names: Iterable[str]) -> list[str]:
        """What to select for these names: each once, and never none. The row labels come with any column."""
        wanted = dict.fromkeys(names)
        if INDEX in wanted and INDEX not in (*self.names, *self.index_names):
            if self.hides_index:
                by_name = "".join(f", or write {code(name)} for the stored one" for name in self.index_names[:1])
                raise NormeqError(
                    f"{code(INDEX)} could be the rows' positions, or the pandas index that is stored with them.",
                    f"Load the data into pandas{by_name}.",
                )
            del wanted[INDEX]
        return list(wanted or self.names[:1])

    def in_pandas(self, name: str) -> pd.Series | None:
        """Enough of a selected column to show the type that pandas holds it in, if that is known."""
        return None

    def select(self, names: Sequence[str]) -> Self:
        """Only these columns, safe from later edits where the data is in memory."""
        counts = Counter(self.names)
        for name in names:
            if counts[name] > 1:
                raise NormeqError(
                    f"The data has {counts[name]} columns named {code(name)}.",
                    "Rename or drop all but one, as in df.loc[:, ~df.columns.duplicated()].",
                )
        return self._with(selected=list(names))

    def converted(self, conversion: Conversion) -> Self:
        return self._with(conversions=(*self.conversions, conversion))

    def _with(self, **changes: Any) -> Self:
        changed = object.__new__(type(self))  # a copy would lose what a pickle leaves out
        vars(changed).update(vars(self) | changes)
        return changed

    def _only_selected(self) -> dict[str, Any]:
        """The state of a source that can give no other columns."""
        names = [name for name in self.names if name in self.selected]
        return vars(self) | {"names": names, "index_names": [name for name in self.selected if name not in names]}

    def fold[Summary](
        self, task: Callable[[int, RawRows], Summary], part_rows: int = PART_ROWS, threads: bool = True
    ) -> Summary:
        """Merge, in row order, the task's summary of each numbered part."""

        def run(numbered: tuple[int, RawRows]) -> tuple[int, Summary]:
            number, part = numbered
            return len(part), summarise_part(task, number, part, self.conversions)

        several = threads and (self.row_count is None or self.row_count > part_rows)
        total: Any = None
        done = 0
        progress.begin(self.row_count, "rows")
        with closing(self.read(part_rows)) as parts:
            results = map_in_order(run, enumerate(parts)) if several else (run(part) for part in enumerate(parts))
            with closing(results):  # type: ignore[type-var]
                for rows, summary in results:
                    total = merge(total, summary)
                    done += rows
                    progress.advance(done)
        return total  # type: ignore[no-any-return]

    def lazy_rows(self, task: Callable[[int, RawRows], pd.DataFrame | None], empty: pd.DataFrame) -> Any:
        """A frame of the task's rows that is computed on demand, or None if the source has none."""
        return None


def convert(part: RawRows, conversions: Sequence[Conversion]) -> RawRows:
    for conversion in conversions:
        part = conversion(part)
    return part


def summarise_part[Summary](
    task: Callable[[int, RawRows], Summary], number: int, part: RawRows, conversions: Sequence[Conversion]
) -> Summary:
    with np.errstate(all="ignore"):  # rows that give NaN or infinity are counted, not warned about
        return task(number, convert(part, conversions))
