import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import PredefinedSplit

from normeq_magic import NormeqError, fit

FORMULA = "y ~ a + b + g + h + t"


def columns_of(table):
    return pd.get_dummies(table[["a", "b", "t", "g", "h"]], drop_first=True, dtype=float).iloc[:, [0, 1, 3, 4, 5, 2]]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("penalty", [0.01, 0.2, 50])
def test_it_is_scikit_learns_on_standardised_columns(table, penalty, weighted):
    x = columns_of(table)
    weights = table.w if weighted else np.ones(len(table))
    spreads = np.sqrt(np.cov(x.T, aweights=weights, ddof=0).diagonal())
    want = Lasso(penalty, tol=1e-13, max_iter=10**5).fit(x / spreads, table.y, weights)
    m = fit(table, FORMULA, lasso=penalty, weights="w" if weighted else None)
    assert_allclose(m.params, [want.intercept_, *want.coef_ / spreads], atol=1e-8)
    assert_allclose(m.predict(table), want.predict(x / spreads), atol=1e-8)
    assert m.df_resid == pytest.approx(len(table) - 1 - np.count_nonzero(want.coef_))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("intercept", [True, False])
def test_wide_and_aliased_columns_meet_the_conditions_for_a_minimum(seed, intercept):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.normal(1, 1, (30, 50)) * random.lognormal(0, 3, 50)).add_prefix("x")
    x = x.assign(twin=x.x0, total=x.x1 + x.x2)
    y = x.x0 / x.x0.std() + x.total / x.total.std() + random.normal(size=30)
    penalty = random.uniform(0.02, 0.4)
    m = fit(x.assign(y=y), "y ~ ." if intercept else "y ~ 0 + .", lasso=penalty)
    pulls = x.T @ m.resid / len(x) / x.std(ddof=0)
    slopes = m.params[x.columns]
    assert (pulls.abs() <= penalty * (1 + 1e-6)).all() and slopes.any()
    assert_allclose(pulls[slopes != 0], penalty * np.sign(slopes[slopes != 0]), rtol=1e-6)


def test_the_chosen_penalty_is_near_that_of_lasso_cv_on_the_same_folds():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(400, 25))).add_prefix("x")
    m = fit(x.assign(y=x.x0 - x.x1 + random.normal(size=400)), "y ~ .", lasso=True)
    y = m.fittedvalues + m.resid
    want = LassoCV(cv=PredefinedSplit(m.cv.folds)).fit(x / x.std(ddof=0), y)
    assert_allclose(m.params[1:], want.coef_ / x.std(ddof=0), atol=0.01)
    assert (m.params == 0).sum() > 10 and "(chosen)" in repr(m)


def test_cross_validation_refits_the_lasso(table):
    m = fit(table, "y ~ a + b + t", lasso=0.3)
    folds = m.cv.folds
    fits = {fold: fit(table[folds != fold], m.formula, lasso=0.3) for fold in folds.unique()}
    errors = pd.concat(table.y[folds == fold] - each.predict(table[folds == fold]) for fold, each in fits.items())
    assert_allclose(m.cv.rmse, np.sqrt((errors**2).mean()))


def test_it_has_no_errors_and_says_so(table):
    m = fit(table, FORMULA, lasso=0.1)
    assert m.bse.isna().all() and "intervals" in m.doubts and "λ = 0.1" in m.to_html()
    with pytest.raises(NormeqError, match="--lasso"):
        _ = m.importance
    with pytest.raises(NormeqError, match="absorbed"):
        fit(table, "y ~ a | firm", lasso=0.1)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ I(0 * a)", "I(0 * y) ~ a"])
def test_with_nothing_to_choose_it_gives_the_mean(table, formula):
    m = fit(table, formula, lasso=True)
    assert_allclose(m.resid.sum(), 0, atol=1e-9)
    assert not m.params[1:].any() and repr(m)
