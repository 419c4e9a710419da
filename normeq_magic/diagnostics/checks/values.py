"""Values that are not what they seem: stand-ins for missing ones, repeated rows, caps, labels and counts."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import NormeqError
from ...formula.nodes import quoted
from ...model.estimation import estimate
from ...summaries import Array
from ...wording import code, contrasted, count, goes, listing, names, percent
from ..analysis import Analysis
from ..context import TableColumn
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review
from ..verdict import ASPECTS

_STAND_IN = re.compile(r"-?(9+[0-9]?|88+|77+)(\.9+)?|-[1-9]")  # as surveys and instruments write them
_FAR = 3.5  # robust SDs from the median, for a value that does not look like a stand-in
_LEAST_PILE = 5  # rows, likewise; four times as many where it is not even a round number
_LEAST_REPEATS = 0.1  # of the rows: the errors are then a tenth too small
_BEYOND_CHANCE = 20  # times as many repeats as the most varied columns make likely
_VARIED = 0.05  # the chance that two rows agree in a column
_CAPPED = 0.02  # of the rows
_ONCE = {
    "PandasFrame": ".drop_duplicates()",
    "DaskFrame": ".drop_duplicates()",
    "PolarsFrame": ".unique(maintain_order=True)",
    "PolarsQuery": ".unique(maintain_order=True)",
}
_LABEL_NAME = re.compile(r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:id|pid|no|nr|key|code|zip)$")


def sentinels(review: Review) -> Results:
    context = review.context
    factors = {name for node in review.model.survey.levels for name in node.inputs}
    numeric = [each for each in context.columns if each.modelled and each.name not in factors and not each.is_date]
    piles = {each: values for each in numeric if (values := _stand_ins(each))}
    if not piles:
        return
    conditions = (
        f"{quoted(each.name)} " + (f"!= {values[0]}" if len(values) == 1 else f"not in [{', '.join(values)}]")
        for each, values in piles.items()
    )
    tried = review.trials.leaving_out(" and ".join(conditions))
    if tried is None or not (change := _largest_change(review.trials.base, tried)):
        return
    rows = {each: np.isin(each.values, np.array(values, float)) for each, values in piles.items()}
    where = [
        f"{code(each.name)} is {listing(piles[each], joiner='or')} in {percent(rows[each].mean())}" for each in piles
    ]
    first = next(iter(piles))
    rest = first.values[~rows[first]]
    yield Finding(
        "sentinel",
        "warning",
        f"{names(each.name for each in piles)} {'seems' if len(piles) == 1 else 'seem'} to hold a stand-in for missing",
        f"{listing(where, 4)} of the rows. "
        f"Otherwise {code(first.name)} runs from {rest.min():.6g} to {rest.max():.6g}.",
        remedies=(review.trials.remedy(f"With those rows left out, {change}.", tried),),
        affects=ASPECTS,
        cause="a stand-in for missing values",
        consequence=30,
        spoils=True,
    )


def _stand_ins(each: TableColumn) -> list[str]:
    """Piles at either end that stand far from the rest, as they would be typed."""
    ranked = each.ranked
    if each.distinct < 4 or not len(ranked) or (ranked[0] != ranked[1] and ranked[-1] != ranked[-2]):
        return []
    values, counts = np.unique(ranked, return_counts=True)
    for size in (3, 2, 1):  # 97, 98 and 99 come together
        for end, rest in ((slice(size), slice(size, None)), (slice(-size, None), slice(-size))):
            if len(values) - size >= 3 and _stands_apart(values[end], counts[end], values[rest], counts[rest]):
                remaining = TableColumn(each.name, np.repeat(values[rest], counts[rest]), each.modelled)
                return [*(f"{value:.15g}" for value in values[end]), *_stand_ins(remaining)]
    return []


def _stands_apart(piles: Array, sizes: Array, values: Array, counts: Array) -> bool:
    low, lower, middle, upper, high = np.quantile(np.repeat(values, counts), [0.01, 0.25, 0.5, 0.75, 0.99])
    gap = np.abs(piles[:, None] - values[[0, -1]]).min()
    ordinary = np.abs(piles).max() < 10 and sizes.sum() < _LEAST_PILE and (values % 1).any()  # a 9 among amounts
    if not ordinary and all(_STAND_IN.fullmatch(f"{pile:.15g}") for pile in piles):
        only_negatives = piles.max() < 0 <= values[0] and len(values) >= 8 and sizes.sum() > 2 * counts[0]
        return bool(sizes.sum() > 1 and (only_negatives or gap > max((high - low) / 2, 3 * np.diff(values).max())))
    is_round = piles[0] == 0 or (abs(piles[0]) >= 100 and piles[0] == float(f"{piles[0]:.0e}"))
    if len(piles) > 1 or len(values) < 15 or not _LEAST_PILE * (1 if is_round else 4) <= sizes[0] <= counts.sum() / 2:
        return False
    return bool(abs(piles[0] - middle) > _FAR * (upper - lower) / 1.349 and gap > (upper - lower))


def _largest_change(base: Analysis, tried: Analysis) -> str:
    """Of a slope, or else of the spread, where either is worth a warning."""
    estimates = dict(zip(tried.model.names, tried.model.coefficients, strict=True))
    errors = dict(zip(tried.model.names, tried.yardsticks, strict=True))
    moves = []
    model = base.model
    for name, old, unit_error in zip(model.names, model.coefficients, base.inference.unit_errors, strict=True):
        if name in estimates and name != "Intercept" and errors[name] > 0:
            # Rows that lie on the others' line move it this much by chance (Hausman).
            chance = np.sqrt(max(errors[name] ** 2 - unit_error**2 * tried.model.solution.variance, 0))
            size = abs(estimates[name] - old) / max(errors[name], 3 * chance)
            moves.append((size, f"{code(name)} goes {contrasted(old, estimates[name])}"))
    size, phrase = max(moves, default=(0, ""))
    if size > 1:
        return str(phrase)
    return f"{base.rmse_name} {goes(base.rmse, tried.rmse)}" if tried.rmse < 0.8 * base.rmse else ""


def duplicates(review: Review) -> Results:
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
    table = pd.DataFrame({position: each.coded.codes for position, each in enumerate(columns)})
    repeats = table.duplicated().to_numpy()
    if repeats.sum() < needed:
        return None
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
    varied = np.count_nonzero(chances < _VARIED) + (table.duplicated(keep=False).mean() > 0.98)
    unlikely = varied > 1 and repeats.sum() >= _BEYOND_CHANCE * expected
    return repeats if unlikely else None


def _agreeing(codes: Array) -> float:
    """How many pairs of rows do."""
    sizes = np.unique(codes, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / 2)


def _once(review: Review) -> tuple[Remedy, ...]:
    excerpt = review.analysis.excerpt
    base = review.trials.base
    if (method := _ONCE.get(type(excerpt.training.snapshot).__name__)) is None:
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


def capped_response(review: Review) -> Results:
    response = review.model.formula.response
    for each in review.context.columns:
        if {each.name} != response.inputs or each.distinct < 20:
            continue
        values, counts = np.unique(each.ranked, return_counts=True)
        for end, beside, side in ((-1, counts[-6:-1], "above"), (0, counts[1:6], "below")):
            if counts[end] >= max(_CAPPED * len(each.ranked), _LEAST_PILE, 4 * int(beside.max())):
                share = percent(counts[end] / len(each.ranked))
                title = f"{code(each.name)} stops at {values[end]:.6g}, where {share} of the rows are"
                evidence = f"If values {side} that were recorded as it, the slopes are too flat."
                yield Finding("capped-response", "note", title, evidence, consequence=0.8)


def identifiers(review: Review) -> Results:
    slopes = {span.label for span in review.model.layout.spans if span.is_column}
    slopes -= {review.model.layout.names[column] for column in review.columns_in("row-number")}
    found = [each.name for each in review.context.columns if each.name in slopes and _is_label(each)]
    if found:
        title = f"{names(found)} {'looks like a label' if len(found) == 1 else 'look like labels'}, not an amount"
        evidence = f"A slope takes its order to mean something. For groups, write {code(f'C({quoted(found[0])})')}."
        yield Finding("identifier", "note", title, evidence, consequence=1.2)


def _is_label(each: TableColumn) -> bool:
    """Long numbers of one length are labels. Numbers that count up may be time, so there the name decides."""
    if not each.is_whole or each.distinct < 10 or each.ranked[0] < 0:
        return False
    one_length = len({len(f"{value:.0f}") for value in each.ranked[[0, -1]]}) == 1
    long = each.ranked[0] >= 1e8 and one_length and not 1e9 <= each.ranked[0] % 1e12 < 2e9  # not epoch seconds
    return bool(long or (_LABEL_NAME.search(each.name) and (one_length or each.distinct > 0.6 * np.ptp(each.ranked))))


def counts_as_weights(review: Review) -> Results:
    """Rows that are cells of a table of counts: every predictor and the response have only a few values."""
    context = review.context
    weights = context.sample.weights
    node = review.model.survey.selection.weights
    if not review.model.supports("single rows"):
        return
    if weights is None or node is None or node.kind != "column" or (weights % 1).any() or weights.max() < 3:
        return
    responses = [each for each in context.columns if each.name in review.model.formula.response.inputs]
    if all(each.is_whole or each.distinct <= len(weights) / 3 for each in responses):
        evidence = (
            f"They are taken as precisions of {count(review.model.rows, 'row')}. If each row stands for that many "
            "identical ones, the errors differ."
        )
        tried = review.trials.attempt(weights=None, counts=node)
        outcome = f"With {code('--counts')}, they are {count(round(review.model.moments.weight), 'row')}."
        remedies = (Remedy(outcome, tried.cell),) if tried else ()
        title = f"The weights {code(node.label)} look like counts"
        yield Finding("counts", "note", title, evidence, remedies=remedies, consequence=0.7)
