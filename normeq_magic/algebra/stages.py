"""Two-stage least squares, as geometry among the columns [1, exogenous, instruments, instrumented, response]."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigvals, lstsq

from ..summaries import Array
from .cholesky import Cholesky
from .solution import Solution

_UNMOVED = 1e-18  # of an instrumented column's own squares: what rounding alone lets the instruments explain


class Roles(NamedTuple):
    """Column numbers."""

    instruments: Array
    instrumented: Array


@dataclass(frozen=True, eq=False)
class _Subspace:
    """Stands in for the Cholesky factor of a regression on some combinations of the columns."""

    axes: Array  # orthonormal

    @property
    def kept(self) -> Array:
        return np.arange(len(self.axes))

    def orthonormal(self, columns: Array) -> Array:
        return np.asarray(self.axes @ columns)

    def solve(self, right: Array) -> Array:
        return np.asarray(right @ self.axes.T @ self.axes)

    def inverse(self, size: int) -> Array:
        return np.pad(self.axes.T @ self.axes, (0, size - self.axes.shape[1]))


class Stages:
    """Axes and columns are weights on the working columns of the least-squares fit on all of them."""

    def __init__(self, solution: Solution, roles: Roles) -> None:
        self.solution = solution
        self.roles = roles
        width = len(solution.gram)
        axes = solution.cholesky.orthonormal(np.eye(width))
        excluded = np.isin(solution.kept, roles.instruments)
        beyond = np.isin(solution.kept, roles.instrumented)
        self.given = axes[~excluded & ~beyond]
        self.excluded = axes[excluded]  # what the instruments add
        self.beyond = axes[beyond]  # and what they leave of the instrumented columns
        shifted = np.eye(width)
        shifted[solution.aliased] -= solution.shifted_relations
        ends = solution.basis.from_shifted(shifted[[*roles.instrumented, -1]])
        self.columns = ends[:-1]
        self.response = ends[-1]

    def along(self, axes: Array, columns: Array) -> Array:
        return np.asarray(columns @ self.solution.gram @ axes.T)

    @cached_property
    def moves(self) -> Array:
        """How each instrumented column follows the instruments."""
        return self.along(self.excluded, self.columns)

    @cached_property
    def leftovers(self) -> Array:
        """The first stages' residuals."""
        return np.asarray(self.along(self.beyond, self.columns) @ self.beyond)

    @cached_property
    def own(self) -> Array:
        """Each instrumented column beyond the exogenous ones, along the instruments' axes and then the rest."""
        return np.hstack([self.moves, self.along(self.beyond, self.columns)])

    def independent(self, noise: Array) -> Array:
        """The instrumented columns that are no combination of the other regressors, given each one's rounding."""
        products = self.own @ self.own.T
        return Cholesky.of(products, np.flatnonzero(products.diagonal() > noise**2), 1e-14).kept

    def unmoved(self, chosen: Array) -> Array:
        """Those of these that the instruments move in no way of their own."""
        products = self.moves @ self.moves.T
        floors = _UNMOVED * np.square(self.own).sum(axis=1) / np.maximum(products.diagonal(), 1e-300)
        return Cholesky.of(products, chosen, np.clip(floors[chosen], 1e-14, 2)).skipped

    def slopes(self, response: Array, chosen: Array) -> Array:
        """Of the second stage, on these instrumented columns."""
        slopes = np.zeros(len(self.columns))
        lengths = np.linalg.norm(self.moves[chosen], axis=1)
        if len(chosen):
            slopes[chosen] = lstsq(self.moves[chosen].T / lengths, self.along(self.excluded, response))[0] / lengths
        return slopes

    def moved_first(self, chosen: Array) -> Array:
        """The instruments' axes, turned so that the first ones span the first stages' fitted values."""
        return np.asarray(np.linalg.qr(self.moves[chosen].T, "complete")[0].T @ self.excluded)

    def with_leftovers(self, chosen: Array) -> Array:
        """Axes for the instrumented columns, and then for what the first stages' residuals add to them."""
        leftovers = np.eye(self.own.shape[1])[len(self.excluded) :]
        turned = np.linalg.qr(np.vstack([self.own[chosen], leftovers]).T)[0].T
        return np.asarray(turned @ np.vstack([self.excluded, self.beyond]))

    def regression(self, response: Array, axes: Array) -> Solution:
        """On the exogenous columns and these further axes."""
        axes = np.vstack([self.given, axes])
        weights = response - self.along(axes, response) @ axes
        rss = max(float(weights @ self.solution.gram @ weights), 0.0)
        subspace: Any = _Subspace(axes)
        return replace(self.solution, cholesky=subspace, residual_weights=weights, rss=rss, perfect=not rss)


def accepted(estimates: Array, covariances: Array, limit: float) -> list[tuple[float, float]]:
    """The stretches of t where c(t)ᵀ·V(t)⁻¹·c(t) ≤ limit, given the coefficients of a linear c and a quadratic V.

    Their ends are the roots of det(limit·V − c·cᵀ), which is a quadratic eigenvalue problem.
    """
    first, second = estimates
    squares = [np.outer(first, first), np.outer(first, second) + np.outer(second, first), np.outer(second, second)]
    constant, linear, quadratic = (limit * covariances - squares) / np.abs(limit * covariances - squares).max()
    zero = np.zeros_like(constant)
    one = np.eye(len(constant))
    roots = eigvals(np.block([[zero, one], [-constant, -linear]]), np.block([[one, zero], [zero, quadratic]]))
    ends = np.sort(roots[np.isfinite(roots) & (roots.imag == 0)].real)
    reach = 1 + 2 * np.abs(ends).max(initial=0)
    inside = np.convolve([-reach, *ends, reach], [0.5, 0.5], "valid")
    stretches = zip([-np.inf, *ends], [*ends, np.inf], inside, strict=True)
    return [
        (float(low), float(high))
        for low, high, t in stretches
        if np.linalg.eigvalsh(constant + t * linear + t * t * quadratic)[0] >= 0
    ]
