import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from normeq_magic.diagnostics import importance

TERMS = {"a": "a", "np.log(b)": "b", "g": "g", "h": "h", "a:g": "ag", "I(a * b)": "ab"}


def formula_of(variables):
    return "y ~ " + " + ".join(["1", *(term for term, uses in TERMS.items() if set(uses) <= set(variables))])


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_share_is_the_mean_gain_over_every_order(table, weights):
    subsets = (subset for size in range(5) for subset in itertools.combinations("abgh", size))
    r2 = {frozenset(s): smf.wls(formula_of(s), table, weights=table.get(weights, 1.0)).fit().rsquared for s in subsets}
    found = fit(table, formula_of("abgh"), weights=weights).importance
    for name in "abgh":
        befores = [frozenset(order[: order.index(name)]) for order in itertools.permutations("abgh")]
        assert_allclose(found.share[name], np.mean([r2[before | {name}] - r2[before] for before in befores]))
    assert found.share.is_monotonic_decreasing


def test_a_loss_is_the_rise_in_held_out_error(table):
    m = fit(table, formula_of("abgh"))
    for name, loss in m.importance.cv_loss.items():
        assert_allclose(loss, fit(table, formula_of({*"abgh"} - {name})).cv.rmse - m.cv.rmse, atol=1e-10)
    assert fit(table, "y ~ a", cv=0).importance.cv_loss.isna().all()


@pytest.mark.parametrize("seed", range(4))
def test_sampled_shares_add_up_and_are_near_the_exact_ones(seed, monkeypatch):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.normal(size=(200, 8)) @ random.normal(size=(8, 8))).add_prefix("x")
    frame = x.assign(twin=x.x0, y=x @ random.normal(size=8) + random.normal(size=200))
    m = fit(frame, "y ~ . + x1:x2")
    exact = m.importance.share
    monkeypatch.setattr(importance, "MOST_ENUMERATED", 0)
    sampled = m.importance.share
    assert_allclose([exact.sum(), sampled.sum()], m.rsquared)
    assert_allclose(exact["twin"], exact["x0"])
    assert 0 < (sampled - exact).abs().max() < 0.015


def test_what_it_cannot_share_out_is_refused(table):
    assert fit(table, "y ~ 1").importance.empty
    for m in (fit(table, "y ~ a | firm"), fit(table, "y ~ 1 | a ~ b"), fit(table, "y ~ a", ridge=1)):
        with pytest.raises(NormeqError, match="needs a fit without"):
            _ = m.importance


def test_a_long_table_of_coefficients_starts_with_what_matters():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 40))).add_prefix("x")
    report = repr(fit(frame.assign(x0=frame.x0 + 3 * frame.x39 - 2 * frame.x31), "x0 ~ ."))
    first = [line.split()[0] for line in report[report.index("\nIntercept") :].splitlines() if line.startswith("x")]
    assert first[:2] == ["x39", "x31"]
