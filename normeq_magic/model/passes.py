"""Passes over the design blocks: the first, which counts the rows, and any later one."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..design.blocks import Design, Task
from ..design.layout import Layout
from ..design.selection import Reason, no_rows_error
from ..design.survey import Survey
from ..errors import NormeqError
from ..sources.base import Source
from ..sources.table import Table
from ..summaries import Array, Extent, merge
from ..threads import single_threaded_blas
from ..wording import code

_WIDE = 4096  # from here products are long enough for BLAS's own threads, and a summary for each of ours is too big
_MAGNITUDES = (1e-140, 1e140)
_WEIGHTS = (1e-100, 1e100)
_BADLY_CENTRED = 1e-4


def blas_for(width: int | None) -> AbstractContextManager[None]:
    return nullcontext() if width is None or width > _WIDE else single_threaded_blas()


class Totals(NamedTuple):
    gram: Array | None  # of the shifted, weighted columns
    used: dict[int, int]  # rows, by part
    left_out: dict[Reason, int]
    weights: Extent | None
    log_weights: float


@dataclass(frozen=True, eq=False)
class Data:
    """A design on its source, with the totals of the first pass."""

    source: Source
    design: Design
    totals: Totals
    gram: Array
    rows: int

    def using(self, **changes: Any) -> "Data":
        return replace(self, design=replace(self.design, **changes))

    def fold(self, task: Task, lead: int = 0, gradient: bool = False) -> Any:
        design = self.design

        def summarise(number: int, part: Table) -> Any:
            total, rows = None, 0
            for block in design.blocks(number, part, lead, gradient):
                total, rows = merge(total, task(block)), rows + len(block)
            return total, {number: rows} if rows else {}

        total, used = _fold(self.source, design, summarise) or (None, {})
        if used != self.totals.used:
            raise changed_error()
        return total


def changed_error() -> NormeqError:
    return NormeqError("The data, or a function in the formula, has changed since the fit first read it.", "Fit again.")


def _fold(source: Source, design: Design, task: Any) -> Any:
    width = design.layout.width
    whole = design.whitening.covariance_root is not None
    with blas_for(width):
        return source.fold(task, (source.row_count or 0) if whole else design.part_rows, threads=width <= _WIDE)


def first_pass(source: Source, survey: Survey, layout: Layout) -> Data:
    design = _guided_by_head(source, survey, layout)
    totals, gram = _accumulate(source, design)
    if layout.formula.intercept:
        # The first rows can mislead, as when the data's level jumps later on.
        means = (gram[0] / gram[0, 0])[layout.at[1:]]
        squares = gram.diagonal()[layout.at[1:]]
        if (squares - means**2 * gram[0, 0] < _BADLY_CENTRED * squares).any():
            shift = design.basis.shift.copy()
            shift[layout.at[1:]] += means
            design = replace(design, basis=Basis(shift))
            totals, gram = _accumulate(source, design)
    counts = list(totals.used.values())
    starts = dict(zip(totals.used, np.cumsum([0, *counts]).tolist(), strict=False))
    clean = not any(reason.kind == "lacks" for reason in totals.left_out)
    return Data(source, replace(design, starts=starts, trusting=clean), totals, gram, sum(counts))


def _guided_by_head(source: Source, survey: Survey, layout: Layout) -> Design:
    """A rough centre for each column, from a few rows."""
    shift = np.zeros(layout.width)
    with np.errstate(all="ignore"):
        design = Design(survey, layout, Basis(shift))
        rows = design.sift(source.head(), trusting=False)
        if not len(rows):
            return design
        ranked = np.sort(layout.matrix(rows, shift).dense[1:], axis=1)
    largest = np.maximum(ranked[:, -1], -ranked[:, 0])
    _refuse_extremes(layout, layout.at[1:][(largest > 0) & (largest < _MAGNITUDES[0])], "small")
    if layout.formula.intercept:
        shift[layout.at[1:]] = ranked[:, len(rows) // 2]
    return replace(design, trusting=not any(reason.kind == "lacks" for reason in rows.left_out))


def _refuse_extremes(layout: Layout, columns: Array, size: str) -> None:
    if len(columns):
        raise NormeqError(
            f"The values of {code(layout.names[columns[0]])} are too {size} to square in float64: "
            f"the limits are {_MAGNITUDES[0]:.0e} and {_MAGNITUDES[1]:.0e}.",
            "Change their unit, or mark stand-ins for missing values as NaN.",
        )


def _accumulate(source: Source, design: Design) -> tuple[Totals, Array]:
    def totals(number: int, window: Table, trusting: bool) -> Totals:
        rows = design.sift(window, trusting)
        if not len(rows):
            return Totals(None, {}, rows.left_out, None, 0.0)
        try:
            block = design.block(rows)
        except NormeqError:
            if not trusting:
                raise
            return totals(number, window, trusting=False)  # the fault may lie in a row that is left out
        gram, weights = block.white.gram(), block.weights
        if trusting and not gram.trace() < np.inf:  # a missing value shows in the product
            return totals(number, window, trusting=False)
        if weights is None:
            return Totals(gram, {number: len(rows)}, rows.left_out, None, 0.0)
        return Totals(
            gram, {number: len(rows)}, rows.left_out, Extent(weights.min(), weights.max()), np.log(weights).sum()
        )

    def summarise(number: int, part: Table) -> Totals | None:
        total = None
        for window in design.windows(part):
            total = merge(total, totals(number, window, design.trusting and not (total and total.left_out)))
        return total

    found = _fold(source, design, summarise)
    if found is None or found.gram is None:
        raise no_rows_error(found.left_out if found else {})
    weights, extent = design.survey.selection.weights, found.weights
    if weights is not None and extent and not _WEIGHTS[0] <= extent.greatest <= _WEIGHTS[1]:
        raise NormeqError(
            f"The largest of the weights {code(weights.label)} is {extent.greatest:.0e}, "
            f"and the limits are {_WEIGHTS[0]:.0e} and {_WEIGHTS[1]:.0e}.",
            "Only their ratios matter, so multiply them all by one number.",
        )
    _refuse_extremes(design.layout, np.flatnonzero(~(found.gram.diagonal() < _MAGNITUDES[1] ** 2 * 1e12)), "large")
    return found, found.gram
