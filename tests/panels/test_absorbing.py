"""Absorbed effects give what their dummies give."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, compare, fit
from normeq_magic.algebra import effects, level_sums, sparse_solver
from normeq_magic.design import absorbing
from tests.panels.simulated import dummies, movers, panel

FACTORS = [("worker",), ("worker", "firm"), ("year", "worker", "firm"), ("state", "worker")]
TERMS = "x + d + kind + x:kind"


def both(frame, factors, terms=TERMS, **options):
    absorbed = fit(frame, f"y ~ {terms} | {' + '.join(factors)}", **options)
    return absorbed, fit(frame.loc[absorbed.resid.index], f"y ~ {terms} + {dummies(*factors)}", **options)


@pytest.mark.parametrize("factors", FACTORS)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_estimates_and_errors(factors, weights, cov):
    absorbed, plain = both(panel(), factors, weights=weights, cov=cov)
    assert_allclose(absorbed.table, plain.table.loc[absorbed.params.index], rtol=1e-8)
    for name in ("df_resid", "sigma", "rsquared", "rsquared_adj", "aic", "press", "resid"):
        assert_allclose(getattr(absorbed, name), getattr(plain, name), rtol=1e-8, atol=1e-10, err_msg=name)
    assert_allclose(absorbed.test("x = 2, d = 1").fvalue, plain.test("x = 2, d = 1").fvalue, rtol=1e-8)
    assert_allclose(absorbed.anova().loc["x:kind"], plain.anova().loc["x:kind"], rtol=1e-7)


@pytest.mark.parametrize("factors", FACTORS[:3])
def test_against_statsmodels(factors):
    frame = panel(1)
    m = fit(frame, f"y ~ x + d | {' + '.join(factors)}", weights="w")
    theirs = smf.wls(f"y ~ x + d + {dummies(*factors)}", frame, weights=frame.w).fit()
    effects_only = smf.wls(f"y ~ {dummies(*factors)}", frame, weights=frame.w).fit()
    assert_allclose([m.params, m.bse], [theirs.params[["x", "d"]], theirs.bse[["x", "d"]]], rtol=1e-9)
    assert_allclose(m.rsquared_within, 1 - theirs.ssr / effects_only.ssr, rtol=1e-9)
    assert_allclose(m.fvalue, theirs.compare_f_test(effects_only)[0], rtol=1e-8)


@pytest.mark.parametrize("factors", FACTORS)
def test_predictions_effects_and_influence(factors):
    frame = panel(2)
    absorbed, plain = both(frame, factors, weights="w")
    new = frame.head(40).assign(x=lambda rows: rows.x + 0.3)
    for kind in ("prediction", "confidence"):
        ours, theirs = (m.predict_interval(new, kind).iloc[:, :3] for m in (absorbed, plain))
        assert_allclose(ours, theirs, rtol=1e-8)
    assert_allclose(absorbed.influence.iloc[:, :2], plain.influence.iloc[:, :2], rtol=1e-7)
    simple = fit(frame, f"y ~ x | {' + '.join(factors)}")
    parts = [frame[name].map(own) for name, own in simple.fixed_effects.items()]
    assert list(simple.fixed_effects) == list(factors)
    assert_allclose(sum(parts) + simple.params["x"] * frame.x, simple.fittedvalues)
    assert all(own.iloc[0] == 0 for own in list(simple.fixed_effects.values())[1:])


def test_cooks_distance_is_the_move_of_the_slopes():
    frame = panel(3)
    m = fit(frame, "y ~ x + d | worker + firm")
    row = m.influence.cooks_d.idxmax()
    move = (m.params - fit(frame.drop(row), "y ~ x + d | worker + firm").params).to_numpy()
    assert_allclose(m.influence.cooks_d[row], move @ np.linalg.solve(m.cov_params(), move) / 2, rtol=1e-8)


@pytest.mark.parametrize("factors", [("worker",), ("worker", "year"), ("year", "firm")])
@pytest.mark.parametrize("weights", [None, "w"])
def test_cr2(factors, weights):
    absorbed, plain = both(panel(), factors, "x + d", cluster="state", cov="CR2", weights=weights)
    assert_allclose(absorbed.table, plain.table.loc[["x", "d"]], rtol=1e-6)


@pytest.mark.parametrize(("factors", "nested"), [(("worker",), 59), (("worker", "year"), 59), (("year",), 0)])
def test_effects_within_clusters_cost_no_degrees_of_freedom(factors, nested):
    absorbed, plain = both(panel(), factors, "x + d", cluster="state")
    ratio = plain.df_resid / (plain.df_resid + nested)
    assert_allclose(absorbed.bse, plain.bse[["x", "d"]] * np.sqrt(ratio), rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_singletons_go_until_none_is_left(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(size, size=200) for name, size in {"a": 70, "b": 40, "c": 9}.items()})
    frame[["x", "y"]] = rng.normal(size=(200, 2))
    left = frame
    while (alone := pd.concat([left.groupby(name).x.transform("size") == 1 for name in "abc"], axis=1)).any(axis=None):
        left = left[~alone.any(axis=1)]
    m = fit(frame, "y ~ scale(x) | a + b + c")
    assert m.resid.index.equals(left.index)
    assert m.excluded.rows.sum() == 200 - len(left)
    assert_allclose(m.bse, fit(left, f"y ~ scale(x) + {dummies(*'abc')}").bse[["scale(x)"]], rtol=1e-8)


def test_what_the_effects_explain_is_dropped_and_named():
    frame = panel().eval("born = 1950 + worker % 7 / 10").eval("age = year - born").eval("shifted = x + 0.1 * born")
    m = fit(frame, "y ~ born + x + age + shifted + d | worker + year")
    assert m.aliased == ("born", "age", "shifted")
    assert_allclose(m.table, fit(frame, "y ~ x + d | worker + year").table, rtol=1e-9)
    said = " ".join(finding.message for finding in m.findings)
    assert "explain all of `born` and `age`" in said and "`shifted` = `x` + the absorbed effects" in said


def test_a_column_that_hardly_varies_within_groups_keeps_its_digits():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(30).repeat(5)})
    frame["x"] = 1e8 * np.sin(frame.g) + rng.normal(size=150)
    frame["y"] = 3 * frame.x + 1e8 * np.cos(frame.g) + rng.normal(size=150)
    x, y = (np.array(list(map(Fraction, frame[name]))).reshape(30, 5) for name in "xy")
    x = x - x.sum(axis=1, keepdims=True) / 5
    assert_allclose(fit(frame, "y ~ x | g").params["x"], float((x * y).sum() / (x * x).sum()), rtol=1e-12)


def test_powers_take_the_precise_route():
    frame = panel().eval("t = 1000 + x")
    m = fit(frame, "y ~ t + t^2 + t^3 + kind | worker + firm")
    assert_allclose(m.table.loc["t^3"], fit(frame, "y ~ x + x^2 + x^3 + kind | worker + firm").table.loc["x^3"], 1e-5)


@pytest.fixture
def iterative(monkeypatch):
    """The routes of large data, on small data."""
    monkeypatch.setattr(effects, "_DENSE_LEVELS", 0)
    monkeypatch.setattr(absorbing, "_ALWAYS_REFINED", 0)
    monkeypatch.setattr(level_sums, "_LOOSE_PAIRS", 100)


@pytest.mark.parametrize(("share", "reach"), [(1, None), (0.15, None), (0.5, 1), (0, None)])
@pytest.mark.parametrize("factors", [("worker", "firm"), ("worker", "firm", "year")])
@pytest.mark.parametrize("step_cost", [1e-3, 1e9])
@pytest.mark.usefixtures("iterative")
def test_iterative_and_sparse_solves(share, reach, factors, step_cost, monkeypatch):
    monkeypatch.setattr(sparse_solver, "_STEP_COST", step_cost)
    frame = movers(0, 300, 40, share, reach).eval("tenure = firm / 7 + worker / 3")
    absorbed, plain = both(frame, factors, "x + tenure", cov="HC3")
    assert absorbed.aliased == ("tenure",) and absorbed.df_resid == plain.df_resid
    assert_allclose(absorbed.table, plain.table.loc[["x"]], rtol=1e-8)
    assert_allclose(fit(frame, f"y ~ x | {' + '.join(factors)}").resid, plain.resid, atol=1e-8)


@pytest.mark.usefixtures("iterative")
def test_a_solve_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(sparse_solver, "MOST_STEPS", 2)
    monkeypatch.setattr(sparse_solver, "_STEP_COST", 1e-9)
    with pytest.raises(NormeqError, match="does not converge"):
        fit(movers(0, 300, 40, 0.5, 1), "y ~ x | worker + firm")


def test_rows_that_the_effects_cannot_predict():
    frame = movers(0, 100, 10, 0)
    m = fit(frame, "y ~ x | worker + firm")
    home = frame.firm[0]
    new = {"x": [0, 0, 0], "worker": [0, 0, 999], "firm": [home, (home + 1) % 10, home]}
    assert m.predict(new, unseen="nan").isna().tolist() == [False, True, True]
    for rows, words in ((slice(2), "No chain"), (slice(2, 3), "999")):
        with pytest.raises(NormeqError, match=words):
            m.predict(pd.DataFrame(new)[rows])


@pytest.mark.parametrize("response", ["y", "log(y)"])
def test_each_fold_estimates_the_effects_afresh(response):
    frame = panel(4)
    formula = f"{response} ~ x + d | worker + firm"
    m = fit(frame, formula, cluster="worker")
    misses = []
    for fold in range(1, 6):
        train, test = frame[m.cv.folds != fold], frame[m.cv.folds == fold]
        own = fit(train, f"{response} ~ x + d + {dummies('worker', 'firm')}")
        misses.append(test.eval(response) - own.predict(test, unseen="nan"))
    assert_allclose(m.cv.rmse, np.sqrt((pd.concat(misses) ** 2).mean()), rtol=1e-8)
    assert "Within R²" in repr(m)


def test_combinations_and_effects_alone():
    frame = panel()
    by_hand = fit(frame.assign(cell=frame.kind + frame.year.astype(str)), "y ~ x | worker + cell")
    for spelling in ("kind^year", "kind:year"):
        assert_allclose(fit(frame, f"y ~ x | worker + {spelling}").table, by_hand.table)
    alone = fit(frame, "y ~ 1 | worker")
    assert alone.params.empty and "<img" in alone._repr_html_()
    assert_allclose(alone.fixed_effects["worker"], frame.groupby("worker").y.mean())
    assert list(fit(frame[["y", "x", "worker"]], "y ~ . | worker").params.index) == ["x"]


def test_comparison_and_pickle():
    frame = panel()
    models = compare(frame, {"pooled": "y ~ x", "within": "y ~ x | worker", "more": "y ~ x + d | worker"})
    assert models.table.nested.isna().tolist() == [True, True, False]
    assert_allclose(models.table.fvalue["more"], models["more"].tvalues["d"] ** 2)
    assert models.table.cv_rmse.idxmin() == "more" and "Absorbed" in repr(models)
    assert_allclose(pickle.loads(pickle.dumps(models["more"])).predict(frame), models["more"].fittedvalues)
