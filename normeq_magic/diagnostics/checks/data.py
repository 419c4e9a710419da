"""What was done to the data on its way in, and columns that may not mean what they seem to."""

import re

import numpy as np

from ...formula.nodes import OPAQUE, Node
from ...formula.operators import COMPARISONS
from ...text.reading import Reading
from ...text.spelling import Dates
from ...wording import code, contrasted, count, listing, names, number, rounded, trimmed
from ..finding import Finding, Passed
from ..review import Results, Review
from .remedies import r_squared_change

_MOST_DESCRIBED = 6
_FAR_APART = 1e6


def typed_text(review: Review) -> Results:
    readings = {reading.column.value: reading for reading in review.model.survey.readings.values()}
    readings = {name: reading for name, reading in readings.items() if not _plain_dates(review, reading)}
    sentences = list(map(Reading.describe, list(readings.values())[:_MOST_DESCRIBED]))
    if len(readings) > _MOST_DESCRIBED:
        sentences.append(f"The text in {names(list(readings)[_MOST_DESCRIBED:])} was read likewise.")
    if sentences:
        yield Finding("text-read", "note", "Text was converted", " ".join(sentences), consequence=0.5)


def _plain_dates(review: Review, reading: Reading) -> bool:
    """Year-first dates leave nothing to say beyond the note on elapsed days."""
    modelled = reading.column in review.model.formula.components
    year_first = re.match(r".\d{4}-\d\d-\d\d", reading.example)
    return modelled and isinstance(reading.parser, Dates) and not reading.markers and bool(year_first)


def dates(review: Review) -> Results:
    model = review.model
    kinds = review.model.survey.kinds
    nodes = [column for node in (model.formula.response, *model.formula.components) for column in _as_numbers(node)]
    timed = {node.value: kinds[node] for node in nodes if kinds.get(node) in ("date", "duration")}
    if timed:
        origin = model.survey.state.origin
        start = "" if origin is None else str(origin.astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")
        since = f", with {start} as day 0" if "date" in timed.values() else ""
        evidence = f"{names(timed)} {'is' if len(timed) == 1 else 'are'} counted in elapsed days{since}."
        yield Finding("elapsed-days", "note", "Time is in days", evidence)


def _as_numbers(node: Node) -> list[Node]:
    """The columns that enter by arithmetic, and not as categories or through their own methods."""
    if node.kind in ("category", *OPAQUE) or (node.kind == "operator" and node.value in COMPARISONS):
        return []
    return [node] if node.kind == "column" else [column for arg in node.args for column in _as_numbers(arg)]


def row_numbers(review: Review) -> Results:
    """A saved index, which `.` took for a predictor."""
    model = review.model
    spans = [span for span in model.layout.spans if span.is_column and _counts_rows(review, span.term[0])]
    if not spans:
        return
    one = len(spans) == 1
    remedies = []
    others_stay = len(spans) < len(model.layout.spans) and review.inference.total
    if others_stay and (tried := review.trials.attempt(model.formula.without([span.term for span in spans]))):
        outcome = f"Without {'it' if one else 'them'}, {r_squared_change(review.trials.base, tried)}."
        remedies.append(review.trials.remedy(outcome, tried))
    yield Finding(
        "row-number",
        "note",
        f"{names(span.label for span in spans)} only {'numbers' if one else 'number'} the rows",
        "The dot in the formula takes in every column. A row number suits a trend over time, but little else.",
        remedies=tuple(remedies),
        consequence=2,
        columns=tuple(span.start for span in spans),
    )


def _counts_rows(review: Review, node: Node) -> bool:
    """From 0 or 1, and without being named in the formula."""
    sample = review.analysis.scan.sample
    values = sample.variables.get(node)
    if values is None or review.model.survey.kinds.get(node) != "number" or len(values) < 4:
        return False
    if values[-1] - values[0] < len(values) - 1:
        return False
    places = sample.labels.to_numpy() if sample.labels.dtype.kind in "iu" else sample.ranks
    start = values[0] - places[0]
    named = re.search(rf"(?<!\w){re.escape(node.text)}(?!\w)", review.model.formula.right)
    return start in (0, 1) and not named and np.array_equal(values, places + start)


def idle_terms(review: Review) -> Results:
    if idle := review.model.formula.idle:
        hint = f"For a difference, write {code(f'I(x - {idle[0]})')}."
        yield Finding("idle-term", "note", f"Subtracting {names(idle)} removed nothing", hint, consequence=0.6)


def outliers_removed(review: Review) -> Results:
    if review.analysis.with_outliers is None:
        return
    model = review.model
    everything = review.analysis.with_outliers
    limits = " or ".join(
        f"{code(fences.response.label)} outside {trimmed(fences.low)} to {trimmed(fences.high)}"
        for fences in model.survey.selection.fences
    )
    dropped = everything.model.rows - model.rows
    before = everything.estimates
    if not dropped:
        yield Passed(f"No row has {limits}.")
        return
    scales = review.analysis.yardsticks
    moves = [
        (abs(after - before[name]) / scale, f" That moved {code(name)} {contrasted(before[name], after)}.")
        for name, after, scale in zip(model.names, model.coefficients, scales, strict=True)
        if name in before and scale > 0 and (name != "Intercept" or len(before) == 1)
    ]
    yield Finding(
        "outliers-removed",
        "note",
        f"{code('--outliers')} dropped {count(dropped, 'row')}",
        f"{'It has' if dropped == 1 else 'They have'} {limits}.{max(moves, default=(0, ''))[1]} "
        "Trimming on the response tends to flatten slopes.",
        consequence=0.9,
    )


def scales(review: Review) -> Results:
    spans = (span for span in review.model.layout.spans if span.is_column)
    spreads = {span.label: spread for span in spans if (spread := review.model.moments.deviations[span.start]) > 0}
    if spreads and max(spreads.values()) > _FAR_APART * min(spreads.values()):
        large = max(spreads, key=spreads.__getitem__)
        small = min(spreads, key=spreads.__getitem__)
        evidence = (
            f"The SD of {code(large)} is {rounded(spreads[large])}, and that of {code(small)} is "
            f"{number(spreads[small])}. The solver rescales them, so no digits are lost."
        )
        yield Finding("scales", "note", "Scales are far apart", evidence, consequence=-1)


def approximations(review: Review) -> Results:
    if rough := review.model.survey.approximate:
        evidence = f"The data is read in parts, so {listing(rough)} come from a sketch that is within 0.1% in rank."
        yield Finding("approximate-quantiles", "note", "Some quantiles are approximate", evidence)
