"""The smaller results that a fit hands out."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from ..diagnostics.validation import Validation
from ..model.estimation import Model
from ..model.rows import per_row
from ..model.teaching import derive, run_descent
from ..report import plots
from ..report.document import Document
from ..report.teaching import descent_document, steps_document
from ..wording import number, r_squared
from .base import Displayed, working

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _kept_names(model: Model) -> list[str]:
    return [model.layout.names[column] for column in model.kept]


class CrossValidation:
    """`r2` has a score for each fold; `rmse` and `baseline_rmse` pool all the held-out rows."""

    def __init__(self, model: Model, validation: Validation) -> None:
        self._model, self._validation = model, validation
        self.r2, self.rmse, self.baseline_rmse = validation.r2.copy(), validation.rmse, validation.baseline_rmse

    @property
    def folds(self) -> Any:
        """Each row's fold, from 1. Going forward in time, fold 0 only trains."""
        folding = self._validation.folding
        with working(self._model.layout.width):
            return per_row(self._model, lambda block: [folding.folds(block).astype(int)], ["fold"], int)["fold"]

    def __repr__(self) -> str:
        mean, spread = self._validation.r2_summary
        errors = f"RMSE {number(self.rmse)} (mean only {number(self.baseline_rmse)})"
        return f"{len(self.r2)} folds: R² {r_squared(mean)} ± {spread:.3f}, {errors}"


class Steps(Displayed):
    """The normal equation in original units: `xtx`, `xty`, `cholesky`, `inverse` and `theta`."""

    def __init__(self, model: Model) -> None:
        self._model, self._width, self._found = model, model.layout.width, derive(model)
        found, terms = self._found, _kept_names(model)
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
        self._model, self._width = model, model.layout.width
        self._path, self._params = path, params = run_descent(model, rate, epochs)
        self.params = pd.Series(params, _kept_names(model), copy=True)
        self.distance, self.losses, self.rate = float(path.distances[-1]), path.losses.copy(), path.rate
        self.outcome: str = path.outcome
        self.converged = path.outcome == "converged"

    def plot(self) -> "Figure":
        return plots.descent_figure(self._path)

    @property
    def _document(self) -> Document:
        return descent_document(self._model, self._path, self._params, plots.descent_picture(self._path))


class SourceCode(str):
    """Text that a notebook shows as it is, without quotes or escapes."""

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))
