"""Solve the normal equation, and take the precise route when the error estimate calls for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..summaries import Array
from .aliases import EPSILON, Noise, Provenance, exchanged, hold_exactly, in_kept_columns
from .basis import Arithmetic, Basis
from .cholesky import PIVOT_FLOOR, Cholesky
from .moments import Moments
from .rounding import Rounding
from .solution import Solution
from .thin import Bordered, plus_diagonal, with_rows
from .twofold import Twofold

_MOST_ROUNDS = 14
_PIVOT_ERROR = 1e-12
_ROW_ERROR = 1e-13  # allowed in residuals and leverages
_NEGLIGIBLE = 1e-10  # of σ: up to here, the rounding of the stored response counts as rounding error too
_NOISE_MULTIPLE = 2  # a coefficient within this many of its own rounding errors is zero


class _Standard(NamedTuple):
    """What a solution must reach. The less a further pass costs, the more is asked."""

    most_cells: float
    error: float  # relative, of each coefficient and standard error
    inflation: float  # a column with more cancellation is replaced
    lenient: bool  # towards a coefficient that chance has put near zero
    arithmetic: Arithmetic  # the least for a further pass


_TINY = _Standard(2000, 1e-14, 10, False, Arithmetic.EXTENDED_GRADIENT)
_STANDARDS = (
    _TINY,
    _Standard(250_000, 5e-11, 1e3, False, Arithmetic.EXTENDED_GRADIENT),
    _Standard(np.inf, 5e-11, 1e3, True, Arithmetic.FLOAT64),
)

Measure = Callable[[Basis], tuple[Array, Twofold | None]]
"""One pass: the replaced columns' cross-products with all working columns, and the exact gradient."""


@dataclass(frozen=True, eq=False)
class Problem:
    moments: Moments  # of the shifted columns [1, X, y]
    intercept: bool
    provenance: Provenance
    least_weight: float  # 0 where rows are mixed, as in GLS
    measure: Measure
    penalty: Array | None = None  # on each squared coefficient
    raw: Array | None = None  # the products before something was taken out of the columns, which leaves their noise
    absorbed: int = 0  # dimensions that were taken out, beyond the constant

    @property
    def rows(self) -> int:
        return self.moments.rows

    @property
    def noisy_products(self) -> Array:
        return self.moments.products if self.raw is None else self.raw


def solve(problem: Problem, dispensable: Callable[[Array], Array] | None) -> Solution:
    """Of the columns in some relations, the last go, or those that `dispensable` puts first."""
    solution = _Solver(problem, {}, ordered=dispensable is None).run()
    if dispensable is None or solution.surplus or not len(solution.aliased):
        return solution
    spreads = np.sqrt(problem.noisy_products.diagonal())
    aliases = exchanged(solution.aliased, solution.shifted_relations, spreads, dispensable)
    return solution if aliases is None else _Solver(problem, aliases, ordered=False).run()


class _Round(NamedTuple):
    solution: Solution
    shortfall: float  # the estimated error over the standard's
    demand: float  # the most that a coefficient's standard error exceeds it by


