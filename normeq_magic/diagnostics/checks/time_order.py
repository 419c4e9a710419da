"""The order of the rows along which the errors follow one another, if there is one."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...summaries import Array
from ..context import Context
from ..orders import Order, looks_like_time
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Results, Review

_LEAST_RHO = 0.2  # below this, no error is a quarter too small
_LEAST_UNDATED_RHO = 0.3  # rows that only happen to be in some order must show more
DRIFTS_APART = 20  # n·(1 − ρ): residuals of two unrelated walks stay below it 19 times in 20 (Engle and Granger)
_LEAST_WANDERING = 0.7  # in a short series, any ρ would pass such a test


def matters(order: Order, rho: float, pairs: int, tried: int = 1) -> bool:
    model = order.context.model
    by_fitting = -min(model.solution.dimension, 3) / model.rows
    large = abs(rho) > _LEAST_RHO if order.dated else rho > _LEAST_UNDATED_RHO
    return bool(large and abs(rho - by_fitting) * np.sqrt(pairs + 1) > -ndtri(FALSE_ALARMS / 2 / tried))


def strongest_order(review: Review) -> Order | None:
    """The one along which the residuals are most alike, if that matters. A known time comes first."""
    orders = review.analysis.orders
    found = [order for order in orders if matters(order, order.rho, len(order.pairs[0]), len(orders))]
    found = [order for order in found if order.dated or not _sorted_by_response(order)]
    return max(found, key=lambda order: (order.dated, round(abs(order.rho), 6)), default=None)


def has_time(review: Review) -> bool:
    return any(order.dated for order in review.analysis.orders)


def _sorted_by_response(order: Order) -> bool:
    """Neighbours then correlate at the share of the response that the fit leaves, whatever the errors are."""
    sample = order.context.sample
    response = sample.response
    later, earlier = order.pairs
    steps = response[later] - response[earlier]
    if min(np.mean(steps > 1e-9 * response.std()), np.mean(steps < -1e-9 * response.std())) > 0.25:
        return False
    within_groups = abs(np.corrcoef(order.times, response)[0, 1]) < 0.5
    if within_groups or np.mean(np.abs(steps) < 1e-9 * response.std()) > 0.5:
        return True
    by_sorting = order.correlation(sample.residuals - _along(sample.residuals, response))
    return bool(by_sorting < max(_LEAST_UNDATED_RHO, order.rho / 2))


def _along(residuals: Array, response: Array) -> Array:
    powers = np.vander((response - response.mean()) / (response.std() or 1), 4)
    return np.asarray(powers @ np.linalg.lstsq(powers, residuals, rcond=None)[0])


def _sorted_by_predictor(context: Context) -> bool:
    """Neighbours that are alike then show a curve, and not errors that wander."""
    numbers = (each for each in context.columns if each.modelled and each.numbers is not None and each.distinct > 10)
    inputs = context.model.formula.response.inputs
    return any(np.ptp(np.sign(np.diff(each.values))) < 2 for each in numbers if each.name not in inputs)


def wanders(values: Array, steps: Array, limit: float) -> bool:
    """Whether 1 − ρ is below the limit. Taken from the steps between neighbours, it is untouched by the ends."""
    return bool(np.mean(steps**2) < 2 * values.var() * min(limit, 1 - _LEAST_WANDERING))


def still_wander(review: Review, residuals: Residuals) -> bool:
    """Any curve fits a stretch of a random walk. Along a predictor's even grid, smooth errors are only a misfit."""
    rows = review.model.rows
    if residuals.times is None or len(residuals.sample) < rows:
        return False
    on_a_grid = any(each.modelled and looks_like_time(each) == "counter" for each in review.context.columns)
    if on_a_grid and not has_time(review):
        return False
    errors = residuals.errors[np.argsort(residuals.times[residuals.sample.ranks])]
    return wanders(errors, np.diff(errors), DRIFTS_APART / rows)


def check(review: Review) -> Results:
    """Finds nothing itself, but lets the checks on curves and columns allow for errors that wander."""
    order = strongest_order(review)
    if order and (order.dated or order.node or not _sorted_by_predictor(review.context)):
        yield replace(review.residuals, times=order.times)
