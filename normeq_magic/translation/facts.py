"""What the code has to know of a fit and its data. Nothing else here reads the fitted model."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.sandwich import LEVERAGE_ONE, LEVERAGE_POWERS
from ..errors import NormeqError
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..model.estimation import Model
from ..model.inference import Inference
from ..model.robust import lags_of
from ..sources.columns import Coded, as_floats, missing
from ..sources.memory import PandasFrame
from ..summaries import Array

_WORST_INFLATION = 1e10  # from here, `lm` could drop a column, and a sandwich of cross-products loses its digits
_WORST_CONDITION = 1e10  # statsmodels' pseudo-inverse loses digits from here, and whole columns from 1e15


class Facts:
    def __init__(self, model: Model) -> None:
        if not len(model.kept):
            raise NormeqError("Every column of this fit is zero, so there are no estimates to reproduce.")
        self._model = model
        self.sample = Values(model.data.source.head(), model.survey.state)  # a few rows, which show the types

        self.data_name = model.request.data_name
        self.source = type(model.snapshot).__name__
        self.names = [*model.snapshot.names]
        self.index_names = model.snapshot.index_names
        self.columns = list(model.survey.kinds)
        self.readings = {node: reading for node, reading in model.survey.readings.items() if reading.parser}
        self.expressions = model.request.expressions
        self.required = model.request.required
        self.fences = model.survey.selection.fences
        self.timeline = model.survey.timeline if model.options.serial else None

        self.formula = model.formula
        self.spans = model.layout.spans
        self.levels = model.survey.levels
        self.learnt = model.survey.state
        self.rows = model.rows
        self.rank = len(model.kept)
        unreported = np.setdiff1d(np.arange(1, model.layout.width - 1), model.reported).tolist()
        self.dropped = {column: model.layout.names[column] for column in unreported}

        self.penalty = model.ridge
        self.rho = model.rho
        self.error_cov = model.options.error_cov
        self.error_cov_name = model.request.typed.get("error_cov", "error_cov")
        self.lags = lags_of(model)
        self.level = model.options.level
        self.df = len(model.survey.clusters) - 1 if model.survey.clusters else self.rows - self.rank  # of t tests

        # These are names in each language's tables.
        aliased = len(model.reported) > self.rank
        self.estimator = "ridge" if model.penalised else "minimum norm" if aliased else "least squares"
        self.errors = "cluster" if model.survey.clusters else model.options.cov
        given = {"weights": self.expressions.get("weights"), "ar1": self.rho, "error_cov": self.error_cov}
        self.row_transforms = tuple(name for name, value in given.items() if value is not None)

    @property
    def files(self) -> dict[str, dict[str, Any]]:
        """The Parquet files in the order read, each with the columns that are in its folders' names."""
        files = getattr(self._model.snapshot, "files", ())
        return {file.path: {name: key.as_py() for name, key in file.keys.items()} for file in files}

    def is_row_labels(self, name: str) -> bool:
        return name not in self._model.snapshot.selected

    def stored(self, name: str) -> pd.Series | None:
        """A column as pandas holds it, under its own label; None where the data is another library's."""
        source = self._model.snapshot
        if not isinstance(source, PandasFrame):
            return None
        return pd.Series(source.table.labels.to_flat_index()) if self.is_row_labels(name) else source.held[name]

    def labels(self, column: Node) -> pd.Index:
        """Every label of a text column, also in the rows left out."""
        first, *others = self._model.snapshot.fold(
            lambda _, part: [cells.labels] if isinstance(cells := part[column.value], Coded) else []
        )
        return first.append(others).unique()

    def may_lack(self, column: Node) -> bool:
        """Whether any row of the data lacks a value."""
        state = self.learnt
        return bool(self._model.data.source.fold(lambda _, part: int(missing(Values(part, state)[column]) is not None)))

    def is_long(self, column: Node) -> bool:
        """Whether it holds whole numbers that float64 would round."""
        cells = self.sample[column]
        return not isinstance(cells, Coded) and cells.dtype.kind in "iu" and bool((abs(as_floats(cells)) > 2**53).any())

    def left_out(self, kind: str, subject: str) -> bool:
        return (kind, subject) in self._model.data.totals.left_out

    def steps(self) -> Array:
        """Each row's place in time, where that has gaps."""
        timeline: Any = self.timeline
        time = self.expressions["time"]
        return np.concatenate(self._model.data.fold(lambda block: [timeline.steps(block.rows.column(time))]))

    @cached_property
    def errors_need_care(self) -> bool:
        """Whether a library's own errors would differ from ours."""
        if self.errors == "HAC" and self.timeline and self.timeline.skipped:
            return True
        inverse = self._model.solution.inverse
        if self.errors in LEVERAGE_POWERS and self._model.data.fold(
            lambda block: int((block.white.quadratic(inverse) >= LEVERAGE_ONE).sum())
        ):
            return True
        return self.errors != "classical" and self.nearly_aliased

    @cached_property
    def _diagonals(self) -> tuple[Array, Array]:
        """Of XᵀX and of its inverse, in the user's own units."""
        model = self._model
        shift = model.solution.basis.shift
        squares = model.gram.diagonal() + 2 * shift * model.gram[0] + shift**2 * model.gram[0, 0]
        return squares[model.reported], Inference(model).to_reported(model.solution.inverse).diagonal()

    @property
    def ill_conditioned(self) -> bool:
        squares, inverse = self._diagonals
        return bool(np.sqrt(squares.sum() * inverse.sum()) > _WORST_CONDITION)

    @property
    def nearly_aliased(self) -> bool:
        squares, inverse = self._diagonals
        return bool((squares * inverse).max() > _WORST_INFLATION)
