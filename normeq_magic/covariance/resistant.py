"""Croux, Dhaene and Hoorelbeke's errors of the MM estimate, which count the uncertainty of its scale."""

import numpy as np

from ..algebra.cholesky import Cholesky
from ..algebra.resistant import BREAKDOWN_TUNING, EFFICIENT_TUNING, bisquare_curvature, bisquare_loss, bisquare_weights
from ..design.blocks import Block
from ..estimators.base import Estimate
from ..estimators.resistant import Resistant
from ..options import Options
from ..summaries import Array
from .base import Covariance
from .cluster_sums import ClusterSums
from .clustered import cluster_label


class ResistantErrors(Covariance):
    """A row's score is x·ψ, less what its ρ does to the estimates by way of the scale."""

    sees_lone_rows = False

    def measure(self, options: Options, estimate: Estimate) -> None:
        assert isinstance(estimate.estimator, Resistant)
        start = estimate.estimator.start
        solution = self.solution
        survey = estimate.data.design.survey
        groups = len(survey.clusters or ())
        self.label = cluster_label(survey) if groups else "robust errors"
        self.allows_for = frozenset({"unequal spread", "groups"} if groups else {"unequal spread"})
        self.df = groups - 1 if groups else self.df
        if start is None or not self.variance > 0:
            return
        mean_loss = solution.df_resid / 2 / solution.rows

        def sums(block: Block) -> tuple[object, ...]:
            matrix = block.weighted(block.working)
            final = block.values["standardised"]
            first = start.values(block.shifted, start.shift, block.values)["standardised"]
            scores = matrix.scaled(final * bisquare_weights(final, EFFICIENT_TUNING))
            scores.dense[scores.at == scores.width - 1] = bisquare_loss(first, BREAKDOWN_TUNING) - mean_loss
            curved = matrix.scaled(bisquare_curvature(final, EFFICIENT_TUNING))
            return (
                ClusterSums.of(scores, None, block.clusters, groups) if groups else scores.gram(),
                matrix.cross(curved),
                curved.against(final[None])[0],
                6 / BREAKDOWN_TUNING**2 * (first * bisquare_weights(first, BREAKDOWN_TUNING)) @ first,
            )

        scores, hessian, drift, slope = estimate.data.gather(sums)
        if groups:
            products = scores.gram() * groups / (groups - 1) * (solution.rows - 1) / solution.df_resid
        else:
            products = _as_lmrob(np.asarray(scores), solution.rows * (0.25 - mean_loss**2), solution.kept)
        effects = np.eye(len(products))
        effects[:, -1] = -drift / slope
        axes = solution.cholesky.orthonormal(np.eye(len(products)))
        effects = solution.gram @ axes.T @ np.linalg.solve(axes @ hessian @ axes.T, axes @ effects)
        self.middle = self.variance * effects @ products @ effects.T


def _as_lmrob(products: Array, excess: float, kept: Array) -> Array:
    """It takes the mean of ρ to be ½. That is followed as far as it leaves the covariance positive."""
    least = Cholesky.of(products, kept).solve(products[-1]) @ products[-1]
    products[-1, -1] = max(products[-1, -1] - excess, least)
    return products
