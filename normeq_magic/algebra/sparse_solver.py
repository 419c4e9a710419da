"""Large, sparse and singular normal equations: conjugate gradients, and a factorisation where those are slow."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy.sparse import diags
lazy from scipy.sparse.csgraph import reverse_cuthill_mckee
lazy from scipy.sparse.linalg import splu

from ..summaries import Array

TOLERANCE = 1e-11  # of a column's length, in the levels' mean residuals
MOST_STEPS = 20_000
_STEP_COST = 20  # operations of a factorisation that take as long as one entry of a step
_LEAST_STEP_ENTRIES = 30_000  # what the interpreter adds to each step
_RIDGE = 1e-11  # of each level's weight: it lets a singular matrix be factored, and the steps take it out again

Operator = Callable[[Array], Array]


class Iteration:
    """Conjugate gradients on several right-hand sides (columns), which can go on with better operators."""

    def __init__(self, right: Array, weights: Array, squares: Array) -> None:
        """`squares` are those of the data's columns, which gave the right-hand sides."""
        self.solution = np.zeros_like(right)
        self.residuals = right.copy()
        self.scales = reciprocal(weights)
        self.limits = TOLERANCE**2 * squares

    def _open(self) -> Array:
        return np.asarray(self.scales @ np.square(self.residuals) > self.limits)

    def run(self, times: Operator, precondition: Operator, steps: int) -> bool:
        """Whether it has converged."""
        direction = np.zeros_like(self.solution)
        last = np.zeros(len(self.limits))
        for _ in range(steps):
            if not (open_ := self._open()).any():
                break
            downhill = precondition(self.residuals)
            slope = np.einsum("ij,ij->j", downhill, self.residuals) * open_
            direction = downhill + direction * (slope * reciprocal(last))
            moved = times(direction)
            length = slope * reciprocal(np.einsum("ij,ij->j", direction, moved))
            self.solution += length * direction
            self.residuals -= length * moved
            last = slope
        return bool(np.isfinite(self.residuals).all() and not self._open().any())


class SparseSystem:
    """It takes steps until they have cost what a factorisation would, so it is never much slower than either."""

    def __init__(self, matrix: Any, weights: Array) -> None:
        self.matrix = matrix.tocsr()
        self.weights = weights
        diagonal = self.matrix.diagonal()
        self.scales = reciprocal(np.where(diagonal > _RIDGE * weights, diagonal, 0))[:, None]

    def _steps_worth_taking(self, columns: int) -> float:
        """By the band that a good order gives the matrix, which holds all the fill of its factor."""
        place = np.argsort(reverse_cuthill_mckee(self.matrix, symmetric_mode=True))
        rows, others = self.matrix.nonzero()
        widths = np.zeros(len(place))
        np.maximum.at(widths, rows, (place[rows] - place[others]).astype(float))
        return float(widths @ widths / (_STEP_COST * (self.matrix.nnz * columns + _LEAST_STEP_ENTRIES)))

    def finish(self, iteration: Iteration) -> bool:
        steps = self._steps_worth_taking(len(iteration.limits))
        converged = iteration.run(self.matrix.dot, lambda right: right * self.scales, int(min(steps, MOST_STEPS)))
        if converged or steps > MOST_STEPS:
            return converged
        definite = self.matrix + diags(np.where(self.scales[:, 0] > 0, _RIDGE * self.weights, self.weights.max()))
        factor = splu(definite.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return iteration.run(self.matrix.dot, lambda right: factor.solve(right) * (self.scales > 0), 100)


def reciprocal(values: Array) -> Array:
    """Zero where a value is not positive."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
