"""What the checks share as they run in turn.

One flaw imitates others: outliers look like curvature, and curvature like unequal variance. So each
check on the residuals removes what it found, and the next sees only what is left.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.cholesky import Factor
from ..algebra.matrix import Matrix
from ..algebra.whitening import Whitening
from ..errors import NormeqError
from ..formula.terms import Formula
from ..model.estimation import Model
from ..summaries import Array
from .analysis import Analysis
from .finding import Finding, Passed, Remedy
from .sample import Sample

Results = Iterator[Finding | Passed]
FALSE_ALARMS = 0.002
"""How often each check may be significant on healthy data, all its comparisons together."""
_LEAST_SPARE_ROWS = 8


class Residuals:
    """Least squares within the sample, so that trial columns can be judged without another pass."""

    def __init__(self, sample: Sample, model: Model) -> None:
        self.sample, self.model, white = sample, model, sample.white
        if len(sample) == model.rows or model.penalised:
            self.factor, self.leverage = model.solution.factor, sample.leverage
            self.errors = sample.errors
        else:
            self.factor = Factor.of(white.gram(), model.kept, most=len(sample))
            self.leverage = np.minimum(white.quadratic(self.factor.inverse(white.width + 1)), 1)
            self.errors = self.unexplained(sample.errors[None])[0]

    def whitened(self, columns: Array) -> Array:
        """Trial columns as the fit would see them. GLS needs every row, so a sample is only weighted."""
        sample = self.sample
        whitening = self.model.data.design.whitening if len(sample) == self.model.rows else Whitening()
        matrix = Matrix(columns, np.arange(len(columns)), (), len(columns))
        return whitening.apply(matrix, sample.weights, None).dense

    def unexplained(self, columns: Array) -> Array:
        white = self.sample.white
        return np.asarray(columns - white.times(self.factor.solve(white.against(columns))))

    @property
    def free(self) -> Array:
        """The rows whose residual says anything."""
        return np.asarray(self.leverage < 0.99)

    def standardised(self) -> Array:
        """Of the free rows, with a mean square of 1."""
        scaled = self.errors[self.free] / np.sqrt(1 - self.leverage[self.free])
        return np.asarray(scaled / (np.sqrt(np.mean(scaled**2)) or 1))


class Review:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.model, self.inference = analysis, analysis.model, analysis.inference
        self.options = self.model.options
        self.findings: list[Finding] = []
        self.passed: list[str] = []
        self.near_aliases: list[int] = []

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.analysis.scan.sample, self.model)

    @property
    def can_judge_residuals(self) -> bool:
        return self.analysis.has_residuals and self.inference.df_resid >= _LEAST_SPARE_ROWS

    @property
    def binary(self) -> bool:
        return not self.analysis.scan.sums.not_binary and bool(self.analysis.deviations[-1])

    def raised(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)

    def attempt(self, formula: Formula | None = None, **changes: Any) -> Model | None:
        """The changed fit, or None where the user would be refused."""
        try:
            return self.model.refit(formula, **changes)
        except NormeqError:
            return None


def remedy(outcome: str, tried: Model) -> Remedy:
    return Remedy(outcome, tried.cell)
