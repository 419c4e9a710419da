"""--by gives what --where gives for each group."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from tests.panels.simulated import panel
from tests.sources.kinds import KINDS, as_kind

TOGETHER = [{}, {"cov": "HC0"}, {"cov": "HC1", "counts": "n"}, {"cov": "HC2"}, {"cov": "HC3", "weights": "w"}]
APART = [{"cluster": "state"}, {"outliers": 1}, {"ridge": 2}, {"cov": "HAC"}]


def assert_like_where(groups, frame, formula, **options):
    for year in groups.params.index:
        want = fit(frame, formula, where=f"year == {year}", **options)
        assert_allclose(groups.params.loc[year].dropna(), want.params, rtol=1e-9)
        assert_allclose(groups.bse.loc[year, want.params.index], want.bse, rtol=1e-9)
        assert_allclose(groups.pvalues.loc[year, want.params.index], want.pvalues, rtol=1e-6)
        assert_allclose([groups.rsquared[year], groups.nobs[year]], [want.rsquared, want.nobs])
        assert_allclose(groups.fits[year].resid, want.resid, atol=1e-9)


@pytest.mark.parametrize("options", [*TOGETHER, *APART])
@pytest.mark.parametrize("formula", ["y ~ x * kind + d", "log(y) ~ 0 + x + w"])
def test_options(formula, options):
    frame = panel()
    frame.loc[:5, "x"] = np.nan
    assert_like_where(fit(frame, formula, by="year", **options), frame, formula, **options)


@pytest.mark.parametrize("formula", ["y ~ scale(x) + poly(d, 2)", "y ~ x | state", "y ~ x | d ~ z1", "y ~ far + far^2"])
def test_formulas(formula):
    frame = panel(1).eval("far = x + 1e5 * (year - 2000)")
    assert_like_where(fit(frame, formula, by="year"), frame, formula)


@pytest.mark.parametrize("seed", range(3))
def test_groups_far_apart_keep_their_digits(seed):
    frame = panel(seed).eval("x = x + 1e7 * (year - 2000)").eval("y = y - 1e8 * (year - 2000)")
    groups = fit(frame, "y ~ x + d", by="year", cov="HC3")
    assert_allclose(groups.table.query("year == 2004").estimate, groups.fits[2004].params, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_every_source(kind, tmp_path):
    frame = panel().reset_index(drop=True)
    groups = fit(as_kind(kind, frame, tmp_path), "y ~ x + d", by="firm", where="w > 0.6")
    want = fit(frame, "y ~ x + d", where="w > 0.6 and firm == 'f3'")
    assert_allclose([groups.params.loc["f3"], groups.fits["f3"].params], [want.params] * 2)


def test_small_groups_dropped_columns_and_other_baselines():
    frame = panel().query("not (year == 2001 and kind == 'a')").reset_index(drop=True)
    frame.loc[frame.year == 2002, "d"] = 1
    frame.loc[:1, "year"] = 1999
    groups = fit(frame[["y", "x", "d", "kind", "year"]], "y ~ .", by="year")
    assert groups.params.count(axis=1).to_dict() == {1999: 0, 2000: 5, 2001: 2, 2002: 4, 2003: 5, 2004: 5}
    text = " ".join(repr(pickle.loads(pickle.dumps(groups))).split())
    assert "`1999`" in text and "2 groups lack" in text and "<img" in groups._repr_html_()
    assert 1998 not in groups.fits and len(groups.fits) == 6


def test_the_test_for_differences_holds_its_level_in_small_groups():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(200).repeat(5), "x": rng.normal(size=1000)})
    noises = rng.normal(size=(60, 1000)) * (1 + frame.g.to_numpy() % 4)
    pvalues = [fit(frame.assign(y=frame.x + noise), "y ~ x", by="g").differences.pvalue["x"] for noise in noises]
    assert np.mean(np.array(pvalues) < 0.05) < 0.12
    assert "differ by more than chance" in repr(
        fit(frame.assign(y=frame.x * (frame.g % 9) + noises[0]), "y ~ x", by="g")
    )


def test_dates_as_groups_and_refusals():
    frame = panel().assign(day=lambda rows: pd.to_datetime(rows.year.astype(str), format="%Y"))
    assert fit(frame, "y ~ x", by="day").fits[pd.Timestamp("2001")].nobs == (frame.year == 2001).sum()
    with pytest.raises(NormeqError, match="one column"):
        fit(frame, "y ~ x", by="year + kind")


@pytest.mark.parametrize(
    ("terms", "compared"),
    [("poly(x, 2) + d", ["d"]), ("scale(x) * d", []), ("center(x) + d", ["center(x)", "d"]), ("ns(x, df=2)", [])],
)
def test_coefficients_on_each_groups_own_basis_are_not_compared(terms, compared):
    groups = fit(panel(), f"y ~ {terms}", by="kind")
    assert list(groups.differences["pvalue"].dropna().index) == compared
    assert "cannot be compared" in " ".join(repr(groups).split())
