"""Which plots there are. matplotlib is imported only when one is drawn."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ...algebra.descent import Trajectory
from ...diagnostics.analysis import Analysis
from ...diagnostics.curves import only_predictor, separable
from ...errors import NormeqError, did_you_mean
from ...wording import code, listing
from ..document import Picture

if TYPE_CHECKING:
    from .canvas import Sheet

PLOTS = {
    "fit": "the data with the fitted line and its confidence band",
    "residuals": "residuals against fitted values, with a smoother",
    "qq": "a normal Q-Q plot of the studentised residuals, with a 95% band",
    "scale-location": "the residuals' size against fitted values",
    "leverage": "studentised residuals against leverage, with Cook's contours",
    "partial": "partial residuals for the strongest numeric predictors",
    "ridge": "the coefficients along the ridge path",
}


def read_names(names: Iterable[str]) -> list[str]:
    chosen = [word.lower().replace("_", "-") for name in names for word in name.replace(",", " ").split()]
    for name in (name for name in chosen if name not in PLOTS):
        raise NormeqError(f"There is no plot {name}.", did_you_mean(name, PLOTS, f"The plots are {', '.join(PLOTS)}."))
    return list(dict.fromkeys(chosen))


def usual(analysis: Analysis) -> list[str]:
    return ["fit"] * (only_predictor(analysis) is not None) + ["residuals", "qq"] * analysis.has_residuals


def check_drawable(analysis: Analysis, names: Sequence[str]) -> None:
    model = analysis.model
    for name in names:
        if name == "fit":
            lack = "a model with one numeric predictor" if only_predictor(analysis) is None else ""
        elif name == "ridge":
            lack = "" if len(analysis.inference.slopes) else "a predictor"
        elif name == "partial" and (model.options.generalised or not separable(analysis)):
            lack = "a numeric predictor that is in no interaction, and errors without GLS"
        elif name == "leverage" and model.penalised:
            lack = "least squares without --ridge"
        else:
            lack = "" if analysis.has_residuals else "residuals, and this fit has none"
        if lack:
            raise NormeqError(f"The {name} plot needs {lack}.")


def figure(analysis: Analysis, names: Sequence[str]) -> "Sheet":
    from .panels import draw

    return draw(analysis, names)


def picture(analysis: Analysis, names: Sequence[str]) -> Picture:
    alt = f"Plots for {code(analysis.model.formula.response.label)}: {listing((PLOTS[name] for name in names), 9, 'and')}."
    return Picture(lambda: figure(analysis, names).png(), alt)


def descent_figure(path: Trajectory) -> "Sheet":
    from .panels import draw_descent

    return draw_descent(path)


def descent_picture(path: Trajectory) -> Picture:
    return Picture(
        lambda: descent_figure(path).png(), f"The loss and the distance from the solution by epoch. It {path.outcome}."
    )
