"""The few forms in which a column is held, whatever library it came from."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from ..wording import code
lazy from .arrow_arrays import unpacked

Kind = Literal["number", "date", "duration", "text"]
Column = Any
"""`Coded`, or a NumPy or pandas array of numbers, dates or durations. All can be sliced.

Whole numbers beyond 64 bits are a NumPy array of Python's, with NaN where missing.
"""
Pointed = float | np.floating | Decimal
"""Numbers that stay numbers among text, where their decimal point could be taken to mark thousands."""

LONG = 2**53  # from here on, float64 skips whole numbers
_ENDLESS = 2**63 - 1  # how DuckDB and PostgreSQL write the time 'infinity'
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True, eq=False)
class Coded:
    """Text or categories, as positions in a list of labels; -1 is missing."""

    codes: Array
    labels: pd.Index
    declared: bool = False  # the labels' order was chosen by the user

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> Coded:
        return Coded(self.codes[rows], self.labels, self.declared)

    @property
    def comparable(self) -> pd.Index:
        """The labels, with any numbers among text as text."""
        return self.labels.map(str) if self.labels.inferred_type == "mixed" and not self.declared else self.labels

    def spread(self, by_label: Any, missing: Any) -> Array:
        """A value for each row, from a value for each label."""
        return np.asarray(np.append(np.asarray(by_label), missing).take(self.codes))

    def blanked(self, absent: Array) -> Coded:
        """With these rows missing."""
        return Coded(np.where(absent, -1, self.codes), self.labels, self.declared)

    def compact(self) -> Coded:
        """Without the labels that no row has, unless their order was declared."""
        return self if self.declared else self._keeping(self.label_counts() > 0)

    def pruned(self) -> Coded:
        """Without the labels that no row has. Blank ones stay, to show why a row is missing."""
        return self._keeping((self.label_counts() > 0) | blanks(self.labels))

    def _keeping(self, kept: Array) -> Coded:
        return self if kept.all() else Coded(self.spread(kept.cumsum() - 1, -1), self.labels[kept], self.declared)

    def label_counts(self, repeats: Array | None = None) -> Array:
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), repeats, len(self.labels) + 1)[1:]


def kind_of(column: Column) -> Kind:
    if isinstance(column, Coded):
        return "text"
    kind = column.dtype.kind
    return "date" if kind == "M" else "duration" if kind == "m" else "number"


def from_arrow(array: Any, name: str) -> Column:
    values = unpacked(array, name)
    return from_series(values, name) if isinstance(values, pd.Series) else values


def in_native_order(series: pd.Series) -> pd.Series:
    """pandas holds big-endian numbers, but can do little with them."""
    native = not isinstance(series.dtype, np.dtype) or series.dtype.isnative
    return series if native else pd.Series(series.to_numpy().astype(series.dtype.newbyteorder()))


def from_series(series: pd.Series, name: str) -> Column:
    series = in_native_order(series)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return series.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return _text(series.array.codes, dtype.categories, declared=True)
    if isinstance(dtype, pd.ArrowDtype):
        return from_arrow(series.array.__arrow_array__(), name)
    if isinstance(dtype, pd.SparseDtype):
        return from_series(series.sparse.to_dense(), name)
    if isinstance(dtype, pd.PeriodDtype):
        return series.array.to_timestamp()
    if dtype.kind == "M" and (endless := np.abs(series.array.asi8) == _ENDLESS).any():
        return series.mask(endless).array
    if dtype.kind in "fiubMm":
        return series.array
    return _from_objects(series, name)


def _from_objects(series: pd.Series, name: str) -> Column:
    try:
        codes, labels = pd.factorize(series)
        inferred = pd.api.types.infer_dtype(labels)
    except TypeError:
        inferred = "unhashable"
    if inferred in ("unhashable", "complex"):
        raise NormeqError(
            f"{code(name)} holds values such as {series.dropna().iloc[0]!r:.40}, "
            "which are neither real numbers nor labels.",
            "Put one number or label in each cell, or leave the column out.",
        )
    if inferred in _NUMBERS or all(isinstance(label, Real | Decimal) for label in labels):
        try:
            floats = np.asarray(labels.astype(float))
        except OverflowError:
            raise NormeqError(f"{code(name)} holds a number too large for float64.", "Change its unit.") from None
        exact = inferred in ("integer", "decimal") or (np.abs(floats) >= LONG).any()
        whole = whole_numbers(labels.tolist(), codes) if exact else None
        return Coded(codes, labels).spread(floats, np.nan) if whole is None else whole
    if inferred in ("date", "datetime", "datetime64"):
        zones = {getattr(label, "tzinfo", None) is not None for label in labels}
        if len(zones) > 1:
            raise NormeqError(f"{code(name)} mixes times with and without a zone.", "Give all of them one, or none.")
        dates = pd.DatetimeIndex(labels, dtype="datetime64[us, UTC]" if zones.pop() else "datetime64[us]")
        return dates.array.take(codes, allow_fill=True)
    if inferred == "time":
        labels = labels.map(lambda t: datetime.datetime.combine(datetime.date.min, t, None) - datetime.datetime.min)
    if inferred in ("time", "timedelta", "timedelta64"):
        return pd.to_timedelta(labels).array.take(codes, allow_fill=True)
    if inferred not in ("string", "interval"):
        positions, labels = pd.factorize(labels.map(lambda label: label if isinstance(label, Pointed) else str(label)))
        codes = np.append(positions, -1)[codes]
    return _text(codes, labels)


def whole_numbers(numbers: Sequence[Any], codes: Array) -> Column | None:
    """The numbers at these positions, with every digit; None if one has a fraction. -1 is missing."""
    finite = np.isfinite(np.array(numbers, float))
    if any(there and number != int(number) for number, there in zip(numbers, finite, strict=True)):
        return None
    whole = np.array([*(int(number) if there else 0 for number, there in zip(numbers, finite, strict=True)), 0], object)
    absent = np.append(~finite, True)[codes]
    try:
        values = whole.astype(np.int64)[codes]
    except OverflowError:
        return np.where(absent, np.nan, whole[codes])
    return pd.arrays.IntegerArray(values, absent) if absent.any() else values


def blanks(labels: pd.Index) -> Array:
    return np.array([isinstance(label, str) and not label.strip() for label in labels.tolist()], bool)


def _text(codes: Array, labels: pd.Index, declared: bool = False) -> Coded:
    """Labels that are only white space are missing values."""
    column = Coded(codes, labels, declared)
    if not (blank := blanks(labels)).any():
        return column
    return Coded(column.spread(np.where(blank, -1, np.arange(len(labels))), -1), labels, declared)


def as_floats(column: Column) -> Array:
    """Numbers as float64 and durations in days, with NaN where missing."""
    if isinstance(column, np.ndarray):
        return np.ascontiguousarray(column, dtype=np.float64)
    if column.dtype.kind == "m":
        return np.asarray(column.to_numpy() / np.timedelta64(1, "D"))
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def as_stored(column: Column) -> Array:
    """Numbers in a NumPy array of their own type. A missing value is 0 where that type has no NaN."""
    if isinstance(column, np.ndarray):
        return np.where(pd.isna(column), 0, column) if column.dtype == object else column
    gap = {"f": np.nan, "b": False}.get(column.dtype.kind, 0)
    return np.asarray(column.to_numpy(column.dtype.numpy_dtype, na_value=gap))


def is_whole(value: Any) -> bool:
    """Whether it is a column with a type of whole numbers."""
    return getattr(getattr(value, "dtype", None), "kind", "") in ("i", "u", "O") and np.ndim(value) == 1


def is_long(value: Any) -> bool:
    """Whether it is a column of whole numbers that float64 would change."""
    if not is_whole(value) or not len(value):
        return False
    values = as_stored(value)
    return bool(values.dtype == object or values.max() >= LONG or int(values.min()) <= -LONG)


def as_coded(column: Column) -> Coded:
    """Any column as categories."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, np.ndarray) and column.dtype.kind == "i" and len(column):
        least = int(column.min())
        if int(column.max()) - least < 4 * len(column):  # counting is several times quicker than hashing
            offsets = np.subtract(column, least, dtype=np.intp)
            present = np.bincount(offsets) > 0
            return Coded((present.cumsum() - 1).take(offsets), pd.Index(np.flatnonzero(present) + least))
    if kind_of(column) != "number":
        codes, labels = pd.factorize(column)
        return Coded(codes, pd.Index(labels))
    values = as_stored(column)
    if values.dtype in (np.float16, np.longdouble):  # no index has these types
        values = values.astype(str).astype(float)
    codes, labels = pd.factorize(values)
    absent = missing(column)
    return Coded(codes if absent is None else np.where(absent, -1, codes), pd.Index(labels))


