"""Rows that belong together, as one person's or one school's do, and so hold less than their number suggests."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtr

from ...algebra.thin import LEAST_WIDTH
from ...formula.groupings import several
from ...formula.nodes import Node, column
from ...summaries import Array
from ...wording import code, count, goes, number
from ..context import Context, TableColumn
from ..finding import Finding, Passed, Remedy
from ..orders import are_years, looks_like_time
from ..review import FALSE_ALARMS, Results, Review
from ..sample import midranks

TOO_SMALL = 1.25  # honest errors over the fit's own: a 95% interval then covers 88%
_BEYOND_SPREAD = 1.15  # cluster errors over robust ones, so that unequal spread alone is not the cause
_LEAST_GROUPS = 8  # fewer are the levels of a predictor, unless they are as even as a design makes them
_LEAST_EVEN_GROUPS = 5
_LEAST_OWN_GROUPS = 20  # for the values of a numeric predictor, where fewer would show only a lack of fit
_MANY_GROUPS = 50  # from here, plain cluster errors need no correction
_QUICK_CR2 = 1e6  # groups × columns²: beyond this, trying it would take longer than the report
_AN_AMOUNT = 0.3  # rank correlation with the response, which a label seldom has
_STANDS_FOR_A_GROUP = 0.2  # the correlation at which an amount, such as a school's mean, must be naming its group
_PLAIN_TO_SEE = 0.4  # the correlation from which harm to the intercept alone is worth a warning
_LEAST_AMONG_FEW = 0.1  # correlation; below it, a few levels are only a predictor that the model lacks
_LEAST_SERIAL = 0.25
_MOST_GAPS = 0.3  # of the rows, which the fix would lose


class _Grouping(NamedTuple):
    column: TableColumn
    members: Array
    errors: Array  # of the quoted coefficients, clustered by it
    widening: Array  # those over the fit's own, where the groups are the cause
    correlation: float
    serial: bool  # the correlation is between neighbours within a group, and not between any two rows

    @property
    def merit(self) -> float:
        """A few groups give a large ratio by chance."""
        groups = self.column.distinct
        return float(self.widening.max() * groups / (groups + 3) * (0.8 if self.column.modelled else 1))


def check(review: Review) -> Results:
    context = review.context
    candidates = [each for each in context.columns if _could_group(each, context) and len(context.quoted)]
    found = [grouping for each in candidates if (grouping := _judged(review, each, FALSE_ALARMS / len(candidates)))]
    if review.model.survey.cluster:
        yield replace(review.residuals, groups=context.clusters)
    if not found:
        yield Passed("No column groups the rows so that the errors come out too small.")
        return
    least = 0.87 * max(grouping.merit for grouping in found)  # among near equals, the tightest is the real one
    worst = max((grouping for grouping in found if grouping.merit >= least), key=lambda each: each.correlation)
    yield _finding(review, worst)
    yield replace(review.residuals, groups=worst.members)


def _is_factor(each: TableColumn, context: Context) -> bool:
    model = context.model
    nodes = (*model.survey.levels, *model.formula.absorbed, model.request.expressions.get("panel"))
    return any(each.name in node.inputs for node in nodes if node)


def _could_group(each: TableColumn, context: Context) -> bool:
    rows = len(each.cells)
    formula = context.model.formula
    is_factor = _is_factor(each, context)
    least = _LEAST_OWN_GROUPS if each.modelled and not is_factor else _LEAST_EVEN_GROUPS
    repeats = np.count_nonzero(~each.gaps) - each.distinct
    if each.name in formula.response.inputs or each.distinct < least or each.gaps.mean() > _MOST_GAPS:
        return False
    if repeats < max(8, 0.25 * rows * min(3 * context.share, 1)):  # a sample breaks most small groups up
        return False
    sizes = each.coded.label_counts()
    return each.distinct >= _LEAST_GROUPS or bool(sizes.max() <= 1.2 * sizes.min())


def _judged(review: Review, each: TableColumn, chance: float) -> _Grouping | None:
    context = review.context
    codes = each.coded.codes
    members = np.where(codes < 0, each.distinct + np.arange(len(codes)), codes)
    errors = context.sample.errors
    z = np.clip(errors / errors.std(), -3, 3)
    correlation, pvalue = _agreement(z, members)
    if pvalue < chance:
        ragged, pvalue = _agreement(_without_curves(z, each, context), members)
        if not _is_a_label(each, context, correlation, ragged):
            return None
    serial = pvalue >= chance and _is_factor(each, context)
    if (pvalue >= chance and not serial) or _follows_time(review, members):
        return None
    clustered, robust = _variances(context, members)
    own = review.inference.errors[context.quoted]
    widening = np.where(clustered > _BEYOND_SPREAD**2 * robust, np.nan_to_num(np.sqrt(clustered) / own), 0)
    plain_to_see = correlation > _PLAIN_TO_SEE and not _cycles(review, members)
    if not plain_to_see or (widening[context.slopes] > TOO_SMALL).any():
        widening *= context.slopes
    if not widening.max(initial=0) > TOO_SMALL:
        return None
    if serial:  # its own levels have taken out what a group's rows share, but not what neighbours do
        correlation, pvalue = _within_units(z, members, context)
    least = _LEAST_SERIAL if serial else _LEAST_AMONG_FEW * (each.distinct < _LEAST_OWN_GROUPS)
    clear = pvalue < chance and correlation > least
    return _Grouping(each, members, np.sqrt(clustered), widening, correlation, serial) if clear else None


def _is_a_label(each: TableColumn, context: Context, correlation: float, ragged: float) -> bool:
    """Rows that only tie on a measurement are no group. Its effect is mostly smooth, and its ties are uneven."""
    if each.numbers is None or each.is_date or (are_years(each) and not each.modelled):
        return True
    sizes = each.coded.label_counts()
    follows = context.follows_response(each)
    one_pile = sizes.max() > 0.21 * len(each.cells) and np.mean(sizes == 1) > 0.3  # as of zeros among amounts
    even = sizes.max() <= 3 * sizes.min()
    if one_pile or follows > (0.95 if even else 0.6):  # or a rating, whose middle values are the commonest
        return False
    tied_throughout = np.mean(sizes == 1) < 0.1 / context.share
    if each.is_whole and not each.modelled:
        share = 0.5 if follows > 0.7 else min(len(sizes) / 60, 0.5)  # a curve through a few groups takes much by chance
        return bool(ragged > share * correlation and (tied_throughout or follows < _AN_AMOUNT))
    regular = even or len(sizes) >= 30
    return bool(ragged > max(0.75 * correlation, _STANDS_FOR_A_GROUP) and tied_throughout and regular)


def _agreement(z: Array, members: Array) -> tuple[float, float]:
    """The correlation of two rows of one group, and the p-value of the analysis of variance."""
    sizes = np.bincount(members)
    groups = np.count_nonzero(sizes)
    centred = z - z.mean()
    between = np.sum(np.bincount(members, centred) ** 2 / np.maximum(sizes, 1))
    ratio = between / (groups - 1) / max(centred @ centred - between, 1e-12) * (len(z) - groups)
    usual = (len(z) - sizes @ sizes / len(z)) / (groups - 1)
    return float((ratio - 1) / (ratio - 1 + usual)), float(fdtrc(groups - 1, len(z) - groups, ratio))


def _without_curves(z: Array, each: TableColumn, context: Context) -> Array:
    """A measurement that the model lacks has a smooth effect, as a missing curve has. An identifier's is ragged."""
    along = []
    if each.numbers is not None:
        ranks = midranks(np.nan_to_num(each.numbers)) if each.gaps.any() else each.midranks
        along.append((ranks, min(each.distinct // 5, 6)))
    if context.distinct_fitted > each.distinct:
        along.append((context.fitted_ranks, 3))
    curves = [np.ones((len(z), 1))]
    for ranks, degree in along:
        curves.append(np.polynomial.legendre.legvander(2 * ranks / len(z) - 1, degree)[:, 1:])
    design = np.hstack(curves)
    return np.asarray(z - design @ np.linalg.lstsq(design.T @ design, z @ design, rcond=None)[0])


def _follows_time(review: Review, members: Array) -> bool:
    """Whether the groups are only stretches of one series, such as its years."""
    if (times := review.residuals.times) is None:
        return False
    dated = review.model.survey.time or any(looks_like_time(each) == "time" for each in review.context.columns)
    return bool(dated and np.count_nonzero(np.diff(members[np.argsort(times)])) < 1.2 * len(np.unique(members)))


def _cycles(review: Review, members: Array) -> bool:
    """Whether the groups come round in a series, as its months do."""
    times = review.residuals.times
    return times is not None and bool(np.mean(np.diff(members[np.argsort(times)]) != 0) > 0.5)


def _variances(context: Context, members: Array) -> tuple[Array, Array]:
    """Of the quoted coefficients on all the rows: clustered, and robust only.

    A sample holds a pair of rows from different runs less often than a row, so such pairs count for more, but only
    where their sum stands clear of its noise.
    """
    pulls = context.pulls

    def squared_sums(values: Array, groups: Array) -> Array:
        return np.array([np.sum(np.bincount(groups, row) ** 2) for row in values])

    groups = len(np.unique(members))
    total = squared_sums(pulls, members) * groups / (groups - 1)
    if context.share < 1:
        apart = total - squared_sums(pulls, pd.factorize(members * len(members) + context.runs)[0])
        noise = np.sqrt(2 * np.maximum(squared_sums(pulls**2, members) - np.sum(pulls**4, axis=1), 0))
        total += np.where(apart > 3 * noise, apart * (1 / context.share - 1), 0)
    return total / context.share, np.sum(pulls**2, axis=1) / context.share


def _within_units(z: Array, members: Array, context: Context) -> tuple[float, float]:
    """The largest correlation of neighbours within the groups, along the rows or any column that orders them."""
    found = []
    for times in _orders_within(members, context):
        order = np.lexsort([times, members])
        together = np.diff(members[order]) == 0
        rho = float(z[order][1:] @ (z[order][:-1] * together) / (np.var(z) * together.sum()))
        found.append((rho, float(ndtr(-rho * np.sqrt(together.sum())))))
    rho, pvalue = max(found)
    return rho, pvalue * len(found)


def _orders_within(members: Array, context: Context) -> Iterator[Array]:
    yield np.arange(len(members))
    for each in context.columns:
        shared = each.numbers is not None and 2 < each.distinct < len(members) / 2 and not each.gaps.any()
        if shared and each.name not in context.model.formula.response.inputs:
            pairs = members * each.distinct + each.coded.codes
            yield from [each.values] * (len(pd.unique(pairs)) > 0.95 * len(pairs))


def _finding(review: Review, worst: _Grouping) -> Finding:
    name = code(worst.column.name)
    quoted = review.context.quoted
    position = quoted[worst.widening.argmax()]
    coefficient = code(review.model.names[position])
    ratio = float(worst.widening.max())
    remedies = _remedies(review, worst, position)
    pairs = f"Neighbours within one {name}" if worst.serial else f"Two rows with the same {name}"
    groups = "" if review.context.share < 1 else f" ({count(worst.column.distinct, 'group')})"
    return Finding(
        "autocorrelation" if worst.serial else "grouped-rows",
        "note" if review.model.survey.cluster and not remedies else "warning",
        f"Residuals {'follow one another' if worst.serial else 'agree'} within {name}",
        f"{pairs}{groups} correlate at {worst.correlation:.2f}, so the rows hold less than their number suggests. "
        f"The error of {coefficient} should be about {number(ratio, 2)} times as large.",
        remedies=remedies,
        affects=("intervals",),
        cause="autocorrelation" if worst.serial else "grouped rows",
        consequence=2 + min(ratio, 4),
    )


def _remedies(review: Review, worst: _Grouping, position: int) -> tuple[Remedy, ...]:
    """Clusters that cross the new groups stay: each way can harm another coefficient, so swapping would never end."""
    model = review.model
    name = model.names[position]
    group = column(worst.column.name, "raw")
    crossed = [levels.node for levels in model.survey.ways if _cross(review.context.rows.places(levels), worst.members)]
    cluster = several(tuple(dict.fromkeys([*crossed, group]))) if crossed else group
    few = worst.column.distinct < _MANY_GROUPS
    size = worst.column.distinct * (model.solution.dimension * (1 + (model.survey.selection.weights is not None))) ** 2
    kinds = ["CR2"] * (few and size < _QUICK_CR2) + ["classical"]
    tried = next(filter(None, (review.trials.attempt(cluster=cluster, cov=kind, lags=None) for kind in kinds)), None)
    if tried is None or name not in tried.estimates:
        return ()
    before = review.inference.errors[position]
    if review.trials.sampled:  # a sample's clusters are smaller, so its errors would promise too little
        change = f"goes from {number(before)} to about {number(before * worst.widening.max(), 2)}"
    else:
        change = goes(before, tried.by_name(tried.inference.errors)[name])
    clustered = Remedy(f"With errors clustered by {code(cluster.label)}, that of {code(name)} {change}.", tried.cell)
    errors = {} if crossed else {"cluster": group, "cov": tried.model.request.options.cov, "lags": None}
    absorbed = () if worst.column.modelled else _absorbed(review, group, name, errors)
    return (*absorbed, clustered) if crossed and few else (clustered, *absorbed)


def _cross(clusters: Array, members: Array) -> bool:
    return len(pd.unique(clusters * (members.max() + 1) + members)) > len(pd.unique(clusters))


def _absorbed(review: Review, group: Node, name: str, errors: dict[str, Any]) -> tuple[Remedy, ...]:
    """Offered where every slope can still be estimated."""
    base = review.trials.base
    model = base.model
    if any(span.sparse and span.size >= LEAST_WIDTH for span in model.layout.spans):
        return ()  # absorbing fills in a long factor's columns, and the trial would cost a thousand fits
    formula = replace(model.formula, absorbed=(*model.formula.absorbed, group), intercept=True)
    tried = review.trials.attempt(formula, **errors)
    if tried is None or name not in tried.estimates or len(tried.model.slopes) < len(model.slopes):
        return ()
    change = goes(base.estimates[name], tried.estimates[name])
    outcome = f"Absorbing {code(group.label)} compares only rows that share it, and {code(name)} {change}."
    return (review.trials.remedy(outcome, tried),)
