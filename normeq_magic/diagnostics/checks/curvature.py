"""A missing power, logarithm or product that would predict held-out rows better."""

import numpy as np

from ...formula.terms import Term, term_label
from ...model.estimation import Model
from ...wording import code, goes, names, rounded
from ..finding import Finding, Passed, Remedy
from ..review import Residuals, Results, Review
from .bends import GAIN, Bend, best_bend
from .remedies import logged_response

_MOST_BENDS = 4


def check(review: Review) -> Results:
    if not review.can_judge_residuals or review.binary or not review.model.formula.terms:
        return
    steps = _bends_in_turn(review)
    # All together if that predicts best, so that the fix does not just uncover the next one.
    best, least = None, (1 - GAIN) * review.held_out_rmse() if steps else 0
    for terms, bend, after in steps[:1] + steps[1:][-1:]:
        tried = _with_terms(review, terms)
        if tried is not None and (error := review.held_out_rmse(tried)) < least:
            best, least = (terms, bend, after, tried), error
    if best is None:
        yield Passed("No power, logarithm or product that was tried predicts better.")
        return
    terms, first, after, tried = best
    before = review.held_out_rmse()
    added = Remedy(f"With {names(map(term_label, terms))}, held-out RMSE {goes(before, least)}.", tried.cell)
    yield Finding(
        "curvature",
        "warning",
        _title(first),
        f"The fit misses a pattern that puts one row in ten off by {rounded(_size(review.residuals, after), 2)} "
        f"or more in {code(review.model.formula.response.label)}.",
        remedies=(added, *logged_response(review, better_than=least)),
        affects=("coefficients", "predictions"),
        cause="a missing term",
        consequence=1 + 15 * (1 - least / before),
    )
    review.residuals = after


def _bends_in_turn(review: Review) -> list[tuple[list[Term], Bend, Residuals]]:
    """After each step: the terms so far, the first bend, and the residuals that are left."""
    steps: list[tuple[list[Term], Bend, Residuals]] = []
    terms: list[Term] = []
    residuals = review.residuals
    while len(steps) < _MOST_BENDS and (found := best_bend(review, residuals, terms)):
        bend, residuals = found
        terms = [*terms, *bend.terms]
        steps.append((terms, steps[0][1] if steps else bend, residuals))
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
