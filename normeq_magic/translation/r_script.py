"""How R spells things. Columns are taken to have the same names and kinds there as in Python."""

import datetime
import math
import re
import textwrap
from typing import Any

import numpy as np
import pandas as pd

from ..formula.nodes import Node, constant
from ..formula.operators import CONDITIONS
from ..sources.columns import is_long
from .methods import method_of
from .script import Code, Script, Type, comment

_PHRASES = {
    "assign": "{0} <- {1}",
    "**": "^",
    "//": " %/% ",
    "%": " %% ",
    "not": "!{0}",
    "float": "as.numeric({0})",
    "among": "({0} %in% {1})",
    "plain text": "as.character({0})",
    "as text": "as.character({0})",
    "as factor": "factor({0})",
    "date in days": 'as.numeric(difftime({0}, {1}, units = "days"))',
    "duration in days": 'as.numeric({0}, units = "days")',
    "poly": "poly({0}, {1})",
    "raw poly": "poly({0}, {1}, raw = TRUE)",
    "bs": "splines::bs({0}, knots = {1}, Boundary.knots = c({2}, {3}), degree = {4})",
    "ns": "splines::ns({0}, knots = {1}, Boundary.knots = c({2}, {3}))",
    "clip": "pmin(pmax({0}, {1}), {2})",
    "fill": "fill({0}, {1}, marked = {2})",
    "fill levels": "replace({0}, is.na({0}), {1})",
    "lump levels": "replace({0}, is.na({0}) & !is.na({2}), {1})",
    "replace": "gsub({1}, {2}, {0}, perl = TRUE)",
    "parse numbers": "suppressWarnings(as.numeric({0}))",
    "parse dates": 'as.POSIXct({0}, format = {1}, tz = "UTC")',
    "parse instants": 'as.POSIXct({0}, format = "%Y-%m-%d %H:%M:%OS", tz = "UTC")',
    "look up": "{2}[match({0}, {1})]",
    "keep": "df <- df[which({0}), , drop = FALSE]",
    "unknown unless": "ifelse({1}, {0}, NA)",
    "finite": "is.finite({0})",
    "not missing": "complete.cases({0})",
    "blank as missing": 'replace({0}, !grepl("(*UCP)\\\\S", {0}, perl = TRUE), NA)',
    "fences": "df <- df[{0} >= {1} & {0} <= {2}, , drop = FALSE]  # the fences for outliers",
    "sort": 'in_order <- order({0}, method = "radix")\ndf <- df[in_order, , drop = FALSE]',
    "matrix": "error_cov <- as.matrix(error_cov)",
    "submatrix": "error_cov <- error_cov[{0}, {0}]",
    "row numbers": "seq_len(nrow(df))",
    "row steps": "(seq_len(nrow(df)) - 1)",
    "steps": "step <- round(({0} - min({0})) / {1})  # each row's place in time",
    "listed steps": "step <- setdiff(0:{0}, {1})  # the steps of time that have a row",
    "ones": "rep(1, nrow(df))",
    "combination": 'as.numeric(interaction({0}, drop = TRUE, sep = "\\r"))',
    "groups": "match({0}, unique({0}))",
    "intercept": "Intercept = rep(1, nrow(df))",
    "numbers": "matrix(as.numeric({0}), nrow(df), dimnames = list(NULL, {1}))",
    "dummies": "dummies({0}, {1}, baseline = {2})",
    "design": "X <- cbind(\n    {0}\n)\ny <- {1}",
    "drop": "X <- X[, -({0} + 1), drop = FALSE]",
}
_DEFINITIONS = {
    "dummies": """dummies <- function(x, names, baseline) {
  outer(as.integer(factor(x)), setNames(seq_along(names) + baseline, names), "==") * 1
}""",
    "fill": """fill <- function(x, medians, marked) {
  x <- matrix(x, ncol = length(medians))
  gaps <- !is.finite(x[, ncol(x)])
  x[gaps, ] <- rep(medians, each = sum(gaps))
  drop(unname(cbind(x, if (marked) gaps)))
}""",
    "cross": """cross <- function(a, b) {
  i <- rep(seq_len(ncol(a)), ncol(b))
  j <- rep(seq_len(ncol(b)), each = ncol(a))
  matrix(a[, i] * b[, j], nrow(a), dimnames = list(NULL, paste0(colnames(a)[i], ":", colnames(b)[j])))
}""",
}
_RESERVED = {
    "if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE", "NULL", "Inf", "NaN",
    "NA", "NA_integer_", "NA_real_", "NA_complex_", "NA_character_",
}  # fmt: skip
_SAME_NAME = ("log", "log10", "log2", "log1p", "exp", "expm1", "sqrt", "sign", "floor", "trunc")
_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_UFUNCS = {
    **{getattr(np, name): name for name in (*_SAME_NAME, *_CIRCULAR)},
    **{getattr(np, f"arc{name}"): f"a{name}" for name in _CIRCULAR},
    np.abs: "abs", np.fabs: "abs", np.ceil: "ceiling", np.rint: "round", np.arctan2: "atan2", np.minimum: "pmin",
    np.maximum: "pmax", np.isnan: "is.na", np.isfinite: "is.finite",
    np.power: "(function(x, p) x^p)",
    np.square: "(function(x) x^2)", np.cbrt: "(function(x) sign(x) * abs(x)^(1 / 3))",
}  # fmt: skip
# By name and number of arguments, the subject included.
_METHODS = {
    ("isna", 1): "is.na({0})", ("isnull", 1): "is.na({0})", ("notna", 1): "(!is.na({0}))",
    ("notnull", 1): "(!is.na({0}))", ("fillna", 2): "ifelse(is.na({0}), {1}, {0})", ("abs", 1): "abs({0})",
    ("clip", 3): "pmin(pmax({0}, {1}), {2})", ("round", 1): "round({0})",
    ("round", 2): "(round({0} * 10^{1}) / 10^{1})", ("isin", 2): "({0} %in% {1})",
    ("between", 3): "({0} >= {1} & {0} <= {2})", ("np.where", 3): "ifelse({0}, {1}, {2})",
    ("str.lower", 1): "tolower({0})", ("str.upper", 1): "toupper({0})", ("str.strip", 1): "trimws({0})",
    ("str.len", 1): "nchar({0})", ("str.startswith", 2): "startsWith({0}, {1})",
    ("str.endswith", 2): "endsWith({0}, {1})", ("str.contains", 2): "grepl({1}, {0}, perl = TRUE)",
    ("dt.year", 1): "({0}$year + 1900)", ("dt.month", 1): "({0}$mon + 1)", ("dt.day", 1): "{0}$mday",
    ("dt.quarter", 1): "({0}$mon %/% 3 + 1)", ("dt.hour", 1): "{0}$hour", ("dt.dayofyear", 1): "({0}$yday + 1)",
    ("dt.dayofweek", 1): "(({0}$wday + 6) %% 7)", ("dt.weekday", 1): "(({0}$wday + 6) %% 7)",
    ("dt.day_of_week", 1): "(({0}$wday + 6) %% 7)", ("dt.day_of_year", 1): "({0}$yday + 1)",
}  # fmt: skip
_MISSING_AWARE = ("isna", "isnull", "notna", "notnull", "fillna")


