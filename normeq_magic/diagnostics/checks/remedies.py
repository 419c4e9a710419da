"""The remedies that several findings share."""

from ...wording import code, goes
from ..analysis import Analysis
from ..finding import Remedy
from ..review import Review

_RIDGE_GAIN = 0.03  # of the held-out error: less is not worth the loss of standard errors
_LOG_COST = 0.1  # of the held-out error: what honest intervals are worth


def held_out_change(before: Analysis, after: Analysis) -> str:
    return f"held-out {before.rmse_name} {goes(before.held_out_rmse, after.held_out_rmse)}"


def logged_response(review: Review, benefit: str = "", better_than: float | None = None) -> tuple[Remedy, ...]:
    """Offered if it predicts well enough in the response's own units."""
    base = review.trials.base
    logged = review.trials.logged
    if logged is None or not logged.original_rmse < (better_than or (1 + _LOG_COST) * base.held_out_rmse):
        return ()
    units = code(base.model.formula.response.label)
    change = f"held-out {base.rmse_name} in {units} {goes(base.held_out_rmse, logged.original_rmse)}"
    outcome = f"With {code(logged.model.formula.response.text)}, {benefit and benefit + ', and '}{change}."
    return (review.trials.remedy(outcome, logged.cell),)


def ridge(review: Review) -> tuple[Remedy, ...]:
    """Offered if it predicts better."""
    tried = review.trials.on_same_rows(ridge="auto")
    if tried is None or not tried.held_out_rmse < (1 - _RIDGE_GAIN) * review.trials.base.held_out_rmse:
        return ()
    return (review.trials.remedy(f"With {code('--ridge')}, {held_out_change(review.trials.base, tried)}.", tried.cell),)
