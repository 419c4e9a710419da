"""One row's values in the SQL that SQLite, DuckDB and PostgreSQL share.

Every number is a double, so nothing divides as a whole number. Whatever is undefined is NULL before a function sees
it, since two of the three would raise an error.
"""

import datetime
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.nodes import OPAQUE, Node
from ..formula.operators import COMPARISONS, CONDITIONS, MEMBERSHIP, as_date, is_whole_power
from ..sources.columns import is_long, kind_of
from ..text.spelling import spellings_of
from .methods import method_of
from .recipe import Recipe
from .script import in_days, unwritable

_RUN = 32  # operands in one pair of brackets: SQLite and DuckDB allow a depth of 1,000, and each operand adds one
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_POSITIVE = "CASE WHEN {0} > 0 THEN {0} END"
_TEMPLATES = {
    "+": "({0} + {1})", "-": "({0} - {1})", "*": "({0} * {1})", "/": "({0} / NULLIF({1}, 0))",
    "//": "FLOOR({0} / NULLIF({1}, 0))", "%": "({0} - {1} * FLOOR({0} / NULLIF({1}, 0)))",
    "negative": "(-{0})", "positive": "{0}",
    "**": "POWER(CASE WHEN {0} > 0 OR {0} = 0 AND {1} >= 0 OR {0} < 0 AND {1} = FLOOR({1}) THEN {0} END, {1})",
    "log": f"LN({_POSITIVE})", "log10": f"LOG10({_POSITIVE})", "log2": f"(LN({_POSITIVE}) / {np.log(2)}e0)",
    "log1p": "LN(CASE WHEN {0} > -1 THEN 1 + {0} END)", "sqrt": "SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
    "exp": "EXP(CASE WHEN {0} < -500 THEN -500 WHEN {0} < 709 THEN {0} END)",  # PostgreSQL refuses underflow too
    "absolute": "ABS({0})", "abs": "ABS({0})", "square": "POWER({0}, 2)", "sign": "SIGN({0})", "floor": "FLOOR({0})",
    "ceil": "CEIL({0})", "sin": "SIN({0})", "cos": "COS({0})", "tan": "TAN({0})", "arctan": "ATAN({0})",
    "maximum": "CASE WHEN {0} >= {1} THEN {0} WHEN {0} < {1} THEN {1} END",
    "minimum": "CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN {1} END",
    "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
    "np.where": "CASE {0} WHEN 1 THEN {1} WHEN 0 THEN {2} END",
    "fillna": "COALESCE({0}, {1})",
}  # fmt: skip
_TEMPLATES["power"] = _TEMPLATES["**"]
# No date function is common to the three, but each writes a date as 2024-01-31 12:30:00. Here is where each part lies.
_DATE_PARTS = {"year": "1, 4", "month": "6, 2", "day": "9, 2", "hour": "12, 2", "minute": "15, 2", "seconds": "18, 9"}


def literal(value: Any) -> str:
    """Without an exponent, DuckDB would read a decimal of limited digits."""
    if isinstance(value, str):
        return _quoted(value, "'")
    if np.isnan(value := float(value)):
        return "NULL"
    text = repr(float(np.nan_to_num(value)))
    text += "e0" * ("e" not in text)
    return f"({text})" if text.startswith("-") else text


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise NormeqError(f"{text!r:.40} cannot be written in SQL, which has no NUL character.")
    return mark + text.replace(mark, 2 * mark) + mark


def joined(sign: str, operands: Iterable[str]) -> str:
    parts = list(operands)
    if len(parts) > _RUN:
        return joined(sign, (joined(sign, parts[start : start + _RUN]) for start in range(0, len(parts), _RUN)))
    return parts[0] if len(parts) == 1 else f"({sign.join(parts)})"


def provided(conditions: Iterable[str], value: str) -> str:
    tests = dict.fromkeys(conditions)
    return f"CASE WHEN {joined(' AND ', tests)}\nTHEN {value} END" if tests else value


def refusal(node: Node, reason: str) -> NormeqError:
    return unwritable(node.text, "SQL", reason)


