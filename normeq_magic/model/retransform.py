"""From the scale of a transformed response, such as `log(price)`, back to its column's own units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design.selection import Rows
from ..errors import NormeqError
from ..formula.learnt import Standardiser
from ..formula.nodes import Node
from ..formula.unwrapping import is_standardised
from ..summaries import Array
from ..wording import code

LOG_BASES = {np.log: np.e, np.log10: 10.0, np.log2: 2.0, np.log1p: np.e}
_UNDO: dict[str, Callable[[Any, Any], Any]] = {"+": np.subtract, "-": np.add, "*": np.divide, "/": np.multiply}


def _operands(node: Node) -> tuple[Node, Node]:
    """The side of an operator that holds the response's column, and the other."""
    first, second = node.args
    return (second, first) if node.value in "+*" and not first.inputs else (first, second)


@dataclass(frozen=True, eq=False)
class Retransformation:
    """A response that is a log or square root, or neither, of a column that is shifted or scaled."""

    function: Any
    inner: Node
    target: Node  # what it goes back to

    @classmethod
    def of(cls, response: Node) -> Retransformation | None:
        curved = response.kind == "function" and (response.value in LOG_BASES or response.value is np.sqrt)
        node = inner = response.args[0] if curved else response
        while node.kind != "column":
            if is_standardised(node):
                node = node.args[0]
            elif node.kind == "operator" and node.value in _UNDO:
                node, other = _operands(node)
                if not node.inputs - other.inputs:
                    return None
            else:
                return None
        return cls(response.value if curved else None, inner, node)

    @classmethod
    def required(cls, response: Node) -> Retransformation:
        if (back := cls.of(response)) is None:
            raise NormeqError(
                f"{code(response.label)} cannot be taken back to the units of one column.",
                "That works for a log or square root, and for a column that is shifted or scaled.",
            )
        return back

    @classmethod
    def idle(cls, response: Node) -> Retransformation:
        """One that stays on this scale."""
        return cls(None, response, response)

    def bias(self, residuals: Array, limit: float) -> Array:
        """Its mean over the rows corrects a back-transformed prediction: Duan's smearing for logs.

        A wild residual counts as none, or one row would raise every prediction.
        """
        if self.function in LOG_BASES:
            return np.asarray(LOG_BASES[self.function] ** np.where(residuals > limit, 0, residuals))
        squares = residuals**2 * (self.function is np.sqrt)
        return np.asarray(np.where(squares > (2 * limit) ** 2, 0, squares))  # a square grows less fast

    def undo(self, values: Any, correction: float | None = None) -> Any:
        """Values of the inner expression: its mean with a correction, and otherwise a quantile."""
        if self.function in LOG_BASES:
            return (correction or 1) * LOG_BASES[self.function] ** values - (self.function is np.log1p)
        return values if self.function is None else np.maximum(values, 0) ** 2 + (correction or 0)

    def to_target(self, values: Array, rows: Rows) -> Array:
        node = self.inner
        while node != self.target:
            if isinstance(transform := rows.values.state.transforms.get(node), Standardiser):
                values = values * transform.spread + transform.mean
                node = node.args[0]
            else:
                undo = _UNDO[node.value]
                node, other = _operands(node)
                values = undo(values, other.value if other.kind == "constant" else rows.number(other))
        return values


def wild_limit(residuals: Array) -> float:
    """Five SDs from the middle, with the SD taken from nine rows in ten, and never from the furthest."""
    middle = np.median(residuals)
    return float(abs(middle) + 5 * np.quantile(np.abs(residuals - middle), 0.9, method="lower") / 1.645)
