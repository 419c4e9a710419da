import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit

FORMULA = "y ~ a * g + np.log(b)"


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_intervals_agree_with_statsmodels(table, weights, cov):
    old, new = table[:200], table[200:]
    model = smf.wls(FORMULA, old, weights=old.w if weights else 1.0)
    theirs = model.fit(cov_type="nonrobust" if cov == "classical" else cov, use_t=True)
    wanted = theirs.get_prediction(new, weights=new.w.to_numpy() if weights else 1.0).summary_frame(0.1)
    ours = fit(old, FORMULA, weights=weights, cov=cov, level=0.9)
    for kind, prefix in (("prediction", "obs"), ("confidence", "mean")):
        found = ours.predict_interval(new, kind)
        assert found.index.equals(new.index)
        assert_allclose(found.iloc[:, :3], wanted[["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]])


@pytest.mark.parametrize("options", [{}, {"ar1": 0.5}, {"ridge": 3}, {"pinv": True}, {"weights": "w"}], ids=str)
def test_the_rows_fitted_give_the_fitted_values_and_are_not_extrapolated(any_size, options):
    ours = fit(any_size, "y ~ poly(a, 2) + b * g + I(2 * b)", **options)
    found = ours.predict_interval(any_size)
    assert_allclose(found.predicted, ours.predict())
    assert not found.extrapolated.any()


def test_a_missing_input_gives_nan_in_its_row_only(table):
    ours, new = fit(table, FORMULA), table[:5].drop(columns="y")
    whole = ours.predict(new)
    new.loc[0, "a"], new.loc[1, "g"], new.loc[2, "b"] = np.inf, None, 0
    assert_allclose(ours.predict(new), [np.nan] * 3 + list(whole[3:]))
    assert list(ours.predict_interval(new).upper.isna()) == [True, True, True, False, False]


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
@pytest.mark.parametrize("column", ["a", "g"])
def test_a_wholly_missing_input_gives_nan(table, column, blank):
    assert fit(table, FORMULA).predict(table[:2].assign(**{column: blank})).isna().all()


def test_no_rows_give_no_predictions(table):
    assert fit(table, FORMULA).predict_interval(table[:0]).shape == (0, 4)


def test_forms_of_new_rows(table):
    ours, row = fit(table, FORMULA), table.loc[9]
    for new in (row, row.to_dict(), [row.to_dict()], table.loc[[9]].to_dict("list"), row.to_frame().T):
        assert_allclose(ours.predict(new), [ours.fittedvalues[9]])
    assert ours.predict(row).index.tolist() == [9]
    simple = fit(table, "y ~ a")
    assert_allclose(simple.predict(table.a), simple.fittedvalues)


def test_dates_and_text_in_new_rows_are_read_as_in_the_fit(table):
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.t, "D")
    table["cost"] = (table.b * 1000).map("${:,.2f}".format)
    ours, new = fit(table, "y ~ day + cost"), table[100:103]
    numbers = (new.b * 1000).round(2)
    for day in (new.day, new.day.dt.strftime("%Y-%m-%d"), new.day.dt.date, new.day.astype("datetime64[s]")):
        for cost in (new.cost, numbers):
            assert_allclose(ours.predict(new.assign(day=day, cost=cost)), ours.fittedvalues[100:103])


def test_levels_are_matched_by_value(table):
    ours, new = fit(table, "y ~ g + C(firm)"), table[:8]
    recoded = new.assign(g=pd.Categorical(new.g, list("zrqp")), firm=new.firm.astype(float))
    assert_allclose(ours.predict(recoded), ours.fittedvalues[:8])


@pytest.mark.parametrize("formula", ["y ~ a + c", "y ~ a + c + g"])
def test_extrapolation_includes_unusual_combinations(table, formula):
    table["c"] = table.a + table.w / 4
    table.loc[0, "g"] = "alone"
    new = pd.DataFrame({"a": [5, 20, 4, np.nan], "c": [5.5, 20.5, 6, 5], "g": "p"})
    assert list(fit(table, formula).predict_interval(new).extrapolated) == [False, True, True, False]


def test_extrapolation_of_a_number_that_enters_only_within_levels(table):
    table.loc[:1, "g"] = "pair"
    new = pd.DataFrame({"a": [5, table.a.max() + 0.5], "g": "p"})
    assert list(fit(table, "y ~ g / a").predict_interval(new).extrapolated) == [False, True]


def test_an_empty_cell_or_a_broken_alias_is_extrapolation(table):
    cells = fit(table[table.g + table.h != "rv"], "y ~ g * h")
    assert list(cells.predict_interval({"g": ["r", "r"], "h": ["u", "v"]}).extrapolated) == [False, True]
    aliased = fit(table.assign(c=2 * table.a), "y ~ a + c")
    assert list(aliased.predict_interval({"a": [5, 5], "c": [10, 10.1]}).extrapolated) == [False, True]


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ({"a": 1, "b": 1, "g": "unseen", "w": 1}, "unseen"),
        ({"a": 1, "g": "p", "w": 1}, "no column `b`"),
        ({"a": 1, "b": 1, "g": "p"}, "each new row's weight"),
        ({"a": "much", "b": 1, "g": "p", "w": 1}, "much"),
        (np.ones((2, 3)), "named columns"),
    ],
)
def test_refused_rows(table, new, cause):
    with pytest.raises(NormeqError, match=cause):
        fit(table, FORMULA, weights="w").predict_interval(new)


def test_a_known_covariance_gives_only_confidence_intervals(table):
    ours = fit(table, "y ~ a", error_cov=np.diag(1 / table.w))
    wanted = fit(table, "y ~ a", weights="w").predict_interval(table, "confidence")
    pd.testing.assert_frame_equal(ours.predict_interval(table, "confidence"), wanted)
    with pytest.raises(NormeqError, match="no prediction interval"):
        ours.predict_interval(table)
