"""Rows that are alone in a level of an absorbed factor. The effect fits them exactly, so they are dropped."""

from collections.abc import Sequence

import numpy as np

from ..summaries import Array


def partners(groups: Sequence[Array], sizes: Sequence[int]) -> tuple[Array, ...]:
    """For each factor and level, the sum of its rows' levels in each factor. With one row left, that names it."""
    found = []
    for own, size in zip(groups, sizes, strict=True):
        sums = np.zeros((len(groups), size))
        for row, other in zip(sums, groups, strict=True):
            if other is not own:
                row[:] = np.bincount(own, other, size)
        found.append(sums)
    return tuple(found)


def peeled(counts: Sequence[Array], sums: Sequence[Array]) -> list[Array]:
    """The levels' counts once no row is alone. Dropping one can leave another alone, in another factor."""
    counts = [own.astype(float) for own in counts]
    suspects = [np.flatnonzero(own == 1) for own in counts]
    while any(map(len, suspects)):
        for factor, own in enumerate(counts):
            alone = np.unique(suspects[factor][own[suspects[factor]] == 1])
            rows = sums[factor][:, alone]
            rows[factor] = alone
            suspects[factor] = alone[:0]
            for other, levels in enumerate(rows.astype(np.intp)):
                np.subtract.at(counts[other], levels, 1)
                np.subtract.at(sums[other].T, levels, rows.T)
                if other != factor:
                    suspects[other] = np.concatenate([suspects[other], levels])
    return counts
