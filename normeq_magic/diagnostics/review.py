"""What the checks share as they run in turn.

One flaw imitates others: outliers look like curvature, and curvature like unequal variance. So each
check on the residuals removes what it found, and the next sees only what is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.cholesky import Factor
from ..algebra.folds import sampled
from ..algebra.matrix import Matrix
from ..algebra.whitening import Whitening
from ..errors import NormeqError
from ..formula.expressions import parse_option
from ..formula.nodes import Node, Usage, applied
from ..formula.scope import Scope
from ..formula.terms import Formula
from ..model.estimation import Model
from ..sources.base import SourceError
from ..summaries import Array
from .analysis import Analysis
from .finding import Finding, Passed
from .sample import Sample

Results = Iterator[Finding | Passed]
FALSE_ALARMS = 0.002
"""How often each check may be significant on healthy data, all its comparisons together."""
LEAST_SPARE_ROWS = 8
_ENOUGH_ROWS = 4000  # a pattern worth a warning stands 10 standard errors clear in this many
_ENOUGH_ROWS_PER_COLUMN = 20
_NOTHING_NEW = 1e-10  # of a column's sum of squares


@dataclass(frozen=True, eq=False)
class Residuals:
    """Least squares within some rows, so that trial columns can be judged without another pass."""

    sample: Sample
    factor: Factor
    whitening: Whitening
    errors: Array
    leverage: Array
    added: Array  # orthonormal directions taken out of the errors, beyond the model's own

    @classmethod
    def of(cls, sample: Sample, model: Model) -> "Residuals":
        stride = len(sample) // max(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN * model.layout.width)
        if stride > 1 and not model.options.generalised:
            sample = sample[sampled(0, len(sample), stride)]
        every_row, white, nothing = len(sample) == model.rows, sample.white, np.zeros((0, len(sample)))
        # GLS needs each row's neighbours, so in a sample the trial columns are only weighted.
        whitening = model.data.design.whitening if every_row else Whitening()
        if every_row and not model.penalised:
            return cls(sample, model.solution.factor, whitening, sample.errors, sample.leverage, nothing)
        factor = Factor.of(white.gram(), model.kept, most=len(sample))
        leverage = np.minimum(white.quadratic(factor.inverse(white.width + 1)), 1)
        errors = sample.errors - white.times(factor.solve(white.against(sample.errors[None])[0]))
        return cls(sample, factor, whitening, errors, leverage, nothing)

    @property
    def spare(self) -> int:
        return len(self.sample) - len(self.factor.kept) - len(self.added)

    @cached_property
    def free(self) -> Array:
        """The rows whose residual says anything."""
        return np.flatnonzero(self.leverage < 0.99)

    @cached_property
    def standardised(self) -> Array:
        """Of the free rows, with a mean square of 1."""
        scaled = self.errors[self.free] / np.sqrt(1 - self.leverage[self.free])
        return np.asarray(scaled / (np.sqrt(scaled @ scaled / max(len(scaled), 1)) or 1))

    @property
    def left_out(self) -> Array:
        """Each row's error under the fit without it."""
        return np.asarray(self.errors / np.maximum(1 - self.leverage, 1e-6))

    def whitened(self, columns: Array) -> Array:
        """Trial columns as the fit would see them."""
        matrix = Matrix(columns, np.arange(len(columns)), (), len(columns))
        return self.whitening.apply(matrix, self.sample.weights, None).dense

    def unexplained(self, columns: Array) -> Array:
        """What the model leaves of whitened columns, as shares of their own lengths."""
        white = self.sample.white
        new = columns - white.times(self.factor.solve(white.against(columns)))
        if len(self.added):
            new -= new @ self.added.T @ self.added
        new /= np.sqrt(np.maximum(np.einsum("ij,ij->i", columns, columns), 1e-300))[:, None]
        return np.asarray(new)

    def extended(self, new: Array) -> "Residuals":
        """With the `unexplained` parts of some columns added to the model."""
        products = new @ new.T
        factor = Factor.of(products, np.flatnonzero(products.diagonal() > _NOTHING_NEW))
        units = (factor.inverse_lower / factor.norms[factor.kept]) @ new[factor.kept]
        return replace(
            self,
            errors=self.errors - units @ self.errors @ units,
            leverage=self.leverage + np.einsum("ij,ij->j", units, units),
            added=np.vstack([self.added, units]),
        )

    def without(self, ranks: Array) -> "Residuals":
        """Giving a row a column of its own is the same as leaving it out."""
        return self.extended(self.unexplained((ranks[:, None] == self.sample.ranks).astype(float)))


class Review:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.model, self.inference = analysis, analysis.model, analysis.inference
        self.options = self.model.options
        self.findings: list[Finding] = []
        self.passed: list[str] = []
        self.row_numbers: list[int] = []  # design columns, as found by the earlier checks
        self.near_aliases: list[int] = []

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals.of(self.analysis.scan.sample, self.model)

    @property
    def can_judge_residuals(self) -> bool:
        return (
            self.analysis.has_residuals
            and self.inference.df_resid >= LEAST_SPARE_ROWS
            and self.residuals.spare >= LEAST_SPARE_ROWS / 2
        )

    @property
    def binary(self) -> bool:
        return not self.analysis.scan.sums.not_binary and bool(self.analysis.deviations[-1])

    def raised(self, *codes: str) -> bool:
        return any(finding.code in codes for finding in self.findings)

    def is_date(self, node: Node) -> bool:
        kinds = self.model.survey.kinds.items()
        return node.kind == "column" and any(kind == "date" and read.value == node.value for read, kind in kinds)

    def parse(self, text: str, usage: Usage = "number") -> Node | None:
        """An expression for a remedy, read as the user's cell would read it."""
        source = self.model.snapshot
        try:
            return parse_option(text, Scope(source.names, source.index_names, {}), usage)
        except NormeqError:
            return None

    def attempt(self, formula: Formula | None = None, **changes: Any) -> Model | None:
        """The changed fit, or None where the user would be refused."""
        try:
            tried = self.model.refit(formula, **changes)
            Analysis(tried)  # refuses an --expect that names a term no longer there
        except SourceError:  # the data itself has failed, whatever was tried
            raise
        except NormeqError:
            return None
        return tried

    def held_out_rmse(self, tried: Model | None = None) -> float:
        """Of this fit, or of a changed one on the same rows and folds; NaN where there is no such figure."""
        if tried is not None and tried.rows != self.model.rows:
            return np.nan
        validation = self.analysis.held_out if tried is None else self.analysis.held_out_after(tried)
        return np.nan if validation is None else validation.rmse

    @cached_property
    def logged(self) -> "Review | None":
        """The same model for the logarithm of the response, if every row has one."""
        model, sample = self.model, self.analysis.scan.sample
        response, values = model.formula.response, sample.fitted + sample.residuals
        # Over a narrow range the logarithm is a straight line, and changes nothing.
        if response.kind != "column" or self.is_date(response) or not 0 < 1.5 * values.min() < values.max():
            return None
        tried = self.attempt(replace(model.formula, response=applied("log", np.log, response)))
        return None if tried is None or tried.rows != model.rows else Review(Analysis(tried))
