"""How much is read, how often, and that every pass sees the same rows."""

import sys

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest

from normeq_magic import NormeqError, fit, progress
from normeq_magic.sources.files import ParquetFiles
from tests.sources.kinds import as_kind, assert_same_estimates, assert_same_rows, cut, write_files
from tests.sources.test_files import damage

FORMULA = "price ~ area + age + town"
READERS = {
    "path": str,
    "dataset": ds.dataset,
    "polars": lambda folder: pl.scan_parquet(folder / "*.parquet"),
    "duckdb": lambda folder: duckdb.connect().read_parquet(str(folder / "*.parquet")),
    "dask": dd.read_parquet,
}


@pytest.mark.parametrize("reader", READERS)
def test_a_fault_in_a_column_that_is_not_used_stops_nothing(reader, sales, tmp_path):
    for path in write_files(cut(sales, [200]), tmp_path).iterdir():
        damage(path, "agent")
    model = fit(READERS[reader](tmp_path), FORMULA)
    alone = fit(sales[["price", "area", "age", "town"]].reset_index(drop=True), FORMULA)
    assert [f.code for f in model.findings] == [f.code for f in alone.findings]
    with pytest.raises(NormeqError, match="could not be read"):
        fit(READERS[reader](tmp_path), "price ~ agent")


@pytest.fixture
def passes(monkeypatch):
    begun = []
    monkeypatch.setattr(progress, "begin", lambda total, _: begun.append(total))
    monkeypatch.setattr(progress, "advance", lambda _: None)
    return begun


@pytest.mark.parametrize(
    ("formula", "options", "to_fit"),
    [
        ("y ~ x", {}, 1),
        ("y ~ x", {"cov": "HC3"}, 2),
        ("y ~ scale(x) + C(group)", {}, 2),
        ("y ~ x + label", {}, 3),
        ("y ~ x", {"ar1": True}, 4),
        ("log(y + 10) ~ x", {}, 1),
    ],
)
def test_the_number_of_passes_is_small(formula, options, to_fit, passes, tmp_path):
    """The rows are many, since a small table is worth a further pass for its last digits."""
    rows, random = 400_000, np.random.default_rng(1)
    frame = pd.DataFrame({"x": random.uniform(size=rows), "group": random.integers(0, 3, rows)})
    frame["label"] = frame.group.map(dict(enumerate("abc")))
    frame["y"] = 1 + frame.x + frame.group * ("+" in formula.partition("~")[2]) + random.normal(size=rows)
    frame.to_parquet(tmp_path / "all.parquet")
    model = fit(tmp_path, formula, **options)
    assert (model.bse > 0).all()
    assert passes.count(rows) == to_fit
    assert "<table" in model._repr_html_()
    assert passes.count(rows) == to_fit + 2 + formula.startswith("log")  # for the held-out error in `y`


def test_a_dask_pass_computes_each_partition_once(sales, passes):
    computed = []

    def logged(number):
        computed.append(number)
        return sales.iloc[100 * number : 100 * (number + 1)]

    frame = dd.from_map(logged, range(4), meta=sales.iloc[:0])
    assert len(fit(frame, "price ~ area + age + town", cov="HC3").tests)
    assert len(passes) > 3
    assert computed.count(3) == computed.count(0) - 1 == len(passes) - 1  # the first also shows the types


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("reader", ["duckdb", "dask", "polars"])
def test_values_that_change_under_another_library(reader, sales, tmp_path):
    source = READERS[reader](write_files([sales], tmp_path))
    model = fit(source, FORMULA)
    write_files([sales.assign(price=sales.price.mask(sales.index == 390, 1.0))], tmp_path)
    for use in (lambda: model.findings, lambda: np.asarray(model.resid)):
        with pytest.raises(NormeqError, match=r"`price` in .* have changed|could not be read"):
            use()


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("change", ["UPDATE t SET town = 'east' WHERE age = 3", "DELETE FROM t WHERE rowid >= 256"])
def test_a_table_that_changes(change, sales):
    connection = duckdb.connect()
    connection.from_df(sales).create("t")
    model = fit(connection.table("t"), FORMULA)
    connection.execute(change)
    with pytest.raises(NormeqError, match="have changed"):
        _ = model.resid


