"""Two-stage least squares, as least squares on rows that have lost their first stages' residuals.

Each instrumented column becomes its fitted value, and the response loses as much as keeps the residuals what they
were. So every kind of errors, and the precise route, work on those rows as on any others.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..algebra.aliases import STORAGE_NOISE
from ..algebra.solution import Solution
from ..algebra.stages import Roles, Stages
from ..design.adjustments import Adjustment
from ..design.blocks import Design
from ..design.folding import Folds
from ..design.layout import Layout
from ..design.passes import Data, narrowed
from ..design.row_transform import Feature
from ..design.selection import Rows
from ..errors import NormeqError
from ..formula.terms import Term
from ..options import Options
from ..summaries import Array
from ..wording import count, names
from .base import Estimate, Estimator
from .least_squares import LeastSquares

_NOISE = 1e-12  # of a column's spread


@dataclass(frozen=True, eq=False)
class _Instrumenting(Adjustment):
    lacks: ClassVar[Mapping[Feature, str]] = {"unaltered columns": "instruments"}
    columns: Array  # the instrumented ones, and the response
    observed: Design
    leftovers: Array  # for each of those columns, weights on the observed working columns

    def offsets(self, rows: Rows, values: Mapping[str, Array]) -> Iterator[tuple[int, Array]]:
        return zip(self.columns.tolist(), self.observed.block(rows).working.times(self.leftovers), strict=True)


class TwoStage(Estimator):
    """It is given the rows with their instruments, and fits the layout without them."""

    name = "two-stage least squares"
    label = name
    lacks: ClassVar[Mapping[Feature, str]] = {"exogenous predictors": "instruments"}
    stages: Stages
    identified: Array  # which of the instrumented columns have a coefficient

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @classmethod
    def asked_for(cls, options: Options) -> Estimator | None:
        """The formula asks for it, and no option."""
        return None

    def fit(self, data: Data) -> Estimate:
        wide = data.design.layout
        formula = self.layout.formula
        roles = Roles(_columns(wide, formula.instruments), _columns(wide, formula.instrumented))
        observed, solution = data.solved(in_order=True)
        if solution.surplus or solution.rows - solution.absorbed <= len(
            np.setdiff1d(solution.kept, roles.instrumented)
        ):
            size = f"{count(wide.column_count - len(roles.instrumented), 'column')} for {count(data.rows, 'row')}"
            raise NormeqError(f"The first stage has {size}, so it would fit anything.", "Use fewer instruments.")
        stages = self.stages = Stages(solution, roles)
        moments = data.moments
        noise = (_NOISE * moments.deviations + STORAGE_NOISE * moments.sizes) * np.sqrt(moments.weight)
        self.identified = stages.independent(noise[roles.instrumented])
        self._refuse_unidentified(wide)
        slopes = stages.slopes(stages.response, self.identified)
        leftovers = np.vstack([stages.leftovers, slopes @ stages.leftovers])
        columns = np.append(_columns(self.layout, formula.instrumented), self.layout.width - 1)
        rows = narrowed(observed, self.layout, _Instrumenting(columns, observed.design, leftovers))
        return LeastSquares().fit(replace(rows, instrumented_from=observed))._replace(estimator=self)

    def _refuse_unidentified(self, wide: Layout) -> None:
        stages = self.stages
        instrumented = [wide.names[column] for column in stages.roles.instrumented[self.identified]]
        if len(stages.excluded) < len(instrumented):
            formula = self.layout.formula
            idle = [wide.names[column] for column in np.setdiff1d(stages.roles.instruments, stages.solution.kept)]
            others = "the other columns" + " and the effects" * bool(formula.absorbed)
            raise NormeqError(
                f"There are too few instruments: {len(stages.excluded):,} for {names(instrumented)}."
                + f" {names(idle)} {'adds' if len(idle) == 1 else 'add'} nothing to {others}." * bool(idle),
                "Each instrumented column needs an instrument that is not in the model, as in y ~ x | a + b ~ z1 + z2.",
            )
        if len(unmoved := stages.unmoved(self.identified)):
            subject = names(wide.names[column] for column in stages.roles.instrumented[unmoved])
            raise NormeqError(f"The instruments do not move {subject} apart from the other columns.", "Find another.")

    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        """On the observed rows."""
        stages = self.stages
        exogenous = np.setdiff1d(stages.solution.kept, stages.roles.instrumented)
        given = np.setdiff1d(exogenous, stages.roles.instruments)
        return training.total.white.two_stage(given, exogenous, stages.columns[self.identified])


def _columns(layout: Layout, terms: tuple[Term, ...]) -> Array:
    """An instrument that is a term of the model too has that term's columns before its own."""
    return np.concatenate([span.columns for span in layout.spans if span.term in terms][-len(terms) :])
