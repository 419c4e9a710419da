"""The options that are expressions, the order of rows in time, and options that are refused."""

import datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from normeq_magic import NormeqError, fit

LIMIT, FIRST = 3, datetime.date(2024, 2, 1)


@pytest.fixture
def df():
    random, day = np.random.default_rng(0), pd.Series(pd.date_range("2024-01-01", periods=60))
    frame = pd.DataFrame({"y": random.normal(size=60), "x": random.uniform(1, 9, 60), "k": np.arange(60) % 6})
    return frame.assign(
        gappy=frame.x.where(frame.k > 0),
        kind=pd.Series(list("pqr") * 20).where(frame.k != 1),
        grade=pd.Categorical(["low", "mid", "high"] * 20, ["low", "mid", "high"], ordered=True),
        day=day,
        tokyo=day.dt.tz_localize("Asia/Tokyo"),
        typed=day.dt.strftime("%m/%d/%Y"),
        wait=day - day[0],
    )


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("2 < x <= 5", lambda d: d.x.between(2, 5)),
        ("x > LIMIT & k != 2", lambda d: (d.x > 3) & (d.k != 2)),
        ("x > @LIMIT and not k == 2", lambda d: (d.x > 3) & (d.k != 2)),
        ("gappy != 3", lambda d: d.gappy.notna()),
        ("not gappy > 3", lambda d: d.gappy <= 3),
        ("gappy > 7 or x < 4", lambda d: (d.gappy > 7) | (d.x < 4)),
        ("gappy.isna() | gappy > 5", lambda d: ~(d.gappy <= 5)),
        ("not (gappy > 3 and x > 5)", lambda d: d.x <= 5),
        ("kind not in ['p']", lambda d: d.kind.isin(["q", "r"])),
        ("kind.str.contains('p')", lambda d: d.kind == "p"),
        ("grade >= 'mid'", lambda d: d.grade != "low"),
        ("index not in [1, 2]", lambda d: ~d.index.isin([1, 2])),
        ("day >= '2024-02-01'", lambda d: d.index >= 31),
        ("typed >= '2024-02-01'", lambda d: d.index >= 31),
        ("tokyo >= FIRST", lambda d: d.index >= 31),
        ("tokyo in ['2024-01-01', '2024-01-02', '2024-01-09']", lambda d: d.index.isin([0, 1, 8])),
        ("wait > 10", lambda d: d.index > 10),
        ("wait > '10 days'", lambda d: d.index > 10),
    ],
)
def test_where_keeps_the_rows_where_it_is_known_to_hold(df, where, kept):
    assert fit(df, "y ~ x", where=where).resid.index.tolist() == df[kept(df)].index.tolist()


def test_weights_may_be_an_expression(df):
    used = df[df.k > 0]
    expected = sm.WLS(used.y, sm.add_constant(used.x), weights=used.k / used.x**2).fit()
    np.testing.assert_allclose(fit(df, "y ~ x", weights="k / x^2").bse, expected.bse)


