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
from ...wording import code, contrasted
from ..analysis import Analysis
from ..finding import Finding, Passed, Remedy
from ..review import FALSE_ALARMS, Results, Review, remedy

_LEAST_RHO = 0.2


def lag_one(analysis: Analysis) -> float:
    sums = analysis.scan.sums
    return float(sums.neighbours.products / sums.powers[1])


def _matters(analysis: Analysis) -> bool:
    rows = analysis.model.rows
    expected = -min(analysis.inference.dimension, 3) / rows
    return bool(
        abs(lag_one(analysis)) > _LEAST_RHO and abs(lag_one(analysis) - expected) * rows**0.5 > -ndtri(FALSE_ALARMS / 2)
    )


def _possible_times(model: Model) -> Iterator[Node]:
    source = model.snapshot
    dated = [node.value for node, kind in model.survey.kinds.items() if kind == "date"]
    yield from (column(name, "number") for name in dict.fromkeys([*dated, *source.possible_dates()]))
    if isinstance(source, InMemory) and isinstance(source.table.index, pd.DatetimeIndex | pd.PeriodIndex):
        yield from [Node("index", None, text="index")] if "index" not in source.names else []


def _time_order(review: Review) -> Node | None:
    """--time, or else dates that the rows are already sorted by."""
    if review.model.survey.time is not None:
        return review.model.survey.time
    for node in _possible_times(review.model):
        tried = review.attempt(time=node)
        timeline = tried and tried.survey.timeline
        if tried and timeline and not timeline.ties and getattr(tried.data.source, "order", None) is None:
            return node
    return None


def check(review: Review) -> Results:
    model, options, timeline = review.model, review.options, review.model.survey.timeline
    if not review.can_judge_residuals or (timeline and timeline.ties):
        return
    rho, ordered = lag_one(review.analysis), timeline is not None or options.serial
    if not _matters(review.analysis):
        yield from [Passed(f"Residuals do not follow one another in time (ρ = {rho:.2f}).")] if ordered else []
        return
    time = _time_order(review)
    if time is None and not ordered:
        return
    handled = options.cov == "HAC" or options.cluster is not None
    along = "from row to row" if time is None else f"along {code(time.label)}"
    remaining = " even after the GLS transform" if options.generalised else ""
    effect = f"Standard errors that assume independence are too {'small' if rho > 0 else 'large'}."
    yield Finding(
        "autocorrelation",
        "note" if handled else "warning",
        "Residuals follow one another in time",
        f"Neighbours {along} correlate at ρ = {rho:.2f}{remaining}. "
        + ("The robust errors allow for it, as far as they reach." if handled else effect),
        () if handled else tuple(_remedies(review, {} if time is None else {"time": time})),
        ("intervals",),
        float(np.sqrt((1 + abs(rho)) / max(1 - abs(rho), 0.01))),
    )


def _remedies(review: Review, time: dict[str, Any]) -> Iterator[Remedy]:
    if review.options.ar1 != "auto" and (tried := review.attempt(ar1="auto", **time)):
        analysis = Analysis(tried)
        if analysis.has_residuals and not _matters(analysis):
            change = _error_change(review, analysis.inference)
            yield remedy(f"AR(1) errors leave ρ = {lag_one(analysis):.2f}{' and take ' * bool(change)}{change}.", tried)
    if (tried := review.attempt(cov="HAC", **time)) and (change := _error_change(review, Inference(tried))):
        yield remedy(f"Newey–West errors keep the estimates and take {change}.", tried)


def _error_change(review: Review, after: Inference) -> str:
    before = review.inference
    if before.model.penalised or after.model.names != before.model.names:
        return ""
    ratios = np.nan_to_num(np.abs(np.log(after.errors / before.errors))) * np.where(before.model.reported > 0, 1, 1e-9)
    position = int(ratios.argmax())
    return f"the error of {code(before.model.names[position])} {contrasted(before.errors[position], after.errors[position])}"
