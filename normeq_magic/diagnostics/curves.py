"""The numbers behind the plots."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtrit

from ..algebra.ridge import RidgePath, ridge_scales
from ..errors import NormeqError
from ..formula.nodes import Node
from ..model.estimation import Model
from ..summaries import Array
from .analysis import Analysis
from .sample import Sample, largest

_QQ_MIDDLE = 300
_QQ_TAIL = 100
_SMOOTH_BINS = 120


@dataclass(frozen=True, eq=False)
class Points:
    """The even sample, followed by the extreme rows that it missed."""

    rows: Sample
    even: int
    studentised: Array
    cooks: Array

    @classmethod
    def of(cls, analysis: Analysis) -> "Points":
        rows, extremes, gauge = analysis.scan.sample, analysis.scan.extremes, analysis.gauge
        even = len(rows)
        if extremes is not None:
            rows = Sample.joined([rows, extremes[np.flatnonzero(~np.isin(extremes.ranks, rows.ranks))]])
        standardised = gauge.standardised(rows.errors, rows.leverage)
        studentised = (
            standardised if analysis.model.penalised or gauge.df_resid < 3 else gauge.studentised(standardised)
        )
        return cls(
            rows,
            even,
            np.where(np.isinf(studentised), standardised, studentised),
            gauge.cooks(standardised, rows.leverage),
        )

    def worst(self, sizes: Array, above: float, count: int = 3) -> list[int]:
        sizes = np.nan_to_num(sizes)
        return sorted(
            (row for row in largest(sizes, count).tolist() if sizes[row] > above), key=lambda row: -sizes[row]
        )


def smooth(x: Array, y: Array) -> tuple[Array, Array]:
    """A local linear fit through the means of narrow bins, each window holding about half the rows."""
    low, high = x.min(), x.max()
    if len(x) < 10 or high - low <= 1e-12 * abs(high):
        return x[:0], y[:0]
    bins = ((x - low) * ((_SMOOTH_BINS - 0.5) / (high - low))).astype(np.intp)
    sizes = np.bincount(bins)
    centres, means = (np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (x - low, y))
    sizes = sizes[sizes > 0]
    if len(sizes) < 6:
        return centres + low, means
    offsets = centres - centres[:, None]
    order = np.argsort(np.abs(offsets), axis=1)
    enough = np.maximum((np.cumsum(sizes[order], axis=1) < len(x) * (0.75 if len(x) < 200 else 0.5)).sum(axis=1), 3)
    reach = np.abs(offsets)[np.arange(len(order)), order[np.arange(len(order)), enough]] * 1.01
    weights = sizes * np.maximum(1 - np.abs(offsets / reach[:, None]) ** 3, 0) ** 3
    s0, s1, s2 = weights.sum(axis=1), (weights * offsets).sum(axis=1), (weights * offsets**2).sum(axis=1)
    return centres + low, (s2 * (weights @ means) - s1 * ((weights * offsets) @ means)) / (s0 * s2 - s1**2)


class QuantilePlot(NamedTuple):
    rows: Array  # among the points
    expected: Array
    band_at: Array
    band: Array  # pointwise 95% limits for normal errors


def quantile_plot(points: Points, analysis: Analysis) -> QuantilePlot:
    """Every row of each tail at its true rank, and evenly ranked ones between."""
    values, total = points.studentised, analysis.model.rows - analysis.scan.sums.alone
    valid = np.flatnonzero(np.isfinite(values))
    order = valid[np.argsort(values[valid])]
    ranks = np.arange(len(order), dtype=float)
    if len(order) > _QQ_MIDDLE + 2 * _QQ_TAIL:
        bar = np.sort(np.abs(values[order]))[-2 * _QQ_TAIL] if total > len(order) else 0
        low, high = (min(int(np.count_nonzero(side * values[order] >= bar)), _QQ_TAIL) for side in (-1, 1))
        even = order[order < points.even]
        picks = np.unique(
            np.concatenate(
                [
                    np.linspace(0, len(even) - 1, _QQ_MIDDLE).astype(int),
                    np.r_[:_QQ_TAIL],
                    len(even) - 1 - np.r_[:_QQ_TAIL],
                ]
            )
        )
        middle = (picks + 0.5) * total / len(even) - 0.5
        inside = (middle >= low) & (middle < total - high)
        ranks = np.concatenate([np.arange(low), middle[inside], np.arange(total - high, total)])
        order = np.concatenate([order[:low], even[picks[inside]], order[len(order) - high :]])
    half = np.unique(np.geomspace(1, (total + 1) / 2, 16).round()) - 1
    at = np.unique(np.concatenate([half, total - 1 - half]))
    limits = betaincinv(at + 1, total - at, np.array([[0.025], [0.975]]))
    band = stdtrit(max(analysis.inference.df_resid - 1, 3), limits)
    return QuantilePlot(order, ndtri((ranks + 0.625) / (total + 0.25)), ndtri((at + 0.625) / (total + 0.25)), band)


def only_predictor(analysis: Analysis) -> Node | None:
    """The one numeric variable that the whole model is a function of."""
    variables, model = list(analysis.scan.sample.variables), analysis.model
    return (
        variables[0]
        if len(variables) == 1 and not model.survey.levels and len(model.kept) > model.formula.intercept
        else None
    )


def fitted_band(analysis: Analysis, points: Points, variable: Node) -> tuple[Array, Array, Array]:
    """The fitted line and the half-width of its confidence band, along the variable."""
    model, values = analysis.model, points.rows.variables[variable]
    half_width = analysis.inference.critical(model.options.level)
    if variable.kind == "column" and model.survey.kinds.get(variable, "number") == "number":
        grid = np.linspace(values.min(), values.max(), 120)
        try:
            band = analysis.predictor.means(pd.DataFrame({variable.value: grid}))
            return grid, band["predicted"].to_numpy(), half_width * band["error"].to_numpy()
        except NormeqError:  # the column is text to the formula's own functions
            pass
    order = np.argsort(values)
    rows = points.rows[order[np.unique(np.searchsorted(values[order], np.linspace(values.min(), values.max(), 120)))]]
    variances = rows.white.quadratic(analysis.inference.working_covariance) / (
        1 if rows.weights is None else rows.weights
    )
    return (
        rows.variables[variable],
        rows.fitted,
        half_width * np.sqrt(variances * (np.nan if model.options.generalised else 1)),
    )


def separable(analysis: Analysis) -> dict[Node, Array]:
    """The numeric variables that are in no interaction, each with its design columns."""
    model, found = analysis.model, {}
    for node in (node for node in analysis.scan.sample.variables if node not in model.survey.levels):
        spans = [span for span in model.layout.spans if span.inputs & node.inputs]
        if all(span.inputs == node.inputs and not span.sparse for span in spans):
            found[node] = np.concatenate([span.columns for span in spans])
    return found


def partial_effects(analysis: Analysis, points: Points, most: int) -> list[tuple[Node, Array]]:
    """Each row's centred effect, for the strongest of the separable variables."""
    model, rows, found = analysis.model, points.rows, []
    for node, columns in separable(analysis).items():
        weights = np.zeros(model.layout.width)
        weights[columns] = model.solution.coefficients[columns]
        effect = rows.white.times(model.solution.basis.from_shifted(weights))
        effect = effect if rows.weights is None else effect / np.sqrt(rows.weights)
        found.append((node, effect - effect[: points.even].mean()))
    return sorted(found, key=lambda entry: -entry[1].std())[:most]


def ridge_path(model: Model) -> tuple[Array, Array, list[str]]:
    """Penalties, the standardised coefficients at each, and their names."""
    intercept = model.formula.intercept
    path = RidgePath.of(model.gram, ridge_scales(model.data.gram, intercept), model.rows, intercept)
    grid = path.grid()
    penalties = np.geomspace(
        min(grid[0] * model.rows, (model.ridge or np.inf) / 10), max(grid[-1], (model.ridge or 0) * 10), 80
    )
    return penalties, path.standardised(penalties), [model.layout.names[column] for column in path.columns]
