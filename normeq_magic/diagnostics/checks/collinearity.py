"""Predictors that the data can hardly tell apart. A variable's own powers and interactions do not count."""

from dataclasses import dataclass

import numpy as np

from ...algebra.cholesky import Factor, centred
from ...design.layout import Span
from ...model.inference import Inference
from ...summaries import Array
from ...wording import code, contrasted, names, number
from ..conditioning import generalised_vifs
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review, remedy

MOST_VIF = 10
_MOST_DROPPED = 8
_AFFORDABLE = 1.05  # of the held-out error


@dataclass(frozen=True, eq=False)
class _Overlap:
    spans: list[Span]
    inverse: Array
    vifs: Array  # for each column of a term: the generalised VIF to the power 1/columns

    @classmethod
    def of(cls, review: Review, spans: list[Span]) -> "_Overlap":
        model = review.model
        columns = np.intersect1d(np.concatenate([span.columns for span in spans]), model.kept)
        factor = Factor.of(model.gram, np.append(0, columns), 1e-14, model.rows)
        inverse = factor.inverse(len(model.gram))
        found = generalised_vifs(centred(model.gram), inverse, factor.kept, spans)
        return cls(spans, inverse, np.array([vif ** (1 / size) if size else 1.0 for vif, size in found]))

    @property
    def high(self) -> list[Span]:
        return [self.spans[i] for i in np.argsort(-self.vifs, kind="stable") if self.vifs[i] > MOST_VIF]


def _main_terms(review: Review) -> list[Span]:
    """The first term that each variable appears in."""
    seen: set[str] = set()
    spans = []
    for span in review.model.layout.spans:
        if not span.inputs & seen and span.start not in review.near_aliases:
            spans.append(span)
            seen |= span.inputs
    return spans


def check(review: Review) -> Results:
    model, spans = review.model, _main_terms(review)
    if len(spans) < 2 or model.penalised or not review.analysis.has_residuals:
        return
    overlap = _Overlap.of(review, spans)
    worst = overlap.vifs.max()
    if worst <= MOST_VIF:
        yield Passed(f"The predictors can be told apart: the largest VIF among them is {number(worst)}.")
        return
    first = overlap.high[0]
    involved = [span.label for span in dict.fromkeys([*overlap.high, *_partners(review, overlap, first)])]
    yield Finding(
        "collinearity",
        "warning",
        f"{names(involved, 5)} move together" if len(involved) > 1 else f"{code(first.label)} moves with the others",
        f"{code(first.label)} has a VIF of {number(worst)}, so its interval is {number(worst**0.5, 2)} times as wide "
        "as if it varied alone. The separate effects are uncertain; predictions for similar rows are not harmed.",
        _drop_some(review, overlap),
        ("coefficients",),
        float(np.log10(worst)),
    )


def _partners(review: Review, overlap: _Overlap, span: Span) -> list[Span]:
    """The terms that weigh most in predicting this one."""
    inflation = overlap.inverse.diagonal() * review.analysis.deviations**2
    column = span.columns[inflation[span.columns].argmax()]
    weights = np.abs(overlap.inverse[column]) * review.analysis.deviations
    own = weights[column]
    weights[span.columns] = 0
    chosen = [c for c in np.argsort(-weights)[:8].tolist() if weights[c] > min(0.25 * own, 0.99 * weights.max())]
    return [review.model.layout.span_of[c] for c in chosen]


def _drop_some(review: Review, overlap: _Overlap) -> tuple[Remedy, ...]:
    model, start = review.model, overlap
    dropped: list[Span] = []
    while overlap.high and len(dropped) < _MOST_DROPPED and len(overlap.spans) > 1:
        slopes = overlap.inverse @ model.gram[-1]
        strengths = slopes**2 / np.where(overlap.inverse.diagonal() > 0, overlap.inverse.diagonal(), np.inf)
        dropped.append(min(overlap.high, key=lambda span: strengths[span.columns].sum()))
        overlap = _Overlap.of(review, [span for span in overlap.spans if span is not dropped[-1]])
    gone = frozenset[str]().union(*(span.inputs for span in dropped))
    terms = [span.term for span in model.layout.spans if span.inputs & gone]
    tried = None if overlap.high else review.attempt(model.formula.without(terms))
    before = review.analysis.held_out
    after = tried and review.analysis.held_out_after(tried)
    if tried is None or before is None or after is None or after.rmse > _AFFORDABLE * before.rmse:
        return ()
    outcome = f"Without {names(span.label for span in dropped)}, the largest VIF goes "
    outcome += f"{contrasted(start.vifs.max(), overlap.vifs.max())}"
    if staying := [span for span in start.high if span.is_number and span not in dropped and span.label in tried.names]:
        errors = (i.errors[i.model.names.index(staying[0].label)] for i in (review.inference, Inference(tried)))
        outcome += f", the error of {code(staying[0].label)} {contrasted(*errors)}"
    return (remedy(f"{outcome} and held-out RMSE {contrasted(before.rmse, after.rmse)}.", tried),)
