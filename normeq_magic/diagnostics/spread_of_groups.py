"""Whether the estimates of several groups differ by more than their own errors allow."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri, stdtr

from ..model.by_group import GroupFits
from ..summaries import Array

_ROUNDS = 20


def differences(fits: GroupFits) -> pd.DataFrame:
    """A row for each coefficient."""
    rows = map(_cochran, fits.estimates.T, np.where(fits.comparable, fits.errors, np.nan).T, fits.df.T, strict=True)
    return pd.DataFrame(rows, fits.names, ["groups", "common", "statistic", "pvalue"])


def _cochran(estimates: Array, errors: Array, df: Array) -> tuple[int, float, float, float]:
    """Cochran's Q. A small group's error is itself uncertain, so each t is first made a normal score."""
    known = errors > 0
    if known.sum() < 2:
        return int(known.sum()), np.nan, np.nan, np.nan
    estimates, errors, df = np.array([estimates, errors, df])[:, known]
    common = float(np.median(estimates))
    for _ in range(_ROUNDS):  # the most likely common value under Student's law
        weights = (df + 1) / (df * errors**2 + (estimates - common) ** 2)
        common = float(np.average(estimates, weights=weights))
    scores = ndtri(stdtr(df, -np.abs(estimates - common) / errors).clip(1e-300))
    return len(scores), common, float(scores @ scores), float(chdtrc(len(scores) - 1, scores @ scores))
