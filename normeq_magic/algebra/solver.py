"""Solve the normal equation, and take the precise route when the error estimate calls for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..summaries import Array
from .aliases import EPSILON, Noise, Provenance, hold_exactly
from .basis import Basis
from .cholesky import PIVOT_FLOOR, Factor, submatrix
from .twofold import PRODUCT_ERROR, Twofold

_MOST_ROUNDS = 12
_TINY_CELLS = 2000  # so small that a further pass costs nothing, and all digits are worth having
_PIVOT_ERROR = 1e-12

Measure = Callable[[Basis], tuple[Array, Twofold | None]]
"""One pass: the replaced columns' cross-products with all working columns, and the exact gradient."""


@dataclass(frozen=True, eq=False)
class Problem:
    gram: Array  # of the shifted columns [1, X, y]
    shift: Array
    rows: int
    intercept: bool
    provenance: Provenance
    least_weight: float  # 0 where rows are mixed, as in GLS
    measure: Measure
    penalty: Array | None = None  # on each squared coefficient


@dataclass(frozen=True, eq=False)
class Solution:
    basis: Basis
    gram: Array  # of the working columns, without any penalty
    factor: Factor
    residual_weights: Array  # the working columns times these are the residuals
    coefficients: Array  # on the user's columns, by column number
    rss: float
    empty: Array  # columns that are zero in every row
    aliased: Array
    relations: Array  # for each aliased column, weights on the shifted columns that give zero
    surplus: bool  # the columns outran the rows
    perfect: bool
    error: float  # estimated, relative, of the worst coefficient or standard error
    passes: int

    @cached_property
    def inverse(self) -> Array:
        """Of the working cross-products, padded for `Matrix.quadratic`."""
        return self.factor.inverse(len(self.gram) + 1)


def solve(problem: Problem) -> Solution:
    return _Solver(problem).run()


