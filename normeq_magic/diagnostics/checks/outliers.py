"""The search for rows that move a coefficient: a few that stand out, a block that masks itself, or one alone."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from ...algebra.cholesky import Cholesky
from ...algebra.folds import sampled
from ...algebra.resistant import m_step, s_estimate
from ...algebra.solution import left_out, variances_given
from ...algebra.thin import unpadded
from ...summaries import Array
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Review
from ..sample import Sample, largest
from .missing_terms import best_addition
from .spread import unequal_groupings

_BY_CHANCE = 0.005  # that any row of healthy data counts as an outlier
_FEW = 10
_REMOTE = 2.5  # times the mean leverage
_COMPANION = 0.8  # of the threshold, for remote rows once there is one outlier
_MINOR = 0.3  # of the largest row's pull
_PER_ROW = 0.06  # standard errors: the more rows are picked from a long tail, the more they pull
_NO_TAIL = 15  # standard errors: such a row is no part of a heavy tail
_NOTICEABLE = 0.1  # of an estimate
_MOST_COEFFICIENTS = 4
_SEARCHED_ROWS = 300
_SEARCHED_COLUMNS = 25
_STARTS = 60
_LARGEST_BLOCK = 0.4  # of the rows
_FAR = 3.5  # resistant SDs
_LEAST_GAP = 1.5  # the nearest row of a block over the farthest of the rest
_WIDE_GAP = 10  # likewise: it is evidence enough where the rows are too few for much more
_NEARLY_ALL = 0.6  # of the weight that a slope puts on the rows


class Culprits(NamedTuple):
    rows: Sample
    position: int  # of the coefficient that they move most
    after: float  # its value without them
    size: float  # of the move, in units of what chance does
    rest: Residuals
    share: float = 1  # of the model's rows that were searched


@dataclass(frozen=True, eq=False)
class _Removal:
    """Some rows left out together, by Woodbury's identity."""

    rows: Sample
    surprises: Array  # each row's error under the fit without them all, in standard errors
    pulls: Array  # each row's share of the change in the reported coefficients

    @classmethod
    def of(cls, review: Review, rows: Sample) -> _Removal:
        """A row that the rest could not be fitted without, such as the last of its level, stays in."""
        design = rows.white.to_array().T
        solution = review.model.solution
        directions = design @ unpadded(solution.inverse)
        most = max(int(review.model.solution.df_resid) - 3, 0)
        absorption = review.model.design.absorption
        hat = directions @ design.T + (absorption.hat(rows.values) if absorption else 0)
        cholesky = Cholesky.of(np.eye(len(rows)) - hat, np.arange(len(rows)), 1e-8, most)
        gone = cholesky.kept
        inverse = cholesky.inverse(len(rows))
        misses = inverse @ rows.errors
        variance = max(solution.rss - misses @ rows.errors, 1e-14 * solution.rss)
        variance /= review.model.solution.df_resid - len(gone)
        surprises = misses[gone] / np.sqrt(variance * inverse.diagonal()[gone])
        return cls(rows[gone], surprises, review.model.from_working(directions[gone] * misses[gone, None]))


def standing_out(review: Review) -> Culprits | None:
    """All the outliers that move any coefficient, so that one list is enough."""
    outliers = _outliers(review)
    moves = _moves(review, _Removal.of(review, outliers)) if len(outliers) else []
    large = sorted((move for move in moves if move.size > 1), key=lambda move: -move.size)
    if not (moves := list(itertools.dropwhile(lambda move: _excused(review, move.removal), large))):
        return None
    ranks = np.concatenate([move.removal.rows.ranks for move in moves])
    together = _Removal.of(review, outliers[np.flatnonzero(np.isin(outliers.ranks, ranks))])
    change = together.pulls.sum(axis=0)
    position = max((move.position for move in moves), key=lambda at: abs(change[at]) / review.yardsticks[at])
    after = review.model.coefficients[position] - change[position]
    return Culprits(together.rows, position, after, moves[0].size, _without(review, together.rows))


def _excused(review: Review, removal: _Removal) -> bool:
    rest = _without(review, removal.rows)
    return _on_a_curve(review, rest) or _in_a_wide_spread(review, removal.rows, removal.surprises, rest)


def _without(review: Review, rows: Sample) -> Residuals:
    """The scan's rows are known in the context's sample by their figures."""
    sample = review.residuals.sample
    near = 1e-9 * np.sqrt(review.model.solution.variance)
    same = (np.abs(rows.fitted[:, None] - sample.fitted) < near) & (np.abs(rows.errors[:, None] - sample.errors) < near)
    ranks = rows.ranks if review.context.share == 1 else sample.ranks[same.any(axis=0)]
    return review.residuals.without(ranks)


