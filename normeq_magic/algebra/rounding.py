"""How much rounding error a solution holds: the estimate that chooses the route and is shown as correct digits.

Each scaled cross-product g is taken to be off by ε·(steady·|g| + cancelling), independently of the others:
sums that grow steadily lose a few units in the last place, and sums that cancel lose less as the rows grow in
number. The constants were fitted to exact rational solutions, and the tests hold the estimate to those.
"""

from typing import NamedTuple

import numpy as np

from ..summaries import Array
from .aliases import EPSILON, Noise
from .basis import Basis
from .cholesky import Factor, submatrix
from .twofold import PRODUCT_ERROR

_STEADY = 5.0
_CANCELLING_ROWS = 2500  # up to here, a sum that cancels loses a whole unit
_BLOCK_ROWS = 1 << 15


class Errors(NamedTuple):
    coefficients: Array  # absolute, for the kept columns in the user's units
    spreads: Array  # their standard errors at σ = 1
    spread_error: float  # relative, of the worst of those
    rss: float  # absolute


class Rounding:
    def __init__(self, noise: Noise, rows: int, intercept: bool, weighted: bool) -> None:
        self.noise, self.rows, self.intercept = noise, rows, intercept
        self.cancelling = min(1.0, (_CANCELLING_ROWS / rows) ** 0.5)
        # A level's rows are added one by one, not in panels, and repeated weights all round the same way.
        level_rows = (noise.spreads / noise.spreads[0]) ** 2 * min(rows, _BLOCK_ROWS)
        drift = level_rows / 8 + ((level_rows / 12) ** 2 if weighted else 0)
        self.drift = np.where(noise.provenance.indicator, drift, 0)
        self.drift[0] = 0
        # A power or product is rounded before it is shifted, so its offset counts.
        self.magnitudes = np.where(noise.provenance.rounded, noise.sizes, noise.spreads)

    def of_float64(self, shifted: Array) -> Array:
        """The rounding noise, as a norm over the rows, in these combinations of shifted columns."""
        return np.asarray(EPSILON * np.sqrt(shifted**2 @ self.magnitudes**2))

    def _in_columns(self, basis: Basis) -> Array:
        """The same for each working column, in the basis's own arithmetic."""
        found = EPSILON * self.magnitudes * self.noise.provenance.rounded
        if basis.recipes is not None:
            found[basis.replaced] = (
                PRODUCT_ERROR * np.abs(basis.original_recipes.high) @ self.noise.sizes
                if basis.extended
                else self.of_float64(basis.recipes.high)
            )
        return np.asarray(found)

    def errors(self, basis: Basis, factor: Factor, system: Array, weights: Array, exact_gradient: bool) -> Errors:
        """For the residual `weights` on the working columns, whose cross-products are `system`."""
        kept, used = factor.kept, np.append(factor.kept, len(system) - 1)
        norms, drift = factor.norms[used], self.drift[used]
        terms = weights[used] ** 2 * system.diagonal()[used]
        correlations = (submatrix(system, used) / norms / norms[:, None]) ** 2
        in_columns = self._in_columns(basis)[used]

        def gradient_variance(terms: Array) -> Array:
            steady = (_STEADY**2 + drift) * (correlations @ terms) + correlations @ (drift * terms)
            return np.asarray(EPSILON**2 * (steady + self.cancelling**2 * terms.sum()))

        variance = gradient_variance(terms)
        in_residuals = float(np.abs(weights[used]) @ in_columns)
        rss = max(float(weights @ system @ weights), 0.0)
        rss_error = float(np.sqrt(terms) @ np.sqrt(variance)) + 2 * self.cancelling * in_residuals * rss**0.5
        if not len(kept):
            return Errors(np.zeros(0), np.zeros(0), EPSILON, rss_error)
        if exact_gradient:
            variance = gradient_variance(np.append(terms[:-1], 0))
        relative = (in_columns / norms)[:-1] * self.cancelling
        if not exact_gradient:
            variance[:-1] += relative**2 * rss

        sensitivities, variances, units = self._sensitivities(basis, factor)
        spreads = np.sqrt(variances) * units
        errors = np.sqrt(variance[:-1] @ sensitivities) * units + spreads * in_residuals * self.cancelling
        errors += EPSILON * basis.magnitudes(weights)[kept]
        entry_error = EPSILON * (np.sqrt(_STEADY**2 + drift[:-1]) + self.cancelling) / 2
        spread_errors = entry_error @ sensitivities / variances + np.sqrt(relative**2 @ sensitivities / variances)
        return Errors(errors, spreads, float(spread_errors.max()), rss_error)

    def _sensitivities(self, basis: Basis, factor: Factor) -> tuple[Array, Array, Array]:
        """The squared response of the user's coefficients (columns) to the scaled gradient (rows).

        Then their variances at σ = 1, and the unit in which each is counted so that no square overflows.
        """
        kept, inverse = factor.kept, factor.scaled_inverse
        norms = factor.norms[kept]
        if len(basis.replaced) > 1:
            effects = basis.to_original(np.eye(len(factor.norms))[kept])[:, kept] / norms[:, None]
            units = np.abs(effects).max(axis=0)
            responses = inverse @ (effects / units)
            return responses**2, np.abs(np.einsum("ij,ij->j", effects / units, responses)), units
        squares, variances = inverse**2, inverse.diagonal().copy()
        if self.intercept:  # the shifts move only the intercept
            effects = -basis.shift[kept] / norms * norms[0]
            effects[0] = 1
            response = inverse @ effects
            squares[:, 0], variances[0] = response**2, abs(effects @ response)
        return squares, variances, 1 / norms
