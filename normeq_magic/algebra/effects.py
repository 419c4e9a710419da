"""The normal equation of absorbed effects, solved without the rows.

The first factor has the most levels. Its block is diagonal and is eliminated exactly, which leaves the Schur
complement of the others.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import bmat, csr_array, diags, hstack
lazy from scipy.sparse.csgraph import connected_components

from ..summaries import Array
from ..threads import map_in_order
from .cholesky import Cholesky
from .level_sums import LevelSums
from .sparse_solver import MOST_STEPS, Iteration, SparseSystem, reciprocal

MOST_EXACT_LEVELS = 2000
MOST_EXACT_CELLS = 20_000_000
"""Of the other factors, and those times the first one's: up to here, leverages are exact."""
_DENSE_LEVELS = 300
_DENSE_CELLS = 1 << 22
_NO_PIVOT = 1e-11  # of a level's weight
_FEW_MOVES = 2.5  # other levels met by a level of the first factor: up to here, the complement is cheap to form
_TRIAL_STEPS = 40  # well-mixed factors need about 10
_BANDS = 4
_THREADED_ENTRIES = 200_000
_MOST_PRODUCTS = 200_000_000  # in forming the complement


class Parts(NamedTuple):
    """The sets of levels of two factors that rows connect. Each has a constant that either factor could hold."""

    number: int
    first: Array  # the part of each level; -1 for one with no rows
    second: Array


