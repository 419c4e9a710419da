"""Every kind of source gives what the pandas frame gives."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.stattools import durbin_watson

from normeq_magic import NormeqError, compare, fit
from tests.sources.kinds import (
    IN_MEMORY,
    KINDS,
    STREAMS,
    as_kind,
    assert_same_estimates,
    assert_same_report,
    assert_same_rows,
)

pytestmark = pytest.mark.usefixtures("small_parts")

FORMULA = "price ~ area + age + town"
ESTIMATORS = {
    "plain": {},
    "weighted": {"weights": "1/area^2", "cov": "HC3"},
    "cluster": {"cluster": "agent"},
    "hac": {"cov": "HAC", "time": "day"},
    "ar1": {"ar1": True, "time": "day"},
    "ridge": {"ridge": True},
    "subset": {"where": "age > 5 and town != 'north'", "outliers": 1, "pinv": True},
}
# The kinds share their statistics, so the two with uneven parts of their own try every estimator.
CASES = [(kind, name) for kind in KINDS for name in ESTIMATORS if name == "plain" or kind in ("parquet", "dask")]


def fit_both(source, frame, formula, **options):
    """Under one name, since the report quotes it."""

    def fit_one(df):
        return fit(df, formula, **options)

    return fit_one(source), fit_one(frame)


@pytest.mark.parametrize(("kind", "estimator"), CASES)
def test_report(kind, estimator, sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    got, want = fit_both(as_kind(kind, sales, Path("df")), sales, FORMULA, **ESTIMATORS[estimator])
    assert_same_report(got, want)
    assert_same_rows(got.resid, want.resid)
    assert_same_rows(got.influence, want.influence)
    assert_same_rows(got.cv.folds, want.cv.folds)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_estimates(kind, estimator, sales, tmp_path):
    formula = "log(price) ~ bs(area, df=5) + poly(age, 2) + town + scale(agent)"
    assert_same_estimates(*fit_both(as_kind(kind, sales, tmp_path), sales, formula, **ESTIMATORS[estimator]))


@pytest.mark.parametrize("kind", KINDS)
def test_predictions(kind, sales, tmp_path):
    new = as_kind(kind, sales, tmp_path)
    got, want = fit_both(new, sales, FORMULA)
    assert_same_rows(got.predict(new), want.predict(sales))
    assert_same_rows(got.predict_interval(new), want.predict_interval(sales))
    assert_same_rows(got.fittedvalues, want.fittedvalues)


@pytest.mark.parametrize("kind", KINDS)
def test_columns_as_people_have_them(kind, sales, tmp_path):
    frame = sales.assign(
        rent=[f"${value:,.2f}" for value in sales.agent * 100.5],
        sold=sales.day.sample(frac=1, random_state=0).dt.strftime("%d/%m/%Y").to_numpy(),
        garden=pd.array(np.where(sales.index == 300, None, sales.age % 2 == 0), "boolean"),
        rooms=pd.array(np.where(sales.index == 20, None, sales.agent % 4), "Int64"),
        wait=pd.to_timedelta(sales.age, "h"),
    ).rename(columns={"area": '^a.b "c"$'})
    formula = 'price ~ `^a.b "c"$` + rent + sold + C(garden) + C(rooms) + wait'
    assert_same_estimates(*fit_both(as_kind(kind, frame, tmp_path), frame, formula))


@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_comparison_and_precise_route(kind, sales, tmp_path):
    formulas = {"line": "price ~ age", "high": "price ~ area + " + " + ".join(f"I(age + 300)^{k}" for k in range(1, 6))}
    got, want = (compare(data, formulas) for data in (as_kind(kind, sales, tmp_path), sales))
    assert_same_rows(got.table.cv_rmse, want.table.cv_rmse)
    assert_same_estimates(got.fits["high"], want.fits["high"])


@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_rows_are_carried_across_edges(kind, sales, tmp_path):
    """Parts are shorter than the lags, and one has rows but none that is used."""
    frame = sales.iloc[:60]
    source = as_kind(kind, frame, tmp_path, edges=(1, 2, 2, 3, 4, 5, 7, 30, 30, 31, 59))
    peer = smf.ols("price ~ area + age", frame)
    newey_west = peer.fit(cov_type="HAC", cov_kwds={"maxlags": 6, "use_correction": False})
    assert_allclose(fit(source, "price ~ area + age", cov="HAC", lags=6).bse, newey_west.bse, rtol=1e-9)
    statistic = fit(source, "price ~ area + age").tests.statistic["durbin_watson"]
    assert statistic == pytest.approx(durbin_watson(newey_west.resid), rel=1e-9)
    steps = frame.dropna().index.to_numpy()
    correlation = 0.6 ** np.abs(steps[:, None] - steps)
    exact = smf.gls("price ~ area + age", frame.dropna(), sigma=correlation).fit()
    streamed = fit(source, "price ~ area + age", ar1=0.6, time="day")
    assert_allclose([streamed.params, streamed.bse], [exact.params, exact.bse], rtol=1e-9)


@pytest.mark.parametrize("kind", STREAMS)
def test_what_cannot_stream_is_refused(kind, sales, tmp_path):
    swapped = pd.concat([sales.iloc[250:], sales.iloc[:250]], ignore_index=True)  # in order within each file
    source = as_kind(kind, swapped, tmp_path, edges=[150])
    with pytest.raises(NormeqError, match=r"not in the order of `day`.*\n.*Sort it"):
        fit(source, FORMULA, time="day")
    with pytest.raises(NormeqError, match="--error-cov ties every row"):
        fit(source, FORMULA, error_cov=np.eye(len(sales)))


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_tables_in_memory_can_be_sorted(kind, sales, tmp_path):
    shuffled = sales.sample(frac=1, random_state=0, ignore_index=True)
    assert_same_estimates(*fit_both(as_kind(kind, shuffled, tmp_path), sales, FORMULA, ar1=0.5, time="day"))


@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_approximate_quantiles_are_noted(kind, sales, tmp_path, monkeypatch):
    source = as_kind(kind, sales, tmp_path)

    def notes(data):
        findings = fit(data, "price ~ bs(age, df=5)", outliers=True).findings
        return [finding.message for finding in findings if finding.code == "approximate-quantiles"]

    assert notes(source) == []
    monkeypatch.setattr("normeq_magic.design.survey.STREAM_VALUES", 300)
    (message,) = notes(source)
    assert "knots" in message
    assert "fences" in message
    assert notes(sales) == []


@pytest.mark.parametrize("kind", KINDS)
def test_no_rows(kind, sales, tmp_path):
    with pytest.raises(NormeqError, match="no rows"):
        fit(as_kind(kind, sales.iloc[:0], tmp_path), "price ~ area")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "duckdb"])
def test_a_fit_survives_pickling(kind, sales, tmp_path):
    model = pickle.loads(pickle.dumps(fit(as_kind(kind, sales, tmp_path), FORMULA)))
    assert_same_rows(model.resid, fit(sales, FORMULA).resid)
