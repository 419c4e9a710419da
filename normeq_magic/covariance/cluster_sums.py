"""The scores of each cluster, or of each combination of clusters, added up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from ..algebra.matrix import Matrix, product
from ..sources.columns import as_coded
from ..summaries import Array, merge

_FEW_CELLS = 1 << 16  # up to here, each combination has its place whether it has rows or not
_LOOSE_ROWS = 1 << 21  # from here, equal combinations are added up on the way, to bound the memory


def cell_sums(matrix: Matrix, errors: Array, clusters: Sequence[Array], sizes: Sequence[int]) -> Any:
    cells = clusters[0] if len(sizes) == 1 else np.ravel_multi_index(tuple(clusters), sizes)
    if len(sizes) == 1 or math.prod(sizes) <= _FEW_CELLS:
        return ClusterSums.of(matrix, errors, cells, math.prod(sizes))
    return _KeyedSums([(cells, matrix.scaled(errors))], len(cells))


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """The scores of each cluster, added up. Factor columns stay sparse."""

    dense: Array
    at: Array
    sparse: Any
    width: int

    @classmethod
    def of(cls, matrix: Matrix, errors: Array | None, clusters: Array, count: int) -> ClusterSums:
        dense = np.array([np.bincount(clusters, product(column, errors), count) for column in matrix.dense])
        sparse = None
        for columns, values in matrix.slots:
            sums = csr_array((product(values, errors), (clusters, columns)), shape=(count, matrix.width + 1))
            sparse = merge(sparse, sums)
        return cls(dense, matrix.at, sparse, matrix.width)

    def __add__(self, other: ClusterSums) -> ClusterSums:
        return ClusterSums(self.dense + other.dense, self.at, merge(self.sparse, other.sparse), self.width)

    def gram(self) -> Array:
        total = np.zeros((self.width + 1, self.width + 1))
        if self.sparse is not None:
            total += (self.sparse.T @ self.sparse).toarray()
            total[:, self.at] = self.sparse.T @ self.dense.T
            total[self.at] = total[:, self.at].T
        total[np.ix_(self.at, self.at)] = self.dense @ self.dense.T
        return total[:-1, :-1]


@dataclass(frozen=True, eq=False)
class _KeyedSums:
    """Of the combinations that occur, where most do not."""

    pieces: list[tuple[Array, Matrix]]
    loose: int

    def __add__(self, other: _KeyedSums) -> _KeyedSums:
        both = _KeyedSums(self.pieces + other.pieces, self.loose + other.loose)
        if both.loose < max(_LOOSE_ROWS, 2 * len(self.pieces[0][0])) or self.pieces[0][1].slots:
            return both
        keys, sums = both._added_up()
        return _KeyedSums([(keys, Matrix(sums.dense, sums.at, (), sums.width))], 0)

    def _added_up(self) -> tuple[Array, ClusterSums]:
        cells = as_coded(np.concatenate([keys for keys, _ in self.pieces]))
        scores = Matrix.joined([scores for _, scores in self.pieces])
        return cells.labels.to_numpy(), ClusterSums.of(scores, None, cells.codes, len(cells.labels))

    def gram(self) -> Array:
        return self._added_up()[1].gram()
