"""The search, within the sample, for powers, logarithms and products that the model lacks."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from ...formula.nodes import Node, applied, power
from ...formula.terms import Term
from ...formula.unwrapping import unscaled
from ...summaries import Array
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Review
from ..sample import largest

GAIN = 0.02  # of the held-out error: less is not worth a longer formula
_HIGHEST_POWER = 3
_MOST_BENT = 6  # variables, products and factors that are tried in full, after a rough look at all
_MOST_PRODUCTS = 4
_MOST_FACTORS = 3
_MOST_MULTIPLIED = 40
_MOST_LEVELS = 8
_ROBUST_T = 2.5  # a gain that a few wild rows make falls below this
_DEPENDENT = 1.8  # times the variance: from here, errors that wander or agree in groups can pass for a curve
_PRICE = 0.015  # of the squared error, for each column or factor more: the simpler of two equals wins


class Addition(NamedTuple):
    """Terms to add, with their columns in the sample."""

    terms: tuple[Term, ...]
    variables: tuple[Node, ...]
    columns: Array

    @property
    def price(self) -> float:
        """A logarithm stays tame beyond the rows fitted, and a cube does not."""
        last = self.terms[-1][0]
        shape = -1 if last.kind == "function" and last not in self.variables else 4 * (last.as_power[1] > 2)
        return 1 + _PRICE * (len(self.columns) + len(self.variables) - 2 + shape)


def best_addition(
    review: Review, residuals: Residuals, added: Sequence[Term] = ()
) -> tuple[Addition, Residuals] | None:
    """The significant candidate that cuts the leave-one-out error most, and the residuals that it leaves."""
    candidates = _Candidates(review, residuals, [*review.model.formula.terms, *added])
    additions = candidates.shortlist()
    if not additions:
        return None
    new = residuals.unexplained(residuals.whitened(np.concatenate([addition.columns for addition in additions])))
    products = new @ new.T
    pulls = new @ residuals.errors
    total = float(residuals.errors @ residuals.errors)
    # Half the gain earns the first a trial on held-out rows. Later ones join it only on their full merit.
    best = None
    least = (1 - GAIN) ** (2 if added else 1) * residuals.press(residuals.free)
    ends = itertools.accumulate((len(addition.columns) for addition in additions), initial=0)
    for addition, own in zip(additions, itertools.starmap(slice, itertools.pairwise(ends)), strict=True):
        size = len(addition.columns)
        gain = float(pulls[own] @ np.linalg.solve(products[own, own] + 1e-12 * np.eye(size), pulls[own]))
        if gain < GAIN * total or not _significant(gain, total, size, residuals.spare, candidates.considered):
            continue
        after = residuals.extended(new[own])
        error = after.press(residuals.free) * addition.price
        unaliased = len(after.added) == len(residuals.added) + size
        if unaliased and error < least and _robust(residuals, after, gain, candidates.considered):
            best = (addition, after)
            least = error
    return best


def _significant(gain: float, total: float, size: int, spare: int, considered: int) -> bool:
    fvalue = gain / size / max(total - gain, 1e-14 * total) * (spare - size)
    return spare > size + 2 and bool(fdtrc(size, spare - size, fvalue) < FALSE_ALARMS / considered)


def _robust(before: Residuals, after: Residuals, gain: float, considered: int) -> bool:
    """Whether the gain also stands when wild rows, and in a time series their neighbours, count for less."""
    units = after.added[len(before.added) :]
    chi_square = len(units) * gain / (float(np.sum((units * after.left_out)[:, after.free] ** 2)) or 1e-300)
    if (dependence := before.dependence(units, after)) > _DEPENDENT:
        return bool(chdtrc(len(units), chi_square / dependence) < FALSE_ALARMS / considered)
    return chi_square > _ROBUST_T**2 + 2 * (len(units) - 1)


class _Candidates:
    def __init__(self, review: Review, residuals: Residuals, terms: list[Term]) -> None:
        self.review = review
        self.values = residuals.sample.variables
        self.levels = review.model.survey.levels
        self.fitted = residuals.sample.fitted
        weights = residuals.sample.weights
        self.errors = residuals.errors if weights is None else residuals.errors * np.sqrt(weights)
        alone = [unscaled(term[0]) for term in terms if len(term) == 1]
        self.powers = {(base.text, exponent) for base, exponent in (node.as_power for node in alone)}
        self.numbers = [node for node in self.values if node not in self.levels and (node.text, 1) in self.powers]
        self.factors = [node for node in alone if node in self.levels and 1 < len(self.levels[node]) <= _MOST_LEVELS]
        self.raw = np.array([self.values[node] for node in self.numbers]).reshape(len(self.numbers), len(self.errors))
        self.standard = _standardised(self.raw)
        # Without an intercept, a centred column would bring in lower terms that the model has not got.
        self.base = self.standard if review.model.formula.intercept else _unit(self.raw)
        multiplied = min(len(self.numbers), _MOST_MULTIPLIED)
        self.considered = 3 * len(self.numbers) + multiplied * (multiplied // 2 + len(self.factors))

    def shortlist(self) -> list[Addition]:
        if not self.numbers:
            return []
        squares = self.standard * self.standard
        hints = np.maximum(*(np.abs(_standardised(c) @ self.errors) for c in (squares, (squares - 3) * self.standard)))
        bent = [addition for position in sorted(largest(hints, _MOST_BENT)) for addition in self._curves(position)]
        strong = np.sort(largest(np.abs(self.standard @ self.fitted), _MOST_MULTIPLIED))
        return [*bent, *self._products(strong), *self._slopes_by_level(strong)]

    def _curves(self, position: int) -> Iterator[Addition]:
        """The next power, the next two together for an S-shape, and the logarithm."""
        node = self.numbers[position]
        raw = self.raw[position]
        base = self.base[position]
        lowest = next(k for k in itertools.count(2) if (node.text, k) not in self.powers)
        terms = []
        columns = [np.prod([base] * (lowest - 1), axis=0)]
        for exponent in range(lowest, min(lowest + 1, _HIGHEST_POWER) + 1):
            terms.append((power(node, exponent),))
            columns.append(columns[-1] * base)
            yield Addition(tuple(terms), (node,), np.array(columns[1:]))
        if node.kind == "column" and not self.review.model.survey.is_date(node) and 0 < 3 * raw.min() < raw.max():
            yield Addition(((applied("log", np.log, node),),), (node,), np.log(raw)[None])

    def _products(self, chosen: Array) -> Iterator[Addition]:
        standard = self.standard[chosen]
        hints = np.abs(np.triu((standard * self.errors) @ standard.T, 1)).reshape(-1)
        for cell in sorted(largest(hints, _MOST_PRODUCTS)):
            if hints[cell]:
                first, second = chosen[list(divmod(cell, len(chosen)))]
                pair = (self.numbers[first], self.numbers[second])
                yield Addition((pair,), pair, (self.base[first] * self.base[second])[None])

    def _slopes_by_level(self, chosen: Array) -> Iterator[Addition]:
        found = []
        scores = self.standard[chosen] * self.errors
        for factor in self.factors:
            members = np.arange(len(self.levels[factor]))[:, None] == self.values[factor]
            hints = ((scores @ members.T) ** 2 / np.maximum(members.sum(axis=1), 1)).sum(axis=1)
            position = chosen[hints.argmax()]
            found.append((hints.max(), factor, position, members))
        for _, factor, position, members in sorted(found, key=lambda entry: -entry[0])[:_MOST_FACTORS]:
            pair = (self.numbers[position], factor)
            yield Addition((pair,), pair, members[1:] * self.base[position])


def _standardised(rows: Array) -> Array:
    return _unit(rows - rows.mean(axis=1, keepdims=True))


def _unit(rows: Array) -> Array:
    """Each with a mean square of 1."""
    sizes = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    return np.asarray(rows * (1 / np.where(sizes > 0, sizes, 1))[:, None])
