"""Rows that move a coefficient more than chance does: what is odd about them, and what to do instead."""

import numpy as np

from ...design.levels import level_text
from ...sources.columns import as_floats, kind_of
from ...sources.memory import InMemory
from ...sources.raw_rows import INDEX
from ...wording import code, contrasted, count, goes, names, number, percent, trimmed
from ..analysis import Analysis
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review
from ..sample import Sample
from ..verdict import ASPECTS
from .outliers import Culprits, lone_support, masked_block, standing_out
from .remedies import NO_WORSE, logged_response

_GROSS = 5  # standard errors; predictions then suffer too
_MOST_LISTED = 30
_MOST_NAMED = 10
_QUICK_ROWS = 1000  # a resistant fit to more would take longer than all the rest of the report
_USUAL_EXCESS = 9  # squared standard errors for each row
_LEFT_OUT = "index not in"
_SAME_SUM = 1e-3  # a printed total is rounded


def check(review: Review) -> Results:
    found, alone = _search(review)
    if found is None:
        yield Passed("No few outlying rows move a coefficient by more than chance does.")
        return
    model = review.model
    name = model.names[found.position]
    rows = found.rows
    one = len(rows) == 1
    tried = _without_rows(review, rows) if found.share == 1 else None
    before = model.coefficients[found.position]
    after = found.after
    if tried and not review.trials.sampled:
        after = tried.estimates.get(name, after)
    many = (
        count(len(rows), "row")
        if found.share == 1
        else f"about {percent(len(rows) / found.share / model.rows)} of the rows"
    )
    title = f"Leaving out {many} moves {code(name)} {contrasted(before, after)}"
    errors = abs(after - before) / review.analysis.yardsticks[found.position]
    size = f"That is {number(errors, 2)} standard errors. " * model.supports("standard errors")
    if alone:
        title = f"The slope of {code(name)} rests on one row"
        size = f"Without it, the slope {f'is {number(after)}' if np.isfinite(after) else 'cannot be estimated'}. "
    yield Finding(
        "influence",
        "warning",
        title,
        f"{size}{'Row' if one else 'Rows'} {names(map(level_text, rows.labels), _MOST_NAMED)} "
        f"{'lies' if one else 'lie'} far from the others: check whether "
        f"{'it is a mistake or belongs' if one else 'they are mistakes or belong'} elsewhere. "
        + _odd_value(review, found),
        remedies=_remedies(review, found, tried),
        affects=("coefficients", "predictions") if found.size > _GROSS else ("coefficients",),
        cause="an outlying row" if one else "outlying rows",
        consequence=found.size,
    )
    yield found.rest


def _search(review: Review) -> tuple[Culprits | None, bool]:
    """The culprits, and whether they are one row on which a slope rests."""
    if not review.can_judge_residuals or not len(review.model.reported):
        return None, False
    if found := masked_block(review) or standing_out(review):
        return found, False
    return lone_support(review), True


def _odd_value(review: Review, found: Culprits) -> str:
    """The predictor that is farthest outside the other rows' range, or else the worst miss."""
    model = review.model
    rows = found.rows
    rest = found.rest
    excesses = [(0.2, 0, "")]
    for node, values in rows.variables.items():
        if node not in model.survey.levels and not model.survey.is_date(node):
            low, high = np.quantile(rest.sample.variables[node][rest.free], [0, 1])
            beyond = np.maximum(low - values, values - high) / ((high - low) or 1)
            row = int(beyond.argmax())
            others = f"are all {trimmed(low)}" if low == high else f"run from {trimmed(low)} to {trimmed(high)}"
            excesses.append((beyond[row], row, f"{code(node.label)} is {trimmed(values[row])}, where others {others}"))
    _, row, oddity = max(excesses)
    if not oddity:
        row = int(np.abs(rows.errors).argmax())
        oddity = f"{code(model.formula.response.label)} is {trimmed(rows.response[row])}"
        oddity += f", where the fit gives {number(rows.fitted[row])}"
    return f"In {'it' if len(rows) == 1 else f'row {code(level_text(rows.labels[row]))}'}, {oddity}."


