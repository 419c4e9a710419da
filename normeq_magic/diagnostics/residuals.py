"""Least squares within a sample, so that trial columns can be judged without another pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..algebra.cholesky import Cholesky
from ..algebra.folds import sampled
from ..algebra.matrix import Matrix
from ..algebra.solution import left_out
from ..design.adjustments import groups_in
from ..design.row_transform import WEIGHTING
from ..model.fitted import Model
from ..summaries import Array
from .sample import Sample
from .within import Within

_ENOUGH_ROWS = 4000  # a pattern worth a warning stands 10 standard errors clear in this many
_ENOUGH_ROWS_PER_COLUMN = 20
_ENOUGH_GROUPS = 50
_NOTHING_NEW = 1e-10  # of a column's sum of squares
_FREE = 0.99  # the leverage beyond which a residual says nothing


def lag_one(values: Array) -> float:
    return float(np.sum(values[..., 1:] * values[..., :-1]) / (np.sum(values**2) or 1))


def _thinned(sample: Sample, stride: int) -> Array:
    """By whole groups, where small ones are absorbed."""
    for levels in groups_in(sample.values)[:1]:
        groups = np.unique(levels)
        if len(groups) >= _ENOUGH_GROUPS * stride:
            return np.flatnonzero(np.isin(levels, groups[sampled(0, len(groups), stride)]))
    return sampled(0, len(sample), stride)


@dataclass(frozen=True, eq=False)
class Residuals:
    sample: Sample
    cholesky: Cholesky
    whiten: Callable[[Matrix], Matrix]
    errors: Array
    leverage: Array
    added: Array  # orthonormal directions taken out of the errors, beyond the model's own
    groups: Array | None = None  # of rows whose errors agree, by rank
    times: Array | None = None  # along which the errors follow one another, by rank
    within: Within | None = None

    @classmethod
    def of(cls, sample: Sample, model: Model) -> Residuals:
        stride = len(sample) // max(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN * model.layout.width)
        independent = model.supports("independent rows")
        if stride > 1 and independent:
            sample = sample[_thinned(sample, stride)]
        every_row = len(sample) == model.rows
        nothing = np.zeros((0, len(sample)))
        # GLS needs each row's neighbours, so in a sample the trial columns are only weighted.
        whiten = partial(model.design.whitened if every_row or independent else WEIGHTING.apply, values=sample.values)
        within = Within(sample, every_row) if model.design.absorption else None
        if every_row and model.solution.penalty is None:
            return cls(sample, model.solution.cholesky, whiten, sample.errors, sample.leverage, nothing, within=within)
        errors = sample.errors
        if within:
            errors = within(errors[None])[0]
            columns = sample.white.to_array()
            left = within(columns[1:])
            left[np.square(left).sum(axis=1) < _NOTHING_NEW * np.square(columns[1:]).sum(axis=1)] = 0
            sample = replace(sample, white=Matrix.of(np.vstack([columns[:1], left])))
        white = sample.white
        cholesky = Cholesky.of(white.gram(), model.kept, most=len(sample))
        leverage = np.minimum(
            white.quadratic(cholesky.inverse(white.width + 1)) + (within.leverage if within else 0), 1
        )
        errors = errors - white.times(cholesky.solve(white.against(errors[None])[0]))
        return cls(sample, cholesky, whiten, errors, leverage, nothing, within=within)

    @property
    def spare(self) -> int:
        absorbed = self.within.equation.rank - 1 if self.within else 0
        return len(self.sample) - len(self.cholesky.kept) - len(self.added) - absorbed

    @cached_property
    def free(self) -> Array:
        """The rows whose residual says anything."""
        return np.flatnonzero(self.leverage < _FREE)

    @cached_property
    def standardised(self) -> Array:
        """Of the free rows, with a mean square of 1."""
        scaled = left_out(self.errors, self.leverage, 0.5)[self.free]
        return np.asarray(scaled / (np.sqrt(scaled @ scaled / max(len(scaled), 1)) or 1))

    @cached_property
    def left_out(self) -> Array:
        return left_out(self.errors, self.leverage)

    def press(self, rows: Array) -> float:
        """Σ (e / (1 − h))² over these rows."""
        return float(np.sum(self.left_out[rows] ** 2))

    def adding(self, columns: Array) -> Residuals:
        return self.extended(self.unexplained(self.whitened(columns)))

    def whitened(self, columns: Array) -> Array:
        """Trial columns as the fit would see them."""
        return self.whiten(Matrix.of(columns)).dense

    def unexplained(self, columns: Array) -> Array:
        """What the model leaves of whitened columns, as shares of their own lengths."""
        white = self.sample.white
        new = self.within(columns) if self.within else columns
        new = new - white.times(self.cholesky.solve(white.against(new)))
        if len(self.added):
            new -= new @ self.added.T @ self.added
        new /= np.sqrt(np.maximum(np.einsum("ij,ij->i", columns, columns), 1e-300))[:, None]
        return np.asarray(new)

    def extended(self, new: Array) -> Residuals:
        """With the `unexplained` parts of some columns added to the model."""
        products = new @ new.T
        units = Cholesky.of(products, np.flatnonzero(products.diagonal() > _NOTHING_NEW)).orthonormal(new)
        return replace(
            self,
            errors=self.errors - units @ self.errors @ units,
            leverage=self.leverage + np.einsum("ij,ij->j", units, units),
            added=np.vstack([self.added, units]),
        )

    def columns(self) -> Array:
        """The model's whitened columns, and the directions added."""
        return np.vstack([self.sample.white.to_array()[self.cholesky.kept], self.added])

    def only(self, chosen: Array, model: Model) -> Residuals:
        """With the fit made again on these rows."""
        rest = replace(Residuals.of(self.sample[chosen], model), groups=self.groups, times=self.times)
        return rest.extended(rest.unexplained(self.added[:, chosen])) if len(self.added) else rest

    @property
    def shift(self) -> Array:
        """From the model's working coefficients to those of least squares on these rows."""
        return self.cholesky.solve(self.sample.white.against(self.sample.errors[None])[0])

    def dependence(self, directions: Array, after: Residuals | None = None) -> float:
        """How many times larger the variance along these directions is than if the rows were independent.

        Groups are judged by what is left `after` fitting them. Time is not, since a curve soaks up wandering errors.
        """
        ranks = self.sample.ranks
        scores = directions * (after or self).errors
        factor = 1.0
        if self.groups is not None:
            sums = np.array([np.bincount(self.groups[ranks], score) for score in scores])
            factor = np.sum(sums**2) / (np.sum(scores**2) or 1)
        if self.times is not None:
            order = np.argsort(self.times[ranks])
            memory = min(lag_one(self.errors[order]) * lag_one(directions[:, order]), 0.99)
            factor = max(factor, (1 + memory) / (1 - memory))
        return float(max(factor, 1))

    def without(self, ranks: Array) -> Residuals:
        """Giving a row a column of its own is the same as leaving it out."""
        return self.extended(self.unexplained((ranks[:, None] == self.sample.ranks).astype(float)))
