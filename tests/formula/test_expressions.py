"""What expressions compute, and which are refused."""

import datetime
import math

import numpy as np
import pandas as pd
import pytest

from normeq_magic import NormeqError, fit

SCALE, LEVELS, START = 2.0, ["p", "q"], datetime.date(2024, 1, 5)
OUTSIDE = np.arange(120.0)
MATH = math


def square(values):
    return values * values


def zscore(values):
    return (values - values.mean()) / values.std()


def capped(values):
    """Changes only the few largest values."""
    return values.clip(upper=values.mean() + 2 * values.std())


def lumped(values):
    return values.where(values.map(values.value_counts()) > 2, "other")


def filled(values):
    return values.fillna(values.median())


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("x^2", lambda d: d.x**2),
        ("x**-1", lambda d: 1 / d.x),
        ("x^(1/2)", lambda d: d.x**0.5),
        ("x^SCALE", lambda d: d.x**2),
        ("log(x)^2", lambda d: np.log(d.x) ** 2),
        ("sqrt(x^3 + 1)", lambda d: np.sqrt(d.x**3 + 1)),
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("I(k^50)", lambda d: d.k.astype(float) ** 50),
        ("I(x / SCALE)", lambda d: d.x / 2),
        ("np.sin(2 * np.pi * x)", lambda d: np.sin(2 * np.pi * d.x)),
        ("square(x)", lambda d: d.x**2),
        ("square(center(x))", lambda d: (d.x - d.x.mean()) ** 2),
        ("x.map(MATH.log)", lambda d: np.log(d.x)),
        ("np.clip(x, 2, 5)", lambda d: d.x.clip(2, 5)),
        ("(x > 3)", lambda d: d.x > 3),
        ("I(x > 3 & z < 0)", lambda d: (d.x > 3) & (d.z < 0)),
        ("I(a in LEVELS)", lambda d: d.a != "r"),
        ("a.str.count('p')", lambda d: d.a == "p"),
        ("day.dt.month", lambda d: d.day.dt.month),
        ("I(day - START)", lambda d: np.arange(len(d)) - 4),
        ("I(day - '2024-01-05')", lambda d: np.arange(len(d)) - 4),
        ("(day - START).dt.days", lambda d: np.arange(len(d)) - 4),
        ("gappy.fillna(0)", lambda d: d.gappy.fillna(0)),
        ("np.where(gappy.isna(), 0, gappy)", lambda d: d.gappy.fillna(0)),
        ("np.where(z > 0, log(z), 0)", lambda d: np.log(d.z.where(d.z > 0, 1))),
        ("np.where(gappy > 0, 1, 0)", lambda d: (d.z > 0).where(d.gappy.notna())),
        ("I(log(z) > 0)", lambda d: (d.z > 1).where(d.z > 0)),
        ("I(gappy > 0 | x > 5)", lambda d: (d.gappy.astype("Float64") > 0) | (d.x > 5)),
        ("I(gappy > 0 & x > 5)", lambda d: (d.gappy.astype("Float64") > 0) & (d.x > 5)),
    ],
)
def test_a_term_equals_the_column_computed_beforehand(df, term, values):
    computed = df.assign(v=pd.Series(values(df)).astype("Float64").to_numpy(float, na_value=np.nan))
    m, expected = fit(df, f"y ~ {term}"), fit(computed, "y ~ v")
    np.testing.assert_allclose(m.params, expected.params, rtol=1e-9)
    np.testing.assert_allclose(m.predict(df[:9]), expected.predict(computed[:9]), rtol=1e-9)


def test_a_column_comes_before_a_notebook_name_but_does_not_hide_a_function(df):
    renamed = df.rename(columns={"x": "SCALE", "z": "C", "gappy": "log"})
    expected = fit(df, "y ~ log(x) + z + C(k)").params
    np.testing.assert_allclose(fit(renamed, "y ~ log(SCALE) + C + C(k)").params, expected)


def test_long_lookup_tables_that_print_alike_stay_apart(df):
    first = pd.Series(np.arange(200.0))
    second = first.mask(first.index == 100, 500)
    df["k"] += 98
    assert first.to_string(max_rows=10) == second.to_string(max_rows=10)
    assert len(fit(df, "y ~ k.map(first) + k.map(second)").params) == 3


@pytest.mark.parametrize(
    "right",
    [
        "I(x - x.mean())", "x - x.mean()", "x.fillna(x.mean())", "I(x / np.max(x))", "x.clip(upper=np.mean(x) + 99)",
        "x.shift()", "x.rolling(3).mean()", "np.cumsum(x)", "np.sort(x)", "x[::-1]", "log(x).diff()", "pd.qcut(x, 3)",
        "zscore(x)", "capped(z)", "filled(gappy)", "lumped(a)", "np.where(x > 3, OUTSIDE, 0)", "zscore(x^2 * (z > 0))",
    ],
)  # fmt: skip
def test_dependence_on_other_rows_is_refused_with_a_line_that_runs(df, right):
    df.loc[7, "a"] = "rare"
    with pytest.raises(NormeqError, match="depends on other rows") as caught:
        fit(df, f"y ~ {right}")
    assert "center(" in caught.value.hint
    names = {**globals(), "df": df}
    exec(caught.value.hint.rsplit(": ", 1)[1], names)
    assert "derived" in df or np.isscalar(names["value"])


@pytest.mark.parametrize("right", ["OUTSIDE", "I(x * OUTSIDE)", "np.add(x, OUTSIDE)", "square(OUTSIDE)"])
def test_arrays_from_the_notebook_are_refused(df, right):
    with pytest.raises(NormeqError, match=r"OUTSIDE.* is not a column"):
        fit(df, f"y ~ {right}")


def test_a_function_that_edits_its_argument_reaches_neither_the_frame_nor_other_terms(df):
    def doubled(values):
        values *= 2
        return values + values**2

    before = df.copy()
    expected = fit(df, "y ~ I(2 * x + 4 * x^2) + x").params
    np.testing.assert_allclose(fit(df, f"y ~ {doubled.__name__}(x) + x").params, expected)
    pd.testing.assert_frame_equal(df, before)
