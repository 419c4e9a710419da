"""What the code has to know of a fit and its data, in either language."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.sandwich import LEVERAGE_ONE, LEVERAGE_POWERS
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..model.estimation import Model
from ..model.inference import Inference
from ..sources.columns import Coded, missing
from ..sources.memory import InMemory, PandasFrame
from ..summaries import Array

_WORST_INFLATION = 1e10


class Facts:
    def __init__(self, model: Model) -> None:
        self.model, self.options, self.expressions = model, model.options, model.request.expressions
        self.pandas = model.snapshot if isinstance(model.snapshot, PandasFrame) else None
        self.names = set(self.pandas.labels if self.pandas else ()) | {node.value for node in model.survey.kinds}
        self._head = Values(model.data.source.head(), model.survey.state)

    def is_row_labels(self, name: str) -> bool:
        return name not in self.model.snapshot.selected

    def sample(self, node: Node) -> Any:
        """Its values in a few rows, which show their type."""
        return self._head[node]

    def labels(self, name: str) -> pd.Index:
        """Every label of a text column, also in the rows left out."""
        first, *others = self.model.snapshot.fold(
            lambda _, part: [cells.labels] if isinstance(cells := part[name], Coded) else []
        )
        return first.append(others).unique()

    def may_lack(self, column: Node) -> bool:
        """Whether a value could be missing, in any row of the data."""
        source = self.model.data.source
        return not isinstance(source, InMemory) or missing(Values(source.table, self._head.state)[column]) is not None

    def may_be_blank(self, column: Node) -> bool:
        return any(not str(label).strip() for label in self.labels(column.value))

    def left_out(self, kind: str, subject: str) -> bool:
        return (kind, subject) in self.model.data.totals.left_out

    @cached_property
    def incomplete(self) -> list[Node]:
        """The columns and expressions whose missing values cost rows."""
        required = self.model.request.required
        columns = [column for node in required for column in node.needed if self.left_out("lacks", column.value)]
        computed = [unlearnt(node) for node in required if node.kind != "column" and self.left_out("lacks", node.text)]
        return list(dict.fromkeys([*columns, *computed]))

    @cached_property
    def learnt_early(self) -> bool:
        """Whether rows are left out after transforms have learnt from them, as in log(center(x))."""
        weights = self.expressions.get("weights")
        zero = [weights] if weights and self.left_out("zero weight", weights.label) else []
        return any(inner.kind == "learnt" for node in (*self.incomplete, *zero) for inner in node.walk())

    @cached_property
    def dropped(self) -> list[int]:
        """The design columns that have no coefficient."""
        columns = np.arange(1, self.model.layout.width - 1)
        return [int(column) for column in np.setdiff1d(columns, self.model.reported)]

    @property
    def minimum_norm(self) -> bool:
        return len(self.model.reported) > len(self.model.kept)

    @property
    def has_gaps(self) -> bool:
        """Whether lags have to be counted in steps of time, not in rows."""
        timeline = self.model.survey.timeline
        return bool(self.options.serial and timeline and timeline.skipped)

    @property
    def leverage_power(self) -> float | None:
        """HC2 and HC3 divide each residual by this power of 1 − leverage."""
        return LEVERAGE_POWERS.get(self.options.cov)

    @cached_property
    def has_leverage_one(self) -> bool:
        inverse = self.model.solution.inverse
        return bool(self.model.data.fold(lambda block: int((block.white.quadratic(inverse) >= LEVERAGE_ONE).sum())))

    @cached_property
    def _diagonals(self) -> tuple[Array, Array]:
        """Of XᵀX and of its inverse, in the user's own units."""
        model = self.model
        gram, shift = model.gram, model.solution.basis.shift
        squares = gram.diagonal() + 2 * shift * gram[0] + shift**2 * gram[0, 0]
        return squares[model.reported], Inference(model).to_reported(model.solution.inverse).diagonal()

    @property
    def condition(self) -> float:
        """An upper bound on the condition number of the design, unscaled."""
        squares, inverse = self._diagonals
        return float(np.sqrt(squares.sum() * inverse.sum()))

    @property
    def nearly_aliased(self) -> bool:
        """Whether `lm` could drop a column that we keep, and a sandwich of cross-products would lose its digits."""
        squares, inverse = self._diagonals
        return bool((squares * inverse).max() > _WORST_INFLATION)


def unlearnt(node: Node) -> Node:
    """What an outer center, scale, poly or bs is applied to."""
    return unlearnt(node.args[0]) if node.kind == "learnt" else node
