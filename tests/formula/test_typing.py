"""Formulas as people type them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

from normeq_magic import fit


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("y\u3000～\u00a0x＋ｌｏｇ（k）：z", "y ~ x+log(k):z"),
        ("y 〜 x……２ ＊ b − 1", "y ~ x^2 * b - 1"),
        ("y ~ x + z —— z", "y ~ x + z - z"),
        ("y ~ C（a，base＝“q”） + I（k in 【1、2】）", 'y ~ C(a,base="q") + I(k in [1,2])'),
        ("y ~ (a ≠ ‘p’) + (x ≥ 2。5)", 'y ~ (a != "p") + (x >= 2.5)'),
    ],
)
def test_signs_mean_their_ascii_forms(df, typed, meant):
    assert_series_equal(fit(df, typed).params, fit(df, meant).params)


@pytest.mark.parametrize("quotes", ['""', "“”", "‘’", "””"])
def test_quoted_text_keeps_its_characters(df, quotes):
    df["a"] = df.a.map({"p": "甲（一）\u3000—", "q": "甲(一) -", "r": "乙"})
    where = f"a ＝＝ {quotes[0]}甲（一）\u3000—{quotes[1]}"
    assert list(fit(df, "y ~ x", where=where).resid.index) == list(df.index[df.a == "甲（一）\u3000—"])


@pytest.mark.parametrize(
    ("header", "typed"),
    [
        *((name, name) for name in ["C6H6(GT)", "PT08.S1(CO)", "房价(万元)", "weight (kg)", "z (m/s)", "C(%)"]),
        *((name, name) for name in ["net cost [$]", "T(°C)_max", "k＋z", "温度：℃", "20～30岁", "ｚ", "owner’s"]),
        ("面积（平米）", "面积(平米)"),
        ("面积（平米）", "`面积(平米)`"),
        ("面积(平米)", "面积（平米）"),
        ("weight\n(kg) ", "weight(kg)"),
    ],
)
def test_a_name_with_signs_needs_no_backticks(df, header, typed):
    renamed = df.rename(columns={"x": header})
    m = fit(renamed, f"y ~ {typed} + log({typed}):z", where=f"{typed} ＞ 2", weights=typed)
    assert m.params.index[1] == header
    assert_allclose(m.params, fit(df, "y ~ x + log(x):z", where="x > 2", weights="x").params)


def test_a_column_named_like_a_call_does_not_hide_it(df):
    assert_allclose(fit(df.assign(**{"log(x)": df.z}), "y ~ log(x)").params, fit(df, "y ~ log(x)").params)
    assert_allclose(fit(df.rename(columns={"z": "log(z)"}), "y ~ log(z)").params, fit(df, "y ~ z").params)


def test_expected_signs_keep_the_names_of_coefficients(df):
    df = df.rename(columns={"x": "面积（平米）"}).assign(b=df.b + "（一）")
    m = fit(df, "y ~ 面积（平米） + b", expect="面积(平米) ＞ ９，b[T.v（一）] ＜ －９")
    assert [finding.code for finding in m.findings].count("unexpected-sign") == 2


@pytest.mark.parametrize("right", ["index", "x * index", "index^2", "log(index)", "poly(index, 2)", "I(index % 7)"])
def test_index_is_a_predictor_whatever_the_notebook_calls_so(df, right):
    index = df.index = np.arange(len(df)) * 2 + 5
    expected = fit(df.assign(t=index), f"y ~ {right.replace('index', 't')}")
    assert_allclose(fit(df, f"y ~ {right}").predict(df[5:9]), expected.fittedvalues[5:9])


@pytest.mark.parametrize("right", ["index", "C(index.dt.month)", "bs(index, df=4)"])
def test_a_date_index_is_a_predictor(df, right):
    dated = df.set_index(pd.Index(df.day.to_numpy()))
    expected = fit(df, f"y ~ {right.replace('index', 'day')}")
    assert_allclose(fit(dated, f"y ~ {right}").predict(dated[50:]), expected.fittedvalues[50:])
