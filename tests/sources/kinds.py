"""One table as every kind of source, and the comparison of a fit with that of the pandas frame."""

from itertools import pairwise

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
from numpy.testing import assert_allclose, assert_equal

IN_MEMORY = ["polars", "arrow"]
STREAMS = ["polars-lazy", "duckdb", "parquet", "dataset", "dask"]
KINDS = IN_MEMORY + STREAMS


def make_sales(rows=400):
    """With gaps, a late level, a curve, unequal variance and errors that follow one another."""
    random = np.random.default_rng(6)
    area, age = random.uniform(50, 250, rows), random.integers(0, 80, rows)
    town = random.choice(["east", "north", "west"], rows).astype(object)
    town[-20:] = "downs"
    noise = np.convolve(random.normal(size=rows + 9), 0.7 ** np.arange(10), "valid")
    price = 300 + 2 * area + 0.02 * (age - 40) ** 2 + 15 * (town == "west") + area / 20 * noise
    area[[3, 127, 128, 250]] = np.nan
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows), "D")
    return pd.DataFrame(
        {"price": price, "area": area, "age": age, "town": town, "agent": random.integers(0, 45, rows), "day": days}
    )


def cut(frame, edges):
    return [frame.iloc[start:stop] for start, stop in pairwise([0, *edges, len(frame)])]


def write_files(pieces, folder):
    folder.mkdir(exist_ok=True)
    for number, piece in enumerate(pieces):
        piece.to_parquet(folder / f"part{number:02}.parquet", index=False, row_group_size=50)
    return folder


def _itself(piece):
    return piece


def partitioned(pieces):
    return dd.from_map(_itself, pieces, meta=pieces[-1].iloc[:0], enforce_metadata=False)


def as_kind(kind, frame, folder, edges=(0, 1, 150, 150, 152)):
    """By default, files and partitions include empty ones and ones of a row or two."""
    if kind == "dask":
        return partitioned(cut(frame, edges))
    if kind in ("parquet", "dataset"):
        write_files(cut(frame, edges), folder)
        return folder if kind == "parquet" else ds.dataset(folder, schema=pa.Schema.from_pandas(frame))
    table = pa.concat_tables(
        pa.Table.from_pandas(piece, preserve_index=False) for piece in cut(frame, [len(frame) // 2])
    )
    if kind == "duckdb":
        return duckdb.from_arrow(table)
    return {"arrow": table, "polars": pl.from_arrow(table), "polars-lazy": pl.from_arrow(table).lazy()}[kind]


def computed(rows):
    return rows.compute() if isinstance(rows, dd.DataFrame | dd.Series) else rows


def assert_same_rows(got, want):
    got = computed(got)
    assert_equal(got.index.tolist(), want.index.tolist())
    assert_allclose(got.to_numpy(float), want.to_numpy(float), rtol=1e-7, atol=1e-9)


def assert_same_estimates(got, want):
    assert_equal(got.nobs, want.nobs)
    assert_same_rows(got.params, want.params)
    assert_same_rows(got.bse, want.bse)


def assert_same_report(got, want):
    assert_same_estimates(got, want)
    assert_same_rows(got.tests, want.tests)
    assert_allclose(got.cv.r2, want.cv.r2, rtol=1e-8)
    assert_equal(*([(f.code, f.severity, f.message) for f in model.findings] for model in (got, want)))
    assert_equal(repr(got).replace("'df'", "df").split(), repr(want).split())
