"""What a check has to say."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

Severity = Literal["warning", "note"]
Aspect = Literal["coefficients", "intervals", "predictions"]


class Remedy(NamedTuple):
    """A cell that has been run, and what came of it."""

    outcome: str
    cell: str


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    title: str
    evidence: str
    _: KW_ONLY
    remedies: tuple[Remedy, ...] = ()
    affects: tuple[Aspect, ...] = ()  # what the verdict puts in doubt
    cause: str = ""  # and why, in a word or two
    consequence: float = 0.0  # about how many standard errors, or the like, it costs; ranks the findings
    columns: tuple[int, ...] = ()  # of the design, where later checks must know which it is about
    spoils: bool = False  # the residuals, so that later checks would only find it again under other names

    @property
    def message(self) -> str:
        return " ".join([f"{self.title}.", self.evidence, *(remedy.outcome for remedy in self.remedies)]).strip()

    @property
    def fix(self) -> str | None:
        """A complete cell, ready to run."""
        return self.remedies[0].cell if self.remedies else None

    def __repr__(self) -> str:
        return f"<{self.severity} {self.code}: {self.message}>"


class Passed(NamedTuple):
    statement: str


class Skipped(NamedTuple):
    """A check that did not run, or had too little to go on."""

    reason: str
    affects: tuple[Aspect, ...]
