"""The classical tests on the residuals, each as (statistic, p-value)."""

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr

from ..algebra.cholesky import Factor
from .analysis import Analysis

Test = tuple[float, float]
UNDEFINED: Test = (np.nan, np.nan)
_EXACT_MOMENTS_WORK = 2e8


def breusch_pagan(analysis: Analysis) -> Test:
    """Koenker's studentised form: n·R² of the squared residuals on the design."""
    model, sums = analysis.model, analysis.scan.sums
    gram = model.solution.gram if sums.unweighted_gram is None else sums.unweighted_gram
    factor, about_mean = Factor.of(gram, np.union1d([0], model.kept)), sums.powers[1] ** 2 / model.rows
    total = sums.powers[3] - about_mean
    if len(factor.kept) < 2 or total <= 1e-12 * about_mean:
        return UNDEFINED
    statistic = max(model.rows * (sums.squares_against @ factor.solve(sums.squares_against) - about_mean) / total, 0)
    return statistic, chdtrc(len(factor.kept) - 1, statistic)


def reset(analysis: Analysis) -> Test:
    """Ramsey's F for adding the square and cube of the fitted values."""
    solution, sums = analysis.model.solution, analysis.scan.sums
    with_errors = sums.bends_against @ solution.residual_weights
    leftover = sums.bends_gram - sums.bends_against @ solution.factor.solve(sums.bends_against).T
    floors = 1e-10 * sums.bends_gram.diagonal() / np.maximum(leftover.diagonal(), 1e-300)
    factor = Factor.of(leftover, np.arange(2), floors)
    added, gain = len(factor.kept), with_errors @ factor.solve(with_errors)
    spare = analysis.inference.df_resid - added
    if not added or spare < 1 or gain >= (1 - 1e-12) * solution.rss or not len(analysis.inference.slopes):
        return UNDEFINED
    statistic = gain / added / ((solution.rss - gain) / spare)
    return statistic, fdtrc(added, spare, statistic)


def skew_and_kurtosis(powers: np.ndarray, rows: int) -> tuple[float, float]:
    """From the sums of the first four powers. The kurtosis is in excess of the normal's."""
    m1, m2, m3, m4 = powers / rows
    variance = m2 - m1**2
    third, fourth = m3 - 3 * m1 * m2 + 2 * m1**3, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    return (third / variance**1.5, fourth / variance**2 - 3) if variance > 1e-12 * m2 else UNDEFINED


def jarque_bera(analysis: Analysis) -> Test:
    skew, kurtosis = skew_and_kurtosis(analysis.scan.sums.powers, analysis.model.rows)
    statistic = analysis.model.rows / 6 * (skew**2 + kurtosis**2 / 4)
    return statistic, chdtrc(2, statistic)


def durbin_watson(analysis: Analysis) -> Test:
    """Two-sided, by the normal approximation: with the design's own moments unless the data is large."""
    model, scan, spare = analysis.model, analysis.scan, analysis.inference.df_resid
    ends, rows = scan.sums.neighbours, model.rows
    statistic = 2 - (ends.first**2 + ends.last**2 + 2 * ends.products) / scan.sums.powers[1]
    mean, variance = 2.0, 4 / rows
    if scan.extremes is None and rows * model.layout.width**2 <= _EXACT_MOMENTS_WORK:
        factor = model.solution.factor
        orthonormal = (factor.inverse_lower / factor.norms[factor.kept]) @ scan.sample.white.to_array()[factor.kept]
        steps = np.diff(orthonormal)
        products, bends = steps @ steps.T, np.diff(steps, prepend=0, append=0)
        first, second = (
            2 * (rows - 1) - products.trace(),
            2 * (3 * rows - 4) - 2 * (bends**2).sum() + (products**2).sum(),
        )
        mean = first / spare
        variance = 2 * (second - first * mean) / (spare * (spare + 2))
    return statistic, 2 * ndtr(-abs(statistic - mean) / np.sqrt(variance)) if variance > 1e-12 else np.nan


TESTS = {"breusch_pagan": breusch_pagan, "reset": reset, "jarque_bera": jarque_bera, "durbin_watson": durbin_watson}


def run_tests(analysis: Analysis) -> dict[str, Test]:
    """None is valid for ridge, whose residuals are not those of least squares."""
    valid = analysis.has_residuals and not analysis.model.penalised
    return {name: test(analysis) if valid else UNDEFINED for name, test in TESTS.items()}