class _Solver:
    """Each round factors the working columns, and replaces those that cost digits by their residuals."""

    def __init__(self, problem: Problem, aliases: dict[int, Array], ordered: bool) -> None:
        self.ordered = ordered or not isinstance(problem.moments.products, Bordered)
        self.problem = problem
        self.gram = problem.moments.products
        self.basis = problem.moments.basis
        self.width = len(self.gram)
        self.response = np.array([self.width - 1])
        self.noise = Noise(problem.noisy_products, self.basis.shift, problem.provenance)
        unweighted = problem.least_weight == 1 and problem.moments.weight == problem.rows
        self.rounding = Rounding(self.noise, problem.rows, not unweighted, problem.raw is not None)
        self.standard = next(each for each in _STANDARDS if problem.rows * self.width <= each.most_cells)
        columns = np.arange(0 if problem.intercept else 1, self.width - 1)
        present = self.noise.sizes[columns] > 0
        self.active = np.setdiff1d(columns[present], np.array([*aliases], int)) if aliases else columns[present]
        self.empty = columns[~present]
        self.aliases = aliases
        self.exact_gradient = np.zeros(self.width, bool)
        # The least of k coefficients that are truly zero lies about 1/k standard errors from it.
        self.allowance = min(max(100, 4 * self.width), 4000) if self.standard.lenient else 1

    def run(self) -> Solution:
        last_shortfall = np.inf
        for passes in range(1, _MOST_ROUNDS + 1):
            system = self._penalised()
            cholesky = Cholesky.of(system, self.active, self._floors(system), self._most_columns(), self.ordered)
            # The recipes must keep to one order, and the constant must stay though the levels outweigh their baseline.
            if not self.ordered and (cholesky.left_to_right or 0 in cholesky.skipped[:1]):
                return _Solver(self.problem, self.aliases, ordered=True).run()
            suspects, relations, surplus = self._settle_aliases(cholesky, system)
            solution, shortfall, demand = self._round(cholesky, system, surplus, passes)
            if self.basis.draws_on(solution.aliased):  # a column that an earlier round relied on has proved an alias
                self._measure(self.basis.eliminating(solution.aliased, solution.shifted_relations))
                last_shortfall = np.inf
                continue
            if not len(suspects) and shortfall <= 1:
                return self._for_later_passes(solution)
            inflated = cholesky.inflation > self.standard.inflation
            stalled = not len(suspects) and not inflated.any() and shortfall > last_shortfall / 2
            if stalled and self.basis.arithmetic is Arithmetic.EXTENDED_GRADIENT:
                return self._for_later_passes(solution)
            last_shortfall = np.inf if len(suspects) else shortfall
            columns = np.concatenate([suspects, cholesky.kept[inflated], self.response])
            combinations = np.vstack([relations, cholesky.leftovers(inflated), solution.residual_weights])
            if stalled:
                arithmetic = Arithmetic.EXTENDED_GRADIENT
            elif len(suspects):
                # A run of ever more dependent columns, such as powers, will need another pass anyway.
                rough = len(suspects) > 1 and inflated.any() and not self.basis.precise
                arithmetic = Arithmetic.FLOAT64 if rough else Arithmetic.EXTENDED
            else:
                arithmetic = self._cheapest(combinations, system, demand)
            arithmetic = max(arithmetic, self.basis.arithmetic, self.standard.arithmetic)
            self._measure(replace(self.basis.replacing(columns, combinations), arithmetic=arithmetic))
        raise ArithmeticError("the columns are too nearly dependent for 30-digit arithmetic")

    def _well_conditioned(self) -> bool:
        """Whether all columns but the response have been left as they were."""
        return len(self.basis.replaced) < 2

    def _cheapest(self, combinations: Array, system: Array, demand: float) -> Arithmetic:
        """The least arithmetic that should meet the standard, once these combinations are working columns."""
        if self._well_conditioned() and len(combinations) == 1:
            demand = max(demand / self.allowance, min(demand, 1))
        allowed = self.standard.error / (2 * self.rounding.cancelling * self.problem.rows**0.5)
        if EPSILON * demand > allowed:
            return Arithmetic.EXTENDED_GRADIENT
        noise = self.rounding.of_float64(self.basis.to_shifted(combinations))
        squares = np.einsum("ij,ij->i", combinations @ system, combinations)
        limit = min(allowed / max(demand, 1e-9), self.standard.error / 4)
        fine = (noise**2 <= limit**2 * squares).all() and self._float64_serves(self.basis, system, limit)
        return Arithmetic.FLOAT64 if fine else Arithmetic.EXTENDED

    def _float64_serves(self, basis: Basis, gram: Array, limit: float) -> bool:
        """Whether float64 would make the columns that are replaced so far with no more relative error than this."""
        if basis.recipes is None:
            return True
        noise = self.rounding.of_float64(basis.recipes.high)
        return bool((noise**2 <= limit**2 * gram.diagonal()[basis.replaced]).all())

    def _for_later_passes(self, solution: Solution) -> Solution:
        """The solution may have taken double-double, as to prove an alias, where its residuals need none."""
        basis = solution.basis
        if not basis.extended or self.standard is _TINY or not self._float64_serves(basis, solution.gram, _ROW_ERROR):
            return solution
        return replace(solution, basis=replace(basis, arithmetic=Arithmetic.FLOAT64))

    def _most_columns(self) -> int | None:
        return self.problem.rows - self.problem.absorbed if self.problem.penalty is None else None

    def _penalised(self) -> Array:
        penalty = self.problem.penalty
        if penalty is None:
            return self.gram
        system: Array = plus_diagonal(self.gram, penalty)
        if self.basis.recipes is not None:
            replaced = self.basis.replaced
            rows = self.gram[replaced] + self.basis.working_rows(self.basis.recipes.high * penalty)
            system = with_rows(system, replaced, rows)
        return system

    def _floors(self, system: Array) -> Array:
        """Pivots at which a column may be an alias, and so must not explain later ones."""
        tolerances = self.noise.ceilings(self.active)
        if self.basis.recipes is not None:
            replaced = self.basis.replaced[:-1]
            own = self.noise.tolerances(replaced, self.basis.recipes.high[:-1])
            tolerances[np.searchsorted(self.active, replaced)] = own
        squares = system.diagonal()[self.active]
        squares = np.where(squares > 0, squares, np.inf)
        floors = tolerances**2 / squares
        return np.asarray(np.maximum(PIVOT_FLOOR, floors))

    def _settle_aliases(self, cholesky: Cholesky, system: Array) -> tuple[Array, Array, dict[int, Array]]:
        """Drop the skipped columns that are proved aliases. Gives those still in doubt, with their relations."""
        skipped = cholesky.skipped
        relations = cholesky.relations()
        if not len(skipped):
            return skipped, relations, {}
        shifted = self.basis.to_shifted(relations)
        full = len(cholesky.kept) == self._most_columns()
        beyond = (skipped > cholesky.kept[-1]) & (self.noise.spreads[skipped] > 0) if full else skipped < 0
        pivots = np.maximum(1 - np.einsum("ij,ij->i", cholesky.skipped_rows, cholesky.skipped_rows), 0)
        slack = _PIVOT_ERROR * np.einsum("ij,ij->i", relations * system.diagonal(), relations)
        leftovers = np.sqrt(pivots * system.diagonal()[skipped] + slack)
        if not self.basis.extended:  # rounding can hide what is left of a power
            leftovers += self.rounding.of_float64(shifted)
        proved = leftovers <= self.noise.tolerances(skipped, shifted)
        if not self.basis.precise and self.problem.penalty is None:
            exact = hold_exactly(relations, system, self.problem.provenance.indicator, self.problem.least_weight)
            shifted[exact] = np.round(shifted[exact])
            proved = proved | exact
        proved &= ~beyond
        self.aliases |= dict(zip(skipped[proved].tolist(), shifted[proved], strict=True))
        self.active = np.setdiff1d(self.active, skipped[proved])
        self.basis = self.basis.restoring(skipped[proved])
        doubtful = ~proved & ~beyond
        return skipped[doubtful], relations[doubtful], dict(zip(skipped[beyond].tolist(), shifted[beyond], strict=True))

    def _measure(self, basis: Basis) -> None:
        """One pass, for the cross-products of this basis's replaced columns."""
        products, gradient = self.problem.measure(basis)
        self.basis = basis
        self.gram = with_rows(self.gram, basis.replaced, products)
        if gradient is not None:
            # Where a column cancels by very many digits, its measured product is the more accurate.
            self.exact_gradient = better = self.rounding.gradient_errors(basis, self.gram) < EPSILON
            better[-1] = False
            last = np.where(better, basis.working_gradient(gradient), self.gram[-1])
            self.gram = with_rows(self.gram, self.response, last[None])

    def _is_perfect(self, cholesky: Cholesky, weights: Array, rss: float) -> bool:
        """Whether the residuals are no more than the rounding of the stored values."""
        if len(cholesky.kept) == self._most_columns():
            return True
        bound = np.sqrt(rss + 4 * EPSILON * (np.abs(weights) * self.gram.diagonal()) @ np.abs(weights))
        return bool(
            bound <= self.noise.ceilings(self.response)[0]
            and bound <= self.noise.tolerances(self.response, self.basis.to_shifted(weights)[None])[0]
        )

    def _fixed_error(self, surplus: dict[int, Array]) -> float:
        """What no further pass improves: ridge's scales, and the relations behind a wide minimum-norm solution."""
        spreads = self.noise.spreads
        if self.problem.penalty is not None:
            return EPSILON * self.rounding.cancelling * _worst_ratio(self.rounding.magnitudes, spreads)
        if not surplus:
            return 0.0
        return 16 * EPSILON * _worst_ratio(np.abs(list(surplus.values())) @ spreads, spreads[list(surplus)])

    def _round(self, cholesky: Cholesky, system: Array, surplus: dict[int, Array], passes: int) -> _Round:
        weights = -cholesky.solve(system[-1])
        weights[-1] = 1
        rss = max(float(weights @ self.gram @ weights), 0.0)
        perfect = self._is_perfect(cholesky, weights, rss)
        coefficients = -self.basis.to_original(weights)
        errors = self.rounding.errors(self.basis, cholesky, system, weights, self.exact_gradient)

        # A coefficient that cannot be told from zero has no digits, so its error is set against its uncertainty.
        sizes = np.abs(coefficients[cholesky.kept])
        sigma = (rss / max(self.problem.rows - len(cholesky.kept), 1)) ** 0.5
        in_response = rss**0.5 if perfect else min(EPSILON * self.noise.sizes[-1], _NEGLIGIBLE * sigma)
        zero = sizes <= _NOISE_MULTIPLE * (errors.coefficients + errors.spreads * in_response)
        uncertainties = errors.spreads * (1e-10 * self.noise.spreads[-1] if perfect else sigma)
        sizes = np.where(zero, uncertainties, sizes)
        lenient = np.clip(uncertainties, sizes, sizes * (self.allowance if self._well_conditioned() else 1))
        coefficients[cholesky.kept[zero]] = 0
        bse_error = errors.spread_error + (0 if perfect else errors.rss / (2 * rss) if rss else np.inf)

        aliased, relations = in_kept_columns(self.aliases | surplus, self.width)
        solution = Solution(
            basis=self.basis,
            gram=self.gram,
            penalty=self.problem.penalty,
            cholesky=cholesky,
            residual_weights=weights,
            coefficients=coefficients + 0.0,
            unit_errors=errors.spreads,
            rss=0.0 if perfect else rss,
            rows=self.problem.rows,
            absorbed=self.problem.absorbed,
            empty=self.empty,
            aliased=aliased,
            shifted_relations=relations,
            surplus=bool(surplus),
            perfect=perfect,
            error=max(_worst_ratio(errors.coefficients, sizes), bse_error, self._fixed_error(surplus)),
            passes=passes,
            extended=self.basis.extended,
        )
        shortfall = max(_worst_ratio(errors.coefficients, lenient), bse_error) / self.standard.error
        return _Round(solution, shortfall, _worst_ratio(uncertainties, sizes))


def _worst_ratio(values: Array, sizes: Array) -> float:
    return float((values / np.where(sizes > 0, sizes, np.inf)).max(initial=0))
