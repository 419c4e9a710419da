"""How pandas, NumPy and patsy spell things."""

import builtins
import datetime
import keyword
import math
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from ..formula.nodes import OPAQUE, Node
from ..sources.columns import Coded, kind_of
from .script import Code, Script, Type

_PHRASES = {
    "=": "=",
    "not": "~{0}",
    "float": "{0}.astype(float)",
    "among": "{0}.isin({1})",
    "plain text": "{0}.astype(object)",
    "as text": "{0}.astype(str)",
    "as factor": "C({0})",
    "date in days": "({0} - {1}) / pd.Timedelta(days=1)",
    "duration in days": "{0} / pd.Timedelta(days=1)",
    "center": "({0} - {0}.mean())",
    "scale": "(({0} - {0}.mean()) / {0}.std())",
    "center in a formula": "center({1})",
    "scale in a formula": "standardize({1}, ddof=1)",
    "poly": "poly({0}, {1})",
    "raw poly": "np.vander({0}.astype(float), {1} + 1, increasing=True)[:, 1:]",
    "bs": "bs({0}, {1})",
    "bounds": ", lower_bound={0}, upper_bound={1}",
    "replace": "{0}.str.replace({1}, {2}, regex=True)",
    "parse numbers": 'pd.to_numeric({0}, errors="coerce").astype(float)',
    "parse dates": 'pd.to_datetime({0}, format={1}, errors="coerce")',
    "parse any ISO": 'pd.to_datetime({0}, format="ISO8601", errors="coerce", utc=True).dt.tz_convert(None)',
    "parse instants": "pd.to_datetime({0})",
    "look up": "{0}.map(dict(zip({1}, {2})))",
    "df must be": "df is the data as a pandas DataFrame.",
    "keep": "data = {frame}[{0}]",
    "finite": "np.isfinite({0})",
    "not missing": "{0}.notna()",
    "blank as missing": '{0}.mask({0}.astype(str).str.strip() == "")',
    "quartiles": "q1, q3 = {0}.quantile([0.25, 0.75])",
    "between": "data = {frame}[{0}.between({1}, {2})]",
    "sort": 'data = {frame}.iloc[np.argsort({0}.array, kind="stable")]',
    "matrix": "error_cov = np.asarray({0}, float)",
    "row numbers": "np.arange(len({frame}))",
    "ranks": "{0}.rank().astype(int) - 1",
    "submatrix": "used = {0}\nerror_cov = error_cov[np.ix_(used, used)]",
    "spelt dates": 'pd.to_datetime(({0}).astype(int).astype(str), format="%Y%m%d")',
    "days": "[day.toordinal() for day in {0}.date]",
    "months": "12 * {0}.year + {0}.month",
    "weekdays": 'np.busday_count("1970-01-05", list({0}.date))',
    "steps": "clock = np.asarray({0}){1}\nstep = np.rint(clock - clock[0]).astype(int)",
}
_PREAMBLE = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "special": "from scipy import special",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
    "bs": "from patsy import bs",
    "RegressionResults": "from statsmodels.regression.linear_model import RegressionResults, RegressionResultsWrapper",
    "RegularizedResults": "from statsmodels.base.elastic_net import RegularizedResults",
    "S_hac_simple": "from statsmodels.stats.sandwich_covariance import S_hac_simple",
    "poly": '''def poly(x, degree):
    """Orthonormal polynomials, as in R."""
    x = np.asarray(x, float) - np.mean(x)
    columns = [np.full(len(x), len(x) ** -0.5)]
    for _ in range(degree):
        column = x * columns[-1]
        for earlier in columns:
            column = column - (column @ earlier) * earlier
        columns.append(column / np.linalg.norm(column))
    return np.column_stack(columns[1:])''',
    "cross": """def cross(a, b):
    return pd.DataFrame({f"{i}:{j}": a[i] * b[j] for j in b for i in a})""",
}
FORMULA_NAMES = {"C", "I", "Q", "np", "pd", "special", "bs", "center", "standardize"}
"""A column with one of these names would hide it from a formula."""
_OWN_NAMES = {"data", "error_cov", "q1", "q3", "clock", "step", "used", *_PREAMBLE}
_WRITTEN_OUT = (list, tuple, set, dict, range, slice, datetime.date, datetime.timedelta)
_ALWAYS_BOOLEAN = ("isin", "isna", "isnull", "notna", "notnull", "between")


