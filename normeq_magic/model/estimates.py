"""Estimates with their errors, p-values and intervals, as every explanation gives them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
lazy from scipy.interpolate import CubicSpline
lazy from scipy.stats import studentized_range

from ..summaries import Array

_FIGURES = ["estimate", "std_error", "pvalue", "lower", "upper"]
_INTERPOLATED = 60  # pairs: beyond this many, Tukey's p-values come from a curve through so many


def estimates_table(
    keys: pd.DataFrame, estimates: Array, errors: Array, df: Array | float, level: float, family: int = 2
) -> pd.DataFrame:
    """With a `family` of over two means, the estimates are their differences, and Tukey's method allows for all."""
    sizes = np.abs(estimates / np.where(errors > 0, errors, np.nan))
    df = np.broadcast_to(df, sizes.shape)
    pvalues = 2 * stdtr(df, -sizes)
    critical = stdtrit(df, (1 + level) / 2)
    if family > 2:
        for own in np.unique(df[np.isfinite(sizes) & (df > 0)]):
            chosen = np.isfinite(sizes) & (df == own)
            pvalues[chosen], critical[chosen] = _tukey(sizes[chosen], family, float(own), level)
    margins = critical * errors
    figures = np.column_stack([estimates, errors, pvalues, estimates - margins, estimates + margins])
    return pd.concat([keys.rename(columns=unclaimed), pd.DataFrame(figures, columns=_FIGURES)], axis=1)


def unclaimed(name: str, taken: Iterable[str] = ()) -> str:
    """A user's column gets an underscore where the table has its name already."""
    return f"{name}_" if name in (*_FIGURES, *taken) else name


def _tukey(sizes: Array, family: int, df: float, level: float) -> tuple[Array, float]:
    """Each p-value is a double integral. Where that has no digits left, Bonferroni's bound stands in."""

    def bound(t: Array) -> Array:
        return np.asarray(family * (family - 1) * stdtr(df, -t))

    def tail(t: Array) -> Array:
        return np.asarray(studentized_range.sf(t * 2**0.5, family, df))

    pvalues = bound(sizes)
    near = pvalues > 1e-9
    if np.count_nonzero(near) <= _INTERPOLATED:
        pvalues[near] = tail(sizes[near])
    else:
        knots = np.linspace(0, np.sqrt(sizes[near].max()), _INTERPOLATED) ** 2
        pvalues[near] = np.exp(CubicSpline(knots, np.log(tail(knots)))(sizes[near])).clip(0, 1)
    return pvalues, float(studentized_range.ppf(level, family, df) / 2**0.5)
