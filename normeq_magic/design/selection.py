"""Which rows a fit uses, and why each of the others is left out."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import NormeqError, UntidyTableError
from ..formula.evaluation import State, Values
from ..formula.nodes import Node
from ..formula.operators import truth
from ..sources.columns import Coded, Column, missing
from ..sources.raw_rows import RawRows
from ..summaries import Array
from ..wording import code, trimmed
from .levels import Levels

_MOST_COPIES = 1e15  # of a row; float64 counts exactly up to about nine times that


class Reason(NamedTuple):
    """A row counts under the first reason that it meets, and under "lacks" for every value that it lacks."""

    kind: Literal["where", "missing", "undefined", "lag", "zero weight", "outlier", "singleton", "lacks"]
    subject: str


@dataclass(frozen=True)
class Fences:
    response: Node
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a block that are used."""

    values: Values  # over the rows that --where keeps
    kept: Array | None = None  # positions among those; None for all
    left_out: dict[Reason, int] = field(default_factory=dict)
    matching: Array | None = None  # positions in the block of the rows that --where keeps
    counted_by: Node | None = None  # under --counts

    def __len__(self) -> int:
        return len(self.values.table if self.kept is None else self.kept)

    def _of(self, column: Column) -> Column:
        if self.kept is None:
            return column
        # The positions are known to be in range, so the copy need not check them.
        return column.take(self.kept, mode="clip") if isinstance(column, np.ndarray) else column[self.kept]

    def column(self, node: Node) -> Column:
        return self._of(self.values[node])

    def number(self, node: Node) -> Any:
        return self._of(self.values.number(node))

    def component(self, node: Node) -> Any:
        value = self.values.component(node)
        return list(map(self._of, value)) if isinstance(value, list) else self._of(value)

    def places(self, levels: Levels) -> Array:
        """Each row's position among the levels of a grouping."""
        return levels.positions(self._of(self.values.single(levels.node)))

    @property
    def counts(self) -> Array | None:
        """How many identical rows each stands for."""
        return None if self.counted_by is None else self.number(self.counted_by)

    @property
    def labels(self) -> pd.Index:
        return self._of(self.values.table.labels)

    @property
    def positions(self) -> Array:
        """In the block."""
        return np.asarray(self._of(np.arange(len(self.values.table)) if self.matching is None else self.matching))

    def narrowed(self, chosen: Array) -> Rows:
        return Rows(self.values, chosen if self.kept is None else self.kept[chosen], {}, self.matching, self.counted_by)

    def exactly(self) -> Rows:
        return Rows(Values(self.values.table, self.values.state, exact=True), self.kept)

    def last(self, count: int) -> RawRows:
        chosen = np.arange(max(0, len(self) - count), len(self))
        tail = self.values.table.take(chosen if self.kept is None else self.kept[chosen])
        return tail.adding({key: cells.compact() for key in tail.columns if isinstance(cells := tail[key], Coded)})


