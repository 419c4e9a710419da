"""The whole table beside the fit: every column, used or not, on a sample in which groups and neighbours show."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..algebra.folds import sampled
from ..algebra.solution import left_out
from ..design.timeline import readings
from ..errors import NormeqError
from ..formula.evaluation import State, Values
from ..formula.nodes import Node, column
from ..formula.terms import components_of
from ..model.fitted import Model
from ..sources.columns import LONG, Coded, Column, as_coded, from_series, kind_of, missing
from ..sources.raw_rows import INDEX
from ..summaries import Array
from ..text.reading import Conversion, read_text
from ..text.spelling import plain, spellings_of
from ..text.written_dates import WrittenDates
from .excerpt import RUN, SAMPLE_ROWS, Excerpt
from .sample import Sample, midranks

CONTROL_LEVELS = 10  # a factor with this many is there to hold groups apart, and nobody reads its levels
_MOST_FOCUSED = 12
_LEAST_SUPPORT = 6  # rows' worth; the robust error of a coefficient that rests on fewer is noise


@dataclass(frozen=True, eq=False)
class TableColumn:
    name: str
    cells: Column  # in the rows of the sample
    modelled: bool

    @property
    def node(self) -> Node:
        return column(self.name)

    @property
    def is_date(self) -> bool:
        return kind_of(self.cells) == "date"

    @cached_property
    def gaps(self) -> Array:
        absent = missing(self.cells)
        return np.zeros(len(self.cells), bool) if absent is None else absent

    @cached_property
    def numbers(self) -> Array | None:
        """With NaN for gaps; None for text."""
        return (
            None if isinstance(self.cells, Coded) else np.where(self.gaps, np.nan, readings(self.cells).astype(float))
        )

    @property
    def values(self) -> Array:
        """Of a column that is known to hold numbers."""
        assert self.numbers is not None
        return self.numbers

    @cached_property
    def ranked(self) -> Array:
        """The numbers that are there, in order."""
        return np.zeros(0) if self.numbers is None else np.sort(self.numbers)[: np.count_nonzero(~self.gaps)]

    @cached_property
    def midranks(self) -> Array:
        """Of the numbers that are there, in the rows' order."""
        return midranks(self.values[~self.gaps])

    @cached_property
    def coded(self) -> Coded:
        coded = as_coded(self.cells)
        return Coded(coded.codes, coded.labels).compact()

    @cached_property
    def distinct(self) -> int:
        long = len(self.ranked) and np.abs(self.ranked[[0, -1]]).max() > LONG
        return len(self.coded.labels) if self.numbers is None or long else int((np.diff(self.ranked) > 0).sum()) + 1

    @cached_property
    def is_whole(self) -> bool:
        if self.numbers is None or self.is_date or self.numbers[0] % 1 > 0:  # a glance spares most columns the sorting
            return False
        return bool(len(self.ranked) and (self.ranked == self.ranked.round()).all())


