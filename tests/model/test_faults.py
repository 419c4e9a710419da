"""Results that lie around the arithmetic, and that real tables have shown to be easy to get wrong."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, compare, fit
from normeq_magic.api import base
from tests.diagnostics.reading import codes, found, report, warned
from tests.notebook.shell import loaded_shell


@pytest.fixture
def panel():
    rng = np.random.default_rng(5)
    person = np.repeat(np.arange(30), 6)
    frame = pd.DataFrame({"person": person, "year": np.tile(np.arange(6), 30), "x": rng.uniform(1, 9, 180)})
    frame = frame.assign(school=rng.normal(size=30)[person], region=np.array(list("nse"))[person % 3])
    return frame.assign(age=frame.year + person % 7, y=frame.x + frame.school + rng.normal(size=180))


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)"])
@pytest.mark.parametrize("rows", [80, 3000])
def test_a_wild_row_does_not_raise_the_predicted_means(response, rows):
    rng = np.random.default_rng(0)
    clean = pd.DataFrame({"x": rng.uniform(0, 1, rows)})
    clean["y"] = np.exp(3 + clean.x + rng.normal(0, 0.3, rows))
    wild = clean.assign(y=clean.y.mask(clean.x == clean.x.quantile(0.5, "lower"), clean.y.max() * rows / 4))
    with loaded_shell(wild=wild) as shell:
        table = shell.run_line_magic("normeq", f"wild {response} ~ x --predict wild").predictions
    assert table.predicted_original.mean() == pytest.approx(clean.y.mean(), rel=0.2)


@pytest.mark.parametrize(
    ("terms", "explained"),
    [
        ("school + x + C(person)", ["school"]),
        ("region + x + C(person)", ["region[T.n]", "region[T.s]"]),
        ("age + x + C(person) + C(year)", ["age"]),
        ("poly(school, 2) + x + C(person)", ["poly(school, 2)[1]", "poly(school, 2)[2]"]),
        ("0 + school + x + C(person)", ["school"]),
        ("x + year + region + region:C(year)", ["year"]),
    ],
)
def test_what_a_factor_explains_is_dropped_wherever_it_is_typed(panel, terms, explained):
    ours = fit(panel, f"y ~ {terms}")
    rest = [term for term in terms.split(" + ") if not explained[0].startswith(term)]
    assert list(ours.aliased) == explained
    assert_allclose(ours.table, fit(panel, f"y ~ {' + '.join(rest)}").table, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("baseline", [0, 2, 5])
def test_a_chosen_baseline_is_the_level_that_goes(panel, baseline):
    panel["treated"] = (panel.person < 9) * 1.0
    ours = fit(panel, f"y ~ treated:C(year, base={baseline}) + C(person) + C(year)")
    others = " + ".join(f"I(treated * (year == {year}))" for year in range(6) if year != baseline)
    theirs = smf.ols(f"y ~ {others} + C(person) + C(year)", panel).fit()
    assert_allclose(ours.params.filter(like="treated"), theirs.params.filter(like="treated"))


@pytest.mark.parametrize(("kind", "power"), [("HC2", 1), ("HC3", 2)])
def test_a_row_with_leverage_one_takes_the_pooled_variance(panel, kind, power):
    panel.loc[3, "region"] = "west"
    theirs = smf.ols("y ~ region + x", panel).fit()
    spare = 1 - theirs.get_influence().hat_matrix_diag
    squares = np.where(panel.index == 3, theirs.scale, theirs.resid**2 / spare.clip(1e-9) ** power)
    inverse = theirs.model.pinv_wexog
    assert_allclose(fit(panel, "y ~ region + x", cov=kind).cov_params(), inverse * squares @ inverse.T, atol=1e-12)


@pytest.mark.parametrize("edit", [lambda x: x.fill(2), np.ndarray.sort, lambda x: x.put(70, x[70] + 1e-3)])
@pytest.mark.parametrize("result", ["resid", "findings", "press", "cv"])
def test_an_array_edited_behind_the_frame_is_noticed(panel, edit, result):
    x = panel.x.to_numpy().copy()
    ours = fit(pl.DataFrame({"x": x, "y": panel.y.to_numpy()}), "y ~ x")
    edit(x)
    with pytest.raises(NormeqError, match="has changed"):
        getattr(ours, result)


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "person"}, {"ridge": 2}])
def test_a_fit_predicts_with_intervals_once_its_file_has_gone(panel, tmp_path, options):
    panel.to_parquet(path := tmp_path / "panel.parquet")
    ours = fit(path, "y ~ x + school + region", **options)
    path.unlink()
    new = panel.head(4).assign(x=[2, 5, 9.5, 0.5])
    pd.testing.assert_frame_equal(ours.predict_interval(new), fit(panel, ours.formula, **options).predict_interval(new))
    assert ours.predict_interval(new).extrapolated.tolist() == [False, False, True, True]


def test_compared_models_lose_the_outliers_of_every_response(panel):
    panel["y"] = np.exp(panel.y / 2).mask(panel.index == 0, 1e-4)
    kept = [set(fit(panel, formula, outliers=True).resid.index) for formula in ("y ~ x", "log(y) ~ x")]
    assert kept[0] != kept[1]
    for formulas in (["y ~ x", "log(y) ~ x"], ["log(y) ~ x", "y ~ x"]):
        assert set(compare(panel, formulas, outliers=True)["model1"].resid.index) == kept[0] & kept[1]


@pytest.mark.parametrize("options", [{}, {"weights": "x"}, {"ar1": 0.4}])
def test_spreads_do_not_cancel_without_an_intercept(panel, options):
    near, far = (fit(panel.eval(f"x2 = age + {by}"), "y ~ 0 + region + x2 + school", **options) for by in (0, 1.7e9))
    assert_allclose(far.vif[1:], near.vif[1:], rtol=1e-6)
    assert_allclose(far._analysis.standardised_effects[3:], near._analysis.standardised_effects[3:], rtol=1e-5)


@pytest.mark.parametrize("terms", ["I(a / x) + I(b / x)", "log(x) + I(a / x) + I(b / x)", "I(a - x) + I(b - x)"])
def test_terms_that_share_one_column_can_be_collinear(panel, terms):
    panel = panel.assign(a=5 * panel.school, b=5 * panel.school + 0.1 * np.sin(panel.index))
    assert "collinearity" in warned(fit(panel, f"y ~ {terms}"))


def test_weighted_errors_are_called_so_wherever_they_are_shown(panel):
    panel["y"] += panel.x**2
    for shown in (fit(panel, "y ~ x", weights="x"), compare(panel, ["y ~ x", "y ~ x + x^2"], weights="x")):
        text = report(shown)
        assert text.count("RMSE") == text.count("eighted RMSE") > 1


def test_a_page_has_one_held_out_r_squared():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(70, 31))).add_prefix("x")
    ours = fit(frame.eval("x0 = x0 + x1 + x2"), "x0 ~ .")
    score = f"{1 - (ours.cv.rmse / ours.cv.baseline_rmse) ** 2:.3f}"
    assert f"{score} held out" in found(ours, "overfit").evidence
    assert f" {score} " in report(ours).partition("Held-out R²")[2]


@pytest.mark.parametrize("formula", ["y ~ 0 + zero", "y ~ 0 + zero + zero:region"])
def test_a_model_whose_columns_are_all_zero_has_a_report(panel, formula):
    ours = fit(panel.assign(zero=0.0), formula)
    assert "constant-column" in codes(ours)
    assert "<table" in ours._repr_html_()
    assert ours.predict_interval(panel.assign(zero=1.0).head(2)).extrapolated.all()
    assert ours.vif.isna().all()
    assert ours.anova().df.iloc[-1] == len(panel)


def test_daily_dates_are_no_row_number(panel):
    assert "row-number" not in codes(fit(panel[["y"]].assign(day=pd.date_range("2020-01-01", periods=180)), "y ~ ."))


def test_a_pickle_from_another_version_is_refused(panel, monkeypatch):
    stored = [pickle.dumps(result) for result in (fit(panel, "y ~ x"), compare(panel, ["y ~ x", "y ~ age"]))]
    unversioned = b"\x80\x02cnormeq_magic.api.result\nFit\n)\x81."
    monkeypatch.setattr(base, "__version__", "9.0")
    for data in (*stored, unversioned):
        with pytest.raises(NormeqError, match="only in the version"):
            pickle.loads(data)
