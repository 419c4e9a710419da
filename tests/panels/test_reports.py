"""What the report and the messages say of panels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit
from normeq_magic.report.plots.estimates import coefficient_subjects
from tests.notebook.shell import loaded_shell
from tests.panels.simulated import panel


def codes(model):
    return {finding.code for finding in model.findings}


def years(units, periods, seed=0):
    frame = pd.DataFrame({"unit": np.arange(units).repeat(periods), "t": np.tile(np.arange(periods), units)})
    return frame.assign(y=np.random.default_rng(seed).normal(size=len(frame)) + np.sin(frame.unit))


def test_the_offer_to_absorb_gives_the_same_slope():
    frame = panel(rows=3000, workers=600)
    dummies = fit(frame, "y ~ x + C(worker)")
    [offer] = (finding for finding in dummies.findings if finding.code == "many-dummies")
    with loaded_shell(frame=frame) as shell:
        absorbed = shell.run_cell(offer.fix).result
    assert list(absorbed.fixed_effects) == ["worker"]
    assert_allclose(absorbed.table.loc["x"], dummies.table.loc["x"])


@pytest.mark.parametrize(("units", "periods", "biased"), [(300, 5, True), (4, 300, False)])
def test_a_lagged_response_is_biased_only_in_a_short_panel(units, periods, biased):
    model = fit(years(units, periods), "y ~ lag(y) | unit", panel="unit", time="t")
    assert ("short-panel" in codes(model)) == biased
    assert (model.tvalues.iloc[0] < -3) == biased  # the truth is 0


@pytest.mark.parametrize(("starts", "staggered"), [([2, 5, 8], True), ([5, 5, 99], False)])
def test_negative_weights_come_with_staggered_starts(starts, staggered):
    frame = years(60, 10)
    frame["on"] = (frame.t >= np.array(starts)[frame.unit % 3]).astype(int)
    assert ("negative-weights" in codes(fit(frame, "y ~ on | unit + t"))) == staggered


def test_an_event_study_has_a_baseline_and_no_alias():
    frame = years(60, 6).assign(treated=lambda rows: rows.unit % 2)
    model = fit(frame, "y ~ C(t, base=2):treated | unit + t")
    means = frame.groupby(["t", "treated"]).y.mean().unstack()
    gaps = means[1] - means[0]
    [(drawn, _)] = coefficient_subjects(model._analysis)
    assert_allclose(drawn["estimate"], gaps - gaps[2], atol=1e-12)
    assert model.aliased == ()
    assert "aliased" not in codes(model)
    assert "baseline" in repr(model)
    assert "Average effects" not in repr(model)


@pytest.mark.parametrize(
    ("formula", "options", "spelling"),
    [
        ("y ~ x + i.year", {}, "C(year)"),
        ("y ~ x + i(year)", {}, "C(year)"),
        ("y ~ L.x", {}, "lag(x)"),
        ("y ~ F.x", {}, "lead(x)"),
        ("y ~ D.x", {}, "diff(x)"),
        ("y ~ x", {"absorb": "firm"}, "| firm"),
        ("y ~ x", {"fe": "firm"}, "| firm"),
        ("y ~ x", {"iv": "z1"}, "d ~ z"),
        ("y ~ x", {"fweights": "n"}, "--counts"),
        ("y ~ x", {"xtset": "worker"}, "--panel"),
    ],
)
def test_a_habit_gets_our_spelling(formula, options, spelling):
    with pytest.raises(NormeqError) as refusal:
        fit(panel(), formula, **options)
    assert spelling in str(refusal.value)


@pytest.mark.parametrize("ending", ["| firm", "| d ~ z1"])
@pytest.mark.parametrize("option", ["ridge", "lasso", "pinv", "resistant", "ar1", "search"])
def test_other_estimators_are_refused(ending, option):
    with pytest.raises(NormeqError, match=f"--{option}"):
        fit(panel(), f"y ~ x {ending}", **{option: True})


@pytest.mark.parametrize("body", ["x\n| firm\n| d ~ z1", "x | firm |\nd ~ z1", "x\n| firm | d ~ z1"])
def test_bars_continue_a_model_over_lines(body):
    with loaded_shell(df=panel()) as shell:
        model = shell.run_cell(f"%%normeq df y\n{body}").result
    assert_allclose(model.params, fit(panel(), "y ~ x | firm | d ~ z1").params)


def test_a_mended_variance_is_named():
    """The scores cancel within every unit and every period, as on a chessboard."""
    rng = np.random.default_rng(1)
    frame = years(6, 6).assign(x=rng.choice([-1.0, 1.0], 36))
    frame["y"] = frame.x * (-1.0) ** (frame.unit + frame.t) + rng.normal(size=36) / 100
    assert "mended-errors" in codes(fit(frame, "y ~ x + t", cluster="unit + t"))
    assert "mended-errors" not in codes(fit(panel(), "y ~ x", cluster="worker + firm"))
