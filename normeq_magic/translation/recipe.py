"""What the code has to know of a fit and its data. Nothing else here reads the fitted model."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..covariance.heteroskedastic import LEVERAGE_POWERS
from ..errors import NormeqError
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..model.estimation import Training
from ..model.inference import Inference
from ..sources.columns import Coded, as_floats, missing
from ..sources.memory import PandasFrame
from ..summaries import Array

_WORST_INFLATION = 1e10  # from here, `lm` could drop a column, and a sandwich of cross-products loses its digits
_WORST_CONDITION = 1e10  # statsmodels' pseudo-inverse loses digits from here, and whole columns from 1e15


class Recipe:
    def __init__(self, training: Training) -> None:
        model = self._model = training.model
        if not len(model.kept):
            raise NormeqError("Every column of this fit is zero, so there are no estimates to reproduce.")
        self._data = training.data
        self._snapshot = training.snapshot
        self.sample = Values(self._data.source.head(), model.survey.state)  # a few rows, which show the types

        self.data_name = model.request.data_name
        self.source = type(self._snapshot).__name__
        self.names = [*self._snapshot.names]
        self.index_names = self._snapshot.index_names
        self.columns = list(model.survey.kinds)
        self.readings = {node: reading for node, reading in model.survey.readings.items() if reading.parser}
        self.expressions = model.request.expressions
        self.required = model.request.required
        self.fences = model.survey.selection.fences
        self.timeline = model.survey.timeline if model.survey.tails else None

        self.formula = model.formula
        self.spans = model.layout.spans
        self.levels = model.survey.levels
        self.learnt = model.survey.state
        self.rows = model.rows
        self.rank = len(model.kept)
        unreported = np.setdiff1d(np.arange(1, model.layout.width - 1), model.reported).tolist()
        self.dropped = {column: model.layout.names[column] for column in unreported}

        self.penalty = model.parameters.get("ridge")
        self.rho = model.parameters.get("rho")
        self.error_cov = model.request.options.error_cov
        self.error_cov_name = model.request.typed.get("error_cov", "error_cov")
        self.lags = getattr(model.covariance, "lags", None)
        self.level = model.level
        self.df = model.covariance.df

        # These are names in each language's tables.
        no_choice = model.estimator.name == "minimum norm" and len(model.reported) == self.rank
        self.estimator = "least squares" if no_choice else model.estimator.name
        self.errors = model.covariance.name
        transforms = model.design.transforms if model.survey.selection.weights else model.design.transforms[1:]
        self.row_transforms = tuple(transform.name for transform in transforms if transform.name != self.estimator)

    @property
    def files(self) -> dict[str, dict[str, Any]]:
        """The Parquet files in the order read, each with the columns that are in its folders' names."""
        files = getattr(self._snapshot, "files", ())
        return {file.path: file.keys for file in files}

    def is_row_labels(self, name: str) -> bool:
        return name not in self._snapshot.selected

    def stored(self, name: str) -> pd.Series | None:
        """A column as pandas holds it, under its own label; None where the data is another library's."""
        source = self._snapshot
        if not isinstance(source, PandasFrame):
            return None
        return pd.Series(source.table.labels.to_flat_index()) if self.is_row_labels(name) else source.held[name]

    def labels(self, column: Node) -> pd.Index:
        """Every label of a text column, also in the rows left out."""
        first, *others = self._snapshot.fold(
            lambda _, part: [cells.labels] if isinstance(cells := part[column.value], Coded) else []
        )
        return first.append(others).unique()

    def may_lack(self, column: Node) -> bool:
        """Whether any row of the data lacks a value."""
        state = self.learnt
        return bool(self._data.source.fold(lambda _, part: int(missing(Values(part, state)[column]) is not None)))

    def is_long(self, column: Node) -> bool:
        """Whether it holds whole numbers that float64 would round."""
        cells = self.sample[column]
        return not isinstance(cells, Coded) and cells.dtype.kind in "iu" and bool((abs(as_floats(cells)) > 2**53).any())

    def left_out(self, kind: str, subject: str) -> bool:
        return (kind, subject) in self._data.left_out

    def steps(self) -> Array:
        """Each row's place in time, where that has gaps."""
        return np.concatenate(self._data.gather(lambda block: [block.values["steps"]]))

    @cached_property
    def errors_need_care(self) -> bool:
        """Whether a library's own errors would differ from ours."""
        if self.errors == "HAC" and self.timeline and self.timeline.skipped:
            return True
        leverage = self._model.solution.leverage
        if self.errors in LEVERAGE_POWERS and self._data.gather(lambda block: (leverage(block.white) == 1).sum()):
            return True
        return self.errors != "classical" and self.nearly_aliased

    @cached_property
    def _diagonals(self) -> tuple[Array, Array]:
        """Of XᵀX and of its inverse, in the user's own units."""
        model = self._model
        return model.white.weight * model.white.sizes[model.reported] ** 2, Inference(model).unit_errors ** 2

    @property
    def ill_conditioned(self) -> bool:
        squares, inverse = self._diagonals
        return bool(np.sqrt(squares.sum() * inverse.sum()) > _WORST_CONDITION)

    @property
    def nearly_aliased(self) -> bool:
        squares, inverse = self._diagonals
        return bool((squares * inverse).max() > _WORST_INFLATION)
