"""The page as a browser sets it, in a JupyterLab window 900 pixels wide, and the notebook's exports."""

import io
import re
import zipfile

import mistune
import nbformat
import pytest

from normeq_magic.notebook import showing
from tests.notebook.lab import BROWSER, command, set_theme
from tests.notebook.shell import loaded_shell

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")

SETUP = """\
import numpy as np, pandas as pd
df = pd.read_csv({ames!r})
names = dict(price="单价", area="US$ a <u>", age="CA$ b", lot="the_area_of_the_lot_in_square_feet_as_surveyed_in_2010")
odd = df.rename(columns=names).assign(区=df.central_air.map(dict(Y="<b>$x$", N="朝阳"))).rename("<i>{{}}".format)
"""
CELLS = {
    "headline": "df price ~ area + age + quality",
    "odd": "odd 单价 ~ `US$ a <u>` + `CA$ b` + 区 + the_area_of_the_lot_in_square_feet_as_surveyed_in_2010",
    "wide": "df log(price) ~ . + area:central_air --outliers --predict df[:3] --show steps, code",
    "comparison": "df\n" + "".join(f"log(price) ~ area + poly(age, {degree})\n" for degree in range(1, 7)),
}
CONTRAST = """element => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).reduce((sum, part) => sum + Number(part), 0) / 765;
    const paper = light(getComputedStyle(element.closest('.jp-Notebook')).backgroundColor);
    const inks = [...element.querySelectorAll('div, td, th, code, summary')].map(e => light(getComputedStyle(e).color));
    return Math.min(...inks.map(ink => Math.abs(ink - paper)));
}"""
UNITS_DIGITS = """table => [...table.querySelectorAll('tbody td:nth-child(2)')].map(cell => {
    const range = document.createRange();
    range.setStart(cell.firstChild, 0);
    range.setEnd(cell.firstChild, cell.textContent.match(/^-?[\\d,]+/)[0].length);
    return range.getBoundingClientRect().right;
})"""


def stored_cells(setup):
    """With outputs that nobody has signed, as in a notebook that came by mail."""
    with loaded_shell() as shell:
        shell.run_cell(setup).raise_error()
        results = [shell.run_cell(f"%%normeq {cell}", silent=False).result for cell in CELLS.values()]
    shown = (result._rendered(showing._outputs) for result in results)
    outputs = ([nbformat.v4.new_output("display_data", data, metadata=about) for data, about in own] for own in shown)
    return [nbformat.v4.new_code_cell(outputs=own) for own in outputs]


@pytest.fixture(scope="module", params=["trusted", "untrusted"])
def page(request, lab, project):
    setup = SETUP.format(ames=str(project / "examples" / "ames.csv"))
    if request.param == "trusted":
        setup += "%load_ext normeq_magic\nimport normeq_magic.progress\nnormeq_magic.progress.DELAY = 0"
        cells = [setup, *(f"%%normeq {cell}" for cell in CELLS.values())]
        page = lab.open("trusted.ipynb", list(map(nbformat.v4.new_code_cell, cells)))
        command(page, "notebook:run-all-cells")
    else:
        page = lab.open("untrusted.ipynb", stored_cells(setup))
    page.wait_for_function("n => document.querySelectorAll('.jp-Cell:has(.normeq)').length == n", arg=len(CELLS))
    assert page.locator(".jp-Cell:has(.jp-mod-trusted .normeq)").count() == len(CELLS) * (request.param == "trusted")
    yield page
    page.close()


def report(page, name):
    return page.locator(".jp-OutputArea:has(.normeq)").nth(list(CELLS).index(name))


def test_the_headline_report_is_about_one_screen(page):
    assert report(page, "headline").bounding_box()["height"] < 1150


@pytest.mark.parametrize("width", [700, 900])
def test_nothing_scrolls_sideways_even_with_every_fold_open(page, width):
    page.set_viewport_size({"width": width, "height": 1400})
    page.wait_for_function("width => document.querySelector('.normeq').clientWidth < width - 100", arg=width)
    folds = page.locator(".normeq details")
    folds.evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    boxes = page.locator(".jp-OutputArea-output, .normeq div:has(> table)")
    wide = boxes.evaluate_all("boxes => boxes.filter(b => b.scrollWidth > b.clientWidth + 1).map(b => b.innerText)")
    folds.evaluate_all("folds => folds.forEach(fold => fold.open = false)")
    page.set_viewport_size({"width": 900, "height": 1400})
    page.wait_for_function("document.querySelector('.normeq').clientWidth > 650")
    assert wide == []


