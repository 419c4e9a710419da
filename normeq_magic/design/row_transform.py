"""What is done to the rows ahead of the normal equation, so that their errors are independent and alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from ..algebra.matrix import Matrix, product
from ..summaries import Array

Feature = Literal[
    "standard errors", "least squares", "independent rows", "prediction intervals", "leave-one-out",
    "unaltered columns", "exogenous predictors", "single rows", "normal equation",
]  # fmt: skip
"""What a result may support. A part of the model that takes one away says so in `lacks`, with the option to blame."""


class ConsecutiveRows(NamedTuple):
    matrix: Matrix
    values: dict[str, Array]  # what the transforms need of each row, such as its "weights" and its "steps" in time

    def then(self, later: ConsecutiveRows) -> ConsecutiveRows:
        values = {name: np.concatenate([own, later.values[name]]) for name, own in self.values.items()}
        return ConsecutiveRows(Matrix.joined([self.matrix, later.matrix]), values)

    def last(self, rows: int) -> ConsecutiveRows:
        return ConsecutiveRows(self.matrix[-rows:], {name: own[-rows:] for name, own in self.values.items()})


class RowTransform(ABC):
    name: ClassVar[str]
    lacks: ClassVar[Mapping[Feature, str]] = {}
    lead: ClassVar[int] = 0  # how many earlier rows the first row of a block needs
    needs_all_rows: ClassVar[bool] = False  # in one block
    label = ""
    estimated: Mapping[str, float] = {}  # parameters that it took from the data, by name
    given: Mapping[str, float] = {}

    def values(self, shifted: Matrix, shift: Array, known: Mapping[str, Array]) -> dict[str, Array]:
        """What it needs of each row, beyond what is known. The rows are the user's columns less the shift."""
        return {}

    @abstractmethod
    def apply(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix: ...

    def log_variances(self, rows: int, values: Mapping[str, Array]) -> Array:
        """Each row's share of the log determinant of the errors' covariance."""
        return np.zeros(rows)


class Weighting(RowTransform):
    """By the root of each row's weight."""

    name = "weights"

    def apply(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix:
        weights = weights_in(values)
        return matrix if weights is None else matrix.scaled(np.sqrt(weights))

    def log_variances(self, rows: int, values: Mapping[str, Array]) -> Array:
        return -np.log(values["weights"]) if "weights" in values else np.zeros(rows)


class Counting(Weighting):
    """A row that stands for several weighs as much as they do together."""

    name = "counts"
    lacks: ClassVar[Mapping[Feature, str]] = {"single rows": "--counts"}


def weights_in(values: Mapping[str, Array]) -> Array | None:
    """What each row weighs in a sum."""
    return product(values.get("weights"), values.get("counts"))  # type: ignore[no-any-return]


WEIGHTING = Weighting()