def test_rows_in_no_fixed_order(sales, request):
    connection = duckdb.connect()
    connection.from_df(sales).create("t")
    shuffled = connection.sql("FROM t ORDER BY random()")
    small = fit(shuffled, FORMULA)  # runs once, since it fits in one part
    assert_same_estimates(small, fit(sales, FORMULA))
    assert small.resid.pow(2).sum() == pytest.approx(small.sigma**2 * small.df_resid)
    request.getfixturevalue("small_parts")
    with pytest.raises(NormeqError, match="ORDER BY a unique key"):
        fit(shuffled, FORMULA)


@pytest.mark.parametrize("kind", ["polars", "dask"])
def test_later_edits_do_not_reach_the_fit(kind, sales, tmp_path):
    source = as_kind(kind, sales, tmp_path)
    model = fit(source, FORMULA)
    if kind == "dask":
        source["price"] = 0.0
    else:
        source[0, "price"] = 0.0
    assert_same_rows(model.resid, fit(sales, FORMULA).resid)


@pytest.mark.parametrize(
    ("kind", "absent", "extra"), [("parquet", "pyarrow", "arrow"), ("dask", "cloudpickle", "dask")]
)
def test_a_missing_extra_gives_the_install_command(kind, absent, extra, sales, tmp_path, monkeypatch):
    source = as_kind(kind, sales, tmp_path)
    for module in ("files", "dask"):
        monkeypatch.delitem(sys.modules, f"normeq_magic.sources.{module}", raising=False)
    monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(NormeqError, match=rf'needs {absent}.*\n.*pip install "\.\[{extra}\]"'):
        fit(source, FORMULA)


@pytest.mark.parametrize("kind", ["polars", "polars-lazy", "arrow", "duckdb", "parquet", "dask"])
def test_cells_that_hold_lists(kind, sales, tmp_path):
    frame = sales.assign(tags=[[1, 2]] * len(sales))
    source = as_kind(kind, frame, tmp_path, edges=[200])
    assert_same_estimates(fit(source, FORMULA), fit(sales, FORMULA))
    if kind != "dask":  # which turns them into text
        with pytest.raises(NormeqError, match="`tags` holds values such as"):
            fit(source, "price ~ tags")


def test_data_of_another_type():
    with pytest.raises(NormeqError, match="of type ndarray"):
        fit(np.eye(3), "y ~ x")


def test_months_are_no_duration():
    relation = duckdb.sql("SELECT range AS y, to_months(range::INT) AS wait FROM range(9)")
    with pytest.raises(NormeqError, match="`wait` holds intervals in months"):
        fit(relation, "y ~ wait")


@pytest.mark.parametrize("lazy", [False, True])
def test_polars_own_types(lazy, sales):
    order = ["west", "east", "north", "downs"]
    frame = pl.from_pandas(sales).with_columns(
        pl.col("age").cast(pl.Int128),
        pl.col("town").cast(pl.Enum(order)),
        pl.format("agent {}", pl.col("agent") % 3).cast(pl.Categorical).alias("agent"),
    )
    same = sales.assign(town=pd.Categorical(sales.town, order), agent=[f"agent {n % 3}" for n in sales.agent])
    assert_same_estimates(fit(frame.lazy() if lazy else frame, f"{FORMULA} + agent"), fit(same, f"{FORMULA} + agent"))


@pytest.mark.parametrize("rows", [3000, 130_000])
def test_a_report_reads_the_data_twice_however_many_fixes_it_tries(rows, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, rows)
    frame = pd.DataFrame({"x": x, "twice": 2 * x, "y": np.exp(x / 3 + rng.normal(size=rows) / 3)})
    frame.to_parquet(tmp_path / "a.parquet")
    model = fit(tmp_path / "a.parquet", "y ~ x + twice")
    reads, tables = [], ParquetFiles.tables
    monkeypatch.setattr(ParquetFiles, "tables", lambda *arguments: reads.append(1) or tables(*arguments))
    assert sum(len(finding.remedies) for finding in model.findings) >= 3
    assert len(reads) == 2
    assert [f.message for f in model.findings] == [f.message for f in fit(frame, model.formula).findings]
    assert ("in a sample of" in " ".join(f.message for f in model.findings)) == (rows > 100_000)
