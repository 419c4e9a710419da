"""Dask DataFrames: the work runs on the user's scheduler, and only summaries come back."""

import pickle
import uuid
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import methodcaller
from typing import Any, NamedTuple

import cloudpickle
import dask.config
import dask.dataframe as dd
import dask.utils
import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..summaries import Array, merge
from .base import PART_ROWS, Conversion, Source, summarise_part
from .columns import from_series
from .memory import PandasFrame
from .raw_rows import INDEX, RawRows
from .scheduling import Graph, compute, reading_frame
from .stream import Checksums, Part, Stream, Types, check_same, checksums, positions_within, thinned

_FAN_IN = 8
_REMEDY = "call .persist() on the frame, or write it to Parquet and fit that"


def _to_part(names: Sequence[str], number: int, frame: pd.DataFrame) -> Part:
    """A name that is no column is the index's."""
    stored = {str(label): series for label, series in frame.items()}
    columns = {name: from_series(stored[name] if name in stored else frame.index.to_series(), name) for name in names}
    return Part(f"partition {number}", RawRows.of(columns, frame.index))


def _checksums(names: Sequence[str], frame: pd.DataFrame) -> Checksums:
    return checksums(_to_part(names, 0, frame).table) if len(frame) else {}


class _Seen(NamedTuple):
    """What a partition is known by."""

    rows: int
    first_row: Checksums
    whole: Checksums


@dataclass(frozen=True, eq=False)
class _Job:
    """What a pass does to each partition."""

    task: Callable[[int, RawRows], Any]
    names: Sequence[str]
    types: Types
    conversions: Sequence[Conversion]

    def run(self, number: int, earlier: _Seen | None, frame: pd.DataFrame) -> tuple[Any, dict[int, _Seen]]:
        part = _to_part(self.names, number, frame)
        found = checksums(part.table) if len(frame) else {}
        check_same(earlier.whole if earlier else None, found, part.place, _REMEDY)
        seen = {number: earlier or _Seen(len(frame), _checksums(self.names, frame.iloc[:1]), found)}
        if not len(frame):
            return None, seen
        return summarise_part(self.task, number, self.types.conformed(part), self.conversions), seen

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


def _or_refusal(work: Callable[..., Any], *arguments: Any) -> Any:
    """A refusal is returned, so that workers log no traceback and the first in row order is the one shown."""
    try:
        return work(*arguments)
    except NormeqError as error:
        return error


def _summary(number: int, earlier: _Seen | None, job: bytes, frame: pd.DataFrame) -> Any:
    return pickle.loads(job).run(number, earlier, frame)


def _merged(*summaries: Any) -> Any:
    return next((error for error in summaries if isinstance(error, NormeqError)), None) or reduce(merge, summaries)


def _rows(empty: pd.DataFrame, number: int, earlier: _Seen | None, job: bytes, frame: pd.DataFrame) -> pd.DataFrame:
    rows, _ = _summary(number, earlier, job, frame)
    return empty if rows is None else rows


def _aligned(task: Callable[[int, RawRows], pd.DataFrame | None], number: int, part: RawRows) -> pd.DataFrame | None:
    """Where labels repeat, pandas joins only equal indexes, so the rows that were left out stay as NaN."""
    if part.labels.is_unique:
        return task(number, part)
    positions = pd.RangeIndex(len(part))
    rows = task(number, RawRows.of({INDEX: part[INDEX], **part.columns}, positions))
    return None if rows is None else rows.reindex(positions).set_axis(part.labels)


def _rows_in_place(frame: pd.DataFrame, packed: bytes, job: bytes, partition_info: Any = None) -> pd.DataFrame:
    """Dask joins and renumbers partitions as it optimises, so the fit's are found again by their contents."""
    empty, names, seen = pickle.loads(packed)
    pieces = []
    while len(frame):
        first_row = _checksums(names, frame.iloc[:1])
        given = partition_info["number"]
        alike = (number for number in (given, *seen) if number in seen and seen[number].first_row == first_row)
        same = (number for number in alike if seen[number].whole == _checksums(names, frame.iloc[: seen[number].rows]))
        number = next(same, None)
        if number is None:  # new rows, or changed ones, which are refused
            return _rows(empty, given, seen.get(given), job, frame)
        pieces.append(_rows(empty, number, seen[number], job, frame.iloc[: seen[number].rows]))
        frame = frame.iloc[seen[number].rows :]
    return pd.concat(pieces) if pieces else empty


