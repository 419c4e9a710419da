"""`fill` and `lump`, which learn what stands in for a gap or a rare level."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..algebra.distributions import Quantiles
from ..errors import NormeqError
from ..formula.learnt import suffixes_of
from ..formula.nodes import Node
from ..formula.operators import rounded
from ..sources.columns import Coded, as_coded
from ..summaries import Array
from ..wording import code
from .levels import Levels, Seen, texts_of

MISSING = "(missing)"
OTHER = "(other)"
GAP = "[missing]"  # the suffix of the column that marks a number's gaps


class Gappy(NamedTuple):
    gaps: int
    present: Seen | dict[int, Quantiles]  # of a factor, or by column


@dataclass(frozen=True, eq=False)
class Filled:
    medians: list[float]
    suffixes: tuple[str, ...] | None
    exact: bool

    def __call__(self, value: Any) -> Any:
        columns, gaps = _with_gaps(value)
        filled = [np.where(gaps, median, column) for median, column in zip(self.medians, columns, strict=True)]
        return filled[0] if self.suffixes is None else [*filled, gaps.astype(float)][: len(self.suffixes)]


@dataclass(frozen=True, eq=False)
class Recoded:
    """A factor with one level that takes in some rows. Its first levels are the known ones."""

    known: Levels
    labels: pd.Index
    for_gaps: int  # -1: they stay missing
    for_others: int  # -1: they keep their own labels

    def __call__(self, value: Any) -> Coded:
        coded = as_coded(rounded(value))
        positions = self.known.of_labels(coded.labels)
        others = np.flatnonzero(positions < 0)
        if self.for_others >= 0:
            positions[others] = self.for_others
            return Coded(coded.spread(positions, self.for_gaps), self.labels, declared=True)
        positions[others] = len(self.labels) + np.arange(len(others))
        labels = self.labels.append(pd.Index(texts_of(coded.labels[others]))) if len(others) else self.labels
        return Coded(coded.spread(positions, self.for_gaps), labels, declared=True)


def _with_gaps(value: Any) -> tuple[list[Array], Array]:
    columns = list(map(rounded, value if isinstance(value, list) else [value]))
    return columns, ~np.isfinite(columns[-1])


def summarise(value: Any, most_values: float, counts: Array | None) -> Gappy:
    if isinstance(value, Coded):
        return Gappy(int(np.count_nonzero(value.codes < 0)), Seen.of(value, repeats=counts))
    columns, gaps = _with_gaps(value)
    counts = None if counts is None else counts[~gaps]
    present = () if gaps.all() else enumerate(columns)
    return Gappy(int(gaps.sum()), {n: Quantiles.of(column[~gaps], most_values, counts) for n, column in present})


def learn(node: Node, summary: Gappy, inner: Any) -> Callable[[Any], Any]:
    """`inner` is the transform that it is given the values of, if there is one."""
    gaps, present = summary
    if not len(present.labels if isinstance(present, Seen) else present):
        raise NormeqError(f"{code(node.args[0].text)} has no value in the rows used.", "Leave it out.", node.place)
    if isinstance(present, Seen):
        return _recoded(node, present, gaps)
    suffixes = suffixes_of(inner)
    return Filled(
        medians=[float(spread.at(np.array(0.5))) for spread in present.values()],
        suffixes=(*(suffixes or [""]), GAP) if gaps else suffixes,
        exact=all(spread.exact for spread in present.values()),
    )


def _recoded(node: Node, seen: Seen, gaps: int) -> Recoded:
    """Where the rows fitted give the new level no member, the commonest level stands in for it."""
    levels = seen.ordered(node.args[0])
    sizes = seen.sizes(levels)
    common = sizes >= node.keywords.get("rows", 0)
    known = Levels(node, levels.labels[common])
    lumping = node.value == "lump"
    name = OTHER if lumping else MISSING
    has_members = not common.all() if lumping else gaps > 0
    if not has_members:
        name = levels.texts[sizes.argmax()]
    labels = pd.Index(list(dict.fromkeys([*known.texts, name])))
    taker = int(labels.get_loc(name))
    return Recoded(known, labels, -1, taker) if lumping else Recoded(known, labels, taker, -1)
