"""What every kind of errors offers, and the two that need no pass."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..algebra.effects import MOST_EXACT_CELLS, MOST_EXACT_LEVELS
from ..algebra.matrix import Matrix
from ..errors import NormeqError
from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array

Flaw = Literal["unequal spread", "groups", "neighbours", "few clusters"]
Estimates = Callable[[Array], Array]
"""Some linear estimates: from coefficients on the working columns (last axis) to their values (last axis)."""


class Covariance:
    """It is measured when it is made, and then holds no rows."""

    allows_for: frozenset[Flaw] = frozenset()
    label: str
    middle: Array | None = None  # Σ score·scoreᵀ over the working columns, with any small-sample factor
    lift: Array | None = None  # whose outer product was added to the middle, so that no variance is negative
    sees_lone_rows = True  # whether a row with leverage 1 adds its share of variance

    def __init__(self, name: str, options: Options, estimate: Estimate) -> None:
        self.name = name
        self.solution = estimate.solution
        self.variance = self.solution.variance
        self.df: float = self.solution.df_resid  # of tests and intervals
        self.measure(options, estimate)

    def measure(self, options: Options, estimate: Estimate) -> None:
        """Set the middle, the label and whatever else differs from the classical."""

    def df_of(self, estimates: Estimates) -> Array | float:
        """Of each of these, where that differs."""
        return self.df

    def df_by_row(self, working: Matrix, least: float) -> Array | float:
        """Of the fitted mean at each row, given the least of the coefficients'."""
        return self.df

    def joint(self, estimates: Estimates) -> tuple[float, float]:
        """For testing these together: a factor for the Wald F, and the degrees of freedom of its denominator."""
        return 1, self.df

    @cached_property
    def working(self) -> Any:
        """Of the coefficients on the working columns, padded for `Matrix.quadratic`."""
        if self.middle is None or not self.variance > 0:
            return self.solution.inverse * self.variance
        return self.solution.sandwich(self.middle)


def require_exact_leverage(estimate: Estimate, name: str, hint: str) -> None:
    absorption = estimate.data.design.absorption
    if absorption and not absorption.equation.exact:
        raise NormeqError(
            f"{name} needs each row's leverage. With several absorbed factors, that is known only while the smaller "
            f"ones have up to {MOST_EXACT_LEVELS:,} levels, and those times the largest one's are up to "
            f"{MOST_EXACT_CELLS:,}.",
            hint,
        )


class Classical(Covariance):
    label = "classical errors"


class NoErrors(Covariance):
    label = "no standard errors"

    def measure(self, options: Options, estimate: Estimate) -> None:
        self.variance = np.nan