@dataclass(frozen=True, eq=False)
class Selection:
    where: Node | None = None
    required: tuple[Node, ...] = ()  # a row needs a value for each
    weights: Node | None = None
    fences: tuple[Fences, ...] = ()
    counts: Node | None = None
    groups: tuple[Levels, ...] = ()  # a row with any other level is alone in it

    def sift(self, table: RawRows, state: State, suspects: tuple[Node, ...] | None = None) -> Rows:
        """With `suspects`, the other values are taken to be there unless one of these is not."""
        left_out: dict[Reason, int] = {}
        matching = None
        if self.where is not None:
            values = Values(table, state)
            matching = np.flatnonzero(holds := truth(values.component(self.where)))
            if len(matching) < len(table):
                left_out[Reason("where", self.where.text)] = self._rows_in(values, ~holds)
                table = table.take(matching)
        values = Values(table, state)
        if not len(table) or (suspects is not None and self._seems_whole(values, suspects)):
            return Rows(values, None, left_out, matching, self.counts)
        gone = np.zeros(len(table), bool) if self.counts is None else values.number(self.counts) == 0
        for reason, mask in self._exclusions(values, np.zeros(len(table), bool)).items():
            if reason.kind in ("missing", "undefined", "lag"):
                left_out[Reason("lacks", reason.subject)] = self._rows_in(values, mask)
            if newly := self._rows_in(values, mask & ~gone):
                left_out[reason] = newly
                gone |= mask
        rows = Rows(values, np.flatnonzero(~gone) if gone.any() else None, left_out, matching, self.counts)
        self._refuse_negative_weights(rows)
        self._refuse_odd_counts(rows)
        return rows

    def _rows_in(self, values: Values, mask: Array) -> int:
        """A row with no usable count is one row."""
        if self.counts is None:
            return int(np.count_nonzero(mask))
        counts = values.number(self.counts)[mask]
        return int(np.where((counts >= 0) & (counts < _MOST_COPIES), np.ceil(counts), 1).sum())

    def _seems_whole(self, values: Values, suspects: tuple[Node, ...]) -> bool:
        if self.fences or self.groups or self.counts or any(_absent(values, node) is not None for node in suspects):
            return False
        return self.weights is None or bool(values.number(self.weights).min() > 0)

    def _exclusions(self, values: Values, none: Array) -> dict[Reason, Array]:
        masks: dict[Reason, Array] = {}
        for node in self.required:
            if (absent := _absent(values, node)) is None:
                continue
            for column in node.needed:
                if (lacking := absent if column is node else missing(values[column])) is not None:
                    masks[Reason("missing", column.value)] = lacking | masks.get(Reason("missing", column.value), none)
                    absent = absent & ~lacking
            if absent.any():
                masks[Reason("lag" if node.lags else "undefined", node.text)] = absent
        if self.weights is not None:
            masks[Reason("zero weight", self.weights.label)] = values.number(self.weights) == 0
        for fences in self.fences:
            response = values.number(fences.response)
            masks[Reason("outlier", fences.response.label)] = (response < fences.low) | (response > fences.high)
        for levels in self.groups:
            masks[Reason("singleton", levels.node.label)] = levels.find(values.single(levels.node)) < 0
        return masks

    def _refuse_odd_counts(self, rows: Rows) -> None:
        counts = rows.counts
        if self.counts is None or counts is None:
            return
        if (odd := (counts < 0) | (counts != np.rint(counts)) | (counts > _MOST_COPIES)).any():
            raise NormeqError(
                f"The counts {code(self.counts.label)} include {trimmed(counts[odd][0], 12)}, in row "
                f"{code(rows.labels[odd.argmax()])}. A count is a whole number from 0 to {_MOST_COPIES:.0e}.",
                "For precisions or sampling weights, use --weights.",
            )

    def _refuse_negative_weights(self, rows: Rows) -> None:
        if self.weights is not None and len(rows) and (weights := rows.number(self.weights)).min() < 0:
            raise NormeqError(
                f"The weights {code(self.weights.label)} include {trimmed(weights.min())}, "
                f"in row {code(rows.labels[weights.argmin()])}. A weight is 1/variance, so it cannot be negative.",
                f'Correct it, or add --where "{self.weights.text} >= 0".',
            )


def _absent(values: Values, node: Node) -> Array | None:
    value = values[node] if node.kind == "column" else values.component(node)
    return missing(value[-1] if isinstance(value, list) else value)


def no_rows_error(left_out: dict[Reason, int]) -> NormeqError:
    lacking = {reason.subject: rows for reason, rows in left_out.items() if reason.kind == "lacks"}
    considered = sum(rows for reason, rows in left_out.items() if reason.kind not in ("lacks", "where"))
    if not considered:
        where = next((reason.subject for reason in left_out if reason.kind == "where"), None)
        return NormeqError(f"--where {code(where)} holds for no row." if where else "The data has no rows.")
    if any(reason.kind == "singleton" for reason in left_out):
        hint = "An effect needs a group of several rows. For an instrument, write y ~ x | d ~ z."
        return NormeqError(f"No row is left: {describe(left_out)}.", hint)
    if not lacking:
        return NormeqError(f"No row is left: {describe(left_out)}.")
    worst = max(lacking, key=lacking.__getitem__)
    extent = "any row" if lacking[worst] == considered else f"{lacking[worst]:,} of {considered:,} rows"
    return UntidyTableError(
        f"No complete row is left: {code(worst)} has no value in {extent}.", "Leave it out of the model."
    )


_PHRASES = {
    "where": ("fails {}", "fail {}"),
    "missing": ("lacks {}", "lack {}"),
    "undefined": ("has no finite {}", "have no finite {}"),
    "lag": ("has no {}", "have no {}"),
    "zero weight": ("has zero weight", "have zero weight"),
    "singleton": ("is alone in its {}", "are alone in their {}"),
    "outlier": ("is an outlier in {}", "are outliers in {}"),
}


def phrase(reason: Reason, rows: int) -> str:
    return _PHRASES[reason.kind][rows != 1].format(code(reason.subject))


def describe(left_out: dict[Reason, int], most: int = 4) -> str:
    """As in "490 lack `frontage`; 2 have zero weight"."""
    counted = sorted(((r, n) for r, n in left_out.items() if r.kind != "lacks"), key=lambda entry: -entry[1])
    parts = [f"{rows:,} {phrase(reason, rows)}" for reason, rows in counted[:most]]
    if others := sum(rows for _, rows in counted[most:]):
        parts.append(f"{others:,} more are left out")
    return "; ".join(parts)
