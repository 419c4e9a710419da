"""Residuals that follow one another in time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...errors import NormeqError
from ...formula.nodes import Node, column
from ...sources.columns import as_series, kind_of
from ...sources.memory import InMemory
from ...wording import code, goes
from ..analysis import Analysis
from ..excerpt import other_columns
from ..finding import Finding, Passed, Remedy
from ..review import FALSE_ALARMS, Results, Review

_LEAST_RHO = 0.2


def check(review: Review) -> Results:
    timeline = review.model.survey.timeline
    if timeline and timeline.ties:
        return
    rho = review.analysis.scan.tests.lag_one
    ordered = timeline is not None or review.model.survey.tails
    if not _matters(review.analysis, rho):
        if ordered:
            yield Passed(f"Residuals do not follow one another in time (ρ = {round(rho, 2) + 0:.2f}).")
        return
    if _explained_already(review):
        return
    time = review.model.survey.time or _sorted_dates(review)
    if time is None and not ordered:
        return
    handled = bool(review.model.covariance.allows_for & {"neighbours", "groups"})
    along = "from row to row" if time is None else f"along {code(time.label)}"
    remaining = ", even after the GLS transform" * (not review.model.supports("independent rows"))
    if handled:
        effect = "The robust errors allow for it, as far as they reach."
    elif not review.model.supports("standard errors"):
        effect = "The rows hold less than their number suggests."
    else:
        effect = f"Standard errors that assume independence tend to be too {'small' if rho > 0 else 'large'}."
    yield Finding(
        "autocorrelation",
        "note" if handled else "warning",
        "Residuals follow one another in time" if rho > 0 else "Residuals alternate in time",
        f"Neighbours {along} correlate at ρ = {rho:.2f}{remaining}. {effect}",
        remedies=() if handled else tuple(_remedies(review, {} if time is None else {"time": time})),
        affects=() if handled else ("intervals",),
        cause="autocorrelation",
        consequence=float(np.sqrt((1 + abs(rho)) / max(1 - abs(rho), 0.01))),
    )


def _matters(analysis: Analysis, rho: float) -> bool:
    rows = analysis.model.rows
    by_fitting = -min(analysis.model.solution.dimension, 3) / rows  # the mean and any trend make it negative
    return bool(abs(rho) > _LEAST_RHO and abs(rho - by_fitting) * np.sqrt(rows) > -ndtri(FALSE_ALARMS / 2))


def _explained_already(review: Review) -> bool:
    """A curved trend makes neighbours alike too."""
    errors = review.residuals.errors
    if not review.raised("curvature") or len(errors) < review.model.rows:
        return False
    return not _matters(review.analysis, errors[1:] @ errors[:-1] / (errors @ errors))


def possible_dates(analysis: Analysis) -> list[str]:
    """Columns that start with ISO dates in order."""
    source = analysis.training.snapshot
    found = []
    for name in other_columns(analysis.training):
        with suppress(NormeqError):
            cells = source.select([name]).head()[name]
            written = [] if kind_of(cells) == "number" else list(map(str, as_series(cells[:8])))
            if written and re.match(r"\d{4}-\d\d", written[0]) and written == sorted(set(written)):
                found.append(name)
    return found[:3]


def _possible_times(analysis: Analysis) -> Iterator[Node]:
    model = analysis.model
    source = analysis.training.snapshot
    dated = [node.value for node, kind in model.survey.kinds.items() if kind == "date"]
    yield from (column(name, "number") for name in dict.fromkeys([*dated, *possible_dates(analysis)]))
    dated_index = isinstance(source.head().labels, pd.DatetimeIndex | pd.PeriodIndex)
    if dated_index and "index" not in source.names:
        yield column("index", "number")


def _sorted_dates(review: Review) -> Node | None:
    """Dates that the rows already follow, one row to a date."""
    for node in _possible_times(review.trials.base):
        tried = review.trials.attempt(time=node)
        if tried is None or tried.model.survey.timeline is None or tried.model.survey.timeline.ties:
            continue
        source = tried.data.source
        if not isinstance(source, InMemory) or source.order is None:
            return node
    return None


def _remedies(review: Review, time: dict[str, Any]) -> Iterator[Remedy]:
    trials = review.trials
    tried = trials.attempt(ar1="auto", **time)
    if tried and tried.model.has_residuals and not _matters(tried, rho := tried.scan.tests.lag_one):
        changes = [f"ρ falls to {round(rho, 2) + 0:.2f}", *_error_change(trials.base, tried)]
        yield trials.remedy(f"With AR(1) errors, {' and '.join(changes)}.", tried.cell)
    if tried := trials.attempt(cov="HAC", **time):
        changes = ["the estimates stay", *_error_change(trials.base, tried)]
        yield trials.remedy(f"With Newey–West errors, {' and '.join(changes)}.", tried.cell)


def _error_change(base: Analysis, tried: Analysis) -> list[str]:
    """A phrase for the slope whose error grows most, if there are errors to compare."""
    model = base.model
    if not model.supports("standard errors") or tried.model.names != model.names:
        return []
    before, after = (fit.inference.errors for fit in (base, tried))
    position = int(np.where(model.reported > 0, np.nan_to_num(after / before), -1).argmax())
    return [f"the error of {code(model.names[position])} {goes(before[position], after[position])}"]
