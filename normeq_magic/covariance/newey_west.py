"""Newey and West's errors, which allow for correlation between rows that are near in time."""

import math

import numpy as np

from ..algebra.matrix import Matrix, Slot
from ..design.blocks import Block
from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array
from ..wording import count
from .base import Covariance

_BAND_ROWS = 64


class NeweyWest(Covariance):
    allows_for = frozenset({"unequal spread", "neighbours"})
    sees_lone_rows = False

    def measure(self, options: Options, estimate: Estimate) -> None:
        weights = self.solution.residual_weights
        rule_of_thumb = int(4 * (self.solution.rows / 100) ** (2 / 9))
        lags = self.lags = rule_of_thumb if options.lags is None else options.lags

        def middle(block: Block) -> Array:
            white = block.extended_white
            return _pairs(white.scaled(white.times(weights)), block.extended.values.get("steps"), block.lead, lags)

        self.label = f"Newey–West errors ({count(lags, 'lag')})"
        self.middle = estimate.data.gather(middle, lead=lags)


def _pairs(scores: Matrix, steps: Array | None, lead: int, lags: int) -> Array:
    """Σ over pairs of rows of s·sᵀ, with weights that fall linearly with the time between them.

    The first `lead` rows belong to the block before, and count only as partners of later rows.
    """
    rows = len(scores)
    reach = min(lags, rows - 1)
    kernel = 1 - np.arange(reach + 1) / (lags + 1)
    kernel[0] = 0.5  # the result is added to its transpose
    gaps = steps is not None and steps[-1] - steps[0] >= rows
    dense = np.zeros_like(scores.dense) if gaps else _filtered(scores.dense, kernel)
    slots: list[Slot] = []
    for lag in range(reach + 1 if gaps or scores.slots else 0):
        weights = np.zeros(rows)
        weights[lag:] = kernel[lag]
        if gaps and steps is not None:
            if lag:
                weights[lag:] = np.maximum(1 - (steps[lag:] - steps[:-lag]) / (lags + 1), 0)
            dense[:, lag:] += scores.dense[:, : rows - lag] * weights[lag:]
        slots += [slot.lagged(lag, weights) for slot in scores.slots]
    half = scores[lead:].cross(Matrix(dense, scores.at, tuple(slots), scores.width)[lead:])
    return np.asarray(half + half.T)


def _filtered(series: Array, kernel: Array) -> Array:
    """Σ kernel[lag]·series[t − lag] along each row, as products with a band matrix, which BLAS does fastest."""
    reach = len(kernel) - 1
    columns, length = series.shape
    framed = np.zeros((columns, reach + math.ceil(length / _BAND_ROWS) * _BAND_ROWS))
    framed[:, reach : reach + length] = series
    lag = reach + np.arange(_BAND_ROWS) - np.arange(reach + _BAND_ROWS)[:, None]
    band = np.where((lag >= 0) & (lag <= reach), kernel[np.clip(lag, 0, reach)], 0.0)
    windows = np.lib.stride_tricks.sliding_window_view(framed, len(band), axis=1)[:, ::_BAND_ROWS]
    return np.array([(np.ascontiguousarray(window) @ band).reshape(-1)[:length] for window in windows])
