"""What the code has to know of a fit and its data, beyond what the model holds."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..covariance.heteroskedastic import LEVERAGE_POWERS
from ..errors import NormeqError
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..model.estimation import Training
from ..model.inference import Inference
from ..sources.columns import Coded, missing
from ..summaries import Array

_WORST_INFLATION = 1e10  # from here, `lm` could drop a column, and a sandwich of cross-products loses its digits
_WORST_CONDITION = 1e10  # statsmodels' pseudo-inverse loses digits from here, and whole columns from 1e15


class Recipe:
    def __init__(self, training: Training) -> None:
        model = self.model = training.model
        if not len(model.kept):
            raise NormeqError("Every column of this fit is zero, so there are no estimates to reproduce.")
        self.data = training.data
        self.source = training.snapshot
        self.names = {*self.source.names, *self.source.index_names}
        self.sample = Values(self.data.source.head(), model.survey.state)  # a few rows, which show the types
        self.origin = pd.Timestamp(model.survey.state.origin or 0)  # day 0 of every date
        self.timeline = model.survey.timeline if model.survey.tails else None
        self.has_gaps = bool(self.timeline and self.timeline.skipped)
        self.rank = len(model.kept)
        unreported = np.setdiff1d(np.arange(1, model.layout.width - 1), model.reported).tolist()
        self.dropped = {column: model.layout.names[column] for column in unreported}

        # These are names in each language's tables.
        no_choice = model.estimator.name == "minimum norm" and len(model.reported) == self.rank
        self.estimator = "least squares" if no_choice else model.estimator.name
        self.errors = model.covariance.name
        idle = {self.estimator} if model.survey.selection.weights else {self.estimator, "weights"}
        self.row_transforms = tuple(each.name for each in model.design.transforms if each.name not in idle)

    def labels(self, column: Node) -> pd.Index:
        """Every label of a text column, also in the rows left out."""
        first, *others = self.source.fold(
            lambda _, part: [cells.labels] if isinstance(cells := part[column.value], Coded) else []
        )
        return first.append(others).unique()

    def may_lack(self, column: Node) -> bool:
        """Whether any row of the data lacks a value."""
        state = self.model.survey.state
        return bool(self.data.source.fold(lambda _, part: int(missing(Values(part, state)[column]) is not None)))

    @cached_property
    def errors_need_care(self) -> bool:
        """Whether a library's own errors would differ from ours."""
        if self.errors == "HAC" and self.has_gaps:
            return True
        leverage = self.model.solution.leverage
        if self.errors in LEVERAGE_POWERS and self.data.gather(lambda block: (leverage(block.white) == 1).sum()):
            return True
        return self.errors != "classical" and self.nearly_aliased

    @cached_property
    def _diagonals(self) -> tuple[Array, Array]:
        """Of XᵀX and of its inverse, in the user's own units."""
        model = self.model
        return model.white.weight * model.white.sizes[model.reported] ** 2, Inference(model).unit_errors ** 2

    @property
    def ill_conditioned(self) -> bool:
        squares, inverse = self._diagonals
        return bool(np.sqrt(squares.sum() * inverse.sum()) > _WORST_CONDITION)

    @property
    def nearly_aliased(self) -> bool:
        squares, inverse = self._diagonals
        return bool((squares * inverse).max() > _WORST_INFLATION)
