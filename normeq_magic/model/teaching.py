"""The normal equation and gradient descent in the textbook's own terms."""

from typing import NamedTuple

import numpy as np

from ..algebra.basis import Basis
from ..algebra.descent import Trajectory, descend
from ..algebra.ridge import ridge_scales
from ..errors import NormeqError
from ..sources.table import Table
from ..summaries import Array
from .estimation import Model

SHOWN_ROWS = 6


class Derivation(NamedTuple):
    """Over the kept columns, in original units."""

    head: Array  # the first rows of [X, y]
    labels: list[str]
    xtx: Array
    xty: Array
    cholesky: Array
    inverse: Array
    forward: Array  # z, from L·z = Xᵀy
    theta: Array


def derive(model: Model) -> Derivation:
    solution, kept, unit = model.solution, model.kept, np.eye(model.layout.width)
    plain, factor, basis = Basis(solution.basis.shift), solution.factor, solution.basis
    moments = plain.from_original(unit) @ model.gram @ plain.from_original(unit).T
    # The change of basis is unit lower triangular, so it carries the solver's factor to the textbook's.
    lower = basis.from_original(unit[kept])[:, kept] @ (factor.lower * factor.norms[kept, None])
    inverse = basis.to_original(basis.to_original(solution.inverse[:-1, :-1]).T)[np.ix_(kept, kept)]
    design, theta = model.data.design, solution.coefficients[kept]

    def first_rows(_: int, part: Table) -> list[tuple[Array, list[str]]]:
        rows = design.sift(part, trusting=False)
        rows = rows.narrowed(np.arange(min(len(rows), SHOWN_ROWS)))
        return (
            [(design.layout.matrix(rows, 0 * plain.shift).to_array().T, list(map(str, rows.labels)))]
            if len(rows)
            else []
        )

    heads = model.data.source.fold(first_rows)[:SHOWN_ROWS]
    head = np.vstack([rows for rows, _ in heads])[:SHOWN_ROWS, [*kept, -1]]
    labels = [label for _, some in heads for label in some][:SHOWN_ROWS]
    return Derivation(
        head, labels, moments[np.ix_(kept, kept)], moments[kept, -1], lower, inverse, lower.T @ theta, theta
    )


def run_descent(model: Model, rate: float | None, epochs: int) -> tuple[Trajectory, Array]:
    """The path on standardised columns and response, and where it ends in original units."""
    if rate is not None and not (isinstance(rate, int | float | np.number) and 0 < rate < np.inf):
        raise NormeqError(f"rate takes a number above 0, not {rate!r}.")
    if not isinstance(epochs, int | np.integer) or not 1 <= epochs <= 10_000_000:
        raise NormeqError(f"epochs takes a whole number from 1 to 10,000,000, not {epochs!r}.")
    if not len(model.kept):
        raise NormeqError("The model has no coefficients to descend on.")
    gram, weight, used = model.data.gram, model.data.gram[0, 0], np.append(model.kept, model.layout.width - 1)
    means = gram[0] / weight * (np.arange(len(gram)) > 0) * model.formula.intercept
    spreads = np.sqrt(np.maximum(gram.diagonal() / weight - means**2, 0))
    spreads[spreads == 0] = 1
    # Each row of `standard` is one standardised column, as weights on the shifted ones.
    standard = (np.eye(len(gram)) - np.outer(means, np.eye(1, len(gram))))[used] / spreads[used, None]
    moments = standard @ model.gram @ standard.T / weight
    penalties = (model.ridge or 0) * (ridge_scales(gram, model.formula.intercept) / spreads)[model.kept] ** 2 / weight
    centres = (model.solution.basis.shift + means)[used]
    exact = model.solution.coefficients[model.kept] * spreads[model.kept]
    if model.formula.intercept:
        exact[0] += model.solution.coefficients[model.kept] @ centres[:-1] - centres[-1]
    exact /= spreads[-1]
    least = (model.solution.rss / weight / spreads[-1] ** 2 + penalties @ exact**2) / 2
    trajectory = descend(moments[:-1, :-1] + np.diag(penalties), exact, least, rate, int(epochs))
    params = trajectory.theta * spreads[-1] / spreads[model.kept]
    if model.formula.intercept:
        params[0] += centres[-1] - params @ centres[:-1]
    return trajectory, params
