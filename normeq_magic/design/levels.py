"""The levels of a factor or the clusters, gathered across blocks and matched by label."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError, did_you_mean
from ..formula.nodes import Node
from ..sources.columns import Coded, Column, as_coded, is_long
from ..summaries import Array
from ..wording import code, names

_LOOKUP = threading.Lock()


def level_text(label: Any) -> str:
    """3, 3.0 and "3" are one level, and a date at midnight has no time."""
    if isinstance(label, float | np.floating) and float(label).is_integer() and abs(float(label)) < 1e16:
        return str(int(label))
    return str(label).removesuffix(" 00:00:00") if isinstance(label, pd.Timestamp) else str(label)


def _texts(labels: pd.Index) -> list[str]:
    """As a Python float, the float32 0.1 would be written 0.10000000149."""
    return list(map(level_text, labels.to_numpy() if labels.dtype == np.float32 else labels.tolist()))


def _comparable(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    """pandas would match whole numbers with those of another type as float64."""
    differ = first.dtype != second.dtype and {first.dtype.kind, second.dtype.kind} <= set("iufO")
    exact = differ and (is_long(first.to_numpy()) or is_long(second.to_numpy()))
    return (first.astype(object), second.astype(object)) if exact else (first, second)


@dataclass(frozen=True, eq=False)
class Seen:
    """Labels that occur. Past `most` of them, no more are gathered."""

    candidates: pd.Index
    occurs: Array
    declared: pd.Index | None
    most: float

    @classmethod
    def of(cls, column: Column, most: float) -> "Seen":
        coded = as_coded(column)
        return cls(coded.labels, coded.label_counts() > 0, coded.labels if coded.declared else None, most)

    @cached_property
    def labels(self) -> pd.Index:
        return self.candidates[self.occurs]

    def __add__(self, other: "Seen") -> "Seen":
        if np.count_nonzero(self.occurs) > self.most:
            return self
        declared = _wider_order(self.declared, other.declared)
        if self.candidates.dtype == other.candidates.dtype and self.candidates.equals(other.candidates):
            return Seen(self.candidates, self.occurs | other.occurs, declared, self.most)
        labels = pd.Index(pd.concat(map(pd.Series, _comparable(self.labels, other.labels))).drop_duplicates())
        return Seen(labels, np.ones(len(labels), bool), declared, self.most)

    def ordered(self, node: Node) -> "Levels":
        if self.declared is not None:
            labels = self.declared[self.declared.isin(self.labels)]
        elif self.labels.inferred_type in ("mixed", "mixed-integer"):
            labels = pd.Index(sorted(set(map(level_text, self.labels))))
        else:
            labels = self.labels.sort_values()
        if "base" in node.keywords and node.kind == "category":
            texts = _texts(labels)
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
        return _texts(self.labels)

    def positions(self, column: Column) -> Array:
        """Each row's level. No row may be missing."""
        coded = as_coded(column)
        positions = self._by_label(coded).take(coded.codes)
        if positions.min() < 0:
            unseen = level_text(coded.labels[coded.codes[positions.argmin()]])
            raise NormeqError(
                f"{code(self.node.label)} has the level {code(unseen)}, which the fit has not seen.",
                did_you_mean(unseen, self.texts, f"The fit knows {names(self.texts, 10)}."),
            )
        return positions

    def _by_label(self, coded: Coded) -> Array:
        labels, positions = self._latest  # blocks of one frame share their labels
        if labels is not coded.labels:
            # Building an index's hash table is not safe from two threads at once.
            known, given = _comparable(self.labels, coded.labels)
            with _LOOKUP:
                positions = known.get_indexer(given)
            if len(unmatched := np.flatnonzero(positions < 0)):
                by_text = {text: position for position, text in enumerate(self.texts)}
                positions[unmatched] = [by_text.get(text, -1) for text in _texts(coded.labels[unmatched])]
            self._latest = coded.labels, positions
        return positions
