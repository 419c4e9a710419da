"""Dask DataFrames: the work runs on the user's scheduler, and only summaries come back."""

import pickle
import uuid
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import cloudpickle
import dask.config
import dask.dataframe as dd
import dask.utils
import pandas as pd

from ..errors import NormeqError
from ..summaries import Summary, merge
from .base import PART_ROWS, Conversion, summarise_part
from .columns import from_series
from .scheduling import Graph, compute, reading_frame
from .stream import Checksums, Part, Stream, Types, check_same, checksums, thinned
from .table import Table

_FAN_IN = 8
_REMEDY = "call .persist() on the frame, or write it to Parquet and fit that"


def _to_part(names: Sequence[str], number: int, frame: pd.DataFrame) -> Part:
    """A name that is no column is the index's."""
    stored = {str(label): series for label, series in frame.items()}
    columns = {name: from_series(stored[name] if name in stored else frame.index.to_series(), name) for name in names}
    return Part(f"partition {number}", Table.of(columns, frame.index))


@dataclass(frozen=True, eq=False)
class _Job:
    """What a pass does to each partition."""

    task: Callable[[int, Table], Any]
    names: Sequence[str]
    types: Types
    conversions: Sequence[Conversion]

    def run(self, number: int, earlier: Checksums | None, frame: pd.DataFrame) -> tuple[Any, dict[int, Checksums]]:
        part = _to_part(self.names, number, frame)
        found = checksums(part.table) if len(frame) else {}
        check_same(earlier, found, part.place, _REMEDY)
        if not len(frame):
            return None, {number: found}
        return summarise_part(self.task, number, self.types.conformed(part), self.conversions), {number: found}

    def packed(self) -> bytes:
        """Bytes, from which each task makes its own copy.

        A shared object fills its caches while its worker pickles it for another, and Dask then waits for ever.
        """
        try:
            return bytes(cloudpickle.dumps(self))
        except (pickle.PicklingError, TypeError) as error:
            raise NormeqError(
                f"A function in the formula cannot be sent to Dask's workers: {error}.",
                "Add its result to the frame as a column, or let it use no connections, locks or open files.",
            ) from error


def _summary(number: int, earlier: Checksums | None, job: bytes, frame: pd.DataFrame) -> Any:
    """A refusal is returned, so that workers log no traceback and the first in row order is the one shown."""
    try:
        return pickle.loads(job).run(number, earlier, frame)
    except NormeqError as error:
        return error


def _merged(*summaries: Any) -> Any:
    return next((error for error in summaries if isinstance(error, NormeqError)), None) or reduce(merge, summaries)


def _rows(empty: pd.DataFrame, number: int, earlier: Checksums | None, job: bytes, frame: pd.DataFrame) -> pd.DataFrame:
    rows, _ = pickle.loads(job).run(number, earlier, frame)
    return empty if rows is None else rows


def _rows_in_place(
    frame: pd.DataFrame, job: bytes, seen: bytes, empty: bytes, partition_info: Any = None
) -> pd.DataFrame:
    """The arguments are bytes, which Dask leaves alone."""
    number = partition_info["number"]
    return _rows(pickle.loads(empty), number, pickle.loads(seen).get(number), job, frame)


def _sample(names: Sequence[str], number: int, frame: pd.DataFrame) -> Part | NormeqError | None:
    try:
        place, table = _to_part(names, number, frame)
    except NormeqError as error:
        return error
    return Part(place, thinned(table)) if len(table) else None


def _raised(result: Any) -> Any:
    if isinstance(result, NormeqError):
        raise result
    return result


def _fresh_name(step: str) -> str:
    return f"normeq-{step}-{uuid.uuid4().hex}"


