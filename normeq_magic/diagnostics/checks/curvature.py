"""A missing power, logarithm or product that would predict held-out rows better."""

from typing import NamedTuple

import numpy as np

from ...formula.terms import Term, term_label
from ...model.estimation import Model
from ...wording import code, goes, names, rounded
from ..finding import Finding, Passed, Remedy
from ..review import Residuals, Results, Review
from .bends import GAIN, Bend, best_bend
from .remedies import logged_response

_MOST_BENDS = 4


class _Step(NamedTuple):
    terms: list[Term]  # all that have been added so far
    bend: Bend
    left: Residuals


def check(review: Review) -> Results:
    if not review.can_judge_residuals or review.binary or not review.model.formula.terms:
        return
    steps, best = _bends_in_turn(review), None
    before = review.held_out_rmse() if steps else 0.0
    least = (1 - GAIN) * before
    # The first alone, or all together if that predicts better, so that the fix does not just uncover the next.
    for step in steps if len(steps) < 2 else (steps[0], steps[-1]):
        tried = _with_terms(review, step.terms)
        if tried is not None and (error := review.held_out_rmse(tried)) < least:
            best, least = (step, tried), error
    if best is None:
        yield Passed("No power, logarithm or product that was tried predicts better.")
        return
    step, tried = best
    added = Remedy(f"With {names(map(term_label, step.terms))}, held-out RMSE {goes(before, least)}.", tried.cell)
    yield Finding(
        "curvature",
        "warning",
        _title(steps[0].bend),
        f"The fit misses a pattern that puts one row in ten off by {rounded(_size(review.residuals, step.left), 2)} "
        f"or more in {code(review.model.formula.response.label)}.",
        remedies=(added, *logged_response(review, better_than=least)),
        affects=("coefficients", "predictions"),
        cause="a missing term",
        consequence=1 + 15 * (1 - least / before),
    )
    review.residuals = step.left


def _bends_in_turn(review: Review) -> list[_Step]:
    steps: list[_Step] = []
    terms: list[Term] = []
    residuals = review.residuals
    while len(steps) < _MOST_BENDS and (found := best_bend(review, residuals, terms)):
        bend, residuals = found
        terms = [*terms, *bend.terms]
        steps.append(_Step(terms, bend, residuals))
    return steps


def _with_terms(review: Review, terms: list[Term]) -> Model | None:
    """Built from the formula's own nodes, which read their columns as the user's cell will."""
    formula = review.model.formula
    own = {node.text: node for node in formula.factors}
    for term in terms:
        formula = formula.adding(tuple(own.get(node.text, node) for node in term))
    return review.attempt(formula)


def _title(bend: Bend) -> str:
    first, *others = (code(node.label) for node in bend.variables)
    return f"The effect of {first} " + (f"depends on {others[0]}" if others else "is curved")


def _size(before: Residuals, after: Residuals) -> float:
    """How far the added terms move the tenth of the rows that they move most."""
    moves, weights = np.abs(before.errors - after.errors), before.sample.weights
    return float(np.quantile(moves if weights is None else moves / np.sqrt(weights), 0.9))
