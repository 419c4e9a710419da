"""Column names and raw row blocks, from frames, files and clusters."""

import importlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError, missing_library
from ..wording import names
from .base import Source
from .columns import LONG
from .folders import refuse_other_formats
from .memory import PandasFrame
from .stream import reading

# (library, class or base class) -> (our module, our class, the extra that it needs).
# Matching by name keeps these libraries unimported until their data turns up.
_FOREIGN = {
    ("polars", "DataFrame"): ("arrow", "PolarsFrame", "arrow"),
    ("polars", "LazyFrame"): ("queries", "PolarsQuery", "arrow"),
    ("pyarrow", "Table"): ("arrow", "ArrowTable", "arrow"),
    ("pyarrow", "RecordBatch"): ("arrow", "ArrowTable", "arrow"),
    ("pyarrow", "Dataset"): ("files", "Dataset", "arrow"),
    ("duckdb", "DuckDBPyRelation"): ("queries", "DuckDBRelation", "arrow"),
    ("dask", "DataFrame"): ("dask", "DaskFrame", "dask"),
}
_PATHS = ("files", "ParquetFiles", "arrow")


def open_source(data: Any) -> Source:
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    if isinstance(data, Mapping):
        return PandasFrame(_frame_of(data))
    if isinstance(data, str | os.PathLike):
        with reading(os.fspath(data)):
            refuse_other_formats(os.fspath(data))
        return _foreign(data, *_PATHS)
    for ancestor in type(data).__mro__:
        if found := _FOREIGN.get((ancestor.__module__.partition(".")[0].lstrip("_"), ancestor.__name__)):
            return _foreign(data, *found)
    raise NormeqError(
        f"The data is of type {type(data).__name__}, which has no named columns.",
        "Use a pandas, Polars or Dask DataFrame, an Arrow table or dataset, a DuckDB relation or a Parquet path.",
    )


def _frame_of(columns: Mapping[Any, Any]) -> pd.DataFrame:
    if sheets := [key for key, value in columns.items() if hasattr(value, "columns")]:
        raise NormeqError(
            f"The data is a dict of tables, such as the sheets of a workbook: {names(sheets, 10)}.",
            f"Choose one, as in df[{sheets[0]!r}], or stack them with pd.concat.",
        )
    try:
        return exact_frame([columns] if all(map(pd.api.types.is_scalar, columns.values())) else columns)
    except (ValueError, TypeError) as error:
        raise NormeqError(f"The data is not a table: {error}.") from error


def exact_frame(data: Any) -> pd.DataFrame:
    """Of rows or of columns. pandas makes floats of whole numbers beside a gap, which merges long ones."""
    frame = pd.DataFrame(data)
    for label, series in frame.items():
        typed = isinstance(data, Mapping) and hasattr(data[label], "dtype")
        if not typed and series.dtype == float and (np.abs(series.to_numpy()) >= LONG).any():
            cells = data[label] if isinstance(data, Mapping) else [row.get(label) for row in data]
            frame[label] = pd.Series(cells, frame.index, object)
    return frame


def _foreign(data: Any, module: str, name: str, extra: str) -> Source:
    try:
        reader = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    except ImportError as error:
        raise missing_library(f"This kind of data needs {error.name}", extra) from error
    with reading("The data"):
        source: Source = reader(data)
    return source