def test_names_stay_text(page):
    odd = report(page, "odd")
    assert all(name in odd.text_content() for name in ("单价", "US$ a <u>", "CA$ b", "<b>$x$", "朝阳", "<i>1498"))
    assert odd.locator("u, b, i, mjx-container").count() == 0


def test_estimates_line_up_on_their_units_digit(page):
    edges = report(page, "headline").locator("table", has_text="Std. error").evaluate(UNITS_DIGITS)
    assert len(edges) == 4
    assert max(edges) - min(edges) < 1.5


def test_interval_bars_lie_on_their_own_side_of_zero(page):
    for term, side in {"area": 1, "age": -1}.items():
        row = (
            report(page, "headline").locator("table", has_text="Std. error").locator(f"tr:has(code:text-is('{term}'))")
        )
        marks = row.first.locator("td > div > div")
        zero, interval, _ = (mark.bounding_box() for mark in marks.all())
        assert side * (interval["x"] - zero["x"]) > 10
        assert zero["y"] < interval["y"] < interval["y"] + interval["height"] < zero["y"] + zero["height"]
        assert marks.nth(1).evaluate("mark => getComputedStyle(mark).backgroundColor") != "rgba(0, 0, 0, 0)"


def test_the_plots_are_shown_and_the_text_that_stands_in_is_not(page):
    picture = report(page, "headline").locator("img")
    assert picture.evaluate("image => image.naturalWidth") > picture.bounding_box()["width"] > 600
    assert report(page, "headline").inner_text().count("Std. effect") == 1


def test_a_fold_opens_on_a_click(page):
    fold = report(page, "odd").locator("details", has_text="Singular values")
    assert not fold.locator("table").is_visible()
    fold.locator("summary").click()
    assert fold.locator("table").is_visible()


def test_the_progress_bar_leaves_no_gap(page):
    leftovers = page.locator(".jp-OutputArea-child:not(:has(.normeq, img))")
    assert sum(leftovers.evaluate_all("outputs => outputs.map(output => output.offsetHeight)")) == 0


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_text_stands_out_from_either_theme(page, theme):
    set_theme(page, theme)
    assert report(page, "headline").locator(".normeq").first.evaluate(CONTRAST) > 0.7


@pytest.fixture(scope="module")
def saved(lab, project):
    """The name of a notebook on the server, with three pictures in it."""
    cells = stored_cells(SETUP.format(ames=str(project / "examples" / "ames.csv")))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), lab.folder / "saved.ipynb")
    return "saved.ipynb"


@pytest.mark.parametrize("sanitised", ["true", "false"])
def test_an_export_to_html_shows_the_report_once_with_its_plots(lab, saved, sanitised):
    page = lab.view(lab.exported(saved, "html", sanitize_html=sanitised).decode(), 900)
    shown = page.inner_text("body")
    assert set(re.findall(r"</?(\w+)", shown)) <= {"u", "b", "i", "0"}  # the odd names, and <0.001
    assert shown.count("6 models on the same rows") == 1
    assert "63.1" in shown and "US$ a <u>" in shown and "import statsmodels" in shown
    figure = page.get_by_text("-54,266").locator("visible=true").first
    assert ("monospace" in figure.evaluate("text => getComputedStyle(text).fontFamily")) == (sanitised == "true")
    pictures = page.locator("img:visible")
    assert pictures.evaluate_all("all => all.map(image => image.naturalWidth > 600)") == [True] * 3


def unpacked(archive, suffix):
    """The document, and the names of its pictures."""
    files = zipfile.ZipFile(io.BytesIO(archive))
    [document] = (name for name in files.namelist() if name.endswith(suffix))
    return files.read(document).decode(), [name for name in files.namelist() if files.read(name)[1:4] == b"PNG"]


def test_an_export_to_latex_has_the_plots_and_the_code(lab, saved):
    document, pictures = unpacked(lab.exported(saved, "latex"), ".tex")
    assert len(pictures) == 3
    assert all(f"{{{name}}}" in document for name in pictures)
    assert "63.1" in document and re.search(r"^ +import statsmodels", document, re.MULTILINE)


def test_an_export_to_markdown_keeps_comments_in_their_code(lab, saved):
    document, pictures = unpacked(lab.exported(saved, "markdown"), ".md")
    assert len(pictures) == 3
    page = lab.view(mistune.html(document), 900)
    assert page.locator("h1, h2, h3").count() == 0
    assert page.locator("img").count() == 3
    assert re.search(r"^ *# \w", page.locator(".normeq code", has_text="import statsmodels").inner_text(), re.MULTILINE)
