"""The magic's own options, which add to what a result shows."""

import keyword
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..errors import NormeqError, closest
from ..options import option
from ..report import plots
from ..report.document import Block, Code, Fold, Text
from ..report.predictions import Predictions, compared_predictions, predictions_section
from ..wording import code
from .base import working
from .comparison import Comparison
from .result import Fit


def _code(fit: Fit) -> list[Block]:
    def translated(language: str) -> Block:
        try:
            return Code(fit.code(language).strip())
        except NormeqError as error:  # the other language, and the report, are still worth showing
            return Text(f"{error.message} {error.hint}", "muted")

    return [Text("The same fit in statsmodels", "title"), translated("statsmodels"), Fold("In R", [translated("r")])]


VIEWS: dict[str, Callable[[Fit], list[Block]]] = {
    "steps": lambda fit: fit.steps()._document,
    "descent": lambda fit: fit.descent()._document,
    "code": _code,
}


def _name(value: str) -> str:
    if not value.isidentifier() or keyword.iskeyword(value):
        raise ValueError("a Python name")
    return value


def _any_of(value: str, choices: Collection[str], alternative: str = "") -> list[str]:
    words = value.lower().replace("_", "-").replace(",", " ").split()
    unknown = [word for word in words if word not in choices]
    if unknown or not words:
        meant = closest("".join(unknown[:1]), choices)
        raise ValueError(f"{alternative}any of {', '.join(choices)}" + (f" (did you mean {meant}?)" if meant else ""))
    return list(dict.fromkeys(words))


def _plots(value: str) -> list[str]:
    return [] if value.lower() == "none" else _any_of(value, plots.PLOTS, "none, or ")


@dataclass(frozen=True, eq=False)
class Extras:
    out: str | None = option("NAME", "Bind the result to this name.", _name)
    predict: Any = option("DATA", "Predict these rows, with intervals.", lambda data: data, evaluated=True)
    show: list[str] | None = option("VIEWS", f"Add any of {', '.join(VIEWS)}.", lambda value: _any_of(value, VIEWS))
    plots: list[str] | None = option("NAMES", f"Draw none, or any of {', '.join(plots.PLOTS)}.", _plots)

    def apply(self, result: Fit | Comparison) -> None:
        with working(result._width):
            if isinstance(result, Fit):
                self._to_fit(result)
            else:
                self._to_comparison(result)

    def _to_fit(self, fit: Fit) -> None:
        fit._extras += self._choose_plots(fit)
        if self.predict is not None:
            fit._extras += [Text("Predictions", "heading"), *predictions_section(_predict(fit, self.predict))]
        fit._extras += self._views(fit)

    def _to_comparison(self, comparison: Comparison) -> None:
        if self.predict is not None:
            predictions = {label: _predict(fit, self.predict) for label, fit in comparison.fits.items()}
            comparison._extras += [Text("Predictions", "heading"), *compared_predictions(predictions)]
        for label, fit in comparison.fits.items():
            refusals = self._choose_plots(fit)
            pictures = [plots.picture(fit._analysis, fit._plots)] if fit._plots else []
            if pictures or refusals:
                comparison._extras += [Text(f"Plots for {code(label)}", "heading"), *pictures, *refusals]
        for label, fit in comparison.fits.items():
            if self.show:
                comparison._extras.append(Fold(f"{code(label)}: {', '.join(self.show)}", self._views(fit)))

    def _choose_plots(self, fit: Fit) -> list[Block]:
        """One that this fit cannot have gives a note, not an error: a suggested cell keeps --plots, and must run."""
        if self.plots is None:
            return []
        obstacles = {name: plots.obstacle(fit._analysis, name) for name in self.plots}
        fit._plots = [name for name in self.plots if not obstacles[name]]
        return [Text(reason, "muted") for reason in obstacles.values() if reason]

    def _views(self, fit: Fit) -> list[Block]:
        return [block for view in self.show or () for block in VIEWS[view](fit)]


def _predict(fit: Fit, new: Any) -> Predictions:
    model, back = fit._model, fit._analysis.retransformation
    kind = "prediction" if model.options.error_cov is None else "confidence"
    table = fit.predict_interval(new, kind)
    if not isinstance(table, pd.DataFrame):
        raise NormeqError(
            "--predict shows rows that fit in memory.", "For a Dask frame, call .predict(new), which is lazy."
        )
    original = None
    if back is not None and back.function is not None:
        original = back.inner.label
        table["predicted_original"] = back.undo(table["predicted"], back.correction(fit._inference))
        table["lower_original"], table["upper_original"] = back.undo(table["lower"]), back.undo(table["upper"])
    fit.predictions = table
    return Predictions(table, model.formula.response.label, original, model.options.level, kind)
