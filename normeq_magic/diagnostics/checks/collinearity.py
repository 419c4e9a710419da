"""Predictors that the data can hardly tell apart. A variable's own powers and interactions do not count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...algebra.cholesky import Cholesky
from ...algebra.thin import unpadded
from ...design.layout import Span
from ...model.fitted import Model
from ...summaries import Array
from ...wording import code, listing, names, number
from ..analysis import Analysis
from ..conditioning import generalised_vifs
from ..context import CONTROL_LEVELS
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review
from .aliases import dropped_columns, whole_terms
from .equations import members
from .remedies import NO_WORSE, error_change, held_out_change, reverses_a_sign, ridge

MOST_VIF = 10  # intervals are then over three times as wide
_MOST_DROPPED = 6
_MOST_MULTIPLIED = 20


@dataclass(frozen=True, eq=False)
class _Overlap:
    """Among some of a model's terms."""

    model: Model
    spans: list[Span]
    cholesky: Cholesky

    @classmethod
    def of(cls, model: Model, spans: list[Span]) -> _Overlap:
        columns = np.append(0, np.intersect1d(np.concatenate([span.columns for span in spans]), model.kept))
        if np.array_equal(columns, model.kept) and model.solution.passes == 1:
            return cls(model, spans, model.solution.cholesky)
        return cls(model, spans, model.white.about_means(columns, 1e-14))

    @cached_property
    def inverse(self) -> Array:
        solution = self.model.solution
        own = self.cholesky is solution.cholesky
        return unpadded(solution.inverse) if own else self.cholesky.inverse(len(solution.gram))

    @cached_property
    def generalised(self) -> dict[Span, tuple[float, int]]:
        found = generalised_vifs(self.model.white, self.inverse, self.cholesky.kept, self.spans)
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
    spans = [span for span in _main_terms(model) if span.start not in review.columns_in("near-alias")]
    if len(spans) < 2:
        return
    overlap = everything = _Overlap.of(model, spans)
    if overlap.high and (read := _to_be_read(review, spans)) != spans:
        overlap = _Overlap.of(model, read or spans[:1])
        if not overlap.high:
            yield from _absorbed(review, everything, read)
    if not overlap.high:
        yield Passed(f"The predictors can be told apart: the largest VIF among them is {number(overlap.worst, 2)}.")
        return
    remedies = _drop_some(review, overlap)
    if remedies and any(earlier.code == "aliased" and earlier.fix == remedies[0].cell for earlier in review.findings):
        return  # one column causes both, and it has been named
    first = overlap.high[0]
    widening = number(np.sqrt(overlap.worst), 2)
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
    """The terms that bring in a variable, other than as a product with an earlier one."""
    seen: set[str] = set()
    spans = []
    for span in model.layout.spans:
        product = len(span.term) > 1 or span.term[0].value == "*"
        if not (span.inputs & seen if product else span.inputs <= seen):
            spans.append(span)
            seen |= span.inputs
    return spans


def _controls_for_groups(model: Model, span: Span) -> bool:
    cluster = model.survey.cluster
    return span.sparse and (span.size + 1 >= CONTROL_LEVELS or (cluster is not None and cluster.inputs == span.inputs))


def _to_be_read(review: Review, spans: list[Span]) -> list[Span]:
    """Without the factors that only hold groups apart, or a stored square or product such as `expersq`."""
    variables = review.residuals.sample.variables
    numbers = {span: variables[span.term[0]][:200] for span in spans if span.is_number and span.term[0] in variables}
    made = set()
    for span, values in list(numbers.items())[:_MOST_MULTIPLIED]:
        others = np.array([other for each, other in numbers.items() if each is not span][:_MOST_MULTIPLIED], ndmin=2)
        for other in others if others.size else ():
            products = others * other
            alike = (products @ values) ** 2 > (1 - 1e-9) * (products**2).sum(axis=1) * (values @ values)
            if alike.any() and len(np.unique(values)) > 2:
                made.add(span)
    return [span for span in spans if span not in made and not _controls_for_groups(review.model, span)]


