"""Fits that up to half the rows cannot pull: the S estimate (Salibián-Barrera and Yohai's search), then the MM step."""

import numpy as np

from ..summaries import Array

BREAKDOWN_TUNING = 1.54764  # of the bisquare, for a scale that half the rows cannot break
EFFICIENT_TUNING = 4.685061  # for 95% efficiency under normal errors
_FIRST_STEPS = 1  # for every start; each later step keeps the better half, down to a few
_FOLLOWED = 5
_MOST_STEPS = 200
_SCREENED_CELLS = 100_000  # starts × rows: with many rows, a hopeless start shows before any step
_BATCH_CELLS = 1 << 18
_EASING = np.linspace(0.5, 1, 20)  # powers of the weights, from least absolute deviations to Cauchy's


def bisquare_weights(standardised: Array, tuning: float) -> Array:
    """(1 − (z/c)²)² up to c, and 0 beyond."""
    return np.asarray(np.square(_inside(standardised, tuning)))


def bisquare_loss(standardised: Array, tuning: float) -> Array:
    """ρ, which rises from 0 to 1. Its slope is 6/c² times ψ, and ψ is z times the weight."""
    inside = _inside(standardised, tuning)
    return np.asarray(1 - inside * inside * inside)


def bisquare_curvature(standardised: Array, tuning: float) -> Array:
    """The slope of ψ."""
    inside = _inside(standardised, tuning)
    return np.asarray(inside * (5 * inside - 4))


def _inside(standardised: Array, tuning: float) -> Array:
    return np.asarray(1 - np.minimum(np.square(standardised / tuning), 1))


def _typical(values: Array) -> float:
    """The median size of those that are not zero."""
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0


