"""A missing power, logarithm or product that would predict held-out rows better."""

from typing import NamedTuple

import numpy as np

from ...formula.terms import Term, term_label
from ...wording import code, names, rounded
from ..analysis import Analysis
from ..finding import Finding, Passed
from ..residuals import Residuals
from ..review import Results, Review
from .missing_terms import GAIN, Addition, best_addition
from .remedies import held_out_change, logged_response

_MOST_ADDITIONS = 4


class _Step(NamedTuple):
    terms: list[Term]  # all that have been added so far
    addition: Addition
    left: Residuals


def check(review: Review) -> Results:
    if not review.model.formula.terms:
        return
    steps = _additions_in_turn(review)
    best = None
    before = review.trials.base.held_out_rmse if steps else 0.0
    least = (1 - GAIN) * before
    # The first alone, or all together if that predicts better, so that the fix does not just uncover the next.
    for step in steps if len(steps) < 2 else (steps[0], steps[-1]):
        tried = _with_terms(review, step.terms)
        if tried is not None and (error := tried.held_out_rmse) < least:
            best = (step, tried)
            least = error
    if best is None:
        yield Passed("No power, logarithm or product that was tried predicts better.")
        return
    step, tried = best
    outcome = f"With {names(map(term_label, step.terms))}, {held_out_change(review.trials.base, tried)}."
    yield Finding(
        "curvature",
        "warning",
        _title(steps[0].addition),
        f"The fit misses a pattern that puts one row in ten off by {rounded(_size(review.residuals, step.left), 2)} "
        f"or more in {code(review.model.formula.response.label)}.",
        remedies=(review.trials.remedy(outcome, tried.cell), *logged_response(review, better_than=least)),
        affects=("coefficients", "predictions"),
        cause="a missing term",
        consequence=1 + 15 * (1 - least / before),
    )
    yield step.left


def _additions_in_turn(review: Review) -> list[_Step]:
    steps: list[_Step] = []
    terms: list[Term] = []
    residuals = review.residuals
    while len(steps) < _MOST_ADDITIONS and (found := best_addition(review, residuals, terms)):
        addition, residuals = found
        terms = [*terms, *addition.terms]
        steps.append(_Step(terms, addition, residuals))
    return steps


def _with_terms(review: Review, terms: list[Term]) -> Analysis | None:
    """Built from the formula's own nodes, which read their columns as the user's cell will."""
    formula = review.model.formula
    own = {node.text: node for node in formula.components}
    for term in terms:
        formula = formula.adding(tuple(own.get(node.text, node) for node in term))
    return review.trials.on_same_rows(formula)


def _title(addition: Addition) -> str:
    first, *others = (code(node.label) for node in addition.variables)
    return f"The effect of {first} " + (f"depends on {others[0]}" if others else "is curved")


def _size(before: Residuals, after: Residuals) -> float:
    """How far the added terms move the tenth of the rows that they move most."""
    moves = np.abs(before.errors - after.errors)
    weights = before.sample.weights
    return float(np.quantile(moves if weights is None else moves / np.sqrt(weights), 0.9))
