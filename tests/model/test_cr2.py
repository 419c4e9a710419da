"""CR2 against its definition, with a matrix for each pair of rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from normeq_magic import NormeqError, fit
from tests.sources.kinds import KINDS, as_kind, assert_same_rows, make_sales

CR2 = {"cluster": "g", "cov": "CR2"}


def panel(groups=12, rows=150):
    random = np.random.default_rng(1)
    g = np.append(np.arange(groups), random.integers(groups, size=rows - groups))
    x = random.normal(size=rows)
    z = random.lognormal(size=rows)
    y = x + random.normal(size=groups)[g] + random.normal(size=rows)
    return pd.DataFrame(
        {"y": y, "x": x, "z": z, "g": g, "w": random.lognormal(size=rows), "h": random.choice([*"abc"], rows)}
    )


def power(matrix, exponent):
    values, axes = np.linalg.eigh(matrix)
    seen = values > 1e-11
    return axes[:, seen] * values[seen] ** exponent @ axes[:, seen].T


class Textbook:
    def __init__(self, frame, design, weights):
        pulls = np.linalg.solve(design.T * weights @ design, design.T * weights)
        self.params = pulls @ frame.y
        leaves = np.eye(len(frame)) - design @ pulls
        clusters = frame.groupby("g").indices.values()
        self.scores = np.array([pulls[:, at] @ power(leaves[at] @ leaves[at].T, -0.5) @ leaves[at] for at in clusters])
        sums = self.scores @ frame.y.to_numpy()
        self.covariance = sums.T @ sums

    def degrees(self, contrasts):
        scores = np.atleast_2d(contrasts) @ self.scores
        scores = power(np.einsum("gsn,gtn->st", scores, scores) * 1e12, -0.5) @ scores * 1e6
        pairs = np.einsum("gsn,htn->ghst", scores, scores)
        count = scores.shape[1]
        return count * (count + 1) / (np.einsum("ghst,ghts", pairs, pairs) + np.einsum("ghss,ghtt", pairs, pairs))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("groups", "dummies", "wild"), [(12, False, 1), (12, True, 1), (80, False, 1), (80, False, 3e3)]
)
def test_errors_tests_and_intervals(groups, dummies, wild, weights):
    frame = panel(groups)
    frame.loc[0, "z"] *= wild
    design = np.column_stack([frame.x**0, frame.x, frame.z, *[pd.get_dummies(frame.g, drop_first=True)] * dummies])
    want = Textbook(frame, design, frame.w.to_numpy() if weights else 1.0)
    m = fit(frame, "y ~ x + z" + " + C(g)" * dummies, weights=weights, **CR2)
    errors = np.sqrt(want.covariance.diagonal())
    df = np.array([want.degrees(unit) for unit in np.eye(len(errors))])
    assert_allclose(m.bse, errors, rtol=1e-6)
    assert_allclose(m.pvalues, 2 * stats.t.sf(abs(want.params / errors), df), rtol=1e-5)
    assert_allclose(m.conf_int().upper - m.params, errors * stats.t.ppf(0.975, df), rtol=1e-5)
    assert_allclose(m.test("x = 0").pvalue, m.pvalues["x"])

    degrees = want.degrees(np.eye(len(errors))[1:3])
    wald = want.params[1:3] @ np.linalg.solve(want.covariance[1:3, 1:3], want.params[1:3]) / 2
    joint = m.test("x = 0, z = 0")
    assert_allclose([joint.fvalue, joint.df_denom], [wald * (degrees - 1) / degrees, degrees - 1], rtol=1e-5)

    row = design[5]
    band = m.predict_interval(frame[5:6], kind="confidence")
    half = stats.t.ppf(0.975, want.degrees(row)) * np.sqrt(row @ want.covariance @ row)
    assert_allclose(band.upper - band.predicted, half, rtol=1e-5)
    assert m.predict_interval(frame[5:6]).upper.iloc[0] > band.upper.iloc[0]


def test_clusters_of_one_row_give_hc2():
    frame = panel().assign(g=range(150))
    assert_allclose(fit(frame, "y ~ x * h", **CR2).bse, fit(frame, "y ~ x * h", cov="HC2").bse)


def test_the_precise_route_agrees_with_well_conditioned_columns():
    frame = panel().eval("year = 2000 + z")
    raw, orthogonal = (fit(frame, f"y ~ x + {terms}", **CR2) for terms in ("year + year^2 + year^3", "poly(year, 3)"))
    assert_allclose(raw.pvalues.iloc[[1, -1]], orthogonal.pvalues.iloc[[1, -1]], rtol=1e-7)
    assert_allclose(raw.f_pvalue, orthogonal.f_pvalue, rtol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + zero", "y ~ C(g)", "zero ~ x"])
def test_degenerate_fits_have_a_report_and_predictions(formula):
    frame = panel(40).assign(zero=0)
    m = fit(frame, formula, **CR2)
    assert "CR2" in repr(m)
    assert_allclose(m.predict_interval(frame).predicted, m.fittedvalues, atol=1e-12)


def test_a_type_two_test_does_not_depend_on_the_baseline():
    first, second = (fit(panel(), f"y ~ x * C(h, base='{base}')", **CR2).anova().pvalue for base in "ac")
    assert_allclose(first, second)


@pytest.mark.parametrize("kind", KINDS)
def test_every_source_agrees(kind, tmp_path):
    sales = make_sales()
    options = {"cluster": "agent", "cov": "CR2", "weights": "1 / area"}
    got, want = (fit(data, "price ~ area + town", **options) for data in (as_kind(kind, sales, tmp_path), sales))
    assert_same_rows(got.table, want.table)


@pytest.mark.parametrize("options", [{"pinv": True}, {"ar1": 0.3}, {"where": "x > 0"}])
def test_it_combines_with_other_options(options):
    m = fit(panel().eval("total = x + z"), "y ~ x + z + total", **CR2, **options)
    assert m.table.notna().all(axis=None) and "CR2" in repr(m)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {"cov": "CR2"}, "Add --cluster"),
        ("y ~ x", {"cov": "HC3", "cluster": "g"}, "do not combine"),
        ("y ~ x + C(g)", CR2, "10,000,000 clusters × columns²"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(NormeqError, match=words):
        fit(panel(300, 900), formula, **options)
