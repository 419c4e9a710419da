"""Predictions for new rows, with intervals and a flag for rows beyond the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.basis import Basis
from ..algebra.cholesky import Factor
from ..algebra.matrix import Matrix
from ..design.blocks import Block
from ..design.selection import Rows, Selection
from ..errors import NormeqError, did_you_mean
from ..formula.nodes import Node
from ..sources import open_source
from ..sources.base import Source
from ..sources.memory import InMemory
from ..sources.table import INDEX, Table
from ..summaries import Array
from ..text.new_rows import read_like
from ..wording import code
from .inference import Inference
from .passes import blas_for
from .rows import Piece, to_frame

_Task = Callable[[Rows, Matrix, Matrix], Sequence[Array]]
_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class _Reach:
    """The least and greatest value, over the rows fitted, of each measure of remoteness."""

    least: Array
    greatest: Array

    def __add__(self, other: "_Reach") -> "_Reach":
        return _Reach(np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest))


@dataclass(frozen=True, eq=False)
class _Remoteness:
    """Each numeric column, then two distances from the centre that catch unusual combinations.

    A rare level has so much leverage that it would hide any distance, so the second leaves factors out.
    """

    inverse: Array
    numeric_inverse: Array

    def __call__(self, shifted: Matrix, working: Matrix) -> tuple[list[Array], list[Array]]:
        """The numbers, which have a range, and the distances, which have only a greatest value."""
        numbers = [*shifted.dense[1:-1], *(slot.values for slot in shifted.slots if slot.values is not None)]
        distances = [working.quadratic(self.inverse)]
        if shifted.slots:
            distances.append(Matrix(shifted.dense, shifted.at, (), shifted.width).quadratic(self.numeric_inverse))
        return numbers, distances


def _as_table(new: Any, inputs: set[str]) -> Any:
    """A Series is the model's only input if it has that name, and otherwise one row. A list holds rows."""
    if isinstance(new, pd.Series):
        return new.to_frame() if inputs == {str(new.name)} else pd.DataFrame([new])
    if isinstance(new, list) and all(isinstance(row, Mapping) for row in new):
        return pd.DataFrame(new)
    return new


