"""Passes over the design blocks: the first, which counts the rows, and any later one, which must find them again."""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.matrix import product
from ..algebra.moments import Moments
from ..algebra.reach import Outermost
from ..algebra.solution import Solution
from ..algebra.solver import Problem, solve
from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..sources.base import Source, SourceError
from ..sources.columns import Coded
from ..sources.memory import InMemory
from ..sources.raw_rows import RawRows
from ..sources.stream import checksum
from ..summaries import Array, Extent, merge
from ..threads import single_threaded_blas
from ..wording import code
from .adjustments import Adjustment
from .blocks import Block, Design, Task
from .layout import Layout
from .row_transform import Counting, RowTransform
from .selection import Reason, no_rows_error
from .survey import Survey

_WIDE = 4096  # from here products are long enough for BLAS's own threads, and a summary for each of ours is too big
_MAGNITUDES = (1e-140, 1e140)
_WEIGHTS = (1e-100, 1e100)
_BADLY_CENTRED = 1e-4  # the variance's share of a shifted column's squares
_CHECKED_ROWS = 64
_SAME_SUMS = 1e-11  # of their terms' size: beyond what another order of adding gives


def blas_for(width: int | None) -> AbstractContextManager[None]:
    return nullcontext() if width is None or width > _WIDE else single_threaded_blas()


class _Seen(NamedTuple):
    """What the first pass found in one part."""

    rows: int
    sums: Array  # each column's weighted products with the constant and with the response
    squares: Array
    checksums: list[int]


def _checksums(design: Design, part: RawRows) -> list[int]:
    """What the sums miss: the order of the rows, and their clusters and times.

    A checksum of every cell would cost more than the fit, so most columns give only a few rows.
    """
    survey = design.survey
    groupings = (levels.node for levels in (*survey.ways, *design.factors))
    in_full = [node for node in (design.layout.formula.response, survey.time, *groupings) if node]
    few = part.spaced(_CHECKED_ROWS)
    columns = [part[name] for name in sorted({name for node in in_full for name in node.inputs})]
    columns += [few[node.value] for node in survey.kinds]
    return [checksum(column) for column in columns if not isinstance(column, Coded)]  # text was copied when it was read


@dataclass(frozen=True, eq=False)
class Reader:
    """Makes the blocks of a part, and refuses them if they are not those of the first pass."""

    design: Design
    seen: dict[int, _Seen]
    starts: dict[int, int]  # rows in use before each part

    def blocks(self, number: int, part: RawRows, lead: int = 0, gradient: bool = False) -> Iterator[Block]:
        """The sums are each column's products with the response plus a constant, which any edit would change."""
        seen = self.seen.get(number, _Seen(0, np.zeros((2, 1)), np.ones(1), []))
        if seen.rows and seen.checksums != _checksums(self.design, part):
            raise _changed()
        sizes = np.sqrt(seen.squares)
        offset = sizes[-1] / sizes[0] or 1.0
        rows = 0
        sums: Any = -offset * seen.sums[0] - seen.sums[1]
        for block in self.design.blocks(number, part, self.starts.get(number, 0), lead, gradient):
            sums = sums + block.shifted.against(product(block.shifted.dense[-1:] + offset, block.weights))[0]
            rows += block.size
            yield block
        if rows != seen.rows or not (np.abs(sums) <= _SAME_SUMS * offset * sizes[0] * sizes).all():
            raise _changed()


def _changed() -> SourceError:
    return SourceError("The data, or a function in the formula, has changed since the fit first read it.", "Fit again.")


