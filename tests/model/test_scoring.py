import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn import metrics

from normeq_magic import NormeqError, fit
from tests.notebook.shell import loaded_shell


def test_a_logged_response_comes_back_as_its_mean_and_its_quantiles(table):
    want = smf.ols("np.log(y / w) ~ a + g", table).fit()
    smearing = np.exp(want.resid).mean()
    frame = want.get_prediction(table).summary_frame()
    m = fit(table, "log(y / w) ~ a + g")
    new = table.drop(columns="y")
    assert_allclose(m.predict(new, original=True), smearing * np.exp(frame["mean"]) * table.w)
    assert_allclose(m.predict(original=True), m.predict(new, original=True))
    assert_allclose(m.predict_interval(new, original=True).upper, np.exp(frame.obs_ci_upper) * table.w)
    of_mean = m.predict_interval(new, "confidence", original=True)
    assert_allclose(of_mean.lower, smearing * np.exp(frame.mean_ci_lower) * table.w)
    with pytest.raises(NormeqError, match="no column `w`"):
        m.predict(new.drop(columns="w"), original=True)


@pytest.mark.parametrize("response", ["y", "scale(y)", "I(y * -3 + 7)", "center(y / 1000)"])
def test_shifting_and_scaling_the_response_changes_nothing_in_its_own_units(table, response):
    want = fit(table, "y ~ a + g").predict_interval(table)
    pd.testing.assert_frame_equal(fit(table, f"{response} ~ a + g").predict_interval(table, original=True), want)


def test_a_score_skips_and_counts_what_it_cannot_predict(table):
    train, test = table[:150], table[150:].copy()
    test.loc[150, "g"] = "new"
    test.loc[151, "a"] = test.loc[152, "y"] = np.nan
    m = fit(train, "sqrt(y) ~ a + g")
    usable = test[3:]
    found = m.predict_interval(usable, original=True)
    score = m.score(test)
    measures = (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    assert_allclose(score[:3], [measure(usable.y, found.predicted) for measure in measures])
    assert score.coverage == usable.y.between(found.lower, found.upper).mean()
    assert (score.rows, score.skipped, score.units) == (87, 3, "y")
    assert_allclose(m.score(dd.from_pandas(test, 3))[:7], score[:7])


def test_scores_without_intervals_an_inverse_or_rows(table):
    assert np.isnan(fit(table, "y ~ a", ridge=1).score(table).coverage)
    m = fit(table, "I(1 / y) ~ a")
    assert_allclose(m.score(table).r2, m.rsquared)
    with pytest.raises(NormeqError, match="cannot be taken back"):
        m.predict(table, original=True)
    with pytest.raises(NormeqError, match="no column `y`"):
        m.score(table[["a"]])
    for useless in (table[:0], table.assign(y=np.nan)):
        with pytest.raises(NormeqError, match="No new row"):
            m.score(useless)


def test_the_magic_shows_the_scores_and_the_importance(table):
    with loaded_shell(df=table[:150], later=table[150:]) as shell:
        m = shell.run_cell("%%normeq df log(y) ~ a + g --test later --show importance").result
        both = shell.run_cell("%%normeq df --test later\none = y ~ a\ntwo = log(y) ~ a + g").result
    rmse = f" {m.score(table[150:]).rmse:.2f} "
    assert rmse in repr(m).split("Test set")[1] and rmse in repr(both).split("Test set")[1]
    assert f"{m.importance.share['a']:.3f}" in repr(m).split("What each variable adds")[1]


def test_counted_rows_score_as_their_copies_and_weights_may_be_absent(ames):
    cells = ames.groupby(["quality", "bedrooms"]).size().rename("n").reset_index()
    counted = fit(cells, "quality ~ bedrooms", counts="n")
    assert counted.score(cells)[:-1] == pytest.approx(counted.score(ames)[:-1])
    weighted = fit(ames, "price ~ area", weights="1 / lot")
    bare = weighted.score(ames[["price", "area"]])
    assert bare.rmse == weighted.score(ames).rmse
    assert np.isnan(bare.coverage)
