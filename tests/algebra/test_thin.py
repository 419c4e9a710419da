"""Thin matrices against the arrays that they stand for, alone and through whole fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from statsmodels.stats.anova import anova_lm

from normeq_magic import fit, load
from normeq_magic.algebra.thin import Bordered, LowRank, Thin, plus_diagonal, squares_times, with_rows

WIDTH = 9


def examples(seed):
    rng = np.random.default_rng(seed)
    border = np.sort(rng.choice(WIDTH, 3, replace=False))
    whole = rng.normal(size=(WIDTH, WIDTH))
    whole += whole.T
    levels = np.where(np.isin(np.arange(WIDTH), border), 0, whole.diagonal())
    root = rng.normal(size=(2, WIDTH))
    inside = np.outer(levels != 0, levels != 0) & ~np.eye(WIDTH, dtype=bool)
    yield Bordered(border, whole[border], levels), whole * ~inside
    yield LowRank(levels, root, root), np.diag(levels) + root.T @ root


@pytest.mark.parametrize("seed", range(5))
def test_each_operation_is_that_of_the_whole(seed):
    vectors = np.random.default_rng(seed).uniform(1, 2, (2, WIDTH))
    operations = [
        np.asarray,
        lambda m: m.diagonal(),
        lambda m: m[0],
        lambda m: m[[4, -1]],
        lambda m: m[2, 5],
        lambda m: m[0, [1, 2]],
        lambda m: m[1:, [1, 2]],
        lambda m: m[np.ix_([1, 2], [3])],
        lambda m: vectors @ m,
        lambda m: m @ vectors[0],
        lambda m: 3 * m + m,
        lambda m: m + np.ones((WIDTH, WIDTH)),
        lambda m: plus_diagonal(m, vectors[0]),
        lambda m: with_rows(m, np.array([3]), vectors[:1]),
        lambda m: squares_times(m, vectors[0], vectors),
    ]
    for thin, whole in examples(seed):
        for operation in operations:
            assert_allclose(np.asarray(operation(thin)), operation(whole), atol=1e-12)


def many_levels(seed=0, rows=1500, levels=320):
    rng = np.random.default_rng(seed)
    g = rng.permutation(rows) % levels
    frame = pd.DataFrame({"g": [f"g{n:03}" for n in g], "state": g // 40, "h": rng.choice(list("abc"), rows)})
    frame["x"] = rng.normal(size=rows) + np.sin(g)
    frame["year"] = rng.integers(300, 320, rows)
    frame["w"] = rng.uniform(0.5, 2, rows)
    return frame.assign(y=frame.x + np.cos(g) + rng.normal(size=rows) * (1 + (frame.h == "a")))


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"weights": "w"}])
def test_a_long_factor_against_statsmodels(options):
    frame = many_levels()
    ours = fit(frame, "y ~ h * x + g", **options)
    theirs = smf.wls("y ~ h * x + g", frame, weights=frame.get(options.get("weights"), 1.0))
    theirs = theirs.fit(cov_type=options.get("cov", "nonrobust"), use_t=True)
    assert isinstance(ours._model.solution.gram, Thin)
    assert_allclose(ours.params, theirs.params[ours.params.index], atol=1e-9)
    assert_allclose(ours.bse, theirs.bse[ours.params.index])
    assert ours.fvalue == pytest.approx(float(theirs.fvalue))
    tests = anova_lm(theirs, typ=2, robust=options.get("cov", "").lower() or None)
    assert_allclose(ours.anova().F[:-1], tests.F[ours.anova().index[:-1]], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + h + g", {"cv": 16}),
        ("y ~ state + g + x", {"cov": "HC1"}),
        ("y ~ g + C(state) + x", {}),
        ("y ~ year + year^2 + year^3 + g", {"cov": "HC2"}),
        ("y ~ 0 + g + x", {"cluster": "state"}),
        ("y ~ x + g:x", {"weights": "w"}),
        ("y ~ C(year) * C(state) * h + x", {}),
        ("y ~ x + g", {"ridge": 3}),
        ("y ~ x + g + state", {"pinv": True, "cov": "HC1"}),
        ("y ~ x + g", {"ar1": 0.3}),
        ("y ~ x + g | h", {}),
    ],
)
def test_whole_fits_are_those_of_whole_matrices(formula, options, monkeypatch):
    frame = many_levels(1)

    def figures():
        m = fit(frame, formula, **options)
        shown = [m.table, m.anova(), m.vif, m.influence, m.tests, m.cv.r2, m.fvalue, m.df_resid, m.cov_params()]
        return [finding.code for finding in m.findings], *shown, m.predict_interval(frame[:9])

    codes, *thin = figures()
    for module in ("algebra.thin", "design.layout", "model.wald"):
        monkeypatch.setattr(f"normeq_magic.{module}.LEAST_WIDTH", 10**6)
    same_codes, *whole = figures()
    assert codes == same_codes
    for got, want in zip(thin, whole, strict=True):
        assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol=1e-5, atol=1e-8)


def test_a_thin_fit_is_saved_whole(tmp_path):
    frame = many_levels()
    m = fit(frame, "y ~ state + g + x", cov="HC1")
    m.save(tmp_path / "m.json")
    assert_allclose(*(own.predict_interval(frame[:9]).astype(float) for own in (m, load(tmp_path / "m.json"))))


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_by_the_dual(intercept, monkeypatch):
    rng = np.random.default_rng(2)
    x = pd.DataFrame(rng.normal(3, 2, (40, 400))).add_prefix("x")
    frame = x.assign(y=x.x0 + rng.normal(size=40), **{"flat": 5.0} if intercept else {})
    formula = "y ~ ." if intercept else "y ~ 0 + ."
    dual = fit(frame, formula, ridge=30)
    theirs = Ridge(30, fit_intercept=intercept).fit(x / x.std(ddof=0), frame.y)
    assert_allclose(dual.params[x.columns], theirs.coef_ / x.std(ddof=0), atol=1e-11)
    assert dual.aliased == ("flat",) * intercept
    figures = [dual.df_resid, dual.sigma, dual.press, dual.cv.rmse, fit(frame, formula, ridge=True).ridge]
    root = dual.steps().cholesky
    monkeypatch.setattr("normeq_magic.algebra.thin.LEAST_WIDTH", 10**6)
    primal = fit(frame, formula, ridge=30)
    assert_allclose(
        figures, [primal.df_resid, primal.sigma, primal.press, primal.cv.rmse, fit(frame, formula, ridge=True).ridge]
    )
    assert_allclose(root, primal.steps().cholesky, atol=1e-7)
