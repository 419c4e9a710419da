"""What a fit says of rows: its own, and new ones."""

from functools import cached_property
from typing import Any

import pandas as pd

from ..diagnostics.analysis import Analysis
from ..diagnostics.importance import importance
from ..diagnostics.scoring import in_original_units, score
from ..errors import data_called
from ..model.original import Score
from ..model.rows import per_row
from ..options import OPTIONS, read_values
from .base import Displayed, work


class Predicting(Displayed):
    _analysis: Analysis

    def _level(self, level: float | None) -> float:
        return float(read_values({"level": level}, OPTIONS).get("level", self._analysis.model.level))

    @cached_property
    @work
    def _residuals(self) -> Any:
        return per_row(self._analysis.data, self._analysis.statistics.residuals, ["fitted", "resid"])

    @property
    def fittedvalues(self) -> Any:
        return self._residuals["fitted"].copy()

    @work
    def predict(self, new: Any = None, *, original: bool = False, unseen: str = "raise") -> Any:
        """NaN where an input is missing. Without rows, the fitted values.

        On the scale of the left-hand side, or with `original=True` the mean in the units of its column.
        """
        analysis = self._analysis
        if new is None:
            return in_original_units(analysis).fitted(analysis.data) if original else self.fittedvalues
        with data_called("new"):
            return (in_original_units(analysis) if original else analysis.predictor).predict(new, unseen)

    @work
    def predict_interval(
        self,
        new: Any,
        kind: str = "prediction",
        level: float | None = None,
        *,
        original: bool = False,
        unseen: str = "raise",
    ) -> Any:
        """`predicted`, `lower`, `upper` and `extrapolated`, for a new row or (`kind="confidence"`) for the mean."""
        analysis = self._analysis
        predictor = in_original_units(analysis, kind) if original else analysis.predictor
        with data_called("new"):
            return predictor.intervals(new, kind, self._level(level), analysis.reach, unseen)

    @work
    def score(self, new: Any) -> Score:
        """`rmse`, `mae`, `r2` and the intervals' `coverage` on these rows, in the units of the response's column."""
        return score(self._analysis, new)

    @property
    @work
    def importance(self) -> pd.DataFrame:
        """By variable, largest first: Shapley's `share` of R², and `cv_loss`, the rise in held-out RMSE without it."""
        return importance(self._analysis)
