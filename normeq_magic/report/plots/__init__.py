"""Which plots there are. matplotlib is imported only when one is drawn."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...algebra.descent import Trajectory
from ...design.row_transform import Feature
from ...diagnostics.analysis import Analysis
from ...diagnostics.curves import only_predictor, separable
from ...errors import NormeqError, did_you_mean
from ...wording import code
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
_NEEDS: dict[str, Feature] = {"partial": "independent rows", "leverage": "least squares"}


def read_names(names: Iterable[str]) -> list[str]:
    chosen = [word.lower().replace("_", "-") for name in names for word in str(name).replace(",", " ").split()]
    for name in chosen:
        if name not in PLOTS:
            hint = did_you_mean(name, PLOTS, f"The plots are {', '.join(PLOTS)}.")
            raise NormeqError(f"There is no plot {name}.", hint)
    return list(dict.fromkeys(chosen))


def usual(analysis: Analysis) -> list[str]:
    return [name for name in ("fit", "residuals", "qq") if not obstacle(analysis, name)]


def obstacle(analysis: Analysis, name: str) -> str:
    """Why this plot cannot be drawn; empty if it can."""
    model = analysis.model
    lack = ""
    if name == "fit":
        lack = "a model with one numeric predictor" if only_predictor(analysis) is None else ""
    elif name == "ridge":
        lack = "" if len(model.slopes) else "a predictor"
    elif not model.has_residuals:
        lack = "residuals, and this fit has none"
    elif name in _NEEDS and (option := model.obstacle(_NEEDS[name])):
        lack = f"a fit without {option}"
    elif name == "partial" and not separable(analysis):
        lack = "a numeric predictor that is in no interaction"
    return lack and f"The {name} plot needs {lack}."


def check_drawable(analysis: Analysis, names: Sequence[str]) -> None:
    for name in names:
        if reason := obstacle(analysis, name):
            raise NormeqError(reason)


def _png(draw: Callable[..., "Sheet"], *arguments: object) -> tuple[bytes, int]:
    """A function and not a lambda, so that a result which holds a picture can be pickled."""
    return draw(*arguments, editable=False).png()


def figure(analysis: Analysis, names: Sequence[str], editable: bool = True) -> "Sheet":
    from .panels import draw

    return draw(analysis, names, editable)


def picture(analysis: Analysis, names: Sequence[str]) -> Picture:
    alt = f"Plots for {code(analysis.model.formula.response.label)}: {'; '.join(PLOTS[name] for name in names)}."
    sampled = len(analysis.scan.sample)
    rows = analysis.model.rows
    caption = f"The residual density counts all {rows:,} rows. The rest shows a sample of {sampled:,} and the extremes."
    return Picture(partial(_png, figure, analysis, names), alt, caption if sampled < rows else "")


def descent_figure(path: Trajectory, editable: bool = True) -> "Sheet":
    from .panels import draw_descent

    return draw_descent(path, editable)


def descent_picture(path: Trajectory) -> Picture:
    alt = f"The loss and the distance from the solution by epoch. The descent {path.outcome}."
    return Picture(partial(_png, descent_figure, path), alt)
