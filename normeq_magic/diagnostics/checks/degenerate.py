"""Fits that the usual statistics do not suit."""

import numpy as np

from ...design.levels import level_text
from ...model.fitted import Model
from ...wording import code, count, names, percent
from ..finding import Finding
from ..review import Results, Review
from .equations import equation

_OUTSIDE_UNIT = 0.01  # of the rows: more are no accident of the ends
_ENOUGH_DIGITS = 6  # more than any table shows


def no_residuals(review: Review) -> Results:
    model = review.model
    response = code(review.model.formula.response.label)
    if not model.solution.variance >= 0:
        kind = "no-residual-df"
        title = "No residual degrees of freedom are left"
        evidence = (
            f"With {size_of(model)}, any data would be "
            "fitted exactly. There are no standard errors, intervals or tests."
        )
    elif not review.inference.total and model.supports("leave-one-out"):  # a resistant fit may keep one value only
        kind = "constant-response"
        title = f"{response} does not vary in the rows used"
        evidence = "There is nothing to explain, so R² and the tests are undefined."
    elif model.solution.perfect:
        kind = "perfect-fit"
        title = "The fit is exact"
        relation = model.solution.to_original(model.solution.residual_weights)
        evidence = (
            f"In every row, {equation(model, model.layout.width - 1, relation)}, so no test applies. "
            f"Check whether {response} was computed from the predictors."
        )
    else:
        return
    yield Finding(kind, "warning", title, evidence, consequence=100)


def size_of(model: Model) -> str:
    absorbed = model.solution.absorbed + bool(model.formula.absorbed)
    effects = f" and {count(absorbed, 'effect')}" * bool(absorbed)
    return f"{count(len(model.kept) - bool(absorbed), 'coefficient')}{effects} for {count(model.rows, 'row')}"


def few_rows(review: Review) -> Results:
    if not review.can_judge_residuals:
        evidence = f"With {size_of(review.model)}, a flaw in the model would not show in its residuals."
        yield Finding("few-rows", "note", "Too few rows to check the assumptions", evidence, consequence=1)


def lost_digits(review: Review) -> Results:
    digits = -np.log10(max(review.model.solution.error, 1e-16))
    if digits < _ENOUGH_DIGITS:
        yield Finding(
            "lost-digits",
            "warning",
            f"Only about {count(max(int(digits), 0), 'digit')} of the coefficients can be trusted",
            "The columns are too nearly alike for float64, as high powers of a narrow range are. "
            f"Use {code('poly(x, k)')}, or subtract an origin first.",
            affects=("coefficients", "intervals"),
            cause="lost digits",
            consequence=float(2 * (_ENOUGH_DIGITS - digits)),
        )


def leverage_one(review: Review) -> Results:
    alone = review.analysis.scan.tally.alone
    rows = review.analysis.scan.sample
    if not alone or review.model.covariance.middle is None:
        return
    if review.model.formula.absorbed and not _bear_on_slopes(review):
        return
    one = alone == 1
    subject = "Such a row" if alone == 1 else "Such rows"
    if len(rows) == review.model.rows:
        subject = f"{'Row' if one else 'Rows'} {names(map(level_text, rows.labels[rows.leverage == 1]), 4)}"
    title = f"{count(alone, 'row')} {'has' if one else 'have'} leverage 1"
    evidence = (
        f"{subject} {'is' if one else 'are'} fitted exactly, as a row alone in its level is. "
        f"Robust errors cannot see {'its' if one else 'their'} variance"
    )
    if review.model.covariance.sees_lone_rows:
        yield Finding("leverage-one", "note", title, f"{evidence}, so the pooled one stands in.")
        return
    evidence += f", so they are too small for the coefficients that rest on {'it' if one else 'them'}."
    yield Finding(
        "leverage-one", "warning", title, evidence, affects=("intervals",), cause="leverage of 1", consequence=1.5
    )


def _bear_on_slopes(review: Review) -> bool:
    """The one row that links two sets of groups has leverage 1, and sets only an effect."""
    parts = np.abs(review.context.parts)
    return bool((parts[:, review.context.sample.leverage == 1] > 1e-6 * parts.max(axis=1, keepdims=True)).any())


def binary_response(review: Review) -> Results:
    outside = review.analysis.scan.tally.outside_unit
    rows = review.model.rows
    if not review.analysis.binary:
        return
    beyond = f"The fit puts {count(outside, 'row')} ({percent(outside / rows)}) outside 0 to 1. " if outside else ""
    yield Finding(
        "binary-response",
        "warning" if outside > _OUTSIDE_UNIT * rows else "note",
        f"{code(review.model.formula.response.label)} is only ever 0 or 1",
        f"{beyond}The slopes are average changes in probability, and prediction intervals do not apply. "
        "For the probabilities themselves, use logistic regression.",
        affects=("predictions",),
        cause="a 0/1 response",
        consequence=0.8 + 5 * outside / rows,
    )
