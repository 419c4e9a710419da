"""A fitted model. It holds no data, so it outlives the rows that it came from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..algebra.moments import Moments
from ..algebra.solution import Solution
from ..algebra.thin import unpadded
from ..covariance.base import Covariance
from ..design.blocks import Design
from ..design.layout import Layout
from ..design.request import Request
from ..design.row_transform import Feature, RowTransform
from ..design.survey import Survey
from ..estimators.base import Estimator
from ..formula.terms import Formula
from ..summaries import Array


@dataclass(frozen=True, eq=False)
class Model:
    request: Request
    design: Design
    estimator: Estimator
    solution: Solution
    covariance: Covariance
    moments: Moments  # of the weighted rows
    white: Moments  # of the rows after every transform
    log_determinant: float  # of the errors' covariance, without its scale

    @property
    def layout(self) -> Layout:
        return self.design.layout

    @property
    def survey(self) -> Survey:
        return self.design.survey

    @property
    def formula(self) -> Formula:
        return self.layout.formula

    @property
    def level(self) -> float:
        return self.request.options.level

    @property
    def rows(self) -> int:
        return self.solution.rows

    @property
    def kept(self) -> Array:
        return self.solution.kept

    @property
    def slopes(self) -> Array:
        return self.kept[self.kept > 0]

    @property
    def variation(self) -> Array:
        """Each column's root mean square: about its mean, if the model has an intercept."""
        return self.moments.variation(self.formula.intercept)

    @property
    def parts(self) -> tuple[Estimator | RowTransform, ...]:
        return self.estimator, *self.design.transforms

    @property
    def parameters(self) -> dict[str, float]:
        """Those of its parts, such as "ridge" and "rho"."""
        return {name: value for part in self.parts for name, value in part.given.items()}

    def obstacle(self, feature: Feature) -> str:
        """The option that takes this feature away; empty if the model has it."""
        parts = (*self.parts, *self.design.adjustments)
        return next((part.lacks[feature] for part in parts if feature in part.lacks), "")

    def supports(self, feature: Feature) -> bool:
        return not self.obstacle(feature)

    @property
    def has_residuals(self) -> bool:
        return self.solution.variance > 0

    @cached_property
    def reported(self) -> Array:
        """The columns that have a coefficient."""
        reported = self.estimator.reported(self.solution)
        return reported[reported > 0] if self.formula.absorbed else reported

    @cached_property
    def names(self) -> list[str]:
        return [self.layout.names[column] for column in self.reported.tolist()]

    @cached_property
    def baselines(self) -> set[int]:
        """The columns that were dropped because the user named their level as the baseline, as in an event study."""
        chosen = {column for span in self.layout.spans if span.sparse for column in span.chosen_baseline}
        return chosen.intersection(self.solution.aliased.tolist()).difference(self.reported.tolist())

    @property
    def aliased_names(self) -> tuple[str, ...]:
        """The other columns that were dropped, constant ones included."""
        columns = np.setdiff1d(self.solution.dropped, [*self.reported, *self.baselines])
        return tuple(self.layout.names[column] for column in columns.tolist())

    @cached_property
    def coefficients(self) -> Array:
        return self.from_original(self.solution.coefficients)

    def fixed_effects(self) -> dict[str, pd.Series]:
        absorption = self.design.absorption
        coefficients = self.solution.coefficients
        return absorption.estimates(self.formula.absorbed, coefficients[1:-1], coefficients[0]) if absorption else {}

    def from_original(self, coefficients: Array) -> Array:
        """Coefficients on the user's columns (last axis), as the reported ones."""
        return self.estimator.choose(self.solution, coefficients).take(self.reported, axis=-1)

    def from_working(self, coefficients: Array) -> Array:
        return self.from_original(self.solution.to_original(coefficients))

    @property
    def mixes_aliases(self) -> bool:
        """Whether a reported coefficient may draw on others."""
        return self.estimator.keeps_aliases and len(self.solution.aliased) > 0

    def loadings(self, positions: Array) -> Array:
        """A row for each of these reported coefficients: how it follows the working columns' products with errors."""
        if self.mixes_aliases:
            return np.asarray(self.from_working(np.asarray(unpadded(self.solution.inverse)))[:, positions].T)
        return self.solution.cholesky.solve(self.solution.pickers(self.reported[positions]))
