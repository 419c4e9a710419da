"""How the rows of any part become design blocks."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..algebra.basis import Basis, Exact
from ..algebra.matrix import Matrix
from ..algebra.moments import Moments
from ..algebra.solution import Solution
from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..sources.raw_rows import RawRows
from ..summaries import Array
from ..wording import code
from .adjustments import Absorption, Adjustment, groups_in
from .layout import Layout
from .levels import Levels
from .row_transform import WEIGHTING, ConsecutiveRows, RowTransform, weights_in
from .selection import Rows
from .survey import Survey

_BLOCK_CELLS = 1 << 21
_BLOCK_ROWS = (8192, 65536)  # smaller blocks lose more to the interpreter lock than they gain from the cache


@dataclass(frozen=True, eq=False)
class Block:
    design: Design
    rows: Rows
    first: int  # how many rows in use come before it
    shifted: Matrix  # the user's columns, each less a constant
    extended: ConsecutiveRows  # in the working columns, after `lead` earlier rows
    lead: int
    gradient: Twofold | None

    def __len__(self) -> int:
        return len(self.shifted)

    @property
    def working(self) -> Matrix:
        return self.extended.matrix[self.lead :]

    @cached_property
    def values(self) -> dict[str, Array]:
        return {name: values[self.lead :] for name, values in self.extended.values.items()}

    @property
    def weights(self) -> Array | None:
        return weights_in(self.values)

    @property
    def counts(self) -> Array | None:
        return self.values.get("counts")

    @cached_property
    def size(self) -> int:
        """How many rows it stands for."""
        return len(self) if self.counts is None else int(self.counts.sum())

    @property
    def ranks(self) -> Array:
        """How many rows in use come before each."""
        if self.counts is None:
            return np.arange(self.first, self.first + len(self))
        return np.asarray(self.first + np.cumsum(self.counts) - self.counts, np.int64)

    @property
    def single(self) -> Block:
        """With each row standing for itself alone."""
        if self.counts is None:
            return self
        values = {name: own for name, own in self.extended.values.items() if name != "counts"}
        return replace(self, extended=self.extended._replace(values=values))

    @property
    def clusters(self) -> Array:
        """Each row's number among the clusters."""
        assert self.design.survey.clusters
        return self.rows.places(self.design.survey.clusters)

    def leverage(self, solution: Solution) -> Array:
        """Of each single row."""
        absorption = self.design.absorption
        return solution.leverage(self.single.white, absorption.leverage(self.values) if absorption else None)

    @cached_property
    def extended_white(self) -> Matrix:
        return self.design.whitened(*self.extended)

    @property
    def white(self) -> Matrix:
        return self.extended_white[self.lead :]

    def weighted(self, matrix: Matrix) -> Matrix:
        return WEIGHTING.apply(matrix, self.values)

    def moments(self, matrix: Matrix, rows: int | None = None) -> Moments:
        """Of its working rows, weighted or whitened, or of so many of them."""
        return Moments(matrix.gram(), self.design.basis, self.size if rows is None else rows)


