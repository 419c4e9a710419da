"""Residuals that follow one another in time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...formula.nodes import Node, column
from ...model.estimation import Model
from ...model.inference import Inference
from ...sources.memory import InMemory
from ...wording import code, goes
from ..analysis import Analysis
from ..finding import Finding, Passed, Remedy
from ..review import FALSE_ALARMS, Results, Review

_LEAST_RHO = 0.2


def check(review: Review) -> Results:
    options, timeline = review.options, review.model.survey.timeline
    if not review.can_judge_residuals or (timeline and timeline.ties):
        return
    rho, ordered = _lag_one(review.analysis), timeline is not None or options.serial
    if not _matters(review.analysis, rho):
        if ordered:
            yield Passed(f"Residuals do not follow one another in time (ρ = {round(rho, 2) + 0:.2f}).")
        return
    if _explained_already(review):
        return
    time = review.model.survey.time or _sorted_dates(review)
    if time is None and not ordered:
        return
    handled = options.cov == "HAC" or options.cluster is not None
    along = "from row to row" if time is None else f"along {code(time.label)}"
    remaining = ", even after the GLS transform" if options.generalised else ""
    if handled:
        effect = "The robust errors allow for it, as far as they reach."
    elif review.model.penalised:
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


def _lag_one(analysis: Analysis) -> float:
    sums = analysis.scan.sums
    return float(sums.neighbours.products / sums.powers[1])


def _matters(analysis: Analysis, rho: float) -> bool:
    rows = analysis.model.rows
    by_fitting = -min(analysis.inference.dimension, 3) / rows  # the mean and any trend make it negative
    return bool(abs(rho) > _LEAST_RHO and abs(rho - by_fitting) * np.sqrt(rows) > -ndtri(FALSE_ALARMS / 2))


def _explained_already(review: Review) -> bool:
    """A curved trend makes neighbours alike too."""
    errors = review.residuals.errors
    if not review.raised("curvature") or len(errors) < review.model.rows:
        return False
    return not _matters(review.analysis, errors[1:] @ errors[:-1] / (errors @ errors))


def _possible_times(model: Model) -> Iterator[Node]:
    source = model.snapshot
    dated = [node.value for node, kind in model.survey.kinds.items() if kind == "date"]
    yield from (column(name, "number") for name in dict.fromkeys([*dated, *source.possible_dates()]))
    dated_index = isinstance(source.head().labels, pd.DatetimeIndex | pd.PeriodIndex)
    if dated_index and "index" not in source.names:
        yield column("index", "number")


def _sorted_dates(review: Review) -> Node | None:
    """Dates that the rows already follow, one row to a date."""
    for node in _possible_times(review.model):
        tried = review.attempt(time=node)
        if tried is None or tried.survey.timeline is None or tried.survey.timeline.ties:
            continue
        source = tried.data.source
        if not isinstance(source, InMemory) or source.order is None:
            return node
    return None


def _remedies(review: Review, time: dict[str, Any]) -> Iterator[Remedy]:
    if review.options.ar1 != "auto" and (tried := review.attempt(ar1="auto", **time)):
        after = Analysis(tried)
        if after.has_residuals and not _matters(after, rho := _lag_one(after)):
            changes = [f"ρ falls to {round(rho, 2) + 0:.2f}", *_error_change(review, after.inference)]
            yield Remedy(f"With AR(1) errors, {' and '.join(changes)}.", tried.cell)
    if tried := review.attempt(cov="HAC", **time):
        changes = ["the estimates stay", *_error_change(review, Inference(tried))]
        yield Remedy(f"With Newey–West errors, {' and '.join(changes)}.", tried.cell)


def _error_change(review: Review, after: Inference) -> list[str]:
    """A phrase for the slope whose error grows most, if there are errors to compare."""
    model, before = review.model, review.inference.errors
    if model.penalised or after.model.names != model.names:
        return []
    position = int(np.where(model.reported > 0, np.nan_to_num(after.errors / before), -1).argmax())
    return [f"the error of {code(model.names[position])} {goes(before[position], after.errors[position])}"]
