"""Predictions in the units of the response's own column, and their errors on a test set."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..algebra.reach import Reach
from ..design.blocks import NewRows
from ..design.passes import Data
from ..design.selection import Rows
from ..errors import NormeqError
from ..formula.nodes import Node
from ..sources import open_source
from ..sources.base import Source
from ..summaries import Array
from ..wording import code
from .inference import Inference
from .prediction import Predictor
from .retransform import Retransformation
from .rows import RowStatistics, per_row


class Score(NamedTuple):
    """Each row counts alike. `coverage` is the share within their prediction intervals, or NaN without any."""

    rmse: float
    mae: float
    r2: float
    coverage: float
    rows: int
    skipped: int  # for lack of a response or an input, or for an unseen level
    extrapolated: int
    units: str


class InOriginalUnits(Predictor):
    """`predicted` is a mean, and so are the ends of a confidence interval. Other ends are quantiles."""

    def __init__(self, inference: Inference, back: Retransformation, correction: float, kind: str = "") -> None:
        super().__init__(inference)
        self.back = back
        self.correction = correction
        self.end_correction = correction if kind == "confidence" else None

    @property
    def needed(self) -> list[Node]:
        """Such as the `area` of `log(price / area)`."""
        return [column for column in self.back.inner.columns if column != self.back.target]

    def undone(self, values: Sequence[Array]) -> list[Array]:
        """A prediction and any ends of its interval, without the log or square root."""
        centre, *ends = values
        return [self.back.undo(centre, self.correction), *(self.back.undo(end, self.end_correction) for end in ends)]

    def converted(self, values: Sequence[Array], rows: Rows) -> list[Array]:
        centre, *ends = (self.back.to_target(own, rows) for own in self.undone(values[:3]))
        ends = ends and [np.minimum(*ends), np.maximum(*ends)]  # a negative factor turns them round
        return [centre, *ends, *values[3:]]

    def fitted(self, data: Data) -> Any:
        statistics = RowStatistics(self.model.solution)
        return per_row(data, lambda block: self.converted(statistics.residuals(block)[:1], block.rows), ["fitted"])[
            "fitted"
        ]

    def _open(self, new: Any, extra: list[Node]) -> Source:
        source = open_source(new)
        for column in self.needed:
            if column.value not in (*source.names, *source.index_names):
                hint = f"The response is {code(self.model.formula.response.label)}."
                raise NormeqError(f"The new rows have no column {code(column.value)}.", hint)
        return super()._open(new, [*extra, *self.needed])

    def _over(self, new: Any, extra: list[Node], task: Any, blanks: dict[str, Any], unseen: str = "raise") -> Any:
        def in_units(rows: Rows, made: NewRows) -> list[Array]:
            return self.converted(task(rows, made), rows)

        return super()._over(new, extra, in_units, blanks, unseen)


class Scorer(InOriginalUnits):
    """Gives each row's observed value beside its prediction, and how many rows it stands for."""

    copies: Node | None = None

    @property
    def needed(self) -> list[Node]:
        return [*self.back.inner.columns, *(self.copies.columns if self.copies else ())]

    def converted(self, values: Sequence[Array], rows: Rows) -> list[Array]:
        copies = rows.number(self.copies) if self.copies else np.ones(len(rows))
        return [*super().converted(values, rows), rows.number(self.back.target), copies]

    def _over(self, new: Any, extra: list[Node], task: Any, blanks: Mapping[str, Any], unseen: str = "raise") -> Any:
        return super()._over(new, extra, task, {**blanks, "observed": np.nan, "copies": 1.0}, unseen)

    def score(self, new: Any, reach: Reach) -> Score:
        """The new rows need not have the columns of --weights and --counts."""
        model = self.model
        selection = model.survey.selection
        source = open_source(self._as_table(new))

        def at_hand(node: Node | None) -> bool:
            return node is None or node.inputs <= {*source.names, *source.index_names}

        self.copies = selection.counts if at_hand(selection.counts) else None
        bounded = model.supports("prediction intervals") and model.supports("standard errors")
        bounded = bounded and at_hand(selection.weights)
        table = self.intervals(new, "prediction" if bounded else "confidence", model.level, reach, "nan")
        table = table if isinstance(table, pd.DataFrame) else table.compute()
        known = table[table["predicted"].notna() & np.isfinite(table["observed"]) & (table["copies"] > 0)]
        if known.empty:
            raise NormeqError("No new row has both a response and all that a prediction needs, with levels seen.")
        observed = known["observed"]
        copies = known["copies"]

        def mean(values: pd.Series) -> float:
            return float((values * copies).sum() / (copies[values.notna().to_numpy()].sum() or np.nan))

        errors = observed - known["predicted"]
        covered = observed.between(known["lower"], known["upper"]).astype(float).mask(known["lower"].isna().to_numpy())
        return Score(
            rmse=mean(errors**2) ** 0.5,
            mae=mean(errors.abs()),
            r2=1 - mean(errors**2) / (mean((observed - mean(observed)) ** 2) or np.nan),
            coverage=mean(covered) if bounded else np.nan,
            rows=int(copies.sum()),
            skipped=int(table["copies"].sum() - copies.sum()),
            extrapolated=int(copies[known["extrapolated"].to_numpy()].sum()),
            units=self.back.target.label,
        )
