"""How far the rows fitted reach, so that a new row beyond them can be marked."""

from dataclasses import dataclass, replace

import numpy as np

from ..summaries import Array
from .basis import Arithmetic
from .matrix import Matrix
from .moments import Moments
from .solution import Solution

_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Reach:
    """The least and greatest value of each measure of remoteness."""

    least: Array
    greatest: Array

    def __add__(self, other: Reach) -> Reach:
        return Reach(np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest))


def _numbers(shifted: Matrix) -> list[Array]:
    """The values of the numeric predictors, alone or times a level."""
    return [*shifted.dense[1:-1], *(slot.values for slot in shifted.slots if slot.values is not None)]


@dataclass(frozen=True, eq=False)
class Outermost:
    """The rows at the ends of each number's range."""

    shifted: Matrix

    @classmethod
    def of(cls, shifted: Matrix) -> Outermost:
        ends = [end for values in _numbers(shifted) for end in (values.argmin(), values.argmax())]
        return cls(shifted[np.unique([0, *ends])])

    def __add__(self, other: Outermost) -> Outermost:
        return Outermost.of(Matrix.joined([self.shifted, other.shifted]))


class Remoteness:
    """Measures the fit, each numeric column, then two distances from the centre that catch unusual combinations.

    A rare level has so much leverage that it would hide any distance, so the second leaves factors out.
    """

    def __init__(self, solution: Solution, moments: Moments, numeric: Array) -> None:
        self.inverse = solution.inverse
        self.basis = replace(solution.basis, arithmetic=Arithmetic.FLOAT64)
        self.centre = moments.means - moments.basis.shift
        cholesky = moments.about_means(numeric)
        self.numeric = cholesky.kept[1:]
        self.numeric_axes = cholesky.inverse_lower[1:, 1:] / cholesky.norms[self.numeric]
        self.fit = solution.fitted_weights
        self.zeros = solution.zeros
        sizes = moments.deviations + 1e-7 * moments.sizes
        self.tolerances = 1e-6 * np.abs(solution.to_original(self.zeros)) @ sizes

    def _distances(self, shifted: Matrix, working: Matrix) -> list[Array]:
        if not shifted.slots:
            return [working.quadratic(self.inverse)]
        centred = shifted.dense[shifted.places(self.numeric)] - self.centre[self.numeric, None]
        return [working.quadratic(self.inverse), np.square(self.numeric_axes @ centred).sum(axis=0)]

    def reach(self, shifted: Matrix, working: Matrix) -> Reach:
        numbers = [working.times(self.fit), *_numbers(shifted)]
        distances = self._distances(shifted, working)
        least = [*(values.min() for values in numbers), *(-np.inf for _ in distances)]
        return Reach(np.array(least), np.array([values.max() for values in numbers + distances]))

    def reach_of(self, outermost: Outermost) -> Reach:
        """Without the other rows: the same ranges, distances that fall short, and no bar on the fit or a level."""
        shifted = outermost.shifted
        reach = self.reach(shifted, self.basis.working(shifted, None))
        reach.least[0] = -np.inf
        reach.greatest[0] = np.inf
        if shifted.slots:
            reach.greatest[-2] = np.inf
        return reach

    def beyond(self, reach: Reach, shifted: Matrix, working: Matrix) -> Array:
        slack = _SLACK * np.maximum(np.abs(np.nan_to_num(reach.least, neginf=0)), np.abs(reach.greatest))
        measures = [working.times(self.fit), *_numbers(shifted), *self._distances(shifted, working)]
        remote = np.zeros(len(shifted), bool)
        for values, low, high in zip(measures, reach.least - slack, reach.greatest + slack, strict=True):
            remote |= (values < low) | (values > high)
        return remote

    def undetermined(self, working: Matrix) -> Array:
        """The rows that break a relation which held in all the rows fitted."""
        return np.asarray((np.abs(working.times(self.zeros)) > self.tolerances[:, None]).any(axis=0))
