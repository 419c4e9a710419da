"""The remedies that several findings share."""

import numpy as np

from ...formula.terms import term_label
from ...wording import code, goes, names, r_squared
from ..analysis import Analysis
from ..finding import Remedy
from ..review import Review

_MOST_TUNED = 300  # columns: choosing λ inside each fold takes 30 eigendecompositions
_RIDGE_GAIN = 0.03  # of the held-out error: less is not worth the loss of standard errors
NO_WORSE = 1.02  # times the held-out error: within what another choice of folds gives


def held_out_change(before: Analysis, after: Analysis) -> str:
    return f"held-out {before.rmse_name} {goes(before.held_out_rmse, after.held_out_rmse)}"


def r_squared_change(base: Analysis, tried: Analysis) -> str:
    before, after = (r_squared(fit.inference.rsquared) for fit in (base, tried))
    return f"R² stays at {after}" if before == after else f"R² goes from {before} to {after}"


def error_change(base: Analysis, tried: Analysis, name: str) -> str:
    """What becomes of a coefficient's standard error; empty unless both fits have it."""
    if name not in base.estimates or name not in tried.estimates:
        return ""
    return goes(*(fit.by_name(fit.inference.errors)[name] for fit in (base, tried)))


def shared_slopes(base: Analysis, tried: Analysis) -> list[str]:
    return [name for name in base.estimates if name in tried.estimates and name != "Intercept"]


def reverses_a_sign(base: Analysis, tried: Analysis) -> bool:
    """A fix that does so by dropping a term would only be undone by the next report's."""
    before, after = (fit.by_name(fit.model.coefficients / fit.yardsticks) for fit in (base, tried))
    return any(abs(after[name]) > 2 and before[name] * np.sign(after[name]) < -2 for name in shared_slopes(base, tried))


def logged_response(review: Review, benefit: str = "", logged: Analysis | None = None) -> tuple[Remedy, ...]:
    """Offered if it predicts no worse in the response's own units."""
    base = review.trials.base
    logged = logged or review.trials.logged
    if logged is None or not logged.original_rmse < NO_WORSE * base.held_out_rmse:
        return ()
    formula = logged.model.formula
    changes = [
        formula.response.text,
        *(term_label(term) for term in formula.terms if term not in base.model.formula.terms),
    ]
    units = code(base.model.formula.response.label)
    change = f"held-out {base.rmse_name} in {units} {goes(base.held_out_rmse, logged.original_rmse)}"
    return (review.trials.remedy(f"With {names(changes)}, {benefit and benefit + ', and '}{change}.", logged),)


def ridge(review: Review) -> tuple[Remedy, ...]:
    """Offered if it predicts better. A wide model gets the λ that suits slopes of one size, without a search."""
    model = review.model
    penalty: float | str = "auto"
    if model.layout.width > _MOST_TUNED:
        share = np.clip(np.nan_to_num(review.inference.rsquared_adj), 0.01, 0.99)
        penalty = float(f"{model.moments.weight / model.rows * len(model.slopes) * (1 - share) / share:.1g}")
    tried = review.trials.on_same_rows(ridge=penalty)
    if tried is None or not tried.held_out_rmse < (1 - _RIDGE_GAIN) * review.trials.base.held_out_rmse:
        return ()
    return (review.trials.remedy(f"With {code('--ridge')}, {held_out_change(review.trials.base, tried)}.", tried),)
