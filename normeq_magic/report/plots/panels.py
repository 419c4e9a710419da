"""Which plots there are, and what each draws. A panel is given to them, so they need no matplotlib."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...algebra.descent import CONVERGED, Trajectory
from ...design.row_transform import Feature
from ...diagnostics import curves
from ...diagnostics.analysis import Analysis
from ...diagnostics.curves import Points
from ...diagnostics.density import Density
from ...formula.nodes import Node
from ...summaries import Array
from ...wording import trimmed
from . import estimates
from .colours import BLUE, DISTINCT, FAINT, INK, ORANGE
lazy from .canvas import Panel

Painter = Callable[["Panel"], None]
Need = Callable[[Analysis], str]  # gives what is lacking, or nothing

_STANDS_OUT = 2.5  # studentised residuals beyond this may be labelled
_MOST_PARTIALS = 6
_MOST_PATHS = 100
_FOR_NAMES = 0.75  # room left of the ridge paths, as a share of their length
_MOST_MARKED = 200  # epochs that each get a dot
_STUDENTISED = ("studentised residual", "")


class _Scene:
    """What the plots of one fit share."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.model = analysis.model
        self.points = Points.of(analysis)
        self.rows = self.points.rows
        self.response = self.model.formula.response.label
        self.fitted_name = (f"fitted {self.response}", "fitted")
        self.extreme = self.points.worst(np.abs(self.points.studentised), _STANDS_OUT)

    def tag(self, panel: Panel, x: Array, y: Array, rows: list[int]) -> None:
        """These rows, drawn larger and with their labels."""
        if rows:
            panel.dots(x[rows], y[rows], 1)
            panel.tags(x[rows], y[rows], self.rows.labels[rows].tolist())

    def scatter_with_trend(self, panel: Panel, x: Array, y: Array, density: Density | None = None) -> None:
        even = self.points.even
        panel.cloud(x, y, even, density)
        panel.line(*curves.smooth(x[:even], y[:even]))
        self.tag(panel, x, y, self.extreme)

    def frame(self, panel: Panel, title: str, node: Node, y: Array, y_name: tuple[str, str]) -> None:
        """Along a variable."""
        survey = self.model.survey
        name = node.label + " (days)" * (survey.kinds.get(node) == "duration")
        origin = survey.state.origin if survey.is_date(node) else None
        panel.frame(title, self.rows.variables[node], y, (name, "predictor"), y_name, origin)


def _fit(scene: _Scene, panel: Panel) -> None:
    variable = curves.only_predictor(scene.analysis)
    assert variable is not None
    x, y = scene.rows.variables[variable], scene.rows.response
    along, line, half = curves.fitted_band(scene.analysis, scene.points, variable)
    heights = np.concatenate([y, line, line - half, line + half])
    scene.frame(panel, "Data and fit", variable, heights, (scene.response, "response"))
    if np.isfinite(half).all():
        panel.band(along, line - half, line + half)
    panel.cloud(x, y, scene.points.even)
    panel.line(along, line)
    scene.tag(panel, x, y, scene.extreme)


def _residuals(scene: _Scene, panel: Panel) -> None:
    x, y = scene.rows.fitted, scene.rows.errors
    name = "residual" if scene.rows.weights is None and scene.model.design.only_weighted else "weighted residual"
    name = name if scene.model.supports("independent rows") else "whitened residual"
    panel.frame("Residuals against fitted", x, y, scene.fitted_name, (name, ""))
    panel.level(0)
    scene.scatter_with_trend(panel, x, y, scene.analysis.scan.density)


def _qq(scene: _Scene, panel: Panel) -> None:
    plot = curves.quantile_plot(scene.points, scene.analysis)
    y = scene.points.studentised
    x = np.full(len(y), np.nan)
    x[plot.rows] = plot.expected
    panel.frame("Normal Q-Q", plot.expected, np.append(y, plot.band), ("normal quantile", ""), _STUDENTISED)
    panel.band(plot.band_at, *plot.band)
    panel.line(panel.limits[0], panel.limits[0], ORANGE, linewidth=1)
    panel.dots(plot.expected, y[plot.rows])
    scene.tag(panel, x, y, scene.extreme)


def _scale_location(scene: _Scene, panel: Panel) -> None:
    x, y = scene.rows.fitted, np.sqrt(np.abs(scene.points.studentised))
    panel.frame("Scale and location", x, np.append(y, 0), scene.fitted_name, ("√|studentised residual|", ""))
    scene.scatter_with_trend(panel, x, y)


def _leverage(scene: _Scene, panel: Panel) -> None:
    x, y = np.where(scene.rows.leverage < 1, scene.rows.leverage, np.nan), scene.points.studentised
    # The textbook's contour, or where no row comes near it, one that the worst rows cross.
    greatest = float(np.nan_to_num(scene.points.cooks).max())
    distances = [0.5, 1.0] if greatest > 0.25 else [float(f"{greatest / 2:.0e}")]
    title = f"Cook's distance {' and '.join(map(trimmed, distances))}"
    panel.frame(title, np.append(x, 0), y, ("leverage", ""), _STUDENTISED)
    panel.level(0)
    along = np.linspace(0, min(panel.limits[0][1], 0.999), 80)[1:]
    for distance, dashes in zip(distances, ("--", ":"), strict=False):
        contour = scene.points.cooks_contour(along, distance)
        panel.line(np.r_[along, np.nan, along], np.r_[contour, np.nan, -contour], linestyle=dashes, linewidth=0.9)
    panel.cloud(x, y, scene.points.even)
    scene.tag(panel, x, y, scene.points.worst(scene.points.cooks, 0))