class _Move(NamedTuple):
    size: float  # in units of what chance does
    position: int  # of the coefficient
    removal: _Removal


def _threshold(review: Review) -> float:
    """The studentised residual that healthy data of this size seldom reaches."""
    return float(-stdtrit(review.model.solution.df_resid - 1, _BY_CHANCE / 2 / review.model.rows))


def _outliers(review: Review) -> Sample:
    """Rows that stand out alone, and remote rows that stand out once they can no longer mask each other."""
    rows = review.analysis.scan.notable
    if review.model.solution.penalty is not None:  # shrinkage alone puts remote rows off the fit
        rows = replace(review.analysis.residuals.sample, errors=review.analysis.residuals.errors)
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


def _moves(review: Review, outliers: _Removal) -> list[_Move]:
    """For the coefficients that the outliers pull most, those of them that pull the same way."""
    model = review.model
    errors = review.yardsticks
    slopes = (errors > 0) & _slopes(review)
    pulled = np.where(slopes, np.abs(outliers.pulls).sum(axis=0) / errors, 0)
    positions = np.array([position for position in largest(pulled, _MOST_COEFFICIENTS) if pulled[position]], int)
    loads = model.loadings(positions)
    moves = []
    groups = (_pulling(side * outliers.pulls[:, position]) for position in positions for side in (1, -1))
    for group in filter(None, dict.fromkeys(groups)):
        removal = _Removal.of(review, outliers.rows[np.array(group)])
        # Robust errors swell with the outliers themselves, so half of one counts.
        chance = np.maximum(_chance(review, loads, removal.rows), errors[positions] / 2)
        if np.abs(removal.surprises).max(initial=0) > _NO_TAIL:
            chance = np.minimum(chance, errors[positions])
        larger = errors * (errors > review.analysis.yardsticks)
        chance = np.fmax(chance, larger[positions])
        chance *= 1 + _PER_ROW * (len(group) - 1)
        sizes = _sizes(removal.pulls.sum(axis=0)[positions], model.coefficients[positions], chance)
        moves.append(_Move(float(sizes.max()), int(positions[sizes.argmax()]), removal))
    return moves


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
    classical = variances_given(loads, model.solution.gram) * model.solution.variance
    return np.asarray(np.sqrt(np.maximum(classical, robust)))


def _sizes(changes: Array, estimates: Array, chance: Array) -> Array:
    """Of moves, in units of what chance does. One that leaves the estimate much the same must be twice as large."""
    sizes = np.nan_to_num(np.abs(changes) / chance)
    return np.asarray(np.where((np.abs(changes) > _NOTICEABLE * np.abs(estimates)) | (sizes > 2), sizes, 0))


def _slopes(review: Review) -> Array:
    return np.asarray((review.model.reported > 0) | (len(review.model.reported) == 1))


def _on_a_curve(review: Review, rest: Residuals) -> bool:
    """Whether the other rows show a missing term that accounts for these too."""
    before = review.residuals
    own = np.setdiff1d(before.free, rest.free)
    found = best_addition(review, rest) if len(own) else None
    return found is not None and before.adding(found[0].columns).press(own) < 0.4 * before.press(own)


def _in_a_wide_spread(review: Review, rows: Sample, surprises: Array, rest: Residuals) -> bool:
    """Whether the rows would be no outliers among their neighbours."""
    for grouping in unequal_groupings(review, rest):
        spreads = np.append(np.where(grouping.sizes > 0, grouping.spreads, 1), 1)
        local = spreads.take(grouping.groups_of(rows), mode="clip")
        if (np.abs(surprises) < _threshold(review) * local).all():
            return True
    return False


def masked_block(review: Review) -> Culprits | None:
    """Rows that lie far from a resistant fit, with a clear gap between them and the rest."""
    model = review.model
    residuals = review.residuals
    sizes = _resistant_sizes(residuals)
    if sizes is None or not (apart := _beyond_the_gap(sizes)).any():
        return None
    far = sizes > min(_threshold(review), sizes[apart].min() * (1 - 1e-9))
    if far.all():
        return None
    if residuals.groups is not None and 3 * len(np.unique(residuals.groups[residuals.sample.ranks[far]])) < far.sum():
        return None  # a group that differs, as groups do
    rest = residuals.only(np.flatnonzero(~far), model)
    limit = _BY_CHANCE * (10 if sizes[far].min() > _WIDE_GAP * sizes[~far].max() else 1)
    if len(rest.cholesky.kept) < len(residuals.cholesky.kept) or not _beyond_chance(residuals, rest, far, limit):
        return None
    change = model.from_working(rest.shift - residuals.shift)
    chance = review.yardsticks * np.sqrt(model.rows / len(far))
    moves = _sizes(change, model.coefficients, chance) * _slopes(review)
    rows = residuals.sample[np.flatnonzero(far)]
    if not moves.max() > 1 or _in_a_wide_spread(review, rows, sizes[far], rest):
        return None
    curve = best_addition(review, residuals)
    if curve and (np.mean(curve[1].errors ** 2) < 2 * np.mean(rest.errors**2) or best_addition(review, rest)):
        return None  # it does about as well, or the other rows bend too
    position = int(moves.argmax())
    return Culprits(
        rows, position, model.coefficients[position] + change[position], float(moves.max()), rest, len(far) / model.rows
    )


