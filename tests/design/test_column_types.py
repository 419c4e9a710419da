"""Every type of column that pandas has, and that the fit and the frame leave each other alone."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from normeq_magic import NormeqError, fit

NUMBERS = pd.Series([1, 4, 2, None, 9, 100, 7, 3], dtype=float)
FLAGS = pd.Series([True, False, True, None, False, False, True, True], dtype=object)
DURATIONS = pd.to_timedelta(NUMBERS, "D")
DATES = pd.Timestamp("2024-01-01") + DURATIONS
LABELS = pd.Series(["b", "a", "c", None, "a", "b", "c", "a"], dtype=object)
DECIMALS = pd.Series([None if np.isnan(n) else Decimal(int(n)) for n in NUMBERS])
NUMERIC = ["float16", "float32", "Float32", "Int8", "UInt64", "double[pyarrow]", "int16[pyarrow]", "Sparse[float]"]

COLUMNS = {
    **{kind: NUMBERS.astype(kind) for kind in [*NUMERIC, "object"]},
    "infinite": NUMBERS.fillna(np.inf),
    "decimal": DECIMALS,
    "arrow decimal": DECIMALS.astype(pd.ArrowDtype(pa.decimal128(9, 2))),
    "seconds": DATES.astype("M8[s]"),
    "nanoseconds": DATES.astype("M8[ns]"),
    "zoned": DATES.dt.tz_localize("Asia/Tokyo"),
    "date objects": DATES.dt.date,
    "arrow dates": DATES.astype("timestamp[us][pyarrow]").astype("date32[pyarrow]"),
    "periods": DATES.dt.to_period("D"),
    "durations": DURATIONS,
    "duration objects": DURATIONS.astype(object),
    "arrow durations": DURATIONS.astype("duration[us][pyarrow]"),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_numbers_and_elapsed_days(frame_of, assert_line, kind):
    m = assert_line(frame_of(COLUMNS[kind]), NUMBERS)
    assert "missing-rows" in [finding.code for finding in m.findings]
    assert "<table" in m._repr_html_()


@pytest.mark.parametrize("kind", ["object", "boolean", "bool[pyarrow]"])
def test_booleans_are_numbers(frame_of, assert_line, kind):
    assert_line(frame_of(FLAGS.astype(kind)), FLAGS.astype(float))


def test_times_of_day_are_fractions_of_a_day(frame_of, assert_line):
    assert_line(frame_of(datetime.time(hour, 30) for hour in range(9)), (np.arange(9) + 0.5) / 24)


@pytest.mark.parametrize("kind", ["object", "string", "string[pyarrow]", "category", pd.ArrowDtype(pa.string())])
def test_text_is_categories_from_the_first_sorted_level(frame_of, kind):
    frame = frame_of(LABELS.astype(kind))
    means = frame.y.groupby(LABELS).mean()
    expected = {"Intercept": means.a, "v[T.b]": means.b - means.a, "v[T.c]": means.c - means.a}
    assert fit(frame, "y ~ v").params.to_dict() == pytest.approx(expected)


def test_the_baseline_is_the_first_declared_level_that_occurs(frame_of):
    m = fit(frame_of(LABELS.astype(pd.CategoricalDtype(["z", "c", "b", "a"]))), "y ~ v")
    assert m.params.index.tolist() == ["Intercept", "v[T.b]", "v[T.a]"]
    with pytest.raises(NormeqError, match="`v` has the level `z`"):
        m.predict(frame_of(["z"]))


@pytest.mark.parametrize("cells", [[1j, 2j], [[1], [2]], [None, None], [" ", ""]], ids=str)
def test_a_column_without_usable_values_is_named(frame_of, cells):
    with pytest.raises(NormeqError, match="`v`"):
        fit(frame_of(cells * 3), "y ~ v")


@pytest.mark.parametrize("cell", ["2024-01-04 15:00+00:00", "2024-01-05"])
@pytest.mark.parametrize("convert", [str, pd.Timestamp])
def test_new_dates_are_put_in_the_zone_of_the_fit(frame_of, cell, convert):
    m = fit(frame_of(COLUMNS["zoned"]), "y ~ v + v.dt.day")
    assert m.predict(frame_of([convert(cell)]))[0] == pytest.approx(m.fittedvalues[1], rel=1e-12)


def test_new_dates_with_a_zone_are_refused_where_the_fit_had_none(frame_of):
    with pytest.raises(NormeqError, match="`v` held dates without a time zone"):
        fit(frame_of(DATES), "y ~ v").predict(frame_of(COLUMNS["zoned"]))


@pytest.mark.parametrize(("cells", "term"), [(DATES, "v.dt.day"), (DATES, "(v > '2024-01-05')"), (LABELS, "v.str[0]")])
def test_a_new_column_with_no_values_predicts_nothing(frame_of, cells, term):
    assert fit(frame_of(cells), f"y ~ {term}").predict(frame_of([None, None])).isna().tolist() == [True, True]


def test_new_text_where_the_fit_had_numbers_is_named(frame_of):
    with pytest.raises(NormeqError, match="`v` held numbers in the fit, but holds text such as 'two'"):
        fit(frame_of(NUMBERS), "y ~ v").predict(frame_of(["two"]))


def test_levels_of_the_index_can_be_named(frame_of):
    frame = frame_of(NUMBERS).assign(g=list("aabbccdd"), h=list("xyxyxyxy"))
    m = fit(frame.set_index(["g", "h"]), "y ~ v + h", cluster="g")
    pd.testing.assert_series_equal(m.bse, fit(frame, "y ~ v + h", cluster="g").bse)
    assert m.resid.index.names == ["g", "h"]


@pytest.fixture
def mixed():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": random.normal(size=40),
            "x": random.normal(size=40),
            "count": pd.array(random.integers(1, 9, 40), "Int64"),
            "kind": pd.Categorical(random.choice(list("abc"), 40)),
            "price": [f"${n:.2f}" for n in random.uniform(1, 9, 40)],
            "day": pd.date_range("2024-01-01", periods=40)[::-1],
        }
    )


MIXED = "y ~ poly(x, 2) + np.clip(count, 2, 7) + kind + log(price) + day"
OPTIONS = {"where": "x > -1.5", "weights": "count", "time": "day"}


def test_a_fit_leaves_its_input_alone(mixed):
    before = mixed.copy(deep=True)
    m = fit(mixed, MIXED, **OPTIONS)
    m._repr_html_(), m.predict_interval(mixed)
    pd.testing.assert_frame_equal(mixed, before)


def test_later_edits_never_reach_the_fit(mixed):
    expected, m = fit(mixed.copy(deep=True), MIXED, **OPTIONS), fit(mixed, MIXED, **OPTIONS)
    for name in mixed:
        mixed.loc[:20, name] = mixed[name].iloc[-1]
    mixed.index.name = "renamed"
    del mixed["x"]
    pd.testing.assert_frame_equal(m.influence, expected.influence, check_exact=True)
    assert [finding.message for finding in m.findings] == [finding.message for finding in expected.findings]


def test_later_edits_to_a_notebook_list_never_reach_the_fit(mixed):
    wanted = ["a", "b"]
    expected, m = fit(mixed, "y ~ x", where="kind != 'c'"), fit(mixed, "y ~ x", where="kind.isin(wanted)")
    wanted.pop()
    pd.testing.assert_series_equal(m.resid, expected.resid)


@pytest.mark.parametrize("reported", [False, True])
def test_a_fit_survives_pickling(mixed, reported):
    m = fit(mixed, MIXED, **OPTIONS)
    if reported:
        m._repr_html_()
    restored = pickle.loads(pickle.dumps(m))
    pd.testing.assert_frame_equal(restored.predict_interval(mixed), m.predict_interval(mixed), check_exact=True)
    assert repr(restored) == repr(m)
