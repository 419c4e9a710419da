"""How pandas, NumPy and patsy spell things."""

import builtins
import datetime
import keyword
import math
import re
import textwrap
import unicodedata
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from ..formula.nodes import OPAQUE, Node
from ..sources.columns import is_long, kind_of
from .script import Code, Script, Type

_PHRASES = {
    "assign": "{0} = {1}",
    "not": "~{0}",
    "float": "{0}.astype(float)",
    "among": "{0}.isin({1})",
    "plain text": "{0}.astype(object)",
    "as text": "{0}.astype(str)",
    "as factor": "C({0})",
    "date in days": "({0} - {1}) / pd.Timedelta(days=1)",
    "duration in days": "{0} / pd.Timedelta(days=1)",
    "poly": "poly({0}, {1})",
    "raw poly": "np.vander({0}.astype(float), {1} + 1, increasing=True)[:, 1:]",
    "bs": "bs({0}, knots={1}, lower_bound={2}, upper_bound={3}, degree={4})",
    "ns": "ns({0}, {1}, {2}, {3})",
    "clip": "np.clip({0}, {1}, {2})",
    "fill": "fill({0}, {1}, marked={2})",
    "fill levels": "{0}.astype(object).fillna({1})",
    "lump levels": "{0}.astype(object).fillna({1}).where({2}.notna())",
    "replace": "{0}.str.replace({1}, {2}, regex=True)",
    "parse numbers": 'pd.to_numeric({0}, errors="coerce").astype(float)',
    "parse dates": 'pd.to_datetime({0}, format={1}, errors="coerce")',
    "parse any ISO": 'pd.to_datetime({0}, format="ISO8601", errors="coerce", utc=True).dt.tz_convert(None)',
    "parse instants": "pd.to_datetime({0})",
    "look up": "{0}.map(pd.Series({2}, {1}))",
    "keep": "df = df[{0}]",
    "unknown unless": '{0}.astype("boolean").where({1})',
    "finite": "np.isfinite({0})",
    "not missing": "{0}.notna()",
    "blank as missing": '{0}.mask({0}.astype(str).str.strip() == "")',
    "fences": "df = df[{0}.between({1}, {2})]  # the fences for outliers",
    "sort": 'in_order = np.argsort({0}.array, kind="stable")\ndf = df.iloc[in_order]',
    "matrix": "error_cov = np.asarray(error_cov, float)",
    "submatrix": "error_cov = error_cov[np.ix_({0}, {0})]",
    "row numbers": "np.arange(len(df))",
    "row steps": "np.arange(len(df))",
    "steps": "step = np.rint(({0} - {0}.min()) / {1}).to_numpy(int)  # each row's place in time",
    "listed steps": "step = np.delete(np.arange({0} + 1), {1})  # the steps of time that have a row",
    "ones": "None",
    "combination": "df.groupby([{0}]).ngroup()",
    "groups": "pd.factorize({0})[0]",
    "intercept": 'pd.Series(1.0, df.index, name="Intercept")',
    "numbers": "pd.DataFrame(np.asarray({0}, float), df.index, {1})",
    "dummies": "pd.get_dummies({0}, drop_first={2}, dtype=float).set_axis({1}, axis=1)",
    "design": "X = pd.concat([\n    {0},\n], axis=1)\ny = {1}",
    "drop": "X = X.iloc[:, np.delete(np.arange(X.shape[1]), {0})]",
}
_DEFINITIONS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
    # Patsy would take the notebook's own C, I or Q before its own.
    **{name: f"from patsy.builtins import {name}" for name in ("C", "I", "Q", "bs")},
    "special": "from scipy import special",
    "elastic_net": "from statsmodels.base import elastic_net",
    "linear_model": "from statsmodels.regression import linear_model",
    "sandwich_covariance": "from statsmodels.stats import sandwich_covariance",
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
    "ns": '''def ns(x, knots, least, greatest):
    """Natural splines, as in R."""
    from scipy.interpolate import BSpline

    splines = BSpline([least] * 4 + knots + [greatest] * 4, np.eye(len(knots) + 4)[:, 1:], 3)
    inside = np.clip(np.asarray(x, float), least, greatest)
    columns = splines(inside) + splines(inside, nu=1) * np.asarray(x - inside)[:, None]
    return columns @ np.linalg.qr(splines([least, greatest], nu=2).T, "complete")[0][:, 2:]''',
    "fill": """def fill(x, medians, marked):
    x = np.asarray(x, float).reshape(len(x), -1)
    gaps = ~np.isfinite(x[:, -1:])
    return np.hstack([np.where(gaps, medians, x), gaps][: 1 + marked]).squeeze()""",
    "cross": """def cross(a, b):
    return pd.DataFrame({f"{i}:{j}": a[i] * b[j] for j in b for i in a})""",
}
_WRITTEN_OUT = (list, tuple, set, dict, range, slice, datetime.date, datetime.timedelta)
_ALWAYS_BOOLEAN = ("isin", "isna", "isnull", "notna", "notnull", "between")


