"""Files that differ from each other, are damaged, or change."""

import os
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from normeq_magic import NormeqError, fit
from tests.sources.kinds import assert_same_estimates, assert_same_rows, cut, partitioned, write_files

FORMULA = "price ~ area + age + town"
opened = pytest.mark.parametrize("opened", [str, ds.dataset], ids=["path", "dataset"])


@pytest.fixture
def pieces(sales):
    return cut(sales, [100, 200, 300])


@pytest.fixture(params=["files", "partitions"])
def stored(request, tmp_path):
    """Each piece with its own types."""
    return partitioned if request.param == "partitions" else lambda pieces: write_files(pieces, tmp_path)


@opened
def test_column_order_and_unused_columns_may_differ(opened, sales, pieces, tmp_path):
    pieces[1] = pieces[1].iloc[:, ::-1].assign(extra=1.0)
    pieces[2] = pieces[2].drop(columns="agent")
    assert_same_estimates(fit(opened(write_files(pieces, tmp_path)), FORMULA), fit(sales, FORMULA))


@pytest.mark.parametrize("ordered", [False, True])
def test_levels_may_differ(ordered, sales, stored):
    frame = sales.sort_values("town", ascending=False)
    pieces = [piece.assign(town=pd.Categorical(piece.town, ordered=ordered)) for piece in cut(frame, [100, 200, 300])]
    assert_same_estimates(fit(stored(pieces), FORMULA), fit(sales, FORMULA))


def test_a_declared_order_of_levels_is_kept(sales, stored):
    frame = sales.assign(town=pd.Categorical(sales.town, ["west", "unused", "east", "north", "downs"]))
    assert_same_estimates(fit(stored(cut(frame, [100, 200])), FORMULA), fit(frame, FORMULA))


def test_types_of_one_family_may_differ(sales, pieces, stored):
    pieces[0] = pieces[0].astype({"age": "int8", "agent": "uint16", "day": "M8[s]", "town": "category"})
    pieces[1] = pieces[1].astype({"age": "float64", "agent": "float32", "day": "M8[ns]"})
    pieces[2] = pieces[2].astype({"age": "Int64", "agent": "Int8"})
    formula = "price ~ age + I(age^2) + C(agent) + day + town"
    assert_same_estimates(fit(stored(pieces), formula, cluster="age"), fit(sales, formula, cluster="age"))


@pytest.mark.parametrize("blank", [None, np.nan, ""])
@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize("name", ["town", "area", "day"])
def test_a_column_with_no_values_may_have_any_type(blank, position, name, sales, pieces, stored):
    frame = sales.assign(**{name: sales[name].mask(sales.index.isin(pieces[position].index))})
    pieces[position] = pieces[position].assign(**{name: blank})
    request = {"formula": "price ~ area + town + day", "where": "town != 'east' or day > '2020-02-01'"}
    assert_same_estimates(fit(stored(pieces), **request), fit(frame, **request))


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("age", lambda age: age.astype(str), r"`age` holds numbers in .*0.* but text in .*2"),
        ("day", lambda day: day.dt.tz_localize("UTC"), r"`day` holds dates with no time zone in .* UTC in .*2"),
    ],
)
def test_types_that_conflict_are_refused(name, change, complaint, pieces, stored):
    pieces[2] = pieces[2].assign(**{name: change(pieces[2][name])})
    with pytest.raises(NormeqError, match=complaint):
        fit(stored(pieces), "price ~ age + day")


def test_a_dataset_names_the_file_that_breaks_its_schema(pieces, tmp_path):
    pieces[2] = pieces[2].assign(age=pieces[2].age + 0.5)
    with pytest.raises(NormeqError, match=r"part02\.parquet could not be read"):
        fit(ds.dataset(write_files(pieces, tmp_path)), FORMULA)


@opened
def test_a_missing_column(opened, pieces, tmp_path):
    pieces[2] = pieces[2].drop(columns="age")
    with pytest.raises(NormeqError, match=r"part02\.parquet has no column `age`"):
        fit(opened(write_files(pieces, tmp_path)), FORMULA)


@opened
@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_truncated_file(opened, keep, pieces, tmp_path):
    path = write_files(pieces, tmp_path) / "part02.parquet"
    os.truncate(path, int(keep * path.stat().st_size))
    with pytest.raises(NormeqError, match=r"part02\.parquet"):
        fit(opened(tmp_path), FORMULA)
    with pytest.raises(NormeqError, match="fit the path itself"):  # Dask does not say which file it was
        fit(dd.read_parquet(tmp_path), FORMULA)


def damage(path, name):
    """Overwrite one column's pages, and leave the footer whole."""
    group = pq.read_metadata(path).row_group(0)
    chunk = group.column(pq.read_schema(path).names.index(name))
    with open(path, "r+b") as file:
        file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)


