"""Lags against those made by joining the table to itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit

PANEL = {"panel": "unit", "time": "t"}


def ragged(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([list("abcdefgh"), range(1990, 2010)], names=["unit", "t"]).to_frame(index=False)
    frame[["x", "y"]] = rng.normal(size=(len(frame), 2))
    frame["kind"] = rng.choice(["p", "q"], len(frame))
    return frame.sample(frac=0.85, random_state=seed)


def earlier(frame, name, steps):
    keys = pd.MultiIndex.from_arrays([frame.unit, frame.t - steps])
    return frame.set_index(["unit", "t"])[name].reindex(keys).to_numpy()


@pytest.mark.parametrize("seed", range(3))
def test_lags_leads_and_differences(seed):
    frame = ragged(seed)
    by_hand = frame.assign(a=earlier(frame, "x", 2), b=earlier(frame, "x", -1), c=earlier(frame, "kind", 1))
    by_hand["dy"] = frame.y - earlier(frame, "y", 1)
    by_hand["e"] = earlier(by_hand, "dy", 1)
    m = fit(frame, "diff(y) ~ lag(x, 2) + lead(x) + lag(kind) + lag(diff(y))", where="t > 1995", **PANEL)
    want = fit(by_hand, "dy ~ a + b + c + e", where="t > 1995")
    assert_allclose(m.table, want.table, rtol=1e-9)
    assert m.resid.index.equals(want.resid.index)
    assert not any(finding.code == "missing-rows" for finding in m.findings)


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: pd.to_datetime(t.astype(str), format="%Y"),
        lambda t: pd.Timestamp("2001-01-31") + (t - 1990).map(pd.offsets.MonthEnd),
        lambda t: (t // 4 + 1500).astype(str) + "Q" + (t % 4 + 1).astype(str),
        lambda t: (t // 12 + 1850) * 100 + t % 12 + 1,
        lambda t: t * 5,
        lambda t: t / 4,
    ],
)
def test_any_regular_clock(clock):
    frame = ragged()
    assert_allclose(
        fit(frame.assign(t=clock(frame.t)), "y ~ lag(x)", **PANEL).table, fit(frame, "y ~ lag(x)", **PANEL).table
    )


def test_gaps_in_time_unit_and_value_and_a_lag_in_where():
    frame = ragged().reset_index(drop=True).astype({"t": float})
    frame.loc[:3, "t"] = frame.loc[5:8, "unit"] = frame.loc[10:20, "x"] = np.nan
    whole = frame.dropna(subset=["t", "unit"])
    want = fit(whole.assign(a=earlier(whole, "x", 1)), "y ~ a", where="a > -1")
    assert_allclose(fit(frame, "y ~ lag(x)", where="lag(x) > -1", **PANEL).table, want.table)


def test_new_rows_take_lags_from_each_other_and_from_the_fit():
    frame = ragged().query("unit == 'a'").sort_values("t")
    m = fit(frame, "y ~ lag(y)", time="t")
    end = frame.t.iloc[-1]
    intercept, slope = m.params
    got = m.predict({"t": [end + 2, end + 1, end + 4], "y": [None, 5.0, None]})
    assert_allclose(got, [intercept + 5 * slope, intercept + slope * frame.y.iloc[-1], np.nan])
    assert_allclose(m.predict({"t": [end + 1]}), got[1])
    assert m.predict({"t": [end + 0.5]}).isna().all()
    assert_allclose(m.predict(frame).dropna(), m.fittedvalues)


@pytest.mark.parametrize(
    ("options", "words"),
    [({}, "--time"), ({"time": "t"}, "--panel"), ({"time": "t", "panel": "kind"}, "Several rows have `kind` = ")],
)
def test_refusals(options, words):
    with pytest.raises(NormeqError, match=words):
        fit(ragged(), "y ~ lag(x)", **options)


def test_irregular_times_are_refused():
    with pytest.raises(NormeqError, match="not multiples of one step"):
        fit(ragged().eval("t = (t - 1989) ** 1.5"), "y ~ lag(x)", **PANEL)
