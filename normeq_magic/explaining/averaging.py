"""Averages over the rows fitted of the prediction, or of its slope, with some variables set to given values.

Each is a mergeable sum, together with its gradient in the coefficients. Only the terms that a change touches are
evaluated again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..algebra.level_sums import sums_by_level
from ..algebra.matrix import Matrix, product
from ..design.blocks import Block
from ..design.layout import Layout, polynomial_degree
from ..design.levels import Levels
from ..design.passes import Data
from ..design.selection import Rows
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..model.fitted import Model
from ..model.retransform import Retransformation
from ..sources.columns import Coded, Column, kind_of
from ..summaries import Array
from .variables import Variable, holds, leaves

_STEP = 1e-4  # of a variable's spread: the errors of a central difference, from curvature and rounding, are near 1e-9
_JUMP = 50  # a change this many times that on the other side is a step, as at a threshold, and no slope


class Scenario(NamedTuple):
    assumed: Mapping[Node, Column]  # one row of each
    nudged: Variable | None = None  # for its slope, in place of the prediction
    spread: float = 1.0  # of that variable; in days for dates


class Averages(NamedTuple):
    """By scenario and group."""

    estimates: Array
    gradients: Array  # in the working coefficients


@dataclass(frozen=True, eq=False)
class Averager:
    model: Model
    back: Retransformation | None = None  # to the units of the response's column
    correction: float = 0.0
    groups: Levels | None = None  # the rows of each are averaged apart

    def over(self, data: Data | Block, scenarios: Sequence[Scenario]) -> Averages:
        touched = [self._touched(scenario) for scenario in scenarios]
        parts = {spans: self.model.layout.part(spans) for spans in touched}

        def sums(block: Block) -> Array:
            totals = _Totals(self, block, parts)
            return np.array([totals.of(scenario, spans) for scenario, spans in zip(scenarios, touched, strict=True)])

        totals = sums(data) if isinstance(data, Block) else data.gather(sums)
        rows, values, *gradients = totals.transpose(2, 0, 1)
        return Averages(values / rows, np.stack(gradients, axis=-1) / rows[..., None])

    def _touched(self, scenario: Scenario) -> tuple[int, ...]:
        nodes = {*scenario.assumed, *(scenario.nudged.nodes if scenario.nudged else ())}
        return tuple(number for number, span in enumerate(self.model.layout.spans) if holds(span, nodes))

    @cached_property
    def coefficients(self) -> Array:
        solution = self.model.solution
        return self.model.estimator.choose(solution, solution.coefficients)


class _Totals:
    """Of one block. For each group, a row of: the rows counted, the values' sum and the gradient's."""

    def __init__(self, averager: Averager, block: Block, parts: dict[Any, tuple[Layout, Array]]) -> None:
        self.averager = averager
        self.model = averager.model
        self.block = block
        self.parts = parts
        self.members = None if averager.groups is None else block.rows.places(averager.groups)
        self._observed: dict[Any, Matrix] = {}

    def _sums(self, matrix: Matrix, weights: Array | None) -> Array:
        weights = product(weights, self.block.counts)
        if self.averager.groups is None or self.members is None:
            return matrix.against((np.ones(len(matrix)) if weights is None else weights)[None])
        return sums_by_level(matrix.scaled(weights), [self.members], [len(self.averager.groups)])[0].T

    def _total(self, values: Array) -> Array:
        return self._sums(Matrix.of(values[None]), None)

    def _matrix(self, rows: Rows, spans: tuple[int, ...]) -> Matrix:
        layout, columns = self.parts[spans]
        return layout.matrix(rows, self.model.design.basis.shift[columns], response=False)

    def _as_observed(self, spans: tuple[int, ...]) -> Matrix:
        if spans not in self._observed:
            self._observed = {spans: self._matrix(self.block.rows, spans)}  # one variable's scenarios come together
        return self._observed[spans]

    def _in_working(self, change: Array, spans: tuple[int, ...]) -> Array:
        whole = np.zeros((len(change), self.model.layout.width))
        whole[:, self.parts[spans][1]] = change
        return self.model.design.basis.working_rows(whole)

    @cached_property
    def _working(self) -> Matrix:
        block = self.block
        return block.design.new_rows(block.rows).working if block.design.instrumenting else block.working

    @cached_property
    def _fitted(self) -> Array:
        response = self.block.rows.number(self.model.formula.response)
        return np.asarray(response - self.block.working.times(self.model.solution.residual_weights))

    @cached_property
    def _unchanged(self) -> Array:
        return np.hstack([self._total(self._fitted), self._sums(self._working, None)])

    def of(self, scenario: Scenario, spans: tuple[int, ...]) -> Array:
        layout, _ = self.parts[spans]
        nudged = {*scenario.nudged.nodes} if scenario.nudged else set()
        resting = [node for node in layout.formula.components if not nudged.intersection(leaves(node))]
        rows = _assuming(self.block.rows, scenario.assumed, resting)
        if scenario.nudged is None:
            counted = self._total(np.ones(len(rows)))
            base = self._unchanged if self.averager.back is None else 0
            return np.hstack([counted, base + self._weighted(rows, spans, None)])
        above, below, rates = _nudged(rows, scenario.nudged, scenario.spread, layout.formula.components)
        slopes = self._weighted(above, spans, rates) - self._weighted(below, spans, rates)
        return np.hstack([self._total((rates > 0).astype(float)), slopes])

    def _weighted(self, rows: Rows, spans: tuple[int, ...], weights: Array | None) -> Array:
        """Of the predictions at these rows; on the scale of the fit, less those at the rows as they are."""
        averager = self.averager
        coefficients = averager.coefficients[self.parts[spans][1]]
        changed = self._matrix(rows, spans)
        observed = self._as_observed(spans)
        if (back := averager.back) is None:
            change = self._sums(changed, weights) - self._sums(observed, weights)
            return np.hstack([change @ coefficients[:, None], self._in_working(change, spans)])
        fitted = self._fitted + changed.times(coefficients) - observed.times(coefficients)
        step = _STEP * self.model.variation[-1]
        below, at, above = (back.to_target(back.undo(fitted + n * step, averager.correction), rows) for n in (-1, 0, 1))
        rates = product((above - below) / (2 * step), weights)
        change = self._in_working(self._sums(changed, rates) - self._sums(observed, rates), spans)
        return np.hstack([self._total(product(at, weights)), self._sums(self._working, rates) + change])


def _assuming(rows: Rows, assumed: Mapping[Node, Column], components: Sequence[Node]) -> Rows:
    """A component that they settle is evaluated for one row only."""
    if not assumed:
        return rows
    values = rows.values
    one = Values(values.table.rows(0, 1), values.state).assuming(assumed)
    settled = {node: one.component(node) for node in components if assumed.keys() >= {*leaves(node)}}
    first = np.zeros(len(values.table), np.intp)

    def repeated(cells: Any) -> Any:
        return list(map(repeated, cells)) if isinstance(cells, list) else cells[first]

    return replace(rows, values=values.assuming({node: repeated(own) for node, own in {**assumed, **settled}.items()}))


def _nudged(rows: Rows, variable: Variable, spread: float, components: Sequence[Node]) -> tuple[Rows, Rows, Array]:
    """The rows with a little more and a little less of a variable, and 1 over the difference; 0 where it has a gap."""
    values = rows.values
    nodes = [node for node in variable.nodes if not isinstance(values.single(node), Coded)]
    own = values.number(nodes[0])
    timed = kind_of(values.single(nodes[0])) in ("date", "duration")
    steps = np.full(len(own), _STEP * spread)
    touched = [node for node in components if {*nodes} & {*leaves(node)}]
    bands = {node: values[node] for node in touched if isinstance(values[node], Coded)}  # no row leaves its own
    moving = [node for node in touched if node not in bands]
    if not all(node in nodes or polynomial_degree(node) for node in moving):  # a logarithm or a root bends near 0
        steps = np.where(own == 0, steps, np.clip(_STEP * np.abs(own), _STEP**2 * steps, steps))
    ends = []
    for sign in (1, -1):
        shift = pd.Timedelta(days=sign * _STEP * spread) if timed else sign * steps
        assumed = {node: (values.single(node) if timed else values.number(node)) + shift for node in nodes}
        ends.append(values.assuming(assumed | bands))
    width = ends[0].number(nodes[0]) - ends[1].number(nodes[0])
    smoothed = {node: (ends[0].component(node), ends[1].component(node)) for node in moving}
    for node in (node for node in moving if node not in nodes):
        smoothed[node] = _without_jumps(smoothed[node][0], values.component(node), smoothed[node][1])
    above, below = (ends[side].assuming({node: both[side] for node, both in smoothed.items()}) for side in (0, 1))
    rates = np.where(width > 0, 1 / width, 0)
    return replace(rows, values=above), replace(rows, values=below), rates if rows.kept is None else rates[rows.kept]


def _without_jumps(above: Any, at: Any, below: Any) -> tuple[Any, Any]:
    if isinstance(at, list):
        return tuple(map(list, zip(*map(_without_jumps, above, at, below, strict=True), strict=True)))  # type: ignore[return-value]
    up = above - at
    down = at - below
    above = np.where(abs(up) > _JUMP * abs(down), at + down, above)
    below = np.where(abs(down) > _JUMP * abs(up), at - up, below)
    return above, below
