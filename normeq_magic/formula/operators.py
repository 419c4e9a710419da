"""What the operators do. Arithmetic works alike on float64 and on double-double."""

import operator
import re
from collections.abc import Callable
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..sources.columns import (
    LONG,
    Coded,
    Column,
    as_series,
    as_stored,
    is_long,
    is_whole,
    kind_of,
    missing,
    whole_numbers,
)
from ..summaries import Array

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
MEMBERSHIP = ("in", "not in")
CONDITIONS = {*COMPARISONS, *MEMBERSHIP, "and", "or", "not"}
EXACT: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "negative": operator.neg, "positive": lambda value: value,
}  # fmt: skip
_ROUNDED: dict[str, Callable[..., Any]] = {
    "**": np.power, "//": np.floor_divide, "%": np.mod,
    "not": lambda value: ~truth(value),
    "and": lambda *values: reduce(operator.and_, map(truth, values)),
    "or": lambda *values: reduce(operator.or_, map(truth, values)),
}  # fmt: skip
_WHOLE = {sign: EXACT[sign] for sign in EXACT if sign != "/"} | {"//": operator.floordiv, "%": operator.mod}
_HIGHEST_POWER = 64
_YEAR_FIRST = re.compile(r"\s*\d{4}")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def truth(values: Any) -> Any:
    """A missing value is not true."""
    if isinstance(values, Coded):
        raise NormeqError("A condition must be true or false, but one gives text.", "Compare it, as in x == 'a'.")
    true = np.equal(values, 1)
    others = np.isfinite(values) & ~true & np.not_equal(values, 0)
    if others.any():
        raise NormeqError(
            f"A condition must be true or false (1 or 0), but one gives {np.extract(others, values)[0]:g}.",
            "Compare it with something, as in x > 0.",
        )
    return true


def rounded(value: Any) -> Any:
    return value.high if isinstance(value, Twofold) else value


def is_whole_power(exponent: Any) -> bool:
    return isinstance(exponent, int | float) and 1 <= exponent <= _HIGHEST_POWER and exponent == int(exponent)


def arithmetic(sign: str, *operands: Any) -> Any:
    if sign in EXACT:
        return EXACT[sign](*operands)
    if sign == "**" and is_whole_power(exponent := rounded(operands[1])):
        base = operands[0]
        return base ** int(exponent) if isinstance(base, Twofold) else _by_squaring(base, int(exponent))
    return np.asarray(_ROUNDED[sign](*map(rounded, operands)), float)


def _by_squaring(base: Array, exponent: int) -> Array:
    """Many times faster than `np.power`."""
    if exponent == 1:
        return base
    square = _by_squaring(base, exponent // 2) ** 2
    return square * base if exponent % 2 else square


def long_arithmetic(sign: str, *operands: Any) -> Column | None:
    """The exact result where all the operands are whole and one is too long for float64; otherwise None."""
    if sign not in _WHOLE or not all(is_whole(value) or _is_whole_constant(value) for value in operands):
        return None
    if not any(is_long(value) if is_whole(value) else abs(value) >= LONG for value in operands):
        return None
    present = np.ones(len(next(filter(is_whole, operands))), bool)
    for absent in map(missing, filter(is_whole, operands)):
        present &= True if absent is None else ~absent
    values = [as_stored(value) if is_whole(value) else np.full(len(present), int(value)) for value in operands]
    if sign in ("//", "%"):
        present &= values[1] != 0
    results = _WHOLE[sign](*(value[present].astype(object) for value in values))
    return whole_numbers(results, np.where(present, present.cumsum() - 1, -1))


def _is_whole_constant(value: Any) -> bool:
    return isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())


def constant_result(sign: str, *values: Any) -> Any:
    if sign in COMPARISONS:
        return COMPARISONS[sign](*values)
    if sign in MEMBERSHIP:
        return (values[0] in values[1]) == (sign == "in")
    result = float(arithmetic(sign, *map(np.float64, values)))
    exact = operator.pow if sign == "**" else _WHOLE.get(sign)
    if exact and result.is_integer() and all(isinstance(value, Integral) for value in values):
        return exact(*map(int, values))
    return int(result) if result.is_integer() and abs(result) < LONG else result


def compare(sign: str, left: Any, right: Any) -> Array:
    """Either side may be a single value. Rows that lack a value are left to the caller."""
    if not _is_column(left):
        return compare(_MIRRORED.get(sign, sign), right, left)
    if _is_column(right) and kind_of(left) != kind_of(right):
        raise TypeError(f"it compares {kind_of(left)} values with {kind_of(right)} values")
    if kind_of(left) == "number":
        return _compare_numbers(sign, left, right)
    if _is_column(right):
        return np.asarray(COMPARISONS[sign](as_series(left), as_series(right)), bool)
    if isinstance(left, Coded):
        return left.spread(_compare_labels(sign, left, right), sign in ("!=", "not in"))
    if sign in MEMBERSHIP:
        return np.asarray(pd.Series(left).isin([_as_time(value, left) for value in right]) == (sign == "in"))
    return np.asarray(COMPARISONS[sign](pd.Series(left), _as_time(right, left)), bool)


def _compare_numbers(sign: str, left: Column, right: Any) -> Array:
    """Whole numbers compare exactly, and float32 with 0.1 as float32."""
    if any(isinstance(value, str) for value in (right if sign in MEMBERSHIP else [right])):
        raise TypeError("it compares numbers with text; leave out the quotes")
    values = as_stored(left)
    if sign in MEMBERSHIP:
        kind = object if is_long(left) else values.dtype if values.dtype.kind == "f" else np.float64
        wanted = pd.Series(right, dtype=object).dropna().to_numpy(kind)
        found = pd.Series(values.astype(object)).isin(wanted) if kind is object else np.isin(values, wanted)
        return np.asarray(found == (sign == "in"))
    other = as_stored(right) if _is_column(right) else right
    if (is_long(left) or is_long(right)) and np.result_type(values, np.asarray(other)).kind == "f":
        values = values.astype(object)  # Python's own comparison rounds neither side
        other = np.asarray(other).astype(object)
    return np.asarray(COMPARISONS[sign](values, other), bool)


def _as_time(value: Any, column: Any) -> pd.Timestamp | pd.Timedelta:
    if kind_of(column) == "date":
        return as_date(value, column.tz)
    return pd.Timedelta(days=float(value)) if isinstance(value, int | float) else pd.Timedelta(value)


def as_date(value: Any, zone: Any) -> pd.Timestamp:
    """A typed date. Without a zone of its own, it is in that of the column beside it."""
    if isinstance(value, int | float) or (isinstance(value, str) and not _YEAR_FIRST.match(value)):
        raise TypeError(f'write the date {value!r} in quotes with the year first, as in "2024-01-31"')
    date = pd.Timestamp(value)
    return date.tz_localize(zone) if date.tz is None else date


def _is_column(value: Any) -> bool:
    return isinstance(value, Coded | np.ndarray | pd.api.extensions.ExtensionArray)


def _compare_labels(sign: str, column: Coded, value: Any) -> Array:
    labels = column.comparable
    if sign in MEMBERSHIP:
        return np.asarray(labels.isin(value) == (sign == "in"))
    if column.declared and value in labels:
        return np.asarray(COMPARISONS[sign](np.arange(len(labels)), labels.get_loc(value)))
    if column.declared and sign in _MIRRORED:
        raise TypeError(f"{value!r} is not one of its categories, so it has no place in their order")
    return np.asarray(COMPARISONS[sign](labels, value), bool)