class PythonScript(Script):
    language = "Python"
    phrases = _PHRASES
    definitions = _DEFINITIONS

    def text(self) -> str:
        """Defaults are evaluated before `result` is bound, so the user's objects may have any names."""
        frame = self.recipe.source.to_pandas
        files = self.recipe.source.keys_by_file
        if files and not (len(files) == 1 and PurePath(*files).name in self.inputs["df"]):
            del self.inputs["df"]  # pandas takes no glob, and reads a folder in another order and with other types
            frame = f"pd.concat(pd.read_parquet(path).assign(**keys) for path, keys in {self.literal(files)}.items())"
        # A formula of plain columns can read even a dict as it is.
        if frame or re.search(r"df\[|\(df|\bI\(", "\n".join(self.lines)):
            self.lines.insert(0, f"df = {frame or 'pd.DataFrame(df).copy()'}")
        body = re.sub(r"(?m)^fit = (.*)\nreturn fit\Z", r"return \1", "\n".join([*self.lines, "return fit"]))
        body = textwrap.indent("\n".join([*self.definitions_used(), "", body]), "    ")
        arguments = ", ".join(f"{name}={source}" for name, source in self.inputs.items())
        return f"def result({arguments}):  # a function, to keep its names out of yours\n{body}\n\nresult = result()"

    def literal(self, value: Any) -> str:
        match value:
            case datetime.date() | np.datetime64():
                return f'pd.Timestamp("{str(pd.Timestamp(value)).removesuffix(" 00:00:00")}")'
            case datetime.timedelta() | np.timedelta64():
                return f'pd.Timedelta("{pd.Timedelta(value)}")'
            case np.generic():
                return self.literal(value.item())
            case str():
                text = repr(str(value))
                return text if '"' in text else f'"{text[1:-1]}"'
            case float() if not math.isfinite(value):
                return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
            case Decimal():
                return str(value)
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
            return f"df[{self.literal(name)}]"
        plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name) and not keyword.iskeyword(name)
        return name if plain and name != "Intercept" else f"Q({name!r})"

    def load(self, raw: Node) -> tuple[str, Type]:
        recipe = self.recipe
        name = raw.value
        if name not in recipe.source.selected:
            self.assign(name, recipe.source.labels_in_pandas)
        elif name in recipe.source.index_names:
            self.assign(name, f"df.index.get_level_values({self.literal(name)})")
        cells = recipe.sample[raw]
        conversion = _conversion(recipe.source.in_pandas(name), cells)
        if conversion and is_long(cells) and cells.dtype != object:
            if recipe.may_lack(raw):
                raise self.refusal(name, "its whole numbers have gaps, and are too long for floats")
            conversion = f'{{0}}.astype("{cells.dtype.kind}8")'
        if conversion:
            self.assign(name, conversion.format(self.reference(name)))
        return name, "float" if conversion.endswith("(float)") else self.type_of(raw)

    def function(self, node: Node) -> str:
        if name := _in_library(node.value):
            return name
        raise self.refusal(node.text, "the code has no name by which to call it")

    def foreign(self, node: Node) -> Code:
        text = self._opaque(node)
        callee = node.args[0]
        if node.kind == "call" and callee.kind == "constant":
            text = f"pd.Series({text}).set_axis(df.index)"  # it may be an array, or have an index of its own
        type_ = self.type_of(node)
        sure = type_ in ("text", "date", "duration") or (callee.kind == "attribute" and callee.value in _ALWAYS_BOOLEAN)
        return Code(text, type_ if sure else "other number")

    def _opaque(self, node: Node) -> str:
        if node.kind == "constant":
            return self._outside(node)
        if node.kind not in OPAQUE:  # foreign code was given plain text and float64
            value = self.value(node)
            if value.type == "text" and self.recipe.sample[node].declared:
                return self.say("plain text", value)
            numbers = self.type_of(node) in ("float", "int", "other number")
            return str(self.as_float(value) if numbers else value)
        first, *rest = map(self._opaque, node.args)
        if node.kind == "call":
            rest += [f"{name}={self._opaque(arg)}" for name, arg in node.keywords.items()]
            return f"{first}({', '.join(rest)})"
        return f"{first}.{node.value}" if node.kind == "attribute" else f"{first}[{rest[0]}]"

    def _outside(self, node: Node) -> str:
        """Plain values are written out. Functions and other objects are passed in from the notebook."""
        if node.value is None or np.isscalar(node.value) or isinstance(node.value, _WRITTEN_OUT):
            return self.literal(node.value)
        if _in_library(node.value) or not all(map(str.isidentifier, node.text.split("."))):
            return self.function(node)
        if node.text.startswith(("np.", "pd.")):
            return node.text
        owner = node.text.split(".")[0]
        self.inputs[f"your_{owner}"] = owner
        return f"your_{node.text}"

    def categories(self, node: Node) -> str | None:
        labels = self.model.survey.levels[node].labels
        value = self.value(node)
        declared = getattr(self.recipe.sample[node], "declared", False)
        if not declared and labels.is_monotonic_increasing and value.type not in ("date", "duration"):
            return None
        if value.type == "text":
            return f"pd.Categorical({value}.astype(object).map(str), {self.literal([str(label) for label in labels])})"
        if value.type in ("float", "other number", "bool"):
            return f"pd.Categorical({self.as_float(value)}, {self.literal(labels.astype(float).tolist())})"
        return f"pd.Categorical({value}, {self.literal(labels.tolist())})"