class _Solver:
    """Each round factors the working columns, and replaces those that cost digits by their residuals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.gram, self.basis = problem, problem.gram, Basis(problem.shift)
        self.width = len(problem.gram)
        self.response = np.array([self.width - 1])
        self.noise = Noise(problem.gram, problem.shift, problem.provenance)
        self.tiny = problem.rows * self.width <= _TINY_CELLS
        self.target, self.worst_inflation = (1e-14, 10.0) if self.tiny else (5e-11, 1e3)
        columns = np.arange(0 if problem.intercept else 1, self.width - 1)
        present = self.noise.sizes[columns] > 0
        self.active, self.empty = columns[present], columns[~present]
        self.aliases: dict[int, Array] = {}
        self.last_error, self.exact_gradient = np.inf, False

    def run(self) -> Solution:
        for passes in range(1, _MOST_ROUNDS + 1):
            system = self._penalised()
            factor = Factor.of(system, self.active, self._floors(system), self._most_columns())
            suspects, relations, surplus = self._settle_aliases(factor, system)
            solution = self._solution(factor, system, surplus, passes)
            inflated = factor.inflation > self.worst_inflation
            refined = self.basis.precise and not inflated.any() and solution.error > self.last_error / 2
            if not len(suspects) and (solution.error <= self.target or refined):
                return solution
            self.last_error = solution.error
            self._rebase(
                np.concatenate([suspects, factor.kept[inflated], self.response]),
                np.vstack([relations, factor.leftovers(inflated), solution.residual_weights]),
            )
        raise ArithmeticError("the columns are too nearly dependent for 30-digit arithmetic")

    def _most_columns(self) -> int | None:
        return self.problem.rows if self.problem.penalty is None else None

    def _penalised(self) -> Array:
        penalty = self.problem.penalty
        if penalty is None:
            return self.gram
        if not self.basis.precise:
            return np.asarray(self.gram + np.diag(penalty))
        rows = self.basis.to_shifted(np.eye(self.width)) * np.sqrt(penalty)
        return np.asarray(self.gram + rows @ rows.T)

    def _floors(self, system: Array) -> Array:
        """Pivots at which a column may be an alias, and so must not explain later ones."""
        tolerances = self.noise.ceilings(self.active)
        if self.basis.recipes is not None:
            replaced = self.basis.replaced[:-1]
            own = self.noise.tolerances(replaced, self.basis.recipes.high[:-1])
            tolerances[np.searchsorted(self.active, replaced)] = own
        squares = system.diagonal()[self.active]
        return np.asarray(np.maximum(PIVOT_FLOOR, tolerances**2 / np.where(squares > 0, squares, np.inf)))

    def _settle_aliases(self, factor: Factor, system: Array) -> tuple[Array, Array, dict[int, Array]]:
        """Drop the skipped columns that are proved aliases. Gives those still in doubt, with their relations."""
        skipped = factor.skipped
        relations = factor.relations()
        if not len(skipped):
            return skipped, relations, {}
        shifted = self.basis.to_shifted(relations)
        full = self.problem.penalty is None and len(factor.kept) == self.problem.rows
        beyond = (skipped > factor.kept[-1]) & (self.noise.spreads[skipped] > 0) if full else skipped < 0
        pivots = np.maximum(1 - np.einsum("ij,ij->i", factor.skipped_rows, factor.skipped_rows), 0)
        slack = _PIVOT_ERROR * (relations**2 @ system.diagonal())
        proved = np.sqrt(pivots * system.diagonal()[skipped] + slack) <= self.noise.tolerances(skipped, shifted)
        if not self.basis.precise and self.problem.penalty is None:
            exact = hold_exactly(relations, system, self.problem.provenance.indicator, self.problem.least_weight)
            shifted[exact], proved = np.round(shifted[exact]), proved | exact
        proved &= ~beyond
        self.aliases |= dict(zip(skipped[proved].tolist(), shifted[proved], strict=True))
        self.active = np.setdiff1d(self.active, skipped[proved])
        self.basis = self.basis.restoring(skipped[proved])
        doubtful = ~proved & ~beyond
        return skipped[doubtful], relations[doubtful], dict(zip(skipped[beyond].tolist(), shifted[beyond], strict=True))

    def _rebase(self, columns: Array, combinations: Array) -> None:
        self.basis = self.basis.replacing(columns, combinations)
        products, gradient = self.problem.measure(self.basis)
        self.gram = self.gram.copy()
        self.gram[self.basis.replaced] = products
        self.gram[:, self.basis.replaced] = products.T
        if gradient is not None:
            self.gram[-1, :-1] = self.gram[:-1, -1] = self.basis.working_gradient(gradient)[:-1]
        self.exact_gradient = gradient is not None

    def _solution(self, factor: Factor, system: Array, surplus: dict[int, Array], passes: int) -> Solution:
        weights = -factor.solve(system[-1])
        weights[-1] = 1
        rss = max(float(weights @ self.gram @ weights), 0.0)
        rss_error = 4 * EPSILON * float(weights**2 @ self.gram.diagonal())
        shifted = self.basis.to_shifted(weights)
        if self.basis.precise:
            coefficients = -self.basis.replacing(self.response, weights[None]).original_recipes.high[-1]
        else:
            coefficients = -self.basis.unshifted(shifted)
        saturated = self.problem.penalty is None and len(factor.kept) == self.problem.rows
        bound = np.sqrt(rss + rss_error)
        perfect = saturated or bool(
            bound <= self.noise.ceilings(self.response)[0]
            and bound <= self.noise.tolerances(self.response, shifted[None])[0]
        )
        errors, spreads, covariance_error = self._errors(factor, system, weights, shifted)
        # A coefficient far inside its own standard error has no leading digits to keep.
        standard_errors = spreads * np.sqrt(rss / max(self.problem.rows - len(factor.kept), 1))
        floors = spreads * 1e-10 * self.noise.spreads[-1] if self.tiny or perfect else standard_errors
        sizes = np.maximum(np.abs(coefficients[factor.kept]), floors)
        error = float(np.max(errors / np.where(sizes > 0, sizes, np.inf), initial=covariance_error))
        if not perfect:
            error = max(error, rss_error / rss if rss else np.inf)
        if self.basis.precise:
            only_noise = 4 * errors + (4 * spreads * np.sqrt(rss) if perfect else 0)
            coefficients[factor.kept[np.abs(coefficients[factor.kept]) <= only_noise]] = 0
        aliases = dict(sorted((self.aliases | surplus).items()))
        return Solution(
            basis=self.basis,
            gram=self.gram,
            factor=factor,
            residual_weights=weights,
            coefficients=coefficients + 0.0,
            rss=0.0 if perfect else rss,
            empty=self.empty,
            aliased=np.array(list(aliases), int),
            relations=np.array(list(aliases.values())).reshape(-1, self.width),
            surplus=bool(surplus),
            perfect=perfect,
            error=error,
            passes=passes,
        )

    def _errors(self, factor: Factor, system: Array, weights: Array, shifted: Array) -> tuple[Array, Array, float]:
        """Each coefficient's rounding error and unit-variance standard error, and the latter's relative error.

        An entry g of the scaled cross-products is taken to be off by ε·(a·|g| + b): sums that grow steadily
        lose a few units in the last place, and sums that cancel lose less as the rows grow in number.
        """
        kept, norms, problem = factor.kept, factor.norms, self.problem
        if not len(kept):
            return np.zeros(0), np.zeros(0), EPSILON
        steady = 4.0
        if problem.provenance.indicator[1:].any():  # a level's rows are added one by one, not in panels
            steady += np.sqrt(min(problem.rows, 1 << 15)) / (16 if problem.least_weight == 1 else 1)
        cancelling = min(1.0, 50 / np.sqrt(problem.rows))
        used = np.append(kept, self.response)
        if not self.basis.precise:
            offsets = (self.noise.sizes / norms)[used][problem.provenance.rounded[used]]
            cancelling += offsets.max(initial=0) / np.sqrt(problem.rows)
        terms = weights[used] * norms[used]
        if self.exact_gradient or not system[-1, -1]:
            terms[-1] = 0
        correlated = (submatrix(system, used)[:-1] / norms[kept, None]) ** 2 @ (terms / norms[used]) ** 2
        gradient_variance = EPSILON**2 * (steady**2 * correlated + cancelling**2 * (terms @ terms))

        # Rows: scaled working columns. Columns: the user's coefficients.
        inverse = factor.scaled_inverse
        if self.basis.precise:
            transform = self.basis.to_original(np.eye(self.width)[kept])[:, kept] / norms[kept, None]
            units = np.abs(transform).max(axis=0)
            transform /= units
            response = inverse @ transform
            variances = np.einsum("ij,ij->j", transform, response)
        else:
            response, variances, units = inverse, inverse.diagonal().copy(), 1 / norms[kept]
            if problem.intercept:
                constant = -problem.shift[kept] / norms[kept] * norms[0]
                constant[0] = 1
                response = inverse.copy()
                response[:, 0] = inverse @ constant
                variances[0] = constant @ response[:, 0]
        squared = response**2
        errors, spreads = np.sqrt(gradient_variance @ squared) * units, np.sqrt(np.abs(variances)) * units
        if self.basis.precise:
            errors += spreads * PRODUCT_ERROR * (np.abs(self.basis.unshifted(shifted)) @ self.noise.sizes)
        elif problem.intercept:
            errors[0] += EPSILON * (np.abs(shifted) @ np.abs(problem.shift))
        return (
            errors,
            spreads,
            float(EPSILON * (steady + cancelling) / 2 * np.max(squared.sum(axis=0) / np.abs(variances))),
        )
