"""A model with everything that is computed from it, each thing once and on first use."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..model.estimation import Model
from ..model.hypotheses import parse_expectations
from ..model.inference import Inference
from ..model.prediction import Predictor
from ..model.retransform import Retransformation
from ..model.rows import Gauge
from ..summaries import Array
from .scan import Scan, take_scan
from .validation import Folding, Validation, cross_validate

_TRIAL_FOLDS = 5
_ROUNDING = 1e-7  # of the response's spread: what a sum of squares made from cross-products can resolve


class Analysis:
    def __init__(self, model: Model) -> None:
        self.model, self.inference = model, Inference(model)
        self.expectations = parse_expectations(model)
        self.predictor = Predictor(self.inference)

    @cached_property
    def gauge(self) -> Gauge:
        return Gauge.of(self.inference)

    @cached_property
    def folding(self) -> Folding | None:
        """Fixes are judged on held-out rows even where the user asks for no folds."""
        return Folding.of(self.model, self.model.options.cv or _TRIAL_FOLDS)

    @cached_property
    def scan(self) -> Scan:
        return take_scan(self.inference, self.folding if self.model.options.cv else None)

    @cached_property
    def held_out(self) -> Validation | None:
        sums = self.scan.sums.folds if "scan" in vars(self) else None
        found = None if self.folding is None else Validation.of(self.model, self.folding, sums)
        return self._without_noise(found) if found and self.model.solution.perfect else found

    def _without_noise(self, found: Validation) -> Validation:
        """A perfect fit misses held-out rows only by rounding, unless a fold has a column to itself."""
        if self.model.formula.intercept and not self.inference.total:
            return replace(found, r2=found.r2 * np.nan, errors=found.errors * 0, rmse=0.0, baseline_rmse=0.0)
        exact = found.rmse <= _ROUNDING * (found.baseline_rmse or np.inf)
        return replace(found, errors=found.errors * 0, rmse=0.0) if exact else found

    @property
    def validation(self) -> Validation | None:
        return self.held_out if self.model.options.cv else None

    def held_out_after(self, changed: Model) -> Validation | None:
        """A changed model's score on the same folds."""
        return cross_validate(changed, self.folding.count) if self.folding else None

    @property
    def has_residuals(self) -> bool:
        return self.inference.variance > 0

    @property
    def rmse(self) -> float:
        model = self.model
        squares = self.scan.sums.squared_residuals if model.options.generalised else model.solution.rss
        return float(np.sqrt(squares / model.data.gram[0, 0]))

    @property
    def press(self) -> float:
        """Leaving one row out means nothing when errors are correlated, or when a row has leverage 1."""
        sums = self.scan.sums
        return np.nan if self.model.options.generalised or sums.alone else sums.press

    @cached_property
    def deviations(self) -> Array:
        """Each design column's standard deviation, with the weights."""
        gram = self.model.data.gram
        return np.asarray(np.sqrt(np.maximum(gram.diagonal() / gram[0, 0] - (gram[0] / gram[0, 0]) ** 2, 0)))

    @property
    def standardised_effects(self) -> Array:
        """SDs of the response for one SD of each reported column."""
        spread = self.deviations[-1] if self.inference.total and self.deviations[-1] else np.nan
        return np.asarray(self.model.coefficients * self.deviations[self.model.reported] / spread)

    @cached_property
    def retransformation(self) -> Retransformation | None:
        return Retransformation.of(self.model.formula.response)

    @cached_property
    def with_outliers(self) -> Model | None:
        """The fit that --outliers replaced."""
        return None if self.model.options.outliers is None else self.model.refit(outliers=None)

    def original_rmse(self) -> float:
        """Held-out error in the units of the response's column; NaN where the transform cannot be undone."""
        back, held_out = self.retransformation, self.held_out
        if back is None or held_out is None:
            return np.nan
        if self.model.formula.response.kind == "column":
            return held_out.rmse
        return held_out.original_rmse(self.model, back)
