"""What other libraries store in their own way, what cannot be read, and what a pickle holds."""

import pickle
import subprocess
import sys

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from normeq_magic.sources import open_source
from tests.sources.kinds import assert_same_estimates, cut, write_files


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["y", "x"])


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("labels", [["m", None, "z", "a"], [5, None, 9, 2]], ids=str)
def test_a_dictionary_has_an_order_only_if_it_says_so(labels, ordered, frame):
    codes = np.arange(30) % 4
    chunks = [pa.DictionaryArray.from_arrays(codes, pa.array(own), ordered=ordered) for own in (labels, labels[::-1])]
    table = pa.table(frame).append_column("g", pa.chunked_array(chunks))
    levels = [label for label in labels if label]
    cells = [own[code] for own in (labels, labels[::-1]) for code in codes]
    want = fit(frame.assign(g=pd.Categorical(cells, levels if ordered else sorted(levels))), "y ~ g")
    for source in (table, ds.dataset(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_same_estimates(fit(source, "y ~ g"), want)


def test_orders_that_other_libraries_declare(frame, tmp_path):
    frame = frame.assign(g=list("mza") * 20)
    declared = frame.assign(g=pd.Categorical(frame.g, list("zma")))
    enum = duckdb.from_df(frame).project("y, g::ENUM('z', 'm', 'a') AS g")
    for source in (enum, pa.table(declared), ds.dataset(write_files([declared], tmp_path))):
        assert_same_estimates(fit(source, "y ~ g"), fit(declared, "y ~ g"))
    pl.from_pandas(frame).cast({"g": pl.Categorical}).write_parquet(tmp_path / "accident.parquet")
    assert_same_estimates(fit(tmp_path / "accident.parquet", "y ~ g"), fit(frame, "y ~ g"))


def test_periods_in_a_fresh_process(frame, tmp_path):
    frame = frame.assign(month=pd.period_range("2001-01", periods=60, freq="M"))
    frame.to_parquet(path := tmp_path / "a.parquet")
    job = f"""
import pyarrow.dataset as ds, pyarrow.parquet as pq
path = {str(path)!r}
sources = [pq.ParquetFile(path).read(), ds.dataset(path), path]
from normeq_magic import fit
print(*(fit(source, "y ~ month").params.iloc[1] for source in sources))"""
    slopes = subprocess.check_output([sys.executable, "-c", job]).split()
    assert_allclose(list(map(float, slopes)), [fit(frame, "y ~ month").params.iloc[1]] * 3)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("formula", ["y ~ t + x", "y ~ .", "t ~ 1"])
def test_a_named_range_index(formula, sales, tmp_path):
    frame = pd.DataFrame({"y": sales.price, "x": sales.age}).set_axis(pd.RangeIndex(2000, 800, -3, name="t"))
    (tmp_path / "cut").mkdir()
    for number, piece in enumerate(cut(frame, [150])):
        piece.to_parquet(tmp_path / "cut" / f"{number}.parquet")
    frame.to_parquet(path := tmp_path / "a.parquet")
    for source in (path, tmp_path / "cut", ds.dataset(path), pa.table(frame)):
        assert_same_estimates(fit(source, formula), fit(frame, formula))
    for source in (ds.dataset(path).filter(ds.field("x") > 9), pa.table(frame).slice(5)):
        with pytest.raises(NormeqError, match="`t`"):
            fit(source, "y ~ t")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS"])
def test_infinite_dates_are_missing(kind, frame, tmp_path):
    cells = ["infinity", "-infinity", *pd.date_range("2020-01-01", periods=58).astype(str)]
    relation = duckdb.from_df(frame.assign(d=cells)).project(f"y, d::{kind} AS d")
    relation.write_parquet(path := str(tmp_path / "a.parquet"))
    for source in (relation, path, relation.pl(), relation.project("y, d::TIMESTAMP AS d").df()):
        assert_allclose(fit(source, "y ~ d").params, np.polyfit(np.arange(58), frame.y[2:], 1)[::-1])


@pytest.mark.parametrize("cells", [[True, False], [0.5, 2.0, 1e-7], [10**18, 10**18 + 1], ["1.1", "1.10"]], ids=str)
@pytest.mark.parametrize("writer", ["pandas", "duckdb"])
def test_folder_keys_keep_their_type(cells, writer, frame, tmp_path):
    frame = frame.assign(k=(cells * 30)[:60])
    if writer == "pandas":
        frame.to_parquet(tmp_path, partition_cols=["k"])
    else:
        duckdb.from_df(frame).write_parquet(str(tmp_path), partition_by=["k"])
    assert_same_estimates(fit(tmp_path, "y ~ C(k)"), fit(frame, "y ~ C(k)"))
    where = f"k == {cells[0]!r}"
    assert_same_estimates(fit(tmp_path, "y ~ x", where=where), fit(frame, "y ~ x", where=where))


@pytest.mark.parametrize(
    ("mark", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a", "Hudi")]
)
def test_tables_with_a_log_are_refused(mark, name, frame, tmp_path):
    table = tmp_path / "table"
    (table / mark).parent.mkdir(parents=True)
    (table / mark).write_text("{}")
    write_files([frame], table / "data")
    for path in (table, tmp_path, table / "data", table / "**" / "*.parquet"):
        with pytest.raises(NormeqError, match=rf"table is an? {name} table.*\nOpen it with"):
            fit(path, "y ~ x")


@pytest.mark.parametrize(("name", "write"), [("a.csv", "to_csv"), ("a.CSV.gz", "to_csv"), ("a.json", "to_json")])
def test_another_format_is_given_its_reader(name, write, frame, tmp_path):
    getattr(frame, write)(tmp_path / name)
    for path in (tmp_path / name, tmp_path, tmp_path / "*"):
        with pytest.raises(NormeqError, match="is not a Parquet file") as caught:
            fit(path, "y ~ x")
        assert len(eval(caught.value.hint.split("as in ")[1].removesuffix(", and fit that."))) == 60


def test_a_workbook(frame):
    with pytest.raises(NormeqError, match=r"pd\.read_excel\('book\.xlsx'\)"):
        fit("book.xlsx", "y ~ x")
    book = {"North": frame, "South": frame}
    with pytest.raises(NormeqError, match=r"`North` and `South`.*\n.*book\['North'\]"):
        fit(book, "y ~ x")


@pytest.mark.parametrize(
    "held",
    [pa.table, ds.dataset, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)],
    ids=["table", "dataset", "pandas"],
)
def test_a_report_samples_views_of_text(held):
    """Polars hands its text and bytes over as views, also inside lists and structs."""
    rows = 120_000  # more than a report holds
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), ["y", "x"])
    text = pl.Series(np.resize(["a", "b", "c"], rows))
    frame = frame.with_columns(g=text, other=text, bytes=text.cast(pl.Binary), list=pl.concat_list(text))
    frame = frame.with_columns(struct=pl.struct("g"), pair=pl.concat_arr("g", "other"))
    table = pa.table(frame)
    assert table.field("g").type == pa.string_view()
    assert str(fit(held(table), "y ~ x + g")) == str(fit(held(frame.to_arrow()), "y ~ x + g"))


