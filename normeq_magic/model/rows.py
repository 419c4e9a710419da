"""Values for each row used: fitted values, residuals and influence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.sandwich import LEVERAGE_ONE
from ..design.blocks import Block
from ..formula.nodes import Node
from ..sources.memory import InMemory
from ..sources.table import Table
from ..summaries import Array
from .estimation import Model
from .inference import Inference

RowTask = Callable[[Block], Sequence[Array]]


@dataclass(frozen=True, eq=False)
class Gauge:
    """What a block needs to measure its rows against the fit. Small enough to travel to workers."""

    response: Node
    residual_weights: Array
    inverse: Array
    variance: float
    df_resid: float
    dimension: float

    @classmethod
    def of(cls, inference: Inference) -> "Gauge":
        solution = inference.solution
        weights = solution.residual_weights * (not solution.perfect)
        response = inference.model.formula.response
        return cls(response, weights, solution.inverse, inference.variance, inference.df_resid, inference.dimension)

    def residuals(self, block: Block) -> tuple[Array, Array]:
        """Fitted values and residuals, in the response's own units."""
        residuals = block.working.times(self.residual_weights)
        return block.rows.number(self.response) - residuals, residuals

    def leverage(self, block: Block) -> Array:
        leverage = block.white.quadratic(self.inverse)
        leverage[leverage > LEVERAGE_ONE] = 1
        return leverage

    def standardised(self, errors: Array, leverage: Array) -> Array:
        """e / (σ·√(1 − h)); NaN where a row has a coefficient to itself."""
        variances = self.variance * (1 - leverage)
        return np.asarray(errors / np.sqrt(np.where(variances > 0, variances, np.nan)))

    def studentised(self, standardised: Array) -> Array:
        """With σ from the other rows."""
        others = (self.df_resid - standardised**2) / (self.df_resid - 1 if self.df_resid > 1 else np.nan)
        return np.asarray(standardised / np.sqrt(np.where(others < 1e-14, 0, others)))

    def cooks(self, standardised: Array, leverage: Array) -> Array:
        return np.asarray(standardised**2 * leverage / ((1 - leverage) * self.dimension))

    def influence(self, block: Block) -> tuple[Array, Array, Array]:
        leverage = self.leverage(block)
        standardised = self.standardised(block.white.times(self.residual_weights), leverage)
        return leverage, self.studentised(standardised), self.cooks(standardised, leverage)


Piece = tuple[pd.Index, Sequence[Array]]


def to_frame(pieces: list[Piece], names: Sequence[str], index: pd.Index | None = None) -> pd.DataFrame:
    if index is None:
        index = pieces[0][0].append([labels for labels, _ in pieces[1:]])
    columns = {name: np.concatenate([values[i] for _, values in pieces]) for i, name in enumerate(names)}
    return pd.DataFrame(columns, index=index, copy=False)


def per_row(model: Model, task: RowTask, names: Sequence[str], dtype: type = float) -> Any:
    """The task's values in the data's own order: a pandas frame, or a lazy one for Dask."""
    source, design = model.data.source, model.data.design

    def part_frame(number: int, part: Table) -> pd.DataFrame | None:
        pieces = [(block.rows.labels, task(block)) for block in design.blocks(number, part)]
        return to_frame(pieces, names) if pieces else None

    if (lazy := source.lazy_rows(part_frame, pd.DataFrame(columns=names, dtype=dtype))) is not None:
        return lazy
    every_row = source.table.index.view() if isinstance(source, InMemory) and model.rows == len(source.table) else None
    frame = to_frame(model.data.fold(lambda block: [(block.rows.labels, task(block))]), names, every_row)
    if isinstance(source, InMemory) and source.order is not None:
        with np.errstate(all="ignore"):
            frame = frame.take(np.argsort(source.order[design.sift(source.table, trusting=False).positions]))
    return frame
