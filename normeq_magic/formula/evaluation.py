"""The values of expressions over a block of rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..sources.columns import Coded, Column, as_coded, as_floats, as_series, from_series, kind_of, missing
from ..sources.table import Table
from ..summaries import Array
from ..wording import code
from .nodes import OPAQUE, Node
from .operators import COMPARISONS, MEMBERSHIP, arithmetic, compare, rounded

_DAY = np.timedelta64(1, "D")
_ACROSS_ROWS = {
    "shift",
    "diff",
    "pct_change",
    "rank",
    "duplicated",
    "ffill",
    "bfill",
    "interpolate",
    "cummax",
    "cummin",
}


@dataclass(frozen=True, eq=False)
class State:
    """What was learnt from the fitted rows."""

    origin: np.datetime64 | None = None  # day 0 of every date, so that differences stay right
    transforms: dict[Node, Callable[[Any], Any]] = field(default_factory=dict)


def instants(dates: Column) -> Array:
    """Dates as NumPy's, in UTC where they have a zone."""
    return np.asarray(dates.tz_convert(None) if getattr(dates, "tz", None) else dates)


class Values:
    """Evaluates each expression once. With `exact`, arithmetic is double-double."""

    def __init__(self, table: Table, state: State, exact: bool = False) -> None:
        self.table, self.state, self.exact = table, state, exact
        self._known: dict[str, Any] = {}
        self._factors: dict[str, Any] = {}

    def __getitem__(self, node: Node) -> Any:
        """A column, a single value, or the list of columns of a `poly` or `bs`."""
        if node.kind == "column":
            read = node.value, node.usage
            return self.table[read if read in self.table else node.value]
        if node.key not in self._known:
            try:
                self._known[node.key] = self._compute(node)
            except NormeqError:
                raise
            except Exception as error:  # the user's own code, or an operation on the wrong kind of column
                message = f"{code(node.text)} could not be computed: {error}"
                raise NormeqError(message, place=node.place) from error
        return self._known[node.key]

    def factor(self, node: Node) -> Any:
        """Categories or numbers, missing wherever a column that the expression needs is."""
        if node.key not in self._factors:
            self._factors[node.key] = self._factor(node)
        return self._factors[node.key]

    def _factor(self, node: Node) -> Any:
        value = self[node]
        if not isinstance(value, Coded | list):
            value = self.number(node)
        if node.kind in ("column", "index"):
            return value
        masks = [mask for column in node.needed if (mask := missing(self[column])) is not None]
        if not masks:
            return value
        absent = np.logical_or.reduce(masks)
        if isinstance(value, Coded):
            return Coded(np.where(absent, -1, value.codes), value.labels, value.declared)
        blanks = np.where(absent, np.nan, 0.0)
        return [part + blanks for part in value] if isinstance(value, list) else value + blanks

    def number(self, node: Node) -> Any:
        value = self[node]
        if isinstance(value, np.ndarray) and value.dtype == np.float64 and not self.exact:
            return value
        if isinstance(value, Twofold):
            return value
        if isinstance(value, Coded | str | list):
            what = "makes several columns" if isinstance(value, list) else "holds text or categories"
            raise NormeqError(f"{code(node.text)} {what}, but one column of numbers is needed.", place=node.place)
        if node.kind == "constant":
            floats: Any = float(value / _DAY if hasattr(value, "total_seconds") else value)
        elif kind_of(value) == "date":
            dates = instants(value)
            floats = (dates - (np.datetime64(0, "D") if self.state.origin is None else self.state.origin)) / _DAY
        else:
            floats = as_floats(value)
        return Twofold(floats, _lost_digits(value, floats)) if self.exact else floats

    def _compute(self, node: Node) -> Any:
        match node.kind:
            case "constant":
                return node.value
            case "index":
                return from_series(pd.Series(self.table.labels.to_flat_index()), "index")
            case "category":
                return as_coded(rounded(self[node.args[0]]))
            case "learnt":
                return self.state.transforms[node](self.number(node.args[0]))
            case "function":
                return node.value(*(rounded(self.number(arg)) for arg in node.args))
            case "operator":
                return self._operate(node)
        return self._opaque(node)

    def _operate(self, node: Node) -> Any:
        if node.value in COMPARISONS or node.value in MEMBERSHIP:
            return compare(node.value, *(rounded(self[arg]) for arg in node.args))
        operands = [self[arg] for arg in node.args]
        if node.value in ("+", "-") and all(map(_is_temporal, operands)):
            return arithmetic(node.value, *operands)
        return arithmetic(node.value, *map(self.number, node.args))

    def _opaque(self, node: Node) -> Column:
        """Foreign code is trusted only while a few rows on their own get the values that they get together."""
        rows = len(self.table)
        if any(inner.kind == "attribute" and inner.value in _ACROSS_ROWS for inner in node.walk()):
            raise _depends_on_other_rows(node)
        together = self._foreign(node, slice(None))
        if np.shape(together) != (rows,):
            if callable(together):
                raise TypeError("it is a method; add () to call it")
            raise _depends_on_other_rows(node)
        together = pd.Series(together).reset_index(drop=True)
        gaps = [int(mask.argmax()) for column in node.columns if (mask := missing(self[column])) is not None]
        for chosen in ([rows - 1, rows // 2, *gaps, rows // 3, 0], gaps[:1] or [rows // 2]):
            try:
                alone = pd.Series(self._foreign(node, np.array(chosen)))
            except Exception as error:
                raise _depends_on_other_rows(node) from error
            if not _same(together.iloc[chosen], alone):
                raise _depends_on_other_rows(node)
        return from_series(together, node.text)

    def _foreign(self, node: Node, rows: slice | Array) -> Any:
        if node.kind == "constant":
            return node.value
        if node.kind not in OPAQUE:
            return as_series(rounded(self[node])[rows])
        first, *rest = (self._foreign(arg, rows) for arg in node.args)
        if node.kind == "call":
            return first(*rest, **{name: self._foreign(arg, rows) for name, arg in node.keywords.items()})
        return getattr(first, node.value) if node.kind == "attribute" else first[rest[0]]


def _is_temporal(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return kind in ("M", "m") or hasattr(value, "toordinal") or hasattr(value, "total_seconds")


def _lost_digits(value: Any, floats: Any) -> Array | None:
    """What float64 drops from whole numbers beyond 2⁵³, such as nanosecond timestamps."""
    if getattr(getattr(value, "dtype", None), "kind", "") not in ("i", "u") or not (np.abs(floats) >= 2**53).any():
        return None
    whole = value if isinstance(value, np.ndarray) else value.to_numpy(value.dtype.numpy_dtype, na_value=0)
    last_bits = whole % 4096
    return np.asarray((whole - last_bits).astype(float) - floats + last_bits)


def _same(first: pd.Series, second: pd.Series) -> bool:
    if len(first) != len(second):
        return False
    if first.dtype.kind in "fiub" and second.dtype.kind in "fiub":
        return bool(np.allclose(as_floats(first.array), as_floats(second.array), rtol=1e-12, atol=0, equal_nan=True))
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    return all(pd.isna(a) and pd.isna(b) if pd.isna(a) or pd.isna(b) else a == b for a, b in pairs)


def _depends_on_other_rows(node: Node) -> NormeqError:
    name = node.columns[0].text if node.columns else "x"
    return NormeqError(
        f"{code(node.text)} does not give each row a value from that row alone, so new rows could not be predicted.",
        f"Write center({name}) or scale({name}), which remember what they learn, "
        "or add the column to the data first, as in df.assign(...).",
        node.place,
    )
