"""Folds and tables with too few rows to show everything."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import fit


@pytest.fixture
def sparse():
    """Many levels and cells are in one fold only."""
    rng = np.random.default_rng(0)
    a = np.minimum(rng.geometric(0.35, 90), 9)
    b = np.minimum(rng.geometric(0.5, 90), 4)
    x = rng.normal(5, 1, 90)
    y = 100 + x + a + 2 * b + rng.normal(size=90)
    return pd.DataFrame({"y": y, "x": x, "a": [f"a{9 - level}" for level in a], "b": [f"b{level}" for level in b]})


@pytest.mark.parametrize("options", [{}, {"cluster": "a"}, {"weights": "x"}, {"pinv": True}])
@pytest.mark.parametrize("terms", ["x + {} + b", "x + {} * b", "b * {} + x", "x * {} + b", "x + {}:b"])
def test_held_out_error_does_not_depend_on_the_coding(sparse, terms, options):
    want = fit(sparse, f"y ~ {terms.format('a')}", **options).cv.rmse
    for start in ("", "0 + "):
        for factor in ("a", "C(a, base='a8')"):
            assert_allclose(fit(sparse, f"y ~ {start}{terms.format(factor)}", **options).cv.rmse, want, 1e-5)


def test_ridge_tends_to_least_squares_where_a_fold_lacks_a_cell(sparse):
    assert_allclose(fit(sparse, "y ~ x + a * b", ridge=1e-8).cv.rmse, fit(sparse, "y ~ x + a * b").cv.rmse, rtol=1e-6)


@pytest.mark.parametrize("rows", [6, 8, 10, 15])
def test_one_wild_row_among_few_does_not_raise_predictions(rows):
    x = np.arange(rows)
    y = np.exp(1 + 0.1 * x + 0.05 * np.sin(x))
    model = fit({"x": x, "y": np.where(x == rows // 2, 1000 * y, y)}, "log(y) ~ x")
    assert np.exp(model.predict({"x": [rows / 2]}).item()) * model._analysis.correction < 2 * y[rows // 2]
