"""Standard errors, intervals and fit statistics."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from ..algebra.aliases import STORAGE_NOISE
from ..algebra.matrix import Matrix
from ..algebra.moments import Moments
from ..algebra.thin import on_both_sides, unpadded
from ..summaries import Array
from .fitted import Model
from .wald import LOST, FTest, Wald


class Inference:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.solution = model.solution
        self.variance = model.covariance.variance  # NaN where there are no standard errors
        self.df = model.covariance.df
        self.sandwiched = model.covariance.middle is not None
        self.wald = Wald(model)

    @cached_property
    def coefficient_df(self) -> Array:
        """Degrees of freedom for each reported coefficient. NaN where they are its own, and it has no variance."""
        return np.full(len(self.model.reported), self.model.covariance.df_of(self.model.from_working), float)

    def _squares(self, moments: Moments) -> float:
        """The response's: about its mean with an intercept, about zero without."""
        spread = float(moments.variation(self.model.formula.intercept)[-1])
        return moments.weight * spread**2 if spread > STORAGE_NOISE * moments.sizes[-1] else 0.0

    @cached_property
    def total(self) -> float:
        """The sum of squares that R² is a share of."""
        return self._squares(self.model.white if self.model.supports("unaltered columns") else self.model.moments)

    @cached_property
    def rsquared(self) -> float:
        """With instruments it can be negative."""
        if not self.total:
            return np.nan
        share = 1 - self.solution.rss / self.total
        if not self.model.supports("unaltered columns"):
            return share
        return self.model.estimator.rsquared(max(share, 0.0) if len(self.model.slopes) else 0.0)

    @property
    def rsquared_within(self) -> float:
        """The share of what the absorbed effects leave."""
        absorption = self.model.design.absorption
        if absorption is None or not absorption.within > LOST**2 * self.total > 0:
            return np.nan
        return 1 - self.solution.rss / absorption.within if len(self.model.slopes) else 0.0

    @property
    def rsquared_adj(self) -> float:
        spare = self.model.rows - self.model.formula.intercept
        return 1 - (1 - self.rsquared) * spare / self.solution.df_resid if self.solution.variance >= 0 else np.nan

    def information(self, per_parameter: float) -> float:
        """−2·log-likelihood plus a price for each coefficient, for σ and for an estimated ρ."""
        model = self.model
        if not (model.supports("least squares") and model.supports("exogenous predictors") and model.has_residuals):
            return np.nan
        deviance = model.rows * (np.log(2 * np.pi * self.solution.rss / model.rows) + 1) + model.log_determinant
        parameters = self.solution.dimension + 1 + sum(len(part.estimated) for part in model.parts)
        return float(deviance + per_parameter * parameters)

    def to_reported(self, working: Array) -> Any:
        """A padded covariance of the working coefficients, as one of the reported coefficients."""
        inner = unpadded(working)
        return on_both_sides(np.asarray(inner) if self.model.mixes_aliases else inner, self.model.from_working)

    def _errors_from(self, working: Array) -> Array:
        variances = np.maximum(self.to_reported(working).diagonal(), 0)
        return np.asarray(np.sqrt(variances))

    @cached_property
    def unit_errors(self) -> Array:
        """The classical standard errors at σ = 1."""
        every_one_kept = len(self.model.reported) == len(self.model.kept)
        if self.model.formula.absorbed:
            return self.solution.unit_errors[1:]
        return self.solution.unit_errors if every_one_kept else self._errors_from(self.solution.inverse)

    @cached_property
    def errors(self) -> Array:
        """NaN where a robust estimator has nothing to go by, as for a level that is a single cluster."""
        classical = self.unit_errors * np.sqrt(self.variance)
        if not (self.sandwiched and self.variance > 0):
            return np.asarray(classical)
        robust = self._errors_from(self.model.covariance.working)
        return np.where(robust >= LOST**0.5 * classical, robust, np.nan)

    @cached_property
    def covariance(self) -> Array:
        """Of the reported coefficients."""
        covariance = np.asarray(self.to_reported(self.model.covariance.working))
        lost = np.isnan(self.errors)
        covariance[lost] = covariance[:, lost] = np.nan
        return np.asarray((covariance + covariance.T) / 2)

    def mean_variances(self, working: Matrix) -> Array:
        """Of the fitted mean at each row."""
        found = working.quadratic(self.model.covariance.working)
        if not self.sandwiched:
            return np.maximum(found, 0)
        return np.where(found >= LOST * self.variance * working.quadratic(self.solution.inverse), found, np.nan)

    def margins(self, working: Matrix, level: float, noise: Array | float = 0.0) -> Array:
        """Half the interval at each row: for the mean, or with a new row's own variance for that row."""
        variances = self.mean_variances(working)
        df = self.model.covariance.df_by_row(working, float(np.fmin.reduce(self.coefficient_df, initial=self.df)))
        if np.any(df != self.df):  # Welch's, for the sum of two variances
            share = np.where(variances > 0, variances / (variances + noise), 0)
            combined = 1 / (share**2 / np.fmax(df, 1) + (1 - share) ** 2 / self.df)
            df = np.minimum(combined, np.fmax(df, self.df))
        return np.asarray(stdtrit(df, (1 + level) / 2) * np.sqrt(variances + noise))

    @cached_property
    def tvalues(self) -> Array:
        return np.asarray(self.model.coefficients / np.where(self.errors > 0, self.errors, np.nan))

    @property
    def pvalues(self) -> Array:
        return np.asarray(2 * stdtr(self.coefficient_df, -np.abs(self.tvalues)))

    def intervals(self, level: float) -> Array:
        margins = self.errors * stdtrit(self.coefficient_df, (1 + level) / 2)
        return np.asarray(self.model.coefficients[:, None] + np.outer(margins, [-1, 1]))

    @cached_property
    def overall(self) -> FTest:
        if self.sandwiched or not self.variance > 0:
            return self.wald.test_within(np.eye(int(self.model.formula.intercept), self.model.layout.width))
        count = len(self.model.slopes)
        explained = max(self._squares(self.model.white) - self.solution.rss, 0.0)
        fvalue = explained / self.variance / count if count else np.nan
        return FTest(fvalue, float(fdtrc(count, self.df, fvalue)), count, self.df)