@dataclass(frozen=True, eq=False)
class Data:
    """The training rows: a design on its source, with what the first pass found."""

    source: Source
    reader: Reader
    moments: Moments  # of the weighted rows
    white: Moments  # of the rows after every transform
    log_determinant: float  # of the errors' covariance, without its scale
    left_out: dict[Reason, int]
    least_weight: float
    outermost: Outermost | None  # where the source could go
    considered: int  # rows of the table that --where keeps
    instrumented_from: Data | None = None

    @property
    def design(self) -> Design:
        return self.reader.design

    @property
    def rows(self) -> int:
        return self.moments.rows

    @property
    def observed(self) -> Data:
        """The same rows with their predictors as they were measured, and any instruments beside them."""
        return self.instrumented_from or self

    def using(self, **changes: Any) -> Data:
        return replace(self, reader=replace(self.reader, design=replace(self.design, **changes)))

    def gather(self, task: Task, lead: int = 0, gradient: bool = False) -> Any:
        """One pass: the task's summaries of all blocks, merged."""
        reader = self.reader

        def summarise(number: int, part: RawRows) -> Any:
            total = None
            for block in reader.blocks(number, part, lead, gradient):
                total = merge(total, task(block))
            return total, int(number in reader.seen)

        total, parts = _fold(self.source, self.design, summarise) or (None, 0)
        if parts != len(reader.seen):
            raise _changed()
        return total

    def positions(self) -> Array:
        """Where each row in use stands in the user's table, which must be in memory."""
        assert isinstance(self.source, InMemory)
        with np.errstate(all="ignore"):
            used = self.design.sift(self.source.table).positions
        return used if self.source.order is None else np.asarray(self.source.order[used])

    def transformed(self, transform: RowTransform) -> Data:
        """With one more transform of the rows, after the others."""
        data = self.using(transforms=(*self.design.transforms, transform), basis=self.moments.basis)

        def totals(block: Block) -> tuple[Moments, float]:
            shares = transform.log_variances(len(block.extended.matrix), block.extended.values)
            return block.moments(block.white), shares[block.lead :].sum()

        white, log_determinant = data.gather(totals)
        if self.moments.recentred:
            centred = first_pass(self.source, self.design.survey, self.design.layout, self.moments.recentred.basis)
            white = replace(white, recentred=centred.transformed(transform).white)
        return replace(data, white=white, log_determinant=self.log_determinant + log_determinant)

    def solved(self, penalty: Array | None = None, in_order: bool = False) -> tuple[Data, Solution]:
        """The least-squares solution, and these rows in its working columns. `in_order`, the later alias goes."""
        design = self.design
        layout = design.layout
        plain = self.design.only_weighted

        def measure(basis: Basis) -> tuple[Array, Twofold | None]:
            def products(block: Block) -> tuple[Array, Twofold | None]:
                white = block.white
                return white.against(np.array([white.column(number) for number in basis.replaced])), block.gradient

            return self.using(basis=basis).gather(products, gradient=plain and penalty is None)  # type: ignore[no-any-return]

        least_weight = self.least_weight if plain and not design.adjustments else 0.0
        problem = Problem(self.white, layout.formula.intercept, layout.provenance(), least_weight, measure, penalty)
        if design.adjustments:
            absorbed = design.absorption.equation.rank - 1 if design.absorption else 0
            problem = replace(problem, raw=self.moments.products, absorbed=absorbed)
        try:
            solution = solve(problem, None if in_order else layout.dispensable)
        except ArithmeticError as error:
            hint = "Use poly(x, k) for high powers, or fewer terms."
            raise NormeqError(f"No reliable solution exists: {error}.", hint) from None
        return self.using(basis=solution.basis), solution


def _fold(source: Source, design: Design, task: Any) -> Any:
    with blas_for(design.layout.breadth):
        return source.fold(task, design.part_rows, threads=design.layout.breadth <= _WIDE)


class _Totals(NamedTuple):
    left_out: dict[Reason, int]
    considered: int
    moments: Moments | None = None
    seen: dict[int, _Seen] | None = None
    weights: Extent | None = None
    log_weights: float = 0.0
    outermost: Outermost | None = None
    besides: Any = None


def first_pass(source: Source, survey: Survey, layout: Layout, basis: Basis | None = None) -> Data:
    return first_pass_with(None, source, survey, layout, basis)[0]


def first_pass_with(
    task: Task | None, source: Source, survey: Survey, layout: Layout, basis: Basis | None = None
) -> tuple[Data, Any]:
    """With the summary of a task that shares the pass."""
    design = _guided_by_head(source, survey, layout) if basis is None else Design(survey, layout, basis)
    if survey.selection.counts:
        design = replace(design, transforms=(Counting(),))
    totals, moments = _accumulate(source, design, task)
    # The first rows can mislead, as when the data's level jumps later on. Without an intercept nothing is shifted.
    numeric = layout.at[1:]
    squares = moments.products.diagonal()[numeric]
    if basis is None and (moments.deviations[numeric] ** 2 * moments.weight < _BADLY_CENTRED * squares).any():
        shift = np.zeros(layout.width)
        shift[numeric] = moments.means[numeric]
        if layout.formula.intercept:
            return first_pass_with(task, source, survey, layout, Basis(shift))
        moments = replace(moments, recentred=first_pass(source, survey, layout, Basis(shift)).moments)
    seen = totals.seen or {}
    starts = dict(zip(seen, itertools.accumulate((part.rows for part in seen.values()), initial=0), strict=False))
    complete = not any(reason.kind == "lacks" for reason in totals.left_out)
    reader = Reader(replace(design, assume_complete=complete), seen, starts)
    least_weight = totals.weights.least if totals.weights else 1.0
    found = (-totals.log_weights, totals.left_out, least_weight, totals.outermost, totals.considered)
    return Data(source, reader, moments, moments, *found), totals.besides


