"""The functions, methods and fixed values that a file may hold. None of them can reach outside its column."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from .file import plain

_FUNCTIONS: dict[str, Any] = {
    **{ufunc.__name__: ufunc for ufunc in vars(np).values() if isinstance(ufunc, np.ufunc)},
    "clip": np.clip, "where": np.where, "round": np.round, "nan_to_num": np.nan_to_num, "digitize": np.digitize,
    "cut": pd.cut, "isna": pd.isna, "notna": pd.notna,
    "to_datetime": pd.to_datetime, "to_timedelta": pd.to_timedelta, "to_numeric": pd.to_numeric,
    "int": int, "float": float, "str": str, "bool": bool,
}  # fmt: skip
METHODS = {
    "abs", "astype", "between", "clip", "combine_first", "fillna", "isin", "isna", "isnull", "map", "mask", "notna",
    "notnull", "pow", "replace", "round", "where", "eq", "ne", "lt", "le", "gt", "ge",
    "str", "casefold", "contains", "endswith", "get", "len", "lower", "lstrip", "rstrip", "slice", "split",
    "startswith", "strip", "title", "upper", "zfill",
    "dt", "year", "quarter", "month", "day", "hour", "minute", "second", "date", "dayofweek", "day_of_week", "weekday",
    "dayofyear", "day_of_year", "days_in_month", "day_name", "month_name", "is_month_start", "is_month_end",
    "isocalendar", "week", "normalize", "strftime", "days", "total_seconds",
}  # fmt: skip


class Unlisted(TypeError):
    """A value that the format has no way to write."""


def plain_value(value: Any) -> Any:
    """What JSON has no type for is an object with one key, which names the type."""
    match value:
        case datetime.date() | np.datetime64():
            return {"date": pd.Timestamp(value).isoformat()}
        case datetime.timedelta() | np.timedelta64():
            return {"duration": pd.Timedelta(value).isoformat()}
        case np.generic() if value.dtype.kind in "biufU":
            return plain_value(value.item())
        case float() if not np.isfinite(value):
            return {"number": plain(value)}
        case None | int() | float() | str():
            return value
        case list() | set() | range() | np.ndarray():
            return list(map(plain_value, value))
        case tuple():
            return {"tuple": list(map(plain_value, value))}
        case slice():
            return {"slice": plain_value([value.start, value.stop, value.step])}
        case dict() if type(value) is dict:  # a defaultdict has a function too
            return {"mapping": [plain_value(list(pair)) for pair in value.items()]}
    for name, function in _FUNCTIONS.items():
        if function is value:
            return {"function": name}
    raise Unlisted


def value_from(saved: Any) -> Any:
    match saved:
        case None | int() | float() | str():
            return saved
        case list():
            return list(map(value_from, saved))
        case {"date": str(text)}:
            return pd.Timestamp(text)
        case {"duration": str(text)}:
            return pd.Timedelta(text)
        case {"number": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(value_from(items))
        case {"slice": list(bounds)}:
            return slice(*value_from(bounds))
        case {"mapping": list(pairs)}:
            return dict(value_from(pairs))
        case {"function": str(name)} if name in _FUNCTIONS:
            return _FUNCTIONS[name]
    raise ValueError(f"it holds the unknown value {saved!r:.60}")
