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
    model, factor = review.model, review.model.solution.factor
    if model.penalised or review.inference.df_resid < 3:
        return
    sizes, limits = factor.norms[model.kept] / np.sqrt(model.gram[0, 0]), _NEAR * review.analysis.deviations[model.kept]
    # The others explain at least what the earlier ones do, and with many levels that is far cheaper to know.
    if not (sizes / np.sqrt(factor.inverse_diagonal) < limits).any():
        return
    leftovers = factor.lower.diagonal() * sizes  # in each row, after the regression on the earlier columns
    noise_of = functools.cache(functools.partial(_rounding_noise, review))
    equations: list[str] = []
    to_drop: list[int] = []
    for position in np.flatnonzero(leftovers < limits):
        column, leftover = int(model.kept[position]), leftovers[position]
        if _stored(review, column) is None:
            continue
        relation = model.solution.basis.to_shifted(factor.leftovers(model.kept == column))[0]
        others = members(model, column, relation, 3 * leftover)
        noises = [relation[c] * noise_of(c) for c in (column, *others)]
        if leftover <= _SLACK * np.linalg.norm(noises):
            review.near_aliases.append(column)
            to_drop.append(next((c for c in others if c in review.row_numbers and c not in to_drop), column))
            equations.append(equation(model, column, relation, 3 * leftover))
    if not equations:
        return
    listed = names(model.layout.names[column] for column in review.near_aliases)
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
    model = review.model
    tried = review.attempt(model.formula.without([model.layout.span_of[c].term for c in columns]))
    if tried is None:
        return ()
    after = dict(zip(tried.names, tried.coefficients, strict=True))
    moves = [
        (abs(after[name] - before) * spread, f"{code(name)} {goes(before, after[name])}")
        for name, before, spread in zip(
            model.names, model.coefficients, review.analysis.deviations[model.reported], strict=True
        )
        if name in after
    ]
    listed = names(model.layout.names[column] for column in columns)
    return (Remedy(f"Without {listed}, {max(moves, default=(0, 'nothing is lost'))[1]}.", tried.cell),)
