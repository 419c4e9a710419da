"""The one residual pass, which gathers all that the checks, tests and plots need."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..algebra.folds import sampled
from ..algebra.matrix import product
from ..algebra.solution import left_out
from ..covariance.heteroskedastic import adjusted_middle
from ..design.blocks import Block
from ..design.folding import Folding, FoldMoments
from ..design.passes import Data
from ..model.fitted import Model
from ..summaries import Array
from .density import Axis, Density
from .residual_tests import TestSums
from .sample import Extremes, Sample, extreme_rows

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 4_000_000


class Tally(NamedTuple):
    press: float
    squared_residuals: float  # weighted, but not whitened
    alone: int  # rows with leverage 1
    not_binary: int
    outside_unit: int  # fitted values beyond 0 to 1

    @classmethod
    def of(cls, rows: Sample, response: Array, counts: Array | None) -> Tally:
        def total(values: Array) -> Any:
            return product(values, counts).sum().item()

        return cls(
            press=total(left_out(rows.errors, rows.leverage) ** 2),
            squared_residuals=total(product(rows.residuals**2, rows.weights)),
            alone=int(np.count_nonzero(rows.leverage == 1)),
            not_binary=int(np.count_nonzero((response != 0) & (response != 1))),
            outside_unit=int(total(np.abs(rows.fitted - 0.5) > 0.5 + 1e-9)),
        )


class Scan(NamedTuple):
    tally: Tally
    level_rows: Array  # for each design column that marks a level, how many rows have it
    tests: TestSums
    hc3_middle: Array | None  # where the fit's own errors assume an equal spread
    folds: dict[int, FoldMoments]
    density: Density | None  # of the errors against the fitted values, where the sample is not every row
    sample: Sample
    extremes: Sample | None  # likewise

    @property
    def notable(self) -> Sample:
        """Rows among which are all the extreme ones."""
        return self.sample if self.extremes is None else self.extremes


def _residual_grid(model: Model) -> tuple[Axis, Axis]:
    moments = model.moments
    explained = moments.deviations[-1] ** 2 - model.solution.rss / moments.weight
    spread = np.sqrt(explained) if explained > 1e-12 * moments.deviations[-1] ** 2 else moments.deviations[-1]
    sigma = np.sqrt(model.solution.variance) if model.has_residuals else 1.0
    return Axis.around(moments.means[-1], spread or 1.0), Axis.around(0, sigma)


def take_scan(model: Model, data: Data, folding: Folding | None) -> Scan:
    solution = model.solution
    size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // model.design.dense_width, 4 * model.layout.width))
    stride = math.ceil(model.rows / size)
    scaled_fit = solution.explained_weights(model.formula.intercept) / (model.variation[-1] or 1)
    grid = _residual_grid(model)
    compared = model.covariance.variance > 0 and "unequal spread" not in model.covariance.allows_for
    power = 0.5 if model.formula.absorbed else 1  # small groups give every row a high leverage, and HC3 overshoots

    def summarise(block: Block) -> tuple[object, ...]:
        every = Sample.bare(block, model)
        errors = every.errors
        copies = np.ones(len(block)) if block.counts is None else block.counts
        sums = (
            Tally.of(every, block.rows.number(model.formula.response), block.counts),
            block.shifted.against(copies[None])[0] if block.shifted.slots else np.zeros(model.layout.width),
            TestSums.of(block, errors / np.sqrt(solution.variance if solution.variance > 0 else 1), scaled_fit),
            adjusted_middle(block.white, errors, every.leverage, solution.variance, power) if compared else None,
            folding.moments(block) if folding else {},
        )
        if stride == 1 and block.counts is None:
            return *sums, None, [every.kept(block, model, None)], None
        picked = sampled(block.first, block.size, stride)
        samples = [every.at(block, model, picked)] if len(picked) else []
        if stride == 1:
            return *sums, None, samples, None
        shown = every.as_plotted(model)
        extremes = Extremes([shown.kept(block, model, extreme_rows(shown.errors, every.leverage, every.fitted))])
        return *sums, Density.of(every.fitted, shown.errors, *grid, block.counts), samples, extremes

    *sums, samples, extremes = data.gather(summarise)
    return Scan._make([*sums, Sample.joined(samples), extremes and extremes.pruned()])
