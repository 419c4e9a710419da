"""From a request to fitted models: survey, first pass, row transforms, estimator, errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..covariance import measure_errors
from ..design.absorbing import prepared
from ..design.layout import Layout
from ..design.passes import Data, blas_for
from ..design.request import Request
from ..design.survey import Survey, carried_over, take_survey, used_columns
from ..errors import NormeqError, did_you_mean
from ..estimators import estimator_for
from ..formula.terms import Formula
from ..sources.base import Source
from ..sources.memory import InMemory
from ..text.reading import Conversion
from ..threads import single_threaded_blas
from ..transforms import TRANSFORMS
from ..wording import code
from .fitted import Model


@dataclass(frozen=True, eq=False)
class Training:
    """A model together with the rows that it was fitted to."""

    model: Model
    data: Data  # in the solution's working columns
    snapshot: Source  # the table as it was given, for trying other fits

    def changed(self, formula: Formula | None = None, **changes: Any) -> Request:
        """The request with this change. The other models of a comparison stay where they may decide the rows."""
        model = self.model
        shared = any(reason.kind in ("lacks", "outlier", "singleton") for reason in self.data.left_out)
        request = model.request if shared else replace(model.request, formulas=(model.formula,))
        return request.changed(model.formula, formula or model.formula, **changes)

    def with_column(self, name: str) -> Data:
        """The same rows, with one more of the table's columns."""
        source = self.data.source
        if name in source.selected:
            return self.data
        if name not in (*source.names, *source.index_names):
            raise NormeqError(f"The data has no column {code(name)}.", did_you_mean(name, source.names))
        wider = self.snapshot.select([*self.snapshot.selected, name])
        wider = wider.converted(Conversion(list(self.model.survey.readings.values())))
        if isinstance(wider, InMemory) and isinstance(source, InMemory) and source.order is not None:
            wider = wider.sorted_by(source.order)
        return replace(self.data, source=wider)

    def refit(self, formula: Formula | None = None, **changes: Any) -> Training:
        """What the user would get from this change, on the same data."""
        request = self.changed(formula, **changes)
        formula = formula or self.model.formula
        if changes.keys() <= {"ridge"} and (survey := carried_over(self.model.survey, self.model.request, request)):
            found = _fit(request, self.snapshot, self.data.source, survey, survey.layout(formula))
            if found.model.rows == self.model.rows:
                return found
        return estimate(self.snapshot, request, [formula])[0]


def estimate(source: Source, request: Request, only: Sequence[Formula] = ()) -> list[Training]:
    """A model for each of the request's formulas, or only for some of them."""
    snapshot = source.select(source.stored(node.value for node in used_columns(request)))
    with single_threaded_blas():
        typed, survey = take_survey(snapshot, request)
    layouts = [survey.layout(formula) for formula in only or request.formulas]
    return [_fit(request, snapshot, typed, survey, layout) for layout in layouts]


def _fit(request: Request, snapshot: Source, source: Source, survey: Survey, layout: Layout) -> Training:
    options = request.options
    with blas_for(layout.breadth):
        estimator = estimator_for(options, layout)
        if layout.formula.instrumented:
            layout = layout.with_instruments(survey.levels, survey.state.transforms)
        data = prepared(source, survey, layout)
        for make in TRANSFORMS:
            if transform := make(options, data):
                data = data.transformed(transform)
        estimator, data, solution = found = estimator.fit(data)
        covariance = measure_errors(options, found)
    model = Model(request, data.design, estimator, solution, covariance, data.moments, data.white, data.log_determinant)
    return Training(model, data, snapshot)
