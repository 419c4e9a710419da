"""What can be tested of instruments: their strength, their agreement, and whether they were needed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, fdtri

from ..algebra.stages import accepted
from ..covariance import measure_errors
from ..covariance.base import Covariance
from ..estimators.base import Estimate
from ..estimators.two_stage import TwoStage
from ..summaries import Array
from .estimation import Training

_SINGULAR = 1e-12  # as with fewer clusters than instruments
_EXACT = 1e-20  # of the squares explained


class _Coordinates(NamedTuple):
    """Coefficients on the last axes of a regression, with their covariance by the fit's own kind of errors."""

    estimates: Array
    covariance: Array
    errors: Covariance
    loads: Array

    @property
    def chi_square(self) -> float:
        if len(self.estimates) and self.errors.solution.rss <= _EXACT * (self.estimates @ self.estimates):
            return np.inf
        if not len(self.estimates) or not np.isfinite(self.covariance).all():
            return np.nan
        variances, axes = np.linalg.eigh(self.covariance)
        return (
            float(((self.estimates @ axes) ** 2 / variances).sum())
            if variances[0] > _SINGULAR * variances[-1]
            else np.nan
        )

    @property
    def reference(self) -> tuple[float, float]:
        """A factor for F, and its denominator's degrees of freedom."""
        return self.errors.joint(lambda weights: weights @ self.loads.T)

    def f_test(self, restrictions: int) -> tuple[float, float]:
        if not restrictions or np.isnan(self.chi_square):
            return np.nan, np.nan
        factor, df = self.reference
        fvalue = factor * self.chi_square / restrictions
        return fvalue, float(fdtrc(restrictions, df, fvalue))


class Instruments:
    def __init__(self, training: Training, estimator: TwoStage) -> None:
        self.model = training.model
        self.data = training.data.observed
        self.stages = estimator.stages
        self.chosen = estimator.identified
        self.names = [self.data.design.layout.names[column] for column in self.stages.roles.instrumented[self.chosen]]
        self.count = len(self.stages.excluded)
        self.slopes = self.stages.slopes(self.stages.response, self.chosen)

    @classmethod
    def of(cls, training: Training) -> Instruments | None:
        estimator = training.model.estimator
        return cls(training, estimator) if isinstance(estimator, TwoStage) else None

    def _regress(self, response: Array, axes: Array, tested: Array | None = None) -> _Coordinates:
        """The axes that are `tested` are those fitted, unless others are given."""
        solution = self.stages.regression(response, axes)
        errors = measure_errors(self.model.request.options, Estimate(self.model.estimator, self.data, solution))
        tested = axes if tested is None else tested
        middle = errors.variance * solution.gram if errors.middle is None else errors.middle
        loads = tested @ solution.gram
        return _Coordinates(loads @ response, tested @ middle @ tested.T, errors, loads)

    @cached_property
    def first_stage(self) -> pd.DataFrame:
        stages = self.stages
        rows = []
        for column in self.chosen:
            own = self._regress(stages.columns[column], stages.excluded)
            explained = own.estimates @ own.estimates
            # Sanderson and Windmeijer's: of what the other instrumented columns do not account for.
            others = self.chosen[self.chosen != column]
            apart = stages.columns[column] - stages.slopes(stages.columns[column], others) @ stages.columns
            conditional = self._regress(apart, stages.excluded) if len(others) else own
            share = explained / (explained + own.errors.solution.rss)
            rows.append([*own.f_test(self.count), share, conditional.f_test(self.count - len(others))[0]])
        return pd.DataFrame(rows, self.names, ["fvalue", "pvalue", "partial_rsquared", "conditional_fvalue"], float)

    @property
    def _structural(self) -> Array:
        """The response, less the instrumented columns' part in it."""
        return np.asarray(self.stages.response - self.slopes @ self.stages.columns)

    @cached_property
    def tests(self) -> dict[str, tuple[float, float]]:
        undefined = (np.nan, np.nan)
        if not self.model.has_residuals or not len(self.chosen):
            return {"over_identification": undefined, "endogeneity": undefined}
        spare = self.count - len(self.chosen)
        return {
            "over_identification": self._agreement(spare) if spare else undefined,
            "endogeneity": self._endogeneity(),
        }

    def _agreement(self, spare: int) -> tuple[float, float]:
        """Sargan's n·R², or under robust errors the score form of Hansen's J."""
        moved, idle = np.split(self.stages.moved_first(self.chosen), [len(self.chosen)])
        solution = self.model.solution
        if self.model.covariance.name == "CR2":  # it corrects only the axes that are fitted
            found = self._regress(self._structural, np.vstack([moved, idle]), idle)
            return found.chi_square, found.f_test(spare)[1]
        found = self._regress(self._structural, moved, idle)
        statistic = found.chi_square
        if found.errors.middle is None:
            statistic *= (solution.rows - solution.absorbed) / solution.df_resid
        return statistic, float(chdtrc(spare, statistic))

    def _endogeneity(self) -> tuple[float, float]:
        """Wu and Hausman's F, for adding the first stages' residuals to least squares."""
        axes = self.stages.with_leftovers(self.chosen)
        tested = axes[len(self.chosen) :]
        return self._regress(self.stages.response, axes, tested).f_test(len(tested))

    @cached_property
    def anderson_rubin(self) -> list[tuple[float, float]] | None:
        """For one instrumented column, the slopes at which the instruments explain nothing of the residuals.

        They cover the truth however weak the instruments are. None where they cannot be found.
        """
        if len(self.chosen) != 1 or not self.model.has_residuals:
            return None
        stages = self.stages
        column = stages.columns[self.chosen[0]]
        step = np.sqrt(self.model.solution.rss / np.square(stages.own[self.chosen[0]]).sum())
        below, at, above = (self._regress(self._structural - t * step * column, stages.excluded) for t in (-1, 0, 1))
        if np.isnan(at.chi_square):
            return None
        factor, df = at.reference
        estimates = np.array([at.estimates, above.estimates - at.estimates])
        bend = (above.covariance + below.covariance) / 2 - at.covariance
        covariances = np.array([at.covariance, (above.covariance - below.covariance) / 2, bend])
        stretches = accepted(estimates, covariances, self.count * fdtri(self.count, df, self.model.level) / factor)
        slope = self.slopes[self.chosen[0]]
        return [(slope + low * step, slope + high * step) for low, high in stretches]
