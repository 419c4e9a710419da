"""Fits that the usual statistics do not suit."""

import numpy as np

from ...wording import code, count, names, percent
from ..finding import Finding, Passed
from ..review import Results, Review

_ENOUGH_CLUSTERS = 30
_OUTSIDE_UNIT = 0.01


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
        evidence = f"The residuals are zero up to rounding, so no test applies. Check whether {response} was computed from these columns."
    else:
        if not review.can_judge_residuals:
            evidence = (
                f"With {review.inference.df_resid:.3g} residual degrees of freedom, a flaw in the model would not show."
            )
            yield Finding("few-rows", "note", "Too few rows to check the assumptions", evidence, consequence=1)
        return
    yield Finding(kind, "warning", title, evidence, affects=("intervals",), consequence=100)


def leverage_one(review: Review) -> Results:
    alone = review.analysis.scan.sums.alone
    if alone and review.inference.robust and review.analysis.has_residuals:
        rows = review.analysis.scan.sample
        labels = f" ({names(rows.labels[rows.leverage == 1], 4)})" if len(rows) == review.model.rows else ""
        yield Finding(
            "leverage-one",
            "warning",
            f"{count(alone, 'row')} {'has' if alone == 1 else 'have'} leverage 1",
            f"Such a row{labels} is fitted exactly, as when it is alone in its level, so robust errors cannot see "
            "its variance. The errors of the coefficients that rest on it are too small.",
            affects=("intervals",),
            consequence=1.5,
        )


def few_clusters(review: Review) -> Results:
    clusters = review.model.survey.clusters
    if clusters is None or not review.inference.robust:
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
        consequence=float(np.sqrt(_ENOUGH_CLUSTERS / len(clusters))),
    )


def binary_response(review: Review) -> Results:
    outside, rows = review.analysis.scan.sums.outside_unit, review.model.rows
    if review.binary and review.analysis.has_residuals:
        beyond = f"{outside:,} of its fitted values ({percent(outside / rows)}) lie outside 0 to 1. " if outside else ""
        yield Finding(
            "binary-response",
            "warning" if outside > _OUTSIDE_UNIT * rows else "note",
            f"{code(review.model.formula.response.label)} is only ever 0 or 1",
            f"{beyond}The slopes are average changes in probability, and prediction intervals do not apply. "
            "For the probabilities themselves, use logistic regression.",
            affects=("predictions",),
            consequence=0.8 + 5 * outside / rows,
        )
