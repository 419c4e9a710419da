"""Data whose values, labels or order are easily lost on the way in."""

import pickle
import re
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit

DAYS = pd.date_range("2020-01-01", periods=200)
SERIAL = [{"ar1": True}, {"cov": "HAC"}]


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, 200)
    return pd.DataFrame({"x": x, "y": 2 * x + rng.normal(size=200).cumsum()})


def values_read(frame):
    model = fit(frame, "I(p) ~ x")
    return model.fittedvalues + model.resid


@pytest.mark.parametrize("container", [list, tuple, lambda cells: dict(enumerate(cells))])
@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("base", [10**17, -(10**17), 2**63, 10**25])
def test_long_identifiers_beside_a_gap(line, base, gap, container):
    keys = [gap, *(base + row // 4 for row in range(1, 200))]
    model = fit({"y": line.y, "k": container(keys)}, "y ~ C(k)")
    assert len(model.params) == 50
    for new in ({"k": container([base + 1, gap])}, [{"k": base + 1}, {"k": gap}], [{"k": base + 1}, {"other": 0}]):
        assert_allclose(model.predict(new), [line.y[4:8].mean(), np.nan])


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,50", "2,5", 1.234, 850], [1234.5, 2.5, 1.234, 850]),
        (["1.234", "2,5", 1.234, 850.0], [1234, 2.5, 1.234, 850]),
        ([1.5, "2,5", Decimal("-0.125"), 2.5e-7], [1.5, 2.5, -0.125, 2.5e-7]),
        (["$1,200", 1.234, np.float32(0.5), 0.0], [1200, 1.234, 0.5, 0]),
    ],
)
def test_numbers_among_text_keep_their_values(line, cells, values, dtype):
    frame = line.assign(p=pd.Series(cells * 50, dtype=object).astype(dtype))
    assert_allclose(values_read(frame), values * 50, atol=1e-10)


def test_numbers_among_new_text_keep_their_values(line):
    model = fit(line.assign(p=["6.732,66", "2,5"] * 100), "y ~ p")
    assert_allclose(model.predict({"p": [1.234, "", "1.234"]}), model.predict({"p": [1.234, np.nan, 1234]}))


def test_numbers_among_labels_are_labels(line):
    frame = line.assign(g=pd.Series([1.5, "a", "b", "1.5"] * 50, dtype=object))
    assert list(fit(frame, "y ~ C(g)").params.index) == ["Intercept", "C(g)[T.a]", "C(g)[T.b]"]
    for where, rows in {"g == '1.5'": 100, "g in ['1.5', 'a']": 150, "g > 'a'": 50, "g.str.len() == 3": 100}.items():
        assert fit(frame, "y ~ x", where=where).nobs == rows


