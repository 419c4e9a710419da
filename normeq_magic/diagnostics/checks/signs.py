"""Coefficients on the wrong side of what --expect says."""

import numpy as np

from ...algebra.cholesky import Factor
from ...design.layout import Span
from ...wording import code, number, trimmed
from ..finding import Finding, Passed
from ..review import Results, Review


def check(review: Review) -> Results:
    model = review.model
    for statement in review.analysis.expectations:
        column = int(np.flatnonzero(statement.weights)[0])
        bound, side = (
            statement.target / statement.weights[column] + 0.0,
            statement.sign * np.sign(statement.weights[column]),
        )
        name, expected = code(model.layout.names[column]), f"{'above' if side > 0 else 'below'} {trimmed(bound)}"
        if column not in model.reported:
            yield Finding("unexpected-sign", "note", f"{name} was dropped", f"It cannot be checked as {expected}.")
            continue
        position = int(np.searchsorted(model.reported, column))
        estimate, (low, high) = model.coefficients[position], review.inference.intervals(review.options.level)[position]
        if (estimate - bound) * side > 0:
            yield Passed(f"{name} is {expected}, as expected.")
            continue
        doubt = f"Its interval, {number(low)} to {number(high)}, allows either side. " if low < bound < high else ""
        yield Finding(
            "unexpected-sign",
            "warning",
            f"{name} is {number(estimate)}, but was expected {expected}",
            doubt + (_history(review, column, bound, side) if column else ""),
            affects=("coefficients",),
            consequence=1.0 if doubt else 3.0,
        )


def _slope(review: Review, column: int, spans: list[Span]) -> float:
    model = review.model
    columns = np.intersect1d(np.concatenate([[0], *(span.columns for span in spans)]), model.reported)
    return float(Factor.of(model.gram, columns).solve(model.gram[-1])[column])


def _history(review: Review, column: int, bound: float, side: float) -> str:
    own = review.model.layout.span_of[column]
    others, alone = [span for span in review.model.layout.spans if span is not own], _slope(review, column, [own])
    if not others:
        return "No other term is involved."
    if (alone - bound) * side <= 0:
        return f"On its own it is {number(alone)}, so the other terms are not the cause."
    slope, culprit = min(
        ((_slope(review, column, [own, span]), span) for span in others), key=lambda pair: pair[0] * side
    )
    if (slope - bound) * side <= 0:
        return f"On its own it is {number(alone)}; holding {code(culprit.label)} fixed flips it to {number(slope)}."
    return f"On its own it is {number(alone)}. No one term flips it; {code(culprit.label)} moves it most, to {number(slope)}."
