"""Units, offsets, row order and block size change nothing but what they must."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from normeq_magic import fit
from normeq_magic.design.blocks import Design

FORMULA = "y ~ a + b + a^2 + C(g)"
OPTIONS = [{}, {"weights": "w", "cov": "HC3"}, {"ar1": True, "time": "t"}, {"cov": "HAC", "time": "t"}]
OPTIONS += [{"cluster": "firm"}]
seeds, any_options = st.integers(0, 10**6), st.sampled_from(OPTIONS)


def sample(seed, rows=150):
    """`a` and `y` hold few enough bits that an offset is added without rounding."""
    random = np.random.default_rng(seed)
    a, b, g = random.integers(0, 500, rows) * 1.0, random.normal(size=rows), np.arange(rows) % 3
    g[-4:], b[-4:] = 3, b[-4:] * 1e4  # a level and a scale that only the last rows have
    y = np.round(64 * (a / 100 + (a / 200) ** 2 + b + g + random.normal(size=rows))) / 64
    times, firms = np.cumsum(random.choice([1, 1, 1, 2], rows)), random.integers(0, 12, rows)
    return pd.DataFrame({"y": y, "a": a, "b": b, "g": g, "w": random.uniform(0.5, 2, rows), "t": times, "firm": firms})


def assert_same_model(first, second, response_unit=1.0):
    assert_allclose(first.resid.sort_index() / response_unit, second.resid, atol=1e-8)
    assert_allclose(first.influence.sort_index(), second.influence, rtol=1e-6, atol=1e-9)
    assert_allclose(first.tvalues[["b", "a^2"]], second.tvalues[["b", "a^2"]], rtol=1e-8)
    assert_allclose([first.rsquared, first.fvalue], [second.rsquared, second.fvalue], rtol=1e-7)


@given(seeds, any_options, st.lists(st.floats(-30, 30), min_size=4, max_size=4))
def test_units(seed, options, exponents):
    table, (y, a, b, w) = sample(seed), 10.0 ** np.array(exponents)
    scaled = table.assign(y=table.y * y, a=table.a * a, b=table.b * b, w=table.w * w)
    ours, plain = fit(scaled, FORMULA, **options), fit(table, FORMULA, **options)
    assert_same_model(ours, plain, y)
    assert_allclose(ours.params * [1, a, b, a * a, 1, 1, 1] / y, plain.params, rtol=1e-8)
    assert_allclose(ours.tests, plain.tests, rtol=1e-5, atol=1e-12)
    assert_allclose(ours.cv.r2, plain.cv.r2, rtol=1e-6)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e130, 1e-100), (1e-130, 1e100), (1e130, 1e130), (1e-130, 1e-130)])
def test_units_whose_squares_only_just_fit(x_unit, y_unit):
    table = sample(0)
    ours, plain = fit(table.assign(a=table.a * x_unit, y=table.y * y_unit), "y ~ a + b"), fit(table, "y ~ a + b")
    assert_allclose(ours.tvalues, plain.tvalues, rtol=1e-10)
    assert_allclose(ours.anova().F, plain.anova().F, rtol=1e-10)


@given(seeds, any_options, st.sampled_from([2e3, 1e6, 1.7e9, 1.7e12]), st.sampled_from([0, 1e6, -1e12]))
def test_offsets(seed, options, of_a, of_y):
    table = sample(seed)
    ours, plain = (fit(rows, FORMULA, **options) for rows in (table.assign(a=table.a + of_a, y=table.y + of_y), table))
    assert_same_model(ours, plain)
    assert_allclose(ours.params[2:], plain.params[2:], rtol=1e-9)
    assert_allclose(ours.tests, plain.tests, rtol=1e-5, atol=1e-12)
    assert_allclose(ours.cv.rmse, plain.cv.rmse, rtol=1e-6)


@given(seeds, any_options)
def test_row_order(seed, options):
    table = sample(seed)
    ours, plain = fit(table.sample(frac=1, random_state=seed), FORMULA, **options), fit(table, FORMULA, **options)
    assert_same_model(ours, plain)
    assert_allclose(ours.params, plain.params, rtol=1e-10)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("block_rows", [3, 37])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_block_size(monkeypatch, options, block_rows, offset):
    table = sample(block_rows).eval(f"a = a + {offset}")
    plain = fit(table, FORMULA, **options)
    wanted = [plain.table, plain.resid, plain.influence, plain.tests, plain.cv.r2, plain.cv.folds]
    monkeypatch.setattr(Design, "block_rows", block_rows)
    ours = fit(table, FORMULA, **options)
    for found, values in zip(
        [ours.table, ours.resid, ours.influence, ours.tests, ours.cv.r2, ours.cv.folds], wanted, strict=True
    ):
        assert_allclose(found, values, rtol=1e-7, atol=1e-10)
