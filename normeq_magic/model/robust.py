"""The pass that gathers the middle of the sandwich for HC, cluster and Newey–West errors."""

import numpy as np

from ..algebra.sandwich import LEVERAGE_POWERS, ClusterSums, default_lags, leverage_adjusted, newey_west
from ..design.blocks import Block
from ..summaries import Array
from .estimation import Model


def lags_of(model: Model) -> int:
    return default_lags(model.rows) if model.options.lags is None else model.options.lags


def robust_middle(model: Model) -> Array:
    """Σ score·scoreᵀ over the working columns, with the estimator's small-sample factor."""
    kind, rows, spare = model.options.cov, model.rows, model.rows - len(model.kept)
    weights, clusters, lags = model.solution.residual_weights, model.survey.clusters, lags_of(model)
    inverse = model.solution.inverse

    def by_cluster(block: Block) -> ClusterSums:
        assert clusters is not None
        members = clusters.positions(block.rows.column(cluster))
        return ClusterSums.of(block.white, block.white.times(weights), members, len(clusters))

    def by_time(block: Block) -> Array:
        white = block.extended_white
        return newey_west(white.scaled(white.times(weights)), block.extended.steps, block.lead, lags)

    def by_row(block: Block) -> Array:
        errors = block.white.times(weights)
        if kind in LEVERAGE_POWERS:
            errors = leverage_adjusted(errors, block.white.quadratic(inverse), LEVERAGE_POWERS[kind])
        return block.white.scaled(errors).gram()

    if clusters is not None:
        cluster, groups = model.request.expressions["cluster"], len(clusters)
        return np.asarray(model.data.fold(by_cluster).gram() * groups / (groups - 1) * (rows - 1) / spare)
    if kind == "HAC":
        return np.asarray(model.data.fold(by_time, lead=lags))
    return np.asarray(model.data.fold(by_row) * (rows / spare if kind == "HC1" else 1))
