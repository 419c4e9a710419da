"""Rows that were left out for lack of a value: how many, and whether they differ from the rest."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc, ndtri

from ...design.levels import level_text
from ...formula.nodes import Node, applied
from ...sources.columns import as_coded, kind_of, missing
from ...summaries import Array
from ...wording import code, count, listing, names, percent
from ..analysis import Analysis
from ..finding import Finding, Passed, Remedy
from ..review import FALSE_ALARMS, Results, Review
from ..sample import midranks
from .remedies import r_squared_change, reverses_a_sign, shared_slopes

_MANY = 0.05  # of the rows
_HANDFUL = 4  # rows, which count as many only from twice that share
_CROWDED = 0.2  # of a level's rows
_MOST_LEVELS = 50
_MOST_GIVEN_UP = 5  # columns, to win rows back


def check(review: Review) -> Results:
    left_out = review.analysis.data.left_out
    if not (lost := _lost(review.analysis)):
        yield Passed("No row lacks a value.")
        return
    considered = review.model.rows + sum(n for reason, n in left_out.items() if reason.kind not in ("lacks", "where"))
    gaps = {reason.subject: rows for reason, rows in left_out.items() if reason.kind == "lacks"}
    by_design = {node.text for node in review.model.request.required if node.lags}
    gaps = {subject: rows for subject, rows in gaps.items() if subject not in by_design}
    gaps = dict(sorted(gaps.items(), key=lambda gap: -gap[1]))
    (first, most), *others = gaps.items()
    counts = [f"{code(first)} is missing or not finite in {count(most, 'row')}"]
    counts += [f"{code(name)} in {rows:,}" for name, rows in others]
    many = lost > _MANY * considered and (lost > _HANDFUL or lost > 2 * _MANY * considered)
    pattern = _pattern(review)
    doubt = pattern or "The results describe only the complete rows, which may differ from the rest." * many
    bearable = _MANY * considered if many else lost / 2
    remedies: tuple[Remedy, ...] = ()
    if doubt:
        remedies = _on_another_scale(review, gaps) or _filled(review, gaps) + _without_gaps(
            review, gaps, bearable, lost
        )
    yield Finding(
        "missing-rows",
        "warning" if doubt else "note",
        f"{lost:,} of {considered:,} rows ({percent(lost / considered)}) {'is' if lost == 1 else 'are'} left out",
        f"{listing(counts, 8)}. {doubt}".strip(),
        remedies=remedies,
        affects=("coefficients",) if doubt else (),
        cause="missing rows",
        consequence=0.5 + bool(pattern) + 5 * lost / considered if doubt else 0.2,
    )


def _pattern(review: Review) -> str:
    """A sentence on how the rows lost differ from the others, if that could move an estimate."""
    rows = review.context.rows
    formula = review.model.formula
    if rows.kept is None or len(rows) < 2:
        return ""
    lost = np.zeros(len(rows.values.table), bool)
    for node in review.model.survey.selection.required:
        value = rows.values.component(node)
        if not node.lags and (absent := missing(value[-1] if isinstance(value, list) else value)) is not None:
            lost |= absent
    variables = list(dict.fromkeys(column for node in formula.components for column in node.columns))
    crowding = (_crowding(review, node, lost, FALSE_ALARMS / len(variables)) for node in variables)
    return next(filter(None, crowding), "") or _by_response(review, lost)


def _crowding(review: Review, node: Node, lost: Array, chance: float) -> str:
    cells = review.context.rows.values[node]
    if kind_of(cells) == "number" and len(np.unique(np.asarray(cells[:1000], float))) > 10:
        return ""
    coded = as_coded(cells)
    sizes = coded.label_counts()
    gone = coded[np.flatnonzero(lost)].label_counts()
    elsewhere = (gone.sum() - gone + 1) / (sizes.sum() - sizes + 1)
    crowded = (gone > _CROWDED * sizes) & (gone < sizes) & (gone > 3 * elsewhere * sizes) & (gone > lost.sum() / 4)
    crowded &= bdtrc(gone - 1, sizes, elsewhere) < chance / max(len(sizes), 1)
    if len(sizes) > _MOST_LEVELS or not crowded.any():
        return ""
    worst = int(np.where(crowded, gone, 0).argmax())
    where = f"{code(node.label)} is {code(level_text(coded.labels[worst]))}"
    return f"They are {percent(gone[worst] / sizes[worst])} of the rows where {where}, so that group is not whole."


def _by_response(review: Review, lost: Array) -> str:
    """Whether leaving them out moves the response's mean by over one standard error, and not by chance."""
    context = review.context
    response = review.model.formula.response
    if len(response.columns) != 1:
        return ""
    [stored] = response.columns
    subject = response if kind_of(context.rows.values[stored]) == "text" else stored
    values = context.rows.values.number(subject)
    known = np.isfinite(values)
    ranks = (midranks(values[known]) - 1) / known.sum() - 0.5
    theirs = ranks[lost[known]]
    if len(theirs) <= 0.005 * len(ranks):
        return ""
    undefined = (~np.isfinite(context.rows.values.number(response)[known])).sum() > len(theirs) / 2
    clear = abs(theirs.sum()) * np.sqrt(12 / len(theirs)) > -ndtri(FALSE_ALARMS / 2)
    large = abs(theirs.mean()) > 0.25 and abs(theirs.sum()) * np.sqrt(12 / len(ranks) / context.share) > 1
    if not (clear and large):
        return ""
    side = "low" if theirs.sum() < 0 else "high"
    cause = "They are lost for their" if undefined else "They have a"
    return f"{cause} {side} {code(subject.label)}, and losing rows by the response biases the slopes."


