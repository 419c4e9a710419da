"""Errors that allow for any correlation within clusters of rows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.solution import Solution
from ..design.adjustments import groups_in
from ..design.blocks import Block, Design
from ..design.survey import Survey
from ..errors import NormeqError
from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array
from ..wording import code, count, listing
from .base import Covariance
from .cluster_sums import cell_sums


class Clustered(Covariance):
    """For several ways, Cameron, Gelbach and Miller's: the ways, less their pairs, plus their triples."""

    allows_for = frozenset({"unequal spread", "groups"})
    sees_lone_rows = False

    def measure(self, options: Options, estimate: Estimate) -> None:
        design = estimate.data.design
        solution = self.solution
        weights = solution.residual_weights
        ways = design.survey.ways
        sizes = list(map(len, ways))
        subsets = [own for size in range(len(ways)) for own in itertools.combinations(range(len(ways)), size + 1)]
        if math.prod(sizes) >= 2**63:
            raise NormeqError("These clusterings have too many combinations to number.", "Cluster in fewer ways.")

        def sums(block: Block) -> tuple[tuple[Any, ...], dict[Any, Nesting]]:
            errors = block.white.times(weights)
            clusters = list(map(block.rows.places, ways))
            found = (
                cell_sums(block.white, errors, [clusters[i] for i in own], [sizes[i] for i in own]) for own in subsets
            )
            return tuple(found), Nesting.within(block, clusters)

        found, nestings = estimate.data.gather(sums)
        groups = min(sizes)
        spare = self.df + nested_dimensions(design, nested_factors(nestings))
        middle = sum(own.gram() * (1 if len(subset) % 2 else -1) for own, subset in zip(found, subsets, strict=True))
        self.middle = np.asarray(middle) * (groups / (groups - 1) * (solution.rows - 1) / (spare or 1))
        if len(ways) > 1:
            self.lift = _lift(self.middle, solution, skipped=int(design.absorption is not None))
            self.middle += self.lift @ self.lift.T
        self.label = cluster_label(design.survey)
        self.df = groups - 1


@dataclass(frozen=True, eq=False)
class Nesting:
    """The cluster of each level of a factor, or -1; None once a level has been seen in two."""

    owners: Array | None

    @classmethod
    def within(cls, block: Block, clusters: Sequence[Array]) -> dict[Any, Nesting]:
        """For each absorbed factor and way of clustering."""
        found = {}
        for factor, (levels, own) in enumerate(zip(block.design.factors, groups_in(block.values), strict=True)):
            for way, (named, theirs) in enumerate(zip(block.design.survey.ways, clusters, strict=True)):
                owners = np.full(0 if named is levels else len(levels), -1)
                if len(owners):
                    owners[own] = theirs
                found[factor, way] = cls(owners if not len(owners) or (owners[own] == theirs).all() else None)
        return found

    def __add__(self, other: Nesting) -> Nesting:
        if self.owners is None or other.owners is None:
            return Nesting(None)
        differ = (self.owners != other.owners) & (self.owners >= 0) & (other.owners >= 0)
        return Nesting(None if differ.any() else np.maximum(self.owners, other.owners))


def nested_factors(nestings: dict[Any, Nesting]) -> list[int]:
    return sorted({factor for (factor, _), nesting in nestings.items() if nesting.owners is not None})


def nested_dimensions(design: Design, nested: list[int]) -> int:
    """Effects within clusters cost no degrees of freedom beyond those that the clusters lose anyway."""
    if design.absorption is None or not nested:
        return 0
    equation = design.absorption.equation
    return (equation.rank if len(nested) == len(design.factors) else equation.rank_of(nested)) - 1


def _lift(middle: Array, solution: Solution, skipped: int) -> Array:
    """As in fixest, any negative eigenvalue of the coefficients' covariance becomes 0."""
    axes = solution.cholesky.orthonormal(np.eye(len(middle)))[skipped:]
    covariance = axes @ middle @ axes.T
    if not len(axes) or not np.linalg.eigvalsh(covariance)[0] < -1e-12 * np.abs(covariance).max():
        return middle[:, :0]
    loadings = np.linalg.qr(solution.to_original(axes)[:, skipped:].T)[1]
    values, vectors = np.linalg.eigh(loadings @ covariance @ loadings.T)
    return np.asarray(solution.gram @ axes.T @ np.linalg.solve(loadings, vectors * np.sqrt((-values).clip(0))))


def cluster_label(survey: Survey) -> str:
    ways = (f"{code(levels.node.label)} ({count(len(levels), 'cluster')})" for levels in survey.ways)
    return f"errors clustered by {listing(ways)}"