def _in_library(value: Any) -> str | None:
    name = "abs" if value is np.abs else getattr(value, "__name__", "")
    libraries = {"np.": np, "pd.": pd, "special.": scipy.special, "": builtins}
    return next((prefix + name for prefix, module in libraries.items() if vars(module).get(name) is value), None)


def _conversion(stored: pd.Series | None, cells: Any) -> str:
    """A template that gives a column the NumPy type that the fit saw. How other libraries store it is not known."""
    dtype = None if stored is None else stored.dtype
    objects = pd.api.types.is_object_dtype(dtype)
    match kind_of(cells):
        case "text" if objects:
            return "" if pd.api.types.infer_dtype(stored) == "string" else '{0}.map(str, na_action="ignore")'
        case "text":
            plain = cells.declared or getattr(dtype, "na_value", pd.NA) is not pd.NA
            return "" if plain else "{0}.astype(object)"
        case _ if isinstance(dtype, np.dtype | pd.DatetimeTZDtype) and not objects:
            return ""
        case "number" if cells.dtype.kind == "f" and cells.dtype.itemsize == 4:  # 0.1 is then compared as float32
            return '{0}.astype("float32")'
        case "number":
            return '{0}.astype("Float64").astype(float)' if objects or stored is None else "{0}.astype(float)"
        case "duration":
            return 'pd.to_timedelta({0}.astype(object).map(str), errors="coerce")'
    if isinstance(dtype, pd.PeriodDtype):
        return "{0}.dt.to_timestamp()"
    return "pd.to_datetime({0}.astype(object)" + (", utc=True)" if objects and cells.tz else ")")
