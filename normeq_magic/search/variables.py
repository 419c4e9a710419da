"""What the search may choose among: each column typed, and the reason for any that is left out."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import NormeqError
from ..formula.evaluation import State, Values
from ..formula.expressions import parse_option
from ..formula.nodes import Node
from ..formula.scope import Scope
from ..sources.columns import Coded, as_coded, kind_of
from ..sources.memory import InMemory
from ..summaries import Array
from ..text.reading import read_text

_CALENDAR = ("month", "day_of_week", "hour")
_LABEL_NAME = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:p?id|no|nr|key|code|index|row(?:name|num)?s?|order|case|obs|serial)$|^Unnamed"
)
_LEAST_COPIED = 20  # distinct values: fewer can fall in order because the effect is strong
_OUT_OF_ORDER = 0.01  # of the steps from one value to the next, as where a copy has a typing error


@dataclass(frozen=True, eq=False)
class Variable:
    text: str  # as a formula has it
    values: Array  # numbers, or codes for levels; NaN for gaps
    is_factor: bool = False
    is_date: bool = False
    is_time: bool = False  # every new row lies beyond the rows fitted

    def of_rows(self, rows: Array) -> Variable:
        return replace(self, values=self.values[rows])


def bare(component: Node) -> Node:
    """Without a shape that the search can give it."""
    return bare(component.args[0]) if component.kind == "learnt" else component.as_power[0]


@dataclass(frozen=True, eq=False)
class Reader:
    table: InMemory
    rows: Array  # the positions of those that are searched
    response: Array
    time: Node | None
    namespace: Mapping[str, Any]

    def read(self, nodes: list[Node]) -> tuple[list[Variable], dict[str, str]]:
        """The variables, and why each of the other nodes is left out."""
        variables = []
        left_out = {}
        for node in nodes:
            try:
                found = list(self._variables(node))
            except NormeqError as error:
                left_out[node.label] = f"could not be read: {error.message.removesuffix('.')}"
                continue
            if flaw := self._flaw(node, found[0], alone=len(nodes) == 1):
                left_out[node.label] = flaw
            else:
                variables += found
        return variables, left_out

    def _variables(self, node: Node) -> Iterator[Variable]:
        """A date also offers its places in the calendar."""
        values = self._values(node)
        cells = values.single(node)
        if isinstance(cells, Coded):
            yield self._factor(node, cells)
            return
        numbers = np.asarray(values.component(node), float)[self.rows]
        is_date = kind_of(cells) == "date"
        is_time = self.time is not None and node.inputs == self.time.inputs
        yield Variable(node.text, np.where(np.isfinite(numbers), numbers, np.nan), is_date=is_date, is_time=is_time)
        scope = Scope(self.table.names, self.table.index_names, self.namespace)
        for part in _CALENDAR if is_date and node.kind == "column" else ():
            place = parse_option(f"{node.text}.dt.{part}", scope, "number")
            yield self._factor(place, as_coded(self._values(place).component(place)))

    def _values(self, node: Node) -> Values:
        source = self.table.select(self.table.stored(node.inputs))
        return Values(read_text(source, node.columns, None)[0].table, State())

    def _factor(self, node: Node, cells: Coded) -> Variable:
        codes = cells.codes[self.rows]
        return Variable(node.text, np.where(codes < 0, np.nan, codes), is_factor=True)

    def _flaw(self, node: Node, variable: Variable, alone: bool) -> str:
        present = ~np.isnan(variable.values)
        values = variable.values[present]
        distinct = len(np.unique(values))
        if distinct + (not present.all()) < 2:
            return "does not vary"
        if variable.is_factor:
            return "holds labels or free text" * (distinct > max(len(values) / 2, 2))
        if variable.is_date or variable.is_time or alone:
            return ""
        if _in_step(values, self.response[present]):
            return "is a copy of the response"
        numbered = distinct == len(values) and not (values % 1).any() and bool(_LABEL_NAME.search(node.label))
        return "labels the rows" * numbered


def _in_step(values: Array, response: Array) -> bool:
    """Whether the response only ever rises with it, or only falls, as with a rounded, rescaled or logged copy."""
    if len(values) < _LEAST_COPIED or not abs(np.corrcoef(values, response)[0, 1]) > 0.3:
        return False  # which spares most columns the sorting
    distinct = min(len(np.unique(values)), len(np.unique(response)))
    steps = (np.diff(signed[np.lexsort([signed, values])]) for signed in (response, -response))
    return distinct >= _LEAST_COPIED and min(int((each < 0).sum()) for each in steps) <= _OUT_OF_ORDER * distinct
