"""No value passes through float64 where that would change it."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from normeq_magic import fit
from tests.sources.kinds import KINDS, as_kind, write_files

ROWS, GAP = 60, 7
BASE = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)), columns=["y", "x"])
FIRMS = [None if row == GAP else row // 3 for row in range(ROWS)]


def keys(start, kind=int):
    return [None if firm is None else kind(start + firm) for firm in FIRMS]


def in_pandas(start, dtype, kind=int):
    return start, lambda: BASE.assign(key=pd.Series(keys(start, kind), dtype=dtype))


def in_arrow(start, arrow_type, kind=int):
    cells = keys(start, kind)
    return start, lambda: pa.table(BASE).append_column("key", pa.chunked_array([cells[:20], cells[20:]], arrow_type))


def in_polars(start, lazy):
    def make():
        frame = pl.from_pandas(BASE).with_columns(key=pl.Series(keys(start), dtype=pl.Int128))
        return frame.lazy() if lazy else frame

    return start, make


def in_duckdb(start, sql_type):
    return start, lambda: duckdb.from_df(BASE.assign(key=keys(start, str))).project(f"y, x, key::{sql_type} AS key")


LONG_KEYS = {
    "nullable": in_pandas(2**60, "Int64"),
    "negative": in_pandas(-(2**60), "Int64"),
    "unsigned": in_pandas(2**63 - 9, "UInt64"),
    "arrow-backed": in_pandas(2**60, "int64[pyarrow]"),
    "objects": in_pandas(10**17, object),
    "wide objects": in_pandas(10**30, object),
    "decimals": in_pandas(10**17, object, Decimal),
    "text": in_pandas(10**17, object, str),
    "wide text": in_pandas(10**24, object, str),
    "chunked": in_arrow(2**60, pa.int64()),
    "arrow decimals": in_arrow(10**17, pa.decimal128(38, 9), Decimal),
    "wide arrow decimals": in_arrow(10**30, pa.decimal128(38, 0), Decimal),
    "Int128": in_polars(10**38, lazy=False),
    "lazy Int128": in_polars(10**17, lazy=True),
    "HUGEINT": in_duckdb(10**30, "HUGEINT"),
    "UHUGEINT": in_duckdb(2**127 - 9, "UHUGEINT"),
    "UBIGINT": in_duckdb(2**63 - 9, "UBIGINT"),
}


@pytest.mark.parametrize("kind", LONG_KEYS)
def test_long_keys_stay_distinct(kind):
    _, make = LONG_KEYS[kind]
    short = BASE.assign(key=pd.Series(FIRMS, dtype=float))
    assert_allclose(fit(make(), "y ~ x", cluster="key").bse, fit(short, "y ~ x", cluster="key").bse)
    model = fit(make(), "y ~ x + C(key)")
    assert_allclose(model.params["x"], fit(short, "y ~ x + C(key)").params["x"])
    assert_allclose(model.predict(make()).dropna(), model.fittedvalues)


@pytest.mark.parametrize("kind", LONG_KEYS)
def test_conditions_on_long_keys(kind):
    start, make = LONG_KEYS[kind]
    conditions = {
        f"key != {start + 1}": lambda key: key != start + 1,
        f"key > {start} + 3": lambda key: key > start + 3,
        f"key > {float(start)!r} or x > 9": lambda key: key > float(start) or None,
        f"key not in [{start + 1}, 5, 0.5]": lambda key: key != start + 1,
        "key % 3 == 0": lambda key: key % 3 == 0,
        "key // 4 % 2 == 1": lambda key: key // 4 % 2 == 1,
        f"key - {start} < 5": lambda key: key - start < 5,
        "key + 1 > I(key)": lambda key: True,
        "key.astype(str).str[-1] != '1'": lambda key: str(key)[-1] != "1",
    }
    if "text" not in kind:
        conditions[f"key.isin([{start + 1}, {start + 12}])"] = lambda key: key - start in (1, 12)
        conditions[f"key.between({start + 2}, {start + 5})"] = lambda key: 2 <= key - start <= 5
    for condition, holds in conditions.items():
        if rows := [row for row, key in enumerate(keys(start)) if key is not None and holds(key)]:
            assert fit(make(), "y ~ x", where=condition).resid.index.tolist() == rows, condition


@pytest.mark.parametrize("kind", KINDS)
def test_conditions_on_every_source(kind, tmp_path):
    frame = BASE.assign(
        key=pd.array(keys(2**60), "Int64"),
        other=pd.array([2**60 + 4] * ROWS, "UInt64"),
        rough=float(2**60),
        dose=pd.array([None, *[0.1, 0.2, 0.5] * 19, 0.1, 0.1], "Float32"),
        rooms=pd.array(FIRMS, "Int8"),
    )
    source = as_kind(kind, frame, tmp_path, edges=[5, 30])
    counts = {
        "key > other": 45,
        "key != rough": 56,
        "dose > 0.1": 38,
        "dose in [0.1, 0.5]": 40,
        "dose.isin([0.1, 0.5])": 40,
        "dose.le(0.2)": 40,
        "dose.astype(str) == '0.2'": 19,
        "rooms.astype(str) != '1'": 56,
        "rooms.map(str) != '1'": 56,
    }
    assert {condition: fit(source, "y ~ x", where=condition).nobs for condition in counts} == counts
    model = fit(source, "y ~ C(dose, base=0.2)")
    assert [name[-6:] for name in model.params.index[1:]] == ["T.0.1]", "T.0.5]"]
    assert model.predict({"dose": 0.2})[0] == pytest.approx(model.params.iloc[0])


def test_keys_of_several_types_across_files(tmp_path):
    starts = {"float64": 8, "int64": 2**60, "uint64": 2**63}
    pieces = [BASE.assign(key=(start + np.arange(ROWS, dtype="u8") % 5).astype(kind)) for kind, start in starts.items()]
    names = fit(write_files(pieces, tmp_path), "y ~ C(key)").params.index
    assert names[1:].tolist() == [f"C(key)[T.{start + n}]" for start in starts.values() for n in range(5)][1:]


def test_other_code_is_given_numbers_that_cannot_overflow():
    frame = BASE.assign(n=np.arange(100, 100 + ROWS, dtype=np.uint8))

    def power(values):
        return values**10

    assert_allclose(fit(frame, "y ~ power(n)").params, fit(frame, "y ~ I(n^10)").params)
    assert_allclose(fit(frame, "y ~ n.pow(2).where(n.between(0, 200))").params, fit(frame, "y ~ I(n^2)").params)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["f2", ">f2", ">f8", ">f4", ">i4", ">u2", "longdouble"])
def test_unusual_numpy_types(dtype):
    usual = BASE.assign(key=np.arange(ROWS) % 6 * 100, t=np.arange(ROWS))
    frame = usual.assign(key=usual.key.to_numpy().astype(dtype), t=usual.t.to_numpy().astype(dtype))
    for formula, options in [
        ("y ~ C(key)", {"where": "key in [0, 100, 200] and key.isin([0, 100])"}),
        ("y ~ key", {"cluster": "key", "weights": "key + 1"}),
        ("y ~ key.clip(0, 300)", {"time": "t", "cov": "HAC"}),
    ]:
        model = fit(frame, formula, **options)
        assert_allclose(model.bse, fit(usual, formula, **options).bse)
        assert repr(model)


@pytest.mark.parametrize("kind", ["objects", "text", "M8[s]", "period[D]", "zoned", "arrow"])
def test_the_year_9999(kind):
    days = np.datetime64("2020-01-01") + (np.arange(ROWS) ** 2).astype("m8[D]")
    days[-1] = np.datetime64("9999-12-31")
    seconds = pd.Series(days.astype("M8[s]"))
    cells = {
        "objects": lambda: days.astype(object),
        "text": lambda: days.astype(str),
        "M8[s]": lambda: seconds,
        "period[D]": lambda: pd.PeriodIndex.from_ordinals(days.view("i8"), freq="D"),
        "zoned": lambda: seconds.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        "arrow": lambda: pd.arrays.ArrowExtensionArray(pa.array(days)),
    }
    start = np.datetime64("2019-01-01") + (np.arange(ROWS) % 7).astype("m8[D]")
    frame = BASE.assign(end=cells[kind](), start=start.astype("M8[ns]"))
    numbers = BASE.assign(end=(days - start[0]).view("i8"), start=np.arange(ROWS) % 7)
    for formula in ["y ~ end + start"] + ["y ~ I(end - start)"] * (kind != "zoned"):
        model = fit(frame, formula)
        assert_allclose(model.params, fit(numbers, formula).params)
        assert_allclose(model.predict(frame), model.fittedvalues)
        assert repr(model)
    assert repr(fit(frame, "y ~ x", time="end"))
    assert fit(frame, "y ~ x", where="end < '9999-01-01'").nobs == ROWS - 1
    assert len(fit(frame.tail(6), "y ~ C(end)").params) == 6


def test_nanoseconds_count():
    frame = BASE.assign(
        t=np.datetime64("2020-01-01", "ns") + 7 * np.arange(ROWS, dtype="m8[ns]"), n=7 * np.arange(ROWS) / 86_400e9
    )
    assert_allclose(fit(frame, "y ~ t").params, fit(frame, "y ~ n").params)
