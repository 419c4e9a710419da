"""From a request to a solved model. Every estimator is a row transform or a penalty ahead of one solver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.basis import Basis
from ..algebra.cholesky import Factor, minimum_norm
from ..algebra.ridge import RidgePath, ridge_scales
from ..algebra.solver import Problem, Solution, solve
from ..algebra.twofold import Twofold
from ..algebra.whitening import Whitening, estimate_rho, lag_moments
from ..design.blocks import Block
from ..design.layout import Layout, Span
from ..design.request import Request
from ..design.selection import describe
from ..design.survey import Survey, carried_over, take_survey, used_columns
from ..errors import NormeqError
from ..formula.terms import Formula
from ..options import Options
from ..sources.base import Source
from ..sources.memory import InMemory
from ..summaries import Array
from ..threads import single_threaded_blas
from ..wording import code, count, names
from .passes import Data, blas_for, first_pass

_QUICK_WIDTH = 500  # below this, the solver itself finds surplus columns at once


@dataclass(frozen=True, eq=False)
class Model:
    request: Request
    snapshot: Source  # the columns as they were given, for trying other fits
    data: Data  # in the solution's working columns
    solution: Solution
    gram: Array  # of the whitened, shifted columns
    log_determinant: float  # of the errors' covariance, without its scale
    ridge: float | None

    @property
    def layout(self) -> Layout:
        return self.data.design.layout

    @property
    def survey(self) -> Survey:
        return self.data.design.survey

    @property
    def formula(self) -> Formula:
        return self.layout.formula

    @property
    def options(self) -> Options:
        return self.request.options

    @property
    def rows(self) -> int:
        return self.data.rows

    @property
    def penalised(self) -> bool:
        return bool(self.ridge)

    @property
    def rho(self) -> float | None:
        return self.data.design.whitening.rho

    @property
    def kept(self) -> Array:
        return self.solution.factor.kept

    @cached_property
    def reported(self) -> Array:
        """The columns that have a coefficient."""
        solution = self.solution
        return (
            np.union1d(self.kept, [*solution.aliased, *solution.empty]).astype(int) if self.options.pinv else self.kept
        )

    @cached_property
    def null_relations(self) -> Array:
        """For each aliased column, weights on the user's columns that give zero."""
        return self.solution.basis.unshifted(self.solution.relations)

    def to_reported(self, coefficients: Array) -> Array:
        """Coefficients on the user's columns (last axis), as the chosen one of the equivalent solutions."""
        if self.options.pinv:
            coefficients = minimum_norm(coefficients, self.kept, self.solution.aliased, self.null_relations)
        return coefficients.take(self.reported, axis=-1)

    @cached_property
    def coefficients(self) -> Array:
        return self.to_reported(self.solution.coefficients)

    @property
    def names(self) -> list[str]:
        return [self.layout.names[column] for column in self.reported.tolist()]

    @cached_property
    def response_weights(self) -> Array:
        """The working columns times these are the shifted response."""
        return self.solution.basis.from_shifted(np.eye(1, self.layout.width, self.layout.width - 1)[0])

    def changed(self, formula: Formula | None = None, **changes: Any) -> Request:
        """The request with this change. The other models of a comparison stay where they may decide the rows."""
        shared = any(reason.kind in ("lacks", "outlier") for reason in self.data.totals.left_out)
        request = self.request if shared else replace(self.request, formulas=(self.formula,))
        return request.changed(self.formula, formula or self.formula, **changes)

    @property
    def cell(self) -> str:
        return self.changed().cell()

    def refit(self, formula: Formula | None = None, **changes: Any) -> "Model":
        """What the user would get from this change, on the same data."""
        request, formula = self.changed(formula, **changes), formula or self.formula
        if changes.keys() <= {"ridge"} and (survey := carried_over(self.survey, self.request, request)):
            model = _fit(request, self.snapshot, self.data.source, survey, Layout(formula, survey.levels))
            if model.rows == self.rows:
                return model
        return estimate(self.snapshot, request, [formula])[0]


def estimate(source: Source, request: Request, only: Sequence[Formula] = ()) -> list[Model]:
    """A model for each of the request's formulas, or only for some of them."""
    snapshot = source.select(source.stored(node.value for node in used_columns(request)))
    if request.options.error_cov is not None and not isinstance(snapshot, InMemory):
        raise NormeqError(
            "--error-cov ties every row to every other, so it cannot work on data that is read in parts.",
            "Load the data into memory, or use --ar1, --cov HAC or --cluster.",
        )
    with single_threaded_blas():
        typed, survey = take_survey(snapshot, request)
    layouts = [Layout(formula, survey.levels) for formula in only or request.formulas]
    return [_fit(request, snapshot, typed, survey, layout) for layout in layouts]


def _fit(request: Request, snapshot: Source, source: Source, survey: Survey, layout: Layout) -> Model:
    options = request.options
    with blas_for(layout.width):
        data = first_pass(source, survey, layout)
        gram, log_determinant = data.gram, -data.totals.log_weights
        if not (options.ridge or options.pinv) and _plainly_surplus(data):
            raise _surplus_error(data)
        if options.generalised:
            data = data.using(whitening=_whitening(data, options))
            gram, log_determinant = data.fold(_whitened_totals)
        ridge, penalty = _ridge(data, gram, options)
        solution = _solve(data, gram, penalty)
    if solution.surplus and not options.pinv:
        raise _surplus_error(data)
    return Model(request, snapshot, data.using(basis=solution.basis), solution, gram, float(log_determinant), ridge)


