"""A few outlying rows that together move a coefficient by more than its standard error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...algebra.cholesky import Cholesky
from ...algebra.solution import left_out, variances_given
from ...design.levels import level_text
from ...formula.nodes import Node
from ...sources.memory import InMemory
from ...summaries import Array
from ...wording import code, contrasted, count, goes, names, number
from ..analysis import Analysis
from ..finding import Finding, Passed, Remedy
from ..residuals import Residuals
from ..review import Results, Review
from ..sample import Sample, largest
from .missing_terms import best_addition
from .spread import unequal_groupings

_BY_CHANCE = 0.005  # that any row of healthy data counts as an outlier
_FEW = 10
_REMOTE = 2.5  # times the mean leverage
_COMPANION = 0.8  # of the threshold, for remote rows once there is one outlier
_MINOR = 0.3  # of the largest row's pull
_PER_ROW = 0.06  # standard errors: the more rows are picked from a long tail, the more they pull
_GROSS = 5  # standard errors; predictions then suffer too
_MOST_COEFFICIENTS = 4


@dataclass(frozen=True, eq=False)
class _Removal:
    """Some rows left out together, by Woodbury's identity."""

    rows: Sample
    surprises: Array  # each row's error under the fit without them all, in standard errors
    pulls: Array  # each row's share of the change in the reported coefficients
    variance: float  # of the errors without them

    @classmethod
    def of(cls, review: Review, rows: Sample) -> "_Removal":
        """A row that the rest could not be fitted without, such as the last of its level, stays in."""
        design = rows.white.to_array().T
        solution = review.model.solution
        directions = design @ solution.inverse[:-1, :-1]
        most = max(int(review.model.solution.df_resid) - 3, 0)
        cholesky = Cholesky.of(np.eye(len(rows)) - directions @ design.T, np.arange(len(rows)), 1e-8, most)
        gone = cholesky.kept
        inverse = cholesky.inverse(len(rows))
        misses = inverse @ rows.errors
        variance = max(solution.rss - misses @ rows.errors, 1e-14 * solution.rss)
        variance /= review.model.solution.df_resid - len(gone)
        surprises = misses[gone] / np.sqrt(variance * inverse.diagonal()[gone])
        return cls(rows[gone], surprises, review.model.from_working(directions[gone] * misses[gone, None]), variance)


class _Move(NamedTuple):
    size: float  # in units of what chance does
    position: int  # of the coefficient
    removal: _Removal


def check(review: Review) -> Results:
    outliers = _outliers(review)
    move = _largest_move(review, _Removal.of(review, outliers)) if len(outliers) else None
    if move is not None and move.size > 1:
        rest = review.residuals.without(move.removal.rows.ranks)
        if not _on_a_curve(review, move.removal.rows, rest) and not _in_a_wide_spread(review, move.removal, rest):
            yield _finding(review, move)
            yield rest
            return
    yield Passed("No few outlying rows move a coefficient by more than chance does.")


def _threshold(review: Review) -> float:
    """The studentised residual that healthy data of this size seldom reaches."""
    return float(-stdtrit(review.model.solution.df_resid - 1, _BY_CHANCE / 2 / review.model.rows))


