"""Every kind of result in the room that a narrow notebook has, as Chromium and Firefox set it."""

import pandas as pd
import pytest

from tests.notebook.lab import BROWSER, FIREFOX, in_firefox
from tests.notebook.shell import loaded_shell

ROOMS = (560, 710)
LONG = {
    "price": "sale_price_in_dollars_of_the_year",
    "lot": "theAreaOfTheLotInSquareFeetAsSurveyed",
    "area": "房屋建筑面积包括公摊面积以及阳台面积",
    "age": "x" * 70,
}
CELLS = [
    "%%normeq df price ~ area + age + quality --plots none",
    "%%normeq df log(price) ~ log(area) + age * central_air + neighborhood --predict df --test df --plots none",
    "%%normeq df price ~ ns(area, df=4) + age * quality --show effects, importance, steps --plots none",
    "%%normeq df price ~ area + age + lot --search --plots none",
    "%%normeq df price ~ area + age + lot + quality --by central_air --plots none",
    "%%normeq df price ~ age | neighborhood | area ~ first_floor --plots none",
    "%%normeq df\nprice ~ area\nlog(price) ~ log(area) + age * central_air\n1 / price ~ lot",
    "%%normeq long {price} ~ {lot} + {area} * central_air + {age} --predict long --show steps".format(**LONG),
    "%%normeq long\n{lot} = {price} ~ {lot}\n{area} = log({price}) ~ {area}\n{age} = {price} ~ {age}".format(**LONG),
    "from normeq_magic import fit, table\ntable([fit(long, '{price} ~ {lot} + {area}')] * 6)".format(**LONG),
]
MEASURE = """() => {
    document.querySelectorAll('details').forEach(fold => fold.open = true);
    const boxes = [...document.querySelectorAll('.normeq, .normeq div:has(> table)')];
    const broken = [];
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; text = texts.nextNode();) {
        for (const word of text.parentElement.closest('table') ? text.data.matchAll(/[A-Za-z]+|\\d[\\d,.]*/g) : []) {
            const range = document.createRange();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (range.getBoundingClientRect().height > 24) broken.push(word[0]);
        }
    }
    const wide = boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 200));
    return {measured: boxes.length, wide, broken};
}"""


@pytest.fixture(scope="module")
def markup(project):
    ames = pd.read_csv(project / "examples" / "ames.csv")[:600]
    with loaded_shell(df=ames, long=ames.rename(columns=LONG)) as shell:
        reports = "".join(shell.run_cell(cell).result._repr_html_() for cell in CELLS)
    boxes = "".join(f'<div style="width:{room}px">{reports}</div>' for room in ROOMS)
    return f'<!DOCTYPE html><meta charset="utf-8"><body style="font-family:system-ui,sans-serif">{boxes}'


def assert_fits(found):
    assert found.pop("measured") > 3 * len(CELLS) * len(ROOMS)
    assert found == {"wide": [], "broken": []}


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")
def test_in_chromium_every_column_is_in_view_and_no_word_is_broken(markup, lab):
    assert_fits(lab.view(markup, 900).evaluate(MEASURE))


@pytest.mark.skipif(FIREFOX is None, reason="needs Firefox on PATH")
def test_in_firefox_every_column_is_in_view_and_no_word_is_broken(markup, tmp_path):
    assert_fits(in_firefox(tmp_path, markup, MEASURE))
