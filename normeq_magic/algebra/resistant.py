"""Fits that up to half the rows cannot pull: the S estimate (Salibián-Barrera and Yohai's search), then the MM step."""

import numpy as np

from ..summaries import Array

BREAKDOWN_TUNING = 1.54764  # of the bisquare, for a scale that half the rows cannot break
EFFICIENT_TUNING = 4.685061  # for 95% efficiency under normal errors
_FIRST_STEPS = 2  # for every start; only the best few are then followed to the end
_FOLLOWED = 3
_MOST_STEPS = 200


def bisquare_weights(standardised: Array, tuning: float) -> Array:
    """(1 − (z/c)²)² up to c, and 0 beyond."""
    return np.asarray(np.square(1 - np.minimum(np.square(standardised / tuning), 1)))


def _rescaled(residuals: Array, scales: Array, spare: int, least: float) -> Array:
    """One step towards the scale at which Σρ(e/s) is half the degrees of freedom."""
    inside = 1 - np.minimum(np.square(residuals / (BREAKDOWN_TUNING * scales[:, None])), 1)
    losses = residuals.shape[1] - np.einsum("ij,ij->i", inside * inside, inside)
    return np.asarray(np.maximum(scales * np.sqrt(2 * losses / spare), least))


def _reweighted(columns: Array, residuals: Array, weights: Array) -> Array:
    """The residuals after weighted least squares, for each row of weights. What the weights leave open stays put."""
    weighted = columns * weights[:, None, :]
    products = weighted @ columns.T + 1e-10 * np.eye(len(columns))
    return np.asarray(residuals - np.linalg.solve(products, weighted @ residuals[..., None])[..., 0] @ columns)


def s_estimate(columns: Array, errors: Array, starts: int, tolerance: float) -> tuple[Array, float]:
    """Residuals and their scale, from orthonormal columns (as rows) and the residuals of least squares.

    The starts go by the rank of each row's residual, so neither the run nor the order of the rows matters.
    """
    size, rows = columns.shape
    spare = rows - size
    least = 1e-12 * float(np.abs(errors).max()) or 1.0
    chosen = np.argsort(errors)[np.random.default_rng(0).integers(rows, size=(starts, size))]
    few = columns.T[chosen]
    products = few @ few.transpose(0, 2, 1) + 1e-10 * np.eye(size)
    through_few = (few * np.linalg.solve(products, errors[chosen][..., None])).sum(axis=1)
    leverage = np.einsum("ij,ij->j", columns, columns)
    central = np.array([leverage <= np.quantile(leverage, share) for share in (0.5, 0.8, 1)], float)
    residuals = np.vstack([errors - through_few @ columns, _reweighted(columns, errors[None], central)])
    scales = np.maximum(np.median(np.abs(residuals), axis=1) / 0.6745, least)
    for step in range(_MOST_STEPS):
        before = scales
        scales = _rescaled(residuals, scales, spare, least)
        if step == _FIRST_STEPS:
            best = np.argsort(scales)[:_FOLLOWED]
            residuals = residuals[best]
            scales = scales[best]
        elif step > _FIRST_STEPS and np.abs(scales / before - 1).max() < tolerance:
            break
        residuals = _reweighted(columns, residuals, bisquare_weights(residuals / scales[:, None], BREAKDOWN_TUNING))
    return residuals[scales.argmin()], float(scales.min())


def m_step(columns: Array, residuals: Array, scale: float, tolerance: float) -> Array:
    """The residuals of the efficient fit that lies nearest to these, at a fixed scale."""
    for _ in range(_MOST_STEPS):
        before = residuals
        residuals = _reweighted(columns, before[None], bisquare_weights(before / scale, EFFICIENT_TUNING)[None])[0]
        if np.abs(residuals - before).max() < tolerance * scale:
            break
    return residuals
