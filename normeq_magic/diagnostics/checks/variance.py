"""Residuals whose spread changes enough to mislead standard errors or prediction intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from ...summaries import Array
from ...wording import code, number, percent
from ..analysis import Analysis
from ..finding import Aspect, Finding, Passed, Remedy
from ..review import Results, Review
from ..sample import largest
from .remedies import logged_response
from .sandwiches import errors_given, loadings
from .spread import Grouping, unequal_groupings

_TOO_SMALL = 1.25  # robust errors over classical ones
_TOO_LARGE = 0.75
_MISS_RATIO = 2.1  # times as many rows outside their prediction interval as there should be
_LEAST_LEVEL_ROWS = 20  # a rarer level's robust error rests on a handful of residuals, and is mostly noise
_MOST_COMPARED = 200


class _Errors(NamedTuple):
    """Of the coefficient for which the two differ most."""

    name: str
    classical: float
    robust: float


@dataclass(frozen=True, eq=False)
class _Diagnosis:
    groupings: list[Grouping]
    errors: _Errors | None  # None where they differ too little to matter
    coverage: float | None  # in the widest group; None where it is near enough

    @classmethod
    def of(cls, review: Review) -> "_Diagnosis":
        groupings = unequal_groupings(review, review.residuals) if review.can_judge_residuals else []
        if not groupings:
            return cls([], None, None)
        return cls(groupings, _misleading_errors(review), _poor_coverage(review, groupings[0]))


def check(review: Review) -> Results:
    if not review.can_judge_residuals or review.model.penalised or not len(review.inference.slopes):
        return
    found, handled, level = _Diagnosis.of(review), review.inference.robust, review.options.level
    errors, coverage = found.errors, found.coverage
    if errors is None and coverage is None:
        yield Passed("Any change in the residuals' spread is too small to mislead the intervals.")
        return
    worst = found.groupings[0]
    ratio = f"{number(worst.ratio, 2)} times as wide there as" if worst.ratio < 100 else "far wider there than"
    evidence = f"They are {ratio} at their narrowest"
    affects: list[Aspect] = []
    remedies: list[Remedy] = []
    consequence = 0.0
    if coverage is not None:
        evidence += f", and {percent(level)} prediction intervals cover only {percent(coverage)} of those rows"
        affects.append("predictions")
        consequence = (1 - coverage) / (1 - level) / 2.5
    if handled:
        evidence += ". The robust errors allow for it" + ("; prediction intervals do not" if affects else "")
    elif errors is not None:
        evidence += f". The robust error of {code(errors.name)} is {number(errors.robust)}, "
        evidence += f"against the classical {number(errors.classical)}"
        affects.append("intervals")
        remedies.append(_robust_remedy(review, errors))
        consequence = max(consequence, errors.robust / errors.classical, (errors.classical / errors.robust) ** 0.5)
    if coverage is not None:
        remedies += _evening_remedies(review, found, errors_settled=handled or bool(remedies))
    yield Finding(
        "unequal-variance",
        "note" if handled else "warning",
        f"The residuals spread most where {worst.place(review)}",
        f"{evidence}.",
        remedies=tuple(remedies),
        affects=tuple(affects),
        cause="unequal spread",
        consequence=min(consequence, 5),
    )


def _poor_coverage(review: Review, grouping: Grouping) -> float | None:
    """The share of the widest group inside the fit's own prediction intervals, if that is too few."""
    if review.binary or review.options.generalised:
        return None
    sample, allowed = review.analysis.scan.sample, 1 - review.options.level
    z = review.analysis.gauge.standardised(sample.errors, sample.leverage)
    z, reach = z[(grouping.groups_of(sample) == grouping.widest) & np.isfinite(z)], -ndtri(allowed / 2)
    outside = np.count_nonzero(np.abs(z) > reach)
    # The count is noisy and the normal curve may not fit, so the two estimates share the decision.
    seen, expected = outside / len(z), 2 * ndtr(-reach / grouping.spreads[grouping.widest])
    too_many = min(_MISS_RATIO * allowed, allowed + 0.15)
    beyond_chance = outside and bdtrc(outside - 1, len(z), allowed) < 1 / len(grouping.usable)
    return 1 - seen if beyond_chance and min((seen + expected) / 2, 1.3 * expected) > too_many else None