def test_a_polars_that_may_cut_a_query_short_is_refused(frame, monkeypatch):
    monkeypatch.setattr(pl, "__version__", "1.36.1")
    assert fit(pl.from_pandas(frame), "y ~ x").nobs == 60
    with pytest.raises(NormeqError, match=r"polars>=2"):
        fit(pl.from_pandas(frame).lazy(), "y ~ x")


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_rows_join_a_dask_frame_whose_index_repeats(form, sales, tmp_path):
    sales = sales.fillna({"area": 100})
    for number, piece in enumerate(cut(sales, [100, 200, 300])):
        getattr(piece, f"to_{form}")(tmp_path / f"{number}.{form}", index=False)
    frame = getattr(dd, f"read_{form}")(str(tmp_path / f"*.{form}"))
    model = fit(frame, "price ~ area", ar1=0.5)
    want = fit(sales, "price ~ area", ar1=0.5)
    joined = frame.assign(resid=model.resid, predicted=model.predict(frame), leverage=model.influence.leverage)
    assert_allclose(joined.resid.compute(), want.resid)
    assert_allclose(joined.compute().leverage, want.influence.leverage)
    assert_allclose(joined[["age", "predicted"]].compute().predicted, want.predict(sales))
    assert_allclose(model.resid.tail(3), want.resid.tail(3))
    assert_allclose(model.resid.partitions[2].compute(), want.resid.loc[200:299])
    some = frame.assign(resid=fit(frame, "price ~ area", where="age > 9").resid).compute()
    assert_allclose(some.resid, fit(sales, "price ~ area", where="age > 9").resid.reindex(sales.index))