class Predictor:
    def __init__(self, inference: Inference) -> None:
        self.inference, self.model = inference, inference.model

    def predict(self, new: Any) -> Any:
        point = self._point()
        return self._over(new, [], lambda _, *matrices: [point(*matrices)], {"predicted": np.nan})["predicted"]

    def means(self, new: Any) -> Any:
        """Predictions with their standard errors."""
        point, variances = self._point(), self.inference.mean_variances()

        def task(_: Rows, shifted: Matrix, working: Matrix) -> list[Array]:
            return [point(shifted, working), np.sqrt(variances(working))]

        return self._over(new, [], task, {"predicted": np.nan, "error": np.nan})

    def intervals(self, new: Any, kind: str, level: float) -> Any:
        model, inference = self.model, self.inference
        if kind not in ("prediction", "confidence"):
            raise NormeqError(f'kind is "prediction" or "confidence", not {kind!r}.')
        if kind == "prediction" and model.options.error_cov is not None:
            message = "--error-cov does not say how much a new row varies, so there is no prediction interval."
            raise NormeqError(message, 'Use kind="confidence" for the mean.')
        weights = model.survey.selection.weights if kind == "prediction" and not model.penalised else None
        noise, critical = inference.variance * (kind == "prediction"), inference.critical(level)
        of_mean, point, beyond = inference.mean_variances(), self._point(), self._beyond()
        minimum_norm = model.options.pinv

        def task(rows: Rows, shifted: Matrix, working: Matrix) -> list[Array]:
            own = 1.0 if weights is None else rows.number(weights)
            variances = of_mean(working) + noise / np.where(own > 0, own, np.nan)
            remote, undetermined = beyond(shifted, working)
            half = np.where(undetermined & minimum_norm, np.nan, critical * np.sqrt(variances))
            centre = point(shifted, working)
            return [centre, centre - half, centre + half, remote | undetermined]

        blanks = {"predicted": np.nan, "lower": np.nan, "upper": np.nan, "extrapolated": False}
        return self._over(new, [] if weights is None else [weights], task, blanks)

    def _point(self) -> Callable[[Matrix, Matrix], Array]:
        """With the response set to zero, a row's residual is minus its prediction."""
        model, solution = self.model, self.model.solution
        weights = -solution.residual_weights
        if not model.options.pinv:
            return lambda _, working: working.times(weights)
        change = -solution.coefficients
        change[model.reported] += model.coefficients
        change[-1] = 0
        change = Basis(solution.basis.shift).from_original(change)
        return lambda shifted, working: working.times(weights) + shifted.times(change)

    @cached_property
    def _remoteness(self) -> tuple[_Remoteness, _Reach]:
        model = self.model
        numeric_inverse = Factor.of(model.data.gram, model.layout.at[:-1]).inverse(model.layout.width + 1)
        remoteness = _Remoteness(model.solution.inverse, numeric_inverse)

        def reach(block: Block) -> _Reach:
            numbers, distances = remoteness(block.shifted, block.working)
            least = [*(values.min() for values in numbers), *(-np.inf for _ in distances)]
            return _Reach(np.array(least), np.array([values.max() for values in numbers + distances]))

        return remoteness, model.data.fold(reach)

    def _beyond(self) -> Callable[[Matrix, Matrix], tuple[Array, Array]]:
        """Which rows lie outside the data, and which break a relation that held in all of it."""
        (remoteness, reach), solution, data = self._remoteness, self.model.solution, self.model.data
        slack = _SLACK * np.maximum(np.abs(np.nan_to_num(reach.least, neginf=0)), np.abs(reach.greatest))
        least, greatest = reach.least - slack, reach.greatest + slack
        relations = np.vstack([solution.relations, np.arange(len(data.gram)) == solution.empty[:, None]])
        sizes = np.sqrt(data.gram.diagonal() / data.gram[0, 0]) + 1e-7 * np.abs(solution.basis.shift)
        tolerances = 1e-6 * np.abs(relations) @ sizes

        def beyond(shifted: Matrix, working: Matrix) -> tuple[Array, Array]:
            remote = np.zeros(len(shifted), bool)
            for values, low, high in zip(chain(*remoteness(shifted, working)), least, greatest, strict=True):
                remote |= (values < low) | (values > high)
            return remote, (np.abs(shifted.times(relations)) > tolerances[:, None]).any(axis=0)

        return beyond

    def _open(self, new: Any, extra: list[Node]) -> Source:
        source, survey = open_source(new), self.model.survey
        columns = [column for node in (*self.model.formula.factors, *extra) for column in node.columns]
        known = {*source.names, *source.index_names, INDEX}
        for name in (column.value for column in columns if column.value not in known):
            weighing = not any(name in factor.inputs for factor in self.model.formula.factors)
            hint = 'A prediction interval needs each new row\'s weight. Add it, or use kind="confidence".'
            raise NormeqError(
                f"The new rows have no column {code(name)}.", hint if weighing else did_you_mean(name, source.names)
            )
        source = source.select(source.stored(column.value for column in columns))
        kinds = {column: survey.kinds[column] for column in columns}
        return read_like(source, kinds, survey.readings, survey.zones)

    def _over(self, new: Any, extra: list[Node], task: _Task, blanks: dict[str, Any]) -> Any:
        """The task's values for every new row, and blanks where an input is missing."""
        empty, names = pd.DataFrame([blanks]).iloc[:0], list(blanks)
        new = _as_table(new, {name for factor in self.model.formula.factors for name in factor.inputs})
        if isinstance(new, pd.DataFrame) and not len(new):
            return empty.set_axis(new.index)
        source, design = self._open(new, extra), self.model.data.design
        selection, layout, basis = Selection(None, tuple(self.model.formula.factors)), design.layout, design.basis

        def window_values(window: Table) -> Sequence[Array]:
            rows, found = selection.sift(window, design.survey.state), []
            if len(rows):
                shifted = layout.matrix(rows, basis.shift, response=False)
                working = basis.working(shifted, layout.exact(rows, response=False) if basis.extended else None)
                found = list(task(rows, shifted, working))
            if rows.kept is None:
                return found
            spread = [np.full(len(window), blank) for blank in blanks.values()]
            for column, values in zip(spread, found, strict=False):
                column[rows.kept] = values
            return spread

        def pieces(_: int, part: Table) -> list[Piece]:
            return [(window.labels, window_values(window)) for window in design.windows(part)]

        if (lazy := source.lazy_rows(lambda *part: to_frame(pieces(*part), names), empty)) is not None:
            return lazy
        with blas_for(layout.width):
            return to_frame(source.fold(pieces), names, source.table.index if isinstance(source, InMemory) else None)
