"""What a check is given, and what it may give back.

One flaw imitates others: outliers look like curvature, and curvature like unequal variance. So a check on the
residuals also gives back what is left of them, and the next is given only that.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..model.fitted import Model
from ..model.inference import Inference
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
    def of(cls, analysis: Analysis) -> "Review":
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
