"""The normal equation and gradient descent in the textbook's own terms."""

from typing import Any, NamedTuple

import numpy as np

from ..algebra.descent import Trajectory, descend
from ..design.passes import Data
from ..errors import NormeqError
from ..sources.raw_rows import RawRows
from ..summaries import Array
from .fitted import Model

SHOWN_ROWS = 6
EPOCHS = 10_000
_ROUNDING = 1e-14  # of the size that an entry could have, given its columns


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


def _require_plain_columns(model: Model) -> None:
    if cause := model.obstacle("unaltered columns") or model.obstacle("normal equation"):
        raise NormeqError(f"The steps and the descent show plain least squares, and this fit has {cause}.")


def _without_noise(values: Array, sizes: Array) -> Array:
    """Orthogonal columns give zeros, which rounding would hide."""
    return np.where(np.abs(values) <= _ROUNDING * sizes, 0.0, values)


def resolved(coefficients: Array, model: Model) -> Array:
    """Zero for each kept coefficient that the rounding of the response could account for."""
    reach = np.linalg.norm(model.solution.roots()[1], axis=0) * np.sqrt(model.white.about(0)[-1, -1])
    return _without_noise(coefficients, reach)


def derive(model: Model, data: Data) -> Derivation:
    _require_plain_columns(model)
    kept = model.kept
    design = model.design

    def first_rows(_: int, part: RawRows) -> list[tuple[Array, str]]:
        rows = design.sift(part)
        rows = rows.narrowed(np.arange(min(len(rows), SHOWN_ROWS)))
        matrix: Any = design.layout.matrix(rows, np.zeros(design.layout.width)).to_array().T if len(rows) else []
        return list(zip(matrix, map(str, rows.labels), strict=True))

    head, labels = zip(*data.source.fold(first_rows)[:SHOWN_ROWS], strict=True)
    products = model.white.about(0)
    norms = np.sqrt(products.diagonal())
    products = _without_noise(products, np.outer(norms, norms))[kept]
    root, inverse_root = model.solution.roots()
    inverse_norms = np.linalg.norm(inverse_root, axis=0)
    theta = resolved(model.solution.coefficients[kept], model)
    return Derivation(
        head=_without_noise(np.array(head), np.abs(head).max(axis=0))[:, [*kept, -1]],
        labels=list(labels),
        xtx=products[:, kept],
        xty=products[:, -1],
        cholesky=_without_noise(root, norms[kept, None] * np.tri(len(kept), k=-1)),
        inverse=_without_noise(inverse_root.T @ inverse_root, np.outer(inverse_norms, inverse_norms)),
        forward=_without_noise(root.T @ theta, norms[-1]),
        theta=theta,
    )


def run_descent(model: Model, rate: float | None, epochs: int) -> tuple[Trajectory, Array]:
    """The path on standardised columns and response, and where it ends in original units."""
    _require_plain_columns(model)
    if rate is not None and not (isinstance(rate, int | float | np.number) and 0 < rate < np.inf):
        raise NormeqError(f"rate takes a number above 0, not {rate!r}.")
    if not isinstance(epochs, int | np.integer) or not 1 <= epochs <= 10_000_000:
        raise NormeqError(f"epochs takes a whole number from 1 to 10,000,000, not {epochs!r}.")
    if not len(model.kept):
        raise NormeqError("The model has no coefficients to descend on.")
    kept = model.kept
    solution = model.solution
    centres = model.moments.means * (np.arange(model.layout.width) > 0) * model.formula.intercept
    spreads = np.where(model.variation > 0, model.variation, 1)
    standardised = model.white.about(centres) / np.outer(spreads, spreads)
    products = standardised[np.ix_(kept, kept)]
    penalties = np.zeros(len(kept)) if solution.penalty is None else (solution.penalty / spreads**2)[kept]
    exact = solution.coefficients[kept] * spreads[kept]
    exact[0] += solution.coefficients[kept] @ centres[kept] - centres[-1]
    exact /= spreads[-1]
    weight = model.moments.weight
    least = (solution.rss / spreads[-1] ** 2 + penalties @ exact**2) / weight / 2
    trajectory = descend((products + np.diag(penalties)) / weight, exact, least, rate, int(epochs))
    params = trajectory.theta * spreads[-1] / spreads[kept]
    params[0] += centres[-1] - params @ centres[kept]
    return trajectory, resolved(params, model)
