"""What goes wrong with fixed effects, and factors that would be better absorbed."""

from dataclasses import replace

import numpy as np

from ...formula.nodes import column
from ...formula.unwrapping import uncategorised
from ...wording import code, count, number, percent
from ..finding import Finding, Remedy
from ..review import Results, Review

_MANY_LEVELS = 500  # from here, their coefficients cost more time than all the rest, and nobody reads them
_NEGATIVE = 0.05  # of a treatment's weights, which add up to 1


def many_dummies(review: Review) -> Results:
    formula = review.model.formula
    spans = review.model.layout.spans
    long = [span for span in spans if span.sparse and len(span.term) == 1 and span.size >= _MANY_LEVELS]
    long = [span for span in long if not any(span.term[0] in other.term for other in spans if other is not span)]
    if not long:
        return
    nodes = [uncategorised(span.term[0]) for span in long]
    groups = [column(node.value, "raw") if node.kind == "column" else node for node in nodes]
    if any(inner.kind == "learnt" for node in groups for inner in node.walk()):
        return
    formula = formula.without([span.term for span in long])
    tried = review.trials.attempt(replace(formula, absorbed=(*formula.absorbed, *groups), intercept=True))
    outcome = f"Absorbed, the other estimates stay, and the effects are in {code('.fixed_effects')}."
    yield Finding(
        "many-dummies",
        "note",
        f"{code(long[0].label)} makes {count(long[0].size, 'column')}",
        "If it only holds groups apart, absorbing it is far faster, and has no limit on its levels.",
        remedies=(Remedy(outcome, tried.cell),) if tried else (),
        consequence=1,
    )


def lagged_response(review: Review) -> Results:
    """Nickell's bias: a unit's effect is estimated from the same errors that its lagged response holds."""
    model = review.model
    formula = model.formula
    panel = model.request.expressions.get("panel")
    if panel not in formula.absorbed:
        return
    periods = model.rows / len(model.survey.groups[panel])
    for span in model.layout.spans:
        node = span.term[0]
        own_lag = (
            span.is_number and node.kind == "lag" and node.value == 1 and node.args[0].text == formula.response.text
        )
        if not own_lag or span.term in formula.instrumented or span.label not in model.names:
            continue
        position = model.names.index(span.label)
        bias = (1 + model.coefficients[position]) / periods
        if (size := bias / review.analysis.yardsticks[position]) > 1:
            response = formula.response.text
            yield Finding(
                "short-panel",
                "warning",
                f"{code(span.label)} is biased downwards beside the effects of {code(panel.label)}",
                f"With about {number(periods, 2)} periods for each, it can be too low by about {number(bias, 2)}, or "
                f"{number(size, 2)} standard errors. Anderson and Hsiao's remedy takes differences of all the terms, "
                f"as in {code(f'diff({response}) ~ 1 | lag(diff({response})) ~ lag({response}, 2)')}.",
                affects=("coefficients",),
                cause="a lagged response in a short panel",
                consequence=min(size, 5),
            )


def negative_weights(review: Review) -> Results:
    """A treatment's slope is a weighted sum of the treated rows' effects (de Chaisemartin and D'Haultfœuille)."""
    model = review.model
    context = review.context
    if len(model.formula.absorbed) < 2:
        return
    for position, parts in zip(context.quoted, context.parts, strict=True):
        span = model.layout.span_of[int(model.reported[position])]
        values = context.sample.variables.get(span.term[0]) if span.is_number else None
        if values is None or not np.isin(values, (0, 1)).all():
            continue
        weights = parts * values * np.sqrt(context.sample.values.get("weights", 1.0))
        if weights.sum() > 0 and (share := -weights[weights < 0].sum() / weights.sum()) > _NEGATIVE:
            yield Finding(
                "negative-weights",
                "note",
                f"Some rows with {code(span.label)} serve as controls",
                f"As when a treatment starts at different times, {percent(np.mean(weights[values == 1] < 0))} of them "
                f"count negatively, with weights that add up to −{share:.2f}. If its effect grows or differs between "
                "groups, the slope is no average of those effects. Fit an effect for each start and period instead.",
                affects=("coefficients",),
                cause="treated rows as controls",
                consequence=2,
            )
            return
