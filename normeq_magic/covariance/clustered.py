"""Errors that allow for any correlation within clusters of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.matrix import Matrix, product
from ..design.blocks import Block
from ..design.survey import Survey
from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array, merge
from ..wording import code, count
from .base import Covariance


class Clustered(Covariance):
    allows_for = frozenset({"unequal spread", "groups"})
    sees_lone_rows = False

    def measure(self, options: Options, estimate: Estimate) -> None:
        survey = estimate.data.design.survey
        weights = self.solution.residual_weights
        groups = len(survey.clusters or ())

        def sums(block: Block) -> ClusterSums:
            return ClusterSums.of(block.white, block.white.times(weights), block.clusters, groups)

        self.label = cluster_label(survey)
        correction = groups / (groups - 1) * (self.solution.rows - 1) / (self.df or 1)
        self.middle = estimate.data.gather(sums).gram() * correction
        self.df = groups - 1


def cluster_label(survey: Survey) -> str:
    assert survey.cluster and survey.clusters
    return f"errors clustered by {code(survey.cluster.label)} ({count(len(survey.clusters), 'cluster')})"


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """The scores of each cluster, added up. Factor columns stay sparse."""

    dense: Array
    at: Array
    sparse: Any
    width: int

    @classmethod
    def of(cls, matrix: Matrix, errors: Array, clusters: Array, count: int) -> "ClusterSums":
        dense = np.array([np.bincount(clusters, column * errors, count) for column in matrix.dense])
        sparse = None
        for columns, values in matrix.slots:
            from scipy.sparse import csr_array

            sums = csr_array((product(values, errors), (clusters, columns)), shape=(count, matrix.width + 1))
            sparse = merge(sparse, sums)
        return cls(dense, matrix.at, sparse, matrix.width)

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        return ClusterSums(self.dense + other.dense, self.at, merge(self.sparse, other.sparse), self.width)

    def gram(self) -> Array:
        total = np.zeros((self.width + 1, self.width + 1))
        if self.sparse is not None:
            total += (self.sparse.T @ self.sparse).toarray()
            total[:, self.at] = self.sparse.T @ self.dense.T
            total[self.at] = total[:, self.at].T
        total[np.ix_(self.at, self.at)] = self.dense @ self.dense.T
        return total[:-1, :-1]
