"""Predictors that the data can hardly tell apart. A variable's own powers and interactions do not count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...algebra.cholesky import Factor, centred
from ...design.layout import Span
from ...model.estimation import Model
from ...model.inference import Inference
from ...summaries import Array
from ...wording import code, goes, listing, names, number
from ..conditioning import generalised_vifs
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review
from .aliases import whole_terms
from .remedies import ridge

MOST_VIF = 10
_MOST_DROPPED = 6
_AFFORDABLE = 1.05  # of the held-out error


@dataclass(frozen=True, eq=False)
class _Overlap:
    """Among some of a model's terms."""

    model: Model
    spans: list[Span]
    factor: Factor

    @classmethod
    def of(cls, model: Model, spans: list[Span]) -> "_Overlap":
        columns = np.append(0, np.intersect1d(np.concatenate([span.columns for span in spans]), model.kept))
        if np.array_equal(columns, model.kept) and not model.solution.basis.precise:
            return cls(model, spans, model.solution.factor)
        return cls(model, spans, Factor.of(model.gram, columns, 1e-14, model.rows))

    @cached_property
    def inverse(self) -> Array:
        solution = self.model.solution
        return solution.inverse[:-1, :-1] if self.factor is solution.factor else self.factor.inverse(len(solution.gram))

    @cached_property
    def generalised(self) -> dict[Span, tuple[float, int]]:
        found = generalised_vifs(centred(self.model.gram), self.inverse, self.factor.kept, self.spans)
        return dict(zip(self.spans, found, strict=True))

    @cached_property
    def vifs(self) -> dict[Span, float]:
        """For each column of a term: the generalised VIF to the power 1/columns."""
        return {span: vif ** (1 / size) if size else 1.0 for span, (vif, size) in self.generalised.items()}

    @property
    def worst(self) -> float:
        return max(self.vifs.values())

    @property
    def high(self) -> list[Span]:
        return sorted((span for span, vif in self.vifs.items() if vif > MOST_VIF), key=lambda span: -self.vifs[span])


def check(review: Review) -> Results:
    model, spans = review.model, _main_terms(review)
    if len(spans) < 2 or model.penalised or not review.analysis.has_residuals:
        return
    overlap = _Overlap.of(model, spans)
    if not overlap.high:
        yield Passed(f"The predictors can be told apart: the largest VIF among them is {number(overlap.worst, 2)}.")
        return
    first, widening = overlap.high[0], number(np.sqrt(overlap.worst), 2)
    involved = [span.label for span in dict.fromkeys([first, *_partners(review, overlap, first), *overlap.high])]
    if overlap.generalised[first][1] == 1:
        measure = f"a VIF of {number(overlap.worst)}, so its interval is {widening} times as wide"
    else:
        measure = f"a VIF of {number(overlap.worst)} for each of its columns, so its intervals are about {widening} times as wide"
    yield Finding(
        "collinearity",
        "warning",
        f"{names(involved, 5)} move together" if len(involved) > 1 else f"{code(first.label)} moves with the others",
        f"{code(first.label)} has {measure} as if it varied alone. "
        "The separate effects are uncertain; predictions for similar rows are not harmed.",
        remedies=_drop_some(review, overlap) or ridge(review),
        affects=("coefficients",),
        cause="collinearity",
        consequence=0.6 + 0.4 * float(np.log10(overlap.worst)),
    )


def _main_terms(review: Review) -> list[Span]:
    """The first term that each variable appears in."""
    seen: set[str] = set()
    spans = []
    for span in review.model.layout.spans:
        if not span.inputs & seen and span.start not in review.near_aliases:
            spans.append(span)
            seen |= span.inputs
    return spans


def _partners(review: Review, overlap: _Overlap, span: Span) -> list[Span]:
    """The terms that weigh most in predicting this one."""
    deviations = review.analysis.deviations
    column = span.columns[(overlap.inverse.diagonal() * deviations**2)[span.columns].argmax()]
    squares = (overlap.inverse[column] * deviations) ** 2
    weights = {other: squares[other.columns].sum() for other in overlap.spans if other is not span}
    least = min(squares[column] / 16, max(weights.values()))  # a quarter of its own SD, or else the heaviest
    return sorted((other for other in weights if weights[other] >= least), key=lambda other: -weights[other])


def _weakest(review: Review, overlap: _Overlap) -> Span:
    """Of the terms with a high VIF: one that numbers the rows, or else the one that explains least."""
    variances = overlap.inverse.diagonal()
    strengths = (overlap.inverse @ review.model.gram[-1]) ** 2 / np.where(variances > 0, variances, np.inf)
    return min(overlap.high, key=lambda span: (span.start not in review.row_numbers, strengths[span.columns].sum()))


def _drop_some(review: Review, start: _Overlap) -> tuple[Remedy, ...]:
    model, overlap = review.model, start
    dropped: list[Span] = []
    while 0 < len(overlap.high) <= 3 * (_MOST_DROPPED - len(dropped)):
        dropped.append(_weakest(review, overlap))
        overlap = _Overlap.of(model, [span for span in overlap.spans if span is not dropped[-1]])
    if overlap.high:
        return ()
    # An alias that stayed in the formula would take a dropped term's place.
    dropped += whole_terms(model, [*model.solution.aliased.tolist(), *review.near_aliases])
    gone = frozenset[str]().union(*(span.inputs for span in dropped if span in start.vifs))
    terms = [span.term for span in model.layout.spans if span in dropped or span.inputs & gone]
    if (tried := review.attempt(model.formula.without(terms))) is None:
        return ()
    staying = {span.label for span in overlap.spans}
    spans = [span for span in tried.layout.spans if span.label in staying]
    before, after = review.held_out_rmse(), review.analysis.held_out_after(tried)
    if not spans or after is None or not after.rmse <= _AFFORDABLE * before:
        return ()
    if (left := _Overlap.of(tried, spans)).high:
        return ()
    changes = [
        f"the largest VIF falls to {number(left.worst, 2)}",
        *_error_change(review, start, tried),
        f"held-out RMSE {goes(before, after.rmse)}",
    ]
    return (Remedy(f"Without {names(dict.fromkeys(s.label for s in dropped))}, {listing(changes)}.", tried.cell),)


def _error_change(review: Review, start: _Overlap, tried: Model) -> list[str]:
    """A phrase for the worst-hit slope that stays, if there is one."""
    name = next((span.label for span in start.high if span.label in tried.names), None)
    if name is None:
        return []
    before, after = (fit.errors[fit.model.names.index(name)] for fit in (review.inference, Inference(tried)))
    return [f"the error of {code(name)} {goes(before, after)}"]