def _sample(names: Sequence[str], number: int, frame: pd.DataFrame) -> Part | None:
    place, table = _to_part(names, number, frame)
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
        # Tuning joins small files. Without divisions, `lazy_rows` needs the frame's own partitions.
        with reading_frame(), dask.config.set(settings | {"optimization.tune.active": frame.known_divisions}):
            optimised = frame.optimize()
            self.graph: Graph = dict(optimised.__dask_graph__())
        self.keys = optimised.__dask_keys__()
        self.divisions = optimised.divisions
        self.shuffled = any("shuffle" in str(key) for key in self.graph)

    def each(self, work: Callable[[int], Callable[[pd.DataFrame], Any]]) -> Generator[Any]:
        """A result for each partition. The first usually suffices, so they are computed in growing batches."""
        start = 0
        while start < len(self.keys):
            name = _fresh_name("head")
            numbers = range(len(self.keys))[start : _FAN_IN * start + 1]
            tasks: Graph = {(name, number): (work(number), self.keys[number]) for number in numbers}
            yield from compute(self.graph | tasks, list(tasks), list(tasks))
            start = numbers.stop


class DaskFrame(Stream):
    each_row_once = ".drop_duplicates()"
    to_pandas = "df.compute().rename(columns=str)"
    labels_in_pandas = PandasFrame.labels_in_pandas
    _partitions: _Partitions
    _seen: dict[int, _Seen]  # by partition

    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.names = [str(label) for label in frame.columns]
        self.index_names = [name for name in [frame.index.name] if isinstance(name, str) and name not in self.names]

    def _projected(self, names: Sequence[str]) -> Any:
        return self.frame[[label for label in self.frame.columns if str(label) in names]]

    def _prepare(self) -> None:
        self._partitions = _Partitions(self._projected(self.selected))
        self._seen = {}

    def excerpt(self, names: Sequence[str], positions: Array) -> Source:
        """Other columns may come in other partitions, so their lengths are found first."""
        partitions = _Partitions(self._projected(names))
        lengths = list(partitions.each(lambda _: len))
        starts = np.cumsum([0, *lengths])
        chosen = [positions_within(positions, *part) for part in zip(starts, lengths, strict=False)]
        return PandasFrame(pd.concat(partitions.each(lambda number: methodcaller("take", chosen[number]))))

    def read(self, part_rows: int) -> Generator[RawRows]:
        raise TypeError("The partitions stay on the workers: use fold.")

    def _samples(self) -> Generator[Part]:
        samples = self._partitions.each(lambda number: partial(_or_refusal, _sample, self.selected, number))
        yield from (_raised(sample) for sample in samples if sample is not None)

    def _mapped(self, function: Callable[..., Any], task: Callable[[int, RawRows], Any]) -> tuple[Graph, list[Any]]:
        """The graph that calls the function on each partition, and the keys of those calls."""
        name = _fresh_name("part")
        job_key = _fresh_name("job")
        calls: Graph = {
            (name, number): (partial(function, number, self._seen.get(number)), job_key, key)
            for number, key in enumerate(self._partitions.keys)
        }
        # As one node of the graph, the job travels to each worker once.
        return self._partitions.graph | calls | {job_key: self._job(task)}, list(calls)

    def _job(self, task: Callable[[int, RawRows], Any]) -> bytes:
        return _Job(task, self.selected, self.types, self.conversions).packed()

    def fold[Summary](
        self, task: Callable[[int, RawRows], Summary], part_rows: int = PART_ROWS, threads: bool = True
    ) -> Summary:
        graph, leaves = self._mapped(partial(_or_refusal, _summary), task)
        level = leaves
        while len(level) > 1:
            name = _fresh_name("merge")
            merges: Graph = {(name, at): (_merged, *level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)}
            graph |= merges
            level = list(merges)
        total, seen = _raised(compute(graph, level, leaves)[0])
        self._seen.update(seen)
        return total  # type: ignore[no-any-return]

    def lazy_rows(self, task: Callable[[int, RawRows], pd.DataFrame | None], empty: pd.DataFrame) -> Any:
        task = partial(_aligned, task)
        meta = empty.set_axis(self.frame._meta.index)
        unchanged = len(self._partitions.keys) == self.frame.npartitions and not self._partitions.shuffled
        if unchanged and not self.frame.known_divisions:
            # Dask joins rows by label, which may repeat, unless it sees that they come from the same partitions.
            packed = pickle.dumps((meta, self.selected, self._seen))  # as bytes, which Dask leaves alone
            frame = self._projected(self.selected)
            return frame.map_partitions(_rows_in_place, packed, self._job(task), meta=meta, enforce_metadata=False)
        graph, keys = self._mapped(partial(_rows, meta), task)
        return dd.from_graph(graph, meta, self._partitions.divisions, keys, "normeq-rows")
