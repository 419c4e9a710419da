"""The values of expressions over a block of rows."""

import datetime
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..sources.columns import Coded, Column, as_coded, as_floats, as_stored, is_empty, is_long, kind_of, missing
from ..sources.raw_rows import RawRows
from ..summaries import Array
from ..wording import code
from . import foreign
from .learnt import OF_ANY_KIND
from .nodes import Node
from .operators import (
    COMPARISONS,
    CONDITIONS,
    MEMBERSHIP,
    arithmetic,
    as_date,
    compare,
    long_arithmetic,
    rounded,
    truth,
)

_DAY = np.timedelta64(1, "D")
_MATCHING = {"astype", "map", "isin", "between", "eq", "ne", "lt", "le", "gt", "ge"}
"""Methods whose result depends on the type in which numbers are stored."""


@dataclass(frozen=True, eq=False)
class State:
    """What was learnt from the fitted rows."""

    origin: np.datetime64 | None = None  # day 0 of every date, so that differences stay right
    transforms: dict[Node, Callable[[Any], Any]] = field(default_factory=dict)
    history: Any = None  # finds the value of a lag among the table's other rows


def instants(dates: Column) -> Array:
    """Dates as NumPy's, in UTC where they have a zone. In microseconds, since nanoseconds end in the year 2262."""
    return np.asarray(dates, "M8[us]")


