"""The statsmodels text is run, and has to give our numbers in our order."""

import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit  # noqa: F401

from normeq_magic import NormeqError, fit
from normeq_magic.translation import python_fit
from tests.notebook.shell import loaded_shell
from tests.translation.cases import CASES, decaying, double, fit_case, make_frame, name_of


@pytest.fixture(scope="module")
def df():
    return make_frame()


def run(model, /, **notebook):
    """What the code leaves in `result`, and what it shows. It may bind no other name."""
    names = dict(notebook)
    *lines, last = model.code("statsmodels").splitlines()
    with warnings.catch_warnings(action="ignore"):  # as for the log of a negative number
        exec("\n".join(lines), names)
        shown = eval(last, names)
    assert names.keys() == {*notebook, "result", "__builtins__"}
    assert all(names[name] is value for name, value in notebook.items() if name != "result")
    return names["result"], shown


def check(model, /, **notebook):
    frames = {name: value.copy() for name, value in notebook.items() if isinstance(value, pd.DataFrame)}
    result, shown = run(model, **notebook)
    for name, before in frames.items():
        pd.testing.assert_frame_equal(notebook[name], before)
    assert shown.equals(result.params) if model.ridge or not model.df_resid else "coef" in str(shown)
    np.testing.assert_allclose(result.params, model.params, rtol=1e-6, atol=1e-12 * model.params.abs().min())
    assert result.model.nobs == model.nobs
    if not model.ridge and model.df_resid:
        np.testing.assert_allclose(result.bse, model.bse, rtol=1e-6, atol=1e-14 * model.bse.max())
        tested = model.bse.to_numpy() > 1e-10 * model.bse.max()
        intervals = np.asarray(result.conf_int(alpha=2 * float(shown.tables[1].data[0][5].lstrip("["))))
        np.testing.assert_allclose(intervals[tested], model.conf_int()[tested], rtol=1e-5)
    return result


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_code_reproduces_the_fit(df, case):
    check(fit_case(df, *case), df=df, error_cov=case[1].get("error_cov"))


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
    check(fit(df, formula, where="index > 3"), df=df, double=double, prices=prices)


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
    check(fit(stored, "y ~ g + blanks + maybe + log(x + 9) + gappy + big^3 + day + wait + money"), stored=stored)
    check(fit(stored, "y ~ zoned + C(maybe)", where="g != 'b' or maybe", time="day", ar1=0.3), stored=stored)


def test_labels_that_are_not_text(df):
    numbered = pd.DataFrame(df[["y", "x", "z"]].to_numpy())
    check(fit(numbered, "`0` ~ ."), numbered=numbered)
    spread = OTHER_KINDS["dask"](numbered)
    check(fit(spread, "`0` ~ ."), spread=spread)
    nested = numbered.set_axis(pd.MultiIndex.from_product([["a"], ["y", "x", "z"]]), axis=1)
    check(fit(nested, "`('a', 'z')` ~ log(abs(`('a', 'x')`))"), nested=nested)


def test_a_pickled_fit_reads_the_same_columns(df):
    stored = df[["w", "z", "pos", "day", "g", "nullable", "y"]].rename(columns={"pos": 7}).set_index("day")
    for formula in ("y ~ z", "y ~ `7` + day + g + nullable"):
        check(pickle.loads(pickle.dumps(fit(stored, formula))), stored=stored)


def test_columns_named_like_patsy_functions(df):
    renamed = df[["y", "x", "z", "pos", "grade", "w"]].rename(columns={"x": "C", "z": "I", "w": "np"})
    check(fit(renamed, "y ~ C(grade) + C + I^2 + log(pos)"), renamed=renamed)


def test_data_read_in_parts(df, tmp_path):
    plain = df[["y", "x", "blanks", "money", "iso", "gappy", "small"]].reset_index(drop=True)
    plain.to_parquet(tmp_path / "rows.parquet")
    model = fit(tmp_path / "rows.parquet", "y ~ blanks + money + iso + bs(x, df=4) + small^2", where="gappy != 0")
    check(model)


