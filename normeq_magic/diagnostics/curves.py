"""The numbers behind the plots."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtrit

from ..algebra.ridge import RidgePath, ridge_scales
from ..errors import NormeqError
from ..formula.nodes import Node
from ..model.fitted import Model
from ..model.rows import RowStatistics
from ..summaries import Array
from .analysis import Analysis
from .sample import EXTREME_ERRORS, Sample, largest

_QQ_MIDDLE = 300
_QQ_TAIL = 100
_ALONG_A_CURVE = 120  # points
_SPARSE_END = 0.002  # the share of rows at each end that the smoother leaves to speak for themselves


@dataclass(frozen=True, eq=False)
class Points:
    """The even sample, followed by the extreme rows that it missed."""

    rows: Sample
    even: int
    statistics: RowStatistics
    least_squares: bool

    @classmethod
    def of(cls, analysis: Analysis) -> Points:
        sample = analysis.scan.sample.as_plotted(analysis.model)
        extremes = analysis.scan.extremes
        rows = sample
        if extremes is not None:
            rows = Sample.joined([sample, extremes[np.flatnonzero(~np.isin(extremes.ranks, sample.ranks))]])
        return cls(rows, len(sample), analysis.statistics, analysis.model.supports("least squares"))

    def _studentise(self, standardised: Array) -> Array:
        valid = self.least_squares and self.statistics.solution.df_resid >= 3
        return self.statistics.studentised(standardised) if valid else standardised

    @cached_property
    def _standardised(self) -> Array:
        return self.statistics.standardised(self.rows.errors, self.rows.leverage)

    @cached_property
    def studentised(self) -> Array:
        """Where the other rows fit exactly it is infinite, and the standardised residual stands in."""
        values = self._studentise(self._standardised)
        return np.where(np.isinf(values), self._standardised, values)

    @cached_property
    def cooks(self) -> Array:
        return self.statistics.cooks(self._standardised, self.rows.leverage, self.rows.white)

    def cooks_contour(self, leverage: Array, distance: float) -> Array:
        """The studentised residual at which each leverage gives this Cook's distance."""
        return self._studentise(np.sqrt(distance * self.statistics.solution.dimension * (1 - leverage) / leverage))

    def worst(self, sizes: Array, above: float, count: int = 3) -> list[int]:
        sizes = np.nan_to_num(sizes)
        rows = [row for row in largest(sizes, count).tolist() if sizes[row] > above]
        return sorted(rows, key=lambda row: -sizes[row])


def smooth(x: Array, y: Array) -> tuple[Array, Array]:
    """A local linear fit through the means of narrow bins, each window holding about half the rows."""
    known = np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < 10:
        return x[:0], y[:0]
    spared = int(_SPARSE_END * len(x))
    low, high = np.partition(x, [spared, -1 - spared])[[spared, -1 - spared]]
    if high - low <= 1e-12 * abs(high):
        return x[:0], y[:0]
    inside = (low <= x) & (x <= high)
    x, y = (x[inside] - low) / (high - low), y[inside]
    bins = (x * (_ALONG_A_CURVE - 0.5)).astype(np.intp)
    sizes = np.bincount(bins)
    centres, means = (np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (x, y))
    if len(centres) >= 6:
        means = _local_linear(centres, means, sizes[sizes > 0], 0.75 if len(x) < 200 else 0.5)
    return low + centres * (high - low), means


def _local_linear(x: Array, y: Array, sizes: Array, share: float) -> Array:
    """At each x, a line with tricube weights through the nearest bins: at least four, and this share of the rows."""
    offsets = x - x[:, None]
    each = np.arange(len(x))
    distances = np.abs(offsets)
    nearest = np.argsort(distances, axis=1)
    needed = np.maximum((np.cumsum(sizes[nearest], axis=1) < share * sizes.sum()).sum(axis=1), 3)
    reach = 1.01 * distances[each, nearest[each, needed]]
    weights = sizes * np.maximum(1 - (distances / reach[:, None]) ** 3, 0) ** 3
    moments = weights * offsets
    s0 = weights.sum(axis=1)
    s1 = moments.sum(axis=1)
    s2 = (moments * offsets).sum(axis=1)
    return np.asarray((s2 * (weights @ y) - s1 * (moments @ y)) / (s0 * s2 - s1**2))


class QuantilePlot(NamedTuple):
    rows: Array  # among the points
    expected: Array
    band_at: Array
    band: Array  # pointwise 95% limits for normal errors


def quantile_plot(points: Points, analysis: Analysis) -> QuantilePlot:
    total = analysis.model.rows - analysis.scan.tally.alone
    valid = np.flatnonzero(np.isfinite(points.studentised))
    rows = valid[np.argsort(points.studentised[valid])]
    ranks = np.arange(len(rows), dtype=float)
    if len(rows) > _QQ_MIDDLE + 2 * _QQ_TAIL:
        rows, ranks = _thinned(points, rows, total)
    lower_half = np.unique(np.geomspace(1, (total + 1) / 2, 16).round()) - 1
    band_ranks = np.unique(np.concatenate([lower_half, total - 1 - lower_half]))
    shares = betaincinv(band_ranks + 1, total - band_ranks, np.array([[0.025], [0.975]]))
    band = stdtrit(max(analysis.model.solution.df_resid - 1, 3), shares)
    expected, band_at = (ndtri((at + 0.625) / (total + 0.25)) for at in (ranks, band_ranks))  # Blom's positions
    return QuantilePlot(rows, expected, band_at, band)


