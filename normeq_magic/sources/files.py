"""Parquet files and PyArrow datasets. Every fault names the file that has it."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq

from ..errors import NormeqError
from ..wording import code
from .arrow import ArrowStream, data_columns, regrouped
from .base import PART_ROWS


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise NormeqError(
            f"{path} could not be read: {error}",
            "The file may be cut short, or not Parquet. Load other formats first, as in pd.read_csv(...).",
        ) from error


def _family(kind: pa.DataType) -> str:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        return "numbers"
    return "dates" if types.is_temporal(kind) else "text"


class Dataset(ArrowStream):
    """A PyArrow dataset. Its files must not change while a fit depends on them."""

    def __init__(self, dataset: ds.Dataset, fragments: Sequence[Any] | None = None) -> None:
        self.dataset, self.names = dataset, data_columns(dataset.schema)
        if fragments is None and isinstance(dataset, ds.FileSystemDataset):
            fragments = [dataset.format.make_fragment(path, dataset.filesystem) for path in dataset.files]
        self.fragments = fragments or []
        self.stamps = {fragment.path: self._stamp(fragment.path) for fragment in self.fragments}

    def _stamp(self, path: str) -> tuple[int | None, int | None]:
        info = self.dataset.filesystem.get_file_info(path)
        return info.size, info.mtime_ns

    def _check_unchanged(self, paths: Iterable[str]) -> None:
        for path in paths:
            if self._stamp(path) != self.stamps[path]:
                raise NormeqError(f"{path} has changed or gone since the fit first read it.", "Fit again.")

    def select(self, names: Sequence[str]) -> Self:
        first_seen: dict[str, tuple[str, str]] = {}
        for fragment in self.fragments:
            with _reading(fragment.path):
                schema = fragment.physical_schema
            for name in names:
                if name in schema.names and not pa.types.is_null(kind := schema.types[schema.names.index(name)]):
                    family, path = first_seen.setdefault(name, (_family(kind), fragment.path))
                    if family != _family(kind):
                        raise NormeqError(
                            f"{code(name)} holds {family} in {path} but {_family(kind)} in {fragment.path}.",
                            "Write the column with one type in every file.",
                        )
                elif name not in schema.names and f"/{name}=" not in fragment.path and self._stored(name):
                    raise NormeqError(f"{fragment.path} has no column {code(name)}.", "Leave the file or column out.")
        return super().select(names)

    def _stored(self, name: str) -> bool:
        """Whether the column is inside any file, rather than in the names of folders."""
        for fragment in self.fragments:
            with _reading(fragment.path):
                if name in fragment.physical_schema.names:
                    return True
        return False

    def batches(self) -> Iterable[pa.Table]:
        self._check_unchanged(self.stamps)
        scan = self.dataset.to_batches(
            columns=list(self.selected), batch_size=PART_ROWS, batch_readahead=1, fragment_readahead=1
        )
        yield from map(pa.table, scan)
        self._check_unchanged(self.stamps)


class ParquetFiles(Dataset):
    """A file, folder or glob. Each file is read with its own types, one batch at a time."""

    def __init__(self, pattern: str | os.PathLike[str]) -> None:
        paths, folder = _find(os.path.abspath(os.path.expanduser(pattern)))
        with _reading(paths[0]):
            dataset = ds.dataset(
                paths,
                format="parquet",
                filesystem=pyarrow.fs.LocalFileSystem(),
                partitioning="hive",
                partition_base_dir=folder,
            )
        super().__init__(dataset, list(dataset.get_fragments()))
        names, self.row_count = dict.fromkeys(self.names), 0
        for fragment in self.fragments:
            with _reading(fragment.path):
                names |= dict.fromkeys(data_columns(fragment.physical_schema))
                self.row_count += fragment.metadata.num_rows
        self.names = list(names)

    def parts(self) -> Iterator[pa.Table]:
        for fragment in self.fragments:
            self._check_unchanged([fragment.path])
            with _reading(fragment.path):
                yield from regrouped(self._file_batches(fragment))
            self._check_unchanged([fragment.path])

    def _file_batches(self, fragment: Any) -> Iterator[pa.Table]:
        stored = [name for name in self.selected if name in fragment.physical_schema.names]
        keys = ds.get_partition_keys(fragment.partition_expression)
        with pq.ParquetFile(fragment.path, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(PART_ROWS, columns=stored):
                columns = {name: batch.column(name) for name in stored}
                for name in (name for name in self.selected if name not in columns):
                    key = pa.scalar(keys.get(name), self.dataset.schema.field(name).type)
                    columns[name] = pa.repeat(key, batch.num_rows)
                yield pa.table(columns)


def _find(pattern: str) -> tuple[list[str], str]:
    """The files, with part 9 before part 10, and the folder below which `key=value` names count."""
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    paths = set()
    for match in map(Path, matches):
        inside = (p.relative_to(match) for p in match.rglob("*") if p.is_file()) if match.is_dir() else [Path()]
        # Writers leave markers such as _SUCCESS and .crc beside the data.
        paths |= {match / p for p in inside if not any(name[0] in "._" for name in p.parts)}
    files = [path.as_posix() for path in paths if not path.name.startswith("_") or len(paths) == 1]
    if not files:
        raise NormeqError(f"No Parquet file matches {pattern}.")
    files.sort(key=lambda path: [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", path))])
    fixed = pattern if os.path.exists(pattern) else re.split(r"[*?\[]", pattern)[0]
    return files, Path(fixed if os.path.isdir(fixed) else os.path.dirname(fixed)).as_posix()
