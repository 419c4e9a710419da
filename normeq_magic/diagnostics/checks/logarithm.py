"""The remedy that several findings share: fit the logarithm of the response."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...formula.nodes import applied
from ...wording import code, contrasted
from ..analysis import Analysis
from ..finding import Remedy
from ..review import Review, remedy


def logged_response(
    review: Review, better_than: float | None = None, mends: Callable[[Review], str | None] = lambda _: ""
) -> tuple[Remedy, ...]:
    """Offered if it keeps every row, predicts well enough, and `mends` can say how it helps."""
    model, sample, before = review.model, review.analysis.scan.sample, review.analysis.held_out
    response = model.formula.response
    offered = any(f"log({response.text}) ~" in r.cell for finding in review.findings for r in finding.remedies)
    if offered or before is None or response.kind != "column" or (sample.fitted + sample.residuals).min() <= 0:
        return ()
    logged = applied("log", np.log, response)
    tried = review.attempt(replace(model.formula, response=logged))
    if tried is None or tried.rows != model.rows:
        return ()
    analysis = Analysis(tried)
    effect = mends(Review(analysis)) if analysis.has_residuals else None
    if effect is None or not (after := analysis.original_rmse()) < (better_than or 1.1 * before.rmse):
        return ()
    change = f"held-out RMSE in {code(response.label)} goes {contrasted(before.rmse, after)}"
    return (remedy(f"With {code(logged.text)}, {effect}{' and ' * bool(effect)}{change}.", tried),)
