"""What a fit says of rows: its own, and new ones."""

from functools import cached_property
from typing import Any

from ..diagnostics.analysis import Analysis
from ..errors import data_called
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
    def predict(self, new: Any = None, *, unseen: str = "raise") -> Any:
        """On the scale of the left-hand side; NaN where an input is missing. Without rows, the fitted values."""
        with data_called("new"):
            return self.fittedvalues if new is None else self._analysis.predictor.predict(new, unseen)

    @work
    def predict_interval(
        self, new: Any, kind: str = "prediction", level: float | None = None, *, unseen: str = "raise"
    ) -> Any:
        """`predicted`, `lower`, `upper` and `extrapolated`, for a new row or (`kind="confidence"`) for the mean."""
        analysis = self._analysis
        with data_called("new"):
            return analysis.predictor.intervals(new, kind, self._level(level), analysis.reach, unseen)