class Effects:
    def __init__(self, found: LevelSums) -> None:
        self.weights = [sums[0].copy() for sums in found.sums]
        self.tables = {pair: crossing.entries() for pair, crossing in found.crossings.items()}
        self._shares = reciprocal(self.weights[0])
        self._starts = np.cumsum([0, *map(len, self.weights[1:])])
        self._other_weights = np.concatenate([[], *self.weights[1:]])
        self._parts: dict[tuple[int, int], Parts] = {}
        levels = len(self._other_weights)
        cells = levels * len(self._shares)
        self.exact = levels <= MOST_EXACT_LEVELS and cells <= MOST_EXACT_CELLS
        self._dense = levels <= _DENSE_LEVELS and cells <= _DENSE_CELLS
        if not self._dense:
            self.tables = {pair: _by_rows(table) for pair, table in self.tables.items()}

    @cached_property
    def _crossed(self) -> Any:
        """The first factor's levels by all the others'."""
        tables = [self.tables[0, factor] for factor in range(1, len(self.weights))]
        if self._dense:
            tables = [table.toarray() for table in tables] or [np.zeros((len(self._shares), 0))]
        return tables[0] if len(tables) == 1 else np.hstack(tables) if self._dense else hstack(tables, "csr")

    @cached_property
    def _among_others(self) -> Any:
        def block(row: int, column: int) -> Any:
            if row == column:
                return diags(self.weights[row])
            return self.tables[row, column] if row < column else self.tables[column, row].T

        others = range(1, len(self.weights))
        return bmat([[block(row, column) for column in others] for row in others], "csr")

    def _complement(self) -> Any:
        crossed = self._crossed
        if not self._dense:
            return self._among_others - crossed.T @ crossed.multiply(self._shares[:, None]).tocsr()
        own = self._among_others.toarray() if len(self.weights) > 2 else np.diag(self._other_weights)
        scaled = crossed * np.sqrt(self._shares)[:, None]
        return own - scaled.T @ scaled

    @cached_property
    def _cholesky(self) -> Cholesky:
        complement = self._complement() if self._dense else self._complement().toarray()
        floors = _NO_PIVOT * self._other_weights / np.maximum(complement.diagonal(), 1e-300)
        return Cholesky.of(complement, np.arange(len(complement)), np.minimum(floors, 2))

    def solve(self, sums: Sequence[Array], squares: Array) -> tuple[list[Array], Array]:
        """The effects on each column (rows), and the cross-products that they explain.

        The latter are corrected by what is left of the equation, so their error is the square of the solve's.
        """
        first = sums[0] * self._shares
        explained = first @ sums[0].T
        if len(sums) == 1:
            return [first], explained
        right = np.hstack(sums[1:]).T - self._crossed.T @ first.T
        if self._dense:
            others = self._cholesky.solve(right.T).T
        else:
            right = self._consistent(right)
            others = self._iterate(right, squares)
        moved = self._crossed @ others
        first -= moved.T * self._shares
        own = others * self._other_weights[:, None] if len(sums) == 2 else self._among_others @ others
        gain = others.T @ right
        explained += gain + gain.T - others.T @ own + (moved.T * self._shares) @ moved
        return [first, *np.split(others.T.copy(), self._starts[1:-1], axis=1)], explained

    def _consistent(self, right: Array) -> Array:
        """Each part's entries add up to zero but for rounding, which no step could take out."""
        for factor, own in enumerate(np.split(right, self._starts[1:-1]), 1):
            parts = self.parts(0, factor).second + 1
            shares = self.weights[factor] * reciprocal(np.bincount(parts, self.weights[factor]))[parts]
            for column in own.T:
                column -= np.bincount(parts, column)[parts] * shares
        return right

    def _iterate(self, right: Array, squares: Array) -> Array:
        crossed = self._crossed
        iteration = Iteration(right, self._other_weights, squares)
        products = np.square(np.diff(crossed.indptr), dtype=float).sum()

        def times(effects: Array) -> Array:
            def taken(band: tuple[Any, Array]) -> Array:
                means = band[0] @ effects
                means *= band[1]
                return np.asarray(band[0].T @ means)

            parts = map_in_order(taken, self._bands) if len(self._bands) > 1 else map(taken, self._bands)
            return np.asarray(self._among_others @ effects - sum(parts))

        steps = MOST_STEPS if products > _MOST_PRODUCTS else _TRIAL_STEPS * (products > _FEW_MOVES * crossed.nnz)
        converged = iteration.run(times, lambda left: left * iteration.scales[:, None], steps)
        if not (converged or (products <= _MOST_PRODUCTS and self._system.finish(iteration))):
            raise ArithmeticError("the solve for the absorbed effects does not converge")
        return iteration.solution

    @cached_property
    def _bands(self) -> list[tuple[Any, Array]]:
        """The first factor's levels in a few runs, for as many threads."""
        count = _BANDS if self._crossed.nnz > _THREADED_ENTRIES else 1
        edges = np.linspace(0, len(self._shares), count + 1).astype(int)
        return [(self._crossed[start:stop], self._shares[start:stop, None]) for start, stop in pairwise(edges)]

    @cached_property
    def _system(self) -> SparseSystem:
        return SparseSystem(self._complement(), self._other_weights)

    def parts(self, first: int, second: int) -> Parts:
        if first > second:
            number, theirs, own = self.parts(second, first)
            return Parts(number, own, theirs)
        if (first, second) not in self._parts:
            self._parts[first, second] = _connected(self.tables[first, second].tocsr(), self.weights[second] > 0)
        return self._parts[first, second]

    def rank_of(self, factors: Iterable[int]) -> int:
        """Exact for two. For more, it can miss a relation that ties three of them together."""
        rank = 0
        earlier: list[int] = []
        for factor in factors:
            shared = max((self.parts(other, factor).number for other in earlier), default=0)
            rank += int(np.count_nonzero(self.weights[factor])) - shared
            earlier.append(factor)
        return rank

    @cached_property
    def rank(self) -> int:
        if len(self.weights) > 1 and (self._dense or (self.exact and len(self.weights) > 2)):
            return int(np.count_nonzero(self.weights[0])) + len(self._cholesky.kept)
        return self.rank_of(range(len(self.weights)))

    def links(self) -> dict[tuple[int, int], Parts]:
        """The pairs of factors that fall into several parts."""
        return {pair: parts for pair in self.tables if (parts := self.parts(*pair)).number > 1}

    @cached_property
    def _inverse(self) -> tuple[Array, Array, Array]:
        """The blocks of a generalised inverse: the first factor's diagonal, the mixed one and the others'."""
        others = self._cholesky.inverse(len(self._other_weights))
        mixed = self._crossed @ others * -self._shares[:, None]
        return self._shares * (1 - (self._crossed * mixed).sum(axis=1)), mixed, others

    def variances(self, groups: Sequence[Array]) -> Array:
        """Of the sum of each row's effects, at σ = 1. Where not `exact`, as if the factors were balanced."""
        first, *rest = groups
        if not rest or not self.exact:
            added = np.diff([self.rank_of(range(count)) for count in range(len(groups) + 1)])
            shares = (
                new / np.count_nonzero(own) * reciprocal(own) for new, own in zip(added, self.weights, strict=True)
            )
            return np.asarray(sum(map(np.take, shares, groups, strict=True)))
        diagonal, mixed, others = self._inverse
        places = [levels + start for levels, start in zip(rest, self._starts, strict=False)]
        variances = diagonal[first]
        for place in places:
            variances += 2 * mixed[first, place] + sum(others[place, other] for other in places)
        return np.asarray(variances)

    def covariances(self, groups: Sequence[Array]) -> Array:
        """Between a few rows. Where not `exact`, of the first factor's effects alone."""
        first, *rest = groups
        covariances = (first[:, None] == first) * self._shares[first]
        if not rest or not self.exact:
            return np.asarray(covariances)
        crossed = self._crossed[first] if self._dense else self._crossed[first].toarray()
        beyond = crossed * -self._shares[first, None]
        for levels, start in zip(rest, self._starts, strict=False):
            beyond[np.arange(len(first)), levels + start] += 1
        return np.asarray(covariances + beyond @ self._inverse[2] @ beyond.T)

    def axes(self, groups: Sequence[Array], with_first: bool) -> Array:
        """These rows of columns that are orthonormal under the weights, and span the effects. Only where `exact`."""
        first, *rest = groups
        levels = np.flatnonzero(self._shares * with_first)
        found = [(levels[:, None] == first) * np.sqrt(self._shares[first])]
        if rest:
            units = self._cholesky.orthonormal(np.eye(len(self._other_weights)))
            own = sum(units[:, places + start] for places, start in zip(rest, self._starts, strict=False))
            found.append(own - (self._crossed @ units.T * self._shares[:, None])[first].T)
        return np.vstack(found)


