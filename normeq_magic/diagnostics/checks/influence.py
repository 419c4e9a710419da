"""A few outlying rows that together move a coefficient by more than its standard error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...algebra.matrix import Matrix
from ...errors import NormeqError
from ...formula.expressions import parse_option
from ...formula.nodes import Node
from ...formula.scope import Scope
from ...summaries import Array
from ...wording import code, contrasted, count, names, number
from ..finding import Finding, Passed, Remedy
from ..review import Residuals, Results, Review, remedy
from ..sample import Sample, largest

_BY_CHANCE = 0.01  # that any row of healthy data counts as an outlier
_FEW = 10
_REMOTE = 5  # times the mean leverage
_MINOR = 0.3  # of the largest row's pull


@dataclass(frozen=True, eq=False)
class _Removal:
    """Some rows left out, by Woodbury's identity."""

    rows: Sample
    misses: Array  # each row's error under the fit without them all
    surprises: Array  # those in standard errors
    pulls: Array  # each row's share of the change in the working coefficients
    variance: float  # σ² without them

    @classmethod
    def of(cls, review: Review, rows: Sample) -> "_Removal | None":
        design, solution = rows.white.to_array().T, review.model.solution
        directions, spare = design @ solution.inverse[:-1, :-1], review.inference.df_resid - len(rows)
        remaining = np.eye(len(rows)) - directions @ design.T
        if not len(rows) or spare < 3 or np.linalg.eigvalsh(remaining)[0] < 1e-9:
            return None
        inverse = np.linalg.inv(remaining)
        misses = inverse @ rows.errors
        variance = max(solution.rss - misses @ rows.errors, 1e-14 * solution.rss) / spare
        return cls(
            rows, misses, misses / np.sqrt(variance * inverse.diagonal()), directions * misses[:, None], variance
        )


def _outliers(review: Review) -> _Removal | None:
    """Rows that stand out alone, and remote rows that stand out once they can no longer mask each other."""
    rows, gauge, inference = review.analysis.scan.notable, review.analysis.gauge, review.inference
    threshold = -stdtrit(inference.df_resid - 1, _BY_CHANCE / 2 / review.model.rows)
    sizes = np.nan_to_num(np.abs(gauge.studentised(gauge.standardised(rows.errors, rows.leverage))))
    alone = np.intersect1d(np.flatnonzero(sizes > threshold), largest(sizes**2 * rows.leverage, 4 * _FEW))
    free = np.where(rows.leverage < 0.999, rows.leverage, 0)
    remote = np.flatnonzero(free > min(_REMOTE * inference.dimension / review.model.rows, 0.25))
    remote = np.intersect1d(remote, largest(free, min(_FEW, review.model.rows // 8)))
    trial = _Removal.of(review, rows[np.union1d(alone, remote)])
    unmasked = [] if trial is None else np.union1d(alone, remote)[np.abs(trial.surprises) > 1.1 * threshold]
    return _Removal.of(review, rows[np.union1d(alone, unmasked).astype(int)])


def check(review: Review) -> Results:
    model, inference = review.model, review.inference
    if not review.can_judge_residuals or model.penalised or review.binary:
        return
    outliers, passed = _outliers(review), Passed("No outlying rows move a coefficient by a standard error.")
    if outliers is None:
        yield passed
        return
    unit = inference.errors_from(model.solution.inverse)
    unit = np.where((unit > 0) & ((model.reported > 0) | (len(model.reported) == 1)), unit, np.inf)
    pulls = _reported(review, outliers.pulls) / unit
    groups = [
        _pulling(pulls[:, position] * side) for position in largest(np.abs(pulls).sum(axis=0), 4) for side in (1, -1)
    ]
    best: tuple[float, int, float, _Removal] | None = None
    for group in dict.fromkeys(groups):
        if (removal := _Removal.of(review, outliers.rows[np.array(group, int)])) is None:
            continue
        changes, chance = (
            _reported(review, removal.pulls).sum(axis=0),
            np.maximum(unit * inference.variance**0.5, _robust_without(review, removal)),
        )
        moves = np.abs(changes) / chance
        if moves.max() > (best[0] if best else 1):
            best = float(moves.max()), int(moves.argmax()), float(changes[moves.argmax()]), removal
    yield passed if best is None else _finding(review, *best)


def _reported(review: Review, working: Array) -> Array:
    return review.model.to_reported(review.model.solution.basis.to_original(working))


def _pulling(pulls: Array) -> tuple[int, ...]:
    return tuple(sorted(row for row in largest(pulls, _FEW).tolist() if pulls[row] > max(_MINOR * pulls.max(), 0)))


def _robust_without(review: Review, removal: _Removal) -> Array:
    """What the other rows' own scatter makes of each coefficient: heavy tails move it by that much by chance."""
    scan, rows, inference = review.analysis.scan, removal.rows, review.inference
    middle = scan.sums.hc3_middle
    if middle is None:
        rows = rows[np.arange(0)]
        others = scan.sample[np.flatnonzero(~np.isin(scan.sample.ranks, removal.rows.ranks))]
        middle = _scores(others).gram() * review.model.rows / len(scan.sample)
    return inference.errors_from(inference.sandwich(middle - _scores(rows).gram()))


def _scores(rows: Sample) -> Matrix:
    return rows.white.scaled(np.where(rows.leverage < 1, rows.errors / (1 - rows.leverage), 0))


def _finding(review: Review, size: float, position: int, change: float, removal: _Removal) -> Finding:
    model, rows, sample = review.model, removal.rows, review.analysis.scan.sample
    review.residuals = Residuals(sample[np.flatnonzero(~np.isin(sample.ranks, rows.ranks))], model)
    name, before, one = model.names[position], model.coefficients[position], len(rows) == 1
    remedies, after = _leave_out(review, rows.labels, name)
    after = before - change if after is None else after
    return Finding(
        "influence",
        "warning",
        f"{count(len(rows), 'row')} {'moves' if one else 'move'} {code(name)} by {number(size, 2)} standard errors",
        f"Without {'row' if one else 'rows'} {names(rows.labels, _FEW)} it goes {contrasted(before, after)}. "
        f"Check {'that row' if one else 'them'} for mistakes, or for belonging to another population.",
        remedies,
        ("coefficients",),
        size,
    )


def _leave_out(review: Review, labels: pd.Index, name: str) -> tuple[tuple[Remedy, ...], float | None]:
    model = review.model
    if "index" in model.snapshot.names:  # the column would hide the row labels
        return (), None
    listed = [label if isinstance(label, int | float | str) else str(label) for label in labels.tolist()]
    try:
        where = parse_option(f"index not in {listed!r}", Scope([], [], {}), "number")
    except NormeqError:
        return (), None
    if earlier := model.request.expressions.get("where"):
        where = Node("operator", "and", (earlier, where), text=f"({earlier.text}) and {where.text}")
    tried = review.attempt(where=where)
    if tried is None or tried.rows != model.rows - len(labels) or name not in tried.names:  # labels may repeat
        return (), None
    sigmas = (np.sqrt(fit.solution.rss / (fit.rows - len(fit.kept))) for fit in (model, tried))
    outcome = f"Leaving {'it' if len(labels) == 1 else 'them'} out takes σ {contrasted(*sigmas)}."
    return (remedy(outcome, tried),), float(tried.coefficients[tried.names.index(name)])
