"""How the rows of any part become design blocks."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.basis import Basis
from ..algebra.matrix import Matrix
from ..algebra.moments import Moments
from ..algebra.twofold import Twofold
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..sources.raw_rows import RawRows
from ..summaries import Array
from .layout import Layout
from .row_transform import WEIGHTING, ConsecutiveRows, RowTransform
from .selection import Rows
from .survey import Survey

_BLOCK_CELLS = 1 << 21
_BLOCK_ROWS = (8192, 65536)  # smaller blocks lose more to the interpreter lock than they gain from the cache


@dataclass(frozen=True, eq=False)
class Block:
    design: "Design"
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
        return self.values.get("weights")

    @property
    def clusters(self) -> Array:
        """Each row's number among the clusters."""
        survey = self.design.survey
        assert survey.clusters and survey.cluster
        return survey.clusters.positions(self.rows.column(survey.cluster))

    @cached_property
    def extended_white(self) -> Matrix:
        return self.design.whitened(*self.extended)

    @property
    def white(self) -> Matrix:
        return self.extended_white[self.lead :]

    def weighted(self, matrix: Matrix) -> Matrix:
        return WEIGHTING.apply(matrix, self.values)

    def moments(self, matrix: Matrix) -> Moments:
        """Of some of its working rows, weighted or whitened."""
        return Moments(matrix.gram(), self.design.basis, len(matrix))


@dataclass(frozen=True, eq=False)
class Design:
    """It holds no source, so that it can travel to workers."""

    survey: Survey
    layout: Layout
    basis: Basis
    transforms: tuple[RowTransform, ...] = (WEIGHTING,)  # in the order in which they apply
    assume_complete: bool = False  # no value is expected to be missing

    @property
    def only_weighted(self) -> bool:
        return len(self.transforms) == 1

    def whitened(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix:
        for transform in self.transforms:
            matrix = transform.apply(matrix, values)
        return matrix

    @property
    def _least_rows(self) -> int:
        """What repays a summary of width² numbers, or of a row for each cluster."""
        return max(min(self.layout.width**2 // len(self.layout.at), 1 << 20), len(self.survey.clusters or ()))

    @cached_property
    def block_rows(self) -> int:
        """Small enough for the cache, where the summaries allow it."""
        return max(min(max(_BLOCK_CELLS // len(self.layout.at), _BLOCK_ROWS[0]), _BLOCK_ROWS[1]), self._least_rows)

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
                first += len(rows)

    def block(self, rows: Rows, first: int = 0, before: ConsecutiveRows | None = None, gradient: bool = False) -> Block:
        survey = self.survey
        values = {} if survey.selection.weights is None else {"weights": rows.number(survey.selection.weights)}
        if survey.time and survey.timeline and survey.timeline.skipped:
            values["steps"] = survey.timeline.steps(rows.column(survey.time))
        working = shifted = self.layout.matrix(rows, self.basis.shift)
        exact_gradient = None
        if self.basis.precise:
            exact = self.layout.exact(rows) if self.basis.extended else None
            working, exact_gradient = self.basis.measure(shifted, exact, values.get("weights"), gradient)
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
        return known

    def without_response(self, rows: Rows) -> tuple[Matrix, Matrix]:
        """New rows in the shifted and in the working columns, with 0 for the response."""
        shifted = self.layout.matrix(rows, self.basis.shift, response=False)
        exact = self.layout.exact(rows, response=False) if self.basis.extended else None
        return shifted, self.basis.working(shifted, exact)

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


Task = Callable[[Block], Any]
