"""Arrow arrays as NumPy's or pandas', with every value intact."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import NormeqError
from ..wording import code

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_ENDLESS_DAY = 2**31 - 1  # how DuckDB and PostgreSQL write the date 'infinity'


def unpacked(array: pa.ChunkedArray, name: str) -> Any:
    """An array of numbers or durations, or else a Series that Arrow's types no longer show in."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _categories(array, name)
    if _is_text(kind):
        return pd.Series(pd.arrays.ArrowStringArray(array), copy=False)
    if pa.types.is_boolean(kind) and array.null_count:
        return pd.BooleanDtype().__from_arrow__(array)  # True and False stay the labels, as in a part with no gap
    if pa.types.is_interval(kind):
        return _durations(array, name)
    if pa.types.is_decimal(kind):
        return _decimals(array, name)
    if pa.types.is_null(kind):
        return np.full(len(array), np.nan)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        whole = array.num_chunks == 1 and not array.null_count
        return array.to_numpy() if whole else pd.arrays.ArrowExtensionArray(array)
    if pa.types.is_date32(kind):
        days = array.to_numpy()
        return pd.Series(days.astype("M8[ms]")).mask(np.abs(days.view(np.int64)) == _ENDLESS_DAY)
    try:
        return array.to_pandas(date_as_object=False)
    except pa.ArrowException as error:
        raise NormeqError(f"{code(name)} cannot be read: {error}.", "Cast it to another type.") from None


def without_views(kind: pa.DataType) -> pa.DataType:
    """A type for the same values from which Arrow can take rows, as it cannot from views of text or bytes."""
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(without_views(field.type)) for field in kind)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(without_views(kind.value_type))
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _categories(array: pa.ChunkedArray, name: str) -> Any:
    """Unless it is marked as ordered, a dictionary's order is an accident of which row came first."""
    kind = array.type
    if _is_text(kind.value_type) and not kind.ordered:
        plain = [chunk.dictionary.cast(pa.large_string()).take(chunk.indices) for chunk in array.chunks]
        return unpacked(pa.chunked_array(plain, pa.large_string()), name)
    entries = pa.chunked_array([chunk.dictionary for chunk in array.chunks], kind.value_type)
    places, labels = pd.factorize(entries.to_pandas(integer_object_nulls=True), sort=not kind.ordered)
    edges = np.cumsum([len(chunk.dictionary) for chunk in array.chunks], dtype=int)
    by_chunk = zip(np.split(places, edges), array.chunks, strict=False)
    codes = pa.chunked_array([pa.array(own, pa.int64()).take(chunk.indices) for own, chunk in by_chunk], pa.int64())
    return pd.Series(pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), labels))


def _decimals(array: pa.ChunkedArray, name: str) -> Any:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # a fraction, or more than 64 bits
        return unpacked(array.cast(pa.int64()), name)
    floats = array.cast(pa.string()).cast(pa.float64()).to_numpy()  # Arrow's direct cast is not correctly rounded
    return array.to_pandas() if (np.abs(floats) >= 2**53).any() else floats


def _durations(intervals: pa.ChunkedArray, name: str) -> Any:
    """DuckDB's intervals, which pandas would turn into objects and we into categories."""
    array = intervals.combine_chunks()
    fields = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize)
    present = array.is_valid().to_numpy(zero_copy_only=False)
    if fields["months"][present].any():
        raise NormeqError(f"{code(name)} holds intervals in months, which vary in length.", "Convert it to a number.")
    lengths = fields["days"].astype("m8[D]") + (fields["nanoseconds"] // 1000).astype("m8[us]")
    return pd.TimedeltaIndex(lengths).where(present).array
