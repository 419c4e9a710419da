"""The magic's own options, which add to what a result shows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..errors import NormeqError
from ..options import option
from ..report import plots
from ..report.document import Block, Code, Fold, Text
from ..report.predictions import predictions_section
from ..wording import code
from .base import working
from .comparison import Comparison
from .result import Fit

VIEWS = ("steps", "descent", "code")


def _name(value: Any) -> str:
    if not str(value).isidentifier():
        raise ValueError("a Python name")
    return str(value)


def _views(value: Any) -> list[str]:
    names = str(value).replace(",", " ").split()
    if not set(names) <= set(VIEWS):
        raise ValueError(f"any of {', '.join(VIEWS)}")
    return names


def _plots(value: Any) -> list[str]:
    return [] if value == "none" else plots.read_names([value])


@dataclass(frozen=True, eq=False)
class Extras:
    out: str | None = option("NAME", "Bind the result to this name.", _name)
    predict: Any = option("DATA", "Predict these rows, with intervals.", lambda data: data, evaluated=True)
    show: list[str] | None = option("VIEWS", f"Add any of {', '.join(VIEWS)}.", _views)
    plots: list[str] | None = option("NAMES", f"Draw none, or any of {', '.join(plots.PLOTS)}.", _plots)

    def apply(self, result: Fit | Comparison) -> None:
        with working(result._width):
            if isinstance(result, Fit):
                return self._to_fit(result)
            for label, fit in result.fits.items():
                self._to_fit(fit)
                pictures = [plots.picture(fit._analysis, self.plots)] if self.plots else []
                if blocks := [*pictures, *fit._extras]:
                    result._extras += [Text(code(label), "title"), *blocks]

    def _to_fit(self, fit: Fit) -> None:
        if self.plots is not None:
            plots.check_drawable(fit._analysis, self.plots)
            fit._plots = self.plots
        if self.predict is not None:
            fit._extras += _predict(fit, self.predict)
        for view in self.show or ():
            fit._extras += _code(fit) if view == "code" else getattr(fit, view)()._document


def _code(fit: Fit) -> list[Block]:
    return [
        Text("The same fit in statsmodels", "heading"),
        Code(fit.code("statsmodels")),
        Fold("In R", [Code(fit.code("r"))]),
    ]


def _predict(fit: Fit, new: Any) -> list[Block]:
    model, back = fit._model, fit._analysis.retransformation
    kind = "prediction" if model.options.error_cov is None else "confidence"
    table = fit.predict_interval(new, kind)
    if not isinstance(table, pd.DataFrame):
        raise NormeqError(
            "--predict shows rows that fit in memory.", "For a Dask frame, call .predict(new), which is lazy."
        )
    original = None
    if back is not None and back.function is not None:
        original, correction = back.inner.label, back.correction(fit._inference)
        for name in ("predicted", "lower", "upper"):
            table[f"{name}_original"] = back.undo(table[name], correction if name == "predicted" else None)
    fit.predictions = table
    return predictions_section(table, model.formula.response.label, original, model.options.level, kind)
