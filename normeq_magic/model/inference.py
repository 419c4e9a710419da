"""Standard errors, fit statistics and Wald tests."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space, orth, solve_triangular
from scipy.special import fdtrc, stdtr, stdtrit

from ..algebra.aliases import STORAGE_NOISE
from ..algebra.cholesky import PIVOT_FLOOR, Cholesky, submatrix
from ..algebra.matrix import Matrix, units
from ..algebra.moments import Moments
from ..algebra.thin import LEAST_WIDTH, LowRank, on_both_sides, unpadded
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


class _Wald(NamedTuple):
    chi_square: float
    count: int  # type: ignore[assignment]
    directions: Callable[[], Array]  # orthonormal columns, among the scaled working coefficients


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

    def to_reported(self, working: Array) -> Any:
        """A padded covariance of the working coefficients, as one of the reported coefficients."""
        inner = unpadded(working)
        return on_both_sides(np.asarray(inner) if self.model.mixes_aliases else inner, self.model.from_working)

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
        covariance = np.asarray(self.to_reported(self.model.covariance.working))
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
        df = self.model.covariance.df_by_row(working, float(np.fmin.reduce(self.coefficient_df, initial=self.df)))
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
    def _scaled_covariance(self) -> Any:
        """Of the kept working coefficients, with the columns at unit length and σ = 1."""
        cholesky = self.solution.cholesky
        if not self.sandwiched:
            return cholesky.scaled_inverse
        kept = cholesky.kept
        scales = cholesky.norms[kept] / np.sqrt(self.variance)
        covariance = on_both_sides(self.model.covariance.working, lambda rows: rows.take(kept, axis=-1))
        if isinstance(covariance, LowRank):
            return LowRank(covariance.levels * scales**2, covariance.left * scales, covariance.right * scales)
        return covariance * scales * scales[:, None]

    def _chi_square(self, directions: Array, distances: Array) -> float:
        """For distances along orthonormal directions (columns) among the scaled working coefficients."""
        if not self.variance > 0 or not len(distances):
            return np.nan
        used = np.flatnonzero(directions.any(axis=1))
        covariance = self._scaled_covariance
        if len(used) < LEAST_WIDTH:
            covariance, directions = submatrix(covariance, used), directions[used]
        variances, axes = np.linalg.eigh(directions.T @ covariance @ directions)
        if not variances[0] > _LOST * max(variances[-1], 1):  # as with fewer clusters than restrictions
            return np.nan
        return float(((distances @ axes / np.sqrt(self.variance)) ** 2 / variances).sum())

    def _wald(self, columns: Array, restrictions: Array, targets: Any = 0.0) -> _Wald:
        """For restrictions·b[columns] = targets. QR keeps nearly parallel restrictions apart."""
        kept = self.model.kept
        if not len(restrictions):
            return _Wald(0.0, 0, lambda: np.zeros((len(kept), 0)))
        effects = (self.solution.pickers(columns) / self.solution.cholesky.norms)[:, kept]
        directions, lengths = np.linalg.qr((restrictions @ effects).T)
        misses = restrictions @ self.solution.coefficients[columns] - targets
        chi_square = self._chi_square(directions, solve_triangular(lengths, misses, trans="T"))
        return _Wald(chi_square, len(restrictions), lambda: directions)

    def _f_test(self, tested: _Wald, given: _Wald | None = None) -> FTest:
        """Beyond the `given` restrictions, which are among those tested."""
        known = given.count if given else 0
        count = tested.count - known
        chi_square = tested.chi_square - (given.chi_square if given else 0)
        if not count or np.isnan(chi_square):
            return FTest(np.nan, np.nan, count, self.df)

        def estimates(weights: Array) -> Array:
            directions = tested.directions()
            along = (weights * self.solution.cholesky.norms)[:, self.model.kept] @ directions
            if given and known:  # what is tested is uncorrelated with what is given
                shared = directions.T @ self._scaled_covariance @ given.directions()
                along = along @ np.linalg.qr(shared, "complete")[0][:, known:]
            return np.asarray(along)

        factor, df = self.model.covariance.joint(estimates)
        fvalue = factor * max(chi_square, 0.0) / count
        return FTest(fvalue, float(fdtrc(count, df, fvalue)), count, df)

    def test(self, restrictions: Array, targets: Array) -> FTest:
        """For independent restrictions on the kept coefficients."""
        return self._f_test(self._wald(self.model.kept, restrictions, targets))

    def test_within(self, combinations: Array) -> FTest:
        """Whether these independent combinations (rows) of the working columns would do as well as all of them."""
        return self._f_test(self._within(combinations))

    def _within(self, combinations: Array) -> _Wald:
        """Where they are few, the distance to them is far cheaper than the many directions that they leave."""
        kept = self.model.kept
        norms = self.solution.cholesky.norms
        scaled = (combinations * norms)[:, kept].T
        count = len(kept) - len(combinations)

        @cache
        def directions() -> Array:
            return np.linalg.qr(scaled, "complete")[0][:, len(combinations) :]

        if self.variance > 0 and count >= max(LEAST_WIDTH, len(combinations)):
            axes = np.zeros(combinations.shape)
            axes[:, kept] = np.linalg.qr(scaled)[0].T / norms[kept]
            return _Wald(self._distance_to(axes), count, directions)
        fit = (self.solution.fitted_weights * norms)[kept]
        return _Wald(self._chi_square(directions(), fit @ directions()), count, directions)

    def _distance_to(self, axes: Array) -> float:
        """χ² from the fit to the nearest combination of these. Where there is no variance, the two must agree."""
        left = self.solution.fitted_weights
        if self._middle and (blind := len(self._middle.skipped)):
            if blind > len(axes):  # as with fewer clusters than restrictions
                return np.nan
            certain = self._middle.relations() @ self.solution.gram
            certain /= np.linalg.norm((certain / self.solution.cholesky.norms)[:, self.model.kept], axis=1)[:, None]
            before, sizes, turns = np.linalg.svd(certain @ axes.T)
            if sizes[-1] ** 2 < _LOST:
                return np.nan
            left = left - (certain @ left @ before / sizes) @ turns[:blind] @ axes
            axes = turns[blind:] @ axes
        pulls = self._precision_times(axes)
        left = left - np.linalg.solve(pulls @ axes.T, pulls @ left) @ axes
        return float(self._precision_times(left) @ left)

    @cached_property
    def _middle(self) -> Cholesky | None:
        middle = self.model.covariance.middle
        if middle is None:
            return None
        squares = middle.diagonal()[self.model.kept]
        noise = _LOST * self.variance * self.solution.gram.diagonal()[self.model.kept]
        floors = np.maximum(PIVOT_FLOOR, noise / np.where(squares > 0, squares, np.inf))
        return Cholesky.of(middle, self.model.kept, floors, ordered=False)

    def _precision_times(self, weights: Array) -> Array:
        """Times the inverse of the working coefficients' covariance."""
        gram = self.solution.gram
        return np.asarray(self._middle.solve(weights @ gram) @ gram if self._middle else weights @ gram / self.variance)

    def _without(self, spans: list[Span]) -> _Wald:
        """Leaving terms out, whose place aliased columns may then take."""
        solution = self.solution
        kept = self.model.kept
        dropped = np.zeros(self.model.layout.width, bool)
        for span in spans:
            dropped[span.columns] = True
        columns = kept[dropped[kept]]
        others = ~dropped[solution.aliased]
        norms = np.sqrt(self.model.white.products.diagonal())
        own = np.maximum(norms[solution.aliased[others], None], 1e-300)
        shares = solution.relations[others][:, columns] * norms[columns] / own
        shares[np.abs(shares) <= 1e-7] = 0
        if 2 * len(columns) < max(2 * LEAST_WIDTH, len(kept)):
            return self._wald(
                columns, null_space(shares, 1e-7).T * norms[columns] if shares.any() else np.eye(len(columns))
            )
        taken_over = orth(shares.T, 1e-7).T if shares.any() else shares[:0]
        stand_ins = np.zeros((len(taken_over), len(dropped)))
        stand_ins[:, columns] = taken_over / norms[columns]
        staying = np.vstack([units(kept[~dropped[kept]], len(dropped)), stand_ins])
        return self._within(solution.to_working(staying))

    def test_terms(self, spans: list[Span], absent: list[Span] | None = None) -> FTest:
        """Whether these terms add anything to the model, itself without the `absent` terms."""
        return self._f_test(self._without(spans + (absent or [])), self._without(absent) if absent else None)

    @cached_property
    def overall(self) -> FTest:
        if self.sandwiched or not self.variance > 0:
            return self.test_within(np.eye(int(self.model.formula.intercept), self.model.layout.width))
        count = len(self.model.slopes)
        explained = max(self._squares(self.model.white) - self.solution.rss, 0.0)
        fvalue = explained / self.variance / count if count else np.nan
        return FTest(fvalue, float(fdtrc(count, self.df, fvalue)), count, self.df)

    def type_two(self) -> dict[str, FTest]:
        """Each term after all others, apart from the interactions that contain it."""
        spans = self.model.layout.spans
        products = [span for span in spans if len(span.term) > 1]
        return {
            span.label: self.test_terms([span], [other for other in products if set(other.term) > set(span.term)])
            for span in spans
        }
