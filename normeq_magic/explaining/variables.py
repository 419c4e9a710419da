"""The variables that a model's terms are made of, and the values worth setting them to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..design.layout import Span
from ..design.levels import Seen, level_text
from ..design.selection import Rows
from ..errors import NormeqError, did_you_mean
from ..formula.nodes import Node
from ..formula.operators import CONDITIONS, as_date
from ..model.fitted import Model
from ..sources.columns import Coded, Column, as_series, from_series, kind_of, missing
from ..sources.raw_rows import INDEX
from ..summaries import Array
from ..wording import code, names

FEW_VALUES = 12  # a number with no more is shown at each of them


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    nodes: tuple[Node, ...]  # all that stand for it: a column may be read in several ways
    levels: pd.Index | None = None  # of a factor, the baseline first
    pooled: tuple[Node, ...] = ()  # what to set for a value that is no level, since `lump` may take it in

    def values_in(self, rows: Rows) -> pd.Series:
        typed = (rows.values.single(node) for node in self.nodes)
        cells = min(typed, key=lambda cells: isinstance(cells, Coded))
        cells = cells if rows.kept is None else cells[rows.kept]
        return as_series(cells if (gaps := missing(cells)) is None else cells[~gaps])

    def settings(self, value: Any, like: Rows) -> dict[Node, Column]:
        """One row of each of its nodes, with this value."""
        nodes = self.pooled if self.levels is not None and self.pooled and value not in self.levels else self.nodes
        return {node: self._cell(value, like.values.single(node)) for node in nodes}

    def _cell(self, value: Any, like: Column) -> Column:
        try:
            match kind_of(like):
                case "text" if like.declared and value in like.labels:
                    return Coded(np.array([like.labels.get_loc(value)]), like.labels, declared=True)
                case "text":
                    return Coded(np.zeros(1, int), pd.Index([value]))
                case "date":
                    return from_series(pd.Series([as_date(value, like.tz)]), self.name)
                case "duration":
                    return from_series(pd.Series([pd.to_timedelta(value)]), self.name)
            if like.dtype == bool and value in (False, True):
                return np.array([value], bool)
            return np.array([value], None if isinstance(value, int) else float)
        except TypeError, ValueError:
            raise NormeqError(f"{code(self.name)} holds {kind_of(like)}s, so it cannot be {value!r}.") from None


def leaves(node: Node) -> list[Node]:
    """What can change by itself: a column, or a lag or difference of one."""
    is_difference = node.value == "-" and node.args[-1].kind == "lag" and node.args[-1].args == node.args[:1]
    if node.kind in ("column", "lag") or (node.kind == "operator" and is_difference):
        return [node]
    return [leaf for child in node.children for leaf in leaves(child)]


def holds(span: Span, nodes: Iterable[Node]) -> bool:
    return not {own for component in span.term for own in (component, *leaves(component))}.isdisjoint(nodes)


def _wrapped(node: Node) -> Node:
    wraps = node.kind == "category" or (node.kind == "learnt" and node.value in ("fill", "lump"))
    return _wrapped(node.args[0]) if wraps else node


class Variables:
    def __init__(self, model: Model) -> None:
        self.model = model
        levels = model.survey.levels
        components = model.formula.components
        nodes: dict[str, dict[Node, None]] = {}
        for leaf in (leaf for component in components for leaf in leaves(component)):
            nodes.setdefault(leaf.label, {})[leaf] = None
        for leaf in leaves(model.formula.response):  # as in y / x, whose original units move with x
            nodes.get(leaf.label, {})[leaf] = None
        self._inputs = {name: Variable(name, tuple(own)) for name, own in nodes.items()}
        steps = [
            node for node in components if node in levels or (node.kind == "operator" and node.value in CONDITIONS)
        ]
        smooth = {leaf.label for node in components if node not in steps for leaf in leaves(node)}
        factors = {_wrapped(node).label: node for node in steps if _wrapped(node) in leaves(node)}
        self.listed: dict[str, Variable] = {}
        for node in components:
            own = [leaf.label for leaf in leaves(node)]
            if node in steps and not {*own} & {*smooth, *factors}:  # a band or a condition is a factor of its own
                self.listed[node.label] = Variable(node.label, (node,), self._labels(node))
            for name in (name for name in own if name in smooth or name in factors):
                self.listed[name] = self._factor(name, factors[name]) if name in factors else self._inputs[name]

    def _labels(self, node: Node) -> pd.Index:
        levels = self.model.survey.levels.get(node)
        return pd.Index([False, True]) if levels is None else levels.labels

    def _factor(self, name: str, component: Node) -> Variable:
        """A pooled level is no value of the column, so there the component itself is set."""
        own = self._inputs[name].nodes
        if component.kind == "learnt":
            return Variable(name, (component,), self._labels(component), own)
        return Variable(name, own, self._labels(component))

    @property
    def names(self) -> list[str]:
        return list(self._inputs | self.listed)

    def spans_of(self, variable: Variable) -> list[Span]:
        return [span for span in self.model.layout.spans if holds(span, variable.nodes)]

    def __contains__(self, name: object) -> bool:
        return name in self.listed or name in self._inputs

    def __getitem__(self, name: Any) -> Variable:
        name = str(name)
        spelt = {node.label: variable for variable in self.listed.values() for node in variable.nodes}
        spelt |= {
            node.label: self.listed[own]
            for node in self.model.survey.levels
            if (own := _wrapped(node).label) in self.listed
        }
        if variable := self.listed.get(name) or self._inputs.get(name) or spelt.get(name.strip("`")):
            return variable
        if any(name == node.label for node in self.model.formula.absorbed):
            raise NormeqError(f"{code(name)} is absorbed.", "Its effects are in .fixed_effects.")
        hint = did_you_mean(name, self.listed, f"The variables are {names(self.listed, 12) or 'none'}.")
        raise NormeqError(f"The model has no variable {code(name)}.", hint)


def levels_of(variable: Variable, values: pd.Series) -> list[Any] | None:
    """Those of a factor, of text, or of a number that is only ever 0 or 1."""
    if variable.levels is not None:
        return list(variable.levels)
    if values.dtype.kind not in "fiubMm":
        return list(Seen.of(from_series(values, variable.name)).ordered(variable.nodes[0]).labels)
    if values.dtype.kind in "fiub" and variable.name != INDEX and np.isin(values.to_numpy(), (0, 1)).all():
        return [False, True] if values.dtype == bool else [0, 1]
    return None


def grid(variable: Variable, values: pd.Series, shares: Array | None, points: int = 0) -> list[Any]:
    """The levels, a number's few values, or else these quantiles or so many even steps over most of its range."""
    if (levels := levels_of(variable, values)) is not None:
        return levels
    if values.nunique() <= FEW_VALUES:
        return sorted(values.unique().tolist())
    if shares is not None:
        return list(dict.fromkeys(values.quantile(shares, interpolation="nearest").tolist()))
    low, high = values.quantile([0.01, 0.99]).tolist()
    return [low + (high - low) * share for share in np.linspace(0, 1, points)]


def contrast_text(later: Any, earlier: Any) -> str:
    return f"{level_text(later)} − {level_text(earlier)}"
