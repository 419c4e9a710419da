"""Dask DataFrames: the work runs on the user's scheduler, and only summaries come back."""

import itertools
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.callbacks import Callback

from .. import progress
from ..errors import NormeqError
from ..summaries import Summary, merge
from .base import PART_ROWS, Conversion, Source, summarise_part
from .columns import from_series
from .table import Table

_FAN_IN = 8


def _to_table(frame: pd.DataFrame) -> Table:
    return Table.of({str(label): from_series(series, str(label)) for label, series in frame.items()}, frame.index)


def _run(task: Callable[[int, Table], Any], conversions: Sequence[Conversion], number: int, frame: pd.DataFrame) -> Any:
    return summarise_part(task, number, _to_table(frame), conversions) if len(frame) else None


def _merge_all(*summaries: Any) -> Any:
    return reduce(merge, summaries)


def _spaced(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:: max(1, len(frame) // 256)]


def _or_empty(rows: pd.DataFrame | None, empty: pd.DataFrame) -> pd.DataFrame:
    return empty if rows is None else rows


class DaskFrame(Source):
    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.names = [str(label) for label in frame.columns]
        self.index_names = [n for n in [frame.index.name] if isinstance(n, str) and n not in self.names]

    def _partitions(self) -> list[Any]:
        frame = self.frame
        for name in set(self.selected) & set(self.index_names):
            frame = frame.assign(**{name: frame.index})
        return list(frame[[label for label in frame.columns if str(label) in self.selected]].to_delayed())

    def read(self, part_rows: int) -> Generator[Table, None, None]:
        """A few rows of each partition: enough for `head`, since passes go through `fold`."""
        with _own_errors():
            for partition in self._partitions():
                table = _to_table(dask.delayed(_spaced)(partition).compute())
                yield table if len(table) else Table.of({}, table.index)

    def _tasks(self, task: Callable[[int, Table], Any]) -> list[Any]:
        # As one node of the graph, the task and all that it holds travel to each worker once.
        shared = dask.delayed(_Packed(partial(_run, task, self.conversions)), traverse=False, pure=False)
        call = dask.delayed(_Packed.call, pure=False)
        return [call(shared, number, partition) for number, partition in enumerate(self._partitions())]

    def fold(self, task: Callable[[int, Table], Summary], part_rows: int = PART_ROWS, threads: bool = True) -> Summary:
        with _own_errors():
            level, join = self._tasks(task), dask.delayed(_merge_all, pure=False)
            while len(level) > 1:
                level = [join(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
            return _compute(level[0])  # type: ignore[no-any-return]

    def lazy_rows(self, task: Callable[[int, Table], pd.DataFrame], empty: pd.DataFrame) -> Any:
        meta = empty.set_axis(self.frame._meta.index)
        return dd.from_delayed([dask.delayed(_or_empty)(rows, meta) for rows in self._tasks(task)], meta=meta)


class _Packed:
    """Hides a function from Dask, which would otherwise search its arguments for graphs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def call(self, *arguments: Any) -> Any:
        return self.function(*arguments)


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except NormeqError:
        raise
    except Exception as error:  # whatever the user's graph raised on a worker
        raise NormeqError(f"Dask could not compute the data: {type(error).__name__}: {error}") from error


def _compute(root: Any) -> Any:
    progress.advance(0, None)
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if "distributed" not in sys.modules or not isinstance(client, sys.modules["distributed"].Client):
        finished = itertools.count(1)
        with Callback(posttask=lambda *_: progress.advance(next(finished), None, " tasks")):
            return root.compute()
    future = client.compute(root)
    try:
        for polls in itertools.count(1):
            try:
                return future.result(timeout=0.25)
            except TimeoutError:
                if future.done():
                    return future.result()
                progress.advance(polls, None, "")
    finally:
        future.cancel()  # after an interrupt, nothing is left running
