"""Two-stage least squares and its tests, against their textbook formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.sandbox.regression.gmm import IV2SLS

from normeq_magic import NormeqError, fit
from tests.panels.simulated import dummies, panel

ERRORS = [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cluster": "state"}, {"cluster": "state", "cov": "CR2"}]
ERRORS += [{"cluster": "worker + firm"}, {"cov": "HAC"}, {"weights": "w", "cov": "HC0"}]


def projected(frame, instrumented, instruments, weights=None):
    """Least squares on these rows is two-stage least squares, residuals and all."""
    fitted = {name: fit(frame, f"{name} ~ {instruments}", weights=weights).fittedvalues for name in instrumented}
    slopes = fit(frame.assign(**fitted), f"y ~ x + kind + {' + '.join(instrumented)}", weights=weights).params
    return frame.assign(y=frame.y - sum(slopes[name] * (frame[name] - fitted[name]) for name in fitted), **fitted)


def test_against_statsmodels():
    frame = panel()
    m = fit(frame, "y ~ x | d + e ~ z1 + z2 + z3")
    theirs = IV2SLS(frame.y, *(sm.add_constant(frame[c]) for c in (["d", "e", "x"], ["x", "z1", "z2", "z3"]))).fit()
    assert list(m.params.index) == ["Intercept", "d", "e", "x"]
    assert_allclose([m.params, m.bse], [theirs.params, theirs.bse], rtol=1e-9)
    assert_allclose([m.rsquared, m.fvalue], [theirs.rsquared, theirs.fvalue], rtol=1e-9)
    assert_allclose(m.resid, theirs.resid, atol=1e-10)
    assert_allclose(m.predict(frame[["x", "d", "e"]]), theirs.fittedvalues)
    assert not m.predict_interval(frame[["x", "d", "e"]]).extrapolated.any()


@pytest.mark.parametrize("options", ERRORS)
def test_every_kind_of_errors(options):
    frame = panel(1)
    m = fit(frame, "y ~ x + kind | d ~ z1 + z2", **options)
    rows = projected(frame, ["d"], "x + kind + z1 + z2", options.get("weights"))
    assert_allclose(m.table, fit(rows, "y ~ d + x + kind", **options).table, rtol=1e-8)
    first = fit(frame, "d ~ x + kind + z1 + z2", **options).test("z1 = 0, z2 = 0")
    if options.get("cluster") != "worker + firm":  # mending a negative variance depends on the other columns
        assert_allclose(m.first_stage.loc["d", ["fvalue", "pvalue"]], first[:2], rtol=1e-6)
    assert "First stage" in repr(m)


@pytest.mark.parametrize("options", ERRORS[:4])
def test_the_tests(options):
    frame = panel(0)
    m = fit(frame, "y ~ x | worker | d ~ z1 + z2", **options)
    frame["v"] = fit(frame, "d ~ x + z1 + z2 | worker").resid
    controlled = fit(frame, "y ~ x + d + v | worker", **options).test("v = 0")
    assert_allclose(m.tests.loc["endogeneity"], controlled[:2], rtol=1e-7)
    instruments = m._analysis.instruments
    for end in instruments.anderson_rubin[0]:
        test = fit(frame, f"y - {end} * d ~ x + z1 + z2 | worker", **options).test("z1 = 0, z2 = 0")
        assert_allclose(test.pvalue, 0.05, rtol=1e-6)


def test_sargan_and_hansen():
    frame = panel(3)
    formula = "y ~ x | d ~ z1 + z2 + z3"
    errors = fit(frame, formula).resid
    sargan = len(frame) * smf.ols("errors ~ x + z1 + z2 + z3", frame.assign(errors=errors)).fit().rsquared
    assert_allclose(fit(frame, formula).tests.statistic["over_identification"], sargan, rtol=1e-8)
    x, z = (sm.add_constant(frame[names]).to_numpy() for names in (["x", "d"], ["x", "z1", "z2", "z3"]))
    weighting = np.linalg.inv(z.T * errors.to_numpy() ** 2 @ z)
    moments = z.T @ (frame.y - x @ np.linalg.solve(x.T @ z @ weighting @ z.T @ x, x.T @ z @ weighting @ z.T @ frame.y))
    got = fit(frame, formula, cov="HC0").tests.statistic["over_identification"]
    assert_allclose(got, moments @ weighting @ moments, rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"weights": "w"}])
def test_with_absorbed_effects(options):
    frame = panel(4)
    m = fit(frame, "y ~ x | worker + firm | d + d:kind ~ z1 + z1:kind", **options)
    plain = fit(frame, f"y ~ x + {dummies('worker', 'firm')} | d + d:kind ~ z1 + z1:kind", **options)
    assert_allclose(m.table, plain.table.loc[m.params.index], rtol=1e-7)
    assert_allclose(m.first_stage, plain.first_stage, rtol=1e-7)
    assert_allclose(m.predict(frame.head()), plain.predict(frame.head()), rtol=1e-9)
    assert np.isfinite(m.cv.rmse) and "<img" in m._repr_html_()


def test_each_fold_fits_both_stages():
    frame = panel(5)
    formula = "y ~ x + kind | d + e ~ z1 + z2 + z3"
    folds = fit(frame, formula).cv.folds
    misses = [frame.y[folds == k] - fit(frame[folds != k], formula).predict(frame[folds == k]) for k in range(1, 6)]
    assert_allclose(fit(frame, formula).cv.rmse, np.sqrt((pd.concat(misses) ** 2).mean()), rtol=1e-9)


def test_ill_conditioned_controls_and_spare_columns():
    frame = panel(6).eval("t = 2000 + x").eval("twice = 2 * z1")
    want = fit(frame, "y ~ x + x^2 + x^3 | d ~ z1").table.loc["d"]
    assert_allclose(fit(frame, "y ~ t + t^2 + t^3 | d ~ z1").table.loc["d"], want, rtol=1e-6)
    assert_allclose(fit(frame, "y ~ x + x^2 + x^3 | d ~ z1 + twice + x").table.loc["d"], want, rtol=1e-8)
    assert_allclose(fit(frame, "y ~ x | twice ~ z1").params[["twice", "x"]], fit(frame, "y ~ twice + x").params[1:])


def findings(m):
    return {finding.code: finding for finding in m.findings if finding.severity == "warning"}


def test_weak_and_disagreeing_instruments_are_named():
    frame = panel(7)
    frame["idle"] = np.random.default_rng(0).normal(size=len(frame))
    weak = fit(frame, "y ~ x | worker | d ~ idle")
    assert "Anderson–Rubin" in findings(weak)["weak-instruments"].evidence and "coefficients" in weak.doubts
    assert "weak-instruments" in findings(fit(frame.eval("e = e - z3 + z2 + d"), "y ~ x | worker | d + e ~ z1 + z2"))
    assert not findings(fit(frame, "y ~ x | worker | d ~ z1 + z2")).keys() & {
        "weak-instruments",
        "instruments-disagree",
    }
    assert "instruments-disagree" in findings(fit(frame.eval("y = y + 2 * z2"), "y ~ x | worker | d ~ z1 + z2"))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x | d + e ~ z1", "too few instruments: 1 for `d` and `e`"),
        ("y ~ x | d ~ x", "`x` adds nothing"),
        ("y ~ x | worker | d ~ state", "`state` adds nothing to the other columns and the effects"),
        ("y ~ x + d | d ~ z1", "`d` is instrumented"),
        ("y ~ x + d:x | d ~ z1", "cannot be taken as given"),
        ("y ~ x | d ~ d", "`d` is instrumented"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(NormeqError, match=words):
        fit(panel(), formula)
