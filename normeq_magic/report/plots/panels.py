"""What each plot draws."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...algebra.descent import CONVERGED, Trajectory
from ...diagnostics import curves
from ...diagnostics.analysis import Analysis
from ...diagnostics.curves import Points
from ...formula.nodes import Node
from ...summaries import Array
from ...wording import trimmed
from .canvas import BLUE, FAINT, ORANGE, Panel, Sheet, styled

_STANDS_OUT = 2.5  # studentised residuals beyond this may be labelled
_MOST_PARTIALS = 6
_MOST_NAMED = 5
_STUDENTISED = ("studentised residual", "")


class _Painter:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.model, self.points = analysis, analysis.model, Points.of(analysis)
        self.rows, self.response = self.points.rows, self.model.formula.response.label
        self.extreme = self.points.worst(np.abs(self.points.studentised), _STANDS_OUT)

    def _scatter(self, panel: Panel, x: Array, y: Array, smooth: bool = True, tagged: list[int] | None = None) -> None:
        even, tagged = self.points.even, self.extreme if tagged is None else tagged
        panel.cloud(x, y, even)
        if smooth:
            known = np.isfinite(y[:even])
            panel.line(*curves.smooth(x[:even][known], y[:even][known]))
        panel.tags(x[tagged].tolist(), y[tagged].tolist(), self.rows.labels[tagged].tolist())

    def _name(self, node: Node) -> tuple[str, str]:
        days = self.model.survey.kinds.get(node) in ("date", "duration")
        return node.label + " (days)" * days, "predictor"

    def fit(self, panel: Panel) -> None:
        variable = curves.only_predictor(self.analysis)
        assert variable is not None
        x, y = self.rows.variables[variable], self.rows.fitted + self.rows.residuals
        along, line, half = curves.fitted_band(self.analysis, self.points, variable)
        panel.frame("Data and fit", x, np.concatenate([y, line]), self._name(variable), (self.response, "response"))
        if np.isfinite(half).all():
            panel.band(along, line - half, line + half)
        self._scatter(panel, x, y, smooth=False)
        panel.line(along, line)

    def residuals(self, panel: Panel) -> None:
        rows, options = self.rows, self.model.options
        kind = "whitened " if options.generalised else "weighted " if options.weights else ""
        panel.frame(
            "Residuals against fitted",
            rows.fitted,
            rows.errors,
            (f"fitted {self.response}", "fitted"),
            (kind + "residual", ""),
        )
        panel.level(0)
        self._scatter(panel, rows.fitted, rows.errors)

    def qq(self, panel: Panel) -> None:
        plot = curves.quantile_plot(self.points, self.analysis)
        x, y = plot.expected, self.points.studentised[plot.rows]
        panel.frame("Normal Q-Q", x, np.concatenate([y, 1.2 * x]), ("normal quantile", ""), _STUDENTISED)
        panel.band(plot.band_at, *plot.band)
        panel.line(panel.limits[0], panel.limits[0], ORANGE, linewidth=1)
        panel.dots(x, y)
        tagged = np.flatnonzero(np.isin(plot.rows, self.extreme))
        panel.tags(x[tagged].tolist(), y[tagged].tolist(), self.rows.labels[plot.rows[tagged]].tolist())

    def scale_location(self, panel: Panel) -> None:
        x, y = self.rows.fitted, np.sqrt(np.abs(self.points.studentised))
        panel.frame(
            "Scale and location",
            x,
            np.append(y, 0),
            (f"fitted {self.response}", "fitted"),
            ("√|studentised residual|", ""),
        )
        self._scatter(panel, x, y)

    def leverage(self, panel: Panel) -> None:
        x, y, gauge = self.rows.leverage, self.points.studentised, self.analysis.gauge
        panel.frame("Leverage and Cook's distance", np.append(x[x < 1], 0), y, ("leverage", ""), _STUDENTISED)
        panel.level(0)
        along = np.linspace(0, min(panel.limits[0][1], 0.999), 80)[1:]
        greatest = float(np.nan_to_num(self.points.cooks).max())
        distances = [0.5, 1.0] if greatest > 0.25 else [float(f"{greatest / 2:.0e}")]
        for distance, dashes in zip(distances, ("--", ":"), strict=False):
            contour = gauge.studentised(np.sqrt(distance * gauge.dimension * (1 - along) / along))
            panel.line(
                np.r_[along, np.nan, along],
                np.r_[contour, np.nan, -contour],
                linestyle=dashes,
                linewidth=0.9,
                label=f"D = {distance:g}",
            )
        panel.axes.legend(loc="upper right", frameon=False, fontsize=7)
        self._scatter(
            panel, np.where(x < 1, x, np.nan), y, smooth=False, tagged=self.points.worst(self.points.cooks, 0)
        )

    def partial(self, node: Node, effect: Array, panel: Panel) -> None:
        x, y = self.rows.variables[node], effect + self.rows.residuals
        panel.frame("Partial residuals", x, y, self._name(node), ("effect + residual", ""))
        self._scatter(panel, x, y)
        order = np.argsort(x)
        panel.line(x[order], effect[order], "#30343b", linewidth=0.9, linestyle="--")

    def ridge(self, panel: Panel) -> None:
        penalties, paths, names = curves.ridge_path(self.model)
        x, named = np.log10(penalties), np.argsort(-np.abs(paths[0]))
        panel.frame("Ridge path", x, np.append(paths, 0), ("log₁₀ λ", ""), ("coefficient for one SD", ""))
        panel.level(0)
        panel.line(x, paths[:, named[:200]], BLUE, linewidth=1, alpha=0.8 if len(names) < 20 else 0.35)
        if self.model.ridge:
            panel.line(
                [np.log10(self.model.ridge)] * 2,
                panel.limits[1],
                linestyle="--",
                label=f"λ = {trimmed(self.model.ridge, 3)}",
            )
            panel.axes.legend(loc="upper right", frameon=False, fontsize=7)
        lift, named = 0.035 * np.ptp(panel.limits[1]), named[:_MOST_NAMED]
        panel.tags([x[0]] * len(named), (paths[0, named] + lift).tolist(), [names[i] for i in named])

    def painters(self, name: str) -> list[Callable[[Panel], None]]:
        if name == "partial":
            effects = curves.partial_effects(self.analysis, self.points, _MOST_PARTIALS)
            return [partial(self.partial, node, effect) for node, effect in effects]
        return [getattr(self, name.replace("-", "_"))]


def draw(analysis: Analysis, names: Sequence[str]) -> Sheet:
    painter = _Painter(analysis)
    painters = [paint for name in names for paint in painter.painters(name)]
    with styled():
        sheet, panels = Sheet.of(len(painters))
        for paint, panel in zip(painters, panels, strict=True):
            paint(panel)
    return sheet


def draw_descent(path: Trajectory) -> Sheet:
    epochs = np.arange(len(path.losses), dtype=float)
    distances = np.log10(np.maximum(path.distances, 1e-17))
    losses, name = (
        (np.log10(path.losses), "log₁₀ loss")
        if path.outcome == "diverged"
        else (path.losses, "half the mean squared error")
    )
    with styled():
        sheet, (first, second) = Sheet.of(2)
        first.frame("Loss", epochs, losses, ("epoch", ""), (name, ""))
        first.line(epochs, losses, BLUE)
        second.frame(
            "Distance from the solution",
            epochs,
            np.append(distances, np.log10(CONVERGED)),
            ("epoch", ""),
            ("log₁₀ distance", ""),
        )
        second.line(second.limits[0], [np.log10(CONVERGED)] * 2, FAINT, linestyle="--", linewidth=0.9)
        second.line(epochs, distances, BLUE)
    return sheet
