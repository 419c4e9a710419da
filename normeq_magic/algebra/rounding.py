"""How much rounding error a solution holds: the estimate that chooses the route and is shown as correct digits.

Each scaled cross-product g is taken to be off by ε·(steady·|g| + cancelling), independently of the others:
sums that grow steadily lose a few units in the last place, and sums that cancel lose less as the rows grow in
number. The constants were fitted to exact rational solutions, and the tests hold the estimate to those.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..summaries import Array
from .aliases import EPSILON, Noise
from .basis import CHUNK_ROWS, Basis
from .cholesky import Cholesky
from .thin import on_both_sides, squares_times
from .twofold import product_error

_STEADY = 5.0
_CANCELLING_ROWS = 2500  # up to here, a sum that cancels loses a whole unit
_BLOCK_ROWS = 1 << 15
_PROBES = 24
_TINIEST = np.finfo(float).tiny


class Errors(NamedTuple):
    coefficients: Array  # absolute, for the kept columns in the user's units
    spreads: Array  # their standard errors at σ = 1
    spread_error: float  # relative, of the worst of those
    rss: float  # absolute


class Rounding:
    def __init__(self, noise: Noise, rows: int, weighted: bool, adjusted: bool = False) -> None:
        self.noise = noise
        self.cancelling = min(1.0, (_CANCELLING_ROWS / rows) ** 0.5)
        # A level's rows are added one by one, not in panels, and repeated weights all round the same way.
        level_rows = (noise.spreads / noise.spreads[0]) ** 2 * min(rows, _BLOCK_ROWS)
        drift = level_rows / 8 + ((level_rows / 12) ** 2 if weighted else 0)
        self.drift = np.where(noise.provenance.indicator, drift, 0)
        self.drift[0] = 0
        # A power or product is rounded before it is shifted, so its offset counts.
        self.magnitudes = np.where(noise.provenance.rounded, noise.sizes, noise.spreads)
        self.inexact = noise.provenance.rounded | adjusted

    def of_float64(self, shifted: Array) -> Array:
        """The rounding noise, as a norm over the rows, in these combinations of shifted columns."""
        return np.asarray(EPSILON * np.linalg.norm(shifted * self.magnitudes, axis=-1))

    def gradient_errors(self, basis: Basis, gram: Array) -> Array:
        """The error of each unit column's product with unit residuals, if it is made from the user's columns."""
        errors = np.zeros(len(gram))
        terms = np.abs(basis.original_recipes.high) @ self.noise.sizes
        errors[basis.replaced] = product_error(CHUNK_ROWS) * terms / np.sqrt(gram.diagonal()[basis.replaced] + _TINIEST)
        return errors

    def _in_columns(self, basis: Basis) -> Array:
        """The same for each working column, in the basis's own arithmetic."""
        found = EPSILON * self.magnitudes * self.inexact
        if basis.recipes is not None:
            found[basis.replaced] = (
                product_error(len(found)) * np.abs(basis.original_recipes.high) @ self.noise.sizes
                if basis.extended
                else self.of_float64(basis.recipes.high)
            )
        return np.asarray(found)

    def errors(self, basis: Basis, cholesky: Cholesky, system: Array, weights: Array, exact_gradient: Array) -> Errors:
        """For the residual `weights` on the working columns, whose cross-products are `system`.

        `exact_gradient` marks the columns whose product with the response was found in double-double.
        """
        kept = cholesky.kept
        norms = cholesky.norms
        residual = max(float(weights @ system @ weights), 0.0) ** 0.5
        terms = weights * np.sqrt(np.abs(system.diagonal()))
        in_gradient = self._in_gradient(system, norms, terms)
        in_columns = self._in_columns(basis) * self.cancelling
        in_residuals = float(np.abs(weights) @ in_columns)
        in_columns = in_columns / norms
        rss_error = float(np.abs(terms) @ in_gradient) + 2 * in_residuals * residual
        if not len(kept):
            return Errors(np.zeros(0), np.zeros(0), EPSILON, rss_error)
        in_gradient += in_columns * residual
        if exact_gradient.any():
            of_solve = self._in_gradient(system, norms, np.append(terms[:-1], 0))
            in_gradient[exact_gradient] = (of_solve + residual * self.gradient_errors(basis, system))[exact_gradient]
        in_entries = EPSILON * (np.sqrt(_STEADY**2 + self.drift) + self.cancelling) / 2

        # Each kind of error is sent through the solve, to see what it does to the user's coefficients.
        spreads = unit_errors(basis, cholesky)
        probes = np.zeros((3, min(len(kept), _PROBES), len(norms)))
        probes[..., kept] = _probes(len(kept))
        probes *= (np.array([in_gradient, np.sqrt(in_entries), in_columns]) * norms)[:, None]
        responses = basis.to_original(cholesky.solve(probes.reshape(-1, len(norms))))[:, kept] / spreads
        by_gradient, by_entries, by_columns = (responses**2).reshape(3, -1, len(kept)).sum(axis=1)
        errors = spreads * (np.sqrt(by_gradient) + in_residuals) + EPSILON * basis.magnitudes(weights)[kept]
        return Errors(errors, spreads, float((by_entries + np.sqrt(by_columns)).max()), rss_error)

    def _in_gradient(self, system: Array, norms: Array, terms: Array) -> Array:
        """The error of each unit column's product with the sum of `terms` times the unit columns."""
        size = np.abs(terms).max() or 1.0
        squares = (terms / size) ** 2
        plain, drifting = squares_times(system, norms, np.array([squares, squares * self.drift]))
        variances = (_STEADY**2 + self.drift) * plain + drifting + self.cancelling**2 * squares.sum()
        return np.asarray(EPSILON * size * np.sqrt(variances))


def unit_errors(basis: Basis, cholesky: Cholesky) -> Array:
    """The classical standard errors of the kept coefficients at σ = 1."""
    kept = cholesky.kept
    width = len(cholesky.norms)
    if len(basis.replaced) > 1:
        covariance = on_both_sides(cholesky.inverse(width), basis.to_original)
        return np.asarray(np.sqrt(np.abs(covariance.diagonal()[kept])))
    errors = np.sqrt(cholesky.inverse_diagonal) / cholesky.norms[kept]
    if kept[0] == 0:  # the shifts move only the intercept
        effects = -basis.shift
        effects[0] = 1
        errors[0] = np.sqrt(abs(effects @ cholesky.solve(effects)))
    return np.asarray(errors)


@lru_cache(maxsize=32)
def _probes(size: int) -> Array:
    """Rows P with PᵀP = I: exactly for a few columns, and on average for many (Hutchinson's estimator)."""
    if size <= _PROBES:
        return np.eye(size)
    return np.asarray(np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, size)) / _PROBES**0.5)