def _thinned(points: Points, ordered: Array, total: int) -> tuple[Array, Array]:
    """Every row of each tail at its true rank, and evenly ranked ones between."""
    values = points.studentised[ordered]
    # Of sampled data, only the rows beyond this bar are all at hand, so only their ranks are known.
    bar = np.sort(np.abs(values))[-EXTREME_ERRORS] if total > len(ordered) else 0
    low, high = (min(int(np.count_nonzero(side * values >= bar)), _QQ_TAIL) for side in (-1, 1))
    even = ordered[ordered < points.even]
    ends = np.arange(_QQ_TAIL)
    spaced = np.linspace(0, len(even) - 1, _QQ_MIDDLE).astype(int)
    picks = np.unique(np.concatenate([ends, spaced, len(even) - 1 - ends]))
    middle = (picks + 0.5) * total / len(even) - 0.5
    between = (middle >= low) & (middle < total - high)
    rows = np.concatenate([ordered[:low], even[picks[between]], ordered[len(ordered) - high :]])
    return rows, np.concatenate([np.arange(low), middle[between], np.arange(total - high, total)])


def only_predictor(analysis: Analysis) -> Node | None:
    """The one numeric variable that the whole model is a function of."""
    variables = list(analysis.scan.sample.variables)
    model = analysis.model
    alone = len(variables) == 1 and all(span.inputs <= variables[0].inputs for span in model.layout.spans)
    if alone and not model.formula.absorbed and not model.survey.levels and len(model.kept) > model.formula.intercept:
        return variables[0]
    return None


def spread_rows(values: Array) -> Array:
    """Enough rows to draw a curve through, in order and evenly spread over the values."""
    order = np.argsort(values)
    grid = np.linspace(values.min(), values.max(), _ALONG_A_CURVE)
    return np.asarray(order[np.unique(np.searchsorted(values[order], grid))])


def fitted_band(analysis: Analysis, points: Points, variable: Node) -> tuple[Array, Array, Array]:
    """Values of the variable, the fitted line at each, and the half-width of its confidence band."""
    model = analysis.model
    values = points.rows.variables[variable]
    if variable.kind == "column" and model.survey.kinds.get(variable, "number") == "number":
        grid = np.linspace(values.min(), values.max(), _ALONG_A_CURVE)
        with suppress(NormeqError):  # the column is text to the formula's own functions
            means = analysis.predictor.means(pd.DataFrame({variable.value: grid}))
            return grid, means["predicted"].to_numpy(), means["margin"].to_numpy()
    # New rows cannot be made from a date's days or an expression's values, so the curve goes through rows fitted.
    rows = points.rows[spread_rows(values)]
    if not model.design.only_weighted or model.design.adjustments:  # its whitened rows do not give the rows back
        return rows.variables[variable], rows.fitted, np.full(len(rows), np.nan)
    margins = analysis.inference.margins(rows.white, model.level)
    return rows.variables[variable], rows.fitted, margins / np.sqrt(rows.values.get("weights", 1.0))


def separable(analysis: Analysis) -> dict[Node, Array]:
    """The numeric variables that are in no interaction, each with its design columns."""
    model = analysis.model
    found = {}
    for node in (node for node in analysis.scan.sample.variables if node not in model.survey.levels):
        spans = [span for span in model.layout.spans if span.inputs & node.inputs]
        if all(span.inputs == node.inputs and not span.sparse for span in spans):
            found[node] = np.concatenate([span.columns for span in spans])
    return found


def partial_effects(analysis: Analysis, points: Points, most: int) -> list[tuple[Node, Array]]:
    """Each row's centred effect, for the strongest of the separable variables."""
    model = analysis.model
    rows = points.rows
    found = []
    for node, columns in separable(analysis).items():
        weights = np.zeros(model.layout.width)
        weights[columns] = model.solution.coefficients[columns]
        effect = rows.shifted.times(weights)
        found.append((node, effect - effect[: points.even].mean()))
    return sorted(found, key=lambda entry: -entry[1].std())[:most]


def ridge_path(model: Model) -> tuple[Array, Array, list[str]]:
    """Penalties, the standardised coefficients at each, and their names."""
    intercept = model.formula.intercept
    path = RidgePath.of(model.white, ridge_scales(model.moments, intercept), intercept)
    grid = path.grid()
    least, greatest = grid[0] * model.rows, grid[-1]
    if ridge := model.parameters.get("ridge"):
        least, greatest = min(least, ridge / 10), max(greatest, ridge * 10)
    penalties = np.geomspace(least, greatest, 80)
    return penalties, path.standardised(penalties), [model.layout.names[column] for column in path.columns]
