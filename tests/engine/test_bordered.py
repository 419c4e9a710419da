"""The short cut for a factor with many levels gives what the plain factorisation gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import fit
from normeq_magic.algebra.cholesky import Cholesky
from normeq_magic.algebra.thin import Bordered

LEVELS = 320


def design(kind):
    rng = np.random.default_rng(0)
    groups = rng.permutation(2000) % LEVELS
    dummies, (a, b) = np.eye(LEVELS)[groups][:, 1:], rng.normal(size=(2, 2000))
    before, after = {
        "clean": ([a], [b]),
        "alias after the levels": ([a], [b, a + dummies[:, 3], b * a]),
        "empty level": ([a], [b]),
        "nested in an earlier factor": ([(groups > 0) & (groups < 100)], [b]),
    }[kind]
    dummies[:, 7] *= kind != "empty level"
    return np.column_stack([np.ones(2000), *before, dummies, *after])


@pytest.mark.parametrize("kind", ["clean", "alias after the levels", "empty level", "nested in an earlier factor"])
def test_it_agrees_with_working_left_to_right(kind):
    gram = design(kind).T @ design(kind)
    border = np.r_[:2, LEVELS + 1 : len(gram)]
    levels = np.where(np.isin(np.arange(len(gram)), border), 0, gram.diagonal())
    quick = Cholesky.of(Bordered(border, gram[border], levels), np.arange(len(gram)))
    plain = Cholesky.of(gram, np.arange(len(gram)))
    assert (type(quick) is Cholesky) == (kind == "nested in an earlier factor")
    assert quick.skipped.tolist() == plain.skipped.tolist()
    assert_allclose(quick.relations(), plain.relations(), atol=1e-10)
    assert_allclose(quick.inverse(len(gram) + 1), plain.inverse(len(gram) + 1), atol=1e-11)
    assert_allclose(quick.inverse_diagonal, plain.inverse_diagonal, rtol=1e-10)
    assert_allclose(quick.solve(gram[:3]), plain.solve(gram[:3]), atol=1e-10)
    assert_allclose(quick.lower, plain.lower, atol=1e-11)


def test_a_fit_with_many_levels_equals_least_squares_on_dummies():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": rng.permutation(2000) % LEVELS, "x": rng.normal(size=2000)})
    frame["y"] = np.sin(frame.g) + frame.x + rng.normal(size=2000)
    x = np.column_stack([np.ones(2000), np.eye(LEVELS)[frame.g][:, 1:], frame.x])
    coefficients, [rss] = np.linalg.lstsq(x, frame.y, rcond=None)[:2]
    model = fit(frame, "y ~ C(g) + x")
    assert_allclose(model.params, coefficients, atol=1e-10)
    assert_allclose(model.bse**2, np.linalg.inv(x.T @ x).diagonal() * rss / (2000 - LEVELS - 1), rtol=1e-9)
