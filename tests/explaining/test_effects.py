"""Slopes, means and pairs, against predictions for changed copies of the table."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import tukey_hsd

from normeq_magic import NormeqError, fit
from tests.panels.simulated import dummies, panel
from tests.sources.kinds import KINDS, as_kind

FIGURES = ["estimate", "std_error"]
TERMS = "x * kind + I(x**2) + np.log(w) + d:x + C(year)"
OPTIONS = [{}, {"cov": "HC3"}, {"cluster": "state"}, {"weights": "w"}, {"resistant": True}, {"ar1": 0.3}]


def design(frame, **changes):
    """By statsmodels, in its own order of columns."""
    both = pd.concat([frame, frame.assign(**changes)], ignore_index=True)
    return pd.DataFrame((own := smf.ols(f"y ~ {TERMS}", both)).exog, columns=own.exog_names)[len(frame) :]


def linear(m, row):
    row = row.rename(lambda name: name.replace("x ** 2", "x**2").replace("d:x", "x:d"))[m.params.index]
    return [row @ m.params, np.sqrt(row @ m.cov_params() @ row)]


@pytest.mark.parametrize("options", OPTIONS)
def test_slopes_and_means(options):
    frame = panel()
    m = fit(frame, f"y ~ {TERMS}", **options)
    slopes = m.slopes().set_index(["variable", "contrast"])[FIGURES]
    for name in ("x", "w", "d"):
        step = (design(frame, **{name: frame[name] + 1e-5}) - design(frame, **{name: frame[name] - 1e-5})) / 2e-5
        assert_allclose(slopes.loc[name, "slope"], linear(m, step.mean()), rtol=1e-6)
    assert_allclose(slopes.loc["kind", "c − a"], linear(m, (design(frame, kind="c") - design(frame, kind="a")).mean()))
    step = (design(frame, kind="c", x=1.001) - design(frame, kind="c", x=0.999)) / 0.002
    assert_allclose(m.slopes("x", by="kind", at={"x": 1})[FIGURES].iloc[2], linear(m, step.mean()), rtol=1e-6)
    means = m.means("x", by="kind", at={"x": [0, 1.5], "year": 2003})
    assert means[["kind", "x"]].values.tolist() == [[kind, x] for kind in "abc" for x in (0, 1.5)]
    assert_allclose(means[FIGURES].iloc[3], linear(m, design(frame, kind="b", x=1.5, year=2003).mean()), rtol=1e-9)


def test_balanced_means_weight_levels_equally():
    frame = panel()
    m = fit(frame, f"y ~ {TERMS}")
    rows = pd.concat(design(frame, kind="b", year=year) for year in range(2000, 2005))
    assert_allclose(m.means("kind", balanced=True)[FIGURES].iloc[1], linear(m, rows.mean()))


@pytest.mark.parametrize("factor", ["kind", "firm"])
def test_pairs_are_tukeys(factor):
    frame = panel()
    theirs = tukey_hsd(*(rows.y for _, rows in frame.groupby(factor)))
    got = fit(frame, f"y ~ {factor}").pairs(factor)
    upper = np.triu_indices(frame[factor].nunique(), 1)
    assert_allclose([got.estimate, got.lower], [theirs.statistic[upper], theirs.confidence_interval().low[upper]])
    assert_allclose(got.pvalue, theirs.pvalue[upper], rtol=1e-4)


def test_original_units():
    frame = panel()
    m = fit(frame, "log(y) ~ x * kind + d")
    smearing = np.exp(m.resid).mean()
    mean = np.exp(m.predict(frame.assign(kind="b"))) * smearing
    rows = np.column_stack([np.ones(400), frame.x, np.ones(400), np.zeros(400), frame.d, frame.x, np.zeros(400)])
    gradient = mean.to_numpy() @ rows / 400
    want = [mean.mean(), np.sqrt(gradient @ m.cov_params() @ gradient)]
    assert_allclose(m.means("kind", original=True)[FIGURES].iloc[1], want, rtol=1e-7)
    assert_allclose(m.slopes("d", original=True).estimate, m.params["d"] * smearing * np.exp(m.fittedvalues).mean())


@pytest.mark.parametrize("ending", ["", " | d ~ z1"])
def test_absorbed_effects_and_instruments(ending):
    frame = panel()
    terms = "x * kind + x^2" + " + d" * (not ending)
    absorbed = fit(frame, f"y ~ {terms} | worker{ending}")
    plain = fit(frame, f"y ~ {terms} + {dummies('worker')}{ending}")
    for ask in (lambda m: m.slopes("x", by="kind"), lambda m: m.means("d"), lambda m: m.pairs("kind")):
        assert_allclose(ask(absorbed).iloc[:, -5:], ask(plain).iloc[:, -5:], rtol=1e-7)
    with pytest.raises(NormeqError, match="absorbed"):
        absorbed.means("worker")


def test_counts_lags_and_cr2():
    frame = panel()
    expanded = fit(frame.loc[frame.index.repeat(frame.n)], "y ~ x * d")
    assert_allclose(fit(frame, "y ~ x * d", counts="n").slopes()[FIGURES], expanded.slopes()[FIGURES])
    series = fit(frame.assign(t=range(400)), "y ~ diff(x) + lag(d)", time="t")
    assert series.slopes().variable.tolist() == ["diff(x)", "lag(d)"]
    assert_allclose(series.slopes().estimate, series.params[1:])
    few = fit(frame, "y ~ x + d", cluster="state", cov="CR2")
    assert_allclose(few.slopes().iloc[:, -5:], few.table.drop(columns="t")[1:], rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_every_source_and_groups_outside_the_model(kind, tmp_path):
    frame = panel().reset_index(drop=True)
    m = fit(as_kind(kind, frame, tmp_path), "y ~ x + x^2")
    got = m.slopes("x", by="firm").set_index("firm").estimate
    assert_allclose(got, m.params["x"] + 2 * m.params["x^2"] * frame.groupby("firm").x.mean(), rtol=1e-8)


def test_thresholds_gaps_dates_and_large_offsets():
    frame = panel().assign(day=lambda rows: pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.worker, "D"))
    stepped = fit(frame, "y ~ n + (n > 2) + I(n % 2) + C(n // 4)")
    assert_allclose(stepped.slopes("n").estimate, stepped.params["n"] + stepped.params["I(n % 2)"], rtol=1e-7)
    filled = fit(frame.assign(x=frame.x.mask(frame.n == 0)), "y ~ fill(x) + lump(firm, 33) + (d > 0)")
    got = filled.slopes().set_index(["variable", "contrast"]).estimate
    assert_allclose([got["x", "slope"], got["(d > 0)", "True − False"]], filled.params[["fill(x)", "(d > 0)"]])
    assert filled.means("firm").firm.iloc[-1] == "(other)"
    dated = fit(frame, "y ~ day + C(day.dt.month)")
    assert_allclose(dated.slopes("day").estimate, dated.params["day"], rtol=1e-7)
    assert dated.means("day", at={"day": "2020-06-01"}).estimate[0] == pytest.approx(
        dated.predict({"day": "2020-06-01"})[0]
    )
    want = fit(frame, "y ~ x + x^2 + x^3").slopes()[FIGURES]
    assert_allclose(fit(frame.eval("x = x + 2000"), "y ~ x + x^2 + x^3").slopes()[FIGURES], want, rtol=1e-4)


def test_what_the_rows_leave_open_is_nan():
    frame = panel().query("not (kind == 'c' and year == 2004)").eval("twice = 2 * x")
    m = fit(frame, "y ~ kind * C(year) + x + twice + d")
    assert m.means("kind").estimate.isna().tolist() == [False, False, True]
    assert m.slopes().groupby("variable").estimate.count().to_dict() == {
        "kind": 1,
        "year": 3,
        "x": 0,
        "twice": 0,
        "d": 1,
    }


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda m: m.slopes("knid"), "Did you mean kind"),
        (lambda m: m.means("kind", at={"kind": "z"}), "level `z`"),
        (lambda m: m.means("kind", at={"x": "high"}), "holds numbers"),
        (lambda m: m.means("kind", by="nothing"), "no column"),
        (lambda m: m.means("x", at={"x": range(10**4)}), "limit"),
        (lambda m: m.estimate("x +"), "cannot be read"),
        (lambda m: m.estimate("open(x)"), "no coefficient `open`"),
        (lambda m: m.inverse(3), "one numeric predictor"),
    ],
)
def test_refusals(ask, words):
    with pytest.raises(NormeqError, match=words):
        ask(fit(panel(), "y ~ x + kind"))


def test_expressions_by_the_delta_method():
    m = fit(panel(), "y ~ x + x^2 + kind", cov="HC1")
    a, b = m.params[["x", "x^2"]]
    gradient = pd.Series({"x": -1 / (2 * b), "x^2": a / (2 * b * b)}).reindex(m.params.index, fill_value=0)
    got = m.estimate("-x / (2 * x^2), exp(kind[T.b]) - 1")
    assert_allclose(got[FIGURES].iloc[0], [-a / (2 * b), np.sqrt(gradient @ m.cov_params() @ gradient)])
    assert_allclose(got.std_error[1], np.exp(m.params["kind[T.b]"]) * m.bse["kind[T.b]"])
    assert_allclose(m.estimate("x - kind[T.c]").pvalue, m.test("x = kind[T.c]").pvalue)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x)", "log(y) ~ ns(x, df=3)"])
def test_the_inverse_and_its_ends_lie_on_the_curve_and_its_band(formula):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, 40)
    m = fit({"x": x, "y": 2 + 3 * np.sqrt(x) + rng.normal(0, 0.2, 40)}, formula)
    got = m.inverse([7, 9], original=True)
    target = np.log([7, 9]) if formula.startswith("log") else [7, 9]
    for ours, theirs in (("estimate", "predicted"), ("lower", "upper"), ("upper", "lower")):
        assert_allclose(m.predict_interval({"x": got[ours]})[theirs], target, rtol=1e-9)
    assert got.response.tolist() == [7, 9] and not got.extrapolated.any()


def test_an_inverse_with_two_answers_or_no_bounds():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": np.linspace(-3, 3, 30), "noise": rng.normal(size=30)}).eval("y = x**2 + noise / 10")
    assert_allclose(fit(frame, "y ~ x + x^2").inverse(4).estimate, [-2, 2], atol=0.1)
    assert np.isinf(fit(frame, "noise ~ x").inverse(0)[["lower", "upper"]]).all(axis=None)
    with pytest.raises(NormeqError, match="never reaches"):
        fit(frame, "y ~ x + x^2").inverse(-5)


@pytest.mark.parametrize("formula", ["y - x ~ x + d", "log(y / w) ~ log(w) + x"])
def test_original_units_move_with_a_variable_in_the_response(formula):
    frame = panel()
    m = fit(frame, formula)
    name = "w" if "w" in formula else "x"

    def mean(value):
        return m.predict(frame.assign(**{name: value}), original=True).mean()

    slope = (mean(frame[name] + 1e-5) - mean(frame[name] - 1e-5)) / 2e-5
    assert m.slopes(name, original=True).estimate[0] == pytest.approx(slope)
    assert m.means(name, at={name: 2}, original=True).estimate[0] == pytest.approx(mean(2))


def test_one_gap_does_not_blank_a_factor_and_a_lumped_level_can_be_set():
    frame = panel().reset_index(drop=True)
    frame.loc[0, "x"] = np.nan
    frame.loc[1:3, "kind"] = "rare"
    m = fit(frame, "y ~ fill(x) * lump(kind, 10)")
    means = m.means("kind", at={"kind": ["a", "b", "rare"]}).estimate
    assert_allclose(means, [m.predict(frame.assign(kind=level)).mean() for level in ("a", "b", "rare")])


def test_errors_that_would_leave_the_effects_out_are_not_given():
    frame = panel()
    absorbed, plain = (fit(frame, f"y ~ kind + x {ending}", weights="w") for ending in ("| firm", "+ firm"))
    assert_allclose(absorbed.means("kind").estimate, plain.means("kind").estimate)
    assert absorbed.means("kind").std_error.isna().all()
    assert_allclose(absorbed.pairs("kind").std_error, plain.pairs("kind").std_error)


def test_a_grid_counts_the_copies():
    frame = panel().assign(n=lambda rows: 1 + 9 * (rows.x > 1))
    counted = fit(frame, "y ~ x * d", counts="n").slopes("d", by="x")
    expanded = fit(frame.loc[frame.index.repeat(frame.n)], "y ~ x * d").slopes("d", by="x")
    assert_allclose(counted[["x", *FIGURES]], expanded[["x", *FIGURES]])


def test_a_switch_is_not_read_from_text():
    m = fit(panel().assign(on=lambda rows: rows.x > 0), "y ~ on + d")
    assert m.means("on", at={"on": 0.5}).estimate[0] == pytest.approx(m.means("on").estimate.mean())
    with pytest.raises(NormeqError, match="cannot be 'False'"):
        m.means("d", at={"on": "False"})


def test_columns_named_like_the_tables_own():
    frame = panel().assign(estimate=lambda rows: rows.kind, variable=lambda rows: rows.year > 2001)
    m = fit(frame, "y ~ x * estimate")
    assert m.means("estimate")["estimate_"].tolist() == list("abc")
    assert m.slopes("x", by="variable")["variable_"].tolist() == [False, True]
    for name in ("estimate", "term"):
        assert "<img" in fit(frame.assign(term=frame.kind), "y ~ x", by=name)._repr_html_()


def test_an_inverse_with_weights_on_the_response():
    m = fit(panel(), "y ~ x", weights="1 / y^2")
    [lower] = m.inverse(30).lower
    assert m.predict_interval({"x": lower, "y": 30}).upper.item() == pytest.approx(30)