class Values:
    """Evaluates each expression once. With `exact`, arithmetic is double-double."""

    def __init__(self, table: RawRows, state: State, exact: bool = False) -> None:
        self.table = table
        self.state = state
        self.exact = exact
        self._assumed: dict[Node, Any] = {}
        self._known: dict[str, Any] = {}
        self._components: dict[str, Any] = {}
        self._exact_numbers: dict[str, Twofold] = {}  # each remembers its powers

    def __getitem__(self, node: Node) -> Any:
        """A column, a single value, or the list of columns of a `poly` or `bs`."""
        if node.kind == "column" and node.key not in self._known:
            read = node.value, node.usage
            return self.table[read if read in self.table else node.value]
        if node.key not in self._known:
            try:
                self._known[node.key] = self._compute(node)
            except NormeqError:
                raise
            except Exception as error:  # the user's own code, or an operation on the wrong kind of column
                if any(is_empty(self[column]) for column in node.needed):  # with no values, it has no type either
                    return np.full(len(self.table), np.nan)
                message = f"{code(node.text)} could not be computed: {error}"
                raise NormeqError(message, _hint_for_call(node), node.place) from error
        return self._known[node.key]

    def assuming(self, assumed: Mapping[Node, Any]) -> Values:
        """The same rows, with these values for some expressions."""
        values = Values(self.table, self.state)
        values._assumed = {**self._assumed, **assumed}
        values._known = {node.key: value for node, value in values._assumed.items()}
        values._components = {node.key: value for node, value in values._assumed.items() if node.kind != "column"}
        return values

    def component(self, node: Node) -> Any:
        """Categories or numbers, missing wherever a value that the expression needs is."""
        if node.key not in self._components:
            self._components[node.key] = self._component(node)
        return self._components[node.key]

    def _component(self, node: Node) -> Any:
        value = self[node]
        if not isinstance(value, Coded | list):
            value = self.number(node)
        if node.kind == "column":
            return value
        if (absent := self._gaps(node, frozenset())) is None:
            return value
        if isinstance(value, Coded):
            return value.blanked(absent)
        blanks = np.where(absent, np.nan, 0.0)
        return [part + blanks for part in value] if isinstance(value, list) else value + blanks

    def _gaps(self, node: Node, guarded: frozenset[str]) -> Array | None:
        """The rows where it has no value, although a comparison or foreign code may have given one."""
        if node.kind == "column":
            return None if node.value in guarded else missing(self[node])
        if node.handles_gaps:
            return None
        if node.kind == "lag":
            return missing(self.single(node))
        masks = [self._gaps(child, guarded | node.guarded) for child in node.children]
        if node.kind == "operator" and node.value in CONDITIONS:
            masks = [_either(mask, self._undefined(arg)) for mask, arg in zip(masks, node.args, strict=True)]
        absent = reduce(_either, masks, None)
        if absent is not None and node.is_logical:  # as in R and SQL, one known side can settle it
            for mask, arg in zip(masks, node.args, strict=True):
                settles = truth(rounded(self.number(arg))) == (node.value == "or")
                absent = absent & ~(settles if mask is None else settles & ~mask)
        return absent

    def _undefined(self, node: Node) -> Array | None:
        """Where a computed value, such as the log of a negative number, is missing."""
        return None if node.kind in ("column", "constant") else missing(self.single(node))

    def single(self, node: Node) -> Column:
        """One column of any kind."""
        if isinstance(value := self[node], list) and node.kind != "constant":
            raise NormeqError(f"{code(node.text)} makes several columns, but one is needed here.", place=node.place)
        return rounded(value)

    def number(self, node: Node) -> Any:
        value = self[node]
        if isinstance(value, Twofold):
            return value
        if not self.exact:
            return self._floats(node, value)
        if node.key not in self._exact_numbers:
            floats = self._floats(node, value)
            self._exact_numbers[node.key] = Twofold(floats, _lost_digits(value, floats))
        return self._exact_numbers[node.key]

    def _floats(self, node: Node, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype == np.float64:
            return value
        if isinstance(self.single(node), Coded | str):
            message = f"{code(node.text)} holds text or categories, but numbers are needed here."
            raise NormeqError(message, place=node.place)
        if node.kind == "constant":
            return float(pd.Timedelta(value) / _DAY if _is_temporal(value) else value)
        if kind_of(value) == "date":
            origin = np.datetime64(0, "D") if self.state.origin is None else self.state.origin
            days = (instants(value) - origin) / _DAY
            return days + value.asi8 % 1000 / 86_400e9 if value.unit == "ns" else days
        return as_floats(value)

    def _compute(self, node: Node) -> Any:
        match node.kind:
            case "constant":
                return node.value
            case "category":
                return as_coded(self.single(node.args[0]))
            case "lag":
                return self.state.history.shifted(self, node)
            case "combination":
                return reduce(_paired, (as_coded(self.single(arg)) for arg in node.args))
            case "learnt":
                given = self.component if node.value in OF_ANY_KIND else self.number
                return self.state.transforms[node](given(node.args[0]))
            case "function":
                return node.value(*(rounded(self.number(arg)) for arg in node.args))
            case "operator":
                return self._operate(node)
        return self._foreign(node)

    def _foreign(self, node: Node) -> Column:
        """Other code is given float64, which cannot overflow, except where that would change what it finds."""
        methods = (inner for inner in node.walk() if inner.kind == "attribute" and inner.value in _MATCHING)
        matched = {inner for method in methods for inner in method.walk()}

        def given(leaf: Node) -> Column:
            cells = self.single(leaf)
            stays = leaf in matched or kind_of(cells) != "number" or cells.dtype == bool or is_long(cells)
            return cells if stays else as_floats(cells)

        match node.args:
            case Node("attribute", "isin", (owner,)), Node("constant", wanted) if (
                kind_of(self.single(owner)) == "number"
            ):
                return compare("in", self.single(owner), list(wanted))  # pandas' own misses 0.1 among float32
        return foreign.evaluate(node, given)

    def _operate(self, node: Node) -> Any:
        if node.value in COMPARISONS or node.value in MEMBERSHIP:
            return compare(node.value, *map(self.single, node.args))
        if node.value in ("+", "-") and len(node.args) == 2:
            left, right = (self[arg] for arg in node.args)
            left = _beside(left, right)
            right = _beside(right, left)
            if _is_temporal(left) and _is_temporal(right):
                return arithmetic(node.value, _coarsened(left), _coarsened(right))
        if (exact := long_arithmetic(node.value, *(self[arg] for arg in node.args))) is not None:
            return exact
        return arithmetic(node.value, *map(self.number, node.args))


def _paired(first: Coded, second: Coded) -> Coded:
    """A label for each pair of labels that occurs."""
    size = len(second.labels)
    present = (first.codes >= 0) & (second.codes >= 0)
    codes = np.full(len(first), -1)
    codes[present], pairs = pd.factorize(first.codes[present].astype(np.int64) * size + second.codes[present])
    labels = _exact_texts(first.labels)[pairs // size] + "^" + _exact_texts(second.labels)[pairs % size]
    return Coded(codes, pd.Index(labels))


def _exact_texts(labels: pd.Index) -> Array:
    """3 and 3.0 read alike, since the type of a column may differ between blocks."""
    values = (int(label) if isinstance(label, float) and label.is_integer() else label for label in labels.tolist())
    return np.array(list(map(repr, values)), object)


def _either(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first | second


def _beside(value: Any, other: Any) -> Any:
    """A fixed value as the date that it means, where it stands beside a column of dates."""
    if isinstance(value, str | datetime.date) and isinstance(other, pd.arrays.DatetimeArray):
        return as_date(value, other.tz)
    return value


def _coarsened(times: Any) -> Any:
    """In microseconds if nothing is lost, so that a difference can span more than 292 years."""
    if getattr(times, "unit", None) == "ns":
        with suppress(ValueError):
            return times.as_unit("us", round_ok=False)
    return times


def _is_temporal(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return kind in ("M", "m") or isinstance(value, datetime.date | datetime.timedelta)


def _hint_for_call(node: Node) -> str:
    if node.kind != "call" or len(node.children) != 2 or node.args[0].kind != "constant":
        return ""
    function, argument = (child.text for child in node.children)
    return f"A function is given the whole column. If it takes one value at a time, write {argument}.map({function})."


def _lost_digits(value: Any, floats: Any) -> Array | None:
    """What float64 drops from whole numbers beyond 2⁵³, such as nanosecond timestamps."""
    if not is_long(value) or (whole := as_stored(value)).dtype == object:
        return None
    last_bits = whole % 4096
    return np.asarray((whole - last_bits).astype(float) - floats + last_bits)
