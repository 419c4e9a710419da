import pickle
import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from normeq_magic.report import plots


def test_predict_matches_statsmodels_and_marks_doubtful_rows(run, shell, ames):
    shell.user_ns["new"] = new = ames[:3].assign(area=[1500, 9000, np.nan])
    result = run("%%normeq df price ~ area --predict new")
    expected = smf.ols("price ~ area", ames).fit().get_prediction(new[:2]).summary_frame()
    assert_allclose(result.predictions[["predicted", "lower", "upper"]][:2], expected.iloc[:, [0, 4, 5]])
    first, second, third = repr(result).partition("prediction interval\n")[2].split("\n")[:3]
    assert f"{expected['mean'][0]:,.0f}" in first and "extrapolated" not in first
    assert "extrapolated" in second and "lacks area" in third


@pytest.mark.parametrize(("function", "undo"), [("log", np.exp), ("log10", lambda v: 10**v), ("log1p", np.expm1)])
def test_a_logged_response_is_predicted_in_original_units_too(run, ames, function, undo):
    result = run(f"%%normeq df {function}(price) ~ area --predict df[:2]")
    table, peer = result.predictions, smf.ols(f"np.{function}(price) ~ area", ames).fit()
    smeared = [undo(centre + peer.resid).mean() for centre in peer.fittedvalues[:2]]
    assert_allclose(table.predicted_original, smeared)
    assert_allclose(table.upper_original, undo(table.upper))
    assert f"{smeared[0]:,.0f}" in result._repr_html_()


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("df", "All 2,930 rows"),
        ("df[:0]", "no rows to predict"),
        ("df[:2].set_index(['neighborhood', 'sold'])", "('NAmes', '2010-05-01')"),
    ],
)
@pytest.mark.parametrize(
    "models", ["price ~ area --ridge", "price ~ area\nlog(price) ~ age", "price ~ area\nlot ~ age"]
)
def test_any_new_rows_can_be_shown(run, models, new, words):
    assert words in repr(run(f"%%normeq df {models}\n--predict {new}"))


def test_a_comparison_predicts_side_by_side_in_original_units(run):
    result = run("%%normeq df\nplain = price ~ area\nlogged = log(price) ~ area\n--predict df[:1]")
    values = result["plain"].predictions.predicted[0], result["logged"].predictions.predicted_original[0]
    assert ["0", *(f"{value:,.0f}" for value in values)] in [line.split() for line in repr(result).split("\n")]


@pytest.mark.parametrize("models", ["price ~ area", "price ~ area\nprice ~ age"])
def test_show_adds_each_view(run, models):
    shown = repr(run(f"%%normeq df {models}\n--show steps, descent code"))
    assert all(words in shown for words in ("Cholesky factor", "It converged", "import statsmodels", "lm("))


def test_code_that_r_cannot_express_costs_only_the_r_text(run):
    result = run("def twice(x):\n    return 2 * x\n%normeq df price ~ twice(area) --show code")
    assert "import statsmodels" in repr(result) and "lm(" not in repr(result)


@pytest.mark.parametrize(
    ("cell", "pictures"),
    [
        ("price ~ area", 1),
        ("price ~ area --plots none", 0),
        ("price ~ area\nprice ~ age", 0),
        ("price ~ area\nprice ~ age\n--plots qq", 2),
    ],
)
def test_plots_chooses_the_pictures(run, cell, pictures):
    assert run(f"%%normeq df {cell}")._repr_html_().count("<img") == pictures


def test_a_plot_that_the_fit_cannot_have_is_explained_beside_the_others(run):
    html = run("%%normeq df price ~ area + age --plots fit qq")._repr_html_()
    assert "The fit plot needs a model with one numeric predictor." in html
    assert 'alt="Plots for price: a normal Q-Q' in html


@pytest.mark.parametrize("models", ["price ~ area", "price ~ area\nprice ~ age"])
def test_a_result_with_extras_survives_pickling(run, models):
    result = run(f"%%normeq df[:50] {models}\n--show descent --plots qq --predict df[:2]")
    assert pickle.loads(pickle.dumps(result))._repr_html_() == result._repr_html_()


@pytest.mark.parametrize("models", ["price ~ log(area) + age", "\nprice ~ log(area) + age\nlog(price) ~ age"])
def test_each_row_without_a_prediction_is_named_with_its_cause(run, shell, ames, models):
    new = shell.user_ns["new"] = ames[:30].astype({"area": float, "age": float}).rename("r{}".format)
    new.loc["r2", "area"] = 0
    new.loc["r3", "area"] = np.nan
    new.loc[["r14", "r20"], "age"] = np.nan
    shown = repr(run(f"%%normeq df {models}\n--predict new"))
    assert re.search(r"^r2 .* has no finite log\(area\)$", shown, re.MULTILINE)
    assert re.search(r"^r3 .* lacks area$", shown, re.MULTILINE)
    assert "2 rows that lack `age`: `r14` and `r20`." in " ".join(shown.split())


def test_all_plots_are_those_that_the_fit_can_have(run):
    result = run("%%normeq df[:200] price ~ area + age --plots all")
    assert set(plots.PLOTS) - set(result._additions.plots) == {"fit"}
    assert "plot needs" not in repr(result)
    assert "<img" in run("%%normeq df price ~ area --by central_air --plots all")._repr_html_()