def _row_labels(data: Data, share: float) -> list[Span]:
    """The factors with a level for at least this share of the rows."""
    spans = (span for span in data.design.layout.spans if len(span.term) == 1)
    return [span for span in spans if len(span.codings[0].levels or ()) >= max(share * data.rows, 3)]


def _plainly_surplus(data: Data) -> bool:
    """Whether the columns outrun the rows, where that shows without factoring all of them."""
    layout, rows = data.design.layout, data.rows
    if layout.width < _QUICK_WIDTH:
        return False
    if len(layout.spans) > 1 and _row_labels(data, 1):
        return True
    first = np.arange(not layout.formula.intercept, 2 * rows)
    varying_later = data.gram.diagonal()[2 * rows : -1].any()
    return bool(varying_later and len(Factor.of(data.gram, first, most=rows).kept) == rows)


def _surplus_error(data: Data) -> NormeqError:
    layout, left_out = data.design.layout, describe(data.totals.left_out)
    hint = "Add --ridge for predictions, or --pinv for the shortest solution; or use fewer terms."
    if labels := _row_labels(data, 0.5):
        without = code(". - " + " - ".join(span.term[0].text for span in labels))
        share = f"{names(span.label for span in labels)} {'makes' if len(labels) == 1 else 'make'}"
        hint = (
            f"{share} {sum(span.size for span in labels):,} of them. Leave out what only labels the rows, "
            f"as in {without}; or add --ridge or --pinv."
        )
    return NormeqError(
        f"The model has {count(layout.column_count, 'column')} but only "
        f"{count(data.rows, 'row')}{f' ({left_out})' if left_out else ''}, so many solutions fit the data exactly.",
        hint,
    )


def _whitened_totals(block: Block) -> tuple[Array, float]:
    matrix, weights, steps = block.extended
    return block.white.gram(), block.whitening.log_variances(len(matrix), weights, steps)[block.lead :].sum()


def _solve(data: Data, gram: Array, penalty: Array | None = None) -> Solution:
    design, mixed = data.design, data.design.whitening.mixes_rows

    def measure(basis: Basis) -> tuple[Array, Twofold | None]:
        def products(block: Block) -> tuple[Array, Twofold | None]:
            white = block.white
            return white.against(np.array([white.column(number) for number in basis.replaced])), block.gradient

        return data.using(basis=basis).fold(products, gradient=not mixed and penalty is None)  # type: ignore[no-any-return]

    least_weight = 0.0 if mixed else data.totals.weights.least if data.totals.weights else 1.0
    layout = design.layout
    problem = Problem(
        gram,
        design.basis.shift,
        data.rows,
        layout.formula.intercept,
        layout.provenance(),
        least_weight,
        measure,
        penalty,
    )
    try:
        return solve(problem)
    except ArithmeticError as error:
        raise NormeqError(
            f"No reliable solution exists: {error}.", "Use poly(x, k) for high powers, or fewer terms."
        ) from None


def _ridge(data: Data, gram: Array, options: Options) -> tuple[float | None, Array | None]:
    if not options.ridge:
        return None if options.ridge is None else 0.0, None
    intercept = data.design.layout.formula.intercept
    scales = ridge_scales(data.gram, intercept)
    ridge = (
        RidgePath.of(gram, scales, data.rows, intercept).best_penalty() if options.ridge == "auto" else options.ridge
    )
    return ridge, ridge * scales**2


def _whitening(data: Data, options: Options) -> Whitening:
    if options.error_cov is not None:
        return Whitening(covariance_root=_covariance_root(data, options.error_cov))
    if options.ar1 != "auto":
        return Whitening(options.ar1)
    ordinary = _solve(data, data.gram)
    if ordinary.perfect:
        raise NormeqError(
            "The fit leaves no residuals to estimate ρ from.", "Give it, as in --ar1 0.5, or leave it out."
        )

    def moments(block: Block) -> Array:
        return lag_moments(block.extended_white, block.extended.steps, block.lead)

    return Whitening(estimate_rho(data.using(basis=ordinary.basis).fold(moments, lead=1), ordinary.factor.kept))


def _covariance_root(data: Data, covariance: Array) -> Array:
    source = data.source
    assert isinstance(source, InMemory)
    used = data.design.sift(source.table, trusting=False).positions
    used = used if source.order is None else source.order[used]
    if len(covariance) == data.rows:
        used = np.argsort(np.argsort(used))
    elif len(covariance) != source.row_count:
        size = f"{len(covariance):,} × {len(covariance):,}"
        raise NormeqError(
            f"--error-cov is {size}, but the data has {count(len(source.table), 'row')}"
            + (f", of which {data.rows:,} are used." if data.rows != source.row_count else "."),
            "Give one row and column for each row of the data, in its order.",
        )
    try:
        return np.linalg.cholesky(covariance[np.ix_(used, used)])
    except np.linalg.LinAlgError:
        raise NormeqError("--error-cov is not positive definite, so it is no covariance of errors.") from None
