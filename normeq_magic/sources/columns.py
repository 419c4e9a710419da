"""The few forms in which a column is held, whatever library it came from."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from ..wording import code

Kind = Literal["number", "date", "duration", "text"]
Column = Any
"""`Coded`, or a NumPy or pandas array of numbers, dates or durations. All can be sliced."""

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True, eq=False)
class Coded:
    """Text or categories, as positions in a list of labels; -1 is missing."""

    codes: Array
    labels: pd.Index
    declared: bool = False  # the labels' order was chosen by the user

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.codes[rows], self.labels, self.declared)

    def spread(self, by_label: Any, missing: Any) -> Array:
        """A value for each row, from a value for each label."""
        return np.append(np.asarray(by_label), missing).take(self.codes)

    def compact(self) -> "Coded":
        """Without the labels that no row has, unless their order was declared."""
        if self.declared:
            return self
        used = self.label_counts() > 0
        return Coded(self.spread(used.cumsum() - 1, -1), self.labels[used])

    def label_counts(self) -> Array:
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.labels) + 1)[1:]


def kind_of(column: Column) -> Kind:
    if isinstance(column, Coded):
        return "text"
    kind = column.dtype.kind
    return "date" if kind == "M" else "duration" if kind == "m" else "number"


def from_series(series: pd.Series, name: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return series.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return text(series.array.codes, dtype.categories, declared=True)
    if isinstance(dtype, pd.ArrowDtype):
        from .arrow import from_arrow

        return from_arrow(series.array.__arrow_array__(), name)
    if isinstance(dtype, pd.SparseDtype):
        return from_series(series.sparse.to_dense(), name)
    if isinstance(dtype, pd.PeriodDtype):
        return series.dt.to_timestamp().array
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
            return Coded(codes, labels).spread(labels.astype(float), np.nan)
        except OverflowError:
            raise NormeqError(f"{code(name)} holds a number too large for float64.", "Change its unit.") from None
    if inferred in ("date", "datetime", "datetime64"):
        zones = {getattr(label, "tzinfo", None) is not None for label in labels}
        if len(zones) > 1:
            raise NormeqError(f"{code(name)} mixes times with and without a zone.", "Give all of them one, or none.")
        zoned = zones.pop()
        return pd.to_datetime(labels, utc=zoned).array.take(codes, allow_fill=True)
    if inferred == "time":
        labels = labels.map(lambda t: datetime.datetime.combine(datetime.date.min, t, None) - datetime.datetime.min)
    if inferred in ("time", "timedelta", "timedelta64"):
        return pd.to_timedelta(labels).array.take(codes, allow_fill=True)
    if inferred not in ("string", "interval"):
        positions, labels = pd.factorize(labels.map(str))
        codes = np.append(positions, -1)[codes]
    return text(codes, labels)


def text(codes: Array, labels: pd.Index, declared: bool = False) -> Coded:
    """Labels that are only white space are missing values."""
    column = Coded(codes, labels, declared)
    blank = [i for i, label in enumerate(labels.tolist()) if isinstance(label, str) and not label.strip()]
    if not blank:
        return column
    positions = np.arange(len(labels))
    positions[blank] = -1
    return Coded(column.spread(positions, -1), labels, declared)


def as_floats(column: Column) -> Array:
    """Numbers as float64 and durations in days, with NaN where missing."""
    if isinstance(column, np.ndarray):
        return np.ascontiguousarray(column, dtype=np.float64)
    if column.dtype.kind == "m":
        return np.asarray(column.to_numpy() / np.timedelta64(1, "D"))
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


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
    codes, labels = pd.factorize(column)
    if kind_of(column) == "number":
        labels = np.asarray(labels)
        if labels.dtype.kind == "f" and np.isinf(labels).any():
            codes = np.where(np.isinf(labels)[codes], -1, codes)
    return Coded(codes, pd.Index(labels))


def as_series(column: Column) -> pd.Series:
    """A private copy to hand to the user's own code."""
    if isinstance(column, Coded):
        return pd.Series(column.spread(column.labels.astype(object), None), dtype=object).infer_objects()
    if kind_of(column) != "number" or (isinstance(column, np.ndarray) and column.dtype == bool):
        return pd.Series(column, copy=True)
    return pd.Series(as_floats(column), copy=True)


def missing(column: Column) -> Array | None:
    """Which rows are missing or infinite; None if there are none."""
    if isinstance(column, np.ndarray):
        # One product is the quickest way to learn that a block is clean.
        if column.dtype.kind != "f" or column.dot(column) < np.inf:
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
