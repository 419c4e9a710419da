"""What every estimator offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from ..algebra.solution import Solution
from ..design.folding import Folds
from ..design.passes import Data
from ..design.row_transform import Feature
from ..options import Options
from ..summaries import Array


class Estimator(ABC):
    name: ClassVar[str]
    lacks: ClassVar[Mapping[Feature, str]] = {}
    errors: str | None = None  # its own kind of errors, where the usual ones do not hold
    keeps_aliases: ClassVar[bool] = False  # so it needs no more rows than columns
    label = ""
    estimated: Mapping[str, float] = {}  # parameters that it took from the data, by name
    given: Mapping[str, float] = {}

    @classmethod
    @abstractmethod
    def asked_for(cls, options: Options) -> Estimator | None: ...

    @abstractmethod
    def fit(self, data: Data) -> Estimate: ...

    @abstractmethod
    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        """Residual weights of the same fit, tuning included, to some of the rows that gave the `whole` solution."""

    def reported(self, solution: Solution) -> Array:
        """The columns that have a coefficient."""
        return solution.kept

    def choose(self, solution: Solution, coefficients: Array) -> Array:
        """Of the coefficients (last axis) that give the same fit as these, the ones to report."""
        return coefficients

    def rsquared(self, share: float) -> float:
        """From the share of the transformed response's squares that the fit explains."""
        return share


class Estimate(NamedTuple):
    estimator: Estimator  # as tuned
    data: Data  # in the solution's working columns
    solution: Solution