@pytest.mark.parametrize(
    ("cells", "purpose", "values"),
    [
        (["1.234 kr.", "2.345 kr."], "For decimals", [1.234, 2.345]),
        (["kr. 1.234", "kr. -2.345"], "For decimals", [1.234, -2.345]),
        (["1.234 kr.", "2.345 kr."], "For thousands", [1234, 2345]),
        (["1,234", "847", "4,567-", "12"], "For thousands", [1234, 847, -4567, 12]),
        (["1,234", "847", "4,567-", "12"], "For decimals", [1.234, 847, -4.567, 12]),
        (["1,234.5", "847-", "4,567-", "12"], "If a minus", [1234.5, -847, -4567, 12]),
        (["1,200", 1.5], "For thousands", [1200, 1.5]),
    ],
)
def test_an_offered_line_gives_the_values(line, cells, purpose, values):
    frame = line.assign(p=pd.Series(cells * (200 // len(cells)), dtype=object))
    with pytest.raises(NormeqError) as caught:
        values_read(frame)
    exec(re.search(f"{purpose}.*?: (.*)", caught.value.hint)[1], {"frame": frame, "pd": pd})
    assert_allclose(values_read(frame)[: len(values)], values)


@pytest.mark.parametrize("mark", [" ", "\u00a0", "\u202f", "'"])
def test_grouped_amounts_with_a_unit_are_refused(line, mark):
    amounts = range(6000, 6199)
    frame = line.assign(p=[1.234, *(f"{amount:,},5 kg".replace(",", mark, 1) for amount in amounts)])
    with pytest.raises(NormeqError, match="numbers with text") as caught:
        fit(frame, "y ~ p")
    exec(re.search("after: (.*)", caught.value.hint)[1], {"frame": frame})
    assert_allclose(values_read(frame), [1.234, *np.add(amounts, 0.5)])


@pytest.mark.parametrize("options", [{}, *SERIAL])
@pytest.mark.parametrize("index", [["name"], ["name", "g"]])
def test_a_pickle_holds_no_labels_of_other_rows(line, index, options):
    names = pd.Categorical([f"patient{row}" for row in range(200)])
    groups = pd.Categorical(["a", "b"] * 50 + ["secret"] * 100)
    model = fit(line.assign(name=names, g=groups).set_index(index).head(100), "y ~ x + g", **options)
    report = repr(model)
    stored = pickle.dumps(model)
    assert [secret for secret in (b"patient199", b"secret") if secret in stored] == []
    assert repr(pickle.loads(stored)) == report
    assert_allclose(pickle.loads(stored).resid, model.resid)


def test_folds_pickled_by_another_version(line, monkeypatch):
    stored = pickle.dumps(fit(line, "y ~ x").cv)
    assert len(pickle.loads(stored).folds) == 200
    monkeypatch.setattr("normeq_magic.api.base.__version__", "99")
    with pytest.raises(NormeqError, match="only in the version"):
        pickle.loads(stored)


@pytest.mark.parametrize("index", [DAYS, DAYS.rename("day"), pd.RangeIndex(5, 205), pd.RangeIndex(0, 400, 2, name="n")])
def test_index_is_not_the_position_where_another_is_stored(line, index, tmp_path):
    frame = line.set_axis(index)
    frame.to_parquet(tmp_path / "a.parquet")
    model = fit(frame, "y ~ index")
    for data in (pa.table(frame), tmp_path, ds.dataset(tmp_path)):
        assert repr(fit(data, "y ~ x"))
        with pytest.raises(NormeqError, match="pandas index that is stored"):
            fit(data, "y ~ x", where="index > 100")
        with pytest.raises(NormeqError, match="pandas index that is stored"):
            model.predict(data)


def test_index_is_the_position_where_pandas_agrees(line, tmp_path):
    line[:80].to_parquet(tmp_path / "a.parquet")
    line[80:].to_parquet(tmp_path / "b.parquet")
    for data in (pa.table(line), tmp_path, ds.dataset(tmp_path)):
        assert_allclose(fit(data, "y ~ index").params, fit(pd.read_parquet(tmp_path), "y ~ index").params)


EDITS = {
    "shuffled": lambda a: [np.random.default_rng(0).shuffle(column) for column in a.values()],
    "two rows swapped": lambda a: [column.put([1, 2], column[[2, 1]]) for column in a.values()],
    "sorted among equal responses": lambda a: a["x"][10:].sort(),
    "a cluster": lambda a: a["c"].put(1, 5),
    "a time": lambda a: a["t"].put(199, 300),
}


@pytest.mark.parametrize("library", [pl.DataFrame, lambda arrays: pd.DataFrame(arrays, copy=False)])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_keeps_the_sums(line, library, edit):
    arrays = {
        "x": np.array(line.x),
        "y": np.minimum(np.arange(200.0), 10),
        "c": np.arange(200) % 9,
        "t": np.arange(200),
    }
    model = fit(library(arrays), "y ~ x", **{"a cluster": {"cluster": "c"}, "a time": {"time": "t"}}.get(edit, {}))
    EDITS[edit](arrays)
    with pytest.raises(NormeqError, match="has changed"):
        _ = model.resid


TIMES = {
    "iso": DAYS.strftime("%Y-%m-%d"),
    "named": DAYS.strftime("%Y-%m-%d %H:%M").rename("day"),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "categories": pd.CategoricalIndex(DAYS.strftime("%m/%d/%Y")),
    "quarters": pd.period_range("1970", periods=200, freq="Q").astype(str),
    "durations": DAYS - DAYS[0],
    "a level": pd.MultiIndex.from_arrays([["a"] * 200, DAYS.strftime("%d %b %Y")], names=["unit", "day"]),
}


@pytest.mark.parametrize("options", SERIAL)
@pytest.mark.parametrize("index", TIMES)
def test_times_in_the_index_put_rows_in_order(line, index, options):
    frame = line.set_axis(TIMES[index])
    for rows in (frame, frame.sample(frac=1, random_state=0), frame.sort_index()):
        assert_allclose(fit(rows, "y ~ x", **options).bse, fit(line, "y ~ x", **options).bse)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2000", periods=200, freq="MS").strftime("%d/%m/%Y"),
        pd.MultiIndex.from_product([["a", "b"], DAYS[:100].strftime("%d/%m/%Y")]),
        pd.Index([f"row {row}" for row in range(200)]),
    ],
    ids=["either part first", "panel", "no dates"],
)
def test_text_labels_in_order_are_left_alone(line, index):
    assert_allclose(fit(line.set_axis(index), "y ~ x", cov="HAC").bse, fit(line, "y ~ x", cov="HAC").bse)


@pytest.mark.parametrize("sort", [True, False])
@pytest.mark.parametrize("where", [None, "x > 3", "index > 20"])
def test_rows_join_dask_partitions_in_which_labels_repeat(line, where, sort):
    frame = line.assign(x=line.x.mask(line.index % 7 == 0), row=line.index // 4)
    want = fit(frame, "y ~ x", where=where and where.replace("index", "row"))
    lazy = dd.from_pandas(frame.set_axis(frame.row.to_numpy()), 3, sort=sort)
    model = fit(lazy, "y ~ x", where=where)
    joined = lazy.assign(resid=model.resid, fold=model.cv.folds, predicted=model.predict(lazy)).compute()
    assert_allclose(joined.resid, want.resid.reindex(frame.index))
    assert_allclose(joined.fold, want.cv.folds.reindex(frame.index))
    assert_allclose(joined.predicted, want.predict(frame))