OTHER_KINDS = {
    "polars": lambda df: pytest.importorskip("polars").from_pandas(df),
    "lazy": lambda df: pytest.importorskip("polars").from_pandas(df).lazy(),
    "arrow": lambda df: pytest.importorskip("pyarrow").table(df),
    "batch": lambda df: pytest.importorskip("pyarrow").record_batch(df),
    "dataset": lambda df: pytest.importorskip("pyarrow.dataset").dataset(OTHER_KINDS["arrow"](df)),
    "duckdb": lambda df: pytest.importorskip("duckdb").from_df(df),
    "dask": lambda df: pytest.importorskip("dask.dataframe").from_pandas(df, npartitions=3),
    "dict": lambda df: df.to_dict("list"),
}


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_data_of_other_kinds(df, kind):
    used = ["y", "x", "flag", "maybe", "nullable", "blanks", "money", "day", "wait", "big", "size"]
    other = OTHER_KINDS[kind](df[used].reset_index(drop=True).assign(wait=lambda rows: rows.wait / 2))
    formula = "y ~ size + blanks + money + day + wait + big^2 + flag + nullable + maybe + index"
    check(fit(other, formula, where="x > -1 or flag", outliers=1, cov="HC3"), other=other)
    check(fit(other, "y ~ x"), other=other)
    check(fit(other, "y ~ x^2"), other=other)


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "shop=2/*.parquet", "shop=2/a.parquet"])
def test_files_are_read_in_the_order_of_the_fit(df, tmp_path, pattern):
    for shop, rows in df[["y", "x", "g"]].groupby(np.arange(len(df)) // 10):
        (tmp_path / f"shop={shop}").mkdir()
        rows.to_parquet(tmp_path / f"shop={shop}" / "a.parquet", index=False)
    formula = "y ~ x + g + index" + " + shop" * ("=" not in pattern)
    check(fit(tmp_path / pattern, formula, ar1=0.5))


@pytest.mark.parametrize(
    "index",
    [
        pytest.param(lambda df: df.t.to_numpy(), id="numbers"),
        pytest.param(lambda df: df.day.to_numpy(), id="dates"),
        pytest.param(lambda df: pd.Index(df.zoned, name="when"), id="zoned"),
        pytest.param(lambda df: pd.PeriodIndex(df.month, freq="M"), id="periods"),
        pytest.param(lambda df: df.firm.to_numpy(), id="text"),
        pytest.param(lambda df: df.iso.to_numpy(), id="dates as text"),
        pytest.param(lambda df: pd.CategoricalIndex(df["size"]), id="categories"),
        pytest.param(lambda df: pd.MultiIndex.from_arrays([df.g, df.grade], names=[None, None]), id="pairs"),
    ],
)
def test_the_index_as_a_predictor(df, index):
    labelled = df[["y", "x"]].set_axis(index(df))
    check(fit(labelled, "y ~ index + x", where="x > -1"), labelled=labelled)


@pytest.mark.parametrize("name", ["data", "result", "np", "X", "df", "smf", "fit", "error_cov"])
@pytest.mark.parametrize("options", ["", "--where x > -1 --ar1 0.3", "--error-cov decaying(120)"])
def test_the_users_objects_may_have_any_name(df, name, options):
    mine = {"C": 1, "I": 2, "Q": 3, "bs": 4, "model": 5, "y": 6, "decaying": decaying}
    terms = "C(grade) + log(pos) + z^2 + `net cost` + bs(w)"
    for data, function in ((name, "twice"), ("sales", name)):
        notebook = {**mine, data: df, function: double}
        with loaded_shell(**notebook) as shell:
            shell.run_cell(f"model = %normeq {data} y ~ {terms} + {function}(x) {options}").raise_error()
            model = shell.user_ns["model"]
        check(model, **notebook)


def test_the_cells_own_expression_is_fitted_and_shown(ames):
    with loaded_shell(df=ames) as shell:
        shell.run_cell("m = %normeq df.query('age<20') price ~ area + frontage --where quality > 3")
        shown = shell.run_cell(str(shell.user_ns["m"].code())).result
        np.testing.assert_allclose(shell.user_ns["result"].params, shell.user_ns["m"].params)
    assert "frontage" in str(shown)


def test_exec_within_a_function(df):
    model = fit(df, "y ~ log(pos) + double(x) + poly(z, 2):g")
    local = {"df": df, "double": double}
    exec(model.code(), {}, local)
    np.testing.assert_allclose(local["result"].params, model.params)


def test_long_whole_numbers_stay_distinct(df):
    keyed = df[["y", "x"]].assign(key=pd.array(2**60 + np.arange(len(df)) // 4, "Int64"))
    model = fit(keyed, "y ~ x", cluster="key")
    check(model, keyed=keyed)
    with pytest.raises(NormeqError, match="would round"):
        model.code("r")
    with pytest.raises(NormeqError, match="too long for floats"):
        fit(keyed.assign(key=keyed.key.shift()), "y ~ x", cluster="key").code()


def test_an_estimator_that_is_not_in_the_table_is_refused(df, monkeypatch):
    monkeypatch.delitem(python_fit.ESTIMATORS, "ridge")
    with pytest.raises(NormeqError, match="`ridge` has no translation to Python"):
        fit(df, "y ~ x", ridge=1).code()


def test_a_plain_fit_is_plain(ames):
    assert fit(ames, "price ~ area + age").code("StatsModels").splitlines() == [
        "def result(df=ames):  # a function, to keep its names out of yours",
        "    import statsmodels.formula.api as smf",
        "",
        '    return smf.ols("price ~ area + age", data=df).fit()',
        "",
        "result = result()",
        "result.summary()",
    ]


def test_a_matrix_keeps_our_names(ames):
    model = fit(ames, "log(price) ~ area * central_air + poly(age, 2) + neighborhood + sold", cov="HC3")
    assert check(model, ames=ames).params.index.tolist() == model.params.index.tolist()


def test_powers_that_statsmodels_alone_gets_wrong(ames):
    model = fit(ames, "price ~ lot + lot^2 + lot^3 + lot^4")
    result = check(model, ames=ames)
    assert result.rsquared_adj == pytest.approx(model.rsquared_adj)
    assert "I(lot ** 4.0)" in str(result.summary())


def test_more_terms_than_patsy_can_parse():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 500))).add_prefix("x")
    check(fit(wide, "x0 ~ ."), wide=wide)


def test_a_fit_without_residuals_is_shown(ames):
    two = ames.head(2)
    check(fit(two, "price ~ area", cov="HC3"), two=two)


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