class RScript(Script):
    language = "R"
    phrases = _PHRASES
    definitions = _DEFINITIONS

    def text(self) -> str:
        unnamed = {name: source for name, source in self.inputs.items() if not source.isidentifier()}
        notes = "".join(comment(f"{name} must hold Python's {source}") + "\n" for name, source in unnamed.items())
        inputs = {name: name if name in unnamed else _symbol(source) for name, source in self.inputs.items()}
        lines = "\n".join([*self.definitions_used(), *self.lines])
        if alone := re.fullmatch(r"fit( <- lm\([^\n]*data = )df\)", lines):
            return f"{notes}result{alone[1]}{inputs['df']})"
        body = textwrap.indent(f"{lines}\nfit", "  ")
        arguments = ", ".join(f"{name} = {source}" for name, source in inputs.items())
        return f"{notes}result <- with(list({arguments}), {{\n{body}\n}})"

    def literal(self, value: Any) -> str:
        match value:
            case datetime.date() | np.datetime64():
                instant = pd.Timestamp(value)
                text = str(instant.tz_convert(None) if instant.tz else instant).removesuffix(" 00:00:00")
                return f'as.POSIXct("{text}", tz = "UTC")'
            case datetime.timedelta() | np.timedelta64():
                return f'as.difftime({self.literal(pd.Timedelta(value) / pd.Timedelta(days=1))}, units = "days")'
            case np.generic():
                return self.literal(value.item())
            case str() if "\0" not in value:
                escaped = value.replace("\\", "\\\\").replace('"', '\\"')
                return '"' + "".join(c if c.isprintable() else f"\\U{{{ord(c):x}}}" for c in escaped) + '"'
            case bool():
                return str(value).upper()
            case int() | float():
                return "NA" if math.isnan(value) else repr(value).replace("inf", "Inf").removesuffix(".0")
            case list() | tuple() | set() | range():
                return f"c({', '.join(map(self.literal, value))})"
        raise self.refusal(f"{value!r:.40}", "it is a value that only Python has")

    def reference(self, name: str, bare: bool = False) -> str:
        return _symbol(name) if bare else f"df${_symbol(name)}"

    def load(self, raw: Node) -> tuple[str, Type]:
        name = raw.value
        type_ = self.type_of(raw)
        if name not in self.recipe.source.selected:
            raise self.refusal(name, "a data frame in R has no pandas index")
        if is_long(self.recipe.sample[raw]):
            raise self.refusal(name, "R would round its whole numbers")
        if not name.isprintable() or re.search(r"[`\\]|^(\.*|\.\.\d+)$", name):  # beyond backticks
            name = self.fresh_name(name)
            self.assign(name, f"df[[which(names(df) == {self.literal(raw.value)})]]")
        if type_ == "date":
            self.assign(name, f'as.POSIXct({self.reference(name)}, tz = "UTC")')
        return name, _in_r(type_)

    def function(self, node: Node) -> str:
        if node.value not in _UFUNCS:
            raise self.refusal(node.text, f"R has no counterpart of {node.value.__name__}")
        return _UFUNCS[node.value]

    def foreign(self, node: Node) -> Code:
        name, arguments, keywords = method_of(node)
        if keywords or (name, len(arguments)) not in _METHODS or not self._agrees(name, arguments[0], node.guarded):
            raise self.refusal(node.text, "it runs Python code that has no counterpart there")
        subject, *others = arguments
        texts = [self._calendar(subject) if name.startswith("dt.") else self._argument(subject)]
        for other in others:
            if other.kind == "constant" and name in ("between", "fillna", "clip"):
                other = constant(self.comparable(subject, other.value))
            texts.append(self._argument(other))
        return Code(_METHODS[name, len(arguments)].format(*texts), _in_r(self.type_of(node)))

    def _agrees(self, name: str, subject: Node, guarded: frozenset[str]) -> bool:
        """R's version must treat these values as pandas does."""
        type_ = self.type_of(subject)
        if name in _MISSING_AWARE:  # a comparison with a missing value is false in pandas, and missing in R
            plain = all(n.kind in ("column", "constant", "function") or _is_arithmetic(n) for n in subject.walk())
            return plain and (name != "fillna" or type_ not in ("date", "duration"))
        if name == "np.where" and not any(inner.handles_gaps for inner in subject.walk()):
            return not any(column.value in guarded and self.recipe.may_lack(column) for column in subject.columns)
        if name == "between":
            return type_ != "text"
        return type_ == "date" if name.startswith("dt.") else type_ not in ("date", "duration")

    def _argument(self, node: Node) -> str:
        value = self.value(node)
        return self.say("plain text", value) if value.type == "text" else str(value)

    def _calendar(self, node: Node) -> str:
        zone = str(self.zone(node) or "UTC")
        if not re.fullmatch(r"UTC|\w+(/[\w+-]+)+", zone):
            raise self.refusal(node.text, f"R does not know the time zone {zone}")
        return f'as.POSIXlt(.POSIXct({self.value(node)}, tz = "{zone}"))'

    def categories(self, node: Node) -> str | None:
        levels = self.model.survey.levels[node]
        value = self.value(node)
        if value.type != "text":
            base = levels.labels.sort_values().get_loc(levels.labels[0])
            return f"relevel(factor({value.text}), ref = {base + 1})" if base else None
        if not self.recipe.sample[node].declared and _sorted_in_any_locale(levels.texts):
            return None
        booleans = {} if levels.labels.inferred_type == "string" else {"True": "TRUE", "False": "FALSE"}
        texts = [booleans.get(text, text) for text in levels.texts]
        return f"factor(as.character({value}), levels = {self.literal(texts)})"


def _symbol(name: str) -> str:
    plain = re.fullmatch(r"[^\W\d_][\w.]*", name) and name.replace(".", "_").isidentifier()
    return name if plain and name not in _RESERVED else f"`{name}`"


def _is_arithmetic(node: Node) -> bool:
    return node.kind == "operator" and node.value not in CONDITIONS


def _in_r(type_: Type) -> Type:
    """R reads whole numbers as 32-bit integers, even where pandas holds them as floats."""
    return "int" if type_ in ("float", "other number") else type_


def _sorted_in_any_locale(texts: list[str]) -> bool:
    folded = [text.lower() for text in texts]
    return all(re.fullmatch("[a-z][a-z0-9]*", text) for text in folded) and (
        texts == sorted(texts) and folded == sorted(set(folded))
    )
