"""Least squares, with each aliased column dropped."""

import numpy as np

from ..algebra.cholesky import Cholesky
from ..algebra.ridge import ridge_scales
from ..algebra.solution import Solution
from ..design.folding import Folds
from ..design.layout import Span
from ..design.passes import Data
from ..design.selection import describe
from ..errors import NormeqError, UntidyTableError
from ..options import Options
from ..summaries import Array
from ..wording import code, count, names
from .base import Estimate, Estimator

_QUICK_WIDTH = 500  # below this, the solver itself finds surplus columns at once


class LeastSquares(Estimator):
    name = "least squares"

    @classmethod
    def asked_for(cls, options: Options) -> Estimator | None:
        return cls()

    def fit(self, data: Data) -> Estimate:
        if _plainly_surplus(data):
            raise _surplus_error(data)
        estimate = Estimate(self, *data.solved())
        if estimate.solution.surplus:
            raise _surplus_error(data)
        return estimate

    def fit_moments(self, training: Folds, whole: Solution, intercept: bool) -> Array:
        """Where these rows leave the fit open, no column is favoured for its place: it is ridge's limit."""
        total = training.total
        return total.white.least_squares(np.union1d(whole.kept, whole.aliased), ridge_scales(total.weighted, intercept))


def _row_labels(data: Data, share: float) -> list[Span]:
    """The factors with a level for at least this share of the rows."""
    spans = (span for span in data.design.layout.spans if len(span.term) == 1)
    return [span for span in spans if len(span.codings[0].levels or ()) >= max(share * data.rows, 3)]


def _plainly_surplus(data: Data) -> bool:
    """Whether the columns outrun the rows, where that shows without factoring all of them."""
    layout = data.design.layout
    if layout.width < _QUICK_WIDTH:
        return False
    if len(layout.spans) > 1 and _row_labels(data, 1):
        return True
    first = np.arange(not layout.formula.intercept, 2 * data.rows)
    varying_later = data.moments.deviations[2 * data.rows : -1].any()
    return bool(varying_later and len(Cholesky.of(data.moments.products, first, most=data.rows).kept) == data.rows)


def _surplus_error(data: Data) -> NormeqError:
    left_out = describe(data.left_out)
    hint = "Add --ridge for predictions, or --pinv for the shortest solution; or use fewer terms."
    effects = " and its absorbed effects," * bool(data.design.absorption)
    if effects:
        hint = "Use fewer terms, or absorb fewer groupings."
    elif labels := _row_labels(data, 0.5):
        without = code(". - " + " - ".join(span.term[0].text for span in labels))
        share = f"{names(span.label for span in labels)} {'makes' if len(labels) == 1 else 'make'}"
        hint = (
            f"{share} {sum(span.size for span in labels):,} of them. Leave out what only labels the rows, "
            f"as in {without}; or add --ridge or --pinv."
        )
    return UntidyTableError(
        f"The model has {count(data.design.layout.column_count, 'column')}{effects} but only "
        f"{count(data.rows, 'row')}{f' ({left_out})' if left_out else ''}, so many solutions fit the data exactly.",
        hint,
    )
