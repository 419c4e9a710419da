"""Fits that the usual statistics do not suit."""

import numpy as np

from ...design.levels import level_text
from ...wording import code, count, names, percent
from ..finding import Finding, Passed
from ..review import Results, Review
from .equations import equation

_ENOUGH_CLUSTERS = 30
_OUTSIDE_UNIT = 0.01
_ENOUGH_DIGITS = 6


def no_residuals(review: Review) -> Results:
    model, response = review.model, code(review.model.formula.response.label)
    if not review.inference.variance >= 0:
        kind, title = "no-residual-df", "No residual degrees of freedom are left"
        evidence = (
            f"With {count(len(model.kept), 'coefficient')} for {count(model.rows, 'row')}, any data would be "
            "fitted exactly. There are no standard errors, intervals or tests."
        )
    elif not review.inference.total:
        kind, title = "constant-response", f"{response} does not vary in the rows used"
        evidence = "There is nothing to explain, so R² and the tests are undefined."
    elif model.solution.perfect:
        kind, title = "perfect-fit", "The fit is exact"
        relation = model.solution.basis.to_shifted(model.solution.residual_weights)
        evidence = (
            f"In every row, {equation(model, model.layout.width - 1, relation)}, so no test applies. "
            f"Check whether {response} was computed from the predictors."
        )
    else:
        return
    yield Finding(kind, "warning", title, evidence, consequence=100)


def few_rows(review: Review) -> Results:
    if review.analysis.has_residuals and not review.can_judge_residuals:
        model = review.model
        size = f"{count(len(model.kept), 'coefficient')} for {count(model.rows, 'row')}"
        evidence = f"With {size}, a flaw in the model would not show in its residuals."
        yield Finding("few-rows", "note", "Too few rows to check the assumptions", evidence, consequence=1)


def lost_digits(review: Review) -> Results:
    digits = -np.log10(max(review.model.solution.error, 1e-16))
    if review.analysis.has_residuals and digits < _ENOUGH_DIGITS:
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
    alone, rows = review.analysis.scan.sums.alone, review.analysis.scan.sample
    if not alone or not review.inference.robust or not review.analysis.has_residuals:
        return
    one, subject = alone == 1, "Such a row" if alone == 1 else "Such rows"
    if len(rows) == review.model.rows:
        subject = f"{'Row' if one else 'Rows'} {names(map(level_text, rows.labels[rows.leverage == 1]), 4)}"
    yield Finding(
        "leverage-one",
        "warning",
        f"{count(alone, 'row')} {'has' if one else 'have'} leverage 1",
        f"{subject} {'is' if one else 'are'} fitted exactly, as a row alone in its level is. Robust errors cannot see "
        f"{'its' if one else 'their'} variance, so they are too small for the coefficients that rest on "
        f"{'it' if one else 'them'}.",
        affects=("intervals",),
        cause="leverage of 1",
        consequence=1.5,
    )


def few_clusters(review: Review) -> Results:
    clusters = review.model.survey.clusters
    if clusters is None or not review.inference.robust or not review.analysis.has_residuals:
        return
    if len(clusters) >= _ENOUGH_CLUSTERS:
        yield Passed(f"{count(len(clusters), 'cluster')} are enough for cluster errors.")
        return
    yield Finding(
        "few-clusters",
        "warning",
        f"{code(review.model.request.expressions['cluster'].label)} has only {count(len(clusters), 'cluster')}",
        f"With fewer than about {_ENOUGH_CLUSTERS}, cluster errors tend to be too small, "
        f"although the intervals use t with {count(len(clusters) - 1, 'degree')} of freedom.",
        affects=("intervals",),
        cause="few clusters",
        consequence=float(np.sqrt(_ENOUGH_CLUSTERS / len(clusters))),
    )


def binary_response(review: Review) -> Results:
    outside, rows = review.analysis.scan.sums.outside_unit, review.model.rows
    if not review.binary or not review.analysis.has_residuals:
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
