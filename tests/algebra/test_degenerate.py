"""Aliases, the minimum-norm solution, and fits that leave nothing over."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 4)), columns=[*"abc", "y"])
    return table.assign(g=random.integers(0, 4, 300), h=random.integers(0, 3, 300), w=random.uniform(0.01, 3, 300))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ar1": 0.6}], ids=str)
@pytest.mark.parametrize("closeness", [1, 1e-3, 1e-6, 1e-9])
def test_an_alias_among_collinear_columns_leaves_the_fit_as_it_was(table, closeness, options):
    table["b"] = table.a + closeness * table.b
    table["alias"] = 0.3 * table.a + 1.7 * table.b + 1e-3 * table.c
    ours, clean = (fit(table, f"y ~ a + b + c {more} + C(g)", **options) for more in ("+ alias", ""))
    assert ours.aliased == ("alias",)
    assert_allclose([ours.params, ours.bse], [clean.params, clean.bse], rtol=1e-10)


def test_a_column_that_only_a_later_pass_proves_an_alias(table):
    """The first pass cannot resolve `b`, and so takes `alias` for a column of its own."""
    table["b"] = table.a + 1e-6 * table.b
    table["alias"] = (table.b - table.a) * 1e6 + table.c
    ours, clean = fit(table, "y ~ a + b + c + alias + w"), fit(table, "y ~ a + b + c + w")
    assert ours.aliased == ("alias",)
    assert_allclose([ours.params, ours.bse], [clean.params, clean.bse], rtol=1e-10)


def test_a_duration_is_an_alias_of_two_timestamps(table):
    table = table.assign(start=1.7e9 + 1e5 * table.a, duration=100 * table.w)
    assert fit(table.eval("end = start + duration"), "y ~ start + end + duration").aliased == ("duration",)


def test_a_rounded_copy_is_no_alias(table):
    assert not fit(table.assign(b=(table.a * 1000 / 10.764).round(6)), "y ~ a + b").aliased


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ar1": 0.5}], ids=str)
@pytest.mark.parametrize(("g", "h"), [(0, 0), (0, 2), (2, 0), (2, 1)])
def test_an_empty_cell_costs_one_column(table, g, h, options):
    table = table[(table.g != g) | (table.h != h)]
    ours, cells = fit(table, "y ~ a + C(g) * C(h)", **options), fit(table, "y ~ a + C(10 * g + h)", **options)
    assert len(ours.aliased) == 1
    assert_allclose(ours.resid, cells.resid, atol=1e-12)
    assert_allclose(ours.bse["a"], cells.bse["a"], rtol=1e-12)


def test_one_alias_among_many_columns_costs_one_more_pass():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 301))).add_prefix("x")
    ours = fit(table.assign(x200=table.x3 + 2 * table.x5), "x0 ~ .")
    assert (ours.aliased, ours._model.solution.passes) == (("x200",), 2)


@given(st.integers(0, 10**6), st.sampled_from([3, 8, 50]), st.booleans(), st.booleans())
def test_pinv_is_numpys(seed, rows, intercept, weighted):
    random = np.random.default_rng(seed)
    free = random.normal(size=(rows, 5)) * 10 ** random.uniform(-1, 1, 5) + random.integers(0, 9, 5)
    x = np.column_stack([free, free @ random.normal(size=(5, 2)), np.full(rows, 3.0), np.zeros(rows)])
    x, y, w = random.permutation(x, axis=1), random.normal(size=rows), random.uniform(0.5, 2, rows) ** weighted
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, w=w)
    ours = fit(table, "y ~ . - w" + " - 1" * (not intercept), pinv=True, weights="w" if weighted else None)
    x = np.column_stack([np.ones(rows), x]) if intercept else x
    inverse = np.linalg.pinv(x * np.sqrt(w)[:, None], 1e-12)
    assert_allclose(ours.params, inverse @ (y * np.sqrt(w)), rtol=1e-7, atol=1e-10)
    assert_allclose(ours.bse, np.linalg.norm(inverse, axis=1) * ours.sigma, rtol=1e-7, atol=1e-10)
    assert_allclose(ours.predict(table + 1), (x + (np.arange(x.shape[1]) >= intercept)) @ ours.params, atol=1e-8)
    assert ours.df_resid == max(rows - 6, 0)


def test_more_columns_than_rows_points_to_the_remedies(table):
    with pytest.raises(NormeqError, match=r"--ridge.*--pinv"):
        fit(table[:3], "y ~ a + b + c")


def assert_no_inference(result):
    undefined = [result.pvalues, result.tests, result.influence.studentized, [result.fvalue, result.aic]]
    assert all(np.isnan(np.asarray(values)).all() for values in undefined)
    assert not result.resid.any()


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cov": "HC3"}, {"ar1": 0.5}], ids=str)
@pytest.mark.parametrize("copies", [1, 200])
def test_a_perfect_fit_shows_no_rounding_noise(table, options, copies):
    table = pd.concat([table.assign(y=0.1 + 0.3 * table.a)] * copies)
    ours = fit(table, "y ~ a + b", **options)
    assert_allclose(ours.params, [0.1, 0.3, 0], rtol=1e-14)
    assert (ours.sigma, ours.rsquared, ours.bse.max(), ours.cv.rmse) == (0, 1, 0, 0)
    assert_no_inference(ours)


def test_a_tiny_residual_is_still_a_residual(table):
    ours = fit(table.assign(y=table.a + 1e-12 * table.y), "y ~ a")
    assert_allclose(ours.sigma, 1e-12 * fit(table, "y ~ a").sigma, rtol=1e-3)


@pytest.mark.parametrize("response", ["0.1 + 0 * a", "(a + 0.1) - a", "0 * a"])
def test_a_constant_response_has_no_r_squared(table, response):
    ours = fit(table.eval(f"y = {response}"), "y ~ a + b")
    assert list(ours.params[1:]) == [0, 0]
    assert np.isnan([ours.rsquared, ours.rsquared_adj, *ours.cv.r2]).all()
    assert_no_inference(ours)


@pytest.mark.parametrize(("rows", "terms"), [(1, "1"), (1, "0 + a"), (1, "a"), (3, "a + b")])
def test_no_residual_degrees_of_freedom(table, rows, terms):
    ours = fit(table[:rows], f"y ~ {terms}")
    assert_allclose(ours.predict(table[:rows]), table.y[:rows])
    assert ours.df_resid == 0
    assert np.isnan([ours.sigma, ours.rsquared_adj, ours.press, *ours.bse]).all()
    assert_no_inference(ours)


def test_a_coefficient_that_is_zero_by_design_is_zero():
    ours = fit(pd.DataFrame({"x": [-0.1, 0.1] * 600, "y": [0.3, 0.3, 0.7, 0.7] * 300}), "y ~ x")
    assert (ours.params["x"], ours.pvalues["x"]) == (0, 1)


@pytest.mark.parametrize("copies", [1, 500])
def test_a_coefficient_that_is_zero_in_decimals_is_zero(copies):
    """In float64, 10.1 + 10.6 is not quite 10.3 + 10.4."""
    ours = fit(pd.DataFrame({"x": [0, 0, 1, 1] * copies, "y": [10.1, 10.6, 10.3, 10.4] * copies}), "y ~ x")
    assert ours.params["x"] == 0
    assert "lost-digits" not in {finding.code for finding in ours.findings}
