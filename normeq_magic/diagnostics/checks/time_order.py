"""What puts the rows in order, one row to a time: --time, any column, the row labels, or the rows' own places."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...design.timeline import readings
from ...formula.nodes import Node, column
from ...summaries import Array
from ..context import Context, TableColumn
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Results, Review

_LEAST_RHO = 0.2  # below this, no error is a quarter too small
_LEAST_UNDATED_RHO = 0.3  # rows that only happen to be in some order must show more
DRIFTS_APART = 20  # n·(1 − ρ): residuals of two unrelated walks stay below it 19 times in 20 (Engle and Granger)
_LEAST_WANDERING = 0.7  # in a short series, any ρ would pass such a test
_UNTIED = 0.9  # distinct times for each row: a few repeats do not make a panel
_FEW_UNITS = 4  # more are found as groups
_YEARS = (1500, 2200)
_LEAST_PAIRS = 200  # in a sample, the closest ones count


@dataclass(frozen=True, eq=False)
class Order:
    node: Node | None  # None: the rows as they come
    dated: bool  # it is known to be time
    times: Array  # by rank
    context: Context
    unit: str = ""  # of a panel, within which the times run

    def neighbours(self, ranks: Array) -> tuple[Array, Array]:
        """Positions, among these rows, of each that has one just before it, and of that one."""
        order = np.argsort(self.times[ranks], kind="stable")
        gaps = np.diff(self.times[ranks][order])
        close = np.ones(len(gaps), bool)
        if len(ranks) < self.context.model.rows and len(gaps) > _LEAST_PAIRS:
            close = gaps <= 1.5 * np.partition(gaps, _LEAST_PAIRS)[_LEAST_PAIRS]
        return order[1:][close], order[:-1][close]

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        return self.neighbours(self.context.sample.ranks)

    def correlation(self, values: Array, pairs: tuple[Array, Array] | None = None) -> float:
        """Between neighbours, about zero."""
        later, earlier = pairs or self.pairs
        return float(values[later] @ values[earlier] / (values @ values or 1) * (len(values) - 1) / max(len(later), 1))

    def matters(self, rho: float, pairs: int, tried: int = 1) -> bool:
        by_fitting = -min(self.context.model.solution.dimension, 3) / self.context.model.rows
        large = abs(rho) > _LEAST_RHO if self.dated else rho > _LEAST_UNDATED_RHO
        return bool(large and abs(rho - by_fitting) * np.sqrt(pairs + 1) > -ndtri(FALSE_ALARMS / 2 / tried))


def looks_like_time(each: TableColumn, share: float = 1) -> Literal["time", "counter", ""]:
    """Dates and years are time. Other numbers in even steps may be, or may only count the rows."""
    values = each.ranked
    if len(values) < max(0.9 * len(each.cells), 8) or each.distinct < _UNTIED * len(values):
        return ""
    if each.is_date:
        return "time"
    gaps = np.sort(np.diff(np.unique(values[:1000])))
    if not len(gaps):
        return ""
    steps = gaps / gaps[len(gaps) // 50]
    if np.mean(np.abs(steps - steps.round()) < 0.15) < 0.85 or steps[len(steps) // 2] > 3 / share:
        return ""
    return "time" if are_years(each) else "counter"


def are_years(each: TableColumn) -> bool:
    spelt = (each.ranked[[0, -1]] / scale for scale in (1, 10, 100, 10_000))  # 2024, 20241, 202401 or 20240131
    return any(_YEARS[0] <= first and last <= _YEARS[1] for first, last in spelt)


def _orders(context: Context) -> Iterator[Order]:
    survey = context.model.survey
    own = context.rows.positions + context.runs * len(context.runs) * (context.share < 1)
    yield from _within_few_units(context)
    if survey.time:
        if len(np.unique(readings(context.rows.column(survey.time)))) >= _UNTIED * len(own):
            yield Order(survey.time, True, own, context)
        return
    for each in context.columns:
        kind = "" if each.name in context.model.formula.response.inputs else looks_like_time(each, context.share)
        counts_places = kind == "counter" and not each.modelled and bool((np.diff(each.values) > 0).all())
        if kind and not counts_places:
            times = np.nan_to_num(each.values, nan=each.ranked[-1] + 1)
            yield Order(column(each.name, "number"), kind == "time", times, context)
    yield Order(None, bool(survey.tails), own, context)


def _within_few_units(context: Context) -> Iterator[Order]:
    rows = len(context.sample)
    columns = [each for each in context.columns if each.name not in context.model.formula.response.inputs]
    units = [each for each in columns if each.distinct <= _FEW_UNITS and (each.numbers is None or each.is_whole)]
    for time in columns:
        if time.numbers is None or time.gaps.any() or not max(10, rows / _FEW_UNITS) <= time.distinct < _UNTIED * rows:
            continue
        for unit in units if time.is_date or time.is_whole else ():
            places = unit.coded.codes * 2.0 * rows + np.searchsorted(time.ranked, time.values)
            if len(pd.unique(places)) == rows:
                yield Order(column(time.name, "number"), True, places, context, unit.name)


def strongest_order(context: Context) -> Order | None:
    """The one along which the residuals are most alike, if that matters. A known time comes first."""
    orders = list(_orders(context))
    errors = context.sample.errors
    found = [(order, order.correlation(errors)) for order in orders]
    found = [(order, rho) for order, rho in found if order.matters(rho, len(order.pairs[0]), len(orders))]
    found = [(order, rho) for order, rho in found if order.dated or not _sorted_by_response(order, rho)]
    return max(found, key=lambda entry: (entry[0].dated, round(abs(entry[1]), 6)))[0] if found else None


def has_time(context: Context) -> bool:
    return any(order.dated for order in _orders(context))


def _sorted_by_response(order: Order, rho: float) -> bool:
    """Neighbours then correlate at the share of the response that the fit leaves, whatever the errors are."""
    sample = order.context.sample
    response = sample.response
    later, earlier = order.pairs
    steps = response[later] - response[earlier]
    if min(np.mean(steps > 1e-9 * response.std()), np.mean(steps < -1e-9 * response.std())) > 0.25:
        return False
    within_groups = abs(np.corrcoef(order.times, response)[0, 1]) < 0.5
    if within_groups or np.mean(np.abs(steps) < 1e-9 * response.std()) > 0.5:
        return True
    by_sorting = order.correlation(sample.residuals - _along(sample.residuals, response))
    return bool(by_sorting < max(_LEAST_UNDATED_RHO, rho / 2))


def _along(residuals: Array, response: Array) -> Array:
    powers = np.vander((response - response.mean()) / (response.std() or 1), 4)
    return np.asarray(powers @ np.linalg.lstsq(powers, residuals, rcond=None)[0])


def _sorted_by_predictor(context: Context) -> bool:
    """Neighbours that are alike then show a curve, and not errors that wander."""
    numbers = (each for each in context.columns if each.modelled and each.numbers is not None and each.distinct > 10)
    inputs = context.model.formula.response.inputs
    return any(np.ptp(np.sign(np.diff(each.values))) < 2 for each in numbers if each.name not in inputs)


def wanders(values: Array, steps: Array, limit: float) -> bool:
    """Whether 1 − ρ is below the limit. Taken from the steps between neighbours, it is untouched by the ends."""
    return bool(np.mean(steps**2) < 2 * values.var() * min(limit, 1 - _LEAST_WANDERING))


def still_wander(residuals: Residuals, context: Context) -> bool:
    """Any curve fits a stretch of a random walk. Along a predictor's even grid, smooth errors are only a misfit."""
    rows = context.model.rows
    on_a_grid = any(each.modelled and looks_like_time(each) == "counter" for each in context.columns)
    if residuals.times is None or len(residuals.sample) < rows or (on_a_grid and not has_time(context)):
        return False
    errors = residuals.errors[np.argsort(residuals.times[residuals.sample.ranks])]
    return wanders(errors, np.diff(errors), DRIFTS_APART / rows)


def check(review: Review) -> Results:
    """Finds nothing itself, but lets the checks on curves and columns allow for errors that wander."""
    order = strongest_order(review.context)
    if order and (order.dated or order.node or not _sorted_by_predictor(review.context)):
        yield replace(review.residuals, times=order.times)
