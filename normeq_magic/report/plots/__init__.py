"""Choosing plots and drawing them. matplotlib is imported only when one is drawn."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...algebra.descent import Trajectory
from ...diagnostics.analysis import Analysis
from ...errors import NormeqError, did_you_mean
from ...wording import code
from ..document import Picture
from .panels import PLOTS as PLOTS
from .panels import Painter, descent_painters, painters
lazy from .canvas import Sheet

ALL = "all"  # every plot that the fit can have
NAMES = (*PLOTS, ALL)


def read_names(names: Iterable[str]) -> list[str]:
    chosen = [word.lower().replace("_", "-") for name in names for word in str(name).replace(",", " ").split()]
    for name in chosen:
        if name not in NAMES:
            hint = did_you_mean(name, NAMES, f"The plots are {', '.join(NAMES)}.")
            raise NormeqError(f"There is no plot {name}.", hint)
    return list(dict.fromkeys(chosen))


def usual(analysis: Analysis) -> list[str]:
    return [name for name in ("fit", "residuals", "qq") if not obstacle(analysis, name)]


def spelt_out(analysis: Analysis, names: Sequence[str]) -> list[str]:
    if ALL not in names:
        return list(names)
    return [name for name in PLOTS if name in names or not obstacle(analysis, name)] or ["residuals"]


def obstacle(analysis: Analysis, name: str) -> str:
    """Why this plot cannot be drawn; empty if it can."""
    lack = next((lack for need in PLOTS[name].needs if (lack := need(analysis))), "")
    return lack and f"The {name} plot needs {lack}."


def check_drawable(analysis: Analysis, names: Sequence[str]) -> None:
    for name in spelt_out(analysis, names):
        if reason := obstacle(analysis, name):
            raise NormeqError(reason)


def sheet(painters: Sequence[Painter], editable: bool = True) -> Sheet:
    return Sheet.of(painters, editable)


def png(painters: Callable[..., list[Painter]], *arguments: object) -> tuple[bytes, int]:
    """A function and not a lambda, so that a result which holds a picture can be pickled."""
    return sheet(painters(*arguments), editable=False).png()


def figure(analysis: Analysis, names: Sequence[str]) -> Sheet:
    return sheet(painters(analysis, spelt_out(analysis, names)))


def picture(analysis: Analysis, names: Sequence[str]) -> Picture:
    shown = "; ".join(PLOTS[name].shows for name in names)
    alt = f"Plots for {code(analysis.model.formula.response.label)}: {shown}."
    sampled = len(analysis.scan.sample)
    rows = analysis.model.rows
    caption = f"The residual density counts all {rows:,} rows. The rest shows a sample of {sampled:,} and the extremes."
    return Picture(partial(png, painters, analysis, names), alt, caption if sampled < rows else "")


def descent_figure(path: Trajectory) -> Sheet:
    return sheet(descent_painters(path))


def descent_picture(path: Trajectory) -> Picture:
    alt = f"The loss and the distance from the solution by epoch. The descent {path.outcome}."
    return Picture(partial(png, descent_painters, path), alt)
