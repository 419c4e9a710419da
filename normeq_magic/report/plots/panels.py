"""What each plot draws."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...algebra.descent import CONVERGED, Trajectory
from ...diagnostics import curves
from ...diagnostics.analysis import Analysis
from ...diagnostics.curves import Points
from ...diagnostics.density import Density
from ...formula.nodes import Node
from ...summaries import Array
from ...wording import trimmed
from .canvas import BLUE, ORANGE, Panel, Sheet, styled
from .frames import FAINT, INK

_STANDS_OUT = 2.5  # studentised residuals beyond this may be labelled
_MOST_PARTIALS = 6
_MOST_PATHS = 100
_MOST_NAMED = 5
_STUDENTISED = ("studentised residual", "")
_ABOVE_A_LINE = 0.035  # of the panel's height


class _Painter:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.model = analysis.model
        self.points = Points.of(analysis)
        self.rows = self.points.rows
        self.response = self.model.formula.response.label
        self.fitted_name = (f"fitted {self.response}", "fitted")
        self.extreme = self.points.worst(np.abs(self.points.studentised), _STANDS_OUT)

    def painters(self, name: str) -> list[Callable[[Panel], None]]:
        if name == "partial":
            effects = curves.partial_effects(self.analysis, self.points, _MOST_PARTIALS)
            return [partial(self.partial, node, effect) for node, effect in effects]
        return [getattr(self, name.replace("-", "_"))]

    def _tag(self, panel: Panel, x: Array, y: Array, rows: list[int]) -> None:
        """These rows, drawn larger and with their labels."""
        if rows:
            panel.dots(x[rows], y[rows], 1)
            panel.tags(x[rows].tolist(), y[rows].tolist(), self.rows.labels[rows].tolist())

    def _scatter_with_trend(self, panel: Panel, x: Array, y: Array, density: Density | None = None) -> None:
        even = self.points.even
        panel.cloud(x, y, even, density)
        panel.line(*curves.smooth(x[:even], y[:even]))
        self._tag(panel, x, y, self.extreme)

    def _name(self, node: Node) -> tuple[str, str]:
        days = self.model.survey.kinds.get(node) in ("date", "duration")
        return (f"{node.label} (days)" if days else node.label), "predictor"

    def fit(self, panel: Panel) -> None:
        variable = curves.only_predictor(self.analysis)
        assert variable is not None
        x, y = self.rows.variables[variable], self.rows.response
        along, line, half = curves.fitted_band(self.analysis, self.points, variable)
        heights = np.concatenate([y, line, line - half, line + half])
        panel.frame("Data and fit", x, heights, self._name(variable), (self.response, "response"))
        if np.isfinite(half).all():
            panel.band(along, line - half, line + half)
        panel.cloud(x, y, self.points.even)
        panel.line(along, line)
        self._tag(panel, x, y, self.extreme)

    def residuals(self, panel: Panel) -> None:
        x, y = self.rows.fitted, self.rows.errors
        name = "residual" if self.rows.weights is None and self.model.design.only_weighted else "weighted residual"
        name = name if self.model.supports("independent rows") else "whitened residual"
        panel.frame("Residuals against fitted", x, y, self.fitted_name, (name, ""))
        panel.level(0)
        self._scatter_with_trend(panel, x, y, self.analysis.scan.density)

    def qq(self, panel: Panel) -> None:
        plot = curves.quantile_plot(self.points, self.analysis)
        y = self.points.studentised
        x = np.full(len(y), np.nan)
        x[plot.rows] = plot.expected
        panel.frame("Normal Q-Q", plot.expected, np.append(y, plot.band), ("normal quantile", ""), _STUDENTISED)
        panel.band(plot.band_at, *plot.band)
        panel.line(panel.limits[0], panel.limits[0], ORANGE, linewidth=1)
        panel.dots(plot.expected, y[plot.rows])
        self._tag(panel, x, y, self.extreme)

    def scale_location(self, panel: Panel) -> None:
        x, y = self.rows.fitted, np.sqrt(np.abs(self.points.studentised))
        panel.frame("Scale and location", x, np.append(y, 0), self.fitted_name, ("√|studentised residual|", ""))
        self._scatter_with_trend(panel, x, y)

    def leverage(self, panel: Panel) -> None:
        x, y = np.where(self.rows.leverage < 1, self.rows.leverage, np.nan), self.points.studentised
        # The textbook's contour, or where no row comes near it, one that the worst rows cross.
        greatest = float(np.nan_to_num(self.points.cooks).max())
        distances = [0.5, 1.0] if greatest > 0.25 else [float(f"{greatest / 2:.0e}")]
        title = f"Cook's distance {' and '.join(map(trimmed, distances))}"
        panel.frame(title, np.append(x, 0), y, ("leverage", ""), _STUDENTISED)
        panel.level(0)
        along = np.linspace(0, min(panel.limits[0][1], 0.999), 80)[1:]
        for distance, dashes in zip(distances, ("--", ":"), strict=False):
            contour = self.points.cooks_contour(along, distance)
            panel.line(np.r_[along, np.nan, along], np.r_[contour, np.nan, -contour], linestyle=dashes, linewidth=0.9)
        panel.cloud(x, y, self.points.even)
        self._tag(panel, x, y, self.points.worst(self.points.cooks, 0))

    def partial(self, node: Node, effect: Array, panel: Panel) -> None:
        x, y = self.rows.variables[node], effect + self.rows.residuals
        panel.frame("Partial residuals", x, np.append(y, effect), self._name(node), ("effect + residual", ""))
        self._scatter_with_trend(panel, x, y)
        along = curves.spread_rows(x)
        panel.line(x[along], effect[along], INK, linewidth=0.9, linestyle="--")

    def ridge(self, panel: Panel) -> None:
        (penalties, paths, names) = curves.ridge_path(self.model)
        chosen = self.model.parameters.get("ridge")
        x = np.log10(penalties)
        largest = np.argsort(-np.abs(paths[0]))
        title = f"Ridge path, λ = {trimmed(chosen, 3)}" if chosen else "Ridge path"
        panel.frame(title, x, np.append(1.06 * paths, 0), ("log₁₀ λ", ""), ("coefficient for one SD", ""))
        panel.level(0)
        panel.line(x, paths[:, largest[:_MOST_PATHS]], BLUE, linewidth=1, alpha=0.8 if len(names) < 20 else 0.35)
        if chosen:
            panel.line([np.log10(chosen)] * 2, panel.limits[1], linestyle="--", linewidth=1)
        named = largest[:_MOST_NAMED]
        heights = paths[0, named] + _ABOVE_A_LINE * np.ptp(panel.limits[1])
        panel.tags([x[0]] * len(named), heights.tolist(), [_level_or_name(names[column]) for column in named])


def _level_or_name(name: str) -> str:
    """A tag has no room for `neighborhood[T.NridgHt]`, and its start tells no level from another."""
    level = name.partition("[T.")[2]
    return level[:-1] if len(name) > 16 and ":" not in name and level else name


def draw(analysis: Analysis, names: Sequence[str], editable: bool) -> Sheet:
    painter = _Painter(analysis)
    painters = [paint for name in names for paint in painter.painters(name)]
    with styled():
        sheet, panels = Sheet.of(len(painters), editable)
        for paint, panel in zip(painters, panels, strict=True):
            paint(panel)
    return sheet


def draw_descent(path: Trajectory, editable: bool) -> Sheet:
    epochs = np.arange(len(path.losses), dtype=float)
    goal = np.log10(CONVERGED)
    distances = np.log10(np.maximum(path.distances, 1e-17))
    diverged = path.outcome == "diverged"
    losses = np.log10(np.maximum(path.losses, 1e-17)) if diverged else path.losses
    with styled():
        sheet, (first, second) = Sheet.of(2, editable)
        first.frame("Loss", epochs, losses, ("epoch", ""), ("log₁₀ loss" if diverged else "½ mean squared error", ""))
        first.line(epochs, losses, BLUE)
        heights = np.append(distances, goal)
        second.frame("Distance from the solution", epochs, heights, ("epoch", ""), ("log₁₀ distance", ""))
        second.line(second.limits[0], [goal, goal], FAINT, linestyle="--", linewidth=0.9)
        second.line(epochs, distances, BLUE)
    return sheet
