"""Standard errors, fit statistics and Wald tests."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.special import fdtrc, stdtr, stdtrit

from ..algebra.aliases import STORAGE_NOISE
from ..algebra.cholesky import submatrix
from ..algebra.matrix import Matrix
from ..design.layout import Span
from ..summaries import Array
from .estimation import Model
from .robust import robust_middle

_LOST = 1e-13  # a robust variance below this share of the classical one is rounding error


class FTest(NamedTuple):
    """A Wald test of some linear restrictions."""

    fvalue: float
    pvalue: float
    df_num: int
    df_denom: float


class Inference:
    def __init__(self, model: Model) -> None:
        self.model, self.solution = model, model.solution
        self.robust = model.options.robust and not model.penalised

    @cached_property
    def dimension(self) -> float:
        """The trace of the hat matrix: the rank, or less under ridge."""
        if not self.model.penalised:
            return len(self.model.kept)
        return float(np.einsum("ij,ij->", self.solution.inverse[:-1, :-1], self.solution.gram))

    @property
    def df_resid(self) -> float:
        return self.model.rows - self.dimension

    @property
    def df_test(self) -> float:
        clusters = self.model.survey.clusters
        return self.df_resid if clusters is None else len(clusters) - 1

    @cached_property
    def variance(self) -> float:
        """σ² = RSS / (n − k)"""
        return self.solution.rss / self.df_resid if self.df_resid > 1e-6 else np.nan

    def critical(self, level: float) -> float:
        return float(stdtrit(self.df_test, (1 + level) / 2))

    @cached_property
    def total(self) -> float:
        """The response's sum of squares: about its mean with an intercept, about zero without."""
        gram, shift = self.model.gram, self.solution.basis.shift[-1]
        if not self.model.formula.intercept:
            return float(gram[-1, -1])
        total = float(gram[-1, -1] - gram[0, -1] ** 2 / gram[0, 0])
        return total if total > (STORAGE_NOISE * shift) ** 2 * gram[0, 0] else 0.0

    @property
    def slopes(self) -> Array:
        return self.model.kept[self.model.kept > 0]

    @cached_property
    def rsquared(self) -> float:
        if not self.total:
            return np.nan
        return max(1 - self.solution.rss / self.total, 0.0) if len(self.slopes) else 0.0

    @property
    def rsquared_adj(self) -> float:
        spare = self.model.rows - self.model.formula.intercept
        return 1 - (1 - self.rsquared) * spare / self.df_resid if self.variance >= 0 else np.nan

    def information(self, per_parameter: float) -> float:
        """−2·log-likelihood plus a price for each coefficient, for σ and for an estimated ρ."""
        model, rows = self.model, self.model.rows
        if model.penalised or not self.variance > 0:
            return np.nan
        deviance = rows * (np.log(2 * np.pi * self.solution.rss / rows) + 1) + model.log_determinant
        return float(deviance + per_parameter * (self.dimension + 1 + (model.options.ar1 == "auto")))

    def sandwich(self, middle: Array) -> Array:
        """(XᵀX)⁻¹·middle·(XᵀX)⁻¹, padded for `Matrix.quadratic`."""
        solve = self.solution.factor.solve
        return np.pad(solve(solve(middle).T), (0, 1))

    @cached_property
    def working_covariance(self) -> Array:
        """Of the coefficients on the working columns, padded for `Matrix.quadratic`."""
        if self.model.penalised:
            return self.solution.inverse * np.nan
        if self.robust and self.variance > 0:
            return self.sandwich(robust_middle(self.model))
        return self.solution.inverse * self.variance

    def to_reported(self, working: Array) -> Array:
        """A padded covariance of the working coefficients, as one of the reported coefficients."""
        model, basis = self.model, self.solution.basis
        half = model.to_reported(basis.to_original(working[:-1, :-1]))
        return model.to_reported(basis.to_original(half.T))

    def errors_from(self, working: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.to_reported(working).diagonal(), 0)))

    @cached_property
    def errors(self) -> Array:
        """NaN where a robust estimator has nothing to go by, as for a level that is a single cluster."""
        model = self.model
        unit = self.errors_from(self.solution.inverse) if model.options.pinv else self.solution.unit_errors
        classical = unit * (np.nan if model.penalised else np.sqrt(self.variance))
        if not (self.robust and self.variance > 0):
            return np.asarray(classical)
        robust = self.errors_from(self.working_covariance)
        return np.where(robust >= _LOST**0.5 * classical, robust, np.nan)

    @property
    def covariance(self) -> Array:
        """Of the reported coefficients."""
        covariance, lost = self.to_reported(self.working_covariance), np.isnan(self.errors)
        covariance[lost] = covariance[:, lost] = np.nan
        return np.asarray((covariance + covariance.T) / 2)

    def mean_variances(self) -> Callable[[Matrix], Array]:
        """The variance of the fitted mean at each working row, as a function that can travel to workers."""
        covariance = self.working_covariance
        floor = self.solution.inverse * (_LOST * self.variance) if self.robust else None

        def variances(working: Matrix) -> Array:
            found = working.quadratic(covariance)
            return np.maximum(found, 0) if floor is None else np.where(found >= working.quadratic(floor), found, np.nan)

        return variances

    @cached_property
    def tvalues(self) -> Array:
        return np.asarray(self.model.coefficients / np.where(self.errors > 0, self.errors, np.nan))

    @property
    def pvalues(self) -> Array:
        return np.asarray(2 * stdtr(self.df_test, -np.abs(self.tvalues)))

    def intervals(self, level: float) -> Array:
        return np.asarray(self.model.coefficients[:, None] + np.outer(self.errors, [-1, 1]) * self.critical(level))

    @cached_property
    def _scaled_covariance(self) -> Array:
        """Of the kept working coefficients, with the columns at unit length and σ = 1."""
        factor = self.solution.factor
        if not self.robust:
            return factor.scaled_inverse
        norms = factor.norms[factor.kept]
        return np.asarray(submatrix(self.working_covariance, factor.kept) * norms / self.variance * norms[:, None])

    def _chi_square(self, directions: Array, distances: Array) -> float:
        """For distances along orthonormal directions (columns) among the scaled working coefficients."""
        if self.model.penalised or not self.variance > 0 or not len(distances):
            return np.nan
        variances, axes = np.linalg.eigh(directions.T @ self._scaled_covariance @ directions)
        if not variances[0] > _LOST * max(variances[-1], 1):  # as with fewer clusters than restrictions
            return np.nan
        return float(((distances @ axes / np.sqrt(self.variance)) ** 2 / variances).sum())

    @cached_property
    def _effects(self) -> Array:
        """What each scaled working coefficient adds to the user's coefficients."""
        factor = self.solution.factor
        units = np.eye(len(factor.norms))[factor.kept] / factor.norms
        return self.solution.basis.to_original(units)

    def _wald(self, columns: Array, restrictions: Array, targets: Any = 0.0) -> float:
        """χ² for restrictions·b[columns] = targets. QR keeps nearly parallel restrictions apart."""
        if not len(restrictions):
            return 0.0
        directions, lengths = np.linalg.qr(self._effects[:, columns] @ restrictions.T)
        misses = restrictions @ self.solution.coefficients[columns] - targets
        return self._chi_square(directions, solve_triangular(lengths, misses, trans="T"))

    def _f_test(self, chi_square: float, count: int) -> FTest:
        fvalue = max(chi_square, 0.0) / count if count else np.nan
        return FTest(fvalue, float(fdtrc(count, self.df_test, fvalue)), count, self.df_test)

    def test(self, restrictions: Array, targets: Array) -> FTest:
        """For independent restrictions on the kept coefficients."""
        return self._f_test(self._wald(self.model.kept, restrictions, targets), len(restrictions))

    def test_within(self, combinations: Array) -> FTest:
        """Whether these independent combinations (rows) of the working columns would do as well as all of them."""
        kept, norms = self.model.kept, self.solution.factor.norms
        coefficients = self.model.response_weights - self.solution.residual_weights
        coefficients[0] += self.solution.basis.shift[-1]
        directions = np.linalg.qr((combinations * norms)[:, kept].T, "complete")[0][:, len(combinations) :]
        chi_square = self._chi_square(directions, (coefficients * norms)[kept] @ directions)
        return self._f_test(chi_square, directions.shape[1])

    def _without(self, spans: list[Span]) -> tuple[float, int]:
        """χ² and degrees of freedom for leaving terms out, whose place aliased columns may then take."""
        dropped = np.zeros(self.model.layout.width, bool)
        for span in spans:
            dropped[span.columns] = True
        columns = self.model.kept[dropped[self.model.kept]]
        restrictions = np.eye(len(columns))
        if len(columns) and (others := ~dropped[self.solution.aliased]).any():
            norms = np.sqrt(self.model.gram.diagonal())
            own = np.maximum(norms[self.solution.aliased[others], None], 1e-300)
            shares = self.solution.relations[others][:, columns] * norms[columns] / own
            restrictions = null_space(np.where(np.abs(shares) > 1e-7, shares, 0), 1e-7).T * norms[columns]
        return self._wald(columns, restrictions), len(restrictions)

    def test_terms(self, spans: list[Span], absent: list[Span] | None = None) -> FTest:
        """Whether these terms add anything to the model, itself without the `absent` terms."""
        (both, count), (before, count_before) = self._without(spans + (absent or [])), self._without(absent or [])
        return self._f_test(both - before, count - count_before)

    @cached_property
    def overall(self) -> FTest:
        if self.robust or self.model.penalised or not self.variance > 0:
            return self.test_within(np.eye(int(self.model.formula.intercept), self.model.layout.width))
        return self._f_test((self.total - self.solution.rss) / self.variance, len(self.slopes))

    def type_two(self) -> dict[str, FTest]:
        """Each term after all others, apart from the interactions that contain it."""
        spans = self.model.layout.spans
        products = [span for span in spans if len(span.term) > 1]
        return {
            span.label: self.test_terms([span], [other for other in products if set(other.term) > set(span.term)])
            for span in spans
        }
