"""What a check is given, and what it may give back.

One flaw imitates others: outliers look like curvature, and curvature like unequal variance. So a check on the
residuals also gives back what is left of them, and the next is given only that.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..model.fitted import Model
from ..model.inference import Inference
from ..summaries import Array
from .analysis import Analysis
from .context import Context
from .finding import Finding, Passed, Skipped
from .residuals import Residuals
from .trials import Trials

Results = Iterator[Finding | Passed | Skipped | Residuals]
FALSE_ALARMS = 0.002
"""How often each check may be significant on healthy data, all its comparisons together."""
LEAST_SPARE_ROWS = 8  # with fewer, no flaw would show in the residuals


@dataclass(frozen=True, eq=False)
class Review:
    analysis: Analysis
    trials: Trials
    findings: tuple[Finding, ...] = ()  # of the earlier checks
    left: Residuals | None = None  # by them

    @classmethod
    def of(cls, analysis: Analysis) -> Review:
        return cls(analysis, Trials(analysis))

    @property
    def model(self) -> Model:
        return self.analysis.model

    @property
    def inference(self) -> Inference:
        return self.analysis.inference

    @property
    def context(self) -> Context:
        return self.analysis.context

    @property
    def residuals(self) -> Residuals:
        return self.left or self.analysis.residuals

    @cached_property
    def yardsticks(self) -> Array:
        """The analysis's, widened for any groups or time order that the checks have found and the errors ignore."""
        errors = self.analysis.yardsticks.copy()
        residuals = self.residuals
        dependent = residuals.groups is not None or residuals.times is not None
        if dependent and not self.model.covariance.allows_for & {"groups", "neighbours"}:
            parts = self.context.parts[:, None, residuals.sample.ranks]
            errors[self.context.quoted] *= np.sqrt([residuals.dependence(part) for part in parts])
        return errors

    @property
    def can_judge_residuals(self) -> bool:
        return (
            self.model.has_residuals
            and self.model.solution.df_resid >= LEAST_SPARE_ROWS
            and self.residuals.spare >= LEAST_SPARE_ROWS / 2
        )

    def raised(self, *codes: str) -> bool:
        return any(finding.code in codes for finding in self.findings)

    def columns_in(self, code: str) -> list[int]:
        return [column for finding in self.findings if finding.code == code for column in finding.columns]
