"""Standard errors, fit statistics and Wald tests."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.special import fdtrc, stdtr, stdtrit

from ..algebra.aliases import STORAGE_NOISE
from ..algebra.cholesky import submatrix
from ..algebra.matrix import Matrix
from ..algebra.moments import Moments
from ..design.layout import Span
from ..summaries import Array
from .fitted import Model

_LOST = 1e-13  # a robust variance below this share of the classical one is rounding error


class FTest(NamedTuple):
    """A Wald test of some linear restrictions."""

    fvalue: float
    pvalue: float
    df_num: int
    df_denom: float


class Inference:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.solution = model.solution
        self.variance = model.covariance.variance  # NaN where there are no standard errors
        self.df = model.covariance.df
        self.sandwiched = model.covariance.middle is not None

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
        if absorption is None or not absorption.within > _LOST**2 * self.total > 0:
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

    def to_reported(self, working: Array) -> Array:
        """A padded covariance of the working coefficients, as one of the reported coefficients."""
        return self.model.from_working(self.model.from_working(working[:-1, :-1]).T)

    def _errors_from(self, working: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.to_reported(working).diagonal(), 0)))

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
        return np.where(robust >= _LOST**0.5 * classical, robust, np.nan)

    @cached_property
    def covariance(self) -> Array:
        """Of the reported coefficients."""
        covariance = self.to_reported(self.model.covariance.working)
        lost = np.isnan(self.errors)
        covariance[lost] = covariance[:, lost] = np.nan
        return np.asarray((covariance + covariance.T) / 2)

    def mean_variances(self, working: Matrix) -> Array:
        """Of the fitted mean at each row."""
        found = working.quadratic(self.model.covariance.working)
        if not self.sandwiched:
            return np.maximum(found, 0)
        return np.where(found >= _LOST * self.variance * working.quadratic(self.solution.inverse), found, np.nan)

    def margins(self, working: Matrix, level: float, noise: Array | float = 0.0) -> Array:
        """Half the interval at each row: for the mean, or with a new row's own variance for that row."""
        variances = self.mean_variances(working)
        df = self.model.covariance.df_by_row(working, np.fmin.reduce(self.coefficient_df, initial=self.df))
        if np.any(df != self.df):  # Welch's, for the sum of two variances
            share = np.where(variances > 0, variances / (variances + noise), 0)
            df = np.minimum(1 / (share**2 / np.fmax(df, 1) + (1 - share) ** 2 / self.df), np.fmax(df, self.df))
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
    def _scaled_covariance(self) -> Array:
        """Of the kept working coefficients, with the columns at unit length and σ = 1."""
        cholesky = self.solution.cholesky
        if not self.sandwiched:
            return cholesky.scaled_inverse
        norms = cholesky.norms[cholesky.kept]
        covariance = submatrix(self.model.covariance.working, cholesky.kept)
        return np.asarray(covariance * norms / self.variance * norms[:, None])

    def _chi_square(self, directions: Array, distances: Array) -> float:
        """For distances along orthonormal directions (columns) among the scaled working coefficients."""
        if not self.variance > 0 or not len(distances):
            return np.nan
        variances, axes = np.linalg.eigh(directions.T @ self._scaled_covariance @ directions)
        if not variances[0] > _LOST * max(variances[-1], 1):  # as with fewer clusters than restrictions
            return np.nan
        return float(((distances @ axes / np.sqrt(self.variance)) ** 2 / variances).sum())

    @cached_property
    def _effects(self) -> Array:
        """What each scaled working coefficient adds to the user's coefficients."""
        norms = self.solution.cholesky.norms
        return self.solution.to_original(np.eye(len(norms))[self.model.kept] / norms)

    def _wald(self, columns: Array, restrictions: Array, targets: Any = 0.0) -> tuple[float, Array]:
        """χ² and the directions for restrictions·b[columns] = targets. QR keeps nearly parallel restrictions apart."""
        if not len(restrictions):
            return 0.0, np.zeros((len(self.model.kept), 0))
        directions, lengths = np.linalg.qr(self._effects[:, columns] @ restrictions.T)
        misses = restrictions @ self.solution.coefficients[columns] - targets
        return self._chi_square(directions, solve_triangular(lengths, misses, trans="T")), directions

    def _f_test(self, chi_square: float, directions: Array, given: Array | None = None) -> FTest:
        """Along these directions, beyond the `given` ones that lie among them."""
        known = 0 if given is None else given.shape[1]
        count = directions.shape[1] - known
        if not count or np.isnan(chi_square):
            return FTest(np.nan, np.nan, count, self.df)

        def estimates(weights: Array) -> Array:
            along = (weights * self.solution.cholesky.norms)[:, self.model.kept] @ directions
            if known:  # what is tested is uncorrelated with what is given
                along = along @ np.linalg.qr(directions.T @ self._scaled_covariance @ given, "complete")[0][:, known:]
            return np.asarray(along)

        factor, df = self.model.covariance.joint(estimates)
        fvalue = factor * max(chi_square, 0.0) / count
        return FTest(fvalue, float(fdtrc(count, df, fvalue)), count, df)

    def test(self, restrictions: Array, targets: Array) -> FTest:
        """For independent restrictions on the kept coefficients."""
        return self._f_test(*self._wald(self.model.kept, restrictions, targets))

    def test_within(self, combinations: Array) -> FTest:
        """Whether these independent combinations (rows) of the working columns would do as well as all of them."""
        kept = self.model.kept
        norms = self.solution.cholesky.norms
        directions = np.linalg.qr((combinations * norms)[:, kept].T, "complete")[0][:, len(combinations) :]
        chi_square = self._chi_square(directions, (self.solution.fitted_weights * norms)[kept] @ directions)
        return self._f_test(chi_square, directions)

    def _without(self, spans: list[Span]) -> tuple[float, Array]:
        """χ² and the directions for leaving terms out, whose place aliased columns may then take."""
        dropped = np.zeros(self.model.layout.width, bool)
        for span in spans:
            dropped[span.columns] = True
        columns = self.model.kept[dropped[self.model.kept]]
        restrictions = np.eye(len(columns))
        if len(columns) and (others := ~dropped[self.solution.aliased]).any():
            norms = np.sqrt(self.model.white.products.diagonal())
            own = np.maximum(norms[self.solution.aliased[others], None], 1e-300)
            shares = self.solution.relations[others][:, columns] * norms[columns] / own
            restrictions = null_space(np.where(np.abs(shares) > 1e-7, shares, 0), 1e-7).T * norms[columns]
        return self._wald(columns, restrictions)

    def test_terms(self, spans: list[Span], absent: list[Span] | None = None) -> FTest:
        """Whether these terms add anything to the model, itself without the `absent` terms."""
        both, directions = self._without(spans + (absent or []))
        before, given = self._without(absent or [])
        return self._f_test(both - before, directions, given)

    @cached_property
    def overall(self) -> FTest:
        if self.sandwiched or not self.variance > 0:
            return self.test_within(np.eye(int(self.model.formula.intercept), self.model.layout.width))
        count = len(self.model.slopes)
        fvalue = (
            max(self._squares(self.model.white) - self.solution.rss, 0.0) / self.variance / count if count else np.nan
        )
        return FTest(fvalue, float(fdtrc(count, self.df, fvalue)), count, self.df)

    def type_two(self) -> dict[str, FTest]:
        """Each term after all others, apart from the interactions that contain it."""
        spans = self.model.layout.spans
        products = [span for span in spans if len(span.term) > 1]
        return {
            span.label: self.test_terms([span], [other for other in products if set(other.term) > set(span.term)])
            for span in spans
        }
