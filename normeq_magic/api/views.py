"""The smaller results that a fit hands out."""

from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from ..design.passes import Data
from ..diagnostics.analysis import Analysis
from ..diagnostics.validation import Validation
from ..model.fitted import Model
from ..model.rows import per_row
from ..model.teaching import derive, run_descent
from ..report import plots
from ..report.document import Document
from ..report.teaching import descent_document, steps_document
from ..wording import number, r_squared
from .base import Displayed, Versioned, working


def _kept_names(model: Model) -> list[str]:
    return [model.layout.names[column] for column in model.kept]


class CrossValidation(Versioned):
    """`r2` has a score for each fold; `rmse` and `baseline_rmse` pool all the held-out rows."""

    def __init__(self, data: Data, validation: Validation) -> None:
        self._data = data
        self._validation = validation
        self.r2 = validation.r2.copy()
        self.rmse = validation.rmse
        self.baseline_rmse = validation.baseline_rmse

    @property
    def folds(self) -> Any:
        """Each row's fold, from 1. Going forward in time, fold 0 only trains."""
        folding = self._validation.folding
        with working(self._data.design.layout.width):
            return per_row(self._data, lambda block: [folding.folds(block).astype(int)], ["fold"], int)["fold"]

    def __repr__(self) -> str:
        weighted = "weighted " * (self._data.design.survey.selection.weights is not None)
        errors = f"{weighted}RMSE {number(self.rmse)} (mean only {number(self.baseline_rmse)})"
        return f"{len(self.r2)} folds: R² {r_squared(self._validation.pooled_r2)}, {errors}"


class Steps(Displayed):
    """The normal equation in original units: `xtx`, `xty`, `cholesky`, `inverse` and `theta`."""

    def __init__(self, analysis: Analysis) -> None:
        model = self._model = analysis.model
        found = self._found = derive(model, analysis.data)
        self._width = model.layout.width
        terms = _kept_names(model)
        self.xtx, self.cholesky, self.inverse = (
            pd.DataFrame(matrix, terms, terms, copy=True) for matrix in (found.xtx, found.cholesky, found.inverse)
        )
        self.xty = pd.Series(found.xty, terms, copy=True)
        self.theta = pd.Series(model.coefficients, model.names, copy=True)

    @property
    def _document(self) -> Document:
        return steps_document(self._model, self._found)


class Descent(Displayed):
    """`params` is in original units; `distance` and `losses` are in standardised ones."""

    def __init__(self, model: Model, rate: float | None, epochs: int) -> None:
        self._model = model
        self._width = model.layout.width
        self._path, self._params = path, params = run_descent(model, rate, epochs)
        self.params = pd.Series(params, _kept_names(model), copy=True)
        self.distance = float(path.distances[-1])
        self.losses = path.losses.copy()
        self.rate = path.rate
        self.outcome: str = path.outcome
        self.converged = path.outcome == "converged"

    def plot(self) -> Figure:
        return plots.descent_figure(self._path)

    @property
    def _document(self) -> Document:
        return descent_document(self._model, self._path, self._params)


class SourceCode(str):
    """Text that a notebook shows as it is, without quotes or escapes."""

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))
