"""One whole search, on some rows: simple shapes, then curves, then the response's scale, then products."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import progress
from ..formula.nodes import Node
from ..model.retransform import Retransformation, wild_limit
from ..summaries import Array
from .pool import Pool, Shape, Term
from .shapes import Shapes
from .stepwise import MOST_TERMS, Stepwise
from .variables import Variable

_MOST_SCREENED = 150  # variables
_MOST_SCREENED_COLUMNS = 1_500
_UNCHOSEN_CURVES = 6  # variables that do nothing as a line, and are tried as a curve
_ROUNDS = 3  # of products
_PRODUCTS = 25  # offered in each round
_PER_PAIR = 3  # of them, for the same two variables
_MOST_MULTIPLIED = {"line": 2, "tail": 0, "curve": 5, "levels": 12, "codes": 5}  # columns of one part
_MOST_IN_PRODUCT = 40  # columns
_UNCHOSEN_PART = 4.0  # in χ², against a pair for each variable that is not yet in the model
_BY_CHANCE = 1.5  # likewise for each of its columns
_TWINS = 0.97  # correlation of their stretches


class Scale(NamedTuple):
    """A way to write the response."""

    node: Node
    back: Retransformation

    def of(self, values: Array) -> Array:
        return values if self.back.function is None else np.asarray(self.back.function(values))

    def means(self, predictions: Array, residuals: Array) -> Array:
        return np.asarray(self.back.undo(predictions, self.back.bias(residuals, wild_limit(residuals)).mean()))


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows that are searched, as arrays."""

    response: Array
    scales: list[Scale]  # the first leaves it as it is
    variables: list[Variable]
    kept: Array  # the columns of --keep
    kept_terms: int
    weights: Array
    groups: Array | None  # of rows whose errors may go together
    table_rows: int


