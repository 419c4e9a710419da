import numpy as np
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("rows", [20, 240])
def test_steps_are_the_textbooks(table, weights, rows):
    table = table[:rows].assign(twice=2 * table.a)
    x = np.column_stack([np.ones(rows), table.a, table.a**2, table.h == "v"])
    weighted = x.T * (table.w.to_numpy() if weights else 1)
    steps = fit(table, "y ~ a + twice + a^2 + h", weights=weights).steps()
    assert_allclose(steps.xtx, weighted @ x)
    assert_allclose(steps.xty, weighted @ table.y)
    assert_allclose(steps.cholesky, np.linalg.cholesky(weighted @ x), atol=1e-10)
    assert_allclose(steps.inverse, np.linalg.inv(weighted @ x))
    assert_allclose(steps.theta, steps.inverse @ steps.xty)


def test_steps_under_ridge_factor_the_penalised_matrix(table):
    steps = fit(table, "y ~ a + b", ridge=7).steps()
    penalty = np.diag([0, *7 * table[["a", "b"]].var(ddof=0)])
    assert_allclose(steps.cholesky @ steps.cholesky.T, steps.xtx + penalty)
    assert_allclose(steps.theta, steps.inverse @ steps.xty)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ar1": 0.5}, {"ridge": 30}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ a + b + g", "y ~ 0 + a + b", "y ~ 1"])
def test_descent_reaches_the_solution(table, formula, options):
    ours = fit(table, formula, **options)
    descent = ours.descent()
    assert descent.converged
    assert_allclose(descent.params, ours.params, rtol=1e-7)
    assert (np.diff(descent.losses) <= 1e-15).all()


def test_descent_follows_the_path_that_the_rows_give(table):
    standard = ((values := table[["a", "b", "y"]]) - values.mean()) / values.std(ddof=0)
    x, y, theta, losses = standard[["a", "b"]].to_numpy(), standard.y.to_numpy(), np.zeros(2), []
    for _ in range(6):
        losses.append(((x @ theta - y) ** 2).mean() / 2)
        distance = np.linalg.norm(theta - np.linalg.lstsq(x, y, rcond=None)[0])
        theta = theta - 0.1 * x.T @ (x @ theta - y) / len(y)
    descent = fit(table, "y ~ a + b").descent(0.1, 5)
    assert_allclose(descent.losses, losses)
    assert_allclose(descent.distance, distance)
    assert descent.outcome == "stalled"


@pytest.mark.parametrize("rate", [2.5, 1e6, 1e300])
def test_descent_diverges_at_too_high_a_rate(table, rate):
    descent = fit(table, "y ~ a + b").descent(rate)
    assert (descent.outcome, descent.converged) == ("diverged", False)
    assert "diverged" in repr(descent).lower()


@pytest.mark.parametrize("arguments", [{"rate": 0}, {"rate": "fast"}, {"epochs": 0}, {"epochs": 2.5}])
def test_descent_refuses(table, arguments):
    with pytest.raises(NormeqError, match=next(iter(arguments))):
        fit(table, "y ~ a").descent(**arguments)
