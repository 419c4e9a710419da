"""The one pass over the data: rows become design blocks, and a task turns each into a summary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.matrix import Matrix
from ..algebra.twofold import Twofold
from ..algebra.whitening import Whitening
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..sources.table import Table
from ..summaries import Array
from .layout import Layout
from .selection import Rows
from .survey import Survey

_BLOCK_CELLS = 1 << 21
_BLOCK_ROWS = (8192, 65536)  # smaller blocks lose more to the interpreter lock than they gain from the cache


class Stretch(NamedTuple):
    """Consecutive design rows, with what whitening needs."""

    matrix: Matrix
    weights: Array | None
    steps: Array | None

    def then(self, later: "Stretch") -> "Stretch":
        weights, steps = (
            None if a is None else np.concatenate([a, b]) for a, b in zip(self[1:], later[1:], strict=True)
        )
        return Stretch(Matrix.joined([self.matrix, later.matrix]), weights, steps)

    def last(self, rows: int) -> "Stretch":
        return Stretch(*(None if part is None else part[-rows:] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Block:
    rows: Rows
    first: int  # how many rows in use come before it
    shifted: Matrix
    extended: Stretch  # in the working columns, after `lead` earlier rows
    lead: int
    whitening: Whitening
    gradient: Twofold | None

    def __len__(self) -> int:
        return len(self.shifted)

    @property
    def working(self) -> Matrix:
        return self.extended.matrix[self.lead :]

    @property
    def weights(self) -> Array | None:
        return None if self.extended.weights is None else self.extended.weights[self.lead :]

    @cached_property
    def extended_white(self) -> Matrix:
        return self.whitening.apply(*self.extended)

    @property
    def white(self) -> Matrix:
        return self.extended_white[self.lead :]

    def weighted(self, matrix: Matrix) -> Matrix:
        return Whitening().apply(matrix, self.weights, None)


@dataclass(frozen=True, eq=False)
class Design:
    """How to make the blocks of any part. It holds no source, so that it can travel to workers."""

    survey: Survey
    layout: Layout
    basis: Basis
    whitening: Whitening = field(default_factory=Whitening)
    starts: dict[int, int] = field(default_factory=dict)  # rows in use before each part
    trusting: bool = False  # no value is expected to be missing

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

    def windows(self, part: Table) -> Iterator[Table]:
        pieces = 1 if self.whitening.covariance_root is not None else -(-len(part) // self.block_rows)
        size = -(-len(part) // max(pieces, 1))
        return (part.rows(start, start + size) for start in range(0, len(part), size or 1))

    def sift(self, window: Table, trusting: bool) -> Rows:
        return self.survey.selection.sift(window, self.survey.state, self._suspects if trusting else None)

    def blocks(self, number: int, part: Table, lead: int = 0, gradient: bool = False) -> Iterator[Block]:
        lead += self.whitening.lead
        before, first = self._before(number, lead), self.starts.get(number, 0)
        for window in self.windows(part):
            if len(rows := self.sift(window, self.trusting)):
                block = self.block(rows, first, before, gradient)
                yield block
                before, first = block.extended.last(lead) if lead else None, first + len(rows)

    def block(self, rows: Rows, first: int = 0, before: Stretch | None = None, gradient: bool = False) -> Block:
        survey, exact_gradient = self.survey, None
        weights = None if survey.selection.weights is None else rows.number(survey.selection.weights)
        steps = survey.timeline.steps(rows.column(survey.time)) if survey.timeline and survey.time else None
        working = shifted = self.layout.matrix(rows, self.basis.shift)
        if self.basis.precise:
            exact = self.layout.exact(rows) if self.basis.extended else None
            working, exact_gradient = self.basis.measure(shifted, exact, weights, gradient)
        own = Stretch(working, weights, steps)
        extended, lead = (own, 0) if before is None else (before.then(own), len(before.matrix))
        return Block(rows, first, shifted, extended, lead, self.whitening, exact_gradient)

    def _before(self, number: int, lead: int) -> Stretch | None:
        """The last rows of the earlier parts."""
        stretch = None
        for earlier in range(number - 1, -1, -1) if lead else ():
            if tail := self.survey.tails.get(earlier):
                rows = Rows(Values(tail.rows(max(0, len(tail) - lead), len(tail)), self.survey.state))
                found = self.block(rows).extended
                stretch = found if stretch is None else found.then(stretch)
                if len(stretch.matrix) >= lead:
                    return stretch.last(lead)
        return stretch


Task = Callable[[Block], Any]
