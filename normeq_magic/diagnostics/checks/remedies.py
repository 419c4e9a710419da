"""The remedies that several findings share."""

from ...wording import code, goes
from ..finding import Remedy
from ..review import Review

_RIDGE_GAIN = 0.03  # of the held-out error
_LOG_COST = 0.1


def logged_response(review: Review, benefit: str = "", better_than: float | None = None) -> tuple[Remedy, ...]:
    """Offered if it predicts well enough in the response's own units."""
    if review.logged is None:
        return ()
    before, after = review.held_out_rmse(), review.logged.analysis.original_rmse()
    if not after < (better_than or (1 + _LOG_COST) * before):
        return ()
    tried, benefit = review.logged.model, f"{benefit}, and " if benefit else ""
    change = f"held-out RMSE in {code(review.model.formula.response.label)} {goes(before, after)}"
    return (Remedy(f"With {code(tried.formula.response.text)}, {benefit}{change}.", tried.cell),)


def ridge(review: Review) -> tuple[Remedy, ...]:
    """Offered if it predicts better."""
    tried = None if review.options.ridge == "auto" else review.attempt(ridge="auto")
    if tried is None:
        return ()
    before, after = review.held_out_rmse(), review.held_out_rmse(tried)
    if not after < (1 - _RIDGE_GAIN) * before:
        return ()
    return (Remedy(f"With {code('--ridge')}, held-out RMSE {goes(before, after)}.", tried.cell),)
