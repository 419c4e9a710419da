"""Parquet files and PyArrow datasets. Every fault names the file that has it."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq

from ..errors import NormeqError
from ..wording import code
from .arrow import Contents, with_ranges
from .base import SourceError
from .batches import ArrowStream, regrouped
from .folders import find_files, folder_keys, refuse_other_formats
from .stream import reading

# The buffer is for each column; without one, a whole row group is read at once.
_READING = {"buffer_size": 1 << 16, "pre_buffer": False, "page_checksum_verification": True}


def _reading_file(path: str) -> AbstractContextManager[None]:
    return reading(path, "The file may be cut short or damaged.")


class Watch:
    """Notices files that change after this is made, by their size and time of writing."""

    def __init__(self, filesystem: pyarrow.fs.FileSystem, paths: Sequence[str]) -> None:
        self.filesystem = filesystem
        self.stamps = dict(zip(paths, self._stamps(paths), strict=True))

    def _stamps(self, paths: Sequence[str]) -> list[tuple[int | None, int | None]]:
        with reading("The list of files"):
            return [(info.size, info.mtime_ns) for info in self.filesystem.get_file_info(list(paths))]

    def check(self, paths: Sequence[str]) -> None:
        for path, stamp in zip(paths, self._stamps(paths), strict=True):
            if stamp != self.stamps[path]:
                raise SourceError(f"{path} has changed or gone since the fit first read it.", "Fit again.")

    @contextmanager
    def unchanged(self, paths: Sequence[str]) -> Iterator[None]:
        """A change is also the better explanation of an error in reading."""
        self.check(paths)
        try:
            yield
        except SourceError:
            self.check(paths)
            raise
        self.check(paths)


def _check_has(path: str, held: Sequence[str], names: Sequence[str]) -> None:
    for name in names:
        if name not in held:
            raise NormeqError(f"{path} has no column {code(name)}.", "Leave out the file or the column.")
        if held.count(name) > 1:
            raise NormeqError(f"{path} has {held.count(name)} columns named {code(name)}.", "Rename all but one.")


@dataclass(frozen=True)
class _File:
    path: str
    stored: list[str]
    keys: dict[str, Any]  # columns that are only in the names of its folders
    ranges: dict[str, range]
    rows: int

    def tables(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        with pq.ParquetFile(self.path, **_READING) as file:
            batches = file.iter_batches(size, columns=[name for name in names if name in self.stored])
            for table in with_ranges(map(pa.table, batches), self.ranges):
                for name in self.keys.keys() & names:
                    table = table.append_column(name, pa.repeat(self.keys[name], table.num_rows))
                yield table


class ParquetFiles(ArrowStream):
    """A file, folder or glob. Each file is read with its own types, one batch at a time."""

    to_pandas = "pd.read_parquet(df)"

    def __init__(self, pattern: str | os.PathLike[str]) -> None:
        paths, root = find_files(pattern)
        self.watch = Watch(pyarrow.fs.LocalFileSystem(), [path.as_posix() for path in paths])
        self.files: list[_File] = []
        names: dict[str, None] = {}
        index: dict[str, None] = {}
        for path, keys in zip(self.watch.stamps, folder_keys(paths, root), strict=True):
            with _reading_file(path):
                refuse_other_formats(path)
                with pq.ParquetFile(path) as file:
                    schema = file.schema_arrow
                    rows = file.metadata.num_rows
            columns, levels, hides_index, ranges = Contents.of(schema, lambda: rows)  # noqa: B023
            names |= dict.fromkeys([*columns, *keys])
            index |= dict.fromkeys(levels)
            if not self.files:  # pandas goes by the first file
                self.hides_index = hides_index
            if rows:  # a file with no rows often has no types or columns either
                only_keys = {name: value for name, value in keys.items() if name not in (*schema.names, *ranges)}
                self.files.append(_File(path, schema.names, only_keys, ranges, rows))
        self.names = list(names)
        self.index_names = [name for name in index if name not in names]
        self.row_count = sum(file.rows for file in self.files)
        self.keys_by_file = {file.path: file.keys for file in self.files}

    def _prepare(self) -> None:
        for file in self.files:
            _check_has(file.path, [*file.stored, *file.keys, *file.ranges], self.selected)

    def tables(self, names: Sequence[str], size: int) -> Generator[tuple[str, pa.Table]]:
        for file in self.files:
            with self.watch.unchanged([file.path]), _reading_file(file.path):
                for table in regrouped(file.tables(names, size), size):
                    self.watch.check([file.path])  # before its rows can cause an error of their own
                    yield file.path, table


class Dataset(ArrowStream):
    """A PyArrow dataset, read through its own schema and filter."""

    to_pandas = "df.to_table().to_pandas()"

    def __init__(self, dataset: ds.Dataset) -> None:
        self.dataset = dataset
        self.names, self.index_names, self.hides_index, self.ranges = Contents.of(dataset.schema, dataset.count_rows)
        on_disk = isinstance(dataset, ds.FileSystemDataset)
        self.paths: list[str] = dataset.files if on_disk else []
        self.watch = Watch(dataset.filesystem if on_disk else pyarrow.fs.LocalFileSystem(), self.paths)

    def _fragment(self, path: str) -> Any:
        return self.dataset.format.make_fragment(path, self.dataset.filesystem)

    def _prepare(self) -> None:
        """PyArrow would fill a column that a file lacks with nulls."""
        stored = {}
        for path in self.paths:
            with _reading_file(path):
                stored[path] = self._fragment(path).physical_schema.names
        in_files = [name for name in self.selected if any(name in names for names in stored.values())]
        for path, names in stored.items():
            _check_has(path, names, [name for name in in_files if f"/{name}=" not in path])

    def tables(self, names: Sequence[str], size: int) -> Generator[tuple[str, pa.Table]]:
        names = [name for name in names if name not in self.ranges]
        with self.watch.unchanged(self.paths), reading("The dataset"):
            try:
                for table in regrouped(with_ranges(self._scan(names, size), self.ranges), size):
                    yield "the dataset", table
            except OSError, pa.ArrowException:
                self._blame_file(names)
                raise

    def _scan(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        """By default PyArrow reads far ahead, and keeps all that it has read of a Parquet file."""
        parquet = self.paths and isinstance(self.dataset.format, ds.ParquetFileFormat)
        batches = self.dataset.to_batches(
            columns=list(names),
            batch_size=size,
            batch_readahead=0,
            fragment_readahead=0,
            fragment_scan_options=ds.ParquetFragmentScanOptions(use_buffered_stream=True, **_READING)
            if parquet
            else None,
            use_threads=False,
        )
        return map(pa.table, batches)

    def _blame_file(self, names: Sequence[str]) -> None:
        """A scan's error does not say which file it comes from."""
        for path in self.paths:
            with reading(path, "The file may be damaged, or have other types than the dataset's schema."):
                for _ in self._fragment(path).to_batches(schema=self.dataset.schema, columns=list(names)):
                    pass
