"""What the checks came to, and what can be vouched for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from ..design.row_transform import Feature
from .analysis import Analysis
from .finding import Aspect, Finding, Passed, Skipped
from .review import Results, Review

ASPECTS: tuple[Aspect, ...] = get_args(Aspect)
Need = Feature | Literal["residuals", "spare rows", "sound values", "many values"]


class Check(NamedTuple):
    run: Callable[[Review], Results]
    needs: tuple[Need, ...] = ()
    vouches: tuple[Aspect, ...] = ()  # what is in doubt if the rows are too few for it


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]  # worst first
    passed: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    given: tuple[Aspect, ...]  # what the model has at all

    @property
    def causes(self) -> dict[Aspect, str]:
        """The worst cause of doubt for each aspect that has one."""
        doubts = [(finding.cause, finding.affects) for finding in self.findings] + list(self.skipped)
        causes = {aspect: next((cause for cause, affects in doubts if aspect in affects), "") for aspect in self.given}
        if "intervals" in causes:  # they are centred on the coefficients
            causes["intervals"] = causes["intervals"] or causes["coefficients"]
        return {aspect: cause for aspect, cause in causes.items() if cause}

    @property
    def sound(self) -> list[Aspect]:
        return [aspect for aspect in self.given if aspect not in self.causes]

    @property
    def doubts(self) -> frozenset[str]:
        return frozenset(ASPECTS) - {*self.sound}


def _unmet(check: Check, review: Review) -> Skipped | None:
    """A check with no meaning for the model casts no doubt. One with too little to go on does."""
    spoiler = next((finding for finding in review.findings if finding.spoils), None)
    for need in check.needs:
        match need:
            case "spare rows" | "sound values" if spoiler:
                return Skipped(f"not checked beside {spoiler.cause}", check.vouches)
            case "residuals" | "spare rows" if not review.model.has_residuals:
                return Skipped("no residuals to check", check.vouches)
            case "spare rows" if not review.can_judge_residuals:
                return Skipped("too few rows to check", check.vouches)
            case "many values" if review.analysis.binary:
                return Skipped("a 0/1 response", ())
            case "residuals" | "spare rows" | "sound values" | "many values":
                pass
            case _:
                if option := review.model.obstacle(need):
                    return Skipped(f"not checked {'under' if option.startswith('--') else 'with'} {option}", ())
    return None


def judge(analysis: Analysis, checks: Sequence[Check]) -> Verdict:
    review = Review.of(analysis)
    _ = analysis.scan  # first, so that cross-validation shares its pass
    passed = []
    skipped: list[Skipped] = []
    for check in checks:
        unmet = _unmet(check, review)
        for result in [unmet] if unmet else list(check.run(review)):
            match result:
                case Finding():
                    review = replace(review, findings=(*review.findings, result))
                case Passed():
                    passed.append(result.statement)
                case Skipped():
                    skipped.append(result)
                case _:
                    review = replace(review, left=result)
    ranked = sorted(review.findings, key=lambda finding: (finding.severity != "warning", -finding.consequence))
    given = tuple(aspect for aspect in ASPECTS if aspect != "intervals" or analysis.model.supports("standard errors"))
    return Verdict(tuple(ranked), tuple(passed), tuple(dict.fromkeys(skipped)), given)