def _remedies(review: Review, found: Culprits, without: Analysis | None) -> tuple[Remedy, ...]:
    """A change of scale comes first. Rows are left out once, and not round after round."""
    remedies = logged_response(review, "no rows stand out")
    if remedies and review.trials.logged and not _tamed(review, found, Review.of(review.trials.logged)):
        remedies = ()
    if not np.isfinite(found.after):
        return remedies
    where = review.model.survey.selection.where
    pruned = where is not None and _LEFT_OUT in where.text
    if without and not pruned:
        change = f"{code(review.model.names[found.position])} is {number(found.after)}"
        remedies += (_left_out(review, without, len(found.rows), change),)
    worth_the_time = not remedies or found.size > _GROSS or review.model.rows <= _QUICK_ROWS
    return remedies + (_resistant(review, found, NO_WORSE if pruned else np.inf) if worth_the_time else ())


def _tamed(review: Review, found: Culprits, logged: Review) -> bool:
    """The same rows must stand out far less, and not only be harder to find."""
    ranks = np.setdiff1d(review.residuals.sample.ranks[review.residuals.free], found.rest.sample.ranks[found.rest.free])

    def excess(each: Review) -> float:
        residuals = each.residuals
        rest = residuals.only(np.flatnonzero(~np.isin(residuals.sample.ranks, ranks)), each.model)
        return float((np.sum(residuals.errors**2) / np.sum(rest.errors**2) - 1) * rest.spare / max(len(ranks), 1))

    return not _search(logged)[0] and excess(logged) < max(_USUAL_EXCESS, excess(review) / 2)


def _resistant(review: Review, found: Culprits, cost: float) -> tuple[Remedy, ...]:
    """Offered if it lands nearer to the fit without the rows, at no more than this cost in held-out error."""
    trials = review.trials
    name = review.model.names[found.position]
    tried = trials.attempt(resistant=True)
    if tried is None or not tried.model.has_residuals or name not in tried.estimates:
        return ()
    before = review.model.coefficients[found.position]
    estimate = tried.estimates[name]
    if abs(estimate - found.after) > abs(estimate - before) or tried.held_out_rmse > cost * trials.base.held_out_rmse:
        return ()
    return (trials.remedy(f"With {code('--resistant')}, {code(name)} goes {contrasted(before, estimate)}.", tried),)


def _left_out(review: Review, tried: Analysis, rows: int, otherwise: str) -> Remedy:
    """The rows held may lack these, and would then show no change."""
    base = review.trials.base
    opening = f"Without {'it' if rows == 1 else 'them'}"
    if review.trials.sampled:
        return Remedy(f"{opening}, {otherwise}.", tried.cell)
    return Remedy(f"{opening}, {base.rmse_name} {goes(base.rmse, tried.rmse)}.", tried.cell)


def _without_rows(review: Review, rows: Sample) -> Analysis | None:
    source = review.analysis.training.snapshot
    if len(rows) > _MOST_LISTED or INDEX in source.names:  # a column called index hides the row labels
        return None
    labels = [label if isinstance(label, int | float) else level_text(label) for label in rows.labels.tolist()]
    tried = review.trials.leaving_out(f"{_LEFT_OUT} {labels!r}")
    if review.trials.sampled:  # labels may repeat
        held = source if isinstance(source, InMemory) else review.trials.base.training.snapshot
        return tried if held.head().index.is_unique else None
    return tried if tried and tried.model.rows == review.model.rows - len(rows) else None


def totals_row(review: Review) -> Results:
    """One row that is the sum of the others, in two of the model's columns, or exactly in a varied one."""
    context = review.context
    if context.share < 1 or len(context.sample) < 5:
        return
    sums: dict[int, list[str]] = {}
    for each in context.columns:
        if each.modelled and each.numbers is not None and not each.gaps.any() and each.distinct > 2:
            row = int(np.abs(each.numbers).argmax())
            every = context.rows.values[each.node] if each.node in review.model.survey.kinds else each.cells
            total = np.nansum(as_floats(every)) if kind_of(every) == "number" else np.nan  # with the rows left out
            miss = abs(total - 2 * each.numbers[row]) / abs(each.numbers[row])
            if miss < _SAME_SUM:
                sums.setdefault(row, []).extend([each.name] * (1 + (miss < 1e-9 and each.distinct > 10)))
    for row, columns in sums.items():
        if len(columns) > 1:
            rows = context.sample[np.array([row])]
            tried = _without_rows(review, rows)
            yield Finding(
                "influence",
                "warning",
                f"Row {code(level_text(rows.labels[0]))} is a total of the other rows",
                f"It holds their sum in {names(dict.fromkeys(columns))}, and outweighs them all in the fit.",
                remedies=(_left_out(review, tried, 1, ""),) if tried else (),
                affects=ASPECTS,
                cause="a totals row",
                consequence=30,
                spoils=True,
            )
            return
