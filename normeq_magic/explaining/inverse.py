"""Inverse prediction: the value of the one predictor that gives a response, as in calibration."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.optimize import brentq

from ..errors import NormeqError
from ..summaries import Array
from ..wording import trimmed

_INSIDE = 401  # points at which crossings are sought among the values fitted
_BEYOND = np.geomspace(1e-3, 1e4, 200)  # and distances from them, in units of their range

Band = Callable[[Array], Array]
"""From values of the predictor to rows of: the prediction, and the lower and upper ends of its interval."""


def invert(band: Band, target: float, low: float, high: float, critical: float) -> pd.DataFrame:
    """A row for each crossing between `low` and `high`, or else for the nearest beyond them."""
    span = high - low
    along = np.concatenate([low - span * _BEYOND[::-1], np.linspace(low, high, _INSIDE), high + span * _BEYOND])
    if low > 0:  # towards zero too, where a logarithm ends
        along = np.union1d(along, low / (1 + _BEYOND))
    curves = band(along)
    along = along[defined := np.isfinite(curves[0])]
    curves = curves[:, defined]
    least = 0.0 if low > 0 and not defined[0] else -np.inf

    def root(curve: int, place: int) -> float:
        ends = along[place : place + 2]
        return float(brentq(lambda x: band(np.array([x]))[curve, 0] - target, *ends, xtol=1e-14 * span))

    crossings = [np.flatnonzero(np.diff(curve > target)) for curve in curves]
    if not len(crossings[0]):
        raise NormeqError(f"The fitted curve never reaches {trimmed(target)}.")
    distances = np.maximum(low - along[crossings[0] + 1], along[crossings[0]] - high).clip(0)
    rows = []
    for place in crossings[0][distances == distances.min()].tolist():
        estimate = root(0, place)
        ends = _ends(estimate, least, [root(curve, own) for curve in (1, 2) for own in crossings[curve].tolist()])
        step = 1e-5 * min(span, abs(estimate) or span)
        (below, _, above), (_, lower, _), (_, upper, _) = band(estimate + step * np.array([-1, 0, 1]))
        error = (upper - lower) / critical * step / abs(above - below)
        bounds = np.where(np.isnan(error), np.nan, ends)
        rows.append([estimate, error, np.nan, *bounds, not low <= estimate <= high])
    return pd.DataFrame(rows, columns=["estimate", "std_error", "pvalue", "lower", "upper", "extrapolated"])


def _ends(estimate: float, least: float, edges: list[Any]) -> list[float]:
    """The nearest places on each side at which the band leaves the response."""
    return [
        max((x for x in edges if x <= estimate), default=least),
        min((x for x in edges if x >= estimate), default=np.inf),
    ]
