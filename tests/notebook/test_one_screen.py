"""However many findings there are, the coefficients start within 450 pixels, and no text is lost."""

import nbformat
import pandas as pd
import pytest

from normeq_magic.report import html, text
from normeq_magic.report.document import unmarked
from tests.notebook.crowded import FORMULA, crowded_document, findings
from tests.notebook.lab import BROWSER

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")

COUNTS = [(0, 8), (1, 0), (3, 1), (8, 8), (10, 8), (40, 40)]  # of warnings and notes
CROWDED = COUNTS.index((10, 8))
SELECTED = "element => { getSelection().selectAllChildren(element); return getSelection().toString() }"


@pytest.fixture(scope="module")
def documents(project):
    ames = pd.read_csv(project / "examples" / "ames.csv")
    return [crowded_document(ames, findings(*counts)) for counts in COUNTS]


@pytest.fixture(scope="module", params=["untrusted", "exported"])
def reports(request, lab, documents):
    markups = list(map(html.render, documents))
    if request.param == "exported":
        page = lab.browser.new_page(viewport={"width": 900, "height": 1400})
        page.set_content("".join(map(html.page, documents)))
    else:
        outputs = [nbformat.v4.new_output("display_data", {"text/html": markup}) for markup in markups]
        page = lab.open("crowded-untrusted.ipynb", [nbformat.v4.new_code_cell(outputs=[output]) for output in outputs])
    page.wait_for_function("count => document.querySelectorAll('.normeq').length == count", arg=len(COUNTS))
    assert page.locator(".jp-mod-trusted > .normeq").count() == 0
    yield page.locator(".normeq").all()
    page.close()


def test_the_coefficients_start_within_450_pixels(reports):
    starts = [report.locator("table").first.bounding_box()["y"] - report.bounding_box()["y"] for report in reports]
    assert max(starts) <= 450, starts


def test_only_the_worst_warning_is_open_and_each_other_takes_a_line(reports):
    for report, (warnings, _) in zip(reports, COUNTS, strict=True):
        opened = report.locator("details[open] > summary").all_text_contents()
        assert ["warning numbered 0 " in summary for summary in opened] == [True] * bool(warnings)
        assert all(fold.bounding_box()["height"] < 30 for fold in report.locator("> details:not([open])").all())


def test_clicks_and_scrolling_reach_every_word_and_whole_cells(reports):
    report = reports[CROWDED]
    closed = report.locator("details:not([open]) > summary")
    while closed.count():
        closed.first.click()
    hidden = "all => all.filter(e => getComputedStyle(e).overflowY == 'hidden').map(e => e.tagName)"
    assert set(report.locator("*").evaluate_all(hidden)) == {"SUMMARY"}
    wrapped = report.locator("details > div > div, details[style*=max-height] > summary")
    assert wrapped.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth + 1)")
    whole = {" ".join(words.split()).removeprefix("▲ Warning ") for words in wrapped.all_inner_texts()}
    assert FORMULA in whole
    for finding in findings(*COUNTS[CROWDED]):
        assert unmarked(finding.evidence).strip() in whole
        assert unmarked(finding.title) in whole or len(finding.title) < 60
    last_cell = report.locator("details[style*=max-height] code").last
    last_cell.scroll_into_view_if_needed()
    assert last_cell.evaluate(SELECTED) == findings(1, 0)[0].remedies[-1].cell
    assert report.locator("b").count() == 0
    report.locator("details:not([style*=max-height])").evaluate_all("all => all.forEach(fold => fold.open = false)")


def test_the_text_report_has_every_finding_and_whole_cells(documents):
    shown = text.render(documents[CROWDED])
    lines = [line.strip() for line in shown.split("\n")]
    for finding in findings(*COUNTS[CROWDED]):
        assert f"{finding.title} {finding.evidence}" in " ".join(shown.split())
        assert all(remedy.cell in lines for remedy in finding.remedies)
