"""With --counts, every result is that of the table with its rows repeated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from tests.panels.simulated import panel

FORMULAS = ["log(y) ~ x + kind", "y ~ scale(x) + bs(d, df=5) + poly(e, 2) + lump(firm, 65)", "y ~ x | worker + firm"]
OPTIONS = [{}, {"cov": "HC1"}, {"cov": "HC3", "weights": "w"}, {"cluster": "state"}, {"cluster": "state + year"}]
OPTIONS += [{"cluster": "state", "cov": "CR2", "weights": "w"}, {"outliers": 1, "where": "x > -2"}]


@pytest.mark.parametrize("formula", [*FORMULAS, "y ~ x | d ~ z1 + z2"])
@pytest.mark.parametrize("options", OPTIONS)
def test_like_the_expanded_table(formula, options):
    frame = panel().reset_index(drop=True)
    frame.loc[:9, "x"] = np.nan
    m = fit(frame, formula, counts="n", **options)
    expanded = fit(frame.loc[frame.index.repeat(frame.n)], formula, **options)
    for name in ("table", "nobs", "df_resid", "rsquared_adj", "aic", "fvalue", "press", "tests", "vif"):
        assert_allclose(getattr(m, name), getattr(expanded, name), rtol=1e-7, atol=1e-12, err_msg=name)
    assert_allclose([m.cv.rmse, *m.cv.r2], [expanded.cv.rmse, *expanded.cv.r2], rtol=1e-8)
    assert_allclose(m.influence, expanded.influence.groupby(level=0).first(), rtol=1e-7, atol=1e-12)
    assert m.excluded.equals(expanded.excluded)
    assert_allclose(m._analysis.original_rmse, expanded._analysis.original_rmse, rtol=1e-8)


def test_ridge_and_the_report():
    frame = panel()
    m = fit(frame, "y ~ x + d + e", counts="n", ridge=True)
    assert_allclose(m.params, fit(frame.loc[frame.index.repeat(frame.n)], "y ~ x + d + e", ridge=True).params)
    assert "each row counted `n` times" in repr(m)


def test_billions_are_never_expanded():
    frame = panel()
    m = fit(frame, "y ~ x + kind", counts="n * 1e10")
    assert m.nobs == frame.n.sum() * 10**10
    assert_allclose(m.params, fit(frame, "y ~ x + kind", weights="n").params)
    assert "<img" in m._repr_html_()


@pytest.mark.parametrize("counts", ["w", "n - 1"])
def test_counts_are_whole_numbers(counts):
    with pytest.raises(NormeqError, match="whole number"):
        fit(panel(), "y ~ x", counts=counts)