def _by_rows(entries: Any) -> Any:
    """Adding up equal pairs takes a sort, which pays only where the first rows show many."""
    entries.has_canonical_format = True  # or SciPy would add them up at once
    table = entries.tocsr()
    head = table[:1000]
    loose = head.nnz
    head.sum_duplicates()
    if head.nnz < 0.7 * loose:
        table.sum_duplicates()
    return table


def _connected(table: Any, present: Array) -> Parts:
    """Each row of the table joins its columns. Where a fifth of the rows connect them all, the rest are spared."""
    filled = np.diff(table.indptr) > 0
    leaders = table.indices.take(table.indptr[:-1], mode="clip")
    for rows in (len(filled) // 5, len(filled)):
        entries = table.indptr[rows]
        ends = np.repeat(leaders[:rows], np.diff(table.indptr[: rows + 1])), table.indices[:entries]
        graph = csr_array((np.ones(entries, bool), ends), shape=(len(present),) * 2)
        names, labels = np.unique(connected_components(graph, directed=False)[1][present], return_inverse=True)
        if len(names) == 1:
            break
    second = np.full(len(present), -1)
    second[present] = labels
    return Parts(len(names), np.where(filled, second[leaders], -1), second)


def connected(links: dict[tuple[int, int], Parts], groups: Sequence[Array]) -> Array:
    """The rows whose levels lie in one part. For others, the sum of the effects is arbitrary."""
    found = np.ones(len(groups[0]), bool)
    for (first, second), parts in links.items():
        found &= parts.first[groups[first]] == parts.second[groups[second]]
    return found
