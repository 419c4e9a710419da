"""What every kind of errors offers, and the two that need no pass."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array

Flaw = Literal["unequal spread", "groups", "neighbours"]


class Covariance:
    """It is measured when it is made, and then holds no rows."""

    allows_for: ClassVar[frozenset[Flaw]] = frozenset()
    label: str
    middle: Array | None = None  # Σ score·scoreᵀ over the working columns, with any small-sample factor
    sees_lone_rows = True  # whether a row with leverage 1 adds its share of variance

    def __init__(self, name: str, options: Options, estimate: Estimate) -> None:
        self.name = name
        self.solution = estimate.solution
        self.variance = self.solution.variance
        self.df: float = self.solution.df_resid  # of tests and intervals
        self.measure(options, estimate)

    def measure(self, options: Options, estimate: Estimate) -> None:
        """Set the middle, the label and whatever else differs from the classical."""

    @cached_property
    def working(self) -> Array:
        """Of the coefficients on the working columns, padded for `Matrix.quadratic`."""
        if self.middle is None or not self.variance > 0:
            return self.solution.inverse * self.variance
        return self.solution.sandwich(self.middle)


class Classical(Covariance):
    label = "classical errors"


class NoErrors(Covariance):
    label = "no standard errors"

    def measure(self, options: Options, estimate: Estimate) -> None:
        self.variance = np.nan
