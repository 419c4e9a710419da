"""Run pandas' or the user's own code on columns, and refuse it where a row's value depends on other rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..sources.base import SourceError
from ..sources.columns import Coded, Column, as_floats, as_series, from_series, missing
from ..sources.raw_rows import INDEX
from ..summaries import Array
from ..wording import code
from .nodes import OPAQUE, Node

_SUMMARIES = {"mean", "median", "std", "var", "sum", "min", "max", "quantile", "count", "size", "nunique"}
_ACROSS_ROWS = {
    "shift", "diff", "pct_change", "rank", "duplicated", "ffill", "bfill", "interpolate",
    "cummax", "cummin", "cumsum", "cumprod", "rolling", "expanding", "ewm", "groupby",
}  # fmt: skip
_IN_PANDAS = {"and": "&", "or": "|", "not": "~", "negative": "-", "positive": "+"}


class _Trial(NamedTuple):
    """What foreign code gave for a few rows of a block."""

    given: list[pd.Series]  # by leaf
    result: pd.Series
    block_rows: int

    def repeats(self, node: Node) -> bool:
        given = {leaf: series.copy() for leaf, series in zip(dict.fromkeys(_leaves(node)), self.given, strict=True)}
        try:
            return _same(self.result, pd.Series(_run(node, given)))
        except Exception:  # the user's own code
            return False


def refuse_known_methods(node: Node) -> None:
    """Some methods look across rows whatever the data, although a trial on a few rows might not show it."""
    methods = [inner for inner in node.walk() if inner.kind == "attribute" and not _is_accessor(inner.args[0])]
    for method in methods:
        if method.value in _ACROSS_ROWS:
            raise _depends_on_other_rows(_whole_chain(method, node))
        if method.value in _SUMMARIES:
            raise _summarises(_whole_chain(method, node))


def _is_accessor(node: Node) -> bool:
    return node.kind == "attribute" and node.value in ("str", "dt")


def _whole_chain(method: Node, root: Node) -> Node:
    """All of `x.rolling(3).mean()`, given its `x.rolling`."""
    for node in root.walk():
        if node.kind in OPAQUE and node.args[0] is method:
            method = node
    return method


def evaluate(node: Node, value_of: Callable[[Node], Column]) -> Column:
    """Foreign code is trusted only while a few rows on their own get the values that they get together.

    It must also still give what it gave before, since not all that it reads can be frozen.
    """
    if not all(trial.repeats(node) for trial in node.trials):
        message = f"{code(node.text)} no longer gives the values of the fit: something that it reads has changed."
        raise SourceError(message, "Restore that, or fit again.")
    columns = {leaf: value_of(leaf) for leaf in _leaves(node)}
    whole = {leaf: as_series(cells) for leaf, cells in columns.items()}
    rows = len(next(iter(whole.values())))
    result = _run(node, {leaf: series.copy() for leaf, series in whole.items()})
    if callable(result):
        raise NormeqError(f"{code(node.text)} is a method.", f"Write {node.text}() to call it.", node.place)
    if np.ndim(result) > 1:
        raise NormeqError(f"{code(node.text)} makes several columns.", "Write a term for each.", node.place)
    if np.shape(result) != (rows,):
        raise _summarises(node) if np.isscalar(result) else _depends_on_other_rows(node)
    together = pd.Series(result).reset_index(drop=True)
    unusual = [row for leaf, cells in columns.items() for row in _unusual_rows(cells, whole[leaf])]

    def trial_on(chosen: list[int]) -> _Trial:
        given = [series.iloc[chosen].reset_index(drop=True) for series in whole.values()]
        return _Trial(given, together.iloc[chosen], rows)

    spread = trial_on([rows - 1, rows // 2, *unusual, rows // 3, 0])
    if not all(trial.repeats(node) for trial in [spread, *(trial_on([row]) for row in dict.fromkeys(unusual))]):
        raise _depends_on_other_rows(node)
    if not node.trials or rows > 2 * node.trials[-1].block_rows:  # a much larger block reaches further
        node.trials.append(spread)
    return from_series(together, node.text)


def _leaves(node: Node) -> list[Node]:
    """The columns and expressions that the foreign code is given."""
    if node.kind in OPAQUE:
        return [leaf for child in node.children for leaf in _leaves(child)]
    return [] if node.kind == "constant" else [node]


def _run(node: Node, given: dict[Node, pd.Series]) -> Any:
    if node.kind not in OPAQUE:
        return node.value if node.kind == "constant" else given[node]
    first, *rest = (_run(arg, given) for arg in node.args)
    if node.kind != "call":
        return getattr(first, node.value) if node.kind == "attribute" else first[rest[0]]
    result = first(*rest, **{name: _run(arg, given) for name, arg in node.keywords.items()})
    if np.isscalar(result):
        raise _summarises(node)
    return result


def _unusual_rows(cells: Column, series: pd.Series) -> list[int]:
    """Where filling, capping or lumping would show: a gap, and the extremes or the commonest and rarest labels."""
    absent = missing(cells)
    gap = [] if absent is None else [int(absent.argmax())]
    present: Array = np.arange(len(cells)) if absent is None else np.flatnonzero(~absent)
    if not len(present):
        return gap
    sizes = cells.spread(cells.label_counts(), 0) if isinstance(cells, Coded) else series.array
    return [*gap, int(present[sizes[present].argmin()]), int(present[sizes[present].argmax()])]


def _same(first: pd.Series, second: pd.Series) -> bool:
    if len(first) != len(second):
        return False
    if first.dtype.kind in "fiub" and second.dtype.kind in "fiub":
        return bool(np.allclose(as_floats(first.array), as_floats(second.array), rtol=1e-12, atol=0, equal_nan=True))
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    return all(pd.isna(a) and pd.isna(b) if pd.isna(a) or pd.isna(b) else a == b for a, b in pairs)


def _in_pandas(node: Node) -> str:
    """The same expression as Python, on a frame called df."""
    parts = list(map(_in_pandas, node.args))
    match node.kind:
        case "column" if node.value == INDEX:
            return "df.get('index', df.index.to_series())"
        case "column":  # a name such as 2020 may stand for a label that is not text
            return f"df[{node.value!r}]" if node.value[:1].isalpha() else f"df.rename(columns=str)[{node.value!r}]"
        case "attribute":
            return f"{parts[0]}.{node.value}"
        case "item":
            return f"{parts[0]}[{node.args[1].text}]"
        case "call":
            keywords = [f"{name}={_in_pandas(value)}" for name, value in node.keywords.items()]
            return f"{parts[0]}({', '.join([*parts[1:], *keywords])})"
        case "function":
            return f"np.{node.value.__name__}({', '.join(parts)})"
        case "operator" if node.value in ("in", "not in"):
            return f"({'~' * (node.value != 'in')}{parts[0]}.isin({parts[1]}))"
        case "operator":
            sign = _IN_PANDAS.get(node.value, node.value)
            return f"({sign}{parts[0]})" if len(parts) == 1 else "(" + f" {sign} ".join(parts) + ")"
    return node.text


def _refusal(node: Node, remedy: str) -> NormeqError:
    name = node.columns[0].text if node.columns else "x"
    return NormeqError(
        f"{code(node.text)} depends on other rows, and a row's value must come from that row alone.",
        f"To centre or standardise, write center({name}) or scale({name}), which remember what they learn.\n{remedy}",
        node.place,
    )


def _summarises(node: Node) -> NormeqError:
    return _refusal(node, f"Otherwise compute it first, and use its name here: value = {_in_pandas(node)}")


def _depends_on_other_rows(node: Node) -> NormeqError:
    return _refusal(node, f"Otherwise add it as a column first: df['derived'] = {_in_pandas(node)}")
