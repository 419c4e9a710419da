"""How far the columns are from independent: variance inflation, spectrum and correlated pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..algebra.cholesky import submatrix
from ..algebra.moments import Moments
from ..algebra.thin import Thin, are_few
from ..design.layout import Span
from ..model.fitted import Model
from ..summaries import Array
from .sample import largest

MOST_SPECTRUM_COLUMNS = 1500


def generalised_vifs(moments: Moments, inverse: Array, kept: Array, spans: Sequence[Span]) -> list[tuple[float, int]]:
    """Fox and Monette's det(C_tt)·det(C⁻¹_tt) for each term, with its number of columns. One column gives the VIF.

    All the other columns together have the same value, so a long factor is measured by those.
    """
    present = np.zeros(len(moments.products), bool)
    present[kept] = True
    simple = moments.weight * moments.deviations**2 * inverse.diagonal()[: len(present)]
    found = []
    for span in spans:
        columns = span.columns[present[span.start : span.start + span.size]]
        if len(columns) < 2:
            found.append((max(float(simple[columns[0]]), 1.0) if len(columns) else np.nan, len(columns)))
            continue
        fewer = min(columns, np.setdiff1d(kept[kept > 0], columns), key=len)
        logarithm = sum(
            np.linalg.slogdet(own)[1] for own in (moments.centred(fewer)[:, fewer], submatrix(inverse, fewer))
        )
        found.append((float(np.exp(np.clip(logarithm, 0, 700))), len(columns)))
    return found


def vifs(model: Model) -> list[tuple[float, int]]:
    """Centred, for every term."""
    if are_few(model.rows, model.layout.breadth, 2):  # every column is a combination of the others
        return [(np.nan, span.size) for span in model.layout.spans]
    if model.formula.intercept and model.solution.penalty is None:
        return generalised_vifs(model.white, model.solution.centred_inverse(), model.kept, model.layout.spans)
    cholesky = model.white.about_means(model.kept)
    inverse = cholesky.inverse(model.layout.width)
    return generalised_vifs(model.white, inverse, cholesky.kept, model.layout.spans)


class Spectrum(NamedTuple):
    singular_values: Array  # of the centred columns at unit length, largest first
    raw_condition: float  # of XᵀX as typed
    scaled_condition: float
    effective_dimension: float  # the exponential of the eigenvalues' entropy


def spectrum(model: Model) -> Spectrum | None:
    """From triangular roots, which stay accurate where the cross-products' own eigenvalues do not."""
    solution = model.solution
    kept = model.kept
    slopes = kept > 0
    if not slopes.any() or len(kept) > MOST_SPECTRUM_COLUMNS or isinstance(solution.gram, Thin):
        return None
    raw, raw_inverse = solution.roots()
    scaled = raw[slopes][:, slopes]
    lengths = np.linalg.norm(scaled, axis=1)
    scaled = scaled / lengths[:, None]
    scaled_inverse = raw_inverse[slopes][:, slopes] * lengths
    values = np.maximum(np.linalg.eigvalsh(scaled @ scaled.T)[::-1], 0)
    inverses = np.linalg.eigvalsh(scaled_inverse @ scaled_inverse.T)
    values = np.where(values > 1e-8, values, 1 / np.maximum(inverses, 1e-300))
    shares = values / values.sum()
    condition = _largest_eigenvalue(raw) * _largest_eigenvalue(raw_inverse)
    return Spectrum(np.sqrt(values), condition, values[0] / values[-1], float(np.exp(-shares @ np.log(shares))))


def _largest_eigenvalue(root: Array) -> float:
    size = np.abs(root).max()
    return float(np.linalg.eigvalsh((root / size) @ (root / size).T)[-1] * size**2)


def correlated_pairs(model: Model, count: int) -> list[tuple[str, str, float]]:
    """Between columns of different terms."""
    names = model.layout.names
    columns = model.slopes
    spreads = np.where(model.moments.deviations > 0, model.moments.deviations, np.inf) * np.sqrt(model.moments.weight)
    terms = np.array([model.layout.span_of[column].start for column in columns.tolist()], int)
    # Every pair has a column outside the widest term, so that term needs no rows of its own.
    widest = terms == np.bincount(terms, minlength=1).argmax()
    rows = columns[~widest]
    if len(rows) > MOST_SPECTRUM_COLUMNS:
        return []
    correlations = (model.moments.centred(rows) / spreads / spreads[rows, None])[:, columns]
    correlations *= widest | (terms[~widest, None] < terms)
    cells = zip(*np.divmod(largest(np.abs(correlations).reshape(-1), count), len(columns)), strict=True)
    found = []
    for row, other in sorted(cells, key=lambda cell: -abs(correlations[cell])):
        first, second = sorted([rows[row], columns[other]])
        if correlations[row, other]:
            found.append((names[first], names[second], float(correlations[row, other])))
    return found
