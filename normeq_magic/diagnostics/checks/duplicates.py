"""Rows that repeat others in every column, more often than chance would have it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import NormeqError
from ...model.estimation import estimate
from ...summaries import Array
from ...wording import percent
from ..analysis import Analysis
from ..context import TableColumn
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review

_LEAST_REPEATS = 0.1  # of the rows: the errors are then a tenth too small
_BEYOND_CHANCE = 20  # times as many repeats as the most varied columns make likely
_VARIED = 0.05  # the chance that two rows agree in a column


def check(review: Review) -> Results:
    context = review.context
    excerpt = context.excerpt
    stored = [name for name in excerpt.names if name not in excerpt.training.snapshot.index_names]
    columns = [each for each in context.columns if each.name in stored]
    repeats = _repeats(columns, max(_LEAST_REPEATS * len(context.sample) * context.share, 5))
    if repeats is None:
        yield Passed("No more rows repeat than their values make likely.")
        return
    share = percent(repeats.mean()) if context.share == 1 else "Many"
    yield Finding(
        "duplicate-rows",
        "warning",
        f"{share} of the rows repeat another row in every column",
        "Their values are too varied for that to be chance, so a join may have copied them. "
        "Each copy counts as fresh evidence: the errors are too small, and held-out rows have been seen before.",
        remedies=_once(review),
        affects=("intervals", "predictions"),
        cause="repeated rows",
        consequence=20,
        spoils=True,
    )


def _repeats(columns: list[TableColumn], needed: float) -> Array | None:
    """The rows that repeat an earlier one, if chance does not explain them.

    Columns are seldom independent, so the chance that two rows agree goes by the most varied, and two more given it.
    """
    if not columns or any(len(each.cells) - each.distinct < needed for each in columns):
        return None
    kinds = np.zeros(len(columns[0].cells), np.intp)  # the same for rows that agree so far
    for each in sorted(columns, key=lambda each: -each.distinct):  # a few columns tell most tables' rows apart
        kinds, seen = pd.factorize(kinds * (len(each.coded.labels) + 1) + each.coded.codes)
        if len(kinds) - len(seen) < needed:
            return None
    rows = pd.Index(kinds)
    repeats = rows.duplicated()
    cells = (each.coded.codes if each.numbers is None else each.numbers for each in columns)
    recoded = (np.unique(values[~repeats], return_inverse=True)[1] for values in cells)
    once = list({codes.tobytes(): codes for codes in recoded}.values())  # a column and its logarithm are one
    pairs = len(once[0]) * (len(once[0]) - 1) / 2
    chances = np.array([(_agreeing(codes) + 1) / (pairs + 1) for codes in once])
    key = once[chances.argmin()]
    tied = _agreeing(key)
    given_key = [
        (_agreeing(key * (codes.max() + 1) + codes) + chance) / (tied + 1)
        for codes, chance in zip(once, chances, strict=True)
    ]
    expected = pairs * chances.min() * np.sort(np.delete(np.maximum(given_key, chances), chances.argmin()))[:2].prod()
    # Prices heap at round numbers, so one varied column shows nothing unless nearly every value comes again.
    varied = np.count_nonzero(chances < _VARIED) + (rows.duplicated(keep=False).mean() > 0.98)
    unlikely = varied > 1 and repeats.sum() >= _BEYOND_CHANCE * expected
    return repeats if unlikely else None


def _agreeing(codes: Array) -> float:
    """How many pairs of rows do."""
    sizes = np.unique(codes, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / 2)


def _once(review: Review) -> tuple[Remedy, ...]:
    excerpt = review.analysis.excerpt
    base = review.trials.base
    if not (method := excerpt.training.snapshot.each_row_once):
        return ()
    request = base.training.changed()
    try:
        table = excerpt.held.select([name for name in excerpt.names if name in excerpt.held.names]).table
        codes = {name: TableColumn(str(name), table[name], False).coded.codes for name in table.columns}
        first = np.flatnonzero(~pd.DataFrame(codes).duplicated())
        request = replace(request, data_name=f"{request.data_name}{method}")
        tried = Analysis(estimate(excerpt.held.excerpt(excerpt.names, first), request, [base.model.formula])[0])
    except NormeqError:
        return ()
    outcome = f"With each row once, the rows go from {base.model.rows:,} to {tried.model.rows:,}."
    if review.trials.sampled:  # it parts most copies from their originals, so its count would mislead
        return (Remedy("This fits each row once.", tried.cell),)
    return (review.trials.remedy(outcome, tried),)
