"""The statsmodels text is run, and has to give our numbers in our order."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit  # noqa: F401

from normeq_magic import NormeqError, fit
from tests.translation.cases import CASES, double, fit_case, make_frame, name_of


@pytest.fixture(scope="module")
def df():
    return make_frame()


def check(model, df, **notebook):
    before, names = df.copy(deep=True), {"df": df, **notebook}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # as for the log of a negative number
        exec(model.code("statsmodels"), names)
    pd.testing.assert_frame_equal(df, before)
    result = names["result"]
    np.testing.assert_allclose(result.params, model.params, rtol=1e-6, atol=1e-12 * model.params.abs().min())
    assert result.model.nobs == model.nobs
    if not model.ridge and model.df_resid:
        np.testing.assert_allclose(result.bse, model.bse, rtol=1e-6, atol=1e-14 * model.bse.max())
        tested = model.bse.to_numpy() > 1e-10 * model.bse.max()
        intervals = np.asarray(names.get("intervals", result.conf_int()))
        np.testing.assert_allclose(intervals[tested], model.conf_int()[tested], rtol=1e-5)
    return result


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_code_reproduces_the_fit(df, case):
    check(fit_case(df, *case), df, error_cov=case[1].get("error_cov"))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ double(x) + expit(z) + double(center(pos)).clip(0)",
        "y ~ g.map({'a': 1, 'b': 5, 'c': 2}) + firm.str[:2] + grade.astype(str)",
        "y ~ pd.cut(pos, [0, 3, 6, 10]) + x",
        "y ~ size.map(prices) + np.round(x, 1) + round(z)",
        "y ~ C(day.dt.day_name(), base='Monday') + C(month.dt.year > 2005)",
        "y ~ C(wait > limit) + np.hypot(x, z)",
    ],
)
def test_python_code_in_the_formula(df, formula):
    prices, limit = pd.Series({"S": 1.0, "M": 4.0, "L": 5.0}), datetime.timedelta(days=9)  # noqa: F841
    check(fit(df, formula, where="index > 3"), df, double=double, prices=prices)


@pytest.mark.parametrize(
    "store",
    [
        pytest.param(lambda df: df.convert_dtypes(), id="nullable"),
        pytest.param(lambda df: df.convert_dtypes(dtype_backend="pyarrow"), id="arrow"),
        pytest.param(lambda df: df.astype(object), id="object"),
        pytest.param(lambda df: df.astype({"x": "float32", "blanks": "category"}), id="narrow"),
        pytest.param(lambda df: df.assign(day=df.day.dt.to_period("D"), wait=df.later.dt.time), id="period"),
        pytest.param(lambda df: df.assign(day=df.day.dt.date, g=df.g.map({"a": 1, "b": "b", "c": "c"})), id="mixed"),
        pytest.param(lambda df: df.set_index(["day", "g"]), id="index"),
    ],
)
def test_however_the_columns_are_stored(df, store):
    stored = store(df[["y", "x", "g", "blanks", "maybe", "gappy", "big", "day", "later", "wait", "money", "zoned"]])
    check(fit(stored, "y ~ g + blanks + maybe + log(x + 9) + gappy + big^3 + day + wait + money"), stored)
    check(fit(stored, "y ~ zoned + C(maybe)", where="g != 'b' or maybe", time="day", ar1=0.3), stored)


def test_labels_that_are_not_text(df):
    numbered = pd.DataFrame(df[["y", "x", "z"]].to_numpy())
    check(fit(numbered, "`0` ~ ."), numbered)


def test_columns_named_like_patsy_functions(df):
    renamed = df[["y", "x", "z", "pos", "grade", "w"]].rename(columns={"x": "C", "z": "I", "w": "np"})
    check(fit(renamed, "y ~ C(grade) + C + I^2 + log(pos)"), renamed)


def test_data_read_in_parts(df, tmp_path):
    plain = df[["y", "x", "blanks", "money", "iso", "gappy", "small"]].reset_index(drop=True)
    plain.to_parquet(tmp_path / "rows.parquet")
    model = fit(tmp_path / "rows.parquet", "y ~ blanks + money + iso + bs(x, df=4) + small^2", where="gappy != 0")
    check(model, plain)


@pytest.mark.parametrize("library", ["polars", "dask.dataframe"])
def test_frames_of_other_libraries(df, library):
    module = pytest.importorskip(library)
    plain = df[["y", "x", "flag", "blanks", "money", "day", "big", "size"]].reset_index(drop=True)
    other = module.from_pandas(plain, **({"npartitions": 3} if library != "polars" else {}))
    model = fit(other, "y ~ size + blanks + money + day + big^2 + flag", where="x > -1 or flag", outliers=1, cov="HC3")
    check(model, plain)


def test_a_plain_fit_is_plain(ames):
    assert fit(ames, "price ~ area + age").code("StatsModels").splitlines() == [
        "import statsmodels.formula.api as smf",
        "",
        'result = smf.ols("price ~ area + age", data=df).fit()',
    ]


def test_a_matrix_keeps_our_names(ames):
    model = fit(ames, "log(price) ~ area * central_air + poly(age, 2) + neighborhood + sold", cov="HC3")
    assert check(model, ames).params.index.tolist() == model.params.index.tolist()


def test_powers_that_statsmodels_alone_gets_wrong(ames):
    model = fit(ames, "price ~ lot + lot^2 + lot^3 + lot^4")
    result = check(model, ames)
    assert result.rsquared_adj == pytest.approx(model.rsquared_adj)
    assert "I(lot ** 4.0)" in str(result.summary())


def test_more_terms_than_patsy_can_parse():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 500))).add_prefix("x")
    check(fit(wide, "x0 ~ ."), wide)


def test_an_unknown_language_is_refused(ames):
    with pytest.raises(NormeqError, match="statsmodels"):
        fit(ames, "price ~ area").code("stata")


def test_a_fit_without_estimates_is_refused(df):
    with pytest.raises(NormeqError, match="no estimates"):
        fit(df.assign(x=0), "y ~ 0 + x").code()


def test_a_function_without_a_name_is_refused(df):
    makers = [np.vectorize(abs)]  # noqa: F841
    with pytest.raises(NormeqError, match="no name"):
        fit(df, "y ~ I(makers[0](x))").code()