def _absorbed(review: Review, overlap: _Overlap, read: list[Span]) -> Results:
    controls = [span.label for span in overlap.spans if _controls_for_groups(review.model, span)]
    if controls and (spans := [span for span in overlap.high if span in read]):
        yield Finding(
            "collinearity",
            "note",
            f"{code(spans[0].label)} varies little with {names(controls)} held fixed",
            f"Its VIF is {number(overlap.vifs[spans[0]])}. That is the price of comparing like with like, "
            "and its interval shows it.",
            consequence=0.4,
        )


def _partners(review: Review, overlap: _Overlap, span: Span) -> list[Span]:
    """The terms that weigh most in predicting this one."""
    deviations = review.model.moments.deviations
    column = span.columns[(overlap.inverse.diagonal() * deviations**2)[span.columns].argmax()]
    squares = (overlap.inverse[column] * deviations) ** 2
    weights = {other: squares[other.columns].sum() for other in overlap.spans if other is not span}
    least = min(squares[column] / 16, max(weights.values()))  # a quarter of its own SD, or else the heaviest
    return sorted((other for other in weights if weights[other] >= least), key=lambda other: -weights[other])


def _weakest(review: Review, overlap: _Overlap) -> Span:
    """Of the terms with a high VIF: one that numbers the rows, or else the one that explains least."""
    row_numbers = review.columns_in("row-number")
    variances = overlap.inverse.diagonal()
    slopes = overlap.inverse @ np.append(0, review.model.white.centred(np.array([-1]))[0, 1:])
    strengths = slopes**2 / np.where(variances > 0, variances, np.inf)
    return min(overlap.high, key=lambda span: (span.start not in row_numbers, strengths[span.columns].sum()))


def _drop_some(review: Review, start: _Overlap) -> tuple[Remedy, ...]:
    model = review.model
    overlap = start
    dropped: list[Span] = []
    while 0 < len(overlap.high) <= 3 * (_MOST_DROPPED - len(dropped)):
        dropped.append(_weakest(review, overlap))
        overlap = _Overlap.of(model, [span for span in overlap.spans if span is not dropped[-1]])
    if overlap.high:
        return ()
    dropped += _stand_ins(review, dropped)
    gone = frozenset[str]().union(*(span.inputs for span in dropped if span in start.vifs))
    gone = gone.difference(*(span.inputs for span in overlap.spans))
    terms = [span.term for span in model.layout.spans if span in dropped or span.inputs & gone]
    if (tried := review.trials.attempt(model.formula.without(terms))) is None:
        return ()
    apart = {span.label for span in _main_terms(model) if span not in start.vifs}
    spans = [span for span in _main_terms(tried.model) if span.label not in apart]
    base = review.trials.base
    if not spans or not tried.held_out_rmse <= NO_WORSE * base.held_out_rmse:
        return ()
    if (left := _Overlap.of(tried.model, spans)).high or reverses_a_sign(base, tried):
        return ()
    changes = [
        f"the largest VIF falls to {number(left.worst, 2)}",
        *_error_change(base, start, tried),
        held_out_change(base, tried),
    ]
    without = names(dict.fromkeys(span.label for span in dropped))
    return (review.trials.remedy(f"Without {without}, {listing(changes)}.", tried),)


def _stand_ins(review: Review, dropped: list[Span]) -> list[Span]:
    """The aliases that would take a dropped term's place. They may take that of a row number."""
    model = review.model
    gone = {column for span in dropped for column in span.columns.tolist()} - set(review.columns_in("row-number"))
    relations = dropped_columns(model).relations.items()
    aliases = [column for column, relation in relations if gone.intersection(members(model, column, relation))]
    return whole_terms(model, [*aliases, *review.columns_in("near-alias")])


def _error_change(base: Analysis, start: _Overlap, tried: Analysis) -> list[str]:
    """A phrase for the worst-hit slope that stays, if there is one."""
    changes = ((span.label, error_change(base, tried, span.label)) for span in start.high)
    return [f"the error of {code(name)} {change}" for name, change in changes if change][:1]
