"""Stepwise selection. Cross-products rank the terms, and the rows' leave-one-out errors have the last word."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..algebra.cholesky import Cholesky
from ..summaries import Array
from .pool import ALIASED, Pool, Term
from .worth import EXACT, LEAST_GAIN, Errors, Prices, worth

MOST_TERMS = 40
_SPARE_TERMS = 4  # beyond the most, until the weakest are dropped
_SHORTLIST = 30
_CLEARLY_BETTER = 1.5  # what a term must promise, beside the best so far, to be worth a pass over the rows


class _Cut(NamedTuple):
    worth: float  # of what would go
    term: Term
    left: list[Term]


class Stepwise:
    def __init__(
        self, pool: Pool, response: Array, fixed: frozenset[int], variables: int, room: int, groups: Array | None
    ) -> None:
        """`groups` numbers the rows whose errors may go together. `room` is the most terms."""
        self.pool = pool
        [self.response] = pool.add(response[None])
        self.values = pool.training[self.response].copy()
        self.fixed = fixed
        self.variables = variables
        self.room = room
        self.groups = groups
        self.terms: list[Term] = []
        self._weighed: list[Term] = []  # the terms when none was last found wanting
        self.twins: dict[str, set[str]] = {}  # for a variable, the others that say nearly the same

    def columns(self, terms: Iterable[Term] | None = None) -> frozenset[int]:
        return self.fixed.union(*(term.columns for term in (self.terms if terms is None else terms)))

    def errors(self, basis: Array | None = None) -> Errors:
        """From orthonormal columns that span the model, where they are at hand."""
        basis = self.pool.factored(self.columns()).orthonormal(self.pool.training) if basis is None else basis
        return Errors(self.values, np.zeros(self.pool.rows)).changed(basis, self.values, 1)

    def improve(self, candidates: list[Term]) -> bool:
        """Whether anything changed."""
        before = set(self.terms)
        self._add(candidates)
        if self.terms != self._weighed:
            self._drop()
            self._weighed = self.terms
        return set(self.terms) != before

    def _add(self, candidates: list[Term]) -> None:
        """The best term each time. All are ranked again only when the shortlist has run out."""
        cholesky = self.pool.factored(self.columns())
        basis = cholesky.orthonormal(self.pool.training)
        loadings = cholesky.orthonormal(self.pool.products)  # of each of the pool's columns on the basis
        errors = self.errors(basis)
        refused: set[Term] = set()
        shortlist: list[Term] = []
        while len(self.terms) < self.room + _SPARE_TERMS:
            prices = Prices(self.terms, self.variables, self.pool.rows)
            offered = [term for term in self._fitting_in(shortlist or candidates) if term not in refused]
            ranked = sorted(self._promising(offered, loadings, prices), key=lambda entry: -entry[0])[:_SHORTLIST]
            if not ranked and not shortlist:
                return
            shortlist = [term for _, term in ranked]
            best = None
            most = 0.0
            for promise, term in ranked:
                if promise < _CLEARLY_BETTER * most:
                    break
                directions, more = self._beyond(term, basis, loadings)
                within = errors.changed(directions, self.values, 1)
                found = worth(errors, within, directions, prices.of(term, len(directions)), self.groups)
                if not found > 0:
                    refused.add(term)
                elif (merit := found / math.sqrt(len(directions))) > most:
                    most = merit
                    best = term, directions, more, within
            if best:
                term, directions, more, errors = best
                self.terms = self._tidied([*self.terms, term])
                basis = np.vstack([basis, directions])
                loadings = np.vstack([loadings, more])

    def _beyond(self, term: Term, basis: Array, loadings: Array) -> tuple[Array, Array]:
        """The rows that it would add to the basis and to the loadings."""
        new = sorted(term.columns - self.columns())
        left = self.pool.products[new] - loadings[:, new].T @ loadings
        cholesky = Cholesky.of(left[:, new], np.arange(len(new)), ALIASED / left[:, new].diagonal().clip(EXACT))
        return cholesky.orthonormal(self.pool.training[new] - loadings[:, new].T @ basis), cholesky.orthonormal(left)

    def _fitting_in(self, terms: list[Term]) -> Iterator[Term]:
        """Two variables have one product, which can only grow. Of twins, only one is bent or multiplied."""
        products = {term.variables: term for term in self.terms if len(term.shapes) == 2}
        intricate = {name for term in self.terms if term.kind != "simple" for name in term.variables}
        for term in terms:
            rival = products.get(term.variables)
            twins = (twin for name in term.variables for twin in self.twins.get(name, ()))
            twinned = term.kind != "simple" and not (intricate | term.variables).isdisjoint(twins)
            if not twinned and (rival is None or rival.columns < term.columns):
                yield term

    def _promising(self, terms: list[Term], loadings: Array, prices: Prices) -> Iterator[tuple[float, Term]]:
        """Each term's worth for its size, by cross-products alone. Terms of one size are solved together."""
        products = self.pool.products
        have = self.columns()
        alignments = products[self.response] - loadings[:, self.response] @ loadings
        squares = max(alignments[self.response], EXACT)
        by_size = defaultdict(list)
        for term in terms:
            if new := term.columns - have:
                by_size[len(new)].append((term, sorted(new)))
        for size, entries in by_size.items():
            new_columns = np.array([new for _, new in entries])
            known = loadings.T[new_columns]
            left = products[new_columns[:, :, None], new_columns[:, None]] - known @ known.transpose(0, 2, 1)
            inverses = np.linalg.inv(left + ALIASED * np.eye(size))
            explained = np.einsum("mi,mij,mj->m", alignments[new_columns], inverses, alignments[new_columns])
            ranks = np.rint(size - ALIASED * np.einsum("mii->m", inverses)).astype(int)
            gains = (self.pool.rows - len(loadings) - ranks) * np.log(squares / np.maximum(squares - explained, EXACT))
            for position in np.flatnonzero((ranks > 0) & (gains > np.maximum(2 * ranks, LEAST_GAIN * self.pool.rows))):
                term = entries[position][0]
                if (promise := gains[position] - prices.of(term, ranks[position])) > 0:
                    yield promise / math.sqrt(ranks[position]), term

    def _tidied(self, terms: list[Term]) -> list[Term]:
        """With the parts of every product, and without a term that a larger one of its kind holds."""
        terms = list(dict.fromkeys([*terms, *(self.pool.term(shape) for term in terms for shape in term.shapes)]))
        return [
            term
            for term in terms
            if not any(len(term.shapes) == len(other.shapes) and term.columns < other.columns for other in terms)
        ]

    def _drop(self) -> None:
        """The weakest term each time, or its finest detail. All are weighed again only when no suspect is left.

        A variable keeps one shape: two would nearly cancel, and be hard to read.
        """
        suspects: list[Term] = []
        while self.terms:
            cuts = sorted(self._cuts(suspects or self.terms), key=lambda cut: cut.worth)
            shapes = Counter(term.variables for term in self.terms if len(term.shapes) == 1)
            due = [cut for cut in cuts if cut.worth <= 0 or len(self.terms) > self.room]
            if not due and not suspects:
                due = [cut for cut in cuts if shapes[cut.term.variables] > 1 and len(cut.left) < len(self.terms)][:1]
                if not due:
                    return
            self.terms = self._tidied(due[0].left) if due else self.terms
            suspects = list(dict.fromkeys(cut.term for cut in due[1:] if cut.term in self.terms))

    def _cuts(self, terms: list[Term]) -> Iterator[_Cut]:
        """Each way to make one of these terms smaller."""
        cholesky = self.pool.factored(have := self.columns())
        basis = cholesky.orthonormal(self.pool.training)
        errors = self.errors(basis)
        cuts = []
        for term in terms:
            others = [other for other in self.terms if other is not term]
            for left in [others, *([*others, simpler] for simpler in self._simpler(term))]:
                if (staying := self.columns(left)) != have:
                    cuts.append((term, left, _lost(cholesky, staying)))
        stacked = np.vstack([np.zeros((0, len(basis))), *(lost for _, _, lost in cuts)]) @ basis  # in one pass
        for term, left, lost in cuts:
            directions, stacked = np.split(stacked, [len(lost)])
            without = errors.changed(directions, self.values, -1)
            price = Prices(left, self.variables, self.pool.rows).of(term, len(directions))
            yield _Cut(worth(without, errors, directions, price, self.groups), term, left)

    def _simpler(self, term: Term) -> Iterator[Term]:
        for shape in term.shapes:
            if shape.simpler:
                yield self.pool.term(*(shape.simpler if each is shape else each for each in term.shapes))


def _lost(cholesky: Cholesky, staying: frozenset[int]) -> Array:
    """Orthonormal combinations (rows) of the factor's basis that these columns alone do not reach."""
    gone = [column not in staying for column in cholesky.kept.tolist()]
    axes = np.linalg.qr(cholesky.inverse_lower[:, gone])[0]
    # An aliased column that stays can take the place of one that goes.
    regained = cholesky.skipped_rows[[column in staying for column in cholesky.skipped.tolist()]] @ axes
    sizes, turns = np.linalg.eigh(regained.T @ regained)
    return np.asarray((axes @ turns[:, sizes < ALIASED]).T)
