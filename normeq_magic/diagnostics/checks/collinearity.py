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
from .aliases import dropped_columns, whole_terms
from .equations import members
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
    model = review.model
    spans = [span for span in _main_terms(model) if span.start not in review.near_aliases]
    if len(spans) < 2 or model.penalised or not review.analysis.has_residuals:
        return
    overlap = _Overlap.of(model, spans)
    if not overlap.high:
        yield Passed(f"The predictors can be told apart: the largest VIF among them is {number(overlap.worst, 2)}.")
        return
    remedies = _drop_some(review, overlap)
    if remedies and any(earlier.code == "aliased" and earlier.fix == remedies[0].cell for earlier in review.findings):
        return  # one column causes both, and it has been named
    first, widening = overlap.high[0], number(np.sqrt(overlap.worst), 2)
    involved = [span.label for span in dict.fromkeys([first, *_partners(review, overlap, first), *overlap.high])]
    width = "its interval is" if overlap.generalised[first][1] == 1 else "its intervals are about"
    yield Finding(
        "collinearity",
        "warning",
        f"{names(involved, 5)} move together" if len(involved) > 1 else f"{code(first.label)} moves with the others",
        f"{code(first.label)} has a VIF of {number(overlap.worst)}, "
        f"so {width} {widening} times as wide as if it varied alone. "
        "The separate effects are uncertain; predictions for similar rows are not harmed.",
        remedies=remedies or ridge(review),
        affects=("coefficients",),
        cause="collinearity",
        consequence=0.6 + 0.4 * float(np.log10(overlap.worst)),
    )


def _main_terms(model: Model) -> list[Span]:
    """The first term that each variable appears in."""
    seen: set[str] = set()
    spans = []
    for span in model.layout.spans:
        if not span.inputs & seen:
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
    dropped += _stand_ins(review, dropped)
    gone = frozenset[str]().union(*(span.inputs for span in dropped if span in start.vifs))
    terms = [span.term for span in model.layout.spans if span in dropped or span.inputs & gone]
    if (tried := review.attempt(model.formula.without(terms))) is None:
        return ()
    near = {model.layout.names[column] for column in review.near_aliases}
    spans = [span for span in _main_terms(tried) if span.label not in near]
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


def _stand_ins(review: Review, dropped: list[Span]) -> list[Span]:
    """The aliases that would take a dropped term's place. They may take that of a row number."""
    model = review.model
    gone = {column for span in dropped for column in span.columns.tolist()} - set(review.row_numbers)
    relations = dropped_columns(model).relations.items()
    aliases = [column for column, relation in relations if gone.intersection(members(model, column, relation))]
    return whole_terms(model, [*aliases, *review.near_aliases])


def _error_change(review: Review, start: _Overlap, tried: Model) -> list[str]:
    """A phrase for the worst-hit slope that stays, if there is one."""
    name = next((span.label for span in start.high if span.label in tried.names), None)
    if name is None:
        return []
    before, after = (fit.errors[fit.model.names.index(name)] for fit in (review.inference, Inference(tried)))
    return [f"the error of {code(name)} {goes(before, after)}"]
