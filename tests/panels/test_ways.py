"""Clustering in several ways."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.sandwich_covariance import cov_cluster

from normeq_magic import fit
from normeq_magic.covariance import cluster_sums
from tests.panels.simulated import panel


def by_hand(frame, formula, signs):
    theirs = smf.ols(formula, frame).fit()
    total = sum(
        sign * cov_cluster(theirs, frame.groupby(list(names)).ngroup().to_numpy(), use_correction=False)
        for names, sign in signs.items()
    )
    groups = min(frame[names[0]].nunique() for names in signs)
    values, vectors = np.linalg.eigh(total * groups / (groups - 1) * (len(frame) - 1) / theirs.df_resid)
    return (vectors * values.clip(0)) @ vectors.T, groups, values.min()


@pytest.mark.parametrize("few_cells", [0, 10**6])
@pytest.mark.parametrize("formula", ["y ~ x + d", "y ~ kind + x"])
def test_two_and_three_ways(few_cells, formula, monkeypatch):
    monkeypatch.setattr(cluster_sums, "_FEW_CELLS", few_cells)
    frame = panel()
    two = {("worker",): 1, ("firm",): 1, ("worker", "firm"): -1}
    three = two | {("year",): 1, ("worker", "year"): -1, ("firm", "year"): -1, ("worker", "firm", "year"): 1}
    for cluster, signs in {"worker + firm": two, "worker + firm + year": three}.items():
        m = fit(frame, formula, cluster=cluster)
        covariance, groups, _ = by_hand(frame, formula, signs)
        assert_allclose(m.cov_params(), covariance, rtol=1e-7)
        assert m.test("x = 0").df_denom == groups - 1


def test_a_negative_variance_is_mended():
    frame = panel(1)
    signs = {("kind",): 1, ("year",): 1, ("kind", "year"): -1}
    covariance, _, least = by_hand(frame, "y ~ x + d + e + z1", signs)
    assert least < 0
    assert_allclose(fit(frame, "y ~ x + d + e + z1", cluster="kind + year").cov_params(), covariance, atol=1e-10)


def test_a_nested_way_changes_nothing():
    frame = panel()
    assert_allclose(fit(frame, "y ~ x", cluster="worker + state").table, fit(frame, "y ~ x", cluster="state").table)