def _misleading_errors(review: Review) -> _Errors | None:
    model, inference, middle = review.model, review.inference, review.analysis.scan.sums.hc3_middle
    positions = _well_supported(review)
    if not len(positions) or (review.raised("autocorrelation") and not inference.robust):  # HC3 would be wrong too
        return None
    loads = loadings(model, positions)
    classical = errors_given(loads, model.solution.gram) * np.sqrt(inference.variance)
    robust = inference.errors[positions] if middle is None else errors_given(loads, middle)
    ratios = np.where((classical > 0) & (robust > 0), robust / classical, 1)
    # Errors that are too small claim too much, so they come first.
    worst = ratios.argmax() if ratios.max() > _TOO_SMALL else ratios.argmin()
    if _TOO_LARGE <= ratios[worst] <= _TOO_SMALL:
        return None
    return _Errors(model.names[positions[worst]], classical[worst], robust[worst])


def _well_supported(review: Review) -> Array:
    """Positions of the slopes that rest on enough rows."""
    model, unweighted = review.model, review.analysis.scan.sums.unweighted_gram
    rows = np.full(model.layout.width, np.inf)
    rows[0] = 0
    for span in model.layout.spans:
        if span.sparse and all(coding.levels for coding in span.codings):
            rows[span.columns] = (model.data.gram if unweighted is None else unweighted).diagonal()[span.columns]
    positions = np.sort(largest(rows[model.reported], _MOST_COMPARED))
    return np.asarray(positions[rows[model.reported[positions]] >= _LEAST_LEVEL_ROWS])


def _robust_remedy(review: Review, errors: _Errors) -> Remedy:
    model, critical = review.model, review.inference.critical(review.options.level)
    before, after = number(critical * errors.classical), number(critical * errors.robust)
    return Remedy(
        f"With {code('--cov HC3')}, its interval goes from ±{before} to ±{after}.",
        model.request.changed(model.formula, cov="HC3").cell(model.formula),
    )


def _evening_remedies(review: Review, found: _Diagnosis, errors_settled: bool) -> tuple[Remedy, ...]:
    """A logarithm, or else weights, if the prediction intervals then hold."""

    def mends(other: Review) -> bool:
        after = _Diagnosis.of(other)
        return after.coverage is None and (errors_settled or after.errors is None)

    benefit = "the prediction intervals hold throughout"
    if review.logged and mends(review.logged) and (remedies := logged_response(review, benefit)):
        return remedies
    along = next((grouping for grouping in found.groupings if grouping.node), None)
    weights = review.parse(_weights_for(review, along)) if along and not review.options.weights else None
    tried = weights and review.attempt(weights=weights)
    if tried is None or tried.rows != review.model.rows or not mends(Review(Analysis(tried))):
        return ()
    return (Remedy(f"With weights that follow the spread, {benefit}.", tried.cell),)


def _weights_for(review: Review, grouping: Grouping) -> str:
    """An expression for 1/variance: a step for one level, or else a power or exponential of the variable."""
    assert grouping.node is not None
    name, usable, variances = grouping.node.text, grouping.usable, grouping.spreads**2
    if grouping.edges is None:
        others = np.mean(grouping.z[grouping.members != grouping.widest] ** 2)
        label = review.model.survey.levels[grouping.node].labels.tolist()[grouping.widest]
        subject = grouping.node.args[0].text if grouping.node.kind == "category" else name
        return f"1 / (1 + {variances[grouping.widest] / others - 1:.2g} * ({subject} == {label!r}))"
    values = grouping.values
    centre = float(f"{np.median(values):.4g}")
    centred = name if abs(centre) < 3 * values.std() else f"({name} {'-' if centre > 0 else '+'} {abs(centre):.15g})"
    shapes = {f"exp({{:.2g}} * {centred})": values}
    if values.min() > 0:
        shapes[f"{name if grouping.node.kind != 'operator' else f'({name})'}^{{:.2g}}"] = np.log(values)
    fits = []
    for template, shape in shapes.items():
        x, y = grouping.means(shape)[usable], -np.log(np.maximum(variances[usable], 1e-12))
        x -= x.mean()
        fits.append((abs(x @ y) / np.linalg.norm(x), template.replace("{:.2g}", f"{x @ y / (x @ x):.2g}", 1)))
    return max(fits)[1]
