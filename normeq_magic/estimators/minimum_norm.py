"""Least squares that keeps aliased columns, with the shortest of the equally good coefficients."""

import numpy as np

from ..algebra.cholesky import minimum_norm
from ..algebra.solution import Solution
from ..design.folding import Folds
from ..design.passes import Data
from ..options import Options
from ..summaries import Array
from .base import Estimate, Estimator


class MinimumNorm(Estimator):
    name = "minimum norm"
    label = "least squares, minimum norm"
    keeps_aliases = True

    @classmethod
    def asked_for(cls, options: Options) -> Estimator | None:
        return cls() if options.pinv else None

    def fit(self, data: Data) -> Estimate:
        return Estimate(self, *data.solved())

    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        return training.total.white.shortest(self.reported(whole))

    def reported(self, solution: Solution) -> Array:
        return np.union1d(solution.kept, solution.dropped)

    def choose(self, solution: Solution, coefficients: Array) -> Array:
        return minimum_norm(coefficients, solution.kept, solution.aliased, solution.relations)
