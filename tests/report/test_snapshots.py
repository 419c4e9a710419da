"""Whole reports, as text and HTML. After a change that is meant, rewrite them with UPDATE_SNAPSHOTS=1."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.notebook.shell import loaded_shell

FOLDER = Path(__file__).parent / "snapshots"
CELLS = {
    "headline": "df price ~ area + age + quality",
    "factor": "df log(price) ~ log(area) + age + age^2 + central_air + neighborhood --cov HC1",
    "weighted": "df price ~ area * central_air --weights 1 / area --where quality > 3 --level 0.9",
    "clustered": "df log(price) ~ poly(age, 2) + frontage --cluster neighborhood --expect frontage < 0",
    "ridge": "df price ~ area + first_floor + quality --ridge 50 --show steps",
    "aliased": "made y ~ a + b + total",
    "minimum-norm": "made y ~ a + b + total --pinv --show descent",
    "ar1": "made drifting ~ a + g --time day --ar1",
    "newey-west": "made drifting ~ a + day --time day --cov HAC",
    "known-covariance": "made y ~ a + bs(b, df=4) --error-cov S --predict made.head(2)",
    "outliers": "df sqrt(price) ~ area --outliers --predict df.head(3)",
    "absorbed": "df log(price) ~ log(area) + age | neighborhood + quality --cluster neighborhood",
    "instrumented": "made drifting ~ b | g | y ~ a + a^2 --cov HC1",
    "explained": "df price ~ ns(area, df=3) + age * central_air --show effects, importance --plots effects",
    "groups": "df price ~ area + age --by quality",
    "exact": "made total ~ 0 + a + b",
    "comparison": "df\nbase = price ~ area\nmore = price ~ area + age\nroot = sqrt(price) ~ area + age",
}
# What depends on the machine and its libraries.
UNSTABLE = (r"base64,[^\"]+", r"normeq_magic \d[^<\n]+", r"[^<>\n]+; up to \d+ threads?", r"about \d+(?=,| correct)")


def made_frame():
    rng = np.random.default_rng(3)
    a, b, noise, shocks = rng.normal(size=(4, 120)).round(3)
    drift = np.convolve(shocks, 0.7 ** np.arange(30))[:120]
    columns = {"a": a, "b": b, "total": a + b, "y": 1 + a - b + noise, "drifting": a + drift}
    return pd.DataFrame(columns | {"g": list("pqr") * 40, "day": pd.date_range("2024-01-01", periods=120)})


@pytest.mark.parametrize("name", CELLS)
def test_the_report_is_as_it_was(name, ames):
    with loaded_shell(df=ames, made=made_frame(), S=np.eye(120) + 0.2) as shell:
        result = shell.run_cell_magic("normeq", *(CELLS[name] + "\n ").split("\n", 1))
    for suffix, page in (
        ("txt", repr(result)),
        ("html", re.sub("(?=<(tr|details|div)\\b)", "\n", result._repr_html_())),
    ):
        stored = FOLDER / f"{name}.{suffix}"
        page = re.sub("|".join(UNSTABLE), "…", page).strip() + "\n"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            stored.write_text(page, encoding="utf-8")
        assert page == stored.read_text(encoding="utf-8")
