"""Calls of pandas methods and NumPy functions, in one form for the languages that lack them."""

import math

import numpy as np

from ..formula.nodes import Node, constant

_NUMPY_FUNCTIONS = ((np.where, "np.where"), (np.clip, "clip"), (np.round, "round"))


def method_of(node: Node) -> tuple[str, list[Node], dict[str, Node]]:
    """The name of a pandas method or NumPy function, its arguments from the subject on, and any other keywords."""
    name, arguments = _called(node)
    keywords = dict(node.keywords)
    if name == "clip" and arguments:
        arguments = _with_both_bounds(arguments, keywords)
    return name, arguments, keywords


def _called(node: Node) -> tuple[str, list[Node]]:
    callee, *arguments = node.args if node.kind == "call" else (node,)
    if callee.kind == "constant":
        return next((name for function, name in _NUMPY_FUNCTIONS if function is callee.value), ""), arguments
    if callee.kind != "attribute":
        return "", arguments
    owner = callee.args[0]
    if owner.kind == "attribute" and owner.value in ("str", "dt"):
        return f"{owner.value}.{callee.value}", [owner.args[0], *arguments]
    return callee.value, [owner, *arguments]


def _with_both_bounds(arguments: list[Node], keywords: dict[str, Node]) -> list[Node]:
    """The arguments of `clip` by position. Takes its bounds out of the keywords."""
    subject, *given = arguments
    given += [keywords.pop(name, constant(None)) for name in ("lower", "upper")[len(given) :]]
    limits = zip(given, (-math.inf, math.inf), strict=False)
    return [subject, *(constant(limit) if bound == constant(None) else bound for bound, limit in limits)]
