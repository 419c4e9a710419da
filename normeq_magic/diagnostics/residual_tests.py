"""The classical tests on the residuals, each as (statistic, p-value)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr

from ..algebra.cholesky import Cholesky
from ..algebra.matrix import Matrix, product
from ..design.blocks import Block
from ..model.fitted import Model
from ..summaries import Array
from .sample import Sample

Test = tuple[float, float]
UNDEFINED: Test = (np.nan, np.nan)
_EXACT_MOMENTS_WORK = 2e8


@dataclass(frozen=True)
class Neighbours:
    """Σ eₜ·eₜ₋₁, with the ends that join one stretch of rows to the next."""

    first: float
    last: float
    products: float

    def __add__(self, other: Neighbours) -> Neighbours:
        return Neighbours(self.first, other.last, self.products + other.products + self.last * other.first)


class TestSums(NamedTuple):
    powers: Array  # Σ zᵏ for k = 1 to 4, with z = e/σ
    neighbours: Neighbours
    squares_against: Array  # z² against the unweighted working columns
    unweighted_gram: Array | None  # None where it is the solution's own
    curves_against: Array  # fitted² and fitted³ against the white columns
    curves_gram: Array

    @classmethod
    def of(cls, block: Block, z: Array, scaled_fit: Array) -> TestSums:
        """The working columns times `scaled_fit` are the fitted values, about standardised."""
        fitted = block.extended.matrix.times(scaled_fit)
        square = fitted * fitted
        powers = Matrix.of(np.array([square, square * fitted]))
        curves = block.design.whitened(powers, block.extended.values).dense[:, block.lead :]
        counts = block.counts
        plain = "weights" not in block.values and block.design.only_weighted
        return cls(
            powers=power_sums(z, counts),
            neighbours=Neighbours(z[0], z[-1], float(z[1:] @ z[:-1] + (0 if counts is None else z**2 @ (counts - 1)))),
            squares_against=block.working.against(product(z * z, counts)[None])[0],
            unweighted_gram=None if plain else block.working.scaled(None if counts is None else np.sqrt(counts)).gram(),
            curves_against=block.white.against(curves),
            curves_gram=curves @ curves.T,
        )

    @property
    def lag_one(self) -> float:
        return float(self.neighbours.products / self.powers[1])


def power_sums(z: Array, counts: Array | None = None) -> Array:
    counted = product(z, counts)
    squares = counted * z
    return np.array([counted.sum(), squares.sum(), squares @ z, squares @ (z * z)])


def breusch_pagan(model: Model, sums: TestSums) -> Test:
    """Koenker's studentised form: n·R² of the squared residuals on the design."""
    gram = model.solution.gram if sums.unweighted_gram is None else sums.unweighted_gram
    cholesky = Cholesky.of(gram, np.union1d([0], model.kept))
    about_mean = sums.powers[1] ** 2 / model.rows
    total = sums.powers[3] - about_mean
    if len(cholesky.kept) < 2 or total <= 1e-12 * about_mean:
        return UNDEFINED
    explained = sums.squares_against @ cholesky.solve(sums.squares_against) - about_mean
    statistic = max(model.rows * explained / total, 0)
    return statistic, chdtrc(len(cholesky.kept) - 1, statistic)


def reset(model: Model, sums: TestSums) -> Test:
    """Ramsey's F for adding the square and cube of the fitted values."""
    solution = model.solution
    if not model.supports("unaltered columns"):
        return UNDEFINED
    with_errors = sums.curves_against @ solution.residual_weights
    leftover = sums.curves_gram - sums.curves_against @ solution.cholesky.solve(sums.curves_against).T
    floors = 1e-10 * sums.curves_gram.diagonal() / np.maximum(leftover.diagonal(), 1e-300)
    cholesky = Cholesky.of(leftover, np.arange(2), floors)
    added = len(cholesky.kept)
    gain = with_errors @ cholesky.solve(with_errors)
    spare = solution.df_resid - added
    if not added or spare < 1 or gain >= (1 - 1e-12) * solution.rss or not len(model.slopes):
        return UNDEFINED
    statistic = gain / added / ((solution.rss - gain) / spare)
    return statistic, fdtrc(added, spare, statistic)


def skew_and_kurtosis(powers: np.ndarray, rows: int) -> tuple[float, float]:
    """From the sums of the first four powers. The kurtosis is in excess of the normal's."""
    m1, m2, m3, m4 = powers / rows
    variance = m2 - m1**2
    third = m3 - 3 * m1 * m2 + 2 * m1**3
    fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    return (third / variance**1.5, fourth / variance**2 - 3) if variance > 1e-12 * m2 else UNDEFINED


def jarque_bera(powers: Array, rows: int) -> Test:
    skew, kurtosis = skew_and_kurtosis(powers, rows)
    statistic = rows / 6 * (skew**2 + kurtosis**2 / 4)
    return statistic, chdtrc(2, statistic)


def durbin_watson(model: Model, sums: TestSums, sample: Sample) -> Test:
    """Two-sided, by the normal approximation: with the design's own moments unless the data is large."""
    ends = sums.neighbours
    rows = model.rows
    statistic = 2 - (ends.first**2 + ends.last**2 + 2 * ends.products) / sums.powers[1]
    if not model.supports("unaltered columns"):  # taking effects out makes neighbours differ
        return statistic, np.nan
    mean = 2.0
    variance = 4 / rows
    if len(sample) == rows and rows * model.layout.width**2 <= _EXACT_MOMENTS_WORK:
        steps = np.diff(model.solution.cholesky.orthonormal(sample.white.to_array()))
        products = steps @ steps.T
        first = 2 * (rows - 1) - products.trace()
        second = 2 * (3 * rows - 4) - 2 * (np.diff(steps, prepend=0, append=0) ** 2).sum() + (products**2).sum()
        spare = model.solution.df_resid
        mean = first / spare
        variance = 2 * (second - first * mean) / (spare * (spare + 2))
    return statistic, 2 * ndtr(-abs(statistic - mean) / np.sqrt(variance)) if variance > 1e-12 else np.nan


def run_tests(model: Model, sums: TestSums, sample: Sample) -> dict[str, Test]:
    tests: dict[str, Callable[[], Test]] = {
        "breusch_pagan": lambda: breusch_pagan(model, sums),
        "reset": lambda: reset(model, sums),
        "jarque_bera": lambda: jarque_bera(sums.powers, model.rows),
        "durbin_watson": lambda: durbin_watson(model, sums, sample),
    }
    valid = model.has_residuals and model.supports("least squares")
    return {name: test() if valid else UNDEFINED for name, test in tests.items()}
