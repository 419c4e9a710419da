"""Columns in a role that does not suit them: labels as slopes, and counts as weights."""

import re

import numpy as np

from ...formula.nodes import quoted
from ...wording import code, count, names
from ..context import TableColumn
from ..finding import Finding, Remedy
from ..review import Results, Review

_LABEL_NAME = re.compile(r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:id|pid|no|nr|key|code|zip)$")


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
