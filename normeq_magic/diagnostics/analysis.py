"""A model and its rows, with everything that is computed from them, each thing once and on first use."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.matrix import product
from ..algebra.reach import Reach
from ..design.folding import USUAL_FOLDS, Folding, Folds
from ..design.row_transform import Feature
from ..design.selection import Rows
from ..explaining.averaging import Averager
from ..explaining.effects import Effects
from ..explaining.variables import Variable, Variables
from ..model.estimation import Training
from ..model.hypotheses import parse_expectations
from ..model.inference import Inference
from ..model.instruments import Instruments
from ..model.prediction import Predictor
from ..model.retransform import Retransformation, wild_limit
from ..model.rows import RowStatistics
from ..summaries import Array
from .context import Context
from .excerpt import Excerpt
from .orders import Order, orders_in
from .residual_tests import Test, run_tests
from .residuals import Residuals
from .scan import Scan, take_scan
from .validation import Validation, cross_validate, cross_validate_absorbed

_ROUNDING = 1e-7  # of the response's spread: what a sum of squares made from cross-products can resolve


class Analysis:
    def __init__(self, training: Training, folds: int = 0) -> None:
        """Fixes are judged on held-out rows even where the user asks for no folds."""
        self.training = training
        self.model = training.model
        self.data = training.data
        self.inference = Inference(self.model)
        self.statistics = RowStatistics(self.model.solution)
        self.predictor = Predictor(self.inference)
        self.instruments = Instruments.of(training)
        self.expectations = parse_expectations(self.model)
        self.retransformation = Retransformation.of(self.model.formula.response)
        self._folds = folds or self.model.request.options.cv or USUAL_FOLDS

    def __reduce__(self) -> tuple[Any, ...]:
        """What was computed holds rows and labels of its own, and can be computed again."""
        return Analysis, (self.training, self._folds)

    def forget_rows(self) -> None:
        for name in ("scan", "residuals", "excerpt", "context", "orders", "with_outliers"):
            vars(self).pop(name, None)

    @property
    def cell(self) -> str:
        return self.training.changed().cell()

    @cached_property
    def folding(self) -> Folding | None:
        model = self.model
        return Folding.of(self.data, self._folds, 0 if model.estimator.keeps_aliases else len(model.kept) + 1)

    @cached_property
    def scan(self) -> Scan:
        return take_scan(self.model, self.data, self.folding if self.model.supports("unaltered columns") else None)

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals.of(self.context.sample, self.model)

    @cached_property
    def excerpt(self) -> Excerpt:
        return Excerpt(self.training)

    @cached_property
    def context(self) -> Context:
        return Context(self.model, self.excerpt, self.scan.sample)

    @cached_property
    def orders(self) -> list[Order]:
        return list(orders_in(self.context))

    @cached_property
    def tests(self) -> dict[str, Test]:
        tests = run_tests(self.model, self.scan.tests, self.scan.sample)
        return tests | self.instruments.tests if self.instruments else tests

    @cached_property
    def reach(self) -> Reach:
        return self.predictor.reach(self.data)

    @cached_property
    def held_out(self) -> Validation | None:
        if self.folding is None:
            return None
        data = self.data.observed
        if data.design.absorption:
            found = cross_validate_absorbed(self.model, data, self.folding)
        else:
            parts = ("scan" in vars(self) and self.scan.folds) or data.gather(self.folding.moments)
            found = cross_validate(self.model, Folds.of(data, self.folding, parts))
        return self._without_noise(found) if found and self.model.solution.perfect else found

    def _without_noise(self, found: Validation) -> Validation:
        """A perfect fit misses held-out rows only by rounding, unless a fold has a column to itself."""
        if self.model.formula.intercept and not self.inference.total:
            return replace(found, r2=found.r2 * np.nan, errors=found.errors * 0, rmse=0.0, baseline_rmse=0.0)
        exact = found.rmse <= _ROUNDING * (found.baseline_rmse or np.inf)
        return replace(found, errors=found.errors * 0, rmse=0.0) if exact else found

    @property
    def validation(self) -> Validation | None:
        return self.held_out if self.model.request.options.cv else None

    @property
    def held_out_rmse(self) -> float:
        return np.nan if self.held_out is None else self.held_out.rmse

    @property
    def rmse(self) -> float:
        model = self.model
        squares = model.solution.rss if model.design.only_weighted else self.scan.tally.squared_residuals
        return float(np.sqrt(squares / model.moments.weight))

    @property
    def rmse_name(self) -> str:
        return "RMSE" if self.model.survey.selection.weights is None else "weighted RMSE"

    @property
    def press(self) -> float:
        """Leaving one row out means nothing when errors are correlated, or when a row has leverage 1."""
        tally = self.scan.tally
        needs: list[Feature] = ["independent rows", "leave-one-out", "exogenous predictors"]
        meaningful = all(map(self.model.supports, needs))
        return tally.press if meaningful and not tally.alone else np.nan

    @property
    def binary(self) -> bool:
        """Whether the response is only ever 0 or 1."""
        return not self.scan.tally.not_binary and bool(self.model.moments.deviations[-1])

    @cached_property
    def yardsticks(self) -> Array:
        """What a move of each coefficient is measured in: its standard error, or the nearest that the model has."""
        errors = self.inference.errors
        return np.where(errors > 0, errors, self.inference.unit_errors * np.sqrt(self.model.solution.variance))

    def by_name(self, values: Array) -> dict[str, float]:
        """One value for each coefficient. Two fits share names, and not positions."""
        return dict(zip(self.model.names, values, strict=True))

    @cached_property
    def estimates(self) -> dict[str, float]:
        return self.by_name(self.model.coefficients)

    @property
    def standardised_effects(self) -> Array:
        """SDs of the response for one SD of each reported column."""
        deviations = self.model.moments.deviations
        spread = deviations[-1] if self.inference.total and deviations[-1] else np.nan
        return np.asarray(self.model.coefficients * deviations[self.model.reported] / spread)

    @cached_property
    def with_outliers(self) -> Analysis | None:
        """The fit that --outliers replaced."""
        return Analysis(self.training.refit(outliers=None)) if self.model.survey.selection.fences else None

    @cached_property
    def correction(self) -> float:
        """For the mean of a prediction that is taken back to the units of the response's column."""
        back = self.retransformation
        if back is None or back.function is None:
            return 0.0
        statistics = self.statistics
        limit = wild_limit(self.scan.sample.residuals)
        total = self.data.gather(
            lambda block: product(back.bias(statistics.residuals(block)[1], limit), block.counts).sum()
        )
        return float(total / self.model.rows)

    def effects(self, original: bool = False, rows: Rows | None = None) -> Effects:
        """On the scale of the fit, or in the units of the response's column."""
        response = self.model.formula.response
        averager = Averager(self.model)
        if original and response.kind != "column":
            averager = Averager(self.model, Retransformation.required(response), self.correction)
        return Effects(self.training, self.inference, averager, rows)

    @cached_property
    def strongest_variables(self) -> list[Variable]:
        """By how much their terms, taken together, vary."""
        variables = Variables(self.model)
        sample = self.scan.sample.shifted

        def spread(variable: Variable) -> float:
            columns = np.concatenate([span.columns for span in variables.spans_of(variable)])
            weights = np.zeros(sample.width)
            weights[columns] = self.model.solution.coefficients[columns]
            return float(sample.times(weights).std())

        return sorted(variables.listed.values(), key=spread, reverse=True)

    @cached_property
    def original_rmse(self) -> float:
        """Held-out error in the units of the response's column; NaN where the transform cannot be undone."""
        if self.retransformation is None or self.held_out is None:
            return np.nan
        if self.model.formula.response.kind == "column":
            return self.held_out.rmse
        limit = wild_limit(self.scan.sample.residuals)
        return self.held_out.original_rmse(self.data.observed, self.retransformation, limit)