@dataclass(frozen=True, eq=False)
class Design:
    """It holds no source, so that it can travel to workers."""

    survey: Survey
    layout: Layout
    basis: Basis
    transforms: tuple[RowTransform, ...] = (WEIGHTING,)  # in the order in which they apply
    assume_complete: bool = False  # no value is expected to be missing
    absorption: Absorption | None = None
    instrumenting: Adjustment | None = None

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        return tuple(filter(None, (self.absorption, self.instrumenting)))

    @cached_property
    def factors(self) -> list[Levels]:
        """Those that are absorbed."""
        return self.survey.absorbed_by(self.layout.formula)

    @property
    def dense_width(self) -> int:
        return self.layout.width if self.factors else len(self.layout.at)

    @property
    def only_weighted(self) -> bool:
        return len(self.transforms) == 1

    def whitened(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix:
        for transform in self.transforms:
            matrix = transform.apply(matrix, values)
        return matrix

    @property
    def _least_rows(self) -> int:
        """What repays a summary of cross-products, or of a row for each cluster or level."""
        levels = max(map(len, [*self.survey.ways, *self.factors]), default=0)
        return max(
            min(self.layout.width * self.layout.breadth // self.dense_width, 1 << 20), levels, min(3 * levels, 1 << 18)
        )

    @cached_property
    def block_rows(self) -> int:
        """Small enough for the cache, where the summaries allow it."""
        return max(min(max(_BLOCK_CELLS // self.dense_width, _BLOCK_ROWS[0]), _BLOCK_ROWS[1]), self._least_rows)

    @property
    def part_rows(self) -> int:
        """The survey's own where later rows need the tails of its parts."""
        return self.survey.part_rows if self.survey.tails else max(self.survey.part_rows, self._least_rows)

    @cached_property
    def _suspects(self) -> tuple[Node, ...]:
        return tuple(node for node in self.survey.selection.required if node not in self.layout.self_checking)

    def windows(self, part: RawRows) -> Iterator[RawRows]:
        whole = any(transform.needs_all_rows for transform in self.transforms)
        pieces = 1 if whole else math.ceil(len(part) / self.block_rows)
        size = math.ceil(len(part) / max(pieces, 1))
        return (part.rows(start, start + size) for start in range(0, len(part), size or 1))

    def sift(self, window: RawRows, assume_complete: bool = False) -> Rows:
        return self.survey.selection.sift(window, self.survey.state, self._suspects if assume_complete else None)

    def blocks(self, number: int, part: RawRows, first: int, lead: int = 0, gradient: bool = False) -> Iterator[Block]:
        lead += sum(transform.lead for transform in self.transforms)
        before = self._before(number, lead)
        for window in self.windows(part):
            if len(rows := self.sift(window, self.assume_complete)):
                block = self.block(rows, first, before, gradient)
                yield block
                before = block.extended.last(lead) if lead else None
                first += block.size

    def block(self, rows: Rows, first: int = 0, before: ConsecutiveRows | None = None, gradient: bool = False) -> Block:
        survey = self.survey
        values = self._groups(rows)
        for name, node in (("weights", survey.selection.weights), ("counts", survey.selection.counts)):
            if node is not None:
                values[name] = rows.number(node)
        if survey.time and survey.timeline and survey.timeline.skipped:
            values["steps"] = survey.timeline.steps(rows.column(survey.time))
        shifted = self.layout.matrix(rows, self.basis.shift)
        working, exact = self._adjusted(shifted, rows, values, self.adjustments)
        exact_gradient = None
        if self.basis.precise:
            working, exact_gradient = self.basis.measure(working, exact, weights_in(values), gradient)
        for transform in self.transforms:
            values |= transform.values(shifted, self.basis.shift, values)
        own = ConsecutiveRows(working, values)
        extended = own if before is None else before.then(own)
        return Block(self, rows, first, shifted, extended, len(extended.matrix) - len(rows), exact_gradient)

    def knows(self, rows: Rows) -> Array:
        """Which new rows have only levels that the fit has seen."""
        known = np.ones(len(rows), bool)
        for node in filter(self.survey.levels.__contains__, self.layout.formula.components):
            known &= self.survey.levels[node].find(rows.component(node)) >= 0
        if self.absorption:
            groups = [levels.find(rows.column(levels.node)) for levels in self.factors]
            known &= np.all([own >= 0 for own in groups], axis=0) & self.absorption.connects(groups)
        return known

    def _groups(self, rows: Rows) -> dict[str, Array]:
        return {f"group {number}": rows.places(levels) for number, levels in enumerate(self.factors)}

    def _adjusted(
        self,
        shifted: Matrix,
        rows: Rows,
        values: Mapping[str, Array],
        adjustments: Sequence[Adjustment],
        response: bool = True,
    ) -> tuple[Matrix, Exact | None]:
        """The rows that the basis works on, and their exact form if it needs that."""
        exact = self.layout.exact(rows, response) if self.basis.extended else None
        for adjustment in adjustments:
            columns = adjustment.columns
            shifted = shifted.densified(columns)
            places = dict(zip(columns.tolist(), shifted.places(columns), strict=True))
            for column, offset in adjustment.offsets(rows, values):
                shifted.dense[places[column]] -= offset
            exact = exact and exact.less(columns, adjustment.offsets(rows, values))
        return shifted, exact

    def new_rows(self, rows: Rows) -> NewRows:
        values = self._groups(rows)
        if self.absorption and not (joined := self.absorption.connects(groups_in(values))).all():
            raise NormeqError(
                f"No chain of fitted rows links the levels of row {code(rows.labels[joined.argmin()])}, "
                "so the sum of their effects is unknown.",
                'For NaN in such rows, pass unseen="nan".',
            )
        shifted = self.layout.matrix(rows, self.basis.shift, response=False)
        adjusted = self._adjusted(shifted, rows, values, [self.absorption] if self.absorption else [], response=False)
        return NewRows(shifted, self.basis.working(*adjusted), values)

    def _before(self, number: int, lead: int) -> ConsecutiveRows | None:
        """The last rows of the earlier parts."""
        found = None
        for earlier in range(number - 1, -1, -1) if lead else ():
            if tail := self.survey.tails.get(earlier):
                rows = Rows(Values(tail.rows(max(0, len(tail) - lead), len(tail)), self.survey.state))
                own = self.block(rows).extended
                found = own if found is None else own.then(found)
                if len(found.matrix) >= lead:
                    return found.last(lead)
        return found


class NewRows(NamedTuple):
    """With 0 for the response, and no need of instruments."""

    shifted: Matrix
    working: Matrix
    values: dict[str, Array]


Task = Callable[[Block], Any]
