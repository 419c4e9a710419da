"""How R spells things. Columns are taken to have the same names and kinds there as in Python."""

import datetime
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from ..formula.nodes import Node, constant
from ..formula.operators import CONDITIONS
from .script import Code, Script, Type

_PHRASES = {
    "=": " = ",
    "**": "^",
    "//": " %/% ",
    "%": " %% ",
    "not": "!{0}",
    "float": "as.numeric({1})",
    "among": "({0} %in% {1})",
    "plain text": "as.character({0})",
    "as text": "as.character({0})",
    "as factor": "factor({0})",
    "date in days": 'as.numeric(difftime({0}, {1}, units = "days"))',
    "duration in days": 'as.numeric({1}, units = "days")',
    "center": "({0} - mean({1}))",
    "scale": "scale({1})[, 1]",
    "center in a formula": "scale({1}, scale = FALSE)",
    "scale in a formula": "scale({1})",
    "poly": "poly({0}, {1})",
    "raw poly": "poly({0}, {1}, raw = TRUE)",
    "bs": "bs({0}, {1})",
    "bounds": ", Boundary.knots = c({0}, {1})",
    "replace": "gsub({1}, {2}, {0}, perl = TRUE)",
    "parse numbers": "suppressWarnings(as.numeric({0}))",
    "parse dates": 'as.POSIXct({0}, format = {1}, tz = "UTC")',
    "parse instants": 'as.POSIXct({0}, format = "%Y-%m-%d %H:%M:%OS", tz = "UTC")',
    "look up": "{2}[match({0}, {1})]",
    "df must be": "df is the data as a data frame.",
    "keep": "data <- {frame}[which({0}), , drop = FALSE]",
    "finite": "is.finite({0})",
    "not missing": "!is.na({0})",
    "blank as missing": 'replace({0}, !grepl("(*UCP)\\\\S", {0}, perl = TRUE), NA)',
    "quartiles": "q1 <- quantile({0}, 0.25)\nq3 <- quantile({0}, 0.75)",
    "between": "data <- {frame}[{0} >= {1} & {0} <= {2}, , drop = FALSE]",
    "sort": "data <- {frame}[order({0}), , drop = FALSE]",
    "matrix": "error_cov <- as.matrix({0})",
    "row numbers": "seq_len(nrow({frame}))",
    "ranks": "rank({0})",
    "submatrix": "used <- {0}\nerror_cov <- error_cov[used, used]",
    "spelt dates": 'as.POSIXct(sprintf("%.0f", {0}), format = "%Y%m%d", tz = "UTC")',
    "days": "as.Date({0})",
    "months": "12 * {0}$year + {0}$mon",
    "weekdays": "5 * ((as.numeric(as.Date({0})) + 3) %/% 7) + {0}$wday",
    "steps": "clock <- as.numeric({0}){1}\nstep <- round(clock - clock[1])",
}
_PREAMBLE = {
    "bs": "library(splines)",
    "coeftest": "library(lmtest)",
    **dict.fromkeys(("vcovHC", "vcovCL", "NeweyWest", "estfun"), "library(sandwich)"),
    "dummies": """dummies <- function(x, name) {
  x <- as.factor(x)
  matrix(diag(nlevels(x))[x, ], length(x), dimnames = list(NULL, paste0(name, levels(x))))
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
_NUMPY_FUNCTIONS = ((np.where, "np.where"), (np.clip, "clip"), (np.round, "round"))
_MISSING_AWARE = ("isna", "isnull", "notna", "notnull", "fillna")


class RScript(Script):
    language, phrases, preamble = "R", _PHRASES, _PREAMBLE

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
        plain = re.fullmatch(r"[^\W\d_][\w.]*", name) and name.replace(".", "_").isidentifier()
        symbol = name if plain and name not in _RESERVED else f"`{name}`"
        return symbol if bare else f"{self.frame}${symbol}"

    def assign(self, name: str, value: str) -> None:
        if self.frame == "df":
            self.write("data <- df")
            self.frame = "data"
        self.write("{0} <- {1}", self.reference(name), value)

    def load(self, raw: Node) -> tuple[str, Type]:
        name, type_ = raw.value, self.type_of(raw)
        if self.facts.is_row_labels(name):
            raise self.refusal(name, "a data frame in R has no pandas index")
        if not name.isprintable() or re.search(r"[`\\]|^(\.*|\.\.\d+)$", name):  # beyond backticks
            stored, name = name, self.fresh_name(name)
            self.assign(name, f"df[[which(names(df) == {self.literal(stored)})]]")
        if type_ == "date":
            self.assign(name, f'as.POSIXct({self.reference(name)}, tz = "UTC")')
        return name, _in_r(type_)

    @staticmethod
    def _is_whole(node: Node, value: Code) -> bool:
        return value.type == "int"  # constants are doubles

    def function(self, node: Node) -> str:
        if node.value not in _UFUNCS:
            raise self.refusal(node.text, f"R has no counterpart of {node.value.__name__}")
        return _UFUNCS[node.value]

    def foreign(self, node: Node) -> Code:
        name, arguments = _method(node)
        keywords = dict(node.keywords)
        if name == "clip":
            arguments = _with_both_bounds(arguments, keywords)
        if keywords or (name, len(arguments)) not in _METHODS or not self._agrees(name, arguments[0]):
            raise self.refusal(node.text, "it runs Python code that has no counterpart there")
        subject, *others = arguments
        texts = [self.calendar(subject, self.value(subject)) if name.startswith("dt.") else self._argument(subject)]
        for other in others:
            if other.kind == "constant" and name in ("between", "fillna", "clip"):
                other = constant(self.comparable(subject, other.value))
            texts.append(self._argument(other))
        return Code(self.fill(_METHODS[name, len(arguments)], *texts), _in_r(self.type_of(node)))

    def _agrees(self, name: str, subject: Node) -> bool:
        """R's version must treat these values as pandas does."""
        type_ = self.type_of(subject)
        if name in _MISSING_AWARE:  # a comparison with a missing value is false in pandas, and missing in R
            plain = all(n.kind in ("column", "constant", "function") or _is_arithmetic(n) for n in subject.walk())
            return plain and (name != "fillna" or type_ not in ("date", "duration"))
        if name == "between":
            return type_ != "text"
        return type_ == "date" if name.startswith("dt.") else type_ not in ("date", "duration")

    def _argument(self, node: Node) -> str:
        value = self.value(node)
        return self.say("plain text", value) if value.type == "text" else value.within()

    def may_be_blank(self, column: Node) -> bool:
        return self.facts.may_lack(column)  # read.csv gives "" for an empty cell

    def categories(self, node: Node) -> Code | None:
        levels, value = self.model.survey.levels[node], self.value(node)
        if value.type == "text":
            texts = [str(label) for label in levels.labels]
            if not self.facts.sample(node).declared and _sorted_in_any_locale(texts):
                return None
            if levels.labels.inferred_type != "string":
                texts = [text.upper() if text in ("True", "False") else text for text in levels.texts]
            return Code(f"factor(as.character({value}), levels = {self.literal(texts)})", "text")
        base = levels.labels.sort_values().get_loc(levels.labels[0])
        return Code(f"relevel(factor({value}), ref = {base + 1})", "text") if base else None

    def calendar(self, node: Node, dates: Code) -> str:
        zone = str(self.zone(node) or "UTC")
        if not re.fullmatch(r"UTC|\w+(/[\w+-]+)+", zone):
            raise self.refusal(node.text, f"R does not know the time zone {zone}")
        return f'as.POSIXlt(.POSIXct({dates}, tz = "{zone}"))'


def _is_arithmetic(node: Node) -> bool:
    return node.kind == "operator" and node.value not in CONDITIONS


def _in_r(type_: Type) -> Type:
    """R reads whole numbers as 32-bit integers, even where pandas holds them as floats."""
    return "int" if type_ in ("float", "other number") else type_


def _method(node: Node) -> tuple[str, list[Node]]:
    """The name of a pandas method or NumPy function, and its arguments from the subject on."""
    callee, *arguments = node.args if node.kind == "call" else (node,)
    if callee.kind == "constant":
        return next((name for function, name in _NUMPY_FUNCTIONS if function is callee.value), ""), arguments
    if callee.kind != "attribute":
        return "", arguments
    owner = callee.args[0]
    if owner.kind == "attribute" and owner.value in ("str", "dt"):
        return f"{owner.value}.{callee.value}", [owner.args[0], *arguments]
    return callee.value, [owner, *arguments]


def _with_both_bounds(arguments: list[Node], keywords: dict[str, Node]) -> list[Node]:
    """The arguments of `clip` by position. Takes its bounds out of the keywords."""
    subject, *given = arguments
    given += [keywords.pop(name, constant(None)) for name in ("lower", "upper")[len(given) :]]
    limits = zip(given, (-math.inf, math.inf), strict=False)
    return [subject, *(constant(limit) if bound == constant(None) else bound for bound, limit in limits)]


def _sorted_in_any_locale(texts: list[str]) -> bool:
    folded = [text.lower() for text in texts]
    return all(re.fullmatch("[a-z][a-z0-9]*", text) for text in folded) and (
        texts == sorted(texts) and folded == sorted(set(folded))
    )
