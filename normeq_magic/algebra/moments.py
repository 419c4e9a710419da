"""The cross-products of some rows, and all that follows from them alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq, pinvh

from ..summaries import Array
from .basis import Basis
from .cholesky import PIVOT_FLOOR, Cholesky, minimum_norm
from .matrix import units
from .thin import LowRank, plus_diagonal, with_rows

_CANCELLED = 1e-13  # of a sum of squares: a variance below this is rounding error
_NO_PART = 1e-7  # of a relation's largest term
_NOT_MOVED = 1e-11  # of the squares of a relation's terms: it holds in other rows too


class Factors(NamedTuple):
    """The design columns that rows can leave undetermined by lacking a level."""

    main: list[Array]  # of each factor on its own
    crossed: Array  # of the interactions with a factor, and of their parts
    additive: Array  # of those parts that are no interactions


@dataclass(frozen=True, eq=False)
class Moments:
    """Of the columns [1, X, y]. Figures are the user's columns' own, whatever basis the products are in.

    `residual_weights` are the exception: they make residuals from the rows that the products came from.
    """

    products: Array
    basis: Basis
    rows: int
    recentred: Moments | None = None  # the same rows about a better centre, where variances would cancel

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.products + other.products, self.basis, self.rows + other.rows)

    @property
    def weight(self) -> float:
        return float(self.products[0, 0])

    @cached_property
    def _shifted(self) -> Array:
        """The products of the user's columns, each less its shift."""
        if not self.basis.precise:
            return self.products
        replaced = self.basis.replaced
        columns = self.basis.from_shifted(units(replaced, len(self.products)))
        rows = columns @ self.products
        among = rows @ columns.T
        present = among.diagonal() > 1e-14 * (np.abs(columns) @ np.sqrt(self.products.diagonal())) ** 2
        rows[:, replaced] = among * present
        return with_rows(self.products, replaced, rows * present[:, None])  # type: ignore[no-any-return]

    @property
    def _near_centre(self) -> Array:
        return (self.recentred or self)._shifted

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.basis.shift + self._shifted[0] / self.weight)

    @cached_property
    def deviations(self) -> Array:
        """√(Σ w·(x − x̄)² / Σ w), and 0 for a column that does not vary."""
        products = self._near_centre
        squares = products.diagonal() - products[0] ** 2 / self.weight
        return np.asarray(np.sqrt(np.where(squares > _CANCELLED * products.diagonal(), squares, 0) / self.weight))

    @cached_property
    def sizes(self) -> Array:
        """√(Σ w·x² / Σ w)"""
        return np.asarray(np.hypot(self.means, self.deviations))

    def variation(self, intercept: bool) -> Array:
        """What a model has to explain each column by: its deviation, or without an intercept its size."""
        return self.deviations if intercept else self.sizes

    def centred(self, rows: Array | slice = slice(None)) -> Array:
        """Σ w·(x − x̄)·(x − x̄)ᵀ, or these rows of it."""
        products = self._near_centre
        means = products[0] / self.weight
        of_means = np.outer(products[0, rows], means)
        return np.asarray(products[rows] - of_means)

    def about(self, centres: Array | float) -> Array:
        """Σ w·(x − c)·(x − c)ᵀ"""
        offsets = self.basis.shift - centres
        change = np.outer(offsets, self._shifted[0] + offsets * (self.weight / 2))
        return np.asarray(self._shifted + (change + change.T))

    def few_rows(self, centred: bool) -> Array | None:
        """Rows with these cross-products about the means or about zero, where they are at hand."""
        products = self._shifted
        if not isinstance(products, LowRank):
            return None
        offsets = products[0] / self.weight if centred else -self.basis.shift
        return np.asarray(products.left - np.outer(products.left[:, 0], offsets))

    def about_means(self, columns: Array, floor: float = PIVOT_FLOOR) -> Cholesky:
        """Of the constant and these columns. Beyond the constant, its inverse is that of their centred products."""
        return Cholesky.of(self._near_centre, np.union1d([0], columns), floor, self.rows)

    def slopes(self, columns: Array, penalty: Array | None = None) -> Array:
        """By least squares on these columns alone, with any penalty on each squared slope."""
        system = self._shifted if penalty is None else plus_diagonal(self._shifted, penalty)
        return Cholesky.of(system, columns, ordered=False).solve(self._shifted[-1])

    @cached_property
    def response(self) -> Array:
        """The residual weights of a fit with no slopes, up to a constant."""
        return self.basis.from_shifted(np.eye(1, len(self.products), len(self.products) - 1)[0])

    def residual_weights(self, slopes: Array, intercept: bool) -> Array:
        """Of the fit with these slopes (last axis) that, with an intercept, goes through the means."""
        weights = self.response - self.basis.from_shifted(slopes)
        if intercept:
            weights[..., 0] -= weights @ self.products[0] / self.weight
        return np.asarray(weights)

    def squares(self, residual_weights: Array) -> Array:
        """Σ w·e², for each fit."""
        if isinstance(self.products, LowRank):  # a close fit would cancel in the products
            return np.asarray(np.square(residual_weights @ self.products.left.T).sum(axis=-1))
        return np.asarray(np.maximum(((residual_weights @ self.products) * residual_weights).sum(axis=-1), 0))

    def least_squares(self, columns: Array, scales: Array) -> Array:
        """Residual weights. Of equally good fits, the one whose slopes times `scales` are shortest, as ridge's are."""
        present = columns[(self.products.diagonal()[columns] > 0) | (scales[columns] > 0)]
        cholesky = Cholesky.of(self.products, present, most=self.rows, ordered=False)
        weights = self.response - cholesky.solve(self.products @ self.response)
        free = cholesky.relations()[(scales[cholesky.skipped] > 0) | (cholesky.skipped == 0)]
        if not len(free):
            return np.asarray(weights)
        both = np.vstack([free, weights])
        shares = np.abs(both) * cholesky.norms / np.sqrt(self.weight)
        largest = shares.max(axis=1, keepdims=True)
        slopes = self.basis.to_shifted(np.where(shares > _NO_PART * largest, both, 0)) * scales
        # Powers of a narrow range cancel by so many digits that their slopes have no length worth comparing.
        if (_NO_PART * np.abs(slopes) < largest).all():
            weights -= lstsq(slopes[:-1].T, slopes[-1], lapack_driver="gelsy")[0] @ free
        return np.asarray(weights)

    def without_noise_of(self, before: Moments) -> Moments:
        """A column of which a subtraction from those moments left only rounding error is zero."""
        real = self.products.diagonal() > PIVOT_FLOOR * before.products.diagonal()
        real[[0, -1]] = True
        return Moments(self.products * real * real[:, None], self.basis, self.rows)

    def two_stage(self, given: Array, exogenous: Array, instrumented: Array) -> Array:
        """Residual weights. The `given` columns are the exogenous ones that are no instruments."""
        columns = np.vstack([instrumented, self.response])
        columns = columns - Cholesky.of(self.products, given, most=self.rows).solve(columns @ self.products)
        mixed = columns @ self.products
        explained = Cholesky.of(self.products, exogenous, most=self.rows).solve(mixed) @ mixed.T
        slopes = Cholesky.of(explained, np.arange(len(instrumented))).solve(explained[-1])
        return np.asarray(columns[-1] - slopes @ columns)

    def shortest(self, columns: Array) -> Array:
        """Residual weights of the least-squares fit whose coefficients, as the user sees them, are shortest."""
        plain = Basis(self.basis.shift)
        cholesky = Cholesky.of(self._shifted, columns, most=self.rows)
        coefficients = -plain.unshifted(np.append(-cholesky.solve(self._shifted[-1])[:-1], 1))
        relations = plain.unshifted(cholesky.relations())
        return -self.basis.from_original(minimum_norm(coefficients, cholesky.kept, cholesky.skipped, relations))

    def with_unseen_levels(self, residual_weights: Array, factors: Factors, shares: Array, held: Moments) -> Array:
        """The same fits to these rows, with predictions for the held-out ones that do not depend on the coding.

        A level that these rows lack has their average level's effect. What they leave open of an interaction
        is as near as can be to its parts' added effects.
        """
        effects = self.basis.to_shifted(residual_weights)
        alone = [columns for columns in factors.main if columns[0] not in factors.crossed]
        change = _to_average(effects, alone, shares)
        free = Cholesky.of(self._shifted, np.union1d([0], factors.crossed), most=self.rows, ordered=False).relations()
        if len(free):
            joint = np.zeros_like(effects)
            joint[..., factors.crossed] = effects[..., factors.crossed]
            added = Cholesky.of(self._shifted, np.union1d([0], factors.additive)).solve(joint @ self._shifted)
            added += _to_average(added, factors.main, shares)
            sizes = np.abs(free) @ np.sqrt(self._shifted.diagonal() + held._shifted.diagonal())
            free = free[sizes > 0] / sizes[sizes > 0, None]
            moved = held._shifted @ free.T
            change += (added - joint) @ moved @ pinvh(free @ moved, atol=_NOT_MOVED) @ free
        return np.asarray(residual_weights + self.basis.from_shifted(change))


def _to_average(effects: Array, factors: list[Array], shares: Array) -> Array:
    """The change that gives each level with no share the average effect."""
    change = np.zeros_like(effects)
    for columns in factors:
        average = (effects[..., columns] @ shares[columns])[..., None]
        unseen = columns[shares[columns] < _CANCELLED]
        if shares[columns].sum() > 1 - _CANCELLED:  # no row has the baseline
            change[..., :1] += average
            change[..., columns] -= average
        change[..., unseen] += average - effects[..., unseen]
    return change