def test_rows_of_a_shuffled_dask_frame(sales):
    agents = dd.from_pandas(pd.DataFrame({"agent": range(45), "grade": np.arange(45) % 4}), npartitions=3)
    frame = dd.from_pandas(sales, npartitions=4).merge(agents, on="agent", broadcast=False)
    model = fit(frame, "price ~ area + grade")
    assert (model.resid.compute() ** 2).sum() == pytest.approx(model.sigma**2 * model.df_resid)


SLICES = {
    "text": lambda f: f.iloc[:30],
    "arrow-backed": lambda f: f.convert_dtypes(dtype_backend="pyarrow").iloc[:30],
    "categories": lambda f: f.astype({"g": "category"}).iloc[:30],
    "index": lambda f: f.set_index("g").iloc[:30],
    "categorical index": lambda f: f.astype({"g": "category"}).set_index("g").iloc[:30],
    "levels": lambda f: f.astype({"g": "category"}).set_index(["g", "n"]).iloc[:30],
    "polars": lambda f: pl.from_pandas(f).head(30),
    "enum": lambda f: pl.from_pandas(f).cast({"g": pl.Enum(f.g.unique().tolist())}).head(30),
    "lazy": lambda f: pl.from_pandas(f).lazy().head(30),
    "duckdb": lambda f: duckdb.from_df(f).limit(30),
    "arrow": lambda f: pa.table(f).slice(0, 30),
    "chunks": lambda f: pa.concat_tables([pa.table(f).slice(0, 9), pa.table(f).slice(9, 21)]),
    "dictionary": lambda f: pa.table(f.astype({"g": "category"})).slice(0, 30),
}


@pytest.mark.parametrize("kind", SLICES)
def test_a_pickled_source_holds_only_what_was_selected(kind, frame):
    frame = frame.assign(
        g=["kept a", "kept b"] * 15 + ["secret level"] * 30,
        n=[f"row {row}" if row < 30 else f"secret label {row}" for row in range(60)],
        secret_day=pd.date_range("1971-01-01", periods=60).strftime("%Y-%m-%d"),
    )
    frame.loc[3, "x"] = np.nan
    data = SLICES[kind](frame)
    source = open_source(data).select(["y", "x", "g"])
    assert len(source.select(["secret_day", "y"]).head()["secret_day"]) == 30
    stored = pickle.dumps(source)
    secrets = (b"secret", b"1971", frame.y[45].tobytes(), frame.x[45].tobytes())
    assert [secret for secret in secrets if secret in stored] == []
    restored = pickle.loads(stored)
    assert {*restored.names, *restored.index_names} == {"y", "x", "g"}
    model = pickle.loads(pickle.dumps(fit(data, "y ~ x + g")))
    assert_allclose(model.resid, fit(frame.iloc[:30], "y ~ x + g").resid)
    assert repr(model)


def test_a_later_selection_sees_the_frame_as_it_was(frame):
    want = frame.x.to_numpy().copy()
    source = open_source(frame).select(["y"])
    frame["x"] = 0.0
    assert_allclose(source.select(["x"]).head()["x"], want)