class PythonScript(Script):
    language, phrases, preamble = "Python", _PHRASES, _PREAMBLE
    _own_copy = False  # whether columns can be added to the frame
    _borrowed = frozenset[str]()  # the names used from the notebook

    def literal(self, value: Any) -> str:
        match value:
            case datetime.date() | np.datetime64():
                instant = pd.Timestamp(value)
                return self.fill("pd.Timestamp({0})", self.literal(str(instant).removesuffix(" 00:00:00")))
            case datetime.timedelta() | np.timedelta64():
                return self.fill("pd.Timedelta({0})", self.literal(str(pd.Timedelta(value))))
            case np.generic():
                return self.literal(value.item())
            case str():
                text = repr(str(value))
                return text if '"' in text else f'"{text[1:-1]}"'
            case float() if not math.isfinite(value):
                return self.fill("np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf")
            case None | int() | float():
                return repr(value)
            case slice():
                return f"slice({', '.join(map(self.literal, (value.start, value.stop, value.step)))})"
            case dict():
                return f"{{{', '.join(f'{self.literal(k)}: {self.literal(v)}' for k, v in value.items())}}}"
            case list() | tuple() | set() | range():
                return f"[{', '.join(map(self.literal, value))}]"
        raise self.refusal(type(value).__name__, "such a value has no spelling")

    def reference(self, name: str, bare: bool = False) -> str:
        if not bare:
            return f"{self.frame}[{self.literal(name)}]"
        plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name) and not keyword.iskeyword(name)
        return name if plain and name != "Intercept" else f"Q({name!r})"

    def step(self, phrase: str, *args: Any, **keywords: Any) -> None:
        super().step(phrase, *args, **keywords)
        self._own_copy = False

    def assign(self, name: str, value: str) -> None:
        if not self._own_copy:
            self.write("data = {frame}.copy()")
            self.frame, self._own_copy = "data", True
        self.write("{0} = {1}", self.reference(name), value)

    def load(self, raw: Node) -> tuple[str, Type]:
        name, source = raw.value, self.facts.pandas
        if self.facts.is_row_labels(name):
            self.assign(name, "df.index.to_flat_index()")
            source = None
        elif source is not None and name not in source.labels:
            self.assign(name, f"df.index.get_level_values({self.literal(name)})")
        elif source is not None and not isinstance(source.labels[name], str):
            self.assign(name, f"df.iloc[:, {list(source.labels).index(name)}]")
        conversion = _conversion(None if source is None else source.held[name], self.facts.sample(raw))
        if conversion:
            self.assign(name, self.fill(conversion, self.reference(name)))
        return name, "float" if conversion and kind_of(self.facts.sample(raw)) == "number" else self.type_of(raw)

    def function(self, node: Node) -> str:
        return self._in_library(node.value) or self._unspellable(node)

    def _in_library(self, value: Any) -> str | None:
        name = getattr(value, "__name__", "")
        name = "abs" if value is np.abs else name
        for prefix, module in (("np.", np), ("pd.", pd), ("special.", scipy.special), ("", builtins)):
            if vars(module).get(name) is value:
                return self.fill(prefix) + name
        return None

    def _unspellable(self, node: Node) -> str:
        raise self.refusal(node.text, "the code has no name by which to call it")

    def foreign(self, node: Node) -> Code:
        text, callee = self._opaque(node), node.args[0]
        if node.kind == "call" and callee.kind == "constant":
            # A function may give an array, or a Series with an index of its own.
            text = self.fill("pd.Series({0}).set_axis({frame}.index)", text)
        type_ = self.type_of(node)
        sure = type_ in ("text", "date", "duration") or (callee.kind == "attribute" and callee.value in _ALWAYS_BOOLEAN)
        return Code(text, type_ if sure else "other number")

    def _opaque(self, node: Node) -> str:
        if node.kind == "constant":
            return self._outside(node)
        if node.kind not in OPAQUE:  # foreign code was given plain text and float64
            value = self.value(node)
            if value.type == "text" and self.facts.sample(node).declared:
                return self.say("plain text", value.within())
            numbers = self.type_of(node) in ("float", "int", "other number")
            return (self.as_float(value) if numbers else value).within()
        first, *rest = map(self._opaque, node.args)
        if node.kind == "call":
            rest += [f"{name}={self._opaque(arg)}" for name, arg in node.keywords.items()]
            return f"{first}({', '.join(rest)})"
        return f"{first}.{node.value}" if node.kind == "attribute" else f"{first}[{rest[0]}]"

    def _outside(self, node: Node) -> str:
        """Plain values are written out. Functions and other objects go by their names in the notebook."""
        value, path = node.value, node.text.split(".")
        if value is None or np.isscalar(value) or isinstance(value, _WRITTEN_OUT):
            return self.literal(value)
        if known := self._in_library(value):
            return known
        if path[0] in ("np", "pd"):
            self.fill(f"{path[0]}.")
        elif path[0] in _OWN_NAMES:
            raise self.refusal(node.text, "the code needs that name for itself")
        elif node.text not in self._borrowed:
            self._borrowed |= {node.text}
            self.comment(f"{node.text} comes from your notebook.")
        return node.text if all(map(str.isidentifier, path)) else self._unspellable(node)

    def categories(self, node: Node) -> Code | None:
        labels, value = self.model.survey.levels[node].labels, self.value(node)
        cells = self.facts.sample(node)
        if not cells.declared and labels.is_monotonic_increasing and value.type not in ("date", "duration"):
            return None
        if value.type == "text" and labels.inferred_type != "string":
            value, labels = Code(f"{value}.astype(object).map(str)"), pd.Index([str(label) for label in labels])
        elif value.type == "text" and cells.declared:
            value = Code(self.say("plain text", value))
        elif value.type in ("float", "other number", "bool"):
            value, labels = self.as_float(value), labels.astype(float)
        return Code(self.fill("pd.Categorical({0}, {1})", value, self.literal(labels.tolist())), "text")

    def calendar(self, node: Node, dates: Code) -> str:
        return f"{dates.within()}.dt"


def _conversion(stored: pd.Series | None, cells: Any) -> str | None:
    """A template that gives a column the NumPy type that the fit saw. How other libraries store it is not known."""
    dtype = None if stored is None else stored.dtype
    objects = pd.api.types.is_object_dtype(dtype)
    if isinstance(cells, Coded):
        if cells.declared:
            return None
        if objects:
            return None if pd.api.types.infer_dtype(stored) == "string" else '{0}.map(str, na_action="ignore")'
        return "{0}.astype(object)" if stored is None or getattr(dtype, "na_value", None) is pd.NA else None
    if isinstance(dtype, pd.DatetimeTZDtype) or (isinstance(dtype, np.dtype) and not objects):
        return None
    if kind_of(cells) == "number":
        return '{0}.astype("Float64").astype(float)' if objects else "{0}.astype(float)"
    if kind_of(cells) == "duration":
        return 'pd.to_timedelta({0}.astype(object).map(str), errors="coerce")'
    if isinstance(dtype, pd.PeriodDtype):
        return "{0}.dt.to_timestamp()"
    zoned = ", utc=True" if objects and getattr(cells, "tz", None) else ""
    return f"pd.to_datetime({{0}}.astype(object){zoned})"
