"""Fits side by side, and what every exported table says of its errors and dropped terms."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from normeq_magic import NormeqError, compare, fit, load, table


@pytest.fixture
def models(ames):
    return {
        "Pooled": fit(ames, "price ~ area + central_air + frontage + I(2 * area)", cov="HC1"),
        "Within": fit(ames, "price ~ area + age | neighborhood + quality", cluster="neighborhood"),
        "IV": fit(ames, "log(price) ~ age | area ~ lot + bedrooms"),
        "Ridge": fit(ames, "price ~ area", ridge=10),
    }


def grid(text):
    lines = [line for line in text.splitlines() if line.startswith("|")]
    return [[cell.strip().replace("\\", "") for cell in line[1:-1].split("|")] for line in lines]


def test_each_model_has_its_own_rows_and_errors(models):
    text = table(models, digits=4).to_markdown()
    rows = grid(text)
    by_name = {name: cells for name, *cells in rows}
    assert rows[0] == ["", *models]
    assert by_name["area"] == [f"{model.params['area']:,.4f}" for model in models.values()]
    errors = rows[rows.index(["area", *by_name["area"]]) + 1]
    assert errors == ["", *(f"({models[name].bse['area']:.4f})" for name in ("Pooled", "Within", "IV")), ""]
    assert by_name["Rows"] == [f"{model.nobs:,}" for model in models.values()] and len(set(by_name["Rows"])) == 3
    assert by_name["Errors"] == ["HC1", "clustered", "classical", "none"]
    assert by_name["Clusters"] == ["", "neighborhood (27)", "", ""]
    assert by_name["Absorbed"] == ["", "neighborhood and quality", "", ""]
    assert (by_name["Instrumented"][2], by_name["Instruments"][2]) == ("area", "lot and bedrooms")
    assert by_name["Dropped"] == ["I(2 * area)", "", "", ""]
    assert "Ridge: Ridge, λ = 10" in text


def test_keep_chooses_and_orders_coefficients_and_whole_terms(models):
    shown = table(list(models.values()), keep=["age", "central_air"], labels={"age": "Age", "price": "Price"})
    rows = grid(shown.to_markdown())
    assert rows[0] == ["", "(1)", "(2)", "(3)", "(4)"]
    assert [row[0] for row in rows[2:7]] == ["Age", "", "central_air[T.Y]", "", "Response"]
    assert rows[6][1:] == ["Price", "Price", "log(price)", "Price"]


def test_stars_follow_the_p_values():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(100, 31))).add_prefix("x")
    model = fit(frame.assign(x0=frame.x0 + frame.iloc[:, 1:] @ np.linspace(0, 0.4, 30)), "x0 ~ .")
    want = 3 - np.searchsorted([0.01, 0.05, 0.1], model.pvalues)
    by_name = dict(grid(table(model, stars=True).to_markdown()))
    assert [by_name[name].count("*") for name in model.params.index] == want.tolist() and len(set(want)) == 4
    assert "*" not in table(model).to_markdown()


def test_a_loaded_model_or_a_comparison_gives_the_same_table(ames, tmp_path):
    both = compare(ames, {"a": "price ~ area", "b": "price ~ area | neighborhood"}, cov="HC1")
    both["b"].save(tmp_path / "b.json")
    assert table({"a": both["a"], "b": load(tmp_path / "b.json")}).to_latex() == table(both).to_latex()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": []}, "list or a dict of fits"),
        ({"models": ["price ~ area"]}, "list or a dict of fits"),
        ({"keep": "aera"}, "Did you mean area"),
        ({"digits": -1}, "decimal places"),
        ({"labels": ["Area"]}, "dict of new names"),
    ],
)
def test_mistakes_are_named(models, arguments, message):
    with pytest.raises(NormeqError, match=message):
        table(**{"models": models} | arguments)


@pytest.mark.parametrize("method", ["to_latex", "to_markdown", "to_html"])
@pytest.mark.parametrize("form", [lambda model: model, table])
def test_an_export_states_the_errors_and_what_was_dropped(models, form, method, tmp_path):
    export = getattr(form(models["Pooled"]), method)
    assert "HC1" in export() and re.search(r"[Dd]ropped", export()) and re.search(r"I\(2 \S+ area\)", export())
    assert export(tmp_path / "table") is None
    assert (tmp_path / "table").read_text(encoding="utf-8") == export()


def test_a_comparisons_export_has_each_models_note(ames, tmp_path):
    both = compare(ames, {"a": "price ~ area", "b": "price ~ area + I(2 * area)"}, cov="HC1")
    assert re.search(r"a: .*HC1.* b: .*HC1.*Dropped", both.to_latex())
    both.to_markdown(tmp_path / "both.md")
    assert (tmp_path / "both.md").read_text(encoding="utf-8") == both.to_markdown()


def test_a_caveat_goes_wherever_the_errors_go(models, tmp_path):
    models["IV"]._caveat = "The terms were chosen."
    models["IV"].save(tmp_path / "m.json")
    assert "IV: Two-stage least squares. The terms were chosen." in table(models).to_markdown()
    assert all("were chosen" in text for text in (models["IV"].to_latex(), repr(load(tmp_path / "m.json"))))


def test_a_label_stays_text_in_html(models):
    html = table({"<b>": models["IV"]}, labels={"age": "<script>`"})._repr_html_()
    assert "<b>" not in html and "<script>" not in html and "&lt;script&gt;`" in html


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_with_any_signs_in_names(tmp_path):
    names = [
        "αβγδεζηθικλμνξοπρςστυφχψω", "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ", "τιμή Ώ ϕ", "CO₂ µg/m³ °C Ω ‰", "≤≥≠≈±×−√∞′€",
        r"a_b & 5% $ # {c} ~ ^ \d", "[x] * <y> |z| \"q\" 'r' `s`", "Größe é ñ Łódź e\u0301", "two\nlines\t\u2009.",
    ]  # fmt: skip
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, len(names))), columns=names)
    frame = frame.assign(y=frame.sum(axis=1) + np.arange(40) % 3, g=["δ_1", "%"] * 20, **{"λ_same": 1.0})
    fits = {
        "σ² & co": fit(frame, "y ~ .", cov="HC3"),
        "[2]": fit(frame, "y ~ .", ridge=1),
        "*": fit(frame, "y ~ g", ar1=True),
    }
    tables = [table(fits, stars=True), *fits.values(), compare(frame, {"α": "y ~ g", "β": "y ~ ."})]
    body = "\n".join(each.to_latex() for each in tables)
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
