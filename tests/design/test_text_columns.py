"""Numbers, dates and codes that arrive as text."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normeq_magic import NormeqError, fit
from normeq_magic.text.spelling import Dates

pytestmark = pytest.mark.filterwarnings("error")
AMOUNTS = np.random.default_rng(1).uniform(1000, 9000, 40).round(2)
WHOLE = AMOUNTS.round()
DAYS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(40) * 17, "D"))
MOMENTS = DAYS + pd.to_timedelta(np.arange(40) * 35, "min")
MONTHS = pd.Series(pd.date_range("2020-01-01", periods=40, freq="MS"))


def written(style, values=AMOUNTS, marks=",."):
    return [style.format(value).translate(str.maketrans(",.", marks)) for value in values]


def elapsed(dates):
    return (dates - dates.min()) / pd.Timedelta(days=1)


def changed(cells, **at):
    cells = pd.Series(list(cells), dtype=object)
    for position, cell in at.items():
        cells[int(position[1:])] = cell
    return cells


def notes(m):
    return " ".join(finding.message for finding in m.findings)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        *((written(s), AMOUNTS) for s in [" {} ", "{:,.2f}", "${:,.2f}", "{}%", "{} €", "USD {}", "{}元", "\u200b{}"]),
        *((written(s), -AMOUNTS) for s in ["({:,.2f})", "$({:,.2f})", "-${:,.2f}", "$-{}", "−{}"]),
        *((written("{:,.2f}", marks=marks), AMOUNTS) for marks in [".,", " ,", "\u202f,", "'.", "，．"]),
        (written("R$ {:,.2f}", marks=".,"), AMOUNTS),
        (written("{:.5e}"), AMOUNTS),
        (written("{:.0f}"), WHOLE),
        ([" 5", "10", " 7"] * 3, [5, 10, 7] * 3),
        (written("${:,.0f}"), WHOLE),
        (written("{:.3f}", WHOLE / 1000), WHOLE / 1000),
        (["847", "1,200", "1,656", "96"], [847, 1200, 1656, 96]),
        (["1,234", "1,234,567", "12,34,567", "5"], [1234, 1234567, 1234567, 5]),
        (["0,125", "1,250", "3,375"], [0.125, 1.25, 3.375]),
        (["1.5", "n/a", " ", "#DIV/0!", " $ -  ", 2.5, "7"], [1.5, *[np.nan] * 3, 0, 2.5, 7]),
    ],
    ids=lambda cells: ascii(cells[0]),
)
def test_numbers_with_one_reading(frame_of, assert_line, cells, values):
    assert "`v`" in notes(assert_line(frame_of(cells), values))


@pytest.mark.parametrize(
    ("style", "dates"),
    [
        *((s, DAYS) for s in ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y"]),
        *((s, DAYS) for s in ["%d %B %Y", "%B %d, %Y", "%A, %B %d, %Y", "%Y-%b-%d", "%Y年%m月%d日", "%dth %B %Y"]),
        *((s, MOMENTS) for s in ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y, %H:%M", "%m/%d/%Y %I:%M %p", "%F %T.%f +0100"]),
        *((s, MONTHS) for s in ["%Y-%m", "%m/%Y", "%b %Y", "%Y %b", "%Y年%m月", "%YM%m"]),
    ],
    ids=lambda style: ascii(style) if isinstance(style, str) else "",
)
def test_dates_with_one_reading(frame_of, assert_line, style, dates):
    frame = frame_of(changed((date.strftime(style) for date in dates), _3="n/a"))
    assert "days" in notes(assert_line(frame, elapsed(dates).mask(dates.index == 3)))


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3"], ["02139", "10001", "94110"], ["1", "2", "3+"], ["1-5", "6-10", "11-20"], ["10²", "10³", "10"],
        ["2005-06", "2006-07", "2012-13"], ["2024Q1", "2024Q2", "2024Q3"], ["08:00", "12:00", "18:00"],
        ["1998 Q1", "1998 Q2", "1998 Q3"],
        ["10 mg", "20 mg", "40 mg"], ["Market 2020", "Market 2021", "Decade 2020"], ["NA", "EU", "none"],
    ],
    ids=lambda cells: ascii(cells[0]),
)  # fmt: skip
def test_labels_that_look_like_values_stay_categories(frame_of, cells):
    assert fit(frame_of(cells * 8), "y ~ v").params.index[1:].tolist() == [f"v[T.{c}]" for c in sorted(cells)[1:]]


def test_digits_that_could_be_either_are_settled_in_the_formula(frame_of, assert_line):
    values = np.arange(60) % 20
    frame = frame_of(map(str, values))
    with pytest.raises(NormeqError, match=r"(?s)`v`.*'0'.*I\(v\) for numbers, or C\(v\)"):
        fit(frame, "y ~ v")
    assert_line(frame, values, "y ~ I(v)")
    assert len(fit(frame, "y ~ C(v)").params) == 20


def without(values, *positions):
    return pd.Series(values).mask(np.isin(np.arange(len(values)), positions))


EARLY = pd.Series(pd.to_datetime([f"2024-{1 + n % 12:02}-{1 + n % 7:02} {n % 24}:30" for n in range(40)]))
BIRTHS = pd.Series(pd.to_datetime([f"{1925 + n}-03-{13 + n % 9}" for n in range(40)]))
CLOCK = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(40) * 35, "min"))


@pytest.mark.parametrize(
    ("cells", "purpose", "example", "values"),
    [
        (written("{:,.0f}"), "For thousands", "'5,095'", WHOLE),
        (written("{:,.0f}"), "For decimals", "'5,095'", WHOLE / 1000),
        (changed(written("({:,.0f})"), _1="n/a", _2=0), "For thousands", "5,095", [-5095, None, 0, *-WHOLE[3:]]),
        (written("{:,.0f} €", marks=".,"), "For thousands", "5.095", WHOLE),
        (["847", "1.200", "1.656"], "For thousands", "1.200", [847, 1200, 1656]),
        (changed(written("{}"), _1="ask", _2="<0.5"), "If that", "'ask'", without(AMOUNTS, 1, 2)),
        (changed(written("${:,.2f}"), _1="ask　me", _2="tbc"), "If that", "'ask me'", without(AMOUNTS, 1, 2)),
        (changed(AMOUNTS, _1=pd.Timestamp("2024-01-02")), "If that", "2024-01-02", without(AMOUNTS, 1)),
        ([*written("{}"), *["ND"] * 90], "If that", "'ND'", [*AMOUNTS, *[None] * 90]),
        (written("{:,.2f} kg"), "For numbers", " kg'", AMOUNTS),
        (changed(DAYS.astype(str), _1="TBD"), "If that", "'TBD'", without(elapsed(DAYS), 1)),
        (changed(DAYS.dt.strftime("%d/%m/%Y"), _9="31/02/2023"), "If that", "31/02", without(elapsed(DAYS), 9)),
        (EARLY.dt.strftime("%d/%m/%Y %H:%M"), "For day first", "/2024", elapsed(EARLY)),
        (EARLY.dt.strftime("%m-%d-%y %I:%M:%S %p"), "For month first", "-24 ", elapsed(EARLY)),
        (changed(DAYS.dt.strftime("%d.%m.%y"), _1="-"), "For day first", "01.01.23", without(elapsed(DAYS), 1)),
        (DAYS.dt.strftime("%y/%m/%d"), "For year first", "23/01/01", elapsed(DAYS)),
        (MONTHS.dt.strftime("%b-%y"), "For years", "Jan-20", elapsed(MONTHS)),
        (BIRTHS.dt.strftime("%d-%b-%y"), "If all are in the 1900s", "Mar-35", elapsed(BIRTHS)),
        (BIRTHS.dt.strftime("%m/%d/%y 10:45"), "If all are in the 1900s", "/35", elapsed(BIRTHS)),
        (CLOCK.dt.strftime("%H:%M"), "For hours", "00:00", elapsed(CLOCK)),
        (CLOCK.dt.strftime("%I:%M %p"), "For times", "12:00 AM", elapsed(CLOCK)),
        ((MOMENTS - MOMENTS[0]).astype(str), "For times", "0 days", elapsed(MOMENTS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubt_is_refused_with_a_line_that_settles_it(
    frame_of, remedied, assert_line, cells, purpose, example, values
):
    assert_line(remedied(frame_of(cells), purpose, "`v`", example), values)


def test_the_line_finds_a_column_with_an_integer_label(frame_of, remedied, assert_line):
    frame, formula = frame_of(written("{:,.0f}")).set_axis([0, 1], axis=1), "`0` ~ `1`"
    assert_line(remedied(frame, "For thousands", formula=formula), WHOLE, formula)


@pytest.mark.parametrize("cells", [["$1.5", "€2.5", "$3"], ["1.5", "2,5", "3"], ["5%", "0.06", "7%"]])
def test_mixed_styles_are_refused(frame_of, cells):
    with pytest.raises(NormeqError, match="`v` mixes two ways"):
        fit(frame_of(cells), "y ~ v")


@pytest.mark.parametrize("style", ["2016 W{0:02}", "{0}{1}"])
def test_many_codes_that_start_with_digits_stay_categories(frame_of, style):
    cells = [style.format(n, "ABCDF"[n % 5]) for n in range(1, 21)]
    assert len(fit(frame_of(cells + cells[:5]), "y ~ v").params) == 20


def test_pandas_converters_are_given_the_text_untouched(frame_of, assert_line):
    formula = "y ~ pd.to_datetime(v, format='%d/%m/%Y %H:%M')"
    assert_line(frame_of(EARLY.dt.strftime("%d/%m/%Y %H:%M")), elapsed(EARLY), formula)


def test_where_can_set_junk_aside(frame_of):
    frame = frame_of(changed(written("{}"), _1="ask"))
    expected = fit(frame_of(without(AMOUNTS, 1)), "y ~ v").params
    np.testing.assert_allclose(fit(frame, "y ~ v", where="v != 'ask'").params, expected)


def test_new_rows_are_read_in_the_style_that_the_fit_established(frame_of):
    m = fit(frame_of(DAYS.dt.strftime("%d/%m/%Y")), "y ~ v")
    assert m.predict(frame_of(["01/02/2024"]))[0] == m.predict(frame_of([pd.Timestamp("2024-02-01")]))[0]
    m = fit(frame_of(written("{:,.2f}", marks=".,")), "y ~ v")
    assert m.predict(frame_of(["1,234"]))[0] == m.predict(frame_of([1.234]))[0]


def test_new_rows_are_not_guessed_at_where_the_fit_established_nothing(frame_of):
    with pytest.raises(NormeqError, match="the day or the month"):
        fit(frame_of(DAYS.astype(str)), "y ~ v").predict(frame_of(["01/02/2024"]))


def test_a_csv_as_a_spreadsheet_saves_it():
    clean = pd.DataFrame({"price": AMOUNTS, "share": np.arange(40) % 7 * 1.5, "sold": DAYS, "pool": WHOLE % 3 == 0})
    rows = [f'"${p:,.2f}",{s}%,{d.month}/{d.day}/{d:%y},{str(b).upper()},' for p, s, d, b in clean.to_numpy()]
    saved = "\r\n".join(["\ufeffprice, share ,sold,pool,", *rows, ",,,,", ""])
    formula = "price ~ share + sold + pool"
    m = fit(pd.read_csv(io.BytesIO(saved.encode())), formula)
    np.testing.assert_allclose(m.params, fit(clean, formula).params)
    assert "Unnamed" not in m._repr_html_()


@given(
    st.lists(st.datetimes(datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %I:%M:%S.%f %p %z", "%a %d %b %Y %H:%M:%S.%f%z"]),
    st.integers(-720, 840),
)
def test_a_written_date_is_read_back_to_the_microsecond(moments, style, minutes_ahead):
    zone = datetime.timezone(datetime.timedelta(minutes=minutes_ahead))
    texts = [moment.replace(tzinfo=datetime.UTC).astimezone(zone).strftime(style) for moment in moments]
    assert Dates(day_first=True)(texts).tolist() == moments


def test_days_and_times_that_do_not_exist_are_no_dates():
    texts = ["2023-02-29", "2024-13-01", "2024-01-00", "0000-01-01", "2024-01-01 25:00", "2024Q5", "2024Q0", "x"]
    assert np.isnat(Dates()(texts)).all()


PIECES = ["1", "20", "345", "0", "2024", ",", ".", "-", "/", " ", ":", "$", "%", "(", ")", "e", "Q", "Jan", "kg", "²"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=5) | st.none()


@settings(max_examples=200)
@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(["y ~ v", "y ~ I(v)", "y ~ v.dt.year"]))
def test_any_cells_give_a_fit_or_an_error_that_names_the_column(frame_of, cells, formula):
    frame = frame_of(pd.Series(cells * 3, dtype=object))
    try:
        m = fit(frame, formula)
    except NormeqError as error:
        assert "v" in error.message
    else:
        np.testing.assert_allclose(m.predict(frame).dropna(), m.fittedvalues, rtol=1e-6)