def least_scale(response: Array) -> float:
    """Residuals of this size are rounding error."""
    return 1e-11 * _typical(response - np.sort(response)[len(response) // 2]) + 1e-15 * _typical(response)


def _conditioner(columns: Array) -> Array:
    """Makes the columns orthonormal over rows of equal length, so that a wild row costs the others no digits."""
    sizes = np.array([_typical(column) for column in columns])
    scaled = columns / sizes[:, None]
    upper = np.linalg.qr((scaled / np.linalg.norm(scaled, axis=0).clip(1)).T, "r")
    return np.asarray(np.linalg.pinv(upper).T / sizes)


def _steps(columns: Array, residuals: Array, weights: Array) -> Array:
    """Weighted least squares, for each row of weights. What the weights leave open stays put."""
    batch = max(_BATCH_CELLS // columns.size, 1)
    parts = (weights[start : start + batch, None] for start in range(0, len(weights), batch))
    products = np.concatenate([(columns * part) @ columns.T for part in parts])
    products += (1e-13 * np.trace(products, axis1=1, axis2=2) + 1e-300)[:, None, None] * np.eye(len(columns))
    return np.asarray(np.linalg.solve(products, ((weights * residuals) @ columns.T)[..., None])[..., 0])


def _through_few_rows(columns: Array, response: Array, counts: Array, starts: int) -> Array:
    """Exact fits to random rows, by elimination. One that adds nothing is drawn again, so every level has a row."""
    random = np.random.default_rng(0)
    fits = np.zeros((starts, len(columns)))
    free = np.tile(np.eye(len(columns)), (starts, 1, 1))  # directions that leave the rows so far fitted
    noise = 1e-8 * np.linalg.norm(columns, axis=0)
    running = np.cumsum(counts)
    for draws, redraws in random.random((len(columns), 2, starts)):
        direction = free[:, 0] / np.linalg.norm(free[:, 0], axis=1, keepdims=True)
        rows = np.searchsorted(running, draws * running[-1])
        idle = np.abs((direction * columns.T[rows]).sum(axis=1)) <= noise[rows]
        useful = np.cumsum(counts * (np.abs(direction[idle] @ columns) > noise), axis=1)
        rows[idle] = (useful < redraws[idle, None] * useful[:, -1:]).sum(axis=1)
        chosen = columns.T[rows]
        direction /= (direction * chosen).sum(axis=1)[:, None]
        fits += direction * (response[rows] - (fits * chosen).sum(axis=1))[:, None]
        free = free[:, 1:] - (free[:, 1:] @ chosen[..., None]) * direction[:, None]
    return fits[np.isfinite(fits).all(axis=1)]


def _eased_in(columns: Array, response: Array, counts: Array, least: float) -> Array:
    """Starts that need no luck, as many levels would: ever more resistant fits, to the central rows and to all."""
    distances = np.linalg.norm(columns, axis=0)
    uneven = counts * np.random.default_rng(0).uniform(0.8, 1.2, len(counts))  # or two rows of a level would tie
    edges = np.quantile(distances, [0.5, 0.8, 1])[:, None] * (1 + 1e-6) + 1e-300
    central = uneven * (edges / np.maximum(distances, edges)).clip(1e-100) ** 3
    fits = np.zeros((len(central), len(columns)))
    for power in _EASING:
        residuals = response - fits @ columns
        scales = np.maximum(np.median(np.abs(residuals), axis=1, keepdims=True), least)
        fits += _steps(columns, residuals, central / (1 + np.square(residuals / scales)) ** power)
    return fits


def _best(scales: Array, how_many: int) -> Array:
    """Of equals the first, whatever the rounding."""
    return np.argsort(np.log(scales).round(8), kind="stable")[:how_many]


def s_search(
    columns: Array, response: Array, counts: Array, starts: int, tolerance: float, least: float
) -> tuple[Array, float]:
    """Coefficients on these columns (as rows) with the least scale, at which Σρ(e/s) is half the degrees of freedom.

    Each row stands for so many of the data's, and no scale is less than `least`.
    """
    conditioner = _conditioner(columns)
    columns = conditioner @ columns
    half = (counts.sum() - len(columns)) / 2

    def rescaled(residuals: Array, scales: Array) -> Array:
        for _ in range(3):
            losses = bisquare_loss(residuals / scales[:, None], BREAKDOWN_TUNING) @ counts
            scales = np.maximum(scales * np.sqrt(losses / half), least)
        return scales

    drawn = _through_few_rows(columns, response, counts, starts)
    fits = np.vstack([_eased_in(columns, response, counts, least), drawn])
    residuals = response - fits @ columns
    middle = (len(response) + len(columns)) // 2  # beyond the rows that a start fits exactly
    scales = np.maximum(np.partition(np.abs(residuals), middle, axis=1)[:, middle] / 0.6745, least)
    followed = np.union1d(range(len(fits) - len(drawn)), _best(scales, max(_SCREENED_CELLS // len(response), 20)))
    for step in range(_MOST_STEPS):
        fits = fits[followed]
        before = scales[followed]
        residuals = response - fits @ columns
        scales = rescaled(residuals, before)
        if step > _FIRST_STEPS and np.abs(scales / before - 1).max() < tolerance:
            break
        fits += _steps(columns, residuals, counts * bisquare_weights(residuals / scales[:, None], BREAKDOWN_TUNING))
        followed = np.sort(_best(scales, max(len(fits) // 2, _FOLLOWED) if step >= _FIRST_STEPS else len(fits)))
    best = _best(scales, 1)[0]
    return fits[best] @ conditioner, float(scales[best])


def s_estimate(columns: Array, errors: Array, starts: int, tolerance: float) -> tuple[Array, float]:
    """Residuals and their scale, from orthonormal columns (as rows) and the residuals of least squares.

    The starts go by the rank of each row's residual, so neither the run nor the order of the rows matters.
    """
    order = np.argsort(errors)
    counts = np.ones(len(errors))
    fit, scale = s_search(columns[:, order], errors[order], counts, starts, tolerance, least_scale(errors))
    return errors - fit @ columns, scale


def m_step(columns: Array, residuals: Array, scale: float, tolerance: float) -> Array:
    """The residuals of the efficient fit that lies nearest to these, at a fixed scale."""
    columns = _conditioner(columns) @ columns
    for _ in range(_MOST_STEPS):
        change = _steps(columns, residuals, bisquare_weights(residuals / scale, EFFICIENT_TUNING)[None])[0] @ columns
        residuals = residuals - change
        if np.abs(change).max() < tolerance * scale:
            break
    return residuals