def _resistant_sizes(residuals: Residuals) -> Array | None:
    """Each row's distance from the fit that most rows follow. A response with few values has no such fit."""
    sample = residuals.sample
    width = len(sample) - residuals.spare
    if residuals.within:  # a wild row has spread over its group
        return None
    if not 0 < width <= min(_SEARCHED_COLUMNS, len(sample) / 3):
        return None
    chosen = sampled(0, len(sample), math.ceil(len(sample) / _SEARCHED_ROWS))
    response = sample.response[chosen]
    if np.unique((response / (response.std() or 1)).round(9), return_counts=True)[1].max() > len(chosen) / 5:
        return None
    columns = residuals.columns()
    cholesky = Cholesky.of(columns[:, chosen] @ columns[:, chosen].T, np.arange(width), 1e-8)
    units = cholesky.orthonormal(columns)
    errors = residuals.errors[chosen]
    rough, scale = s_estimate(units[:, chosen], errors, _STARTS, 1e-2)
    fit = units[:, chosen] @ (errors - m_step(units[:, chosen], rough, scale, 1e-2))
    return np.asarray(np.abs(residuals.errors - fit @ units) / scale)


def _beyond_the_gap(sizes: Array) -> Array:
    """In a tail as heavy as t with 2 degrees of freedom, a ratio r below the m largest has the chance r^(−2m)."""
    ranked = np.sort(sizes)[::-1][: int(_LARGEST_BLOCK * len(sizes)) + 1]
    following = np.maximum(ranked[1:], 1)
    ratios = ranked[:-1] / following
    surprise = 2 * np.arange(1, len(ranked)) * np.log(ratios) * ((ranked[:-1] > _FAR) & (ratios > _LEAST_GAP))
    surprise[0] = 0  # one row masks nothing
    return np.asarray((sizes >= ranked[surprise.argmax()]) & (surprise.max() > -np.log(5 * FALSE_ALARMS)))


def _beyond_chance(residuals: Residuals, rest: Residuals, far: Array, limit: float) -> bool:
    """An F test, allowing for all the sets of that many rows, or of that many among rows as remote."""
    size = int(far.sum())
    left = rest.errors @ rest.errors
    pvalue = fdtrc(size, rest.spare, (residuals.errors @ residuals.errors / max(left, 1e-300) - 1) * rest.spare / size)
    remote = int(np.count_nonzero(residuals.leverage >= residuals.leverage[far].min()))
    sets = min(math.comb(len(far), size), len(far) * math.comb(remote, size))
    return bool(rest.spare > size and np.log(pvalue + 1e-300) + min(math.log(sets), 600) < np.log(limit))


def lone_support(review: Review) -> Culprits | None:
    """A row so far out that it sets a slope by itself: it decides whether the slope is clear of zero."""
    model = review.model
    rows = review.analysis.scan.notable
    row = rows[np.array([rows.leverage.argmax()])]
    numbers = [span for span in model.layout.spans if span.is_number and span.start in model.reported]
    # A 0/1 column for one row is meant to rest on it.
    columns = [span.start for span in numbers if row.variables.get(span.term[0], np.zeros(1))[0] not in (0, 1)]
    positions = np.flatnonzero(np.isin(model.reported, columns))
    if row.leverage[0] < _NEARLY_ALL or not len(positions):
        return None
    loads = model.loadings(positions)
    shares = row.white.times(loads)[:, 0] ** 2 / variances_given(loads, model.solution.gram)
    position = int(positions[shares.argmax()])
    removal = _Removal.of(review, row)
    before = model.coefficients[position]
    after = before - removal.pulls[0, position] if len(removal.rows) else np.nan
    error = review.inference.unit_errors[position] * np.sqrt(model.solution.variance)
    clear_without = abs(after) * np.sqrt(max(1 - shares.max(), 0)) > 2 * error
    decides = not clear_without if abs(before) > 2 * error else clear_without
    if shares.max() < _NEARLY_ALL or not (decides or shares.max() > 0.99):
        return None
    return Culprits(row, position, after, 3, _without(review, row))
