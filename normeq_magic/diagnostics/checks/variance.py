"""Residuals whose spread changes enough to mislead standard errors or prediction intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from ...algebra.solution import variances_given
from ...summaries import Array
from ...wording import code, goes, number, percent
from ..analysis import Analysis
from ..finding import Aspect, Finding, Passed, Remedy
from ..review import Results, Review
from ..sample import largest
from .remedies import error_change, logged_response
from .spread import Grouping, evening_weights, unequal_groupings

_TOO_SMALL = 1.25  # robust errors over classical ones
_TOO_LARGE = 0.75
_MISS_RATIO = 2.4  # times as many rows outside their prediction interval as there should be
_LEAST_LEVEL_ROWS = 20  # a rarer level's robust error rests on a handful of residuals, and is mostly noise
_MOST_COMPARED = 200
_WEIGHTS_COST = 1.05  # of the plain RMSE, which any weights raise a little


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
    def of(cls, review: Review) -> _Diagnosis:
        groupings = unequal_groupings(review, review.residuals) if review.can_judge_residuals else []
        if not groupings:
            return cls([], None, None)
        return cls(groupings, _misleading_errors(review), _poor_coverage(review, groupings[0]))


def check(review: Review) -> Results:
    if not len(review.model.slopes) or review.raised("trending"):
        return
    found = _Diagnosis.of(review)
    handled = _allowed_for(review)
    level = review.model.level
    errors = found.errors
    coverage = found.coverage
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
        evidence += (
            f". The error of {code(errors.name)} is too {'small' if errors.robust > errors.classical else 'large'}"
        )
        affects.append("intervals")
        remedies += _robust_remedies(review, errors)
        consequence = max(consequence, errors.robust / errors.classical, (errors.classical / errors.robust) ** 0.5)
    if coverage is not None:
        remedies += _evening_remedies(review, found.groupings)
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


def _allowed_for(review: Review) -> bool:
    return "unequal spread" in review.model.covariance.allows_for


def _widest_rows(review: Review, grouping: Grouping) -> Array:
    """Their ranks."""
    sample = review.analysis.scan.sample
    return np.asarray(sample.ranks[grouping.groups_of(sample) == grouping.widest])


def _outside(review: Review, ranks: Array) -> Array:
    """For each of these rows, whether it lies outside the fit's own prediction interval."""
    sample = review.analysis.scan.sample
    z = review.analysis.statistics.standardised(sample.errors, sample.leverage)[np.isin(sample.ranks, ranks)]
    return np.asarray(np.abs(z[np.isfinite(z)]) > ndtri((1 + review.model.level) / 2))


def _too_many(review: Review) -> float:
    allowed = 1 - review.model.level
    return min(_MISS_RATIO * allowed, allowed + 0.15)


def _poor_coverage(review: Review, grouping: Grouping) -> float | None:
    """The share of the widest group inside their prediction intervals, if that is too few."""
    if review.analysis.binary or not review.model.supports("independent rows"):
        return None
    outside = _outside(review, _widest_rows(review, grouping))
    allowed = 1 - review.model.level
    if not outside.any() or bdtrc(outside.sum() - 1, len(outside), allowed) > 1 / len(grouping.usable):
        return None  # the worst of this many groups does as badly by chance
    # The count is noisy and the normal curve may not fit, so the two estimates share the decision.
    seen = outside.mean()
    expected = 2 * ndtr(ndtri(allowed / 2) / grouping.spreads[grouping.widest])
    return float(1 - seen) if min((seen + expected) / 2, 1.3 * expected, 1.15 * seen) > _too_many(review) else None


def _misleading_errors(review: Review) -> _Errors | None:
    model = review.model
    inference = review.inference
    middle = review.analysis.scan.hc3_middle
    positions = _well_supported(review)
    dependent = review.raised("autocorrelation", "trending", "grouped-rows")
    if not len(positions) or (dependent and not _allowed_for(review)):  # HC3 would be wrong too
        return None
    loads = model.loadings(positions)
    classical = np.sqrt(variances_given(loads, model.solution.gram) * inference.variance)
    robust = inference.errors[positions] if middle is None else np.sqrt(variances_given(loads, middle))
    ratios = np.where((classical > 0) & (robust > 0), robust / classical, 1)
    # Errors that are too small claim too much, so they come first.
    worst = ratios.argmax() if ratios.max() > _TOO_SMALL else ratios.argmin()
    if _TOO_LARGE <= ratios[worst] <= _TOO_SMALL:
        return None
    return _Errors(model.names[positions[worst]], classical[worst], robust[worst])


