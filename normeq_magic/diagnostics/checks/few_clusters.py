"""Cluster errors that rest on too few clusters, in all or for one coefficient."""

import numpy as np

from ...wording import code, count, number, percent
from ..context import support
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review
from .remedies import error_change

_ENOUGH = 30  # with fewer, plain cluster errors tend to be too small
_ENOUGH_BEARING = 5  # clusters' worth, on one coefficient
_MENDED = 0.1  # of a variance, which is 5% of the error
_HOPELESS = 2.5  # likewise: a cluster or two cannot show their own spread


def check(review: Review) -> Results:
    model = review.model
    context = review.context
    clusters = model.survey.clusters
    if (
        clusters is None
        or "groups" not in model.covariance.allows_for
        or not len(context.rows)
        or not len(model.reported)
    ):
        return
    bearing = support(np.array([np.bincount(context.clusters, part**2) for part in context.parts]))
    bearing[(bearing == 0) | ~context.slopes] = np.inf
    position = context.quoted[bearing.argmin()]
    name = code(model.names[position])
    least = float(bearing.min())
    corrected = "few clusters" in model.covariance.allows_for
    few = len(clusters) < _ENOUGH
    if least >= _HOPELESS and (corrected or not (few or least < _ENOUGH_BEARING)):
        yield Passed(f"{count(len(clusters), 'cluster')} are enough for these errors.")
        return
    title = f"{code(clusters.node.label)} has only {count(len(clusters), 'cluster')}"
    evidence = f"With fewer than about {_ENOUGH}, plain cluster errors tend to be too small."
    if not few or least < min(_ENOUGH_BEARING, len(clusters) / 3):
        title = f"{name} rests on about {number(least, 1)} of the {len(clusters):,} clusters"
        evidence = "The others hardly bear on it, so its cluster error tends to be too small."
    if least < _HOPELESS:
        evidence += " So few cannot show how much clusters vary, and no honest interval exists."
    yield Finding(
        "few-clusters",
        "warning",
        title,
        evidence,
        remedies=() if least < _HOPELESS else _corrected(review, position),
        affects=("intervals",),
        cause="few clusters",
        consequence=float(np.sqrt(_ENOUGH / min(len(clusters), 3 * least))),
    )


def mended(review: Review) -> Results:
    model = review.model
    if (lift := model.covariance.lift) is None or not lift.size or not len(review.context.rows):
        return
    positions = review.context.quoted[review.context.slopes]
    added = np.square(model.loadings(positions) @ lift).sum(axis=1)
    shares = np.nan_to_num(added / np.fmax(review.analysis.inference.errors[positions] ** 2, added))
    if shares.max(initial=0) > _MENDED:
        yield Finding(
            "mended-errors",
            "warning",
            "The clusterings together gave negative variances",
            f"They were raised to zero, which makes up {percent(shares.max())} of the variance of "
            f"{code(model.names[positions[shares.argmax()]])}. That depends on the columns' units and baselines. "
            "Absorb any factor that only controls for groups, or cluster in one way.",
            affects=("intervals",),
            cause="negative variances",
            consequence=1.5,
        )


def _corrected(review: Review, position: int) -> tuple[Remedy, ...]:
    name = review.model.names[position]
    tried = review.trials.attempt(cov="CR2")
    if tried is None or not (change := error_change(review.trials.base, tried, name)):
        return ()
    outcome = f"With {code('--cov CR2')}, the error of {code(name)} {change}, on its own degrees of freedom."
    return (review.trials.remedy(outcome, tried),)
