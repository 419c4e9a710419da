"""A table in memory, a query, files and partitions give what pandas gives."""

import numpy as np
import pytest

from normeq_magic import fit
from tests.panels.simulated import panel
from tests.sources.kinds import as_kind, assert_same_estimates, assert_same_rows

MODELS = {
    "effects": ("y ~ x + kind | worker + firm", {"cluster": "state + year", "weights": "w"}),
    "instruments": ("y ~ x | firm^year | d + e ~ z1 + z2 + z3", {"cov": "HC1"}),
    "counts": ("y ~ ns(x, df=3) | worker", {"counts": "n", "cov": "HC3"}),
    "lags": ("diff(y) ~ lag(x, 2) + lead(kind) | worker", {"panel": "worker", "time": "turn", "where": "x > -1"}),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["arrow", "duckdb", "parquet", "dask"])
def test_the_same_fit(kind, name, tmp_path, monkeypatch):
    monkeypatch.setattr("normeq_magic.sources.batches.PART_ROWS", 128)
    frame = panel().reset_index(drop=True)
    frame["turn"] = frame.groupby("worker").cumcount()
    frame.loc[[5, 151], "x"] = np.nan
    formula, options = MODELS[name]
    want = fit(frame, formula, **options)
    got = fit(as_kind(kind, frame, tmp_path), formula, **options)
    assert_same_estimates(got, want)
    assert_same_rows(got.tests, want.tests)
    assert_same_rows(got.predict(frame, unseen="nan"), want.predict(frame, unseen="nan"))
    assert got.cv.rmse == pytest.approx(want.cv.rmse)
    assert [finding.code for finding in got.findings] == [finding.code for finding in want.findings]
