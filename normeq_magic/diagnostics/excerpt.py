"""The rows that the report holds in memory, with the table's other columns: all of them, or runs of neighbours."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..algebra.folds import sampled
from ..design.levels import Levels
from ..design.selection import Selection
from ..errors import NormeqError
from ..model.estimation import Training, estimate
from ..model.fitted import Model
from ..sources.base import SourceError
from ..sources.memory import InMemory
from ..sources.raw_rows import RawRows
from ..sources.stream import positions_within
from ..summaries import Array

RUN = 50  # rows: few enough that a sample holds many runs, and enough that most neighbours stay together
MOST_OTHER_COLUMNS = 200
_WHOLE_ROWS = 100_000
SAMPLE_ROWS = 40_000
_CELLS = 1 << 22
_LEAST_UNITS = 200  # in a sample of whole ones
_ROWS_PER_COLUMN = 20  # a wide model needs this many, whatever the cells


def _in_runs(rows: int, most: int) -> Array:
    """No more than about `most` positions, in runs that are spread over all the rows."""
    starts = RUN * sampled(0, math.ceil(rows / RUN), math.ceil(rows / most))
    positions = (starts[:, None] + np.arange(RUN)).reshape(-1)
    return np.asarray(positions[positions < rows])


def _small_units(model: Model, rows: int, most: int) -> Levels | None:
    """The groups that a sample must keep whole, since effects and lags are found within them."""
    history = model.survey.state.history
    units = (history and history.units) or next(iter(model.design.factors), None)
    return units if units and rows > most and len(units) * most >= _LEAST_UNITS * rows else None


class Excerpt:
    """Of the rows that --where keeps, in time order."""

    def __init__(self, training: Training) -> None:
        self.training = training
        table = training.snapshot
        others = [name for name in (*table.index_names, *table.names) if name not in table.selected]
        self.names = [*table.selected, *others[:MOST_OTHER_COLUMNS]]
        self.unread = "too many columns to check" * (len(others) > MOST_OTHER_COLUMNS)
        considered = training.data.considered
        least = _ROWS_PER_COLUMN * training.model.layout.width
        if any(transform.needs_all_rows for transform in training.model.design.transforms):
            least = considered
        room = max(min(_CELLS // len(self.names), _WHOLE_ROWS), least)
        self.whole = considered <= room
        self._most = max(min(room, SAMPLE_ROWS), least)
        self.units = _small_units(training.model, considered, self._most)

    @cached_property
    def _sample(self) -> Array:
        considered = self.training.data.considered
        if (units := self.units) is None:
            return _in_runs(considered, self._most)
        chosen = np.zeros(len(units) + 1, bool)
        chosen[sampled(0, len(units), math.ceil(considered / self._most))] = True
        survey = self.training.model.survey
        selection = Selection(survey.selection.where)

        def members(_: int, part: RawRows) -> list[Array]:
            return [chosen[units.find(selection.sift(part, survey.state).values.single(units.node))]]

        return np.flatnonzero(np.concatenate(self.training.data.source.fold(members)))

    @property
    def _ranks(self) -> Array:
        return np.arange(self.training.data.considered) if self.whole else self._sample

    @cached_property
    def held(self) -> InMemory:
        table = self.training.snapshot
        positions = self._positions()
        try:
            held = table.excerpt(self.names, positions)
        except SourceError:  # a fault in a column that the model does not use must not end the report
            self.unread = "columns that could not be read"
            self.names = list(table.selected)
            held = table.excerpt(self.names, positions)
        assert isinstance(held, InMemory)
        return held

    @cached_property
    def sample(self) -> InMemory:
        """The rows that are searched for patterns."""
        return self.held if len(self._sample) == len(self._ranks) else self.held.excerpt(self.names, self._sample)

    def refitted(self) -> Training | None:
        """The same model on the rows held; None if they are too few for it."""
        training = self.training
        if self.whole and isinstance(training.snapshot, InMemory):
            return training
        try:
            return estimate(self.held, training.model.request, [training.model.formula])[0]
        except NormeqError:
            return None

    def _positions(self) -> Array:
        source = self.training.data.source
        filtered = any(reason.kind == "where" for reason in self.training.data.left_out)
        positions = np.concatenate(list(self._among_kept())) if filtered else self._ranks
        return source.order[positions] if isinstance(source, InMemory) and source.order is not None else positions

    def _among_kept(self) -> Iterator[Array]:
        survey = self.training.model.survey
        selection = Selection(survey.selection.where)

        def kept(_: int, part: RawRows) -> list[tuple[int, Array]]:
            mask = np.zeros(len(part), bool)
            mask[selection.sift(part, survey.state).positions] = True
            return [(len(part), np.packbits(mask))]

        first_row = first_rank = 0
        for rows, bits in self.training.data.source.fold(kept):
            own = np.flatnonzero(np.unpackbits(bits))
            yield first_row + own[positions_within(self._ranks, first_rank, len(own))]
            first_row += rows
            first_rank += len(own)
