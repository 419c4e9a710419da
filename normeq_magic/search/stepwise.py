"""Stepwise selection. Cross-products rank the terms, and the rows' leave-one-out errors have the last word."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..algebra.cholesky import Cholesky
from ..summaries import Array
from .pool import ALIASED, Pool, Term

MOST_TERMS = 40
_SPARE_TERMS = 4  # beyond the most, until the weakest are dropped
_SHORTLIST = 30
_PER_COLUMN = {"simple": 2.0, "elaborate": 3.0, "product": 3.0}  # Akaike's price, and more for what is less likely
_SECOND_SHAPE = 2.0
_LEAST_GAIN = 0.002  # of the squared error: a term that gains less is not worth reading
_MOST_LEVERAGE = 0.995
_EXACT = 1e-12  # of the response's squares
X = dict(look=1.0, lookc=1.0, lookp=1.0, c0=1.0, mix=0.5, perdf=0.5, cap=2.5, one=1, capp=2.5, huber=0, hall=0, levp=0, bic=0.5, onepair=1, rho=0.0, rho1=0.0, floor=0.01, lev=0.0, hcap=0.9, press=1)

Price = Callable[[Term, int], float]


class Fit(NamedTuple):
    residuals: Array
    leverage: Array

    def plus(self, directions: Array) -> "Fit":
        """With these orthonormal columns (rows), which are orthogonal to its own."""
        own = np.einsum("ij,ij->j", directions, directions)
        return Fit(self.residuals - (directions @ self.residuals) @ directions, self.leverage + own)

    @property
    def left_out(self) -> Array:
        return np.asarray(self.residuals / (1 - np.minimum(self.leverage, _MOST_LEVERAGE)))


class Stepwise:
    def __init__(
        self, pool: Pool, response: Array, fixed: frozenset[int], variables: int, room: int, groups: Array | None
    ) -> None:
        """`groups` numbers the rows whose errors may go together. `room` is the most terms."""
        self.pool = pool
        [self.response] = pool.add(response[None])
        self.fixed = fixed
        self.variables = variables
        self.room = room
        self.groups = groups
        self.terms: list[Term] = []

    def columns(self, terms: Iterable[Term] | None = None) -> frozenset[int]:
        return self.fixed.union(*(term.columns for term in (self.terms if terms is None else terms)))

    def fit(self) -> Fit:
        return self._fit_on(self._orthonormal()[0])

    def strengths(self) -> dict[str, float]:
        """For each variable chosen, its largest standardised slope."""
        slopes = np.abs(self.pool.factored(self.columns()).solve(self.pool.products[self.response]))
        return {name: slopes[sorted(term.columns)].max() for term in self.terms for name in term.variables}

    def _orthonormal(self) -> tuple[Array, Array]:
        """Columns that span the model, and their products with all the pool's."""
        cholesky = self.pool.factored(self.columns())
        return cholesky.orthonormal(self.pool.training), cholesky.orthonormal(self.pool.products)

    def _fit_on(self, basis: Array) -> Fit:
        return Fit(self.pool.training[self.response], np.zeros(self.pool.rows)).plus(basis)

    def improve(self, candidates: list[Term]) -> bool:
        """Whether anything changed."""
        before = set(self.terms)
        self._add(candidates)
        if set(self.terms) != before:
            self._drop()
        return set(self.terms) != before

    def _price(self, terms: list[Term]) -> Price:
        """In χ². Choosing one of m, with k chosen already, costs 2·log(m / (k + 1)), as in a false discovery rate."""
        chosen = {name for term in terms for name in term.variables}
        curves = sum(len(term.shapes) == 1 and term.shapes[0].kind in ("curve", "codes") for term in terms)
        products = sum(len(term.shapes) == 2 for term in terms)
        entry = _choosing(self.variables, len(chosen)) * (X["look"] if chosen else 1)

        def price(term: Term, columns: int) -> float:
            entries = entry * len(term.variables - chosen)
            if len(term.shapes) == 2:
                return _PER_COLUMN["product"] * columns + entries + X["lookp"] * _choosing(max(len(chosen), 2) ** 2 / 2, products)
            if term.shapes[0].kind in ("curve", "codes"):
                return _PER_COLUMN["elaborate"] * columns + entries + X["lookc"] * _choosing(len(chosen), curves) + X["c0"]
            return _PER_COLUMN["simple"] * columns + (_SECOND_SHAPE if term.variables <= chosen else entries)

        return price

    def _worth(self, term: Term, without: Fit, directions: Array, price: float) -> float:
        """What these further columns gain, in χ², beyond their price."""
        rows = self.pool.rows
        columns = len(directions)
        spare = rows - without.leverage.sum()
        if not columns or spare - columns < rows / 2:
            return -1.0
        fit = without.plus(directions)
        before = without.left_out
        after = fit.left_out
        # Leaving each row out has paid Akaike's price already.
        held_out = spare * _log_ratio(before, after) + 2 * columns
        gain = min(held_out if X['press'] else np.inf, (spare - columns) * _log_ratio(without.residuals, fit.residuals))
        if X["huber"] and (X["hall"] or len(term.shapes) == 2 or term.shapes[0].kind != "line"):
            limit = X["huber"] * np.sqrt(before @ before / rows)
            gain = min(gain, spare * _log_ratio(before.clip(-limit, limit), after.clip(-limit, limit)) + 2 * columns)
        # As robust errors do: a gain counts for less where its rows are noisy, or their errors go together.
        noise = X["mix"] * before * without.residuals + (1 - X["mix"]) * after * fit.residuals
        usual = columns * (noise.mean() + _EXACT / rows)
        inflation = min(max((fit.leverage - without.leverage) @ noise / usual, 1), X["cap"] if len(term.shapes) == 1 else X["capp"])
        if self.groups is not None:
            pulls = np.array([np.bincount(self.groups, each * without.residuals) for each in directions])
            inflation = max(inflation, np.square(pulls).sum() / usual)
        price += X["bic"] * max(math.log(rows / 200), 0)
        if X["levp"] and len(term.shapes) == 2:
            odds = [(h * h / (1 - h)).sum() for h in (np.minimum(f.leverage, X["hcap"]) for f in (without, fit))]
            price += X["levp"] * (odds[1] - odds[0])
        return float(min(gain / inflation - price, gain - _LEAST_GAIN * rows * (4 + columns) / 5))

    def _strain(self, term: Term, slopes: Array, fit: Fit) -> float:
        simple = len(term.shapes) == 1 and term.shapes[0].kind in ("line", "levels")
        return float(X["rho1" if simple else "rho"] * self.pool.rows * (slopes @ slopes) / (fit.residuals @ fit.residuals + X["floor"]))

    def _add(self, candidates: list[Term]) -> None:
        """The best term each time. All are ranked again only when the shortlist has run out."""
        basis, loadings = self._orthonormal()
        fit = self._fit_on(basis)
        refused: set[Term] = set()
        shortlist: list[Term] = []
        while len(self.terms) < self.room + _SPARE_TERMS:
            have = self.columns()
            price = self._price(self.terms)
            offered = [term for term in shortlist or candidates if term not in refused and self._fits_in(term)]
            ranked = sorted(self._promising(offered, loadings, price), key=lambda entry: -entry[0])[:_SHORTLIST]
            if not ranked and not shortlist:
                return
            shortlist = [term for _, term in ranked]
            best = None
            most = 0.0
            for promise, term in ranked:
                if promise < most:
                    break
                new = sorted(term.columns - have)
                left = self.pool.products[new] - loadings[:, new].T @ loadings
                cholesky = Cholesky.of(left[:, new], np.arange(len(new)), ALIASED / left[:, new].diagonal().clip(1e-20))
                directions = cholesky.orthonormal(self.pool.training[new] - loadings[:, new].T @ basis)
                worth = self._worth(term, fit, directions, price(term, len(directions)) + self._strain(term, cholesky.solve(left[:, self.response]), fit)) / max(len(directions), 1) ** X["perdf"]
                if not worth > 0:
                    refused.add(term)
                elif worth > most:
                    most = worth
                    best = term, directions, cholesky.orthonormal(left)
            if best:
                term, directions, more = best
                self.terms = self._tidied([*self.terms, term])
                basis = np.vstack([basis, directions])
                loadings = np.vstack([loadings, more])
                fit = fit.plus(directions)

    def _fits_in(self, term: Term) -> bool:
        """Two variables have one product, which can only grow."""
        rivals = (other for other in self.terms if len(other.shapes) == 2 and other.variables == term.variables)
        return not X["onepair"] or all(other.columns < term.columns for other in rivals)

    def _promising(self, terms: list[Term], loadings: Array, price: Price) -> Iterator[tuple[float, Term]]:
        """Each term's worth by cross-products alone, where it has any. Terms of one size are solved together."""
        products = self.pool.products
        have = self.columns()
        alignments = products[self.response] - loadings[:, self.response] @ loadings
        squares = max(alignments[self.response], _EXACT)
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
            gains = (self.pool.rows - len(loadings) - ranks) * np.log(squares / np.maximum(squares - explained, _EXACT))
            for position in np.flatnonzero((ranks > 0) & (gains > np.maximum(2 * ranks, _LEAST_GAIN * self.pool.rows))):
                term = entries[position][0]
                if (worth := gains[position] - price(term, ranks[position])) > 0:
                    yield worth / ranks[position] ** X["perdf"], term

    def _tidied(self, terms: list[Term]) -> list[Term]:
        """With the parts of every product, and without a term that a larger one of its kind holds."""
        terms = list(dict.fromkeys([*terms, *(self.pool.term(shape) for term in terms for shape in term.shapes)]))
        return [
            term
            for term in terms
            if not any(len(term.shapes) == len(other.shapes) and term.columns < other.columns for other in terms)
        ]

    def _drop(self) -> None:
        """The weakest term each time, or its finest detail. All are weighed again only when no suspect is left."""
        suspects: list[Term] = []
        while self.terms:
            cuts = sorted(self._cuts(suspects or self.terms), key=lambda cut: cut[0])
            shapes = Counter(term.variables for term in self.terms if len(term.shapes) == 1)
            twice = [cut for cut in cuts if shapes[cut[1].variables] > 1 and len(cut[2]) < len(self.terms)] * X["one"]
            if cuts and (cuts[0][0] <= 0 or len(self.terms) > self.room):
                self.terms = self._tidied(cuts[0][2])
            elif not suspects and twice:
                self.terms = self._tidied(twice[0][2])
            elif not suspects:
                return
            suspects = list(dict.fromkeys(term for worth, term, _ in cuts[1:] if worth <= 0 and term in self.terms))

    def _cuts(self, terms: list[Term]) -> Iterator[tuple[float, Term, list[Term]]]:
        """For each way to make one of these terms smaller: the worth of what would go, and the terms then left."""
        cholesky = self.pool.factored(self.columns())
        basis = cholesky.orthonormal(self.pool.training)
        fit = self._fit_on(basis)
        response = self.pool.training[self.response]
        slopes = cholesky.solve(self.pool.products[self.response])
        cuts = []
        for term in terms:
            others = [other for other in self.terms if other is not term]
            for left in [others, *([*others, simpler] for simpler in self._simpler(term))]:
                if (staying := self.columns(left)) != self.columns():
                    cuts.append((term, left, _lost(cholesky, staying)))
        stacked = np.vstack([np.zeros((0, len(basis))), *(lost for _, _, lost in cuts)]) @ basis
        stops = np.cumsum([len(lost) for _, _, lost in cuts], dtype=int)
        for (term, left, _), directions in zip(cuts, np.split(stacked, stops), strict=False):
            own = np.einsum("ij,ij->j", directions, directions)
            without = Fit(fit.residuals + (directions @ response) @ directions, fit.leverage - own)
            yield self._worth(term, without, directions, self._price(left)(term, len(directions)) + self._strain(term, slopes[sorted(self.columns() - self.columns(left))], fit)), term, left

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


def _choosing(among: float, chosen: int) -> float:
    return 2 * math.log(max(among / (chosen + 1), 1))


def _log_ratio(before: Array, after: Array) -> float:
    return math.log((before @ before + _EXACT) / (after @ after + _EXACT))