class Context:
    def __init__(self, model: Model, excerpt: Excerpt, scanned: Sample) -> None:
        self.model = model
        self.excerpt = excerpt
        self._source = excerpt.sample.select(excerpt.training.snapshot.selected)
        self.rows = model.design.sift(Conversion(list(model.survey.readings.values()))(self._source.table))
        if (counts := self.rows.counts) is not None and len(counts):
            ends = np.cumsum(counts)
            copies = sampled(0, int(ends[-1]), math.ceil(ends[-1] / max(SAMPLE_ROWS, len(counts))))
            self.rows = self.rows.narrowed(np.searchsorted(ends, copies, "right"))
        self.share = len(self.rows) / model.rows
        known = len(scanned) == len(self.rows) == model.rows or not len(self.rows)
        self.sample = scanned if known else Sample.of(model.design.block(self.rows), model)
        if not known and not model.supports("independent rows"):
            own = np.diff(self.runs, prepend=-1) == 0  # a run's first row was whitened against a stranger
            self.sample = replace(
                self.sample, errors=self.sample.errors * own, white=self.sample.white.scaled(own * 1.0)
            )

    @cached_property
    def runs(self) -> Array:
        """Rows with the same number here are in the sample together, or not at all."""
        units = self.excerpt.units
        return self.rows.positions // RUN if units is None else self.rows.places(units)

    @cached_property
    def _response_ranks(self) -> Array:
        return midranks(self.sample.response)

    @cached_property
    def fitted_ranks(self) -> Array:
        return midranks(self.sample.fitted)

    @cached_property
    def distinct_fitted(self) -> int:
        return len(np.unique(self.sample.fitted.round(9)))

    def follows_response(self, each: TableColumn) -> float:
        """The size of their rank correlation."""
        return float(abs(np.corrcoef(each.midranks, self._response_ranks[~each.gaps])[0, 1]))

    @cached_property
    def clusters(self) -> Array:
        """Each row's, under --cluster."""
        assert self.model.survey.clusters
        return np.asarray(pd.factorize(self.rows.places(self.model.survey.clusters))[0])

    @cached_property
    def columns(self) -> list[TableColumn]:
        """The row labels come last."""
        return list(self._columns()) if len(self.rows) else []

    def _columns(self) -> Iterator[TableColumn]:
        formula = self.model.formula
        nodes = (formula.response, *formula.components, *formula.absorbed, *components_of(formula.instruments))
        modelled = {name for node in nodes for name in node.inputs}
        for name in dict.fromkeys([*self.excerpt.names, INDEX]):
            with suppress(NormeqError):  # lists, pictures and the like say nothing of the fit
                cells = self._typed(name)
                yield TableColumn(name, cells if self.rows.kept is None else cells[self.rows.kept], name in modelled)
        labels = self.rows.labels
        for level in (level for level, name in enumerate(labels.names) if name is None and labels.nlevels > 1):
            with suppress(NormeqError):
                name = f"index level {level}"
                yield TableColumn(name, from_series(labels.get_level_values(level).to_series(), name), False)

    def _typed(self, name: str) -> Column:
        """Text is read as in a formula, where a glance shows that it may be numbers or dates."""
        if name in self._source.table.columns and not isinstance(cells := self._source.table[name], Coded):
            return cells
        source = self._source.select(self._source.stored([name]))
        cells = source.table[name]
        if not isinstance(cells, Coded) or cells.declared or not len(cells.labels):
            return cells
        first = [plain(label) for label in cells.labels[cells.codes[:5]]]
        dated = not all(np.isnat(WrittenDates(first).instants(day_first)).all() for day_first in (False, True))
        with suppress(NormeqError):
            if dated or any(spelling.digits and not spelling.bare for spelling in spellings_of(first)):
                cells = Values(read_text(source, [column(name)], None)[0].table, State())[column(name)]
        if dated and isinstance(cells, Coded):  # either reading of 02/01/1999 orders a monthly series
            times = WrittenDates(list(map(plain, cells.labels))).instants(day_first=False)
            return cells if np.isnat(times).any() else pd.array(cells.spread(times, np.datetime64("NaT", "us")))
        return cells

    @cached_property
    def unused(self) -> list[TableColumn]:
        """What a formula could add."""
        stored = self.excerpt.training.snapshot.names
        return [each for each in self.columns if not each.modelled and each.name in stored and each.distinct > 1]

    @cached_property
    def _quoted(self) -> tuple[Array, Array]:
        """The intercept and the first few slopes that a reader would look at, and each row's part in them."""
        model = self.model
        spans = sorted(model.layout.spans, key=lambda span: span.sparse)
        columns = [column for span in spans if span.size < CONTROL_LEVELS for column in span.columns.tolist()]
        positions = np.flatnonzero(np.isin(model.reported, [*columns[:_MOST_FOCUSED], *model.reported[:1]]))
        return positions, self.sample.white.times(model.loadings(positions))

    @property
    def quoted(self) -> Array:
        """Their positions among the reported coefficients."""
        return self._quoted[0]

    @property
    def slopes(self) -> Array:
        """Which of them are not the intercept, unless that is all there is."""
        return np.asarray((self.model.reported[self.quoted] > 0) | (len(self.quoted) == 1))

    @property
    def parts(self) -> Array:
        """A coefficient is its row of these, times the responses."""
        return self._quoted[1]

    @cached_property
    def pulls(self) -> Array:
        """What each row's error adds to each quoted coefficient; zeros for one that rests on a handful of rows."""
        errors = left_out(self.sample.errors, self.sample.leverage, 0.5)
        supported = support(self.parts**2) >= _LEAST_SUPPORT
        return np.asarray(self.parts * errors * supported[:, None])


def support(shares: Array) -> Array:
    """(Σs)² / Σs²: how many equal shares (last axis) would be as concentrated as these."""
    relative = shares / np.maximum(shares.sum(axis=-1, keepdims=True), 1e-300)
    return np.asarray(1 / np.maximum(np.einsum("...i,...i->...", relative, relative), 1e-300) * relative.any(axis=-1))