@opened
def test_a_damaged_page(opened, pieces, tmp_path):
    damage(write_files(pieces, tmp_path) / "part02.parquet", "age")
    with pytest.raises(NormeqError, match=r"part02\.parquet could not be read"):
        fit(opened(tmp_path), FORMULA)


@opened
@pytest.mark.parametrize("change", ["rewritten", "removed", "truncated"])
def test_a_file_that_changes_between_passes(opened, change, pieces, tmp_path):
    model = fit(opened(write_files(pieces, tmp_path)), FORMULA)
    path = tmp_path / "part02.parquet"
    if change == "rewritten":
        pieces[2].assign(price=pieces[2].price.to_numpy()[::-1]).to_parquet(path, index=False)
    elif change == "removed":
        path.unlink()
    else:
        os.truncate(path, 100)
    for use in (lambda: model.resid, lambda: model.findings, lambda: repr(model)):
        with pytest.raises(NormeqError, match=r"part02\.parquet has changed or gone"):
            use()


@opened
def test_a_change_during_the_trial_fits_ends_the_report(opened, pieces, tmp_path):
    model = fit(opened(write_files(pieces, tmp_path)), FORMULA)
    assert model.cv.rmse > 0
    assert model.press > 0  # the residual pass is over
    (tmp_path / "part02.parquet").unlink()
    with pytest.raises(NormeqError, match=r"part02\.parquet has changed or gone"):
        _ = model.findings


def test_files_are_read_in_natural_order_without_bookkeeping(sales, tmp_path, monkeypatch):
    folder = tmp_path / "odd [1] name"
    (folder / "_temporary").mkdir(parents=True)
    for number, piece in enumerate(cut(sales, range(30, 400, 30))):
        piece.to_parquet(folder / f"part{number}.parquet", index=False)
    sales.to_parquet(folder / "_temporary" / "part0.parquet")
    for marker in ("_SUCCESS", ".part0.parquet.crc"):
        (folder / marker).touch()
    want = fit(sales, FORMULA).resid
    assert_same_rows(fit(folder, FORMULA).resid, want)
    monkeypatch.chdir(folder)
    for pattern in (".", "*", "part*.parquet", "./**/*.parquet"):
        assert_same_rows(fit(pattern, FORMULA).resid, want)


@pytest.mark.parametrize("opened", [str, lambda f: f"{f}/*/*/*.parquet", lambda f: ds.dataset(f, partitioning="hive")])
def test_folder_keys_are_columns(opened, sales, tmp_path):
    frame = sales.assign(
        town=sales.town.replace("west", "west/end x").mask(sales.age == 7), year=2000 + sales.agent % 3
    )
    pq.write_to_dataset(pa.Table.from_pandas(frame), tmp_path, partition_cols=["town", "year"])
    for formula in (f"{FORMULA} + year", "year ~ town"):
        assert_same_estimates(fit(opened(tmp_path), formula), fit(frame, formula))


def test_a_key_with_leading_zeros_stays_a_label(sales, tmp_path):
    frame = sales.assign(postcode=(sales.agent % 3).map({0: "01234", 1: "20000", 2: "90210"}))
    frame.to_parquet(tmp_path, partition_cols=["postcode"])
    assert_same_estimates(fit(tmp_path, "price ~ postcode"), fit(frame, "price ~ postcode"))


def test_a_dataset_keeps_its_filter(sales, pieces, tmp_path):
    want = fit(sales[sales.age > 30], FORMULA)
    for dataset in (ds.dataset(write_files(pieces, tmp_path)), ds.dataset(pa.table(sales))):
        assert_same_estimates(fit(dataset.filter(ds.field("age") > 30), FORMULA), want)


def test_a_stored_index_is_usable_by_name_but_no_part_of_the_dot(sales, tmp_path):
    frame = sales.set_index("day")
    frame.to_parquet(path := tmp_path / "sales.parquet")
    want = fit(frame, "price ~ .", ar1=0.5, time="day")
    for data in (path, ds.dataset(path), pa.table(frame), dd.from_pandas(frame, npartitions=3)):
        assert_same_estimates(fit(data, "price ~ .", ar1=0.5, time="day"), want)


def test_paths_that_hold_no_parquet(sales, tmp_path):
    sales.to_csv(tmp_path / "sales.csv")
    complaints = {
        str(tmp_path / "*.parquet"): "No Parquet file matches",
        str(tmp_path / "sales.csv"): "pd.read_csv",
        "": "path is empty",
        "scheme://sales.parquet": "pyarrow.dataset.dataset",
    }
    for path, complaint in complaints.items():
        with pytest.raises(NormeqError, match=re.escape(complaint)):
            fit(path, FORMULA)