def _outliers(review: Review) -> Sample:
    """Rows that stand out alone, and remote rows that stand out once they can no longer mask each other."""
    rows = review.analysis.scan.notable
    statistics = review.analysis.statistics
    threshold = _threshold(review)
    leverage = np.where(rows.leverage < 1, rows.leverage, 0)
    sizes = np.abs(statistics.studentised(statistics.standardised(rows.errors, rows.leverage)))
    alone = np.flatnonzero(sizes > threshold)
    alone = alone[largest(sizes[alone] ** 2 * leverage[alone], 4 * _FEW)]
    remote = largest(leverage, min(_FEW, review.model.rows // 8))
    remote = remote[leverage[remote] > min(_REMOTE * review.model.solution.dimension / review.model.rows, 0.25)]
    suspects = np.union1d(alone, remote)
    if not len(suspects):
        return rows[suspects]
    trial = _Removal.of(review, rows[suspects])
    surprises = np.abs(trial.surprises)
    if not len(alone) and not (surprises > threshold).any():
        return rows[alone]
    unmasked = np.isin(rows.ranks[suspects], trial.rows.ranks[surprises > _COMPANION * threshold])
    return rows[np.union1d(alone, suspects[unmasked])]


def _largest_move(review: Review, outliers: _Removal) -> _Move | None:
    """For the coefficients that the outliers pull most, those of them that pull the same way."""
    model = review.model
    errors = review.inference.errors
    slopes = (errors > 0) & ((model.reported > 0) | (len(model.reported) == 1))
    pulled = np.where(slopes, np.abs(outliers.pulls).sum(axis=0) / errors, 0)
    positions = np.array([position for position in largest(pulled, _MOST_COEFFICIENTS) if pulled[position]], int)
    loads = model.loadings(positions)
    moves = []
    groups = (_pulling(side * outliers.pulls[:, position]) for position in positions for side in (1, -1))
    for group in filter(None, dict.fromkeys(groups)):
        removal = _Removal.of(review, outliers.rows[np.array(group)])
        # Robust errors swell with the outliers themselves, so half of one counts.
        chance = np.maximum(_chance(review, loads, removal.rows), errors[positions] / 2)
        chance *= 1 + _PER_ROW * (len(group) - 1)
        sizes = np.abs(removal.pulls.sum(axis=0)[positions]) / chance
        moves.append(_Move(float(sizes.max()), int(positions[sizes.argmax()]), removal))
    return max(moves, key=lambda move: move.size, default=None)


def _pulling(pulls: Array) -> tuple[int, ...]:
    return tuple(sorted(row for row in largest(pulls, _FEW).tolist() if pulls[row] > max(_MINOR * pulls.max(), 0)))


def _chance(review: Review, loads: Array, rows: Sample) -> Array:
    """The classical error, or the robust one without these rows: heavy tails move a coefficient that much."""
    model = review.model
    scan = review.analysis.scan

    def variances(sample: Sample) -> Array:
        return np.asarray(((sample.white.times(loads) * left_out(sample.errors, sample.leverage)) ** 2).sum(axis=1))

    if scan.hc3_middle is not None:
        robust = variances_given(loads, scan.hc3_middle) - variances(rows)
    else:
        others = scan.sample[np.flatnonzero(~np.isin(scan.sample.ranks, rows.ranks))]
        robust = variances(others) * model.rows / len(scan.sample)
    classical = variances_given(loads, model.solution.gram) * review.inference.variance
    return np.asarray(np.sqrt(np.maximum(classical, robust)))


def _on_a_curve(review: Review, rows: Sample, rest: Residuals) -> bool:
    """Whether the other rows show a addition that accounts for these too."""
    before = review.residuals
    own = np.isin(rest.sample.ranks, rows.ranks)
    found = best_addition(review, rest) if own.any() else None
    if found is None:
        return False
    after = before.extended(before.unexplained(before.whitened(found[0].columns)))
    return bool(np.sum(after.left_out[own] ** 2) < 0.4 * np.sum(before.left_out[own] ** 2))


def _in_a_wide_spread(review: Review, removal: _Removal, rest: Residuals) -> bool:
    """Whether the rows would be no outliers among their neighbours."""
    for grouping in unequal_groupings(review, rest):
        spreads = np.append(np.where(grouping.sizes > 0, grouping.spreads, 1), 1)
        local = spreads.take(grouping.groups_of(removal.rows), mode="clip")
        if (np.abs(removal.surprises) < _threshold(review) * local).all():
            return True
    return False


def _finding(review: Review, move: _Move) -> Finding:
    model = review.model
    rows = move.removal.rows
    one = len(move.removal.rows) == 1
    name = model.names[move.position]
    before = model.coefficients[move.position]
    after = before - move.removal.pulls[:, move.position].sum()
    remedies = []
    if (tried := _without_rows(review, rows)) and name in tried.model.names:
        sigmas = np.sqrt([model.solution.variance, move.removal.variance])
        if not review.trials.sampled:
            after = tried.model.coefficients[tried.model.names.index(name)]
            sigmas[1] = np.sqrt(tried.model.solution.variance)
        remedies.append(Remedy(f"Without {'it' if one else 'them'}, the residual SD {goes(*sigmas)}.", tried.cell))
    errors = abs(after - before) / review.inference.errors[move.position]
    return Finding(
        "influence",
        "warning",
        f"Leaving out {count(len(rows), 'row')} moves {code(name)} {contrasted(before, after)}",
        f"That is {number(errors, 2)} standard errors. {'Row' if one else 'Rows'} "
        f"{names(map(level_text, rows.labels), _FEW)} {'lies' if one else 'lie'} far from the others' fit: "
        f"check whether {'it is a mistake or belongs' if one else 'they are mistakes or belong'} elsewhere.",
        remedies=tuple(remedies),
        affects=("coefficients", "predictions") if move.size > _GROSS else ("coefficients",),
        cause="an outlying row" if one else "outlying rows",
        consequence=move.size,
    )


def _without_rows(review: Review, rows: Sample) -> Analysis | None:
    model = review.model
    labels = [label if isinstance(label, int | float) else level_text(label) for label in rows.labels.tolist()]
    where = review.trials.parse(f"index not in {labels!r}")
    if (
        where is None or "index" in review.analysis.training.snapshot.names
    ):  # a column called index hides the row labels
        return None
    if earlier := model.request.expressions.get("where"):
        where = Node("operator", "and", (earlier, where), text=f"({earlier.text}) and {where.text}")
    tried = review.trials.attempt(where=where)
    if review.trials.sampled:  # labels may repeat
        source = review.analysis.training.snapshot
        held = source if isinstance(source, InMemory) else review.trials.base.training.snapshot
        return tried if held.head().index.is_unique else None
    return tried if tried and tried.model.rows == model.rows - len(rows) else None
