"""What a pass gathers for absorbed effects: each level's sums, and the weight of each pair of levels."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import coo_array

from ..summaries import Array
from .matrix import Matrix, product

_LOOSE_PAIRS = 1 << 22  # from here, equal pairs are added up on the way, to bound the memory


@dataclass(frozen=True, eq=False)
class Crossing:
    """A table with a row for each level of one factor and a column for each of another."""

    pieces: list[tuple[Array, Array, Array | None]]  # rows, columns and weights
    shape: tuple[int, int]
    loose: int  # entries since equal ones were last added up

    def __add__(self, other: Crossing) -> Crossing:
        both = Crossing(self.pieces + other.pieces, self.shape, self.loose + other.loose)
        if both.loose < max(_LOOSE_PAIRS, 4 * len(self.pieces[0][0])):
            return both
        table = both.entries().tocsr().tocoo()
        return Crossing([(table.row, table.col, table.data)], self.shape, 0)

    def entries(self) -> Any:
        rows = np.concatenate([piece[0] for piece in self.pieces])
        columns = np.concatenate([piece[1] for piece in self.pieces])
        weights = np.concatenate([np.ones(len(own)) if given is None else given for own, _, given in self.pieces])
        return coo_array((weights, (rows, columns)), shape=self.shape)


class LevelSums(NamedTuple):
    sums: tuple[Array, ...]  # for each factor, by column and level; the constant's are the levels' weights
    crossings: dict[tuple[int, int], Crossing]

    @classmethod
    def of(cls, matrix: Matrix, weights: Array | None, groups: Sequence[Array], sizes: Sequence[int]) -> LevelSums:
        short = [own.astype(np.int32) for own in groups] if len(groups) > 1 else []
        crossings = {
            (first, second): Crossing(
                [(short[first], short[second], weights)], (sizes[first], sizes[second]), len(matrix)
            )
            for first, second in itertools.combinations(range(len(groups)), 2)
        }
        return cls(sums_by_level(matrix.scaled(weights), groups, sizes), crossings)


def sums_by_level(matrix: Matrix, groups: Sequence[Array], sizes: Sequence[int]) -> tuple[Array, ...]:
    found = []
    for levels, size in zip(groups, sizes, strict=True):
        sums = (np.zeros if matrix.slots else np.empty)((matrix.width + 1, size))
        for column, values in zip(matrix.at, matrix.dense, strict=True):
            sums[column] = np.bincount(levels, values, size)
        for slot in matrix.slots:
            np.add.at(sums.reshape(-1), slot.columns * size + levels, product(slot.values, np.ones(len(levels))))
        found.append(sums[:-1])
    return tuple(found)