class _Partitions:
    """Some columns of a frame as a graph, optimised once so that every pass has the same partitions."""

    def __init__(self, frame: Any) -> None:
        # Without a cluster Dask shuffles on disk, which puts the rows in another order each time.
        shuffle = dask.utils.get_default_shuffle_method()
        settings = {"dataframe.shuffle.method": "tasks" if shuffle == "disk" else shuffle}
        # Small files are joined by how many columns are read, and rows can then be matched only by known divisions.
        with dask.config.set(settings | {"optimization.tune.active": frame.known_divisions}):
            optimised = frame.optimize()
            self.graph: Graph = dict(optimised.__dask_graph__())
        self.keys = optimised.__dask_keys__()
        self.divisions = optimised.divisions
        self.shuffled = any("shuffle" in str(key) for key in self.graph)

    def each(self, work: Callable[[int], Callable[[pd.DataFrame], Any]]) -> Generator[Any, None, None]:
        """A result for each partition. The first usually suffices, so they are computed in growing batches."""
        start = 0
        while start < len(self.keys):
            name = _fresh_name("head")
            numbers = range(len(self.keys))[start : _FAN_IN * start + 1]
            tasks: Graph = {(name, number): (work(number), self.keys[number]) for number in numbers}
            yield from compute(self.graph | tasks, list(tasks), list(tasks))
            start = numbers.stop


class DaskFrame(Stream):
    _partitions: _Partitions
    _seen: dict[int, Checksums]  # by partition

    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.names = [str(label) for label in frame.columns]
        self.index_names = [name for name in [frame.index.name] if isinstance(name, str) and name not in self.names]

    def _projected(self) -> Any:
        return self.frame[[label for label in self.frame.columns if str(label) in self.selected]]

    def _prepare(self) -> None:
        with reading_frame():
            self._partitions = _Partitions(self._projected())
        self._seen = {}

    def read(self, part_rows: int) -> Generator[Table, None, None]:
        raise TypeError("The partitions stay on the workers: use fold.")

    def _samples(self) -> Generator[Part, None, None]:
        samples = self._partitions.each(lambda number: partial(_sample, self.selected, number))
        yield from (_raised(sample) for sample in samples if sample is not None)

    def _mapped(self, function: Callable[..., Any], task: Callable[[int, Table], Any]) -> tuple[Graph, list[Any]]:
        """The graph that calls the function on each partition, and the keys of those calls."""
        name = _fresh_name("part")
        job_key = _fresh_name("job")
        calls: Graph = {
            (name, number): (partial(function, number, self._seen.get(number)), job_key, key)
            for number, key in enumerate(self._partitions.keys)
        }
        # As one node of the graph, the job travels to each worker once.
        return self._partitions.graph | calls | {job_key: self._job(task)}, list(calls)

    def _job(self, task: Callable[[int, Table], Any]) -> bytes:
        return _Job(task, self.selected, self.types, self.conversions).packed()

    def fold(self, task: Callable[[int, Table], Summary], part_rows: int = PART_ROWS, threads: bool = True) -> Summary:
        graph, leaves = self._mapped(_summary, task)
        level = leaves
        while len(level) > 1:
            name = _fresh_name("merge")
            merges: Graph = {(name, at): (_merged, *level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)}
            graph |= merges
            level = list(merges)
        total, seen = _raised(compute(graph, level, leaves)[0])
        self._seen.update(seen)
        return total  # type: ignore[no-any-return]

    def lazy_rows(self, task: Callable[[int, Table], pd.DataFrame | None], empty: pd.DataFrame) -> Any:
        meta = empty.set_axis(self.frame._meta.index)
        if not (self.frame.known_divisions or self._partitions.shuffled):
            # Dask joins rows by label, which may repeat, unless it sees that they come from the same partitions.
            for frame in (self._projected(), self.frame):
                if frame.optimize().npartitions == self.frame.npartitions == len(self._partitions.keys):
                    packed = self._job(task), pickle.dumps(self._seen), pickle.dumps(meta)
                    return frame.map_partitions(_rows_in_place, *packed, meta=meta, enforce_metadata=False)
        graph, keys = self._mapped(partial(_rows, meta), task)
        return dd.from_graph(graph, meta, self._partitions.divisions, keys, "normeq-rows")
