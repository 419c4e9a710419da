"""Which files a path or glob stands for, and the columns that their `key=value` folders hold."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ..errors import NormeqError

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def find_files(pattern: str | os.PathLike[str]) -> tuple[list[Path], Path]:
    """The files, with part 9 before part 10, and the folder below which `key=value` names count."""
    if re.match(r"\w\w+://", typed := os.fspath(pattern)):
        raise NormeqError(
            f"{typed} is not on this machine's disks.", "Open it with pyarrow.dataset.dataset(...) and fit that."
        )
    if not typed:
        raise NormeqError("The data's path is empty.")
    given = Path(typed).expanduser().absolute()
    if given.is_file():
        return [given], given.parent
    if given.is_dir():
        root, matches = given, [given]
    else:
        # The working folder is no part of the pattern, whatever characters its name holds.
        matches = [Path(match).absolute() for match in glob.glob(os.path.expanduser(typed), recursive=True)]
        root = Path(os.path.dirname(re.split(r"[*?\[]", os.path.expanduser(typed))[0])).absolute()
    found = {path for match in matches for path in _files_in(match)}
    files = [path for path in found if not _is_bookkeeping(path.relative_to(root))]
    if not files:
        raise NormeqError(f"No Parquet file matches {given}.")
    return sorted(files, key=_natural_order), root


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Unlike a glob, this does not pass over a folder that it may not read.
    return [file for child in path.iterdir() if not _is_bookkeeping(Path(child.name)) for file in _files_in(child)]


def _is_bookkeeping(relative: Path) -> bool:
    """Writers leave the likes of _SUCCESS, _temporary/ and .part-0.crc beside the data."""
    return any(
        name.startswith(".") or (name.startswith("_") and "=" not in name and not name.endswith(".parquet"))
        for name in relative.parts
    )


def _natural_order(path: Path) -> tuple[list[str | int], Path]:
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], path


def _written_keys(folder: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in folder.parts if "=" in name)
    return {unquote(key): unquote(value) for key, value in pairs}


def folder_keys(files: Sequence[Path], root: Path) -> list[dict[str, pa.Scalar]]:
    """Each file's keys. A key is a number only if all its values are plain whole numbers, so 01234 stays text."""
    written = [_written_keys(file.parent.relative_to(root)) for file in files]
    textual = {
        key
        for keys in written
        for key, value in keys.items()
        if not (value == _NULL_KEY or _WHOLE_NUMBER.fullmatch(value))
    }

    def typed(key: str, value: str) -> pa.Scalar:
        scalar = pa.scalar(None if value == _NULL_KEY else value, pa.string())
        return scalar if key in textual else scalar.cast(pa.int64())

    return [{key: typed(key, value) for key, value in keys.items()} for keys in written]
