"""Columns that carry nothing of their own: constants, empty cells and combinations of other columns."""

from typing import NamedTuple

import numpy as np

from ...design.layout import Span
from ...model.fitted import Model
from ...summaries import Array
from ...wording import code, count, names
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review
from .equations import equation, members

_SHOWN = 3
_MOST_UNTANGLED = 300  # relations


class Dropped(NamedTuple):
    constant: list[int]
    empty_cells: list[int]  # of interactions
    relations: dict[int, Array]  # for each other column, weights on the user's columns that give zero


def dropped_columns(model: Model) -> Dropped:
    solution = model.solution
    spans = model.layout.span_of
    found = Dropped([], [], {})
    for column in solution.empty.tolist():
        is_cell = spans[column].sparse and len(spans[column].term) > 1
        (found.empty_cells if is_cell else found.constant).append(column)
    for column, relation in zip(solution.aliased.tolist(), solution.relations, strict=True):
        if model.variation[column] <= 1e-14 * model.moments.sizes[column]:
            found.constant.append(column)
        elif column not in model.baselines:
            found.relations[column] = relation
    found.constant.sort()
    return found


def whole_terms(model: Model, columns: list[int]) -> list[Span]:
    """The terms that have no other columns."""
    chosen = set(columns)
    return [span for span in dict.fromkeys(map(model.layout.span_of.__getitem__, columns)) if chosen >= {*span.columns}]


def constant_columns(review: Review) -> Results:
    model = review.model
    if not (columns := dropped_columns(model).constant):
        return
    spans = whole_terms(model, columns)
    one = len(columns) == 1
    cleared = sum(span.size for span in spans) == len(columns)
    yield Finding(
        "constant-column",
        "warning",
        f"{names(_labels(model, columns), 5)} {'does' if one else 'do'} not vary in the rows used",
        f"The data cannot show {'its effect' if one else 'their effects'}. {_fate(review, one)}.",
        remedies=_same_fit_without(review, spans) if cleared else (),
        consequence=0.7,
    )


def exact(review: Review) -> Results:
    model = review.model
    pinv = model.estimator.keeps_aliases
    _, cells, relations = dropped_columns(model)
    explained = [column for column, relation in relations.items() if not members(model, column, relation)]
    if explained and model.formula.absorbed:
        yield _explained_by_effects(review, explained)
        relations = {column: relation for column, relation in relations.items() if column not in explained}
    if not cells and not relations:
        yield Passed(f"No {'other ' * bool(explained)}column is a combination of the others.")
        return
    columns = sorted([*cells, *relations])
    labels = _labels(model, columns)
    sentences = []
    subject = names(labels) if len(labels) <= _SHOWN else count(len(columns), "column")
    if model.solution.surplus:
        sentences.append(f"There are more columns than the {count(model.rows, 'row')} can determine.")
    elif relations:
        sentences.append(f"In every row, {_equations(model, relations)}.")
    if cells and not model.solution.surplus:
        sentences.append(f"No row falls in {names((model.layout.names[cell] for cell in cells), 4)}.")
    shared = ", so the other columns carry the shared effect" if relations and not pinv else ""
    yield Finding(
        "aliased",
        "note" if pinv else "warning",
        f"{subject} {'adds' if len(labels) == 1 else 'add'} nothing to the other columns",
        " ".join([*sentences, f"{_fate(review, len(labels) == 1)}{shared}."]),
        remedies=() if cells or pinv else _same_fit_without(review, redundant_terms(review, relations)),
        affects=("coefficients",) if relations else (),
        cause="redundant columns",
        consequence=2.0 if relations else 0.7,
    )


def _explained_by_effects(review: Review, columns: list[int]) -> Finding:
    model = review.model
    absorbed = model.formula.absorbed
    labels = _labels(model, columns)
    one = len(labels) == 1
    spans = whole_terms(model, columns)
    wanted = not len(model.slopes) or any(span.term in model.formula.instrumented for span in spans)
    evidence = f"No variation is left to estimate {'its' if one else 'their'} own from. {_fate(review, one)}."
    if any(span.inputs == node.inputs for span in spans for node in absorbed):
        evidence += f" What follows a bar is absorbed. For instruments, write {code('y ~ x | d ~ z')}."
    return Finding(
        "aliased",
        "warning",
        f"The effects of {names(node.label for node in absorbed)} explain all of {names(labels)}",
        evidence,
        remedies=_same_fit_without(review, spans) if sum(span.size for span in spans) == len(columns) else (),
        affects=("coefficients",) if wanted else (),
        cause="a term that the effects explain",
        consequence=0.7,
    )


def _labels(model: Model, columns: list[int]) -> list[str]:
    """A term's own name where all its columns are meant."""
    whole = set(whole_terms(model, columns))
    layout = model.layout
    return list(
        dict.fromkeys(layout.span_of[c].label if layout.span_of[c] in whole else layout.names[c] for c in columns)
    )


def _equations(model: Model, relations: dict[int, Array]) -> str:
    """One for each of the first few terms."""
    first_of_term: dict[Span, int] = {}
    for column in relations:
        first_of_term.setdefault(model.layout.span_of[column], column)
    shown = list(relations) if len(relations) <= _SHOWN else list(first_of_term.values())[:_SHOWN]
    rest = len(relations) - len(shown)
    written = "; ".join(equation(model, column, relations[column]) for column in shown)
    return written + (f"; and likewise for {count(rest, 'more column')}" if rest else "")


def _fate(review: Review, one: bool) -> str:
    if review.model.estimator.keeps_aliases:
        return "`--pinv` picks the shortest of many equally good solutions"
    return "It was dropped" if one else "They were dropped"


def redundant_terms(review: Review, relations: dict[int, Array]) -> list[Span]:
    """Whole terms whose going ends every relation and leaves the same fit; none if there is no such choice."""
    model = review.model
    aliased = whole_terms(model, list(relations))
    if not relations or len(relations) > _MOST_UNTANGLED:
        return aliased if sum(span.size for span in aliased) == len(relations) else []
    involved = [
        other for column, relation in relations.items() for other in (column, *members(model, column, relation))
    ]
    weights = np.array(list(relations.values())) * model.variation
    weights /= np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-300)
    chosen: list[Span] = []
    for span in sorted(
        dict.fromkeys(model.layout.span_of[column] for column in involved),
        key=lambda span: (
            span.start not in review.columns_in("row-number"),
            span not in aliased,
            span.size,
            -span.start,
        ),
    ):
        # Columns can go if the relations give each of them in terms of those that stay.
        columns = np.concatenate([own.columns for own in (*chosen, span)])
        if len(columns) <= len(relations) and np.linalg.matrix_rank(weights[:, columns], 1e-6) == len(columns):
            chosen.append(span)
    return chosen if sum(span.size for span in chosen) == len(relations) else []


def _same_fit_without(review: Review, spans: list[Span]) -> tuple[Remedy, ...]:
    tried = review.trials.attempt(review.model.formula.without([span.term for span in spans])) if spans else None
    if tried is None:
        return ()
    before = review.trials.base.model
    after = tried.model
    without = f"Without {names(span.label for span in spans)}"
    if after.rows > before.rows:
        return (review.trials.remedy(f"{without}, the rows go from {before.rows:,} to {after.rows:,}.", tried),)
    gone = before.layout.width - after.layout.width
    if after.rows < before.rows or len(after.kept) != len(before.kept) or gone < sum(span.size for span in spans):
        return ()  # another term was coded differently in its place
    return (Remedy(f"{without}, the fit is the same.", tried.cell),)
