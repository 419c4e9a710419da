"""What puts the rows in order, one row to a time: --time, any column, the row labels, or the rows' own places."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..design.timeline import readings
from ..formula.nodes import Node, column
from ..summaries import Array
from .context import Context, TableColumn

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

    @cached_property
    def rho(self) -> float:
        """That of the fit's own errors."""
        return self.correlation(self.context.sample.errors)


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


def orders_in(context: Context) -> Iterator[Order]:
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
