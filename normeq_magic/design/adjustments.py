"""What is taken out of the columns before the normal equation: absorbed effects, and what instruments leave."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from ..algebra.effects import Effects, Parts, connected
from ..formula.nodes import Node
from ..summaries import Array
from .levels import Levels
from .row_transform import Feature
from .selection import Rows

_MOST_LEVERAGE = 0.99  # of an approximation: no row that is left has an effect to itself


def groups_in(values: Mapping[str, Array]) -> list[Array]:
    """Each row's level of each absorbed factor."""
    return [own for name, own in values.items() if name.startswith("group ")]


class Adjustment(ABC):
    lacks: ClassVar[Mapping[Feature, str]] = {}
    columns: Array  # those that it changes

    @abstractmethod
    def offsets(self, rows: Rows, values: Mapping[str, Array]) -> Iterator[tuple[int, Array]]:
        """Columns, each with what to subtract from it."""


@dataclass(frozen=True, eq=False)
class Absorption(Adjustment):
    """Each column but the constant loses its effects. The constant stays in the equation, and is not reported."""

    lacks: ClassVar[Mapping[Feature, str]] = {"unaltered columns": "absorbed effects"}
    factors: Sequence[Levels]
    equation: Effects
    effects: Sequence[Array]  # for each factor, by column after the constant, and level
    within: float  # the response's sum of squares about its effects

    @property
    def columns(self) -> Array:  # type: ignore[override]
        return np.arange(len(self.effects[0])) + 1

    def offsets(self, rows: Rows, values: Mapping[str, Array]) -> Iterator[tuple[int, Array]]:
        for effects, levels in zip(self.effects, groups_in(values), strict=True):
            yield from ((column, own.take(levels)) for column, own in enumerate(effects, 1))

    def variances(self, values: Mapping[str, Array]) -> Array:
        """Of each row's effects at σ = 1, beyond that of the constant."""
        return np.asarray(self.equation.variances(groups_in(values)) - 1 / self.equation.weights[0].sum())

    def leverage(self, values: Mapping[str, Array]) -> Array:
        leverage = self.variances(values) * values.get("weights", 1.0)
        return np.asarray(leverage if self.equation.exact else np.minimum(leverage, _MOST_LEVERAGE))

    def hat(self, values: Mapping[str, Array]) -> Array:
        """The same between a few rows."""
        covariances = self.equation.covariances(groups_in(values)) - 1 / self.equation.weights[0].sum()
        roots = np.sqrt(values.get("weights", np.ones(len(covariances))))
        return np.asarray(covariances * roots * roots[:, None])

    @cached_property
    def _links(self) -> dict[tuple[int, int], Parts]:
        return self.equation.links()

    def connects(self, groups: Sequence[Array]) -> Array:
        return connected(self._links, groups)

    def estimates(self, order: Sequence[Node], slopes: Array, intercept: float) -> dict[str, pd.Series]:
        """As fixest gives them: the first factor in this order holds the constant, and the others start at 0."""
        weights = np.append(-slopes, 1)
        first, *others = ([levels.node for levels in self.factors].index(node) for node in order)
        found = {first: weights @ self.effects[first] + intercept}
        for factor in others:
            _, theirs, own = self.equation.parts(first, factor)
            effects = weights @ self.effects[factor]
            present = np.flatnonzero(own >= 0)
            origins = effects[present[np.unique(own[present], return_index=True)[1]]]
            found[factor] = effects - origins[own]
            found[first] += origins[theirs]
        return {
            node.label: pd.Series(effects, self.factors[factor].labels.rename(node.label), name="effect")
            for node, (factor, effects) in zip(order, found.items(), strict=True)
        }
