"""What the columns that the formula leaves out would change: a sign, or the held-out error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from ...summaries import Array
from ...wording import code, contrasted, number
from ..context import TableColumn
from ..finding import Finding, Passed, Remedy, Skipped
from ..orders import looks_like_time
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Results, Review
from .leak import parts_of_response
from .missing_terms import best_addition
from .remedies import held_out_change

_MOST_LEVELS = 30
_MOST_GAPS = 0.2  # of the rows, which adding the column would lose
_SIGNIFICANT = 2  # standard errors
_MOST_OF_IT = 0.25  # of a coefficient is left, where a column takes most of its size
_COPY = 0.98  # rank correlation with the response
_NEW = 0.1  # of a column: with less beyond the predictors, it only restates them
_EXPLAINS_ALL = 0.95  # of what the model leaves
_EXACT = 1e-3  # the same share is left by the parts of a sum or product, as they are stored
_WORTH_A_NOTE = 0.15  # of the held-out error


@dataclass(frozen=True, eq=False)
class _Candidate:
    column: TableColumn
    values: Array  # whitened, a row for each design column that it would add
    new: Array  # what the model leaves of those
    gain: float  # the share of the squared errors that it explains
    before: Residuals

    @cached_property
    def after(self) -> Residuals:
        return self.before.extended(self.new)


def check(review: Review) -> Results:
    if reason := review.context.excerpt.unread:
        yield Skipped(reason, ("coefficients",))
    search = _Search(review)
    if not review.context.unused:
        return
    reversals = [found for candidate in search.relevant if (found := search.reversal(candidate))]
    if reversals:
        finding, after = max(reversals, key=lambda found: found[0].consequence)
        yield finding
        if finding.severity == "warning":
            yield after
            return
    else:
        yield Passed("No other column reverses a coefficient.")
    if review.model.formula.absorbed:  # its aim is an effect, and what predicts best is often another outcome
        return
    if search.relevant and not (reversals and code(search.relevant[0].column.name) in finding.title):
        yield from _most_useful(review, search.relevant[0])


class _Search:
    def __init__(self, review: Review) -> None:
        self.review = review
        self.residuals = review.residuals
        self.ranks = self.residuals.sample.ranks

    def _design(self, each: TableColumn) -> Array | None:
        if each.gaps.mean() > _MOST_GAPS or looks_like_time(each, self.review.context.share) == "counter":
            return None
        gaps = each.gaps[self.ranks]
        if each.numbers is not None:
            values = np.nan_to_num(each.numbers[self.ranks] - np.nanmean(each.numbers))[None]
        elif each.distinct <= min(_MOST_LEVELS, self.residuals.spare / 4):
            values = np.arange(1, each.distinct)[:, None] == each.coded.codes[self.ranks]
        else:
            return None
        return np.vstack([values, *[gaps] * bool(gaps.any())]).astype(float)

    @cached_property
    def relevant(self) -> list[_Candidate]:
        """The columns that clearly explain some of the residuals, the best first. None is made from the response."""
        designs = {each: design for each in self.review.context.unused if (design := self._design(each)) is not None}
        if not designs:
            return []
        residuals = self.residuals
        values = residuals.whitened(np.concatenate(list(designs.values())))
        ends = np.cumsum([len(design) for design in designs.values()])[:-1]
        found = []
        for each, own, new in zip(designs, np.split(values, ends), np.split(residuals.unexplained(values), ends)):  # noqa: B905
            pulls = new @ residuals.errors
            gain = pulls @ np.linalg.solve(new @ new.T + 1e-10 * np.eye(len(new)), pulls) / np.sum(residuals.errors**2)
            candidate = _Candidate(each, own, new, float(gain), residuals)
            if self._pvalue(candidate, 1) < FALSE_ALARMS / len(designs) and not self._from_response(candidate):
                dependence = residuals.dependence(new, candidate.after)
                if self._pvalue(candidate, dependence) < FALSE_ALARMS / len(designs):
                    found.append(candidate)
        return sorted(found, key=lambda candidate: -candidate.gain)

    def _pvalue(self, candidate: _Candidate, dependence: float) -> float:
        size = len(candidate.new)
        spare = self.residuals.spare - size
        return float(fdtrc(size, spare, candidate.gain / size / max(1 - candidate.gain, 1e-15) * spare / dependence))

    def _from_response(self, candidate: _Candidate) -> bool:
        each = candidate.column
        if each.distinct <= _MOST_LEVELS and _is_banded(self.residuals.sample.response, each.coded.codes[self.ranks]):
            return True
        if each.numbers is None:
            return False
        copies = self.review.context.follows_response(each) > _COPY and not looks_like_time(each)
        return bool(copies or (candidate.gain > _EXPLAINS_ALL and each.distinct > 10) or each.name in self._parts)

    @cached_property
    def _parts(self) -> set[str]:
        return parts_of_response(self.review, self.review.context.columns, _EXACT)

    def reversal(self, candidate: _Candidate) -> tuple[Finding, Residuals] | None:
        model = self.review.model
        positions, before, errors = self._slopes
        if candidate.column.numbers is not None and candidate.new[0] @ candidate.new[0] < _NEW:
            return None
        # The model's own columns give up what they had been explaining in the new column's place.
        weights = np.linalg.lstsq(candidate.new.T, self.residuals.errors, rcond=1e-6)[0]
        taken = (weights / np.linalg.norm(candidate.values, axis=1)) @ candidate.values
        change = self.residuals.cholesky.solve(self.residuals.sample.white.against(taken[None])[0])
        left = 1 - model.from_working(change)[positions] / before
        if not len(positions) or left.min() > _MOST_OF_IT:
            return None
        worst = int(np.argmin(left * np.abs(before) / errors if left.min() < 0 else left))
        turns = left[worst] < 0 and -left[worst] * abs(before[worst]) > errors[worst] / 2
        name = model.names[positions[worst]]
        other = code(candidate.column.name)
        estimate = before[worst] * left[worst]
        tried = self.review.trials.adding([(candidate.column.node,)])
        remedies: tuple[Remedy, ...] = ()
        if tried and name in tried.estimates:
            estimate = tried.estimates[name]
            turns &= estimate * np.sign(before[worst]) < -tried.by_name(tried.yardsticks)[name]
            outcome = f"With {other}, {code(name)} goes {contrasted(model.coefficients[positions[worst]], estimate)}."
            remedies = (self.review.trials.remedy(outcome, tried),)
        return Finding(
            "reversal",
            "warning" if turns else "note",
            f"Holding {other} fixed {'reverses the sign' if turns else 'takes most'} of {code(name)}",
            f"Among rows alike in {other}, it is {number(estimate)}. Which to use depends on what causes what: "
            f"hold {other} fixed if it drives both, and not if {code(name)} drives it.",
            remedies=remedies,
            affects=("coefficients",) if turns else (),
            cause="a sign that another column reverses",
            consequence=(6 if turns else 1) + candidate.gain,
        ), candidate.after

    @cached_property
    def _slopes(self) -> tuple[Array, Array, Array]:
        """The significant coefficients that can be read alone: their positions, estimates and errors."""
        review = self.review
        model = review.model
        spans = model.layout.spans
        alone = [span for span in spans if sum(bool(span.inputs & other.inputs) for other in spans) == 1]
        readable = [column for span in alone if span.is_number or span.sparse for column in span.columns]
        quoted = review.context.quoted
        errors = review.yardsticks[quoted]
        estimates = model.coefficients[quoted]
        chosen = np.isin(model.reported[quoted], readable) & (np.abs(estimates) > _SIGNIFICANT * errors)
        return quoted[chosen], estimates[chosen], errors[chosen]


def _is_banded(response: Array, codes: Array) -> bool:
    """Whether the levels only cut the response into ranges."""
    changes = np.count_nonzero(np.diff(codes[np.lexsort([codes, response])]))
    return bool(changes <= codes.max() + 1 + 0.02 * len(codes))


def _most_useful(review: Review, best: _Candidate) -> Results:
    residuals = review.residuals
    after = best.after
    if after.press(after.free) > (1 - _WORTH_A_NOTE) ** 2 * residuals.press(after.free):
        return
    tried = review.trials.adding([(best.column.node,)])
    if tried is None or not tried.held_out_rmse < (1 - _WORTH_A_NOTE) * review.trials.base.held_out_rmse:
        return
    name = code(best.column.name)
    groups = best.column.numbers is None or best.column.distinct == 2
    imitates = groups and best_addition(review, residuals) is not None and best_addition(review, after) is None
    yield Finding(
        "unused-column",
        "note",
        f"{name} explains much of what the model leaves",
        "Its groups make the residuals look curved. " * imitates + "Add it only if it is known before the response is.",
        remedies=(review.trials.remedy(f"With {name}, {held_out_change(review.trials.base, tried)}.", tried),),
        affects=("coefficients", "predictions") if imitates else (),
        cause="a missing column",
        consequence=1.5,
    )
    if groups:
        yield after
