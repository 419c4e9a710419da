"""The lasso on standardised predictors, with a free intercept. scikit-learn finds the path."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar

import numpy as np
lazy from sklearn.linear_model import lars_path, lasso_path

from ..algebra.cholesky import Cholesky
from ..algebra.moments import Moments
from ..algebra.ridge import RidgePath, ridge_scales
from ..algebra.solution import Solution
from ..design.folding import Folds
from ..design.passes import Data
from ..design.row_transform import Feature
from ..errors import NormeqError, missing_library
from ..summaries import Array
from ..wording import trimmed
from .base import Estimate
from .penalised import Penalised

_GRID = np.geomspace(1, 1e-3, 100)  # of the least penalty that leaves no slope, as in scikit-learn
_STEPS_PER_COLUMN = 8  # a column can leave the path and come back
_ON_THE_PATH = 1.01  # at a minimum, no column pulls by more than the penalty
_TOLERANCE = 1e-12
_ACCEPTED_GAP = 1e-7  # of the response's squares: how far the objective may be from its least


class Lasso(Penalised):
    name = "lasso"
    lacks: ClassVar[Mapping[Feature, str]] = dict.fromkeys(
        ("standard errors", "least squares", "normal equation"), "--lasso"
    )

    def fit(self, data: Data) -> Estimate:
        if not find_spec("sklearn"):
            raise missing_library("--lasso needs scikit-learn", "sklearn")
        intercept = data.design.layout.formula.intercept
        penalty = self.penalty_for(data)
        slopes = _Problem.of(data.white, data.moments, intercept).solved(penalty)
        return Estimate(Lasso(penalty, self.chosen), data, _solution(data.white, slopes, intercept))

    def best_penalty(self, folds: Folds, intercept: bool) -> float | None:
        penalties = _GRID * (_Problem.of(folds.total.white, folds.total.weighted, intercept).largest_penalty or 1)
        errors = []
        for split in folds.splits():
            total = split.training.total
            slopes = _Problem.of(total.white, total.weighted, intercept).along(penalties)
            errors.append(split.held_out.squares(split.extended(total.white.residual_weights(slopes, intercept))))
        return float(penalties[np.sum(errors, axis=0).argmin()]) if errors else None

    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        penalty = self.penalty_within(training, intercept)
        total = training.total
        slopes = _Problem.of(total.white, total.weighted, intercept).along(np.array([penalty]))
        return total.white.residual_weights(slopes[0], intercept)

    def reported(self, solution: Solution) -> Array:
        """A slope of zero is an estimate too."""
        return np.union1d(solution.kept, np.arange(1, len(solution.gram) - 1))


@dataclass(frozen=True, eq=False)
class _Problem:
    """A few made-up rows with the same cross-products as the standardised data, and a response of unit size."""

    x: Array
    y: Array
    unit: float  # of the response, and so of the penalty
    spectrum: RidgePath

    @classmethod
    def of(cls, white: Moments, weighted: Moments, intercept: bool) -> _Problem:
        spectrum = RidgePath.of(white, ridge_scales(weighted, intercept), intercept)
        roots = np.sqrt(spectrum.eigenvalues)
        shrink = np.sqrt(len(roots) / weighted.weight)  # scikit-learn divides by the rows that it is given
        unit = float(weighted.variation(intercept)[-1]) or 1.0
        return cls(
            (spectrum.directions * roots * shrink).T, spectrum.alignments / roots * shrink / unit, unit, spectrum
        )

    @property
    def largest_penalty(self) -> float:
        """From here up, every slope is zero."""
        return float(np.abs(self.y @ self.x).max(initial=0) / max(len(self.y), 1) * self.unit)

    def along(self, penalties: Array) -> Array:
        """A row of slopes for each penalty."""
        return self._in_own_units(self._standardised(penalties))

    def solved(self, penalty: float) -> Array:
        """Coordinate descent finishes what the path began."""
        [start] = self._standardised(np.array([penalty]))
        if penalty >= self.largest_penalty:
            return self._in_own_units(start)
        with warnings.catch_warnings(action="ignore"):  # the gap says whether it converged
            found = lasso_path(
                self.x, self.y, alphas=[penalty / self.unit], coef_init=start, tol=_TOLERANCE, max_iter=10_000
            )
        _, slopes, [gap] = found
        if gap > _ACCEPTED_GAP:
            message = f"The lasso does not settle at λ = {trimmed(penalty, 3)}: the columns are too nearly alike."
            raise NormeqError(message, "Raise λ, or use --ridge.")
        return self._in_own_units(slopes[:, 0])

    def _standardised(self, penalties: Array) -> Array:
        """For penalties from the largest down. The path is straight between its knots."""
        columns = self.x.shape[1]
        if penalties.min() >= self.largest_penalty:
            return np.zeros((len(penalties), columns))
        wanted = penalties / self.unit
        with warnings.catch_warnings(action="ignore"):  # of aliased columns, which it passes over
            knots, _, path = lars_path(
                self.x,
                self.y,
                Gram="auto",
                method="lasso",
                alpha_min=wanted.min(),
                max_iter=_STEPS_PER_COLUMN * columns,
            )
            found = np.column_stack([np.interp(-wanted, -knots, slopes) for slopes in path])
            pulls = np.abs((self.y - found @ self.x.T) @ self.x).max(axis=1) / len(self.y)
            if not (pulls <= _ON_THE_PATH * wanted).all():  # they have thrown it off, so descend from zero instead
                found = lasso_path(self.x, self.y, alphas=wanted, tol=_ACCEPTED_GAP, max_iter=10_000)[1].T
        return found

    def _in_own_units(self, standardised: Array) -> Array:
        spectrum = self.spectrum
        slopes = np.zeros((*standardised.shape[:-1], len(spectrum.moments.products)))
        slopes[..., spectrum.columns] = standardised * self.unit / spectrum.scales
        return slopes


def _solution(white: Moments, slopes: Array, intercept: bool) -> Solution:
    """The columns with a slope count as the degrees of freedom, and give the rows their leverage."""
    active = np.union1d(np.flatnonzero([intercept]), np.flatnonzero(slopes))
    weights = white.residual_weights(slopes, intercept)
    return Solution.found_otherwise(white, weights, Cholesky.of(white.products, active), 0 * slopes, _TOLERANCE)
