"""The file: strict JSON with a format, a version and a checksum."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import NormeqError
from ..summaries import Array
from ..version import __version__
from ..wording import code

FORMAT = "normeq_magic model"
VERSION = 1
Record = dict[str, Any]


def write(path: str | os.PathLike[str], record: Record) -> None:
    """Under another name first, so that a failure leaves any earlier file whole."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps(header | {"sha256": checksum(record), "model": record}, allow_nan=False)
    target = Path(path).expanduser().resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            with (draft := Path(folder, "draft")).open("w", encoding="ascii") as file:
                print(text, file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise NormeqError(f"{code(path)} could not be written: {error.strerror}.") from error


def read[Built](path: str | os.PathLike[str], build: Callable[[Record], Built]) -> Built:
    name = code(path)
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise NormeqError(f"{name} could not be read: {error.strerror}.") from error
    except ValueError, RecursionError:
        raise NormeqError(f"{name} is damaged, or is no saved model: it is not valid JSON.") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise NormeqError(f"{name} is not a model that normeq_magic saved.")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        message = f"{name} has version {version} of the format, and normeq_magic {__version__} reads up to {VERSION}."
        raise NormeqError(message, "Install a newer normeq_magic.")
    try:
        if version != VERSION or content["sha256"] != checksum(content["model"]):
            raise ValueError("it has changed since it was saved")
        return build(content["model"])
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise NormeqError(f"{name} is damaged: {cause}.", "Save the model again.") from error


def checksum(record: Record) -> str:
    """Of the values alone, since other tools change spaces, the order of keys, and 1.0 to 1."""
    values = json.loads(json.dumps(record), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def plain(numbers: Any) -> Any:
    """A number or an array. JSON has no "nan" or "inf", so those are text."""
    numbers = np.asarray(numbers)
    cells = numbers.astype(object)
    odd = ~np.isfinite(numbers)
    cells[odd] = numbers[odd].astype(str)
    return cells.tolist()


def array(values: Any, *shape: int) -> Array:
    """A size of -1 stands for any."""
    found = np.array(values, float)
    if not found.size and 0 in shape:
        return found.reshape(shape)
    if found.ndim != len(shape) or any(size not in (-1, own) for size, own in zip(shape, found.shape, strict=True)):
        raise ValueError("a list of numbers has the wrong size")
    return found


def positions(values: Any, size: int) -> Array:
    found = array(values, -1)
    if ((found < 0) | (found >= size) | (found % 1 != 0)).any():
        raise ValueError("a position is out of range")
    return found.astype(int)


def plain_triangle(matrix: Array) -> Any:
    return plain(np.asarray(matrix)[np.tril_indices(len(matrix))])


def symmetric(triangle: Any, size: int) -> Array:
    lower = np.zeros((size, size))
    lower[np.tril_indices(size)] = array(triangle, size * (size + 1) // 2)
    return lower + np.tril(lower, -1).T