def narrowed(data: Data, layout: Layout, instrumenting: Adjustment) -> Data:
    """The same rows with some of their terms, adjusted."""
    wide = data.design
    spans = {span.term: span for span in reversed(wide.layout.spans)}
    columns = np.concatenate([[0], *(spans[span.term].columns for span in layout.spans), [wide.layout.width - 1]])
    absorption = wide.absorption
    if absorption:
        absorption = replace(absorption, effects=[effects[columns[1:] - 1] for effects in absorption.effects])
    design = replace(
        wide, layout=layout, basis=Basis(wide.basis.shift[columns]), absorption=absorption, instrumenting=instrumenting
    )

    def adjusted(block: Block) -> Moments:
        own = design.block(block.rows)
        return own.moments(own.white)

    raw, white = first_pass_with(adjusted, data.source, wide.survey, layout, design.basis)
    return replace(raw.using(absorption=absorption, instrumenting=instrumenting), white=white)


def _guided_by_head(source: Source, survey: Survey, layout: Layout) -> Design:
    """A rough centre for each column, from a few rows."""
    shift = np.zeros(layout.width)
    with np.errstate(all="ignore"):
        design = Design(survey, layout, Basis(shift))
        rows = design.sift(source.head())
        if not len(rows):
            return design
        ranked = np.sort(layout.matrix(rows, shift).dense[1:], axis=1)
    largest = np.maximum(ranked[:, -1], -ranked[:, 0])
    _refuse_extremes(layout, layout.at[1:][(largest > 0) & (largest < _MAGNITUDES[0])], "small")
    if layout.formula.intercept:
        shift[layout.at[1:]] = ranked[:, len(rows) // 2]
    return replace(design, assume_complete=not any(reason.kind == "lacks" for reason in rows.left_out))


def _refuse_extremes(layout: Layout, columns: Array, size: str) -> None:
    if len(columns):
        raise NormeqError(
            f"The values of {code(layout.names[columns[0]])} are too {size} to square in float64: "
            f"the limits are {_MAGNITUDES[0]:.0e} and {_MAGNITUDES[1]:.0e}.",
            "Change their unit, or mark stand-ins for missing values as NaN.",
        )


def _accumulate(source: Source, design: Design, task: Task | None) -> tuple[_Totals, Moments]:
    could_go = not isinstance(source, InMemory)

    def totals(number: int, window: RawRows, assume_complete: bool) -> _Totals:
        rows = design.sift(window, assume_complete)
        if not len(rows):
            return _Totals(rows.left_out, len(rows.values.table))
        try:
            block = design.block(rows)
        except NormeqError:
            if not assume_complete:
                raise
            return totals(number, window, False)  # the fault may lie in a row that is left out
        moments = block.moments(block.white)
        squares = moments.products.diagonal().copy()
        if assume_complete and not squares.sum() < np.inf:  # a missing value shows in the product
            return totals(number, window, False)
        seen = {number: _Seen(block.size, moments.products[[0, -1]], squares, [])}
        found = _Totals(rows.left_out, len(rows.values.table), moments, seen, besides=task and task(block))
        if could_go:
            found = found._replace(outermost=Outermost.of(block.shifted))
        if (weights := block.values.get("weights")) is None:
            return found
        logarithms = product(np.log(weights), block.counts)
        return found._replace(weights=Extent(weights.min(), weights.max()), log_weights=logarithms.sum())

    def summarise(number: int, part: RawRows) -> _Totals | None:
        total = None
        for window in design.windows(part):
            total = merge(total, totals(number, window, design.assume_complete and not (total and total.left_out)))
        if total and total.seen:
            total.seen[number].checksums.extend(_checksums(design, part))
        return total

    found = _fold(source, design, summarise)
    if found is None or found.moments is None:
        raise no_rows_error(found.left_out if found else {})
    weights = design.survey.selection.weights
    if weights is not None and not _WEIGHTS[0] <= found.weights.greatest <= _WEIGHTS[1]:
        raise NormeqError(
            f"The largest of the weights {code(weights.label)} is {found.weights.greatest:.0e}, "
            f"and the limits are {_WEIGHTS[0]:.0e} and {_WEIGHTS[1]:.0e}.",
            "Only their ratios matter, so multiply them all by one number.",
        )
    too_large = ~(found.moments.products.diagonal() < _MAGNITUDES[1] ** 2 * 1e12)
    _refuse_extremes(design.layout, np.flatnonzero(too_large), "large")
    return found, found.moments
