"""Rows that pile up at one end of a column: stand-ins for missing values, and caps."""

import re

import numpy as np

from ...formula.nodes import quoted
from ...summaries import Array
from ...wording import code, contrasted, goes, listing, names, percent
from ..analysis import Analysis
from ..context import TableColumn
from ..finding import Finding
from ..review import Results, Review
from ..verdict import ASPECTS
from .remedies import shared_slopes

_STAND_IN = re.compile(r"-?(9+[0-9]?|88+|77+)(\.9+)?|-[1-9]")  # as surveys and instruments write them
_FAR = 3.5  # robust SDs from the median, for a value that does not look like a stand-in
_LEAST_PILE = 5  # rows, likewise; four times as many where it is not even a round number
_CAPPED = 0.02  # of the rows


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
    errors = tried.by_name(tried.yardsticks)
    unit_errors = base.by_name(base.inference.unit_errors)
    moves = []
    for name in shared_slopes(base, tried):
        if errors[name] > 0:
            old, new = base.estimates[name], tried.estimates[name]
            # Rows that lie on the others' line move it this much by chance (Hausman).
            chance = np.sqrt(max(errors[name] ** 2 - unit_errors[name] ** 2 * tried.model.solution.variance, 0))
            size = abs(new - old) / max(errors[name], 3 * chance)
            moves.append((size, f"{code(name)} goes {contrasted(old, new)}"))
    size, phrase = max(moves, default=(0, ""))
    if size > 1:
        return str(phrase)
    return f"{base.rmse_name} {goes(base.rmse, tried.rmse)}" if tried.rmse < 0.8 * base.rmse else ""


def capped_response(review: Review) -> Results:
    response = review.model.formula.response
    for each in review.context.columns:
        if {each.name} != response.inputs or each.numbers is None or each.distinct < 20:
            continue
        values, counts = np.unique(each.ranked, return_counts=True)
        for end, beside, side in ((-1, counts[-6:-1], "above"), (0, counts[1:6], "below")):
            if counts[end] >= max(_CAPPED * len(each.ranked), _LEAST_PILE, 4 * int(beside.max())):
                share = percent(counts[end] / len(each.ranked))
                title = f"{code(each.name)} stops at {values[end]:.6g}, where {share} of the rows are"
                evidence = f"If values {side} that were recorded as it, the slopes are too flat."
                yield Finding("capped-response", "note", title, evidence, consequence=0.8)
