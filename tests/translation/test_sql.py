"""The SQL is run in three databases, and has to give what `predict` gives, with NULL where that is NaN."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from tests.translation.cases import FORMULAS, case, double, fit_case, make_frame, name_of, random_formulas  # noqa: F401
from tests.translation.databases import in_duckdb, in_sqlite, postgresql

REFUSED = {
    "size > 'S'": "order of text",
    "pos.round(1)": "Python code",
    "h.str.upper()": "function of text",
    "firm.str.len()": "Python code",
    "np.where(gappy.isna()": "Python code",
    **dict.fromkeys(["money", "euros", "wide_digits"], "text that the fit read as numbers"),
    **dict.fromkeys(["offset_dates", "british", "mixed_dates"], "text that the fit read as dates"),
    **dict.fromkeys(["wait", "zoned"], "durations and time zones"),
}
CASES = [
    *(case(text) for text in [*FORMULAS, *random_formulas(10, seed=2)] if not any(part in text for part in REFUSED)),
    case("y ~ lump(blanks, 59) + fill(day) + lump(flag, 2) + lump(odd, 2)"),
    case("y ~ ns(x, df=1) + bs(z, df=3):ns(pos, df=2) + poly(w, 12) + poly(pos, 1):bs(w, degree=1, df=3)"),
    case("y ~ I(grade / small) + I(1 / (grade - 2)) + sqrt(x) + log1p(z) + log2(pos) + log10(w) + exp(-big) + exp(x)"),
    case("y ~ I(x^grade) + I((grade - 2)^z) + np.minimum(x, gappy) + np.sign(z) + np.ceil(pos) + np.sin(w)"),
    case("y ~ gappy.fillna(0) + gappy.isna() + x.clip(-1, 1) + z.clip(lower=0) + blanks.fillna('none')"),
    case("y ~ np.where(x > 0, z, gappy) + g.isin(['a']) + pos.between(2, 4) + I(h == nested) + I(grade not in [1])"),
    case("y ~ fill(np.where(x > 0, z, gappy)) + words.notna()"),
    case("y ~ day + later + I(later > start) + I(later - start > week) + C(later.dt.day_of_week) + later.dt.hour"),
    case("y ~ month + month.dt.year + C(month.dt.quarter) + day.dt.day + fill(iso)"),
    case("y ~ C(long) + C(narrow) + I(narrow == 0.1):x + C(week_start) + ranks"),
    case("y ~ x + z + total + g", pinv=True),
    case("y ~ x + z + total + g", ridge=3, weights="w"),
    case("y ~ x + g", resistant=True),
    case("y ~ x + z | firm + grade"),
    case("y ~ x | g^odd + grade^flag"),
    case("y ~ x | firm + part"),
    case("y ~ z | firm | x ~ total + pos"),
]


@pytest.fixture(scope="module", params=["SQLite", "DuckDB", "PostgreSQL"])
def database(request):
    if request.param == "PostgreSQL":
        with postgresql() as run:
            yield run
    else:
        yield {"SQLite": in_sqlite, "DuckDB": in_duckdb}[request.param]


@pytest.fixture(scope="module")
def df():
    frame = make_frame()
    return frame.assign(
        long=2**60 + frame.t % 3,
        narrow=(frame.t % 4 / 10).astype("float32"),
        week_start=pd.Timestamp("2020-02-24") + pd.to_timedelta(frame.t % 5 * 7, "D"),
        ranks=pd.Categorical(frame.grade),
        part=frame.firm.str.len() * 10 + frame.t % 2,
    )


def expected(model, new):
    inputs = [name for name in new if name in {column.value for column in model._model.survey.kinds}]
    return new[inputs], model.code("sql"), model.predict(new, unseen="nan")


def assert_agrees(database, model, new):
    assert_gives(database, *expected(model, new))


def assert_gives(database, rows, sql, want):
    got = database(rows, sql)
    assert [value is None for value in got] == want.isna().tolist()
    assert_allclose(np.array(got, float), want, rtol=1e-8, atol=1e-8)


@pytest.fixture(scope="module")
def expectations(df):
    """For each case, made once for all the databases."""
    moved = df.assign(x=(df.x * 2).mask(df.t == 1), pos=df.pos - 2, part=np.roll(df.part, 1), z=df.z.mask(df.t == 2))
    moved = moved.assign(g=df.g.mask(df.t == 3, "new"), firm=df.firm.mask(df.t == 4, "new").mask(df.t == 5))
    new = pd.concat([df, moved])
    return cache(lambda number: expected(fit_case(df, *CASES[number]), new))


@pytest.mark.parametrize("number", range(len(CASES)), ids=list(map(name_of, CASES)))
def test_it_predicts(database, expectations, number):
    assert_gives(database, *expectations(number))


@pytest.mark.parametrize("part", REFUSED)
def test_what_has_no_common_form_is_refused(df, part):
    formula = next(text for text in FORMULAS if part in text)
    with pytest.raises(NormeqError, match=REFUSED[part]):
        fit_case(df, formula, {}).code("sql")


def test_notebook_functions_lags_and_the_index_are_refused(df):
    with pytest.raises(NormeqError, match=r"`double\(x\)` cannot be written in SQL"):
        fit(df, "y ~ double(x)").code("sql")
    with pytest.raises(NormeqError, match="only its own row"):
        fit(df, "y ~ lag(x)", time="t").code("sql")
    with pytest.raises(NormeqError, match="index"):
        fit(df, "y ~ index").code("sql")


def test_terms_that_cancel_are_refused_and_the_remedy_works(database, df):
    df = df.assign(stamp=1.7e9 + df.t)
    with pytest.raises(NormeqError, match="nearly cancel"):
        fit(df, "y ~ stamp + stamp^2").code("sql")
    assert_agrees(database, fit(df, "y ~ center(stamp) + center(stamp)^2"), df)


def test_many_terms_and_levels(database):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(1200, 1100)).astype("float32")).add_prefix("x")
    assert_agrees(database, fit(wide, "x0 ~ ."), wide[:3])
    long = pd.DataFrame({"g": np.arange(6000) // 2, "x": rng.normal(size=6000), "y": rng.normal(size=6000)})
    assert_agrees(database, fit(long, "y ~ ns(x, df=60) | g"), long[::500])


def test_dates_over_four_centuries(database):
    seconds = np.random.default_rng(0).integers(-6e9, 7e9, 300)
    edges = ["1900-02-28", "1900-03-01", "2000-02-29", "2000-03-01", "2100-03-01", "2024-01-01", "2023-12-31", None]
    frame = pd.DataFrame({"at": [*pd.to_datetime(seconds, unit="s"), *pd.to_datetime(edges)]})
    frame["y"] = (frame["at"] - pd.Timestamp(0)).dt.days + frame["at"].dt.day_of_week
    model = fit(frame, "y ~ at + at.dt.day_of_week")
    assert_agrees(database, model, frame)
    assert_agrees(database, model, frame.assign(at=frame["at"].dt.date))


AWKWARD = st.text(st.sampled_from([*"'\"\\%;:?$-/*{}() \nAaé北"]), min_size=1, max_size=6).filter(str.strip)


@given(name=AWKWARD, levels=st.lists(AWKWARD, min_size=3, max_size=3, unique=True))
def test_names_and_levels_stay_text(database, name, levels):
    frame = pd.DataFrame({name: levels * 3, "y": np.arange(9.0) ** 2})
    assert_agrees(database, fit(frame[frame[name] != levels[0]], "y ~ ."), frame)


@pytest.mark.parametrize("language", ["sql", "r"])
def test_a_clip_with_only_keywords_is_refused(ames, language):
    with pytest.raises(NormeqError, match="no counterpart"):
        fit(ames, "price ~ np.clip(a=area, a_min=900, a_max=2000)").code(language)
