"""The rows that the residual pass keeps: an even sample, and the extremes that a sample would miss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.matrix import Matrix
from ..design.blocks import Block
from ..formula.learnt import suffixes_of
from ..formula.nodes import Node
from ..model.fitted import Model
from ..model.rows import RowStatistics
from ..summaries import Array

EXTREME_ERRORS = 200
_EXTREME_OTHERS = 30


@dataclass(frozen=True, eq=False)
class Sample:
    ranks: Array  # among the rows used
    labels: pd.Index
    fitted: Array
    residuals: Array
    errors: Array  # the whitened residuals
    leverage: Array
    values: dict[str, Array]  # what the row transforms need
    white: Matrix
    shifted: Matrix
    variables: dict[Node, Array]  # numbers, or positions among the levels

    @classmethod
    def bare(cls, block: Block, model: Model) -> Sample:
        """A block's rows, without their variables."""
        statistics = RowStatistics(model.solution)
        ranks = block.ranks
        block = block.single
        fitted, residuals = statistics.residuals(block)
        plain = block.weights is None and block.design.only_weighted
        errors = residuals if plain else block.white.times(statistics.residual_weights)
        rows = (block.values, block.white, block.shifted)
        return cls(ranks, block.rows.labels, fitted, residuals, errors, block.leverage(model.solution), *rows, {})

    @classmethod
    def of(cls, block: Block, model: Model) -> Sample:
        return cls.bare(block.single, model).kept(block, model, None)

    def kept(self, block: Block, model: Model, chosen: Array | None) -> Sample:
        """The chosen rows of its block, or all of them, with their variables."""
        rows = block.rows if chosen is None else block.rows.narrowed(chosen)
        levels = model.survey.levels
        variables = {
            node: levels[node].positions(rows.component(node)) if node in levels else rows.number(node)
            for node in _variables_of(model)
        }
        return replace(self if chosen is None else self[chosen], variables=variables)

    def at(self, block: Block, model: Model, places: Array) -> Sample:
        """Some of the rows that its block stands for."""
        chosen = places if block.counts is None else np.searchsorted(self.ranks, block.first + places, "right") - 1
        return replace(self.kept(block, model, chosen), ranks=block.first + places)

    def as_plotted(self, model: Model) -> Sample:
        """A resistant fit gives its outliers no error at all, and the plots must show them."""
        if model.supports("leave-one-out"):
            return self
        return replace(self, errors=self.residuals * np.sqrt(self.values.get("weights", 1.0)))

    def __len__(self) -> int:
        return len(self.ranks)

    @property
    def response(self) -> Array:
        return np.asarray(self.fitted + self.residuals)

    @property
    def weights(self) -> Array | None:
        return self.values.get("weights")

    def __getitem__(self, rows: Array) -> Sample:
        def part(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: values[rows] for key, values in value.items()}
            return value[rows]

        return Sample(*map(part, vars(self).values()))

    @staticmethod
    def joined(samples: Sequence[Sample]) -> Sample:
        if len(samples) == 1:
            return samples[0]

        def whole(*parts: Any) -> Any:
            first = parts[0]
            if isinstance(first, dict):
                return {key: np.concatenate([part[key] for part in parts]) for key in first}
            if isinstance(first, pd.Index):
                return first.append(list(parts[1:]))
            return Matrix.joined(parts) if isinstance(first, Matrix) else np.concatenate(parts)

        return Sample(*map(whole, *(vars(sample).values() for sample in samples), strict=True))


def _variables_of(model: Model) -> list[Node]:
    """What the terms are made of: their components, the bases of powers, and the arguments of `poly` and the like."""
    inner = filter(None, (_variable_in(node, model) for node in model.formula.components))
    return list({(node.text, node in model.survey.levels): node for node in inner}.values())


def _variable_in(node: Node, model: Model) -> Node | None:
    """None for a number that has gaps in the rows used."""
    if node in model.survey.levels:
        return node
    if node.kind != "learnt":
        return node.as_power[0]
    if node.value != "fill":
        return node.args[0]
    has_gaps = "[missing]" in (suffixes_of(model.survey.state.transforms[node]) or ())
    return None if has_gaps else _variable_in(node.args[0], model)


def largest(values: Array, count: int) -> Array:
    """Positions of the largest values, in no order."""
    return np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))


def midranks(values: Array) -> Array:
    """From 1, with ties sharing their mean."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(ties) - (ties - 1) / 2)[places])


def extreme_rows(errors: Array, leverage: Array, fitted: Array) -> Array:
    free = np.where(leverage < 1, leverage, 0)
    squares = errors**2 / (1 - free)
    others = [largest(values, _EXTREME_OTHERS) for values in (squares * free / (1 - free), free)]
    chosen = np.zeros(len(errors), bool)
    chosen[np.concatenate([largest(squares, EXTREME_ERRORS), *others, [fitted.argmin(), fitted.argmax()]])] = True
    return np.flatnonzero(chosen)


@dataclass(frozen=True, eq=False)
class Extremes:
    pieces: list[Sample]

    def __add__(self, other: Extremes) -> Extremes:
        both = Extremes(self.pieces + other.pieces)
        return both if len(both.pieces) < 32 else Extremes([both.pruned()])

    def pruned(self) -> Sample:
        rows = Sample.joined(self.pieces)
        return rows[extreme_rows(rows.errors, rows.leverage, rows.fitted)]
