"""Residuals that follow one another in time, and series that only seem related because both wander."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...formula.nodes import column, differenced
from ...sources.raw_rows import INDEX
from ...summaries import Array
from ...wording import code, goes, p_phrase
from ..analysis import Analysis
from ..finding import Aspect, Finding, Passed, Remedy
from ..orders import Order, looks_like_time
from ..review import Results, Review
from .groups import TOO_SMALL
from .time_order import DRIFTS_APART, has_time, matters, strongest_order, wanders

_WANDERS = 14  # n·(1 − ρ): a random walk stays below this 19 times in 20 (Dickey and Fuller)
_GLARING = 0.5  # a Durbin–Watson of 1: no interval is vouched for beside it
_ROWS_PER_LAG = 8  # with more lags, Newey–West errors are themselves too small


def check(review: Review) -> Results:
    order = strongest_order(review)
    if order is None:
        if has_time(review):
            yield Passed("Residuals do not follow one another in time.")
        return
    rho = order.rho
    if review.raised("autocorrelation") or (review.raised("grouped-rows") and _within_groups(review, order)):
        return
    if _explained_already(review, order):
        return
    memory = _memory(review, order)
    if not order.dated and (blocks := _blocks(review, order, memory)) is not None:
        yield from blocks
        return
    wandering = _wandering(review, order)
    cured = not wandering and _cures(review, order, memory)
    along = "from row to row" if order.node is None else f"along {code(order.node.label)}"
    along += f" within {code(order.unit)}" * bool(order.unit)
    remaining = ", even after the GLS transform" * (not review.model.supports("independent rows"))
    pairs = f"Neighbours {along}" if order.dated else "Neighbours"
    evidence = f"{pairs} correlate at ρ = {rho:.2f}{remaining}. {_effect(review, rho, cured)}"
    title = f"Residuals {'follow one another' if rho > 0 else 'alternate'} {'in time' if order.dated else along}"
    affects: tuple[Aspect, ...] = () if cured else ("intervals",)
    if wandering:
        title = f"{code(review.model.formula.response.label)} and {code(wandering)} both wander"
        evidence = f"Unrelated series that drift often seem related, so the slope may be spurious. {evidence}"
        affects = ("coefficients", "predictions")
    remedies = () if cured or order.unit else _remedies(review, order, None if wandering else memory)
    yield Finding(
        "trending" if wandering else "autocorrelation",
        "note" if cured else "warning",
        title,
        evidence,
        remedies=(*(_differenced(review, order) if wandering else ()), *remedies),
        affects=affects,
        cause="series that wander" if wandering else "autocorrelation",
        consequence=float(np.sqrt((1 + abs(rho)) / max(1 - abs(rho), 0.01))),
    )


def _effect(review: Review, rho: float, cured: bool) -> str:
    if cured:
        return "The robust errors allow for it."
    if not review.model.supports("standard errors"):
        return "The rows hold less than their number suggests."
    if review.model.covariance.allows_for & {"neighbours", "groups"}:
        return "The robust errors do not reach far enough to allow for it."
    return f"Standard errors that assume independence {'tend to be too small' if rho > 0 else 'can be far off'}."


def _within_groups(review: Review, order: Order) -> bool:
    """Whether the rows only come group by group."""
    members = review.residuals.groups
    later, earlier = order.pairs
    return not order.dated and members is not None and bool(np.mean(members[later] == members[earlier]) > 0.25)


def _explained_already(review: Review, order: Order) -> bool:
    """A curve, a block of outliers or a missing column makes neighbours alike too."""
    left = review.residuals
    if not review.raised("curvature", "influence", "reversal", "better-as-factor"):
        return False
    pairs = order.neighbours(left.sample.ranks)
    return not matters(order, order.correlation(left.errors, pairs), len(pairs[0]))


def _memory(review: Review, order: Order) -> float:
    """How alike neighbours' pulls on a coefficient are, at most: that of the errors times that of its column."""
    parts = review.context.parts[review.context.slopes]
    return max((order.rho * order.correlation(part) for part in parts), default=order.rho)


def _blocks(review: Review, order: Order, memory: float) -> list[Finding] | None:
    """What there is to say where rows with no known time are sorted by a column, or harm no slope; else None."""
    context = review.context
    later, earlier = order.pairs
    errors = context.sample.errors.copy()
    sorted_by = []
    for each in context.unused:
        ties = each.distinct <= len(errors) / 4
        if ties and np.count_nonzero(each.coded.codes[later] != each.coded.codes[earlier]) < 2 * each.distinct:
            members = each.coded.codes + 1
            errors -= (np.bincount(members, errors) / np.maximum(np.bincount(members), 1))[members]
            sorted_by.append(each.name)
    explained = bool(sorted_by) and not matters(order, order.correlation(errors), len(later))
    if order.rho < _GLARING:
        return [] if explained or (1 + memory) / (1 - memory) < TOO_SMALL**2 else None
    if not explained:
        return None
    if review.model.survey.cluster and _cures(review, order, memory):
        return []
    evidence = f"The rows are sorted by {code(sorted_by[0])}, which the model lacks, and the residuals differ by it."
    title = "Neighbouring residuals are alike"
    return [Finding("autocorrelation", "note", title, evidence, affects=("intervals",), cause="a missing column")]


