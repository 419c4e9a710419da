"""Column names and raw row blocks, from frames, files and clusters."""

import importlib
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..errors import NormeqError
from .base import Source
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
    ("dask_expr", "DataFrame"): ("dask", "DaskFrame", "dask"),
}
_PATHS = ("files", "ParquetFiles", "arrow")


def open_source(data: Any) -> Source:
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    if isinstance(data, Mapping):
        try:
            one_row = all(map(pd.api.types.is_scalar, data.values()))
            return PandasFrame(pd.DataFrame([data] if one_row else data))
        except ValueError as error:
            raise NormeqError(f"The data is not a table: {error}.") from error
    if isinstance(data, str | os.PathLike):
        return _foreign(data, *_PATHS)
    for ancestor in type(data).__mro__:
        if found := _FOREIGN.get((ancestor.__module__.partition(".")[0].lstrip("_"), ancestor.__name__)):
            return _foreign(data, *found)
    raise NormeqError(
        f"The data is of type {type(data).__name__}, which has no named columns.",
        "Use a pandas, Polars or Dask DataFrame, an Arrow table or dataset, a DuckDB relation or a Parquet path.",
    )


def _foreign(data: Any, module: str, name: str, extra: str) -> Source:
    try:
        reader = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    except ImportError as error:
        raise NormeqError(
            f"This kind of data needs {error.name}, which is not installed.",
            f'Install the extra normeq_magic[{extra}]: in a clone of the project, run pip install ".[{extra}]"',
        ) from error
    with reading("The data"):
        source: Source = reader(data)
    return source