def test_clusters_may_be_an_expression(df):
    expected = sm.OLS(df.y, sm.add_constant(df.x)).fit(cov_type="cluster", cov_kwds={"groups": df.day.dt.day_of_week})
    np.testing.assert_allclose(fit(df, "y ~ x", cluster="typed.dt.day_name()").bse, expected.bse)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"where": "x"}, "true or false"),
        ({"where": "k & 1"}, "true or false"),
        ({"where": "kind = 'p'"}, "Write == instead"),
        ({"where": "x > 3 AND k < 2"}, "lower case"),
        ({"where": "x > 1,000"}, "comma"),
        ({"where": "gappy == None"}, "isna"),
        ({"where": "day > '01/02/2024'"}, "year first"),
        ({"where": "typed > '01/02/2024'"}, "year first"),
        ({"where": "grade > 'medium'"}, "not one of its categories"),
        ({"where": "x < x.quantile(0.9)"}, r"value = df\['x'\].quantile\(0.9\)"),
        ({"where": "scale(x) < 1"}, "learns from the rows"),
        ({"where": "x > 99"}, "no row"),
        ({"weights": "x - 5"}, "negative"),
        ({"weights": "kind"}, "`kind` holds text"),
        ({"weights": np.ones(60)}, "not the values themselves"),
        ({"cluster": "k + x", "cov": "CR2"}, "one way"),
        ({"cluster": "I(k^x)"}, "combines groups"),
        ({"cluster": "kind, k"}, r"kind \+ k for each"),
        ({"cluster": "x > 0"}, "one value"),
        ({"time": "k", "ar1": True}, "share a value of `k`"),
        ({"time": "x", "cov": "HAC"}, "gaps in `x`"),
        ({"cov": "HC3", "cluster": "k"}, "do not combine"),
        ({"cov": "HC3", "ridge": True}, "do not combine"),
        ({"pinv": True, "ridge": 1}, "do not combine"),
        ({"error_cov": np.eye(60), "weights": "x"}, "do not combine"),
        ({"error_cov": np.eye(60), "ar1": 0.5}, "do not combine"),
        ({"error_cov": np.tri(60)}, "symmetric"),
        ({"lags": 2}, "Add --cov HAC"),
        ({"cov": "HC4"}, "HC3"),
        ({"cov_type": "HC3"}, r"Did you mean cov\?"),
        ({"level": 95}, "such as 0.95"),
        ({"cv": 1}, "from 2"),
        ({"ar1": 1}, "between -1 and 1"),
        ({"outliers": 10**400}, "above 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_gives_its_reason(df, options, said):
    with pytest.raises(NormeqError, match=said):
        fit(df, "y ~ x", **options)


def dates(step, start="2023-01-01", **more):
    return pd.Series(pd.date_range(start, periods=60, freq=step, **more))


CLOCKS = {
    "integers": pd.Series(np.arange(60) * 5 + 1700),
    "decimal years": pd.Series(2000 + np.arange(60) / 12).round(3),
    "days over a clock change": dates("D", "2024-03-01", tz="Europe/Paris"),
    "hours over a clock change": dates("h", "2024-10-26", tz="Europe/Paris"),
    "weekdays": dates("B"),
    "weeks": dates("W"),
    "month ends": dates("ME"),
    "first working days": dates("BMS"),
    "years": dates("YS"),
    "periods": dates("QS").dt.to_period("Q"),
    "quarters as text": dates("QS").dt.to_period("Q").astype(str),
    "months as text": dates("MS").dt.strftime("%b %Y"),
    "durations": dates("min") - pd.Timestamp("2020-01-01"),
    "yyyymmdd": dates("D").dt.strftime("%Y%m%d").astype(int),
    "yyyymmdd, weekdays": dates("B").dt.strftime("%Y%m%d").astype(int),
    "yyyymm": dates("MS").dt.strftime("%Y%m").astype(int),
    "yyyyq": dates("QS").dt.year * 10 + dates("QS").dt.quarter,
}


@pytest.mark.parametrize("skipped", [[], [5, 20, 21, 22, 40]], ids=["whole", "gaps"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_lags_are_counted_in_steps_of_time_whatever_the_row_order(df, clock, skipped):
    df = df.assign(t=CLOCKS[clock]).drop(skipped).sample(frac=1, random_state=0)
    steps = df.index.to_numpy()
    expected = sm.GLS(df.y, sm.add_constant(df.x), sigma=0.6 ** np.abs(steps[:, None] - steps)).fit()
    m = fit(df, "y ~ x", time="t", ar1=0.6)
    np.testing.assert_allclose([m.params, m.bse], [expected.params, expected.bse], rtol=1e-9)


def test_a_clock_that_wanders_is_refused_only_where_steps_are_skipped(df):
    df["t"] = np.cumsum(np.repeat([0.92, 1.08], 30))
    pd.testing.assert_series_equal(fit(df, "y ~ x", time="t", ar1=0.6).params, fit(df, "y ~ x", ar1=0.6).params)
    with pytest.raises(NormeqError, match="gaps in `t`"):
        fit(df.drop(9), "y ~ x", time="t", ar1=0.6)


@pytest.mark.parametrize("cluster", ["a^b", "a:b", "(a ^ b)", "~a^b", "C(a):b", "a＾b", "b^a^(k // 9)"])
@pytest.mark.parametrize(
    "values",
    [[1, 2, 4, 16], [2**60 + n for n in range(4)], ["p", "p^", "^p", "p'^'"], list(pd.date_range("2024", periods=4))],
)
def test_clusters_combine_exactly(df, cluster, values):
    df = df.assign(a=pd.Series(values * 15), b=pd.Series(values[:3] * 20).convert_dtypes().where(df.index > 0))
    used = df[1:]
    expected = sm.OLS(used.y, sm.add_constant(used.x)).fit(cov_type="cluster", cov_kwds={"groups": used.index % 12})
    np.testing.assert_allclose(fit(df, "y ~ x", cluster=cluster).bse, expected.bse)


@pytest.mark.parametrize(
    "cluster",
    ["k*x", "k**x", "k x", "k/x", "k & x", "[k, x]", "['k', 'x']", "c(k, x)", "k，x"],
)
def test_a_list_of_clusters_is_refused_with_both_spellings(df, cluster):
    with pytest.raises(NormeqError, match=r"k \+ x for each of them, or k\^x for"):
        fit(df, "y ~ x", cluster=cluster)


@pytest.mark.parametrize("cluster", ["k^2", "100 * k + x // 99", "(2 * k)", "I(k + k)"])
def test_arithmetic_on_clusters_is_still_arithmetic(df, cluster):
    pd.testing.assert_series_equal(fit(df, "y ~ x", cluster=cluster).bse, fit(df, "y ~ x", cluster="k").bse)


INDEXES = {
    "dates": lambda d: d.set_index(d.day.rename(None)),
    "periods": lambda d: d.set_index(d.day.dt.to_period("D").rename("when")),
    "a level": lambda d: d.set_index(["k", "day"]),
    "objects": lambda d: d.set_index(d.day.dt.date.rename(None)),
}


@pytest.mark.parametrize("options", [{"cov": "HAC"}, {"ar1": True}])
@pytest.mark.parametrize("index", INDEXES)
def test_a_date_index_puts_shuffled_rows_in_order(df, index, options):
    m = fit(INDEXES[index](df).sample(frac=1, random_state=0), "y ~ x", **options)
    np.testing.assert_allclose(m.bse, fit(df, "y ~ x", **options).bse)
    assert "--time" not in m._analysis.cell


@pytest.mark.parametrize(
    "index",
    [
        dates("D").dt.floor("3D"),
        dates("D") + pd.to_timedelta(np.arange(60) ** 2, "h"),
        dates("D").mask(np.arange(60) == 9),
        dates("-1D"),
        pd.MultiIndex.from_product([["a", "b"], dates("D")[:30]]),
    ],
    ids=["ties", "irregular", "missing", "falling", "panel"],
)
def test_rows_in_the_order_of_their_index_count_lags_in_rows(df, index):
    pd.testing.assert_series_equal(fit(df.set_axis(index), "y ~ x", cov="HAC").bse, fit(df, "y ~ x", cov="HAC").bse)


def test_shuffled_dates_that_cannot_be_sorted_are_refused(df, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    shuffled = df[["y", "x", "day"]].set_index("day").sample(frac=1, random_state=0)
    shuffled.to_parquet(tmp_path / "a.parquet")
    halves = dd.concat([dd.from_pandas(half, 1) for half in (shuffled.sort_index()[30:], shuffled.sort_index()[:30])])
    for data in (tmp_path / "a.parquet", halves, shuffled.rename_axis(None).assign(index=1)):
        with pytest.raises(NormeqError, match="not in the order"):
            fit(data, "y ~ x", cov="HAC")
    with pytest.raises(NormeqError, match="share a"):
        fit(shuffled.set_axis(shuffled.index.floor("2D")), "y ~ x", cov="HAC")


@pytest.mark.parametrize("options", [{"cov": "HAC"}, {"ar1": True}])
@pytest.mark.parametrize("days", [np.delete(np.arange(63), [5, 6, 30]), np.arange(60) ** 2], ids=["gaps", "irregular"])
def test_shuffled_rows_give_what_sorted_ones_give(df, days, options):
    pa = pytest.importorskip("pyarrow")
    shuffled = df[["y", "x"]].set_axis(pd.to_datetime(days, unit="D")).sample(frac=1, random_state=0)
    for data in (shuffled, pa.table(shuffled)):
        np.testing.assert_allclose(fit(data, "y ~ x", **options).bse, fit(df, "y ~ x", **options).bse)
