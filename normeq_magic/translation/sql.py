"""A fit's prediction as one SQL expression: a sum of terms, with a CASE for each factor and each spline."""

import ast
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigvalsh_tridiagonal
lazy from scipy.interpolate import BSpline

from ..design.filling import Filled, Recoded
from ..design.layout import Coding, Span
from ..design.levels import texts_of
from ..errors import NormeqError
from ..formula.learnt import NaturalSplines, Polynomials, Powers, Splines, Standardiser
from ..formula.nodes import Node
from ..summaries import Array
from .recipe import Recipe
from .sql_values import SqlValues, joined, literal, provided, refusal

_MOST_CANCELLATION = 1e10  # of the terms' sizes over the response's: beyond it, doubles keep under six digits


def prediction(recipe: Recipe) -> str:
    model = recipe.model
    formula = model.formula
    coefficients = np.zeros(model.layout.width)
    coefficients[model.reported] = model.coefficients
    if np.abs(coefficients) @ model.moments.sizes > _MOST_CANCELLATION * model.moments.sizes[-1]:
        message = "This fit's terms nearly cancel, so their sum in SQL would lose most of its digits."
        raise NormeqError(message, "Write center(x) for x, or poly(x, 3) for its powers.")
    columns = dict.fromkeys(column for node in (*formula.components, *formula.absorbed) for column in node.needed)
    needed = [column for column in columns if model.survey.kinds[column] != "text"]  # a blank matches no level anyway
    terms = _Terms(recipe, needed)
    parts = [literal(coefficients[0]), *(terms.term(span, coefficients[span.columns]) for span in model.layout.spans)]
    for node, effects in zip(formula.absorbed, model.fixed_effects().values(), strict=True):
        parts.append(terms.by_level(node, effects.index, list(map(literal, effects))))
    return provided([*map(terms.present, needed), *terms.links()], joined("\n  + ", parts))


class _Terms(SqlValues):
    def term(self, span: Span, coefficients: Array) -> str:
        """Factors go outside and the widest number inside, where its columns fold into one expression."""
        table = coefficients.reshape([coding.size for coding in span.codings], order="F")
        table = np.pad(table, [(int(coding.contrast), 0) for coding in span.codings])
        order = sorted(range(table.ndim), key=lambda axis: (span.codings[axis].levels is None, table.shape[axis]))
        return self._product([span.codings[axis] for axis in order], table.transpose(order))

    def _product(self, codings: Sequence[Coding], table: Array) -> str:
        """Zeros stay in, so that a part which is undefined makes the whole NULL."""
        if not codings:
            return literal(table)
        (node, size, levels, _, _), *rest = codings
        if levels is not None:
            return self.by_level(node, levels.labels, [self._product(rest, own) for own in table])
        if not rest:
            return self._sum(node, table)
        columns = [self.number(node)] if size == 1 else [self._sum(node, unit) for unit in np.eye(size)]
        return joined(" + ", (f"{one} * {self._product(rest, own)}" for one, own in zip(columns, table, strict=True)))

    def number(self, node: Node) -> str:
        if node.kind != "learnt":
            return super().number(node)
        if isinstance(scale := self.survey.state.transforms[node], Standardiser):
            return f"(({self.number(node.args[0])} - {literal(scale.mean)}) / {literal(scale.spread)})"
        return f"({self._sum(node, np.ones(1))})"

    def _sum(self, node: Node, weights: Array) -> str:
        """Of its columns, each times a weight."""
        match self.survey.state.transforms.get(node):
            case None | Standardiser():
                return f"{literal(weights[0])} * {self.number(node)}"
            case Filled(medians):
                known, gap = np.split(weights, [len(medians)])
                return f"COALESCE({self._sum(node.args[0], known)}, {literal(known @ medians + gap.sum())})"
            case Powers():
                return _polynomial(self.number(node.args[0]), [0, *weights])
            case Polynomials() as polynomials:
                return _orthogonal(self.number(node.args[0]), polynomials, weights)
            case Splines() | NaturalSplines() as splines:
                return _piecewise(self.number(node.args[0]), splines, weights)
        raise refusal(node, "the databases have no such function in common")

    def by_level(
        self, node: Node, labels: pd.Index, values: Sequence[str], other: str = "NULL", gap: str = "NULL"
    ) -> str:
        """The value for the row's label, for any other label, and for none."""
        if node.kind == "category":
            return self.by_level(node.args[0], labels, values, other, gap)
        if node.kind == "combination":
            return self._by_combination(node, pd.DataFrame([_split(node, label) for label in labels]), values)
        if isinstance(recoded := self.survey.state.transforms.get(node), Recoded):
            by_text = dict(zip(texts_of(labels), values, strict=True))
            own = [by_text.get(text, other) for text in recoded.labels]
            other = own[recoded.for_others] if recoded.for_others >= 0 else other
            gap = own[recoded.for_gaps] if recoded.for_gaps >= 0 else gap
            return self.by_level(node.args[0], recoded.known.labels, own[: len(recoded.known)], other, gap)
        subject, keys = self._keys(node, labels, blanks_matter=gap != other)
        cases = "".join(f"\n    WHEN {key} THEN {value}" for key, value in zip(keys, values, strict=True))
        found = f"CASE {subject}{cases}{f' ELSE {other}' * (other != 'NULL')} END" if cases else other
        return found if gap == other else f"CASE WHEN {subject} IS NULL THEN {gap} ELSE {found} END"

    def _keys(self, node: Node, labels: pd.Index, blanks_matter: bool) -> tuple[str, list[str]]:
        """What to look up, and the labels in its type."""
        if node.kind == "column" and labels.dtype.kind in "iu" and self.kind(node) != "date":
            return self.name(node), texts_of(labels)  # a double would round long ones
        if self.kind(node) != "text":
            return self.number(node), list(map(self.constant, labels))
        if labels.inferred_type != "string":
            raise refusal(node, "its categories are neither text nor whole numbers")
        subject = self._stored(node) if node.kind == "column" and not blanks_matter else self.text(node)
        return subject, list(map(literal, labels))

    def _by_combination(self, node: Node, labels: pd.DataFrame, values: Sequence[str]) -> str:
        first, *rest = labels.columns
        groups = dict(iter(labels.groupby(first)))
        inner = [
            self._by_combination(node, own[rest], values) if rest else values[own.index[0]] for own in groups.values()
        ]
        return self.by_level(node.args[first], pd.Index(list(groups)), inner)

    def links(self) -> list[str]:
        """That the row's absorbed levels lie in one connected part. Otherwise the sum of their effects is unknown."""
        absorption = self.recipe.model.design.absorption
        tests = []
        for pair, (_, *parts) in absorption.equation.links().items() if absorption else ():
            factors = (self.recipe.model.design.factors[number] for number in pair)
            sides = (
                self.by_level(f.node, f.labels, list(map(str, own))) for f, own in zip(factors, parts, strict=True)
            )
            tests.append(joined(" = ", sides))
        return tests


