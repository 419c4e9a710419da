"""Each estimator and kind of error against statsmodels, scikit-learn or its textbook formula."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge

from normeq_magic import fit

FORMULA = "y ~ a + b + g"


def design(table):
    return np.column_stack([np.ones(len(table)), table.a, table.b, table.g == "q", table.g == "r"])


def whitened(table, weights=None, ar1=None):
    """[X, y] with independent errors of equal variance."""
    rows = np.column_stack([design(table), table.y]) * (np.sqrt(table[[weights]].to_numpy()) if weights else 1)
    if ar1 is not None:
        memory = ar1 ** np.diff(table.t)[:, None]
        rows[1:] = (rows[1:] - memory * rows[:-1]) / np.sqrt(1 - memory**2)
    return rows[:, :-1], rows[:, -1]


def reference(table, cov="classical", cluster=None, lags=None, **transform):
    x, y = whitened(table, **transform)
    if cluster:
        return sm.OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": table[cluster]}, use_t=True)
    kind = "nonrobust" if cov == "classical" else cov
    return sm.OLS(y, x).fit(cov_type=kind, cov_kwds={"maxlags": lags} if lags else None, use_t=True)


TRANSFORMS = [{}, {"weights": "w"}, {"ar1": 0.6}, {"weights": "w", "ar1": -0.3}]
ERRORS = [{}, *({"cov": f"HC{n}"} for n in range(4)), {"cluster": "firm"}, {"cov": "HAC", "lags": 5}]


@pytest.mark.parametrize("errors", ERRORS, ids=str)
@pytest.mark.parametrize("transform", TRANSFORMS, ids=str)
def test_estimates_errors_and_tests(any_size, transform, errors):
    ours, theirs = fit(any_size, FORMULA, **transform, **errors), reference(any_size, **transform, **errors)
    assert_allclose(ours.params, theirs.params, rtol=1e-9)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-9)
    assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-7)
    assert_allclose(ours.pvalues, theirs.pvalues, rtol=1e-6, atol=1e-200)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-8)
    assert_allclose(ours.sigma**2, theirs.scale, rtol=1e-10)
    overall = theirs.f_test(np.eye(5)[1:])
    assert_allclose([ours.fvalue, ours.f_pvalue], [overall.fvalue, overall.pvalue], rtol=1e-7, atol=1e-200)
    some, wanted = ours.test("a = 2 * b, g[T.q] = 1"), theirs.f_test(([[0, 1, -2, 0, 0], [0, 0, 0, 1, 0]], [0, 1]))
    assert_allclose(some, [wanted.fvalue, wanted.pvalue, wanted.df_num, wanted.df_denom], rtol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("intercept", [True, False])
def test_fit_statistics(any_size, weights, intercept):
    x = design(any_size)[:, int(not intercept) : 3]
    theirs = sm.WLS(any_size.y, x, any_size[weights] if weights else 1.0).fit()
    ours = fit(any_size, "y ~ a + b" if intercept else "y ~ 0 + a + b", weights=weights)
    for name in ("nobs", "df_resid", "rsquared", "rsquared_adj", "fvalue", "fittedvalues"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-10, err_msg=name)
    assert_allclose(ours.resid, theirs.resid, atol=1e-10)
    assert_allclose([ours.aic, ours.bic], [theirs.aic + 2, theirs.bic + np.log(len(x))], rtol=1e-12)


def toeplitz_ar1(times, rho):
    return rho ** np.abs(np.subtract.outer(times, times))


def test_ar1_with_gaps_and_shuffled_rows_is_gls(table):
    table = table.sample(frac=0.7, random_state=0)
    theirs = sm.GLS(table.y, design(table), toeplitz_ar1(table.t.to_numpy(), 0.7)).fit()
    ours = fit(table, FORMULA, ar1=0.7, time="t")
    assert_allclose(ours.table[["estimate", "std_error"]].T, [theirs.params, theirs.bse], rtol=1e-9)
    found, wanted = [ours.sigma**2, ours.aic, ours.rsquared], [theirs.scale, theirs.aic + 2, theirs.rsquared]
    assert_allclose(found, wanted, rtol=1e-9)
    pd.testing.assert_series_equal(ours.resid, theirs.resid, check_names=False)
    assert np.isnan(ours.press)


def test_estimated_rho_is_the_autocorrelation_of_its_own_residuals(any_size):
    ours = fit(any_size, FORMULA, ar1=True)
    errors, given = ours.resid.to_numpy(), fit(any_size, FORMULA, ar1=ours.rho)
    assert_allclose(ours.rho, errors[1:] @ errors[:-1] / (errors[:-1] @ errors[:-1]), rtol=1e-9)
    assert_allclose(ours.table, given.table)
    assert_allclose(ours.aic, given.aic + 2)


def test_hac_weighs_pairs_by_the_time_between_them(table):
    table = table.sample(frac=0.6, random_state=1)
    ours, x = fit(table, FORMULA, cov="HAC", lags=4, time="t"), design(table)
    scores, bread = x * ours.resid.to_numpy()[:, None], np.linalg.inv(x.T @ x)
    kernel = np.maximum(1 - np.abs(np.subtract.outer(*[table.t.to_numpy()] * 2)) / 5, 0)
    assert_allclose(ours.cov_params(), bread @ scores.T @ kernel @ scores @ bread, rtol=1e-8)


@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_known_covariance_loses_the_rows_that_are_left_out(table, cov):
    covariance = toeplitz_ar1(table.t.to_numpy(), 0.5) + np.diag(table.w)
    table.loc[[3, 100], "a"] = np.nan
    used = table.dropna()
    model = sm.GLS(used.y, design(used), covariance[np.ix_(used.index, used.index)])
    theirs = model.fit(cov_type="nonrobust" if cov == "classical" else cov)
    ours = fit(table, FORMULA, error_cov=covariance, cov=cov)
    assert_allclose([ours.params, ours.bse], [theirs.params, theirs.bse], rtol=1e-9)
    assert_allclose([ours.aic, ours.rsquared], [theirs.aic + 2, theirs.rsquared], rtol=1e-10)


def test_zero_weights_do_not_count(table):
    table.loc[::4, "w"] = 0
    ours, without = (fit(rows, FORMULA, weights="w", cov="HC1") for rows in (table, table[table.w > 0]))
    assert (ours.nobs, ours.df_resid) == (180, 175)
    assert_allclose(ours.table, without.table)


def scikit_ridge(x, y, penalty, weights=None):
    scales = np.sqrt(np.average((x - np.average(x, 0, weights)) ** 2, 0, weights))
    theirs = Ridge(penalty, solver="svd").fit(x / scales, y, weights)
    return [theirs.intercept_, *theirs.coef_ / scales]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("penalty", [25.0, "auto"])
def test_ridge(any_size, weights, penalty):
    ours = fit(any_size, FORMULA, ridge=penalty, weights=weights)
    wanted = scikit_ridge(design(any_size)[:, 1:], any_size.y, ours.ridge, weights and any_size.w)
    assert_allclose(ours.params, wanted, rtol=1e-8)


@pytest.mark.parametrize("penalty", [1e-6, 3.0, "auto"])
def test_ridge_with_more_columns_than_rows(penalty):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20, 60)) * 10 ** random.uniform(-2, 2, 60), random.normal(size=20)
    ours = fit(pd.DataFrame(x).add_prefix("x").assign(y=y), "y ~ .", ridge=penalty)
    assert_allclose(ours.params, scikit_ridge(x, y, ours.ridge), rtol=1e-7)


def test_ridge_shows_no_statistic_of_least_squares(table):
    ours = fit(table, FORMULA, ridge=10)
    intervals = ours.predict_interval(table)[["lower", "upper"]]
    tables = [ours.bse, ours.pvalues, ours.conf_int(), ours.cov_params(), ours.tests, ours.anova().F, intervals]
    numbers = [ours.aic, ours.bic, ours.fvalue, ours.test("a = 0").pvalue]
    assert all(np.isnan(values).to_numpy().all() for values in [*tables, ours.influence.cooks_d, pd.Series(numbers)])
    assert_allclose(ours.df_resid, len(table) - ours.influence.leverage.sum())


def test_robust_errors_with_nothing_to_go_by_are_nan(table):
    """Each level is one cluster, so every cluster's residuals add up to zero."""
    ours = fit(table, "y ~ g", cluster="g")
    assert ours.bse.isna().all()
    assert np.isnan([ours.fvalue, ours.test("g[T.q] = 0").fvalue]).all()
    assert ours.predict_interval(table, "confidence").lower.isna().all()


def test_more_restrictions_than_clusters_cannot_be_tested(table):
    ours = fit(table, "y ~ a + b + w", cluster="g")
    assert np.isnan(ours.fvalue)
    assert_allclose(ours.pvalues, 2 * stats.t.sf(ours.tvalues.abs(), 2))
