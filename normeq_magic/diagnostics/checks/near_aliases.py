"""Columns that differ from a combination of others only by the rounding of the stored values."""

import functools

import numpy as np

from ...summaries import Array
from ...wording import code, goes, listing, names
from ..finding import Finding, Remedy
from ..review import Results, Review
from .equations import equation, members

_NEAR = 1e-3  # of the column's SD
_SLACK = 1.5  # times the rounding noise
_DECIMALS = range(-6, 12)
_ROWS_READ = 2000


def check(review: Review) -> Results:
    model = review.model
    cholesky = model.solution.cholesky
    if model.solution.df_resid < 3:
        return
    sizes = cholesky.norms[model.kept] / np.sqrt(model.white.weight)
    limits = _NEAR * model.moments.deviations[model.kept]
    # The others explain at least what the earlier ones do, and with many levels that is far cheaper to know.
    if not (sizes / np.sqrt(cholesky.inverse_diagonal) < limits).any():
        return
    leftovers = cholesky.pivots * sizes  # in each row, after the regression on the earlier columns
    noise_of = functools.cache(functools.partial(_rounding_noise, review))
    equations: list[str] = []
    found: list[int] = []
    to_drop: list[int] = []
    row_numbers = review.columns_in("row-number")
    for position in np.flatnonzero(leftovers < limits):
        column = int(model.kept[position])
        leftover = leftovers[position]
        if _stored(review, column) is None:
            continue
        relation = model.solution.to_original(cholesky.leftovers(model.kept == column))[0]
        others = members(model, column, relation, 3 * leftover)
        noises = [relation[c] * noise_of(c) for c in (column, *others)]
        if leftover <= _SLACK * np.linalg.norm(noises):
            found.append(column)
            to_drop.append(next((c for c in others if c in row_numbers and c not in to_drop), column))
            equations.append(equation(model, column, relation, 3 * leftover))
    if not equations:
        return
    listed = names(model.layout.names[column] for column in found)
    yield Finding(
        "near-alias",
        "warning",
        f"{listed} {'repeats' if len(equations) == 1 else 'repeat'} other columns, up to rounding",
        f"{listing(equations, 4)}. Only the rounding of the stored values tells their effects apart, "
        "so their coefficients are noise.",
        remedies=_without(review, to_drop),
        affects=("coefficients",),
        cause="redundant columns",
        consequence=8.0,
        columns=tuple(found),
    )


def _stored(review: Review, column: int) -> Array | None:
    """Some values of a design column that is a column of the data as it stands."""
    span = review.model.layout.span_of.get(column)
    if span is None or not span.is_column:
        return None
    variables = review.analysis.scan.sample.variables.items()
    return next((values[:_ROWS_READ] for node, values in variables if node.text == span.term[0].text), None)


def _rounding_noise(review: Review, column: int) -> float:
    """The SD of the error made in storing a column to its number of decimals, or as float32."""
    if (values := _stored(review, column)) is None:
        return 0.0
    single = values.astype(np.float32)
    step = float(np.sqrt(np.mean(np.spacing(single).astype(float) ** 2))) if (single == values).all() else 0.0
    for decimals in _DECIMALS:
        scaled = values * 10.0**decimals
        tolerance = 1e-15 * np.abs(scaled).max()
        if tolerance < 1e-3 and np.abs(scaled - scaled.round()).max() <= tolerance:
            step = max(step, 10.0**-decimals)
            break
    return float(step / np.sqrt(12))


def _without(review: Review, columns: list[int]) -> tuple[Remedy, ...]:
    spans = [review.model.layout.span_of[column] for column in columns]
    tried = review.trials.attempt(review.model.formula.without([span.term for span in spans]))
    if tried is None:
        return ()
    model = review.trials.base.model
    after = tried.estimates
    moves = [
        (abs(after[name] - before) * spread, f"{code(name)} {goes(before, after[name])}")
        for name, before, spread in zip(
            model.names, model.coefficients, model.moments.deviations[model.reported], strict=True
        )
        if name in after
    ]
    outcome = f"Without {names(span.label for span in spans)}, {max(moves, default=(0, 'nothing is lost'))[1]}."
    return (review.trials.remedy(outcome, tried),)
