"""The rows that the report holds in memory, with the table's other columns: all of them, or runs of neighbours."""

import math

import numpy as np

from ..algebra.folds import sampled
from ..design.selection import Selection
from ..errors import NormeqError
from ..model.estimation import Training, estimate
from ..sources.base import SourceError
from ..sources.memory import InMemory
from ..sources.raw_rows import RawRows
from ..sources.stream import positions_within
from ..summaries import Array

RUN = 50  # rows: few enough that a sample holds many runs, and enough that most neighbours stay together
MOST_OTHER_COLUMNS = 100
_WHOLE_ROWS = 100_000
_SAMPLE_ROWS = 40_000
_CELLS = 1 << 22
_ROWS_PER_COLUMN = 20  # a wide model needs this many, whatever the cells


def in_runs(rows: int, most: int) -> Array:
    """About `most` positions, in runs that are spread over all the rows."""
    starts = RUN * sampled(0, math.ceil(rows / RUN), math.ceil(rows / most))
    positions = (starts[:, None] + np.arange(RUN)).reshape(-1)
    return np.asarray(positions[positions < rows])


def other_columns(training: Training) -> list[str]:
    source = training.snapshot
    return [name for name in (*source.index_names, *source.names) if name not in source.selected][:MOST_OTHER_COLUMNS]


def held_in_memory(training: Training) -> Training | None:
    """The same model on those rows; None if they are too few for it."""
    source = training.snapshot
    left_out = training.data.left_out
    considered = training.model.rows + sum(n for reason, n in left_out.items() if reason.kind not in ("lacks", "where"))
    names = [*source.selected, *other_columns(training)]
    room = max(min(_CELLS // len(names), _WHOLE_ROWS), _ROWS_PER_COLUMN * training.model.layout.width)
    if isinstance(source, InMemory) and (considered <= room or not training.model.supports("prediction intervals")):
        return training
    ranks = np.arange(considered) if considered <= room else in_runs(considered, min(room, _sample_size(training)))
    positions = _in_the_table(training, ranks)
    try:
        excerpt = source.excerpt(names, positions)
    except SourceError:  # a fault in a column that the model does not use is no concern of the fit
        excerpt = source.excerpt(source.selected, positions)
    try:
        return estimate(excerpt, training.model.request, [training.model.formula])[0]
    except NormeqError:
        return None


def _sample_size(training: Training) -> int:
    return max(_SAMPLE_ROWS, _ROWS_PER_COLUMN * training.model.layout.width)


def _in_the_table(training: Training, ranks: Array) -> Array:
    """From ranks among the rows that --where keeps, in time order."""
    source = training.data.source
    survey = training.model.survey
    if any(reason.kind == "where" for reason in training.data.left_out):
        selection = Selection(survey.selection.where)

        def kept(_: int, part: RawRows) -> list[tuple[int, Array]]:
            mask = np.zeros(len(part), bool)
            mask[selection.sift(part, survey.state).positions] = True
            return [(len(part), np.packbits(mask))]

        found = []
        first_row = first_rank = 0
        for rows, bits in source.fold(kept):
            own = np.flatnonzero(np.unpackbits(bits))
            found.append(first_row + own[positions_within(ranks, first_rank, len(own))])
            first_row += rows
            first_rank += len(own)
        ranks = np.concatenate(found)
    return np.sort(source.order[ranks]) if isinstance(source, InMemory) and source.order is not None else ranks
