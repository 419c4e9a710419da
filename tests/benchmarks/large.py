"""Time and peak resident memory of the full report on 20,000,000 × 10 in Parquet, and on a tenth of it.

python -m tests.benchmarks.large [--rows N] [--sources path dataset polars duckdb dask] [--flawed] [--levels N]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

PREDICTORS = 10
FILE_ROWS = 1_000_000
MOST_MEGABYTES = 700
MOST_MEGABYTES_WITH_LEVELS = 1500
READERS = {
    "path": lambda folder: folder,
    "dataset": lambda folder: import_module("pyarrow.dataset").dataset(folder),
    "polars": lambda folder: import_module("polars").scan_parquet(folder / "*.parquet"),
    "duckdb": lambda folder: import_module("duckdb").read_parquet(str(folder / "*.parquet")),
    "dask": lambda folder: import_module("dask.dataframe").read_parquet(folder),
}


def write(folder, rows, flawed, levels):
    """With `flawed`, a curve and unequal variance make the report try remedies."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        x = random.normal(size=(PREDICTORS, min(FILE_ROWS, rows - start)))
        noise = random.normal(size=x.shape[1])
        y = x.sum(axis=0) + (x[0] ** 2 + np.exp(x[1] / 2) * noise if flawed else noise)
        columns = {"y": y} | {f"x{position}": values for position, values in enumerate(x)}
        if levels:
            columns["unit"] = random.integers(levels, size=len(y))
            columns["y"] += np.sin(columns["unit"])
        pq.write_table(pa.table(columns), folder / f"part{number:03}.parquet")


def measure(folder, source, formula):
    from normeq_magic import fit, progress

    passes = []
    progress.begin = lambda *_: passes.append(1)
    progress.advance = lambda _: None
    data = READERS[source](folder)
    began = time.perf_counter()
    model = fit(data, formula)
    fitted = time.perf_counter()
    model._repr_html_()
    seconds = fitted - began, time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return model.nobs, len(passes), *seconds, peak / 1e6


def in_fresh_process(function, *arguments):
    """This process stays small, since a child's peak starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--sources", nargs="+", choices=READERS, default=["path"])
    parser.add_argument("--flawed", action="store_true")
    parser.add_argument("--levels", type=int, default=0, help="of a factor to absorb")
    given = parser.parse_args()
    formula = "y ~ . | unit" if given.levels else "y ~ ."
    most = MOST_MEGABYTES_WITH_LEVELS if given.levels else MOST_MEGABYTES
    print("| Source | Rows | Passes | Fit | Fit and report | Peak resident memory |\n|---|--:|--:|--:|--:|--:|")
    peaks = []
    for rows in (given.rows // 10, given.rows):
        with tempfile.TemporaryDirectory() as folder:
            in_fresh_process(write, Path(folder), rows, given.flawed, given.levels)
            for source in given.sources:
                used, passes, fit, report, peak = in_fresh_process(measure, Path(folder), source, formula)
                print(f"| {source} | {used:,} | {passes} | {fit:.1f} s | {report:.1f} s | {peak:.0f} MB |", flush=True)
                peaks += [peak] if source == "path" else []
    if any(peak > most for peak in peaks):
        sys.exit(f"A Parquet path took more than {most} MB.")


if __name__ == "__main__":
    main()
