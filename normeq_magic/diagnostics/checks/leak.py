"""A predictor that was computed from the response, and so will not be there when a prediction is needed."""

from collections.abc import Iterator

import numpy as np

from ...algebra.cholesky import Cholesky
from ...design.layout import Span
from ...summaries import Array
from ...wording import code, listing
from ..context import TableColumn
from ..finding import Finding
from ..residual_tests import jarque_bera, power_sums
from ..review import Results, Review
from ..sample import midranks
from .remedies import r_squared_change

_LEAST_ROWS = 30
_LEFT = 0.002  # of the squared errors without the term: measurements of different things seldom agree so well
_ROUNDING = 1e-7  # likewise: no measurement does
_STORED = 1e-5  # of the response: what the rounding of a stored ratio leaves
_NOT_NOISE = 40  # Jarque–Bera
_SAME_ORDER = 0.9995  # rank correlation
_MOST_NAMED = 2


def check(review: Review) -> Results:
    model = review.model
    spans = [
        span for span in model.layout.spans if span.is_number and span.start in model.kept and not span.term[0].lags
    ]
    inputs = {name for node in model.formula.components for name in node.inputs}
    if model.rows < _LEAST_ROWS or not model.supports("independent rows"):
        return
    # With one predictor, a near-perfect line is what a calibration should give.
    close = [span for span in spans if (len(inputs) > 1 and _explains_all(review, span)) or _same_order(review, span)]
    suspects = [span for span in close if not _only_precise(review, span)]
    if not (suspects := suspects or _factors_of_response(review, spans)):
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


def _factors_of_response(review: Review, spans: list[Span]) -> list[Span]:
    """As area and price per area are of the price, although a line through them fits only roughly."""
    modelled = [each for each in review.context.columns if each.modelled]
    parts = parts_of_response(review, modelled, _STORED) if review.inference.rsquared < 1 - _LEFT else set()
    return [span for span in spans if span.inputs <= parts] if len(parts) > 1 else []


def _gain(review: Review, span: Span) -> float:
    """The squared errors that the term explains."""
    position = np.searchsorted(review.model.reported, span.start)
    return float((review.model.coefficients[position] / review.inference.unit_errors[position]) ** 2)


def _explains_all(review: Review, span: Span) -> bool:
    if not review.model.solution.rss < _LEFT * _gain(review, span) or review.residuals.times is not None:
        return False
    sample = review.residuals.sample
    typical = np.median(np.abs(sample.fitted - np.median(sample.fitted)))  # a totals row alone can make R² near 1
    return bool(np.median(np.abs(sample.residuals)) < 0.15 * typical)


def _only_precise(review: Review, span: Span) -> bool:
    """A true law leaves noise, and the other terms their effects. A leak leaves rounding, or takes them over."""
    model = review.model
    solution = model.solution
    z = review.residuals.standardised
    if jarque_bera(power_sums(z), len(z))[0] > _NOT_NOISE or solution.rss < _ROUNDING * _gain(review, span):
        return False
    own = np.searchsorted(model.reported, span.start)
    inverse = review.inference.to_reported(solution.inverse)
    shares = inverse[own] / inverse[own, own]
    without = model.coefficients - shares * model.coefficients[own]
    variances = (inverse.diagonal() - shares * inverse[own]) * (solution.rss + _gain(review, span)) / solution.df_resid
    displaced = (without**2 > 16 * variances) & (model.coefficients**2 < 9 * inverse.diagonal() * solution.variance)
    return not (displaced & (model.reported > 0)).any() or review.raised("near-alias")


def _same_order(review: Review, span: Span) -> bool:
    """Whether it ranks many rows just as the response does, although the fit is far from a straight line's."""
    sample = review.residuals.sample
    values = sample.variables.get(span.term[0])
    response = sample.response
    if values is None or len(values) < 3 * _LEAST_ROWS or not abs(np.corrcoef(values, response)[0, 1]) > 0.5:
        return False
    if review.residuals.times is not None and len(review.model.layout.spans) == 1:
        return bool(len(np.unique(values)) == len(np.unique(response.round(9))) < len(values))
    agreement = abs(np.corrcoef(midranks(values), midranks(response))[0, 1])
    several = len(review.model.layout.spans) > 1
    return bool(agreement > (_SAME_ORDER if several else 1 - 1e-9))


def parts_of_response(review: Review, columns: list[TableColumn], tolerance: float) -> set[str]:
    """Those in a sum, or a product, that leaves no more than this share of the response's column."""
    inputs = review.model.formula.response.inputs
    columns = [each for each in columns if each.numbers is not None and each.gaps.mean() < 0.02]
    columns.sort(key=lambda each: each.name in inputs)
    if not columns or columns[-1].name not in inputs:
        return set()
    values = np.array([each.values[review.residuals.sample.ranks] for each in columns])
    values = values[:, np.isfinite(values).all(axis=0)]
    positive = np.flatnonzero(values.min(axis=1, initial=np.inf) > 0)
    parts = list(_needed_for_last(values, tolerance))
    if len(columns) - 1 in positive:
        parts += positive[list(_needed_for_last(np.log(values[positive]), tolerance))].tolist()
    return {columns[position].name for position in parts}


def _needed_for_last(values: Array, tolerance: float) -> Iterator[int]:
    """The rows without which the others do not add up to the last."""
    rows, count = values.shape
    if count < rows + 5:
        return
    centred = values - values.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    cholesky = Cholesky.of(products, np.flatnonzero(products.diagonal()[:-1] > 0))
    slopes = cholesky.solve(products[-1])
    left = max(products[-1, -1] - slopes @ products[-1], 1e-12 * products[-1, -1])
    if left < tolerance * products[-1, -1]:
        losses = slopes**2 / np.maximum(cholesky.inverse(rows).diagonal(), 1e-300)
        yield from np.flatnonzero(losses > 5 * left).tolist()
        relations = cholesky.relations()  # a part that a subtotal and the other parts make redundant
        tied = (np.abs(relations) * cholesky.norms > 1e-6 * cholesky.norms[cholesky.skipped, None]) @ (
            losses > 5 * left
        )
        yield from cholesky.skipped[tied].tolist()