def as_series(column: Column) -> pd.Series:
    """A private copy to hand to the user's own code."""
    if isinstance(column, Coded):
        return pd.Series(column.spread(column.comparable.astype(object), None), dtype=object).infer_objects()
    if kind_of(column) != "number":
        return pd.Series(column, copy=True)
    values = as_stored(column)
    if is_whole(column) and values.itemsize < 8:
        values = values.astype(np.int64)
    if values.dtype.kind != "f" and (absent := missing(column)) is not None:
        values = np.where(absent, np.nan, values.astype(object) if is_whole(column) else values)
    return pd.Series(values, dtype=values.dtype, copy=True)


def missing(column: Column) -> Array | None:
    """Which rows are missing or infinite; None if there are none."""
    if isinstance(column, np.ndarray) and column.dtype == object:
        absent = pd.isna(column)
    elif isinstance(column, np.ndarray):
        # One product is the quickest way to learn that a block is clean.
        if column.dtype.kind != "f" or (column.itemsize > 2 and column.dot(column) < np.inf):
            return None
        absent = ~np.isfinite(column)
    elif isinstance(column, Coded):
        absent = column.codes < 0
    elif column.dtype.kind == "f":
        return missing(as_floats(column))
    else:
        absent = np.asarray(column.isna())
    return absent if absent.any() else None


def is_empty(column: Column) -> bool:
    """A column with no values at all loads as numbers, and does not show what it holds elsewhere."""
    return kind_of(column) == "number" and (absent := missing(column)) is not None and bool(absent.all())