def _well_supported(review: Review) -> Array:
    """Positions of the slopes that rest on enough rows."""
    model = review.model
    rows = np.full(model.layout.width, np.inf)
    rows[0] = 0
    for span in model.layout.spans:
        if factors := {coding.node for coding in span.codings if coding.levels}:
            # A slope within a level has that level's rows, which only the factor's own columns count.
            own = next((other for other in model.layout.spans if {*other.term} == factors), span)
            counts = review.analysis.scan.level_rows[own.columns]
            rows[span.columns] = counts if own.size == span.size else counts.min()
            if len(factors) == 1 and own.codings[0].contrast:
                rows[span.columns] = np.minimum(rows[span.columns], model.rows - counts.sum())
    positions = np.sort(largest(rows[model.reported], _MOST_COMPARED))
    columns = model.reported[positions]
    common = rows[columns] >= _LEAST_LEVEL_ROWS
    return np.asarray(positions[common])


def _robust_remedies(review: Review, errors: _Errors) -> list[Remedy]:
    if not review.model.formula.absorbed:
        outcome = f"With {code('--cov HC3')}, it {goes(errors.classical, errors.robust)}."
        return [Remedy(outcome, _robust_cell(review.analysis))]
    tried = review.trials.attempt(cov="HC1")
    change = tried and error_change(review.trials.base, tried, errors.name)
    return [review.trials.remedy(f"With {code('--cov HC1')}, it {change}.", tried)] if tried and change else []


def _robust_cell(analysis: Analysis) -> str:
    """No refit is needed: the estimates stay, and the residual pass has the errors."""
    kind = "HC1" if analysis.model.formula.absorbed else "HC3"
    return analysis.training.changed(cov=kind, ridge=None).cell()  # --ridge 0 would clash


def _evening_remedies(review: Review, groupings: list[Grouping]) -> tuple[Remedy, ...]:
    """A logarithm, or else weights, if the prediction intervals then hold."""
    trials = review.trials
    base = review if trials.base is review.analysis else Review.of(trials.base)
    groupings = groupings if base is review else _Diagnosis.of(base).groupings
    if not groupings:
        return ()
    widest = _widest_rows(base, groupings[0])
    mended = _mended(Review.of(trials.logged), widest) if trials.logged else None
    if mended and (remedies := logged_response(review, mended.outcome)):
        return (remedies[0]._replace(cell=mended.cell),)
    along = next((grouping for grouping in groupings if grouping.node), None)
    if along is None or along.node is None or review.model.survey.selection.weights:
        return ()
    weights = trials.parse(evening_weights(base, along, along.node))
    tried = None if weights is None else trials.on_same_rows(weights=weights)
    if tried is None or not (mended := _mended(Review.of(tried), widest)):
        return ()
    if (
        np.sqrt(np.mean(tried.scan.sample.residuals**2) / np.mean(base.analysis.scan.sample.residuals**2))
        > _WEIGHTS_COST
    ):
        return ()
    return (trials.remedy(f"With weights that follow the spread, {mended.outcome}.", tried)._replace(cell=mended.cell),)


def _mended(other: Review, widest: Array) -> Remedy | None:
    """How the same rows fare under a changed fit, and its cell, with robust errors if it still needs them."""
    after = _Diagnosis.of(other)
    if after.coverage is not None or not other.can_judge_residuals:
        return None
    coverage = 1 - np.mean(_outside(other, widest))
    if 1 - coverage > _too_many(other):
        return None
    robust = after.errors is not None and not _allowed_for(other)
    cell = _robust_cell(other.analysis) if robust else other.analysis.cell
    return Remedy(f"intervals cover {percent(coverage)} of those rows", cell)
