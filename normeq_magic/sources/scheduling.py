"""Running a Dask graph on the user's current scheduler, with progress, leaving nothing queued behind."""

import itertools
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import dask.base
import dask.optimization
import dask.threaded
from dask.callbacks import Callback

from .. import progress
from .stream import reading

Graph = dict[Any, Any]
_REPORT_SECONDS = 0.2  # between updates of the bar; a result is taken as soon as it is there


def reading_frame() -> AbstractContextManager[None]:
    return reading("The Dask frame", "If it comes from Parquet, fit the path itself to learn which file is at fault.")


def compute(graph: Graph, wanted: list[Any], counted: Sequence[Any]) -> list[Any]:
    """The values of the wanted keys. Progress is in `counted` keys, one for each partition."""
    progress.begin(len(counted), "partitions")
    with reading_frame():
        graph = dask.optimization.cull(graph, wanted)[0]  # not every scheduler leaves out the rest by itself
        get = dask.base.get_scheduler() or dask.threaded.get
        client = getattr(get, "__self__", None)
        if "distributed" in sys.modules and isinstance(client, sys.modules["distributed"].Client):
            return _on_cluster(client, graph, wanted, counted)
        finished = itertools.count(1)
        watched = set(counted)

        def after_task(key: Any, *_: Any) -> None:
            if key in watched:
                progress.advance(next(finished))

        with Callback(posttask=after_task):
            return list(get(graph, wanted))


def _tick(_: Any) -> None:
    """Shows that a partition is done, without keeping its summary in memory as a future for it would."""


def _on_cluster(client: Any, graph: Graph, wanted: list[Any], counted: Sequence[Any]) -> list[Any]:
    ticks = {(f"tick-{name}", number): (_tick, (name, number)) for name, number in counted}
    results, marks = client.get(graph | ticks, [wanted, list(ticks)], sync=False)
    try:
        return [_result(future, marks) for future in results]
    finally:
        client.cancel([*results, *marks])  # after an error or an interrupt, the rest must not run


def _result(future: Any, marks: list[Any]) -> Any:
    while not future.done():
        try:
            future.exception(timeout=_REPORT_SECONDS)
        except TimeoutError:
            progress.advance(sum(mark.done() for mark in marks))
    return future.result()
