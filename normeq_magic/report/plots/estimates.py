"""Plots of estimates with their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ...design.layout import Span
from ...design.levels import level_text
from ...diagnostics.analysis import Analysis
from ...explaining.variables import Variable, grid, levels_of
from ...summaries import Array
from .colours import BLUE
lazy from .canvas import Panel

_MOST_NAMED = 30
_MOST_DRAWN = 300  # intervals; of more, evenly ranked ones
_MOST_PANELS = 6
_MOST_LEVELS = 40
_ALONG = 30  # points
_EPOCH = np.datetime64(0, "D")


def forest(rows: pd.DataFrame, title: str, axis: str, panel: Panel) -> None:
    """A line for each row, from the top. One very wide interval runs off the edge, and does not squeeze the rest."""
    named = len(rows) <= _MOST_NAMED
    rows = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _MOST_DRAWN).round().astype(int))]
    estimates, lower, upper = rows[["estimate", "lower", "upper"]].to_numpy().T
    reach = 3 * np.nan_to_num(np.median(np.nan_to_num(upper - lower))) + np.ptp(np.quantile(estimates, [0.1, 0.9]))
    low, high = np.quantile(estimates, [0.02, 0.98])
    shown = np.concatenate([estimates, lower, upper]).clip(low - reach, high + reach)
    heights = -np.arange(len(rows), dtype=float)
    panel.listing(title, shown, (axis, "estimate"), list(rows.index) if named else len(rows))
    panel.upright(0)
    panel.line(_apart(lower, upper), _apart(heights, heights), BLUE, linewidth=1.1 if named else 0.5, alpha=0.7)
    panel.dots(estimates, heights, None if len(rows) < 16 else 200 if named else 1000)


def _apart(starts: Array, ends: Array) -> Array:
    """Separate segments, as one line."""
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).reshape(-1)


def whiskers(x: Array, rows: pd.DataFrame, panel: Panel) -> None:
    panel.line(_apart(x, x), _apart(rows["lower"].to_numpy(), rows["upper"].to_numpy()), BLUE, linewidth=1.1)
    panel.dots(x, rows["estimate"].to_numpy())


def _figures(rows: pd.DataFrame) -> Array:
    return np.asarray(rows[["estimate", "lower", "upper"]]).reshape(-1)


def effect_subjects(analysis: Analysis) -> list[tuple[Variable, pd.DataFrame]]:
    """The means of the variables whose terms explain most."""
    effects = analysis.effects(rows=analysis.context.rows)
    found: list[tuple[Variable, pd.DataFrame]] = []
    for variable in analysis.strongest_variables:
        values = grid(variable, effects.values_of(variable), None, _ALONG)
        if len(found) < _MOST_PANELS and len(values) <= _MOST_LEVELS:
            means = effects.means(variable.name, None, {variable.name: values}, False).set_axis(values)
            found += [(variable, means)] * bool(means["estimate"].notna().any())
    return found


def effect(analysis: Analysis, variable: Variable, means: pd.DataFrame, panel: Panel) -> None:
    response = (f"mean {analysis.model.formula.response.label}", "mean response")
    values = means.index
    if values.dtype.kind not in "fiuMm" or (len(values) < 3 and levels_of(variable, values.to_series())):
        forest(means.set_axis(list(map(level_text, values))), f"By {variable.name}", response[0], panel)
        return
    x = _as_numbers(values)
    dated = values.dtype.kind == "M"
    panel.frame(
        "Average prediction",
        x,
        _figures(means),
        (variable.name, "predictor"),
        response,
        origin=_EPOCH if dated else None,
    )
    if variable.levels is not None:
        whiskers(x, means, panel)
        return
    if np.isfinite(_figures(means)).all():
        panel.band(x, means["lower"].to_numpy(), means["upper"].to_numpy())
    panel.line(x, means["estimate"].to_numpy(), BLUE)


def _as_numbers(values: pd.Index) -> Array:
    """Dates in days from the epoch, as the clock shows them."""
    if values.dtype.kind == "M":
        values = values.tz_localize(None) - pd.Timestamp(_EPOCH)
    return np.asarray(values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values, float)


def coefficient_subjects(analysis: Analysis) -> list[tuple[pd.DataFrame, str]]:
    """A factor of numbers or dates, as in an event study, has its own panel, in order and with its baseline."""
    model = analysis.model
    bounds = analysis.inference.intervals(model.level)
    table = pd.DataFrame(np.column_stack([model.coefficients, bounds]), model.reported, ["estimate", "lower", "upper"])
    found = []
    for span in model.layout.spans:
        if (coding := _ordered_factor(span)) is not None:
            rows = table.reindex(span.columns).set_axis(coding.levels.labels[coding.contrast :])
            if coding.contrast:
                rows.loc[coding.levels.labels[0]] = 0.0
            elif span.start in model.baselines:
                rows.iloc[0] = 0.0
            found.append((rows.sort_index(), span.label))
            table = table.drop(span.columns, errors="ignore")
    others = table.drop(0, errors="ignore").iloc[:_MOST_NAMED].rename(model.layout.names.__getitem__)
    return [*found[: _MOST_PANELS - 1], *[(others, "")] * bool(len(others))]


def _ordered_factor(span: Span) -> Any:
    wide = [coding for coding in span.codings if coding.size > 1]
    ordered = len(wide) == 1 and wide[0].levels is not None and wide[0].levels.labels.dtype.kind in "fiuM"
    return wide[0] if ordered else None


def coefficients(rows: pd.DataFrame, term: str, panel: Panel) -> None:
    if not term:
        forest(rows, "Coefficients", "estimate", panel)
        return
    x = _as_numbers(rows.index)
    origin = _EPOCH if rows.index.dtype.kind == "M" else None
    panel.frame("Coefficients", x, _figures(rows), (term, "level"), ("estimate", ""), origin=origin)
    panel.level(0)
    whiskers(x, rows, panel)
