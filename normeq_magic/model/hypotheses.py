"""Statements about coefficients, such as `area = 0, 2 * age = lot` or `area > 0`."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..algebra.cholesky import Cholesky
from ..errors import NormeqError, did_you_mean
from ..summaries import Array
from ..wording import code, names
from .fitted import Model

_SIGNS: dict[type, int] = {ast.Eq: 0, ast.Gt: 1, ast.GtE: 1, ast.Lt: -1, ast.LtE: -1}


class Statement(NamedTuple):
    """weights·b stands to the target as the sign says: equal (0), above (1) or below (−1)."""

    weights: Array  # by design column
    target: float
    sign: int


def with_placeholders(text: str, model: Model, words: Sequence[str]) -> str:
    """With a Python name in the place of each coefficient's. Only these other words may occur."""
    labels = model.layout.names[:-1]
    columns = {name: column for column, name in enumerate(labels) if column or 0 in model.reported}
    spelt = {f"`{name}`": column for name, column in columns.items()}
    spelt |= {name: column for name, column in columns.items() if not name.isdigit()}
    present = sorted((name for name in spelt if name in text), key=len, reverse=True)
    pattern = r"(?<![\w.])(?:" + "|".join([*map(re.escape, present), "(?!)"]) + r")(?![\w\[])"
    source = re.sub(pattern, lambda match: f" _b{spelt[match.group()]}_ ", text)
    if unknown := re.search(rf"(?<![\w.])(?!_b\d+_|(?:{'|'.join(words)})\b)[^\W\d][\w.]*", source):
        hint = did_you_mean(unknown.group(), columns, f"The coefficients are {names(columns, 12)}.")
        raise NormeqError(f"The model has no coefficient {code(unknown.group())}.", hint)
    return source


def coefficient_in(placeholder: str) -> int:
    """Its design column."""
    return int(placeholder[2:-1])


def reported_positions(columns: Sequence[int] | Array, model: Model) -> Array:
    for column in np.setdiff1d(columns, model.reported).astype(int):
        raise NormeqError(f"{code(model.layout.names[column])} is aliased, so it has no coefficient of its own.")
    return np.searchsorted(model.reported, columns)


def parse_statements(text: str, model: Model) -> list[Statement]:
    source = with_placeholders(text, model, ["and"])
    source = re.sub(r"(?<![<>=!])=(?!=)", "==", re.sub(r"\band\b|[;\n]", ",", source))
    try:
        trees = ast.parse(f"[{source}]", mode="eval").body
        statements = [
            statement for tree in getattr(trees, "elts", ()) for statement in _chain(tree, model.layout.width)
        ]
    except SyntaxError, ArithmeticError, ValueError, RecursionError:
        statements = []
    if not statements:
        hint = "Compare sums of coefficients and numbers, with commas between, as in a = 0, b = 2 * c or a > 0."
        raise NormeqError(f"{code(text)} cannot be read.", hint)
    return statements


def _chain(tree: ast.expr, width: int) -> list[Statement]:
    if not isinstance(tree, ast.Compare):
        tree = ast.Compare(tree, [ast.Eq()], [ast.Constant(0)])
    sides = [_linear(side, width) for side in (tree.left, *tree.comparators)]
    statements = []
    for operator, left, right in zip(tree.ops, sides, sides[1:], strict=False):
        weights = left - right
        if type(operator) not in _SIGNS or not weights[:-1].any() or not np.isfinite(weights).all():
            raise SyntaxError
        statements.append(Statement(np.append(weights[:-1], 0), -weights[-1] + 0.0, _SIGNS[type(operator)]))
    return statements


def _linear(tree: ast.expr, width: int) -> Array:
    """A weight for each coefficient, and the constant last."""
    match tree:
        case ast.Name(name):
            return np.eye(1, width, coefficient_in(name)).ravel()
        case ast.Constant(int(value) | float(value)):
            return np.eye(1, width, width - 1).ravel() * float(value)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _linear(operand, width) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(first, operator, second):
            left, right = _linear(first, width), _linear(second, width)
            if isinstance(operator, ast.Add | ast.Sub):
                return np.asarray(left + right if isinstance(operator, ast.Add) else left - right)
            if isinstance(operator, ast.Mult) and not (left[:-1].any() and right[:-1].any()):
                return np.asarray(left * right[-1] if left[:-1].any() else right * left[-1])
            if isinstance(operator, ast.Div) and not right[:-1].any():
                return np.asarray(left * (1 / float(right[-1])))
    raise SyntaxError


def parse_restrictions(text: str, model: Model) -> tuple[Array, Array]:
    """Equations on the kept coefficients, as a matrix and its right-hand side."""
    if not isinstance(text, str):
        raise NormeqError("test() takes its restrictions as text.", 'Write test("a = 0, b = 2 * c").')
    statements = parse_statements(text, model)
    if any(statement.sign for statement in statements):
        raise NormeqError("test() takes equations, such as area = 0.", "For a sign, use --expect.")
    weights = np.array([statement.weights for statement in statements])
    reported_positions(np.flatnonzero(weights.any(axis=0)), model)
    weights = weights[:, model.reported]
    if len(model.reported) != len(model.kept):  # each minimum-norm coefficient is a combination of the kept ones
        weights = weights @ model.from_original(np.eye(model.layout.width)[model.kept]).T
    if len(Cholesky.of(weights @ weights.T, np.arange(len(weights))).skipped):
        raise NormeqError(f"In {code(text)}, one restriction repeats or contradicts the others.")
    return weights, np.array([statement.target for statement in statements])


def parse_expectations(model: Model) -> list[Statement]:
    statements = [] if (text := model.request.options.expect) is None else parse_statements(text, model)
    if not all(statement.sign and np.count_nonzero(statement.weights) == 1 for statement in statements):
        raise NormeqError("--expect takes a coefficient, > or < and a number.", 'Write --expect "area > 0, age < 0".')
    return statements
