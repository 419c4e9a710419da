"""Coefficients on the wrong side of what --expect says."""

import numpy as np

from ...design.layout import Span
from ...wording import code, number, trimmed
from ..finding import Finding, Passed
from ..review import Results, Review


def check(review: Review) -> Results:
    for statement in review.analysis.expectations:
        column = int(np.flatnonzero(statement.weights)[0])
        weight = statement.weights[column]
        yield _judge(review, column, statement.target / weight + 0.0, statement.sign * np.sign(weight))


def _judge(review: Review, column: int, bound: float, side: float) -> Finding | Passed:
    model = review.model
    name = code(model.layout.names[column])
    expected = f"{'above' if side > 0 else 'below'} {trimmed(bound)}"
    if column not in model.reported:
        return Finding("unexpected-sign", "note", f"{name} was dropped", f"It cannot be checked as {expected}.")
    position = int(np.searchsorted(model.reported, column))
    estimate = model.coefficients[position]
    (low, high) = review.inference.intervals(review.model.level)[position]
    if (estimate - bound) * side > 0:
        return Passed(f"{name} is {expected}, as expected.")
    uncertain = low < bound < high
    doubt = f"Its interval, {number(low)} to {number(high)}, allows either side. " if uncertain else ""
    return Finding(
        "unexpected-sign",
        "warning",
        f"{name} is {number(estimate)}, but was expected {expected}",
        doubt + (_history(review, column, bound, side) if column else "It is the fit where every predictor is 0."),
        affects=("coefficients",),
        cause="an unexpected sign",
        consequence=1.0 if uncertain else 3.0,
    )


def _slope(review: Review, column: int, spans: list[Span]) -> float:
    """By least squares on these terms alone."""
    model = review.model
    columns = np.concatenate([np.arange(int(model.formula.intercept)), *(span.columns for span in spans)])
    return float(model.white.slopes(np.intersect1d(columns, model.reported))[column])


def _history(review: Review, column: int, bound: float, side: float) -> str:
    own = review.model.layout.span_of[column]
    others = [span for span in review.model.layout.spans if span is not own]
    if not others:
        return "No other term is involved."
    alone = _slope(review, column, [own])
    opening = f"On its own it is {number(alone)}"
    if (alone - bound) * side <= 0:
        return f"{opening}, so the other terms are not the cause."
    paired = {span.label: _slope(review, column, [own, span]) for span in others}
    culprit = min(paired, key=lambda label: paired[label] * side)
    if (paired[culprit] - bound) * side <= 0:
        return f"{opening}; holding {code(culprit)} fixed flips it to {number(paired[culprit])}."
    return f"{opening}. No one term flips it; {code(culprit)} moves it most, to {number(paired[culprit])}."
