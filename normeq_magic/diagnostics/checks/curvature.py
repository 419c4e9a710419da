"""A missing power, logarithm or product that would predict held-out rows better."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from ...formula.nodes import Node, applied, power
from ...formula.terms import Term, term_label
from ...summaries import Array
from ...wording import code, contrasted, percent
from ..finding import Finding, Passed
from ..review import FALSE_ALARMS, Results, Review, remedy
from ..sample import largest
from .logarithm import logged_response

_GAIN = 0.02  # of the held-out error
_HIGHEST_POWER = 4
_MOST_VARIABLES = 12
_MOST_MULTIPLIED = 5
_ROBUST_T = 2.5


def _standard(values: Array) -> Array:
    centred = values - values.mean()
    return np.asarray(centred / (np.sqrt(centred @ centred / len(values)) or 1))


def _candidates(review: Review) -> Iterator[tuple[Term, Array]]:
    model, sample, errors = review.model, review.residuals.sample, review.residuals.errors
    numeric = {node: _standard(v) for node, v in sample.variables.items() if node not in model.survey.levels}
    alone = [term[0].args[0] if term[0].value in ("center", "scale") and term[0].kind == "learnt" else term[0]
             for term in model.formula.terms if len(term) == 1]  # fmt: skip
    powers = {(base.text, exponent) for base, exponent in (node.as_power for node in alone)}
    linear = [node for node in numeric if (node.text, 1) in powers]
    bends = np.array([_bend(numeric[node], errors) for node in linear])
    for node in (linear[i] for i in sorted(largest(bends, _MOST_VARIABLES))):
        raw = sample.variables[node]
        exponent = next(k for k in itertools.count(2) if (node.text, k) not in powers)
        if exponent <= _HIGHEST_POWER:
            base = numeric[node] if model.formula.intercept else raw / np.abs(raw).max()
            yield (power(node, exponent),), base * base if exponent == 2 else base**exponent
        if node.kind == "column" and raw.min() > 0 and raw.max() > 3 * raw.min():
            yield (applied("log", np.log, node),), np.log(raw)
    fitted = sample.fitted - sample.fitted.mean()
    strongest = sorted(largest(np.array([abs(numeric[node] @ fitted) for node in linear]), _MOST_MULTIPLIED))
    for first, second in itertools.combinations((linear[i] for i in strongest), 2):
        values = numeric if model.formula.intercept else sample.variables
        yield (first, second), values[first] * values[second]


def _bend(values: Array, errors: Array) -> float:
    squares = _standard(values * values)
    return float(abs(squares @ errors))


def _promising(review: Review) -> list[tuple[Term, Array]]:
    """The significant candidates that cut the leave-one-out error, best first, each with its new part."""
    residuals, candidates = review.residuals, list(_candidates(review))
    if not candidates:
        return []
    errors, free = residuals.errors, residuals.free
    columns = residuals.whitened(np.array([values for _, values in candidates]))
    new = residuals.unexplained(columns)
    sizes, spare = np.einsum("ij,ij->i", new, new), len(errors) - len(residuals.factor.kept) - 1
    gains = (new @ errors) ** 2 / np.where(sizes > 1e-10 * np.einsum("ij,ij->i", columns, columns), sizes, np.inf)
    threshold = stdtrit(max(spare, 1), FALSE_ALARMS / 2 / len(candidates)) ** 2
    before, found = np.sum((errors / (1 - residuals.leverage))[free] ** 2), []
    for position in np.flatnonzero(gains * spare > threshold * (errors @ errors - gains)):
        unit = new[position] / np.sqrt(sizes[position])
        left_out = ((errors - unit * (unit @ errors)) / np.maximum(1 - residuals.leverage - unit**2, 1e-6))[free]
        if left_out @ left_out < (1 - _GAIN) * before and gains[position] > _ROBUST_T**2 * np.sum(
            (unit[free] * left_out) ** 2
        ):
            found.append((left_out @ left_out * (1.01 if len(candidates[position][0]) > 1 else 1), position, unit))
    return [(candidates[position][0], unit) for _, position, unit in sorted(found, key=lambda entry: entry[:2])]


def check(review: Review) -> Results:
    model = review.model
    if not review.can_judge_residuals or review.binary or not model.formula.terms:
        return
    for term, unit in _promising(review)[:2]:
        tried, before = review.attempt(model.formula.adding(_as_typed(review, term))), review.analysis.held_out
        after = review.analysis.held_out_after(tried) if tried and tried.rows == model.rows else None
        if tried is None or before is None or after is None or after.rmse > (1 - _GAIN) * before.rmse:
            continue
        residuals, gain = review.residuals, 1 - after.rmse / before.rmse
        residuals.errors = residuals.errors - unit * (unit @ residuals.errors)
        added = remedy(
            f"Adding {code(term_label(term))} takes held-out RMSE {contrasted(before.rmse, after.rmse)}.", tried
        )
        logged = logged_response(review, better_than=after.rmse)
        variable: Node = term[0] if len(term) > 1 else term[0].args[0]
        yield Finding(
            "curvature",
            "warning",
            f"The effect of {code(variable.label)} "
            + (f"depends on {code(term[1].label)}" if len(term) > 1 else "bends"),
            f"The model misses a pattern that makes up {percent(gain)} of its error, "
            "so it is too high for some rows and too low for others.",
            (added, *logged),
            ("coefficients", "predictions"),
            1 + 15 * gain,
        )
        return
    yield Passed("No power, logarithm or product that was tried predicts better.")


def _as_typed(review: Review, term: Term) -> Term:
    """With the formula's own nodes, which read their columns as the user's cell will."""
    own = {node.text: node for node in review.model.formula.factors}
    return tuple(own.get(node.text, node) for node in term)