def _as_number(condition: str) -> str:
    return f"CAST(CAST({condition} AS INTEGER) AS DOUBLE PRECISION)"


class SqlValues:
    """The `checked` columns are known to have a value wherever these expressions are evaluated."""

    def __init__(self, recipe: Recipe, checked: Iterable[Node]) -> None:
        self.recipe = recipe
        self.survey = recipe.model.survey
        self.checked = set(checked)

    def kind(self, node: Node) -> str:
        return "number" if node.kind == "constant" else kind_of(self.recipe.sample.single(node))

    def name(self, column: Node) -> str:
        if column.value not in self.recipe.source.selected:
            raise refusal(column, "a table there has no pandas index")
        if self.kind(column) == "duration" or self.survey.zones.get(column):
            raise refusal(column, "each database has its own way with durations and time zones")
        reading = self.survey.readings.get(column)
        if reading and reading.parser and not (self.kind(column) == "date" and self._is_iso(column)):
            raise refusal(column, f"it is text that the fit read as {self.kind(column)}s")
        return _quoted(column.value, '"')

    def _is_iso(self, column: Node) -> bool:
        """Whether every cell is a date as the databases write it, or is missing."""
        labels = list(map(str, self.recipe.labels(column)))
        return all(_ISO.fullmatch(label) or own.marker for label, own in zip(labels, spellings_of(labels), strict=True))

    def is_boolean(self, column: Node) -> bool:
        stored = self.recipe.source.in_pandas(column.value)
        return bool(pd.api.types.infer_dtype(self.recipe.sample[column] if stored is None else stored) == "boolean")

    def _stored(self, column: Node) -> str:
        """As text, unless it holds numbers. An enum would refuse a label that it lacks."""
        name = self.name(column)
        if self.kind(column) != "number":
            return f"CAST({name} AS TEXT)"
        return _as_number(name) if self.is_boolean(column) else f"CAST({name} AS DOUBLE PRECISION)"

    def present(self, column: Node) -> str:
        """As in the fit, blank text is missing, and so is a number that is not finite."""
        tests = {"number": "ABS({}) < 1e308", "text": "TRIM({}, ' \t\r\n') <> ''", "date": "SUBSTR({}, 5, 1) = '-'"}
        return tests.get(self.kind(column), "").format(self._stored(column))

    def _where_present(self, columns: Iterable[Node], value: str) -> str:
        return provided((self.present(column) for column in columns if column not in self.checked), value)

    def text(self, node: Node) -> str:
        if node.kind == "constant":
            return literal(str(node.value))
        if node.kind == "column":
            return self._where_present([node], self._stored(node))
        name, arguments, keywords = method_of(node)
        if name != "fillna" or keywords:
            raise refusal(node, "the databases have no such function of text in common")
        return _TEMPLATES[name].format(*map(self.text, arguments))

    def number(self, node: Node) -> str:
        """Dates are in days, from the fit's own origin."""
        match node.kind:
            case "constant":
                return self.constant(node.value)
            case "column" if self.kind(node) == "text":
                raise refusal(node, "it is text, where the databases need a number")
            case "column" if is_long(self.recipe.sample[node]):
                raise refusal(node, "its whole numbers are too long for the arithmetic there")
            case "column":
                return self._where_present(
                    [node], self._days(node) if self.kind(node) == "date" else self._stored(node)
                )
            case "operator" if node.value in CONDITIONS:
                return _as_number(self._condition(node))
            case "operator" if (
                node.value == "**" and node.args[1].kind == "constant" and is_whole_power(node.args[1].value)
            ):
                return "POWER({}, {})".format(*map(self.number, node.args))
            case "operator":
                return _TEMPLATES[node.value].format(*map(self.number, node.args))
            case "function" if vars(np).get(name := node.value.__name__) is node.value and name in _TEMPLATES:
                return _TEMPLATES[name].format(*map(self.number, node.args))
            case "lag":
                raise refusal(node, "one expression sees only its own row")
        if node.kind not in OPAQUE:
            raise refusal(node, "the databases have no such function in common")
        return self._where_present(node.needed, self._method(node))

    def constant(self, value: Any) -> str:
        if isinstance(value, str | datetime.date | np.datetime64):
            value = as_date(value, None) - self.recipe.origin
        return literal(in_days(value))

    def _method(self, node: Node) -> str:
        name, arguments, keywords = method_of(node)
        # pandas takes a comparison with a missing value to be false, so only a plain column may have gaps here.
        if keywords or not arguments or (node.guarded and arguments[0].kind != "column"):
            name = ""
        match name, arguments:
            case "isna" | "isnull" | "notna" | "notnull", [column]:
                return f"CASE WHEN {self.present(column)} THEN {name[0] == 'n':d}e0 ELSE {name[0] != 'n':d}e0 END"
            case "isin", [subject, wanted]:
                return _as_number(self._comparison(node, "in", subject, wanted))
            case "between", [subject, low, high]:
                tests = self._comparison(node, ">=", subject, low), self._comparison(node, "<=", subject, high)
                return _as_number(joined(" AND ", tests))
            case ("abs", [_]) | ("fillna", [_, _]) | ("clip" | "np.where", [_, _, _]):
                return _TEMPLATES[name].format(*map(self.number, arguments))
            case _, [Node("column") as column] if name.startswith("dt.") and name[3:] in (parts := self._parts(column)):
                return parts[name[3:]]
        raise refusal(node, "it runs Python code that has no counterpart there")

    def _parts(self, column: Node) -> dict[str, str]:
        """Of a date. Its `days` are since 1970, and a year's leap day counts from March."""
        stored = self._stored(column)
        parts = {name: f"CAST('0' || SUBSTR({stored}, {at}) AS DOUBLE PRECISION)" for name, at in _DATE_PARTS.items()}
        year, month, day = parts["year"], parts["month"], parts["day"]
        leaps = "FLOOR({0} / 4) - FLOOR({0} / 100) + FLOOR({0} / 400)".format(f"({year} + ({month} - 3) / 12)")
        earlier = f"FLOOR((367 * {month} - 362) / 12) - CASE WHEN {month} > 2 THEN 2 ELSE 0 END"
        days = f"(365 * {year} + {leaps} + {earlier} + {day} - 719528)"
        weekday = _TEMPLATES["%"].format(f"({days} + 3)", 7)
        named = dict.fromkeys(("dayofweek", "day_of_week", "weekday"), weekday)
        return parts | named | {"days": days, "quarter": f"CEIL({month} / 3)"}

    def _days(self, column: Node) -> str:
        parts = self._parts(column)
        origin = literal(self.recipe.origin.timestamp())
        seconds = "86400 * {days} + 3600 * {hour} + 60 * {minute} - {0} + {seconds}".format(origin, **parts)
        return f"(({seconds}) / 86400)"

    def _condition(self, node: Node) -> str:
        if node.kind != "operator" or node.value not in CONDITIONS:
            return f"({self.number(node)} = 1)"
        if node.value == "not":
            return f"(NOT {self._condition(node.args[0])})"
        if node.is_logical:
            return joined(f" {node.value.upper()} ", map(self._condition, node.args))
        return self._comparison(node, node.value, *node.args)

    def _comparison(self, node: Node, sign: str, *sides: Node) -> str:
        subject = next(side for side in sides if side.kind != "constant")
        texts = self.kind(subject) == "text"
        if texts and sign not in ("==", "!=", *MEMBERSHIP):
            raise refusal(node, "the order of text differs between databases")
        narrow = not texts and self.recipe.sample[subject].dtype in ("float32", "Float32")  # 0.1 is compared as such

        def fixed(value: Any) -> str:
            return literal(str(value)) if texts else self.constant(np.float32(value) if narrow else value)

        def written(side: Node) -> str:
            if side.kind != "constant":
                return self.text(side) if texts else self.number(side)
            if sign in COMPARISONS:
                return fixed(side.value)
            if not (items := list(filter(pd.notna, side.value))):
                raise refusal(node, "its list is empty")
            return f"({', '.join(map(fixed, items))})"

        return joined(f" {sign.replace('==', '=').upper()} ", map(written, sides))
