"""The levels of a factor or the clusters, gathered across blocks and matched by label."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError, did_you_mean
from ..formula.nodes import Node
from ..sources.columns import Column, as_coded, is_long
from ..summaries import Array
from ..wording import code, names

_LOOKUP = threading.Lock()
_SLOTS_PER_VALUE = 16  # in a table of whole numbers
_MOST_SUGGESTED = 10_000  # levels that are searched for a likely one


def level_text(label: Any) -> str:
    """3, 3.0 and "3" are one level, and a date at midnight has no time."""
    if isinstance(label, float | np.floating) and float(label).is_integer() and abs(float(label)) < 1e16:
        return str(int(label))
    return str(label).removesuffix(" 00:00:00") if isinstance(label, pd.Timestamp) else str(label)


def texts_of(labels: pd.Index) -> list[str]:
    """As a Python float, the float32 0.1 would be written 0.10000000149."""
    return list(map(level_text, labels.to_numpy() if labels.dtype == np.float32 else labels.tolist()))


def _comparable(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    """pandas would match whole numbers with those of another type as float64."""
    differ = first.dtype != second.dtype and {first.dtype.kind, second.dtype.kind} <= set("iufO")
    exact = differ and (is_long(first.to_numpy()) or is_long(second.to_numpy()))
    return (first.astype(object), second.astype(object)) if exact else (first, second)


def _compact_range(column: Column) -> range | None:
    """That of whole numbers which lie so close together that a table does the work of hashing."""
    if not (isinstance(column, np.ndarray) and column.dtype.kind == "i" and len(column)):
        return None
    span = range(int(column.min()), int(column.max()) + 1)
    return span if span.stop - span.start <= _SLOTS_PER_VALUE * len(column) else None


@dataclass(frozen=True, eq=False)
class Seen:
    """Labels that occur, and in how many rows. Past `most` of them, no more are gathered."""

    candidates: pd.Index
    counts: Array
    declared: pd.Index | None
    most: float

    @classmethod
    def of(cls, column: Column, most: float = np.inf, repeats: Array | None = None) -> Seen:
        if span := _compact_range(column):
            counts = np.bincount(np.subtract(column, span.start, dtype=np.intp), repeats)
            return cls(pd.RangeIndex(span), counts, None, most)
        coded = as_coded(column)
        return cls(coded.labels, coded.label_counts(repeats), coded.labels if coded.declared else None, most)

    @cached_property
    def labels(self) -> pd.Index:
        return self.candidates[self.counts > 0]

    def __add__(self, other: Seen) -> Seen:
        if np.count_nonzero(self.counts) > self.most:
            return self
        declared = _wider_order(self.declared, other.declared)
        if self.candidates.dtype == other.candidates.dtype and self.candidates.equals(other.candidates):
            return Seen(self.candidates, self.counts + other.counts, declared, self.most)
        if isinstance(self.candidates, pd.RangeIndex) and (joined := self._on_one_range(other)):
            return joined
        codes, labels = pd.factorize(pd.concat(map(pd.Series, _comparable(self.labels, other.labels))))
        counts = np.concatenate([each.counts[each.counts > 0] for each in (self, other)])
        return Seen(pd.Index(labels), np.bincount(codes, counts), declared, self.most)

    def _on_one_range(self, other: Seen) -> Seen | None:
        both = (self.candidates, other.candidates)
        if not all(isinstance(own, pd.RangeIndex) and own.step == 1 for own in both):
            return None
        start = min(own.start for own in both)
        stop = max(own.stop for own in both)
        if stop - start > _SLOTS_PER_VALUE * sum(map(len, both)):
            return None
        counts = np.zeros(stop - start)
        for own, seen in zip(both, (self, other), strict=True):
            counts[own.start - start : own.stop - start] += seen.counts
        return Seen(pd.RangeIndex(start, stop), counts, None, self.most)

    def sizes(self, levels: Levels) -> Array:
        """How many rows each of these levels has."""
        return np.bincount(levels.of_labels(self.labels), self.counts[self.counts > 0], len(levels))

    def ordered(self, node: Node) -> Levels:
        if self.declared is not None:
            labels = self.declared[self.declared.isin(self.labels)]
        elif self.labels.inferred_type in ("mixed", "mixed-integer"):
            labels = pd.Index(sorted(set(map(level_text, self.labels))))
        else:
            labels = self.labels.sort_values()
        if "base" in node.keywords and node.kind == "category":
            texts = texts_of(labels)
            base = level_text(node.keywords["base"])
            if base not in texts:
                hint = did_you_mean(base, texts, f"Its levels are {names(texts, 10)}.")
                raise NormeqError(
                    f"{code(node.args[0].label)} has no level {code(base)} in the rows used.", hint, node.place
                )
            labels = labels.take(sorted(range(len(texts)), key=lambda position: texts[position] != base))
        return Levels(node, labels)


def _wider_order(first: pd.Index | None, second: pd.Index | None) -> pd.Index | None:
    """One declared order that holds the other; None if the blocks disagree."""
    if first is None or second is None:
        return None
    if first is second:
        return first
    shorter, longer = sorted([first, second], key=len)
    return longer if longer[longer.isin(shorter)].equals(shorter) else None


class Levels:
    def __init__(self, node: Node, labels: pd.Index) -> None:
        self.node = node
        self.labels = labels
        self._latest: tuple[pd.Index | None, Array] = (None, np.zeros(0))

    def __reduce__(self) -> tuple[Any, ...]:
        """The latest labels may be those of other rows than the fit's."""
        return Levels, (self.node, self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def texts(self) -> list[str]:
        return texts_of(self.labels)

    def positions(self, column: Column) -> Array:
        """Each row's level. No row may be missing."""
        positions = self.find(column)
        if positions.min() < 0:
            coded = as_coded(column)
            unseen = level_text(coded.labels[coded.codes[positions.argmin()]])
            raise NormeqError(
                f"{code(self.node.label)} has the level {code(unseen)}, which the fit has not seen.",
                did_you_mean(unseen, self.texts[:_MOST_SUGGESTED], f"The fit knows {names(self.texts, 10)}."),
            )
        return positions

    def find(self, column: Column) -> Array:
        """Each row's level; -1 where it is missing or has another."""
        if isinstance(column, np.ndarray) and column.dtype.kind == "i" and self._table is not None:
            before_first, table = self._table
            return table.take(np.subtract(column, before_first, dtype=np.intp), mode="clip")
        coded = as_coded(column)
        labels, positions = self._latest  # blocks of one frame share their labels
        if labels is not coded.labels:
            positions = np.append(self.of_labels(coded.labels), -1)
            self._latest = coded.labels, positions
        return positions.take(coded.codes)

    @cached_property
    def _table(self) -> tuple[int, Array] | None:
        """The position of each whole number, with -1 at both ends."""
        labels = self.labels.to_numpy() if self.labels.dtype.kind == "i" else None
        if labels is None or is_long(labels) or not (span := _compact_range(labels)):
            return None
        table = np.full(len(span) + 2, -1)
        table[labels.astype(np.intp) - span.start + 1] = np.arange(len(labels))
        return span.start - 1, table

    def of_labels(self, labels: pd.Index) -> Array:
        if labels.dtype == np.int64 and self._table is not None:
            return self.find(labels.to_numpy())
        known, given = _comparable(self.labels, labels)
        with _LOOKUP:  # building an index's hash table is not safe from two threads at once
            positions: Array = known.get_indexer(given)
        alike = known.dtype == given.dtype and known.dtype.kind != "O"
        if not alike and len(unmatched := np.flatnonzero(positions < 0)):
            positions[unmatched] = [self._by_text.get(text, -1) for text in texts_of(labels[unmatched])]
        return positions

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {text: position for position, text in enumerate(self.texts)}
