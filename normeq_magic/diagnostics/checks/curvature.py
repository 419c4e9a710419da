"""A missing power, logarithm or product that would predict held-out rows better."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from ...formula.terms import Term, term_label
from ...wording import code, names, rounded
from ..analysis import Analysis
from ..finding import Finding, Passed, Skipped
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Results, Review
from .missing_terms import GAIN, Addition, best_addition
from .remedies import held_out_change, logged_response
from .time_order import still_wander

_MOST_ADDITIONS = 4
_MOST_CODES = 31
_FAR_BETTER = 0.8  # of the squared errors that a parabola leaves


class _Step(NamedTuple):
    terms: list[Term]  # all that have been added so far
    addition: Addition
    left: Residuals


def check(review: Review) -> Results:
    if not review.model.formula.terms:
        return
    trials = review.trials
    steps = _additions_in_turn(review)
    if steps and still_wander(review, steps[-1].left):
        yield Skipped("errors that wander", ("coefficients", "predictions"))
        return
    before = trials.base.held_out_rmse if steps else 0.0
    tried = min(_trials(review, steps, review.analysis), key=lambda fit: fit.held_out_rmse, default=None)
    if tried is None or not tried.held_out_rmse < (1 - GAIN) * before:
        yield Passed("No power, logarithm or product that was tried predicts better.")
        return
    added = [term for term in tried.model.formula.terms if term not in review.model.formula.terms]
    left = steps[-1 if len(added) > len(steps[0].terms) else 0].left
    logged = _best_on_the_log_scale(review)
    remedies = logged_response(review, logged=logged) if logged and logged.original_rmse < tried.held_out_rmse else ()
    outcome = f"With {names(map(term_label, added))}, {held_out_change(trials.base, tried)}."
    yield Finding(
        "curvature",
        "warning",
        _title(steps[0].addition),
        f"The fit misses a pattern that puts one row in ten off by {rounded(_size(review.residuals, left), 2)} "
        f"or more in {code(review.model.formula.response.label)}.",
        remedies=remedies or (trials.remedy(outcome, tried),),
        affects=("coefficients", "predictions"),
        cause="a missing term",
        consequence=1 + 15 * (1 - tried.held_out_rmse / before),
    )
    yield left


def _trials(review: Review, steps: list[_Step], start: Analysis) -> Iterator[Analysis]:
    """The first addition alone, and all together, so that a fix does not just uncover the next."""
    for step in steps if len(steps) < 2 else (steps[0], steps[-1]):
        tried = review.trials.adding(step.terms, start)
        if tried and tried.model.rows == review.trials.base.model.rows and np.isfinite(tried.held_out_rmse):
            yield tried


def _best_on_the_log_scale(review: Review) -> Analysis | None:
    """With the terms that are missing there, if it predicts better than the model as it is."""
    logged = review.trials.logged
    if logged is None or not (other := Review.of(logged)).can_judge_residuals:
        return None
    least = (1 - GAIN) * review.trials.base.held_out_rmse
    fits = [logged, *_trials(review, _additions_in_turn(other), logged)]
    return min((fit for fit in fits if fit.original_rmse < least), key=lambda fit: fit.original_rmse, default=None)


def _additions_in_turn(review: Review) -> list[_Step]:
    steps: list[_Step] = []
    terms: list[Term] = []
    residuals = review.residuals
    while len(steps) < _MOST_ADDITIONS and (found := best_addition(review, residuals, terms)):
        addition, residuals = found
        terms = [*terms, *addition.terms]
        steps.append(_Step(terms, addition, residuals))
    return steps


def _title(addition: Addition) -> str:
    first, *others = (code(node.label) for node in addition.variables)
    return f"The effect of {first} " + (f"depends on {others[0]}" if others else "is curved")


def _size(before: Residuals, after: Residuals) -> float:
    """How far the added terms move the tenth of the rows that they move most."""
    moves = np.abs(before.errors - after.errors)
    weights = before.sample.weights
    return float(np.quantile(moves if weights is None else moves / np.sqrt(weights), 0.9))


def codes(review: Review) -> Results:
    """A month or the like, fitted as a slope, whose values each have an effect of their own."""
    formula = review.model.formula
    residuals = review.residuals
    slopes = {span.term[0].value: span.term for span in review.model.layout.spans if span.is_column}
    for each in review.context.columns:
        few = 3 < each.distinct <= min(_MOST_CODES, residuals.spare / 4) if each.name in slopes else False
        if not (few and each.is_whole and np.ptp(each.values) < 1.5 * each.distinct):
            continue
        members = np.arange(each.distinct)[:, None] == each.coded.codes[residuals.sample.ranks]
        bent = residuals.adding((each.values - each.values.mean())[None, residuals.sample.ranks] ** 2)
        after = bent.adding(members.astype(float))
        size = len(after.added) - len(bent.added)
        if not size or after.press(after.free) > _FAR_BETTER * bent.press(after.free):
            continue
        gain = (bent.errors @ bent.errors / max(after.errors @ after.errors, 1e-300) - 1) * after.spare / size
        if fdtrc(size, after.spare, gain / bent.dependence(after.added[-size:], after)) > FALSE_ALARMS:
            continue
        factor = review.trials.parse(f"C({each.node.text})", "auto")
        tried = factor and review.trials.on_same_rows(formula.without([slopes[each.name]]).adding((factor,)))
        if factor and tried and tried.held_out_rmse < _FAR_BETTER**0.5 * review.trials.base.held_out_rmse:
            outcome = f"With {code(factor.text)}, {held_out_change(review.trials.base, tried)}."
            yield Finding(
                "better-as-factor",
                "note",
                f"{code(each.name)} fits far better as categories",
                f"The effects of its {each.distinct} values follow neither a line nor a parabola.",
                remedies=(review.trials.remedy(outcome, tried),),
                affects=("coefficients", "predictions"),
                cause="a code fitted as a slope",
                consequence=3,
            )
            yield after
            return