def _partial(scene: _Scene, node: Node, effect: Array, panel: Panel) -> None:
    x, y = scene.rows.variables[node], effect + scene.rows.residuals
    scene.frame(panel, "Partial residuals", node, np.append(y, effect), ("effect + residual", ""))
    scene.scatter_with_trend(panel, x, y)
    along = curves.spread_rows(x)
    panel.line(x[along], effect[along], INK, linewidth=0.9, linestyle="--")


def _ridge(scene: _Scene, panel: Panel) -> None:
    (penalties, paths, names) = curves.ridge_path(scene.model)
    chosen = scene.model.parameters.get("ridge")
    x = np.log10(penalties)
    largest = np.argsort(-np.abs(paths).max(axis=0))
    named, others = np.split(largest[:_MOST_PATHS], [len(DISTINCT)])
    title = f"Ridge path, λ = {trimmed(chosen, 3)}" if chosen else "Ridge path"
    across = np.append(x, x[0] - _FOR_NAMES * np.ptp(x))
    panel.frame(title, across, np.append(paths, 0), ("log₁₀ λ", ""), ("coefficient for one SD", ""))
    panel.line(x, 0 * x, FAINT, linewidth=0.8)
    panel.line(x, paths[:, others], FAINT, linewidth=0.7)
    if chosen:
        panel.line([np.log10(chosen)] * 2, panel.limits[1], linestyle="--", linewidth=1)
    panel.named_lines(x, paths[:, named], [_level_or_name(names[column]) for column in named])


def _level_or_name(name: str) -> str:
    """A tag has no room for `neighborhood[T.NridgHt]`, and its start tells no level from another."""
    level = name.partition("[T.")[2]
    return level[:-1] if len(name) > 16 and ":" not in name and level else name


class Plot(NamedTuple):
    draw: Callable[..., None]  # given the scene, a subject's values and a panel
    shows: str
    needs: Sequence[Need]
    subjects: Callable[[_Scene], Sequence[tuple[Any, ...]]] = lambda _: [()]  # a panel for each


def _need(what: str, met: Callable[[Analysis], object]) -> Need:
    return lambda analysis: "" if met(analysis) else what


def _feature(feature: Feature) -> Need:
    return lambda analysis: (option := analysis.model.obstacle(feature)) and f"a fit without {option}"


_RESIDUALS = _need("residuals, and this fit has none", lambda analysis: analysis.model.has_residuals)
_PREDICTOR = _need("a predictor", lambda analysis: len(analysis.model.slopes))
_ONE_PREDICTOR = _need("a model with one numeric predictor", curves.only_predictor)
_SEPARABLE = _need("a numeric predictor that is in no interaction", curves.separable)
PLOTS = {
    "fit": Plot(_fit, "the data with the fitted line and its confidence band", [_ONE_PREDICTOR]),
    "residuals": Plot(_residuals, "residuals against fitted values, with a smoother", [_RESIDUALS]),
    "qq": Plot(_qq, "a normal Q-Q plot of the studentised residuals, with a 95% band", [_RESIDUALS]),
    "scale-location": Plot(_scale_location, "the residuals' size against fitted values", [_RESIDUALS]),
    "leverage": Plot(
        _leverage,
        "studentised residuals against leverage, with Cook's contours",
        [_RESIDUALS, _feature("least squares")],
    ),
    "partial": Plot(
        _partial,
        "partial residuals for the strongest numeric predictors",
        [_RESIDUALS, _feature("independent rows"), _SEPARABLE],
        lambda scene: curves.partial_effects(scene.analysis, scene.points, _MOST_PARTIALS),
    ),
    "ridge": Plot(_ridge, "the coefficients along the ridge path", [_PREDICTOR, _feature("unaltered columns")]),
    "effects": Plot(
        lambda scene, *subject: estimates.effect(scene.analysis, *subject),
        "the average prediction along each of the strongest variables, with its interval",
        [_need("a variable of up to 40 levels", estimates.effect_subjects)],
        lambda scene: estimates.effect_subjects(scene.analysis),
    ),
    "coefficients": Plot(
        lambda _, *subject: estimates.coefficients(*subject),
        "the coefficients with their intervals",
        [_PREDICTOR],
        lambda scene: estimates.coefficient_subjects(scene.analysis),
    ),
}


def painters(analysis: Analysis, names: Sequence[str]) -> list[Painter]:
    scene = _Scene(analysis)
    return [partial(PLOTS[name].draw, scene, *subject) for name in names for subject in PLOTS[name].subjects(scene)]


def descent_painters(path: Trajectory) -> list[Painter]:
    epochs = np.arange(len(path.losses), dtype=float)

    marks = {"marker": "o", "markersize": 2.5, "linewidth": 0.9} if len(epochs) <= _MOST_MARKED else {}

    def loss(panel: Panel) -> None:
        diverged = path.outcome == "diverged"
        losses = np.log10(np.maximum(path.losses, 1e-17)) if diverged else path.losses
        panel.frame("Loss", epochs, losses, ("epoch", ""), ("log₁₀ loss" if diverged else "½ mean squared error", ""))
        panel.line(epochs, losses, BLUE, **marks)

    def distance(panel: Panel) -> None:
        goal = np.log10(CONVERGED)
        distances = np.log10(np.maximum(path.distances, 1e-17))
        heights = np.append(distances, goal)
        panel.frame("Distance from the solution", epochs, heights, ("epoch", ""), ("log₁₀ distance", ""))
        panel.line(panel.limits[0], [goal, goal], FAINT, linestyle="--", linewidth=0.9)
        panel.line(epochs, distances, BLUE, **marks)

    return [loss, distance]
