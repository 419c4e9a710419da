"""A solved normal equation. Its rows are in working columns, and this is the way between those and the user's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..summaries import Array
from .basis import Basis
from .cholesky import Cholesky
from .matrix import Matrix, padded, units
from .moments import Moments
from .thin import Bordered, on_both_sides, sandwiched, unpadded

_LEVERAGE_ONE = 1 - 1e-8


@dataclass(frozen=True, eq=False)
class Solution:
    basis: Basis
    gram: Array  # of the working columns, without any penalty
    penalty: Array | None  # on each squared coefficient
    cholesky: Cholesky
    residual_weights: Array  # the working columns times these are the residuals
    coefficients: Array  # on the user's columns, by column number
    unit_errors: Array  # the kept coefficients' classical standard errors at σ = 1
    rss: float
    rows: int
    absorbed: int  # dimensions of the effects, beyond the constant
    empty: Array  # columns that are zero in every row
    aliased: Array
    shifted_relations: Array  # for each aliased column, weights on the shifted columns that give zero
    surplus: bool  # the columns outran the rows
    perfect: bool
    error: float  # estimated, relative, of the worst coefficient or standard error
    passes: int
    extended: bool  # whether the last pass was in double-double

    @classmethod
    def found_otherwise(
        cls, moments: Moments, residual_weights: Array, cholesky: Cholesky, penalty: Array, error: float
    ) -> Solution:
        """A penalised fit that the solver did not make. No column is an alias in it."""
        width = len(residual_weights)
        return cls(
            basis=moments.basis,
            gram=moments.products,
            penalty=penalty,
            cholesky=cholesky,
            residual_weights=residual_weights,
            coefficients=0.0 - moments.basis.to_original(residual_weights),
            unit_errors=np.sqrt(np.abs(cholesky.inverse_diagonal)) / cholesky.norms[cholesky.kept],
            rss=float(moments.squares(residual_weights)),
            rows=moments.rows,
            absorbed=0,
            empty=np.zeros(0, int),
            aliased=np.zeros(0, int),
            shifted_relations=np.zeros((0, width)),
            surplus=False,
            perfect=False,
            error=error,
            passes=0,
            extended=False,
        )

    @property
    def kept(self) -> Array:
        return self.cholesky.kept

    @property
    def dropped(self) -> Array:
        return np.union1d(self.aliased, self.empty)

    @cached_property
    def inverse(self) -> Array:
        """Of the working cross-products, padded for `Matrix.quadratic`."""
        return self.cholesky.inverse(len(self.gram) + 1)

    @cached_property
    def dimension(self) -> float:
        """The trace of the hat matrix: the rank, or less under a penalty."""
        if self.penalty is None:
            return len(self.kept) + self.absorbed
        return float(len(self.kept) - self.penalty @ self.centred_inverse().diagonal())

    @property
    def df_resid(self) -> float:
        return self.rows - self.dimension

    @property
    def variance(self) -> float:
        """σ² = RSS / (n − k)"""
        return self.rss / self.df_resid if self.df_resid > 1e-6 else np.nan

    def leverage(self, white: Matrix, of_effects: Array | None = None) -> Array:
        """h = xᵀ(XᵀX)⁻¹x, and exactly 1 for a row that has a coefficient to itself."""
        leverage = white.quadratic(self.inverse)
        if of_effects is not None:
            leverage += of_effects
        leverage[leverage > _LEVERAGE_ONE] = 1
        return leverage

    def sandwich(self, middle: Array) -> Any:
        """(XᵀX)⁻¹·middle·(XᵀX)⁻¹, padded for `Matrix.quadratic`."""
        if isinstance(middle, Bordered) and (thin := sandwiched(unpadded(self.inverse), middle)) is not None:
            return on_both_sides(thin, padded)
        return np.pad(self.cholesky.solve(self.cholesky.solve(np.asarray(middle)).T), (0, 1))

    def to_original(self, working: Array) -> Array:
        """Weights on the working columns (last axis), as weights on the user's."""
        return self.basis.to_original(working)

    def to_working(self, original: Array) -> Array:
        return self.basis.from_original(original)

    def pickers(self, columns: Array) -> Array:
        """For each of the user's coefficients, the weights on the working ones that give it."""
        return self.basis.pickers(columns)

    @cached_property
    def fitted_weights(self) -> Array:
        """The working columns times these are the fitted values."""
        return np.asarray(self.to_working(np.eye(1, len(self.gram), len(self.gram) - 1)[0]) - self.residual_weights)

    def explained_weights(self, intercept: bool) -> Array:
        """The same, with an intercept about their mean."""
        weights = self.basis.from_shifted(np.eye(1, len(self.gram), len(self.gram) - 1)[0]) - self.residual_weights
        weights[0] -= weights @ self.gram[0] / self.gram[0, 0] * intercept
        return np.asarray(weights)

    @cached_property
    def relations(self) -> Array:
        """For each aliased column, weights on the user's columns that give zero."""
        return self.basis.unshifted(self.shifted_relations)

    @property
    def zeros(self) -> Array:
        """For each dropped column, weights on the working columns that gave zero in every row."""
        empty = np.arange(len(self.gram)) == self.empty[:, None]
        return self.basis.from_shifted(np.vstack([self.shifted_relations, empty]))

    def centred_inverse(self) -> Any:
        """Of the user's columns. With an intercept, beyond column 0 it inverts their centred products."""
        return on_both_sides(unpadded(self.inverse), self.basis.to_shifted)

    def roots(self) -> tuple[Array, Array]:
        """The Cholesky factor of the user's own kept columns, and its inverse."""
        kept = self.kept
        norms = self.cholesky.norms[kept]
        own = units(kept, len(self.gram))
        root = self.to_working(own)[:, kept] @ (self.cholesky.lower * norms[:, None])
        inverse = (self.cholesky.inverse_lower / norms) @ self.to_original(own)[:, kept]
        if not np.triu(root, 1).any():
            return root, inverse
        turn, upper = np.linalg.qr(root.T)  # a working column draws on later levels
        turn *= np.sign(upper.diagonal())
        return np.tril(root @ turn), np.tril(turn.T @ inverse)


def variances_given(loadings: Array, middle: Array) -> Array:
    """The sandwich's diagonal for a few coefficients, at a cost that wide models can bear."""
    return np.asarray(np.einsum("ij,ij->i", loadings @ middle, loadings).clip(0))


def left_out(errors: Array, leverage: Array, power: float = 1, alone: Array | float = 0.0) -> Array:
    """e / (1 − h): each row's error under the fit without it. Where h is 1 there is none, and `alone` stands in."""
    return np.where(leverage < 1, errors / np.where(leverage < 1, 1 - leverage, 1) ** power, alone)