def _on_another_scale(review: Review, gaps: dict[str, int]) -> tuple[Remedy, ...]:
    """A root takes the zeros that a logarithm loses, and the column itself takes any value."""
    formula = review.model.formula
    response = formula.response
    if response.text not in gaps or response.kind != "function":
        return ()
    [inner] = response.args[:1]
    for scale in (applied("sqrt", np.sqrt, inner), inner):
        tried = review.trials.attempt(replace(formula, response=scale))
        if tried and not any(reason == ("lacks", scale.text) for reason in tried.data.left_out):
            rows = f"the rows go from {review.trials.base.model.rows:,} to {tried.model.rows:,}"
            return (review.trials.remedy(f"With {code(scale.text)} as the response, {rows}.", tried),)
    return ()


def _filled(review: Review, gaps: dict[str, int]) -> tuple[Remedy, ...]:
    """Offered for gaps in the data, and not for values that a logarithm refuses, if it wins most of the rows back."""
    model = review.model
    gappy = [node for node in model.formula.components if node.inputs & gaps.keys() and not node.handles_gaps]
    filled = {node: Node("learnt", "fill", (node,), text=f"fill({node.text})") for node in gappy}
    tried = review.trials.attempt(model.formula.replacing(filled)) if 0 < len(gappy) <= _MOST_GIVEN_UP else None
    base = review.trials.base
    if tried is None or len(tried.model.solution.dropped) > len(base.model.solution.dropped):
        return ()
    if _lost(tried) > _lost(base) / 4 or _moves_the_others(base, tried):
        return ()
    outcome = f"With {names(node.text for node in filled.values())}, the rows go from {base.model.rows:,}"
    return (review.trials.remedy(f"{outcome} to {tried.model.rows:,} and {r_squared_change(base, tried)}.", tried),)


def _moves_the_others(base: Analysis, tried: Analysis) -> bool:
    """A filled column no longer holds its part fixed in the rows with gaps, which can bias the other slopes."""
    errors = base.by_name(base.yardsticks)
    slopes = shared_slopes(base, tried)
    return any(abs(tried.estimates[name] - base.estimates[name]) > 2 * errors[name] for name in slopes)


def _lost(analysis: Analysis) -> int:
    return sum(rows for reason, rows in analysis.data.left_out.items() if reason.kind in ("missing", "undefined"))


def _without_gaps(review: Review, gaps: dict[str, int], bearable: float, lost: int) -> tuple[Remedy, ...]:
    """Leave out the emptiest columns, if the rows then lost are few."""
    formula = review.model.formula
    subjects = [name for name, rows in gaps.items() if rows > bearable] or list(gaps)[:1]
    terms = [term for term in formula.terms if any({node.text, *node.inputs} & {*subjects} for node in term)]
    if len(subjects) > _MOST_GIVEN_UP or formula.response.inputs & {*subjects} or len(terms) in (0, len(formula.terms)):
        return ()
    tried = review.trials.attempt(formula.without(terms))
    base = review.trials.base
    if tried is None or reverses_a_sign(base, tried):
        return ()
    if lost - (tried.model.rows / base.model.rows - 1) * review.model.rows > bearable:
        return ()
    outcome = f"Without {names(subjects)}, the rows go from {base.model.rows:,} to {tried.model.rows:,}"
    return (review.trials.remedy(f"{outcome} and {r_squared_change(base, tried)}.", tried),)