class Choice:
    """Made from the training rows alone. Its arrays have those, and then the held-out rows."""

    def __init__(self, problem: Problem, training: Array, held_out: Array) -> None:
        rows = np.concatenate([training, held_out])
        self.problem = problem
        self.response = problem.response[training]
        self.groups = None if problem.groups is None else problem.groups[training]
        self.pool = Pool(problem.weights[rows], len(training))
        self.fixed = frozenset([0, *self.pool.add(problem.kept[:, rows])])
        self.rows_per_row = problem.table_rows / len(problem.response)
        self.shapes = [Shapes(variable.of_rows(rows), self.pool, self.rows_per_row) for variable in problem.variables]
        progress.begin(len(problem.scales) + _ROUNDS, "steps")
        searches = [self._stepwise(scale, len(held_out)) for scale in problem.scales]
        first = searches[len(searches) // 2]  # the root, where there is one, lies between the others
        candidates = self._additive(first)
        for done, other in enumerate((each for each in searches if each is not first), 1):
            progress.advance(done)
            other.terms = first.terms  # a start that spares most of the steps
            other.twins = first.twins
            other.improve(candidates)
        errors = list(map(self._error, problem.scales, searches, strict=True))
        best = int(np.nan_to_num(errors, nan=np.inf).argmin())
        self.scale = problem.scales[best]
        self.stepwise = searches[best]
        for done in range(_ROUNDS):
            progress.advance(len(searches) + done)
            candidates += self._products(candidates)
            if not self.stepwise.improve(candidates):
                break

    def _stepwise(self, scale: Scale, held_out: int) -> Stepwise:
        response = np.pad(scale.of(self.response), (0, held_out))
        room = max(MOST_TERMS - self.problem.kept_terms, 0)
        return Stepwise(self.pool, response, self.fixed, len(self.shapes), room, self.groups)

    def _additive(self, stepwise: Stepwise) -> list[Term]:
        """Takes it through the simple shapes and then the elaborate ones, and gives all that it was offered."""
        screened = self._screened(stepwise.errors().residuals)
        candidates = [self.pool.term(shape) for each in screened for shape in each.simple]
        stepwise.improve(candidates)
        chosen = {name for term in stepwise.terms for name in term.variables}
        others = [each for each in self._ranked(stepwise.errors().residuals) if each.variable.text not in chosen]
        bent = [*(each for each in screened if each.variable.text in chosen), *others[:_UNCHOSEN_CURVES]]
        stepwise.twins = _twins(list(dict.fromkeys([*screened, *bent])))
        candidates += [self.pool.term(shape) for each in bent for shape in (*each.simple, *each.elaborate)]
        candidates = list(dict.fromkeys(candidates))
        stepwise.improve(candidates)
        return candidates

    def _ranked(self, residuals: Array) -> list[Shapes]:
        return sorted(self.shapes, key=lambda each: -each.association(residuals))

    def _screened(self, residuals: Array) -> list[Shapes]:
        """Of a wide table, the variables that say most on their own."""
        screened = []
        columns = 0
        for each in self._ranked(residuals)[:_MOST_SCREENED]:
            if columns < _MOST_SCREENED_COLUMNS:
                screened.append(each)
                columns += len({column for shape in each.simple for column in shape.columns})
        return screened

    def _error(self, scale: Scale, stepwise: Stepwise) -> float:
        """Leaving each row out, in the response's own units."""
        errors = stepwise.errors()
        response = scale.of(self.response)
        roots = self.pool.training[0]
        units = (roots * response) @ stepwise.values / roots
        predicted = scale.means(response - errors.left_out * units, errors.residuals * units)
        return float(np.linalg.norm(roots * (predicted - self.response)))

    def _products(self, candidates: list[Term]) -> list[Term]:
        """The new pairs that go best with the residuals, by a score test of each product of their columns."""
        have = self.stepwise.columns()
        chosen = {name for term in self.stepwise.terms for name in term.variables}
        shapes = [term.shapes[0] for term in candidates if len(term.shapes) == 1]
        unchosen = {shape.variable: shape for shape in reversed(shapes) if shape.variable not in chosen}
        parts = [*(shape for shape in shapes if have.issuperset(shape.columns)), *unchosen.values()]
        parts = sorted(
            (part for part in parts if len(part.columns) <= _MOST_MULTIPLIED[part.kind]), key=lambda part: part.columns
        )
        columns = sorted({column for part in parts for column in part.columns})
        values = self.pool.training[columns]
        residuals = self.stepwise.errors().residuals
        pulls = residuals / self.pool.training[0]
        noise = (pulls**2 + np.mean(residuals**2) / self.pool.training[0] ** 2) / 2
        squares = values * values
        scores = ((values * pulls) @ values.T) ** 2 / ((squares * noise) @ squares.T).clip(1e-300)
        members = np.array([np.isin(columns, part.columns) for part in parts], float).reshape(len(parts), len(columns))
        sizes = np.outer(members.sum(axis=1), members.sum(axis=1))
        entries = _UNCHOSEN_PART * np.array([part.variable not in chosen for part in parts])
        promise = members @ scores @ members.T - _BY_CHANCE * sizes - entries - entries[:, None]
        firsts, seconds = np.nonzero(np.triu(sizes <= _MOST_IN_PRODUCT, 1))
        known = {term.shapes for term in candidates}
        offered: Counter[frozenset[str]] = Counter()
        products = []
        for position in np.argsort(-promise[firsts, seconds], kind="stable"):
            pair = parts[firsts[position]], parts[seconds[position]]
            names = frozenset(part.variable for part in pair)
            if len(names) == 2 and pair not in known and offered[names] < _PER_PAIR:
                offered[names] += 1
                products.append(self.pool.term(*pair))
            if len(products) == _PRODUCTS:
                break
        return products

    def predictions(self) -> tuple[Array, Array]:
        """For the held-out rows, in the response's own units: a typical value, and the mean."""
        response = self.scale.of(self.response)
        fitted, predicted = np.split(self.pool.predictions(self.stepwise.columns(), response), [len(response)])
        return self.scale.back.undo(predicted), self.scale.means(predicted, response - fitted)

    def plain_predictions(self) -> Array:
        """Likewise from every variable as it stands, with its gaps filled; NaN if they are too many."""
        if len(self.shapes) > _MOST_SCREENED:
            return np.array(np.nan)
        columns = self.fixed.union(*(shape.columns for each in self.shapes for shape in each.simple[-1:]))
        return self.pool.predictions(columns, self.response)[len(self.response) :]

    def term_texts(self) -> list[str]:
        """In the table's order. Every part is filled, since a new row may have a gap where these have none."""
        terms = self.stepwise.terms
        places = {variable.text: place for place, variable in enumerate(self.problem.variables)}
        multiplied = {name for term in terms if len(term.shapes) == 2 for name in term.variables}

        def text(shape: Shape) -> str:
            """A wild value does most harm in a product, under a transformed response, or among rows never seen."""
            steep = self.scale.back.function is not None and not shape.text.startswith("log")
            exposed = steep or shape.variable in multiplied or self.rows_per_row > 1
            return f"fill({shape.guarded if exposed else shape.text})"

        ordered = sorted(terms, key=lambda term: (len(term.shapes), sorted(map(places.__getitem__, term.variables))))
        return [":".join(map(text, sorted(term.shapes, key=lambda shape: places[shape.variable]))) for term in ordered]


def _twins(shapes: list[Shapes]) -> dict[str, set[str]]:
    """The numbers that rank the rows almost alike. Their curves would cancel, until one has a typing error."""
    numbers = [each for each in shapes if not each.variable.is_factor]
    if len(numbers) < 2:
        return {}
    names = np.array([each.variable.text for each in numbers])
    alike = np.abs(np.corrcoef([each.bins for each in numbers])) > _TWINS
    return {name: {*names[row]} - {name} for name, row in zip(names.tolist(), alike, strict=True)}
