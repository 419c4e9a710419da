"""The magic's own options, which add to what a result shows."""

import keyword
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from .. import progress
from ..diagnostics.analysis import Analysis
from ..diagnostics.scoring import in_original_units, score
from ..errors import NormeqError, closest, data_called
from ..model.original import Score
from ..model.teaching import EPOCHS, derive, run_descent
from ..options import option
from ..report import plots
from ..report.document import Collapsed, Element, Picture, Snippet, Text
from ..report.effects import slopes_section
from ..report.importance import importance_section
from ..report.predictions import Predictions, compared_predictions, predictions_section, scores_section
from ..report.teaching import descent_document, steps_document
from ..sources.base import SourceError
from ..wording import code
lazy from ..translation import translate


def _code(analysis: Analysis) -> list[Element]:
    def translated(language: str) -> Element:
        try:
            return Snippet(translate(analysis.training, language).strip())
        except NormeqError as error:  # the other language, and the report, are still worth showing
            return Text(f"{error.message} {error.hint}", "muted")

    return [
        Text("The same fit in statsmodels", "title"),
        translated("statsmodels"),
        Collapsed("In R", [translated("r")]),
    ]


VIEWS: dict[str, Callable[[Analysis], list[Element]]] = {
    "steps": lambda analysis: steps_document(analysis.model, derive(analysis.model, analysis.data)),
    "descent": lambda analysis: descent_document(analysis.model, *run_descent(analysis.model, None, EPOCHS)),
    "code": _code,
    "effects": slopes_section,
    "importance": importance_section,
}


def _viewed(view: str, analysis: Analysis) -> list[Element]:
    try:
        return VIEWS[view](analysis)
    except SourceError:
        raise
    except NormeqError as error:
        return [Text(f"{error.message} {error.hint}".strip(), "muted")]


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
    return [] if value.lower() == "none" else _any_of(value, plots.NAMES, "none, or ")


@dataclass(frozen=True, eq=False)
class Extras:
    out: str | None = option("NAME", "Bind the result to this name.", _name)
    predict: Any = option("DATA", "Predict these rows, with intervals.", lambda data: data, evaluated=True)
    test: Any = option("DATA", "Score the predictions for these rows.", lambda data: data, evaluated=True)
    show: list[str] | None = option("VIEWS", f"Add any of {', '.join(VIEWS)}.", lambda value: _any_of(value, VIEWS))
    plots: list[str] | None = option("NAMES", f"Draw none, all, or any of {', '.join(plots.PLOTS)}.", _plots)

    def refuse_for_groups(self) -> None:
        given = {"--predict": self.predict is not None, "--test": self.test is not None, "--show": bool(self.show)}
        given |= {f"--plots {name}": name not in ("coefficients", plots.ALL) for name in self.plots or ()}
        for typed in filter(given.get, given):
            hint = "Bind the result with --out g, and take a group's fit from g.fits[group]."
            raise NormeqError(f"{typed} is for one fit, and --by makes many.", hint)

    def additions(self, analysis: Analysis) -> Additions:
        """A plot or view that the fit cannot have gives a note: a suggested cell keeps the options, and must run."""
        obstacles = {name: plots.obstacle(analysis, name) for name in plots.spelt_out(analysis, self.plots or ())}
        return Additions(
            plots=None if self.plots is None else [name for name, reason in obstacles.items() if not reason],
            refusals=[Text(reason, "muted") for reason in obstacles.values() if reason],
            predictions=None if self.predict is None else _predict(analysis, self.predict),
            score=None if self.test is None else score(analysis, self.test),
            views={view: _viewed(view, analysis) for view in self.show or ()},
        )


class Additions(NamedTuple):
    """What the options come to for one fit."""

    plots: list[str] | None  # None: the usual ones
    refusals: list[Element]
    predictions: Predictions | None
    score: Score | None
    views: dict[str, list[Element]]

    @property
    def viewed(self) -> list[Element]:
        return [block for blocks in self.views.values() for block in blocks]

    def sections(self) -> list[Element]:
        predicted = [Text("Predictions", "heading"), *predictions_section(self.predictions)] if self.predictions else []
        return [*self.refusals, *scores_section({"": self.score}), *predicted, *self.viewed]


def compared_sections(analyses: Mapping[str, Analysis], additions: Mapping[str, Additions]) -> list[Element]:
    blocks = scores_section({label: own.score for label, own in additions.items()})
    if predictions := {label: own.predictions for label, own in additions.items() if own.predictions}:
        blocks += [Text("Predictions", "heading"), *compared_predictions(predictions)]
    for label, own in additions.items():
        pictures = [plots.picture(analyses[label], own.plots)] if own.plots else []
        if pictures or own.refusals:
            blocks += [Text(f"Plots for {code(label)}", "heading"), *pictures, *own.refusals]
    for label, own in additions.items():  # a picture inside a fold would be lost to Jupyter's exports
        folded: list[Element] = [block for block in own.viewed if not isinstance(block, Picture)]
        blocks += [Collapsed(f"{code(label)}: {', '.join(own.views)}", folded)] * bool(folded)
        blocks += [block for block in own.viewed if isinstance(block, Picture)]
    return blocks


@progress.shown("predicting")
def _predict(analysis: Analysis, new: Any) -> Predictions:
    model = analysis.model
    kind = "prediction" if model.supports("prediction intervals") else "confidence"
    with data_called("new"):
        table = analysis.predictor.intervals(new, kind, model.level, analysis.reach)
    if not isinstance(table, pd.DataFrame):
        hint = "For a Dask frame, call .predict(new), which is lazy."
        raise NormeqError("--predict shows rows that fit in memory.", hint)
    original = None
    if (back := analysis.retransformation) and back.function is not None:
        original = back.inner.label
        columns = ["predicted", "lower", "upper"]
        undone = in_original_units(analysis, kind).undone([table[name] for name in columns])
        table = table.assign(**{f"{name}_original": values for name, values in zip(columns, undone, strict=True)})
    gaps = analysis.predictor.gaps(new) if table["predicted"].isna().any() else []
    return Predictions(table, model.formula.response.label, original, model.level, kind, gaps)