def _split(node: Node, label: str) -> list[Any]:
    """A combination's label is its parts' with ^ between them, which Python can parse."""

    def parts(tree: ast.expr) -> list[Any]:
        return [*parts(tree.left), *parts(tree.right)] if isinstance(tree, ast.BinOp) else [ast.literal_eval(tree)]

    try:
        return parts(ast.parse(label, mode="eval").body)
    except ValueError, SyntaxError:
        raise refusal(node, "it combines labels that are neither text nor numbers") from None


def _polynomial(x: str, coefficients: Sequence[float]) -> str:
    """By Horner's rule, from the constant up."""
    *lower, text = map(literal, coefficients)
    for coefficient in reversed(lower):
        text = f"({text} * {x} + {coefficient})"
    return text


def _orthogonal(x: str, polynomials: Polynomials, weights: Array) -> str:
    """Each as a product over its roots, since its powers would cancel."""
    offset = f"({x} - {literal(polynomials.origin)})"
    products = []
    for degree, weight in enumerate(weights / np.sqrt(polynomials.rows), 1):
        roots = eigvalsh_tridiagonal(polynomials.centres[:degree], polynomials.spreads[: degree - 1])
        pairs = zip(roots, polynomials.spreads, strict=False)
        factors = (f"({offset} - {literal(root)}) / {literal(spread)}" for root, spread in pairs)
        products.append(joined(" * ", [literal(weight), *factors]))
    return joined(" + ", products)


def _piecewise(x: str, splines: Splines | NaturalSplines, weights: Array) -> str:
    """A polynomial from each knot on. Beyond the ends, a natural spline is straight."""

    def piece(start: float, degree: int) -> str:
        taylor = [spline(start, nu=order) / math.factorial(order) for order in range(degree + 1)]
        return _polynomial(f"({x} - {literal(start)})", taylor)

    knots = np.unique(splines.knots)
    if isinstance(splines, Splines):
        spline = BSpline(splines.knots, [0, *weights], splines.degree)
        pieces = [piece(start, spline.k) for start in knots[:-1]]
        knots = knots[1:-1]
    else:
        spline = BSpline(splines.knots, splines.spline.c @ weights, 3)
        pieces = [piece(knots[0], 1), *(piece(start, 3) for start in knots[:-1]), piece(knots[-1], 1)]
    cases = "".join(f"\n    WHEN {x} < {literal(end)} THEN {own}" for end, own in zip(knots, pieces, strict=False))
    return f"CASE{cases}\n    ELSE {pieces[-1]} END" if cases else pieces[0]
