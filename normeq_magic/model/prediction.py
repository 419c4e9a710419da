"""Predictions for new rows, with intervals and a flag for rows beyond the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.reach import Reach, Remoteness
from ..design.blocks import Block, NewRows
from ..design.passes import Data, blas_for
from ..design.selection import Reason, Rows, Selection
from ..errors import NormeqError, did_you_mean
from ..formula.evaluation import State
from ..formula.nodes import Node
from ..sources import exact_frame, open_source
from ..sources.base import Source, SourceError
from ..sources.memory import InMemory
from ..sources.raw_rows import INDEX, RawRows
from ..summaries import Array
from ..text.new_rows import read_like
from ..wording import code
from .inference import Inference
from .rows import Piece, to_frame

_Task = Callable[[Rows, NewRows], Sequence[Array]]


def _outside_lags(node: Node) -> list[Node]:
    """The columns that a new row needs for itself. A lag can come from the rows fitted."""
    inner = () if node.kind == "lag" else node.children
    return [node] if node.kind == "column" else [column for child in inner for column in _outside_lags(child)]


class Predictor:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.model = inference.model

    def predict(self, new: Any, unseen: str = "raise") -> Any:
        def task(_: Rows, new: NewRows) -> list[Array]:
            return [new.working.times(self._weights)]

        return self._over(new, [], task, {"predicted": np.nan}, unseen)["predicted"]

    def means(self, new: Any) -> Any:
        """Predictions with the half-widths of their confidence intervals."""

        def task(_: Rows, new: NewRows) -> list[Array]:
            return [new.working.times(self._weights), self.inference.margins(new.working, self.model.level)]

        return self._over(new, [], task, {"predicted": np.nan, "margin": np.nan})

    def intervals(self, new: Any, kind: str, level: float, reach: Reach, unseen: str = "raise") -> Any:
        model = self.model
        if kind not in ("prediction", "confidence"):
            raise NormeqError(f'kind is "prediction" or "confidence", not {kind!r}.')
        if kind == "prediction" and (option := model.obstacle("prediction intervals")):
            message = f"{option} does not say how much a new row varies, so there is no prediction interval."
            raise NormeqError(message, 'Use kind="confidence" for the mean.')
        absorption = model.design.absorption
        if kind == "confidence" and absorption and self.inference.sandwiched:
            message = "Robust errors do not measure the absorbed effects, so the mean has no confidence interval."
            raise NormeqError(message, "Use classical errors for it, or a prediction interval.")
        weights = model.survey.selection.weights if kind == "prediction" and model.supports("standard errors") else None
        noise = self.inference.variance * (kind == "prediction")
        remoteness = self._remoteness

        def task(rows: Rows, new: NewRows) -> list[Array]:
            shifted, working, values = new
            own = 1.0 if weights is None else rows.number(weights)
            of_effects = self.inference.variance * absorption.variances(values) if absorption else 0.0
            half = self.inference.margins(working, level, noise / np.where(own > 0, own, np.nan) + of_effects)
            undetermined = remoteness.undetermined(working)
            half[undetermined & model.estimator.keeps_aliases] = np.nan
            centre = working.times(self._weights)
            return [centre, centre - half, centre + half, undetermined | remoteness.beyond(reach, shifted, working)]

        blanks = {"predicted": np.nan, "lower": np.nan, "upper": np.nan, "extrapolated": False}
        return self._over(new, [] if weights is None else [weights], task, blanks, unseen)

    def gaps(self, new: Any) -> list[Reason | None]:
        """For each row that has no prediction, the first reason that it meets."""
        source = self._open(self._as_table(new), [])
        state = self._state_for(source)
        suspects = dict.fromkeys(own for node in self._required for own in (*node.needed, node))

        def reasons(_: int, part: RawRows) -> list[Reason | None]:
            found: list[Reason | None] = [None] * len(part)
            for node in suspects:  # a column comes before what is made of it, so the last reason is the node's own
                rows = Selection(None, (node,)).sift(part, state)
                for row in np.delete(np.arange(len(part)), rows.positions):
                    found[row] = found[row] or list(rows.left_out)[-1]
            return found

        return source.fold(reasons)

    @cached_property
    def _weights(self) -> Array:
        """With the response set to zero, a row's residual is minus its prediction."""
        solution = self.model.solution
        chosen = self.model.estimator.choose(solution, solution.coefficients)
        return np.asarray(solution.to_working(chosen - solution.coefficients) - solution.residual_weights)

    @cached_property
    def _remoteness(self) -> Remoteness:
        return Remoteness(self.model.solution, self.model.moments, self.model.layout.at[:-1])

    def reach(self, data: Data) -> Reach:
        """Of the rows fitted. Where those have gone, that of the outermost ones, which the first pass kept."""
        remoteness = self._remoteness

        def reach(block: Block) -> Reach:
            design = block.design
            return remoteness.reach(
                block.shifted, design.new_rows(block.rows).working if design.instrumenting else block.working
            )

        try:
            return data.gather(reach)  # type: ignore[no-any-return]
        except SourceError:
            if data.outermost is None:
                raise
            return remoteness.reach_of(data.outermost)

    @property
    def _required(self) -> tuple[Node, ...]:
        return *self.model.formula.components, *self.model.formula.absorbed

    def _as_table(self, new: Any) -> Any:
        """A Series is the model's only input if it has that name, and otherwise one row. A list holds rows."""
        if isinstance(new, pd.Series):
            inputs = {name for node in self._required for name in node.inputs}
            return new.to_frame() if inputs == {str(new.name)} else pd.DataFrame([new])
        if isinstance(new, list) and all(isinstance(row, Mapping) for row in new):
            return exact_frame(new)
        return new

    def _state_for(self, source: Source) -> State:
        state = self.model.survey.state
        return replace(state, history=state.history.extended(source)) if state.history else state

    def _open(self, new: Any, extra: list[Node]) -> Source:
        source = open_source(new)
        survey = self.model.survey
        known = {*source.names, *source.index_names, *[INDEX] * (not isinstance(new, Mapping))}  # a dict has no labels
        columns = [column for node in (*self._required, *extra) for column in _outside_lags(node)]
        if history := survey.state.history:
            columns += [column for node in (history.time, history.panel) if node for column in node.columns]
            columns += [column for node in history.lags for column in node.columns if column.value in known]
        for name in (column.value for column in columns if column.value not in known):
            weighing = any(name in node.inputs for node in extra) and not any(name in n.inputs for n in self._required)
            hint = 'A prediction interval needs each new row\'s weight. Add it, or use kind="confidence".'
            raise NormeqError(
                f"The new rows have no column {code(name)}.", hint if weighing else did_you_mean(name, source.names)
            )
        source = source.select(source.stored(column.value for column in columns))
        kinds = {column: survey.kinds[column] for column in columns}
        return read_like(source, kinds, survey.readings, survey.zones)

    def _over(self, new: Any, extra: list[Node], task: _Task, blanks: dict[str, Any], unseen: str = "raise") -> Any:
        """The task's values for every new row, and blanks where an input is missing."""
        if unseen not in ("raise", "nan"):
            raise NormeqError(f'unseen is "raise" or "nan", not {unseen!r}.')
        empty = pd.DataFrame([blanks]).iloc[:0]
        names = list(blanks)
        new = self._as_table(new)
        if isinstance(new, pd.DataFrame) and not len(new):
            return empty.set_axis(new.index)
        source = self._open(new, extra)
        design = self.model.design
        selection = Selection(None, self._required)
        state = self._state_for(source)

        def window_values(window: RawRows) -> Sequence[Array]:
            rows = selection.sift(window, state)
            if unseen == "nan" and len(rows):
                rows = rows.narrowed(np.flatnonzero(design.knows(rows)))
            found = task(rows, design.new_rows(rows)) if len(rows) else []
            if rows.kept is None:
                return found
            spread = [np.full(len(window), blank) for blank in blanks.values()]
            for column, values in zip(spread, found, strict=False):
                column[rows.kept] = values
            return spread

        def pieces(_: int, part: RawRows) -> list[Piece]:
            return [(window.labels, window_values(window)) for window in design.windows(part)]

        if (lazy := source.lazy_rows(lambda *part: to_frame(pieces(*part), names), empty)) is not None:
            return lazy
        with blas_for(design.layout.width):
            return to_frame(source.fold(pieces), names, source.table.index if isinstance(source, InMemory) else None)
