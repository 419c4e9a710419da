"""Influence, variance inflation, conditioning, residual tests, anova() and test()."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats import diagnostic, stattools

from normeq_magic import NormeqError, fit
from normeq_magic.diagnostics.conditioning import correlated_pairs, spectrum


@pytest.mark.parametrize("weights", [None, "w"])
def test_influence_and_press(table, weights):
    ours, roots = fit(table, "y ~ a + b + g", weights=weights), np.sqrt(table.w if weights else 1 + 0 * table.w)
    x = smf.ols("y ~ a + b + g", table).exog * roots.to_numpy()[:, None]
    theirs = sm.OLS(table.y * roots, x).fit().get_influence()
    wanted = [theirs.hat_matrix_diag, theirs.resid_studentized_external, theirs.cooks_distance[0]]
    assert_allclose(ours.influence.T, wanted, rtol=1e-8)
    assert_allclose(ours.press, theirs.ess_press)


def test_a_row_with_a_level_to_itself_has_no_influence_statistics(table):
    table.loc[7, "g"] = "alone"
    ours = fit(table, "y ~ a + g")
    assert_allclose(ours.influence.loc[7], [1, np.nan, np.nan])
    assert np.isnan(ours.press)


def test_residual_tests(any_size):
    ours, theirs = fit(any_size, "y ~ a + b + g").tests, smf.ols("y ~ a + b + g", any_size).fit()
    reset = diagnostic.linear_reset(theirs, 3, use_f=True)
    wanted = {
        "breusch_pagan": diagnostic.het_breuschpagan(theirs.resid, theirs.model.exog)[:2],
        "reset": (reset.fvalue, reset.pvalue),
        "jarque_bera": stattools.jarque_bera(theirs.resid)[:2],
    }
    for name, values in wanted.items():
        assert_allclose(ours.loc[name], values, rtol=1e-6, atol=1e-200, err_msg=name)
    assert_allclose(ours.statistic["durbin_watson"], stattools.durbin_watson(theirs.resid))


def test_durbin_watson_p_value_comes_from_the_designs_own_moments(table):
    table = table.sample(40, random_state=0)
    x, steps = smf.ols("y ~ a + b", table).exog, np.diff(np.eye(40), axis=0)
    basis = np.linalg.svd(x)[0][:, 3:]
    values = np.linalg.eigvalsh(basis.T @ steps.T @ steps @ basis)
    statistic, pvalue = fit(table, "y ~ a + b").tests.loc["durbin_watson"]
    assert_allclose(pvalue, 2 * stats.norm.sf(abs(statistic - values.mean()) / np.sqrt(2 * values.var() / 39)))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ridge": 5}], ids=str)
@pytest.mark.parametrize("noise", [1, 1e-3])
def test_vif_is_fox_and_monettes(table, options, noise):
    table["c"] = table.a + (table.g == "q") + noise * table.b
    x = np.column_stack([table.a, table.c, table.g == "q", table.g == "r"])
    covariance = np.cov(x.T, aweights=table.w if "weights" in options else None)

    def determinant(columns):
        return np.linalg.det(covariance[np.ix_(columns, columns)])

    parts = [([0], [1, 2, 3]), ([1], [0, 2, 3]), ([2, 3], [0, 1])]
    wanted = [determinant(own) * determinant(rest) / np.linalg.det(covariance) for own, rest in parts]
    assert_allclose(fit(table, "y ~ a + c + g", **options).vif, wanted, rtol=1e-6)


def test_conditioning(table):
    table["c"] = table.a + 1e-5 * table.w
    model, x = fit(table, "y ~ a + b + c")._model, table[["a", "b", "c"]].to_numpy()
    found, values = spectrum(model), np.linalg.svd(stats.zscore(x) / np.sqrt(len(x)), compute_uv=False)
    assert_allclose(found.singular_values, values, rtol=1e-6)
    assert_allclose(found.scaled_condition, (values[0] / values[-1]) ** 2, rtol=1e-6)
    assert_allclose(found.raw_condition, np.linalg.cond(sm.add_constant(x)) ** 2, rtol=1e-6)
    assert correlated_pairs(model, 1) == [("a", "c", pytest.approx(table.a.corr(table.c)))]


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_anova_is_type_two(table, cov):
    formula = "y ~ a + g * h + a:g"
    theirs = sm.stats.anova_lm(smf.ols(formula, table).fit(), typ=2, robust="hc3" if cov == "HC3" else None)
    ours = fit(table, formula, cov=cov).anova().loc[theirs.index]
    assert_allclose(ours[["df", "F", "pvalue"]], theirs[["df", "F", "PR(>F)"]], rtol=1e-7)
    assert_allclose(ours.sum_sq[:-1], theirs.sum_sq[:-1] * (np.nan if cov == "HC3" else 1))


@pytest.mark.parametrize("cell", ["pu", "qu", "rv"])
@pytest.mark.parametrize("pinv", [False, True])
def test_anova_with_an_empty_cell_compares_the_right_models(table, cell, pinv):
    table = table[table.g + table.h != cell]
    rss = {terms: fit(table, f"y ~ {terms}").anova().sum_sq["Residual"] for terms in ("g", "h", "g + h", "g * h")}
    ours = fit(table, "y ~ g * h", pinv=pinv).anova()
    assert list(ours.df[:-1]) == [2, 1, 1]
    assert_allclose(ours.sum_sq[:-1], [rss["h"] - rss["g + h"], rss["g"] - rss["g + h"], rss["g + h"] - rss["g * h"]])


def test_anova_gives_no_credit_to_a_term_that_others_can_replace(table):
    ours = fit(table.assign(total=table.a + table.b), "y ~ a + b + total + g").anova()
    assert list(ours.df[:-1]) == [0, 0, 0, 2]
    assert_allclose(ours.F["g"], fit(table, "y ~ a + b + g").anova().F["g"])


def test_tests_do_not_depend_on_an_offset(table):
    far = table.assign(t=table.t + 1.7e9)
    near, far = (fit(rows, "y ~ a + t + t^2", cov="HC1") for rows in (table, far))
    assert_allclose(far.test("t = 0, t^2 = 0"), near.test("t = 0, t^2 = 0"), rtol=1e-6)
    assert_allclose(far.fvalue, near.fvalue, rtol=1e-6)


@pytest.mark.parametrize("text", ["a = b = 0", "a, b", "a == 0 and b == 0", "a + b = 0; (a - b) / 2 = 0", "`a`, -b"])
def test_spellings_of_one_hypothesis(table, text):
    ours = fit(table, "y ~ a + b")
    assert_allclose(ours.test(text).fvalue, ours.fvalue)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("aa = 0", "no coefficient"),
        ("a * b = 0", "cannot be read"),
        ("a / 0 = 1", "cannot be read"),
        ("a = 1e999", "cannot be read"),
        ("", "cannot be read"),
        ("a > 0", "takes equations"),
        ("a = 0, 2 * a = 1", "repeats or contradicts"),
        ("twice = 0", "aliased"),
        (np.eye(2), "as text"),
    ],
)
def test_refused_hypotheses(table, text, cause):
    with pytest.raises(NormeqError, match=cause):
        fit(table.assign(twice=2 * table.a), "y ~ a + b + twice").test(text)


def test_a_long_factor_beside_few_numbers(table):
    ours, dummies = fit(table, "y ~ C(firm) + a"), np.eye(25)[table.firm][:, 1:]
    assert_allclose(ours.vif, 1 / (1 - fit(table, "a ~ C(firm)").rsquared))
    wanted = sorted(np.abs(np.corrcoef(table.a, dummies.T)[0, 1:]))[:-4:-1]
    assert_allclose([abs(r) for _, _, r in correlated_pairs(ours._model, 3)], wanted)
    assert not correlated_pairs(fit(table, "y ~ C(firm)")._model, 3)
    assert not correlated_pairs(fit(table, "y ~ 1")._model, 3)


def test_under_pinv_a_test_is_of_the_coefficients_shown(table):
    ours = fit(table.assign(total=table.a + table.b), "y ~ a + b + total", pinv=True)
    for name in ("a", "total"):
        assert_allclose(ours.test(f"{name} = 0.2").fvalue, ((ours.params[name] - 0.2) / ours.bse[name]) ** 2)
    with pytest.raises(NormeqError, match="repeats or contradicts"):
        ours.test("a, b, total")
