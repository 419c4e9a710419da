"""Any expression in the coefficients, such as `-age / (2 * age^2)`, with its error by the delta method."""

import ast
import operator
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..summaries import Array
from ..wording import code
from .estimates import estimates_table
from .hypotheses import coefficient_in, reported_positions, with_placeholders
from .inference import Inference

_FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "log10", "log2", "log1p", "expm1", "sqrt")}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip
_IMAGINARY = 1e-20  # of a coefficient: a step this way gives the derivative without any subtraction


def estimate(text: str, inference: Inference) -> pd.DataFrame:
    """A row for each of the expressions, which commas separate."""
    model = inference.model
    if not isinstance(text, str):
        raise NormeqError("estimate() takes its expression as text.", 'Write estimate("a + 2 * b").')
    source = with_placeholders(text, model, tuple(_FUNCTIONS)).replace("^", "**").replace("\n", " ")
    try:
        trees = getattr(ast.parse(f"[{source}]", mode="eval").body, "elts", [])
        found = np.array([_with_gradient(tree, inference) for tree in trees])
    except SyntaxError, RecursionError, ArithmeticError:
        trees = []
    if not trees:
        hint = f"Use the names in params, numbers, + - * / ^ and {', '.join(_FUNCTIONS)}, as in -a / (2 * b)."
        raise NormeqError(f"{code(text)} cannot be read.", hint)
    gradients = found[:, 1:]
    errors = np.sqrt(np.array([_variance(gradient, inference) for gradient in gradients]))
    df = model.covariance.df_of(lambda working: model.from_working(working) @ gradients.T)
    labels = [text.strip()] if len(trees) == 1 else [_named(tree, inference) for tree in trees]
    return estimates_table(pd.DataFrame({"expression": labels}), found[:, 0], errors, df, model.level)


def _variance(gradient: Array, inference: Inference) -> float:
    used = np.flatnonzero(gradient)
    return float(np.maximum(gradient[used] @ inference.covariance[np.ix_(used, used)] @ gradient[used], 0))


def _columns_in(tree: ast.expr) -> dict[str, int]:
    placeholders = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in _FUNCTIONS)
    return {name: coefficient_in(name) for name in placeholders}


def _named(tree: ast.expr, inference: Inference) -> str:
    text = ast.unparse(tree).replace(" ** ", "^")
    for placeholder, column in _columns_in(tree).items():
        text = text.replace(placeholder, inference.model.layout.names[column])
    return text


def _with_gradient(tree: ast.expr, inference: Inference) -> Array:
    """The value, and then its derivative in each coefficient."""
    model = inference.model
    columns = _columns_in(tree)
    positions = reported_positions(list(columns.values()), model)
    at = model.coefficients[positions]
    steps = _IMAGINARY * np.where(at == 0, 1, np.abs(at))
    value = _evaluated(tree, dict(zip(columns, at, strict=True)))
    moved = _evaluated(tree, dict(zip(columns, at[:, None] + 1j * np.diag(steps), strict=True)))
    found = np.zeros(len(model.coefficients) + 1)
    found[0] = value
    found[positions + 1] = np.imag(moved) / steps if np.isfinite(value) else np.nan
    return found


def _evaluated(tree: ast.expr, values: dict[str, Any]) -> Any:
    match tree:
        case ast.Name(name) if name in values:
            return values[name]
        case ast.Constant(int(value) | float(value)):
            return np.float64(value)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluated(operand, values))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluated(left, values), _evaluated(right, values))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluated(argument, values))
    raise SyntaxError
