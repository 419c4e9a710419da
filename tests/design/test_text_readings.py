"""Text that is easily misread, the lines that refusals offer, and text in new rows."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from normeq_magic.formula.nodes import column
from normeq_magic.sources import open_source
from normeq_magic.text.reading import read_text
from tests.sources.kinds import KINDS, as_kind

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $ 1,200.50 ", " $ -   ", " $ (3.00)", "-"], [1200.5, 0, -3, NAN]),
        (["1.200,50 €", "- €", "–  €", "3,00 €"], [1200.5, 0, 0, 3]),
        ([" 1,200.50 ", " -   ", " 3.00 ", " (4.00)"], [1200.5, 0, 3, -4]),
        (["1.5", " - ", "2.5", "4"], [1.5, NAN, 2.5, 4]),
        (["$35.000", "$850", "$1.250.000"], [35_000, 850, 1_250_000]),
        (["$3.459", "$3.100", "$2.999"], [3.459, 3.1, 2.999]),
        (["Rs. 1,30,000", "Rs.500", "Rs 45,000", "Rs 1,23,45,678.50"], [130_000, 500, 45_000, 12_345_678.5]),
        (["1,30,000", "45,000", "0,000"], [130_000, 45_000, 0]),
        (["kr.500", "kr.20", "kr. 3,50"], [500, 20, 3.5]),
        (["2.84-", "1,200.5-", "3"], [-2.84, -1200.5, 3]),
        ([1, 2, " ", 3], [1, 2, NAN, 3]),
        (["1", "2", "\u00a0", "3"], [1, 2, NAN, 3]),
    ],
    ids=ascii,
)
def test_numbers(frame_of, assert_line, cells, values):
    assert_line(frame_of(cells * 3), values * 3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_blank_cell_on_any_source(kind, frame_of, tmp_path):
    frame = frame_of([*"12345" * 4, ""])
    got = fit(as_kind(kind, frame, tmp_path, edges=[9]), "y ~ v").params
    assert_allclose(got, np.polyfit([1, 2, 3, 4, 5] * 4, frame.y[:20], 1)[::-1])


@pytest.mark.parametrize(
    ("cells", "sentence"),
    [
        (["89㎡", "120㎡"], "amounts such as `'120㎡'`, read as categories"),
        (["12 kg", "500 g", "3 kg"], "amounts such as `'12 kg'`"),
        (["01", "02"], "holds digits, read as categories; for numbers, write `I(v)`"),
        (["$1,200.50", "$ -", "n/a"], "is 1200.5), with 1 dash as 0, with 1 cell such as n/a as missing"),
        (["31/01/2024"], "is read as dates (`'31/01/2024'` is 2024-01-31)"),
    ],
    ids=ascii,
)
def test_a_reading_describes_itself(frame_of, cells, sentence):
    _, readings = read_text(open_source(frame_of(cells)).select(["v"]), [column("v")], None)
    assert sentence in readings[column("v")].describe()


KILOS = list(range(11, 23))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    ("cells", "purpose", "values"),
    [
        (["$35.000", "$850", "$ -", "$1.200"], "For thousands", [35_000, 850, 0, 1200]),
        (["$35.000", "$12.500", "$1.200"], "For decimals", [35, 12.5, 1.2]),
        (["１，２３４", "２，３４５", "９，３４５"], "For thousands", [1234, 2345, 9345]),
        (["\u00a01.5", "2.5\u00a0", "４.5", "ask\u00a0me"], "If that", [1.5, 2.5, 4.5, NAN]),
        (["1.5", "2.5", "$ -", "4", "ask"], "If that", [1.5, 2.5, 0, 4, NAN]),
        ([f"{n}\u00a0sq\u00a0ft" for n in KILOS], "For numbers", KILOS),
        ([f"{n}㎡" for n in KILOS], "For numbers", KILOS),
        ([f"{n} m²\u200b" for n in KILOS], "For numbers", KILOS),
        ([f"{n}（元/月）" for n in KILOS], "For numbers", KILOS),
        ([f"0{n}/02/2024\u00a01:00\u202fPM" for n in (1, 2, 5)], "For day first", [1, 2, 5]),
        (["01/02/2024", "2/2/2024 12:00", "05.02.2024", "2024-02-07"], "For day first", [1, 2.5, 5, 7]),
        (["01/02/2024 00:00+01:00", "02/02/2024 00:00-11:00", "05/02/2024 00:00+01:00"], "For day", [1, 2.5, 5]),
        (["Jan-24", "Feb-24", "March-24", "Sept-24"], "For years", [0, 31, 60, 244]),
        (["Jan\u00a024", "Feb-24", "Mar 24"], "For years", [0, 31, 60]),
        (["01Mar40", "02Mar40", "05Mar40"], "If all", [1, 2, 5]),
        (["1/13/40\u00a01:00", "1/14/40\u00a01:00", "1/17/40\u00a01:00"], "If all", [1, 2, 5]),
        ([f" 8：{n}\u00a0" for n in KILOS], "For hours", np.array(KILOS) / 1440),
        ([f"8:{n}\u202fAM" for n in KILOS], "For times", np.array(KILOS) / 1440),
        (["2024 Q1", "2024\u00a0Q2", "Q3 2024", "Total"], "If that", [0, 91, 182, NAN]),
        (["2024Q1", "2024Q2", "2024Q3", "2024Q5"], "If that", [0, 91, 182, NAN]),
    ],
    ids=lambda value: ascii(value[0]) if isinstance(value, list) else "",
)
def test_offered_lines_run(frame_of, remedied, assert_line, cells, purpose, values, dtype):
    frame = frame_of(pd.Series(cells, dtype=dtype))
    assert_line(remedied(frame, purpose, formula="y ~ I(v)"), values, "y ~ I(v)")


@pytest.mark.parametrize(
    "style", ["2024/Q{}", "2024 Qtr {}", "2024年第{}季度", "Q{}-24", "Q{}'24", "{}Q2024"], ids=ascii
)
def test_quarters_are_categories_unless_dates_are_needed(frame_of, assert_line, style):
    frame = frame_of([style.format(quarter) for quarter in (1, 2, 3, 4)] * 2)
    assert len(fit(frame, "y ~ v").params) == 4
    assert_line(frame, [0, 91, 182, 274] * 2, "y ~ I(v)")


def test_the_offered_comparison_matches_the_cell(frame_of):
    frame = frame_of(["new\u00a0build", "old"] * 3)
    with pytest.raises(NormeqError) as caught:
        fit(frame, "y ~ I(v)")
    assert len(fit(frame, "y ~ " + re.search(r"I\(.*\)", caught.value.hint)[0]).params) == 2


DAYS = pd.date_range("2024-01-01", periods=30)
AMOUNTS = 1000.5 + np.arange(30)


@pytest.mark.parametrize(
    ("fitted", "good", "bad"),
    [
        (DAYS.strftime("%d/%m/%Y"), {"01/06/2024": pd.Timestamp("2024-06-01")}, ["02/13/2024", "soon", "1/1/45"]),
        (DAYS, {"13/06/2024": pd.Timestamp("2024-06-13")}, ["01/06/2024", "15.01.24", "Jan-24"]),
        (DAYS.astype(str), {"06/13/2024": pd.Timestamp("2024-06-13")}, ["01/06/2024", "2024-01-01 10:00Z"]),
        (DAYS.tz_localize("Asia/Tokyo"), {"2024-01-05": DAYS[4], "2024-01-04 15:00Z": DAYS[4]}, ["5"]),
        ([f"${n:,.2f}" for n in AMOUNTS], {"1,234": 1234, "$1.234": 1.234, "$ -": 0}, ["€5", "2,5", "5%", "ask"]),
        ([f"{n} €".replace(".", ",") for n in AMOUNTS], {"1.234": 1234, "1,234 €": 1.234}, ["1.5", "$5"]),
        ([f"{n}%" for n in AMOUNTS], {"12%": 12, "0": 0, "n/a": NAN}, ["0.12", "$12"]),
        (AMOUNTS, {"1.234": 1.234, "2,5": 2.5, "$1,234": 1234}, ["1,234", "12%", "$35.000"]),
    ],
    ids=lambda value: ascii(value[0]) if isinstance(value, list) else "",
)
def test_new_text_is_read_cell_by_cell_as_in_the_fit(frame_of, fitted, good, bad):
    model = fit(frame_of(fitted), "y ~ v")
    assert_allclose(model.predict({"v": list(good)}), model.predict({"v": list(good.values())}))
    for cell in bad:
        with pytest.raises(NormeqError, match=rf"`v`.*({re.escape(cell)}|time zone)"):
            model.predict({"v": [*good, cell]})
