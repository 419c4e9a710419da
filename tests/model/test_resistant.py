"""The MM estimate: against figures from R's lmrob, its defining equations and its invariants."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, compare, fit
from normeq_magic.algebra.resistant import m_step, s_estimate
from normeq_magic.diagnostics.checks import downweighted
from normeq_magic.diagnostics.review import Review
from normeq_magic.notebook.cell import parse_cell
from tests.sources.kinds import KINDS, as_kind


def table(rows=80):
    """The first fifth of the rows is far out in x, and off the plane."""
    random = np.random.default_rng(3)
    x, z, noise = random.normal(size=(3, rows))
    frame = pd.DataFrame({"y": 1 + 2 * x - z + noise, "x": x, "z": z, "w": random.uniform(0.5, 2, rows)})
    frame.loc[: rows // 5 - 1, "x"] += 12
    return frame.assign(g=np.arange(rows) % 10)


def resistant(frame, formula="y ~ x + z", **options):
    return fit(frame, formula, resistant=True, **options)


def test_figures_from_lmrob():
    m = resistant(table())
    assert_allclose(m.params, [0.9590254, 2.178268, -1.000822], rtol=1e-4)
    assert_allclose(m.bse, [0.1160225, 0.1235458, 0.1260449], rtol=1e-4)
    assert_allclose([m.sigma, m.rsquared], [1.308309, 0.8479871], rtol=1e-4)
    m = resistant(table(), weights="w")
    assert_allclose(m.params, [0.9562032, 2.155371, -0.9740563], rtol=1e-4)
    assert_allclose(m.bse, [0.1248977, 0.1214058, 0.1366353], rtol=1e-4)


def test_the_kernel_alone_finds_the_same_fit():
    frame = table()
    columns = np.linalg.qr(np.column_stack([frame.x**0, frame.x, frame.z]))[0].T
    residuals, scale = s_estimate(columns, frame.y.to_numpy() - columns @ frame.y @ columns, 100, 1e-9)
    assert_allclose(m_step(columns, residuals, scale, 1e-9), resistant(frame).resid, atol=1e-5)


@pytest.mark.parametrize("rows", [80, 9000])
def test_all_rows_solve_the_equations_in_any_order(rows):
    frame = table(rows)
    m = resistant(frame)
    pulls = m.resid * (1 - (m.resid / m.sigma / 4.685061) ** 2).clip(0) ** 2
    assert_allclose([pulls.sum(), pulls @ frame.x, pulls @ frame.z], 0, atol=1e-6)
    assert_allclose(resistant(frame.sample(frac=1, random_state=0)).table, m.table, rtol=1e-7)


@pytest.mark.parametrize("column", ["x", "y"])
def test_how_wild_the_rows_are_does_not_matter(column):
    frame = table()
    frame.loc[:15, column] = 1e12
    assert_allclose(resistant(frame).table, resistant(table()).table, rtol=1e-5)


@pytest.mark.parametrize("rows", [400, 30_000])
def test_rare_levels_follow_their_own_majority(rows):
    frame = table(rows)[rows // 5 :].reset_index(drop=True)
    frame.loc[:69, "g"] = 10 + np.arange(70) // 7
    frame.loc[70:74, "g"] = [20, 21, 21, 22, 22]
    frame.loc[[*range(0, 70, 7), 71, 73], "y"] += 100
    m = resistant(frame, "y ~ x + z + C(g)")
    assert (m.params[3:-2].abs() < 3).all()
    assert_allclose(resistant(frame[::-1], m.formula).params, m.params, rtol=1e-6)


@pytest.mark.parametrize("rows", [40, 9000])
def test_a_majority_on_one_plane_is_the_fit(rows):
    frame = table(rows).eval("y = 0.1 + 0.3 * x")
    frame.loc[: rows // 3, "y"] += frame.w
    m = resistant(frame)
    assert_allclose(m.params, [0.1, 0.3, 0], atol=1e-12)
    assert m.sigma == 0
    assert_allclose(m.resid[:5], frame.w[:5])
    assert resistant(frame[rows // 2 :]).sigma == 0


def test_other_spellings_of_the_columns_give_the_same_fit():
    frame = table().eval("total = x + z").eval("far = z + 1e4").assign(one=1.0)
    want = resistant(frame).fittedvalues
    for formula in ("y ~ x + z + total", "y ~ x + far", "y ~ 0 + one + x + far"):
        assert_allclose(resistant(frame, formula).predict(frame), want, atol=1e-6)


def test_repeating_each_row_within_its_cluster_adds_no_information():
    frame = table(3000).assign(g=range(3000))
    assert_allclose(resistant(pd.concat([frame] * 3), cluster="g").bse, resistant(frame).bse, rtol=0.005)


@pytest.mark.parametrize("kind", KINDS)
def test_every_source_agrees(kind, tmp_path):
    frame = table(2600)
    options = {"weights": "w", "where": "z < 2", "cluster": "g"}
    got, want = (resistant(data, "y ~ x + z + C(g)", **options) for data in (as_kind(kind, frame, tmp_path), frame))
    assert_allclose(got.table, want.table, atol=1e-4)
    assert_allclose(got.cv.rmse, want.cv.rmse, rtol=1e-5)


def test_the_rest_of_the_result():
    frame = table()
    m = pickle.loads(pickle.dumps(resistant(frame)))
    assert "Resistant fit" in m._repr_html_()
    assert np.isnan([m.aic, *m.influence.cooks_d]).all()
    assert_allclose(np.linalg.solve(m.steps().xtx, m.steps().xty), m.params)
    band = m.predict_interval(frame[20:])
    assert_allclose(band.upper - band.predicted, 2 * m.sigma, rtol=0.1)
    models = compare(frame, ["y ~ x", "y ~ x + z"], resistant=True).table
    assert_allclose(models.f_pvalue.iloc[1], m.pvalues["z"])
    assert "robustbase::lmrob(y ~ x + z" in m.code("r")
    for refused in (m.code, lambda: resistant(frame, cluster="g").code("r")):
        with pytest.raises(NormeqError, match="no translation"):
            refused()


def test_the_rows_with_little_weight_are_named():
    frame = table().rename(index="r{}".format)
    frame.loc["r40", "y"] = 1000
    (finding,) = downweighted.check(Review.of(resistant(frame)._analysis))
    assert (finding.code, finding.severity) == ("downweighted", "note")
    assert "17 rows" in finding.message and "first: `r40`" in finding.message and "11 more" in finding.message
    assert not list(downweighted.check(Review.of(fit(frame, "y ~ x")._analysis)))


@pytest.mark.parametrize(
    "other", [{"ridge": 1}, {"cov": "HC3"}, {"ar1": True}, {"pinv": True}, {"error_cov": np.eye(80)}]
)
def test_pairs_without_a_meaning_are_refused(other):
    with pytest.raises(NormeqError, match="do not combine"):
        resistant(table(), **other)


def test_too_many_columns_are_refused():
    with pytest.raises(NormeqError, match="at most 200 columns"):
        resistant(table(900).assign(g=np.arange(900) % 300), "y ~ C(g)")


def test_not_converging_is_an_error(monkeypatch):
    monkeypatch.setattr("normeq_magic.estimators.resistant._MOST_PASSES", 2)
    with pytest.raises(NormeqError, match="does not converge"):
        resistant(table())


def test_robust_offers_both_meanings():
    for ask in (lambda: fit(table(), "y ~ x", robust=True), lambda: parse_cell("df y ~ x --robust")):
        with pytest.raises(NormeqError, match=r"--cov HC3.*--resistant"):
            ask()
