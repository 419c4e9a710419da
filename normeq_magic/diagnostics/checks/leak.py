"""A predictor that was computed from the response, and so will not be there when a prediction is needed."""

import numpy as np
import pandas as pd

from ...design.layout import Span
from ...wording import code, listing
from ..finding import Finding
from ..review import Results, Review
from .remedies import r_squared_change

_LEAST_ROWS = 30
_LEFT = 0.002  # of the squared errors without the term: measurements of different things seldom agree so well
_SAME_ORDER = 0.9995  # rank correlation
_MOST_NAMED = 2


def check(review: Review) -> Results:
    model = review.model
    spans = [span for span in model.layout.spans if span.is_number and span.start in model.kept]
    inputs = {name for node in model.formula.components for name in node.inputs}
    if model.rows < _LEAST_ROWS or not model.supports("independent rows"):
        return
    # With one predictor, a near-perfect line is what a calibration should give.
    suspects = [
        span for span in spans if (len(inputs) > 1 and _explains_all(review, span)) or _same_order(review, span)
    ]
    if not suspects:
        return
    suspects = suspects[::-1][:_MOST_NAMED]
    remedies = []
    for span in suspects:
        terms = [
            other.term for other in model.layout.spans if other.inputs <= span.inputs or span.term[0] in other.term
        ]
        if len(terms) < len(model.layout.spans) and (tried := review.trials.attempt(model.formula.without(terms))):
            outcome = f"Without {code(span.label)}, {r_squared_change(review.trials.base, tried)}."
            remedies.append(review.trials.remedy(outcome, tried))
    yield Finding(
        "leak",
        "warning",
        f"{listing((code(span.label) for span in suspects), joiner='or')} may have been computed from the response",
        f"It all but gives {code(model.formula.response.label)}, which a separate measurement seldom does. "
        "If so, the fit only restates that formula, and cannot predict a response that is not yet known.",
        remedies=tuple(remedies),
        affects=("coefficients", "predictions"),
        cause="a predictor made from the response",
        consequence=25,
        spoils=True,
    )


def _explains_all(review: Review, span: Span) -> bool:
    model = review.model
    position = np.searchsorted(model.reported, span.start)
    gain = (model.coefficients[position] / review.inference.unit_errors[position]) ** 2
    return bool(model.solution.rss < _LEFT * gain) and review.residuals.times is None


def _same_order(review: Review, span: Span) -> bool:
    """Whether it ranks many rows just as the response does, although the fit is far from a straight line's."""
    sample = review.residuals.sample
    values = sample.variables.get(span.term[0])
    response = sample.fitted + sample.residuals
    if values is None or len(values) < 3 * _LEAST_ROWS or not abs(np.corrcoef(values, response)[0, 1]) > 0.5:
        return False
    if review.residuals.times is not None and len(review.model.layout.spans) == 1:
        return bool(len(np.unique(values)) == len(np.unique(response.round(9))) < len(values))
    ranks = pd.DataFrame({"own": values, "response": response}).rank()
    several = len(review.model.layout.spans) > 1
    return bool(abs(ranks["own"].corr(ranks["response"])) > (_SAME_ORDER if several else 1 - 1e-9))
