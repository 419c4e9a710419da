"""Which files a path or glob stands for, and the columns that their `key=value` folders hold."""

import glob
import os
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..errors import NormeqError

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_BOOLEANS = {"true": True, "false": False}
_READERS = {
    r"csv|txt": "pd.read_csv({!r})",
    r"tsv|tab": "pd.read_csv({!r}, sep='\\t')",
    r"xls[xmb]?|ods": "pd.read_excel({!r})",
    r"json": "pd.read_json({!r})",
    r"jsonl|ndjson": "pd.read_json({!r}, lines=True)",
    r"feather|arrow|ipc": "pd.read_feather({!r})",
    r"orc": "pd.read_orc({!r})",
    r"dta": "pd.read_stata({!r})",
    r"sav": "pd.read_spss({!r})",
    r"sas7bdat|xpt": "pd.read_sas({!r})",
    r"pkl|pickle": "pd.read_pickle({!r})",
}
# What marks a table's folder -> its format, and the line that reads the rows that are current.
_LOGGED_TABLES = {
    "_delta_log": ("a Delta", "deltalake.DeltaTable({!r}).to_pyarrow_dataset()"),
    "metadata/*.metadata.json*": ("an Iceberg", 'duckdb.sql("FROM iceberg_scan({!r})")'),
    ".hoodie": ("a Hudi", "spark.read.format('hudi').load({!r}).toPandas()"),
}


def refuse_other_formats(path: str) -> None:
    """A file goes by its first bytes, and an address or a file that is not there by its name."""
    lines = (
        line for ending, line in _READERS.items() if re.search(rf"(?i)\.({ending})(\.(gz|bz2|xz|zst|zip))?$", path)
    )
    line = next(lines, None)
    if os.path.isfile(local := os.path.expanduser(path)):
        with open(local, "rb") as file:
            if file.read(3) == b"PAR":
                return
    elif line is None or os.path.isdir(local) or "*" in path:
        return
    raise NormeqError(
        f"{path} is not a Parquet file, and no other format is read from a path.",
        f"Load it first, as in {(line or 'pd.read_csv({!r})').format(path)}, and fit that.",
    )


def _refuse_logged_tables(folders: set[Path]) -> None:
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for mark, (kind, line) in _LOGGED_TABLES.items():
            if glob.glob(mark, root_dir=folder):
                raise NormeqError(
                    f"{folder} is {kind} table, whose files also hold rows that were deleted or replaced.",
                    f"Open it with {line.format(str(folder))}, and fit that.",
                )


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
        root = given
        matches = [given]
    else:
        # The working folder is no part of the pattern, whatever characters its name holds.
        matches = [Path(match).absolute() for match in glob.glob(os.path.expanduser(typed), recursive=True)]
        root = Path(os.path.dirname(re.split(r"[*?\[]", os.path.expanduser(typed))[0])).absolute()
    found = {path for match in matches for path in _files_in(match)}
    files = [path for path in found if not _is_bookkeeping(path.relative_to(root))]
    _refuse_logged_tables({root, *(file.parent for file in files)})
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


def folder_keys(files: Sequence[Path], root: Path) -> list[dict[str, Any]]:
    """Each file's keys. A key is text if any of its values is."""
    written = [_written_keys(file.parent.relative_to(root)) for file in files]
    textual = {key for keys in written for key, text in keys.items() if isinstance(_value(text), str)}
    return [
        {key: text if key in textual and text != _NULL_KEY else _value(text) for key, text in keys.items()}
        for keys in written
    ]


def _value(text: str) -> Any:
    """A number only if that is how the number is written, so that 01234 and 1.10 stay text."""
    if text in (_NULL_KEY, "NULL"):
        return None
    if re.fullmatch(r"0|-?[1-9][0-9]{0,38}", text):
        return Decimal(text)  # of any length
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.0|\.[0-9]*[1-9]|(\.[0-9]+)?e[-+][0-9]+)|nan", text):
        return float(text)
    return _BOOLEANS.get(text.lower(), text)
