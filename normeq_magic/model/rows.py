"""Values for each row used: fitted values, residuals and influence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.matrix import Matrix
from ..algebra.solution import Solution
from ..design.blocks import Block
from ..design.passes import Data
from ..sources.memory import InMemory
from ..sources.raw_rows import RawRows
from ..summaries import Array

RowTask = Callable[[Block], Sequence[Array]]


@dataclass(frozen=True, eq=False)
class RowStatistics:
    solution: Solution

    @property
    def residual_weights(self) -> Array:
        return self.solution.residual_weights * (not self.solution.perfect)

    def residuals(self, block: Block) -> tuple[Array, Array]:
        """Fitted values and residuals, in the response's own units."""
        residuals = block.working.times(self.residual_weights)
        return block.rows.number(block.design.layout.formula.response) - residuals, residuals

    def standardised(self, errors: Array, leverage: Array) -> Array:
        """e / (σ·√(1 − h)); NaN where a row has a coefficient to itself."""
        variances = self.solution.variance * (1 - leverage)
        return np.asarray(errors / np.sqrt(np.where(variances > 0, variances, np.nan)))

    def studentised(self, standardised: Array) -> Array:
        """With σ from the other rows."""
        spare = self.solution.df_resid
        others = (spare - standardised**2) / (spare - 1 if spare > 1 else np.nan)
        return np.asarray(standardised / np.sqrt(np.where(others < 1e-14, 0, others)))

    def cooks(self, standardised: Array, leverage: Array, white: Matrix) -> Array:
        """With absorbed effects, it measures the move of the slopes alone."""
        solution = self.solution
        if not solution.absorbed:
            return np.asarray(standardised**2 * leverage / ((1 - leverage) * solution.dimension))
        on_slopes = (solution.leverage(white) - white.column(0) ** 2 / solution.gram[0, 0]).clip(0)
        return np.asarray(standardised**2 * on_slopes / ((1 - leverage) * max(len(solution.kept) - 1, 1)))

    def influence(self, block: Block) -> tuple[Array, Array, Array]:
        leverage = block.leverage(self.solution)
        white = block.single.white
        standardised = self.standardised(white.times(self.residual_weights), leverage)
        return leverage, self.studentised(standardised), self.cooks(standardised, leverage, white)


Piece = tuple[pd.Index, Sequence[Array]]


def to_frame(pieces: list[Piece], names: Sequence[str], index: pd.Index | None = None) -> pd.DataFrame:
    if index is None:
        index = pieces[0][0].append([labels for labels, _ in pieces[1:]])
    columns = {name: np.concatenate([values[i] for _, values in pieces]) for i, name in enumerate(names)}
    return pd.DataFrame(columns, index=index, copy=False)


def per_row(data: Data, task: RowTask, names: Sequence[str], dtype: type = float) -> Any:
    """The task's values in the data's own order: a pandas frame, or a lazy one for Dask."""
    source = data.source
    reader = data.reader

    def part_frame(number: int, part: RawRows) -> pd.DataFrame | None:
        pieces = [(block.rows.labels, task(block)) for block in reader.blocks(number, part)]
        return to_frame(pieces, names) if pieces else None

    if (lazy := source.lazy_rows(part_frame, pd.DataFrame(columns=names, dtype=dtype))) is not None:
        return lazy
    pieces = data.gather(lambda block: [(block.rows.labels, task(block))])
    rows = sum(len(labels) for labels, _ in pieces)
    every_row = source.table.index.view() if isinstance(source, InMemory) and rows == len(source.table) else None
    frame = to_frame(pieces, names, every_row)
    was_sorted = isinstance(source, InMemory) and source.order is not None
    return frame.take(np.argsort(data.positions())) if was_sorted else frame
