"""Whole documents, as HTML and as text."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from normeq_magic import compare, fit
from normeq_magic.errors import display_width
from normeq_magic.report import text

FEW = pd.DataFrame({"x": np.arange(8.0), "line": 1 + 2 * np.arange(8), "flat": 5.0, "y": np.sin(np.arange(8))})


def words(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize(
    ("rows", "formula", "options"),
    [
        (8, "line ~ x", {}),
        (8, "flat ~ x", {}),
        (8, "y ~ flat", {}),
        (8, "y ~ 1", {}),
        (8, "y ~ 0 + x", {}),
        (8, "y ~ C(x)", {}),
        (8, "y ~ x + I(x == 3)", {}),
        (8, "y ~ x + line", {"pinv": True}),
        (8, "y ~ x", {"ar1": 0.5, "weights": "line"}),
        (8, "I(y * 1e-30) ~ I(x * 1e30)", {}),
        (3, "y ~ poly(x, 2) + line + x^3", {"ridge": 1}),
        (3, "y ~ x", {}),
        (2, "y ~ x", {}),
        (1, "y ~ 1", {}),
    ],
)
def test_a_degenerate_fit_shows_no_nan_or_inf(rows, formula, options):
    result = fit(FEW[:rows], formula, **options)
    for shown in (result, result.steps(), result.descent(), compare(FEW[:rows], [formula, formula], **options)):
        visible = re.sub(r"<[^>]*>", " ", shown._repr_html_()) + repr(shown)
        assert not re.search(r"\b(nan|inf|None)\b", visible)


def test_the_text_report_fits_a_terminal_and_has_what_the_page_has(ames):
    result = fit(ames, "log(price) ~ .")
    prose = [line for line in repr(result).split("\n") if "%%normeq" not in line]
    assert max(map(display_width, prose)) <= text.WIDTH
    figures = re.compile(r"-?\d[\d,]*\.\d+")
    assert set(figures.findall(re.sub(r"<[^>]*>", " ", result._repr_html_()))) == set(figures.findall(repr(result)))


def test_the_stand_alone_page_needs_nothing_else(ames, tmp_path):
    result = fit(ames.rename(columns={"area": "面积"}), "price ~ 面积")
    assert result.to_html(tmp_path / "report.html") is None
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page == result.to_html()
    assert "<title>price ~ 面积</title>" in page
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"]


def test_a_comparison_ranks_the_models_and_tests_nested_ones(ames):
    result = compare(ames, {"small": "price ~ area", "large": "price ~ area + age"})
    assert "`large` predicts held-out `price` best" in words(result)
    assert f"F against small {result.table.fvalue['large']:,.0f}, p < 0.001" in words(result)
    assert "AIC" in result.to_markdown() and "AIC" in result.to_latex()


def test_models_of_different_responses_are_not_ranked(ames):
    shown = words(compare(ames, ["price ~ area", "lot ~ area"]))
    assert "not ranked" in shown and "AIC" not in shown


def test_steps_show_the_textbook_numbers():
    shown = words(fit(pd.DataFrame({"x": [1, 2, 3, 4], "y": [2, 3, 5, 10]}), "y ~ x").steps())
    assert "Intercept 4 10 x 10 30" in shown  # XᵀX
    assert "Intercept 1.5 -0.5 x -0.5 0.2" in shown  # its inverse
    assert "z = 20 / 2 = 10." in shown
    assert "Intercept -1.5 x 2.6" in shown


def test_steps_elide_a_large_matrix(ames):
    shown = repr(fit(ames, "price ~ neighborhood").steps())
    assert "⋮" in shown and "Veenker" in shown and "Gilbert" not in shown


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [({}, "It converged"), ({"rate": 1e-4, "epochs": 9}, "Raise the rate"), ({"rate": 1e200}, "It diverged")],
)
def test_descent_says_how_it_ended(ames, arguments, verdict):
    html = fit(ames, "price ~ area + age").descent(**arguments)._repr_html_()
    assert verdict in html and "<img" in html


def test_a_long_factor_does_not_push_other_terms_out_of_a_comparison(ames):
    html = compare(ames, ["price ~ neighborhood", "price ~ neighborhood + lot"])._repr_html_()
    table = html[html.index("Intercept") : html.index("more coefficients")]
    assert ">lot<" in table and "Veenker" not in table


@pytest.mark.parametrize("other", ["1 / price", "lot"])
def test_a_model_in_other_units_leaves_the_rest_ranked(ames, other):
    pair = {"plain": "price ~ area + quality", "logged": "log(price) ~ area + quality"}
    result = compare(ames, {"other": f"{other} ~ area", **pair})
    errors = compare(ames, pair).table.cv_rmse
    pd.testing.assert_series_equal(result.table.cv_rmse.dropna(), errors)
    for shown in (words(result).replace("`", ""), result.to_markdown()):
        assert shown.count("(best)") == 1 and f"{errors.min():,.0f} (best)" in shown
        assert "R² does not compare between" in shown and "in price: other" in shown


def test_models_on_one_scale_need_no_caution(ames):
    assert "does not compare" not in words(compare(ames, ["price ~ area", "price ~ age"]))
    assert "does not compare" in words(compare(ames, ["price ~ area", "price ~ 0 + area"]))


@pytest.mark.parametrize("seed", range(5))
def test_orthogonal_columns_give_plain_zeros(seed):
    steps = np.random.default_rng(seed).uniform(0.1, 9, 3)
    data = pd.DataFrame(list(product([-1, 1], repeat=3)) * steps, columns=["a", "b", "c"])
    result = fit(data.assign(y=1.1 + data.a / 3 + data.a * data.b), "y ~ a + b + c")
    assert not re.search(r"e-\d\d", repr(result.steps()) + repr(result.descent()).partition("Term")[2])
    assert np.count_nonzero(result.steps().inverse) == 4


def test_steps_keep_numbers_that_are_small_and_real():
    found = fit(pd.DataFrame({"x": [1e-20, 2e-20, 3e-20, 4e-20], "y": [2e-30, 3e-30, 5e-30, 1e-29]}), "y ~ x").steps()
    assert "Intercept -1.50000e-30 x 2.60000e-10" in words(found)
    assert np.count_nonzero(found.xtx) == 4


def test_a_descent_on_one_predictor_follows_its_rule_down_many_steps():
    descent = fit(pd.DataFrame({"x": [1, 2, 3, 4], "y": [2, 3, 5, 10]}), "y ~ x").descent()
    assert "θ ← θ − α · Xᵀ(Xθ − y) / n" in words(descent)
    excess = descent.losses[:10] - descent.losses[-1]
    np.testing.assert_allclose(excess[1:] / excess[:-1], (1 - descent.rate) ** 2)
    assert descent.converged and excess[3] > excess[0] / 10