def _wandering(review: Review, order: Order) -> str:
    """A predictor that wanders as the response does, without the two keeping together."""
    context = review.context
    sample = context.sample
    later, earlier = order.pairs

    def drifts(values: Array, limit: float) -> bool:
        return wanders(values, values[later] - values[earlier], limit / context.model.rows)

    if not (drifts(sample.errors, DRIFTS_APART) and drifts(sample.response, _WANDERS)):
        return ""
    clocks = {each.name for each in context.columns if looks_like_time(each, context.share)}
    for node, values in sample.variables.items():
        varied = node not in context.model.survey.levels and len(np.unique(values)) > len(values) / 4
        if varied and not node.inputs & clocks and drifts(values, _WANDERS):
            return node.label
    return ""


def _reach_needed(memory: float) -> float:
    """The Bartlett window that misses so little of an AR(1) sum that the errors are not too small."""
    missed = 1 - 1 / TOO_SMALL**2
    return 2 * memory / (1 - memory**2) / missed if 0 < memory < 1 else 0 if memory <= 0 else np.inf


def _cures(review: Review, order: Order, memory: float) -> bool:
    covariance = review.model.covariance
    if "neighbours" in covariance.allows_for:
        in_order = order.node is None or order.node == review.model.survey.time or (np.diff(order.times) > 0).all()
        return bool(in_order) and getattr(covariance, "lags", 0) + 1 >= _reach_needed(memory)
    members = review.residuals.groups
    if "groups" not in covariance.allows_for or members is None:
        return False
    later, earlier = order.pairs
    apart = members[later] != members[earlier]
    across = order.correlation(review.context.sample.errors, (later[apart], earlier[apart]))
    return bool(1 / max(apart.mean(), 1e-9) >= _reach_needed(memory) or (apart.sum() > 30 and across < 0.2))


def _differenced(review: Review, order: Order) -> Iterator[Remedy]:
    """Changes on changes. A trend becomes the intercept, and factors stay as they are."""
    formula = review.model.formula
    time = order.node or column(INDEX, "number")
    spans = review.model.layout.spans
    if not all(span.is_number or (span.sparse and len(span.term) == 1) for span in spans):
        return
    formula = formula.without([span.term for span in spans if span.is_number and span.inputs == time.inputs])
    numbers = {span.term[0]: differenced(span.term[0]) for span in spans if span.is_number}
    formula = replace(formula.replacing(numbers), response=differenced(formula.response))
    unit = {"panel": column(order.unit, "raw")} if order.unit else {}
    tried = review.trials.attempt(formula, time=time, ar1=None, **unit)
    if tried is None or tried.model.rows <= review.trials.base.model.rows / 2:
        return
    before, after = review.analysis.estimates, tried.estimates
    for node, difference in numbers.items():
        if node.label in before and difference.label in after:
            pvalue = tried.by_name(tried.inference.pvalues)[difference.label]
            change = f"{goes(before[node.label], after[difference.label])} ({p_phrase(pvalue)})"
            yield review.trials.remedy(f"In differences, the slope of {code(node.label)} {change}.", tried)
            return


def _remedies(review: Review, order: Order, memory: float | None) -> Iterator[Remedy]:
    trials = review.trials
    changes: dict[str, Any] = {"time": order.node} if order.node and not review.model.survey.time else {}
    tried = trials.attempt(ar1="auto", **changes)
    if tried and tried.model.has_residuals and not matters(order, rho := tried.scan.tests.lag_one, tried.model.rows):
        effects = [f"neighbours correlate at {round(rho, 2) + 0:.2f}", *_error_change(trials.base, tried)]
        yield trials.remedy(f"With AR(1) errors, {' and '.join(effects)}.", tried)
    if memory is None or (lags := int(1.5 * _reach_needed(min(memory, 0.999)))) > review.model.rows / _ROWS_PER_LAG:
        return
    tried = trials.attempt(cov="HAC", cluster=None, **changes)
    if tried is None or trials.sampled or getattr(tried.model.covariance, "lags", 0) < lags:
        tried = trials.attempt(cov="HAC", cluster=None, lags=lags, **changes) if 0 < lags <= 10_000 else tried
    if tried:
        effects = ["the estimates stay", *_error_change(trials.base, tried)]
        yield trials.remedy(f"With Newey–West errors, {' and '.join(effects)}.", tried)


def _error_change(base: Analysis, tried: Analysis) -> list[str]:
    """A phrase for the slope whose error grows most, if there are errors to compare."""
    model = base.model
    if not model.supports("standard errors") or tried.model.names != model.names:
        return []
    before, after = (fit.inference.errors for fit in (base, tried))
    position = int(np.where(model.reported > 0, np.nan_to_num(after / before), -1).argmax())
    return [f"the error of {code(model.names[position])} {goes(before[position], after[position])}"]
