import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from normeq_magic import fit
from normeq_magic.model.estimation import Training
from normeq_magic.wording import number, percent
from tests.diagnostics.reading import codes, fitted, found, warned
from tests.diagnostics.simulated import FLAWS, HEALTHY, ar1, case, mistyped, shifted_rows, with_columns

HOUSES = "price ~ area + age + quality"


def test_healthy_data_is_seldom_warned_about(rng):
    cases = [make(rng, n) for make, least in HEALTHY.values() for n in (15, 40, 150, 600) if n >= least for _ in "abc"]
    alarms = [alarm for alarm in map(warned, map(fitted, cases)) if alarm]
    assert len(alarms) <= 0.04 * len(cases), alarms


@pytest.mark.parametrize("name", FLAWS)
def test_a_planted_flaw_is_named_and_every_fix_clears_it(rng, run, name):
    code, rows, make = FLAWS[name]
    cases = [make(rng, rows) for _ in range(5)]
    named = [(made, result) for made in cases if code in warned(result := fitted(made))]
    assert len(named) >= 4
    made, result = named[0]
    for remedy in found(result, code).remedies:
        assert code not in warned(run(remedy.cell, made.frame)), remedy


@pytest.mark.parametrize(
    "options", [{"weights": "u"}, {"cov": "HC1"}, {"cluster": "t % 50"}, {"ar1": 0.2}, {"pinv": True}, {"cv": 0}]
)
@pytest.mark.parametrize("name", ["A square, 0.3·x²", "Five rows that mask each other"])
def test_fixes_keep_the_other_options(rng, run, name, options):
    code, rows, make = FLAWS[name]
    made, options = make(rng, 2 * rows), options | {"where": "u > 1.05", "level": 0.9}
    fix = found(fitted(made, **options), code).fix
    assert all(f"--{option}" in fix for option in options)
    assert "u > 1.05" in fix
    assert code not in warned(run(fix, made.frame))


@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ 0 + x + u + g", {}), ("y ~ scale(x) + u + g", {}), ("y ~ x + u + g", {"ridge": 50})]
)
def test_curvature_without_an_intercept_after_scaling_and_under_ridge(rng, run, formula, options):
    frame = case(rng, 500, mean=lambda f: 0.5 * f.x**2).frame
    finding = found(fit(frame, formula, **options), "curvature")
    assert "+ x^2" in finding.fix
    assert "curvature" not in warned(run(finding.fix, frame))


def test_shrinkage_is_not_taken_for_curvature(rng):
    assert not warned(fitted(case(rng, 500, x=rng.lognormal(0, 1, 500)), ridge=300))


def test_the_ames_sales(ames):
    result, theirs = fit(ames[["price", "area", "age", "quality"]], HOUSES), smf.ols(HOUSES, ames).fit()
    assert "3 rows moves `area` from 63.1 to 69.6" in found(result, "influence").title
    spread = found(result, "unequal-variance")
    assert "error of `area` is too small. With `--cov HC3`, it goes from 1.78 to 4.53" in spread.message
    assert "the fitted `price` is 273,000 or more" in spread.title
    bounds = theirs.get_prediction().summary_frame()
    inside = ames.price.between(bounds.obs_ci_lower, bounds.obs_ci_upper)[theirs.fittedvalues >= 273_000]
    assert f"cover only {percent(inside.mean())} of those rows" in spread.evidence


@pytest.mark.parametrize("options", [{}, {"weights": "1 / area"}, {"cov": "HC3"}, {"where": "age < 60"}, {"ridge": 0}])
def test_every_fix_for_the_ames_sales_clears_its_warning(ames, run, options):
    fixes = [(f.code, remedy.cell) for f in fit(ames, HOUSES, **options).findings for remedy in f.remedies]
    assert fixes
    assert [cell for code, cell in fixes if code in warned(run(cell, ames))] == []


def test_the_figures_of_a_fix_are_those_of_its_cell(rng, run):
    frame = case(rng, 400, mean=lambda f: f.x**2).frame
    result = fit(frame, "y ~ x + u + g")
    finding = found(result, "curvature")
    assert f"from {number(result.cv.rmse)} to {number(run(finding.fix, frame).cv.rmse)}" in finding.message


def test_one_fix_takes_in_several_bends(rng):
    fix = found(fitted(case(rng, 600, mean=lambda f: f.x**2 + 0.2 * (f.u - 5) ** 2)), "curvature").fix
    assert "x^2" in fix
    assert "u^2" in fix


def test_one_flaw_gives_one_warning(rng):
    far_out_on_a_curve = case(rng, 80, x=np.append(rng.normal(size=79), 4.5), mean=lambda f: f.x**2)
    assert warned(fitted(far_out_on_a_curve)) == {"curvature"}
    assert warned(fitted(shifted_rows(rng, 200, 5, 6, -7))) == {"influence"}
    assert warned(fitted(mistyped(rng, 60))) == {"influence"}
    curved_trend = case(rng, 300, formula="y ~ x + u + g + t", mean=lambda f: (f.t / 100) ** 2 * 2)
    assert warned(fitted(curved_trend, time="t")) == {"curvature"}


def test_a_long_tail_is_not_a_few_outliers(ames):
    assert warned(fit(ames[["price"]].sample(frac=1, random_state=0, ignore_index=True), "price ~ 1")) == {"non-normal"}


def test_a_wandering_error_is_not_taken_for_other_flaws(rng):
    cases = [case(rng, 300, formula="y ~ x + u + g + t", errors=ar1(0.9)) for _ in range(10)]
    assert sum(warned(fitted(made, time="t")) == {"autocorrelation"} for made in cases) >= 8


def test_an_outlier_in_a_level_of_two_rows_hides_no_other(rng):
    made = shifted_rows(rng, 200, 1, 8, -15)
    made.frame.loc[[10, 11], "g"] = "rare"
    made.frame.loc[10, "y"] += 14
    assert "influence" in warned(fitted(made))


def test_outliers_are_found_beyond_the_sample(rng):
    made = shifted_rows(rng, 60_000, 2, 30, 80)
    finding = found(fitted(made), "influence")
    without = smf.ols(made.formula, made.frame[2:]).fit()
    assert finding.fix.endswith("--where index not in [0, 1]")
    assert finding.title.endswith(f"to {number(without.params.x)}")


@pytest.mark.parametrize("index", [pd.date_range("2020-01-01", periods=100), [f"it's #{i}" for i in range(100)]])
def test_outliers_go_by_their_labels(rng, run, index):
    frame = shifted_rows(rng, 100, 1, 6, -10).frame.set_axis(index)
    finding = found(fit(frame, "y ~ x + u + g"), "influence")
    assert "00:00" not in finding.message
    assert run(finding.fix, frame).resid.index.equals(frame.index[1:])


def test_no_rows_are_left_out_by_labels_that_mean_others(rng):
    frame = shifted_rows(rng, 100, 1, 6, -10).frame
    for unclear in (frame.set_axis(frame.index // 2), frame.assign(index=frame.t[::-1].to_numpy())):
        assert found(fit(unclear, "y ~ x + u + g"), "influence").fix.endswith("g --resistant")


def test_spread_is_placed_by_date_and_mended_by_weights(rng, run):
    made = case(rng, 600, errors=lambda f, e: e * (1 + f.t / 100), day=pd.date_range("2020-01-01", periods=600))
    finding = found(fit(made.frame, "y ~ x + u + g + day"), "unequal-variance")
    assert finding.title.endswith("`day` is 2021-04-24 or later")
    assert "--weights" in finding.remedies[-1].cell
    assert "unequal-variance" not in codes(run(finding.remedies[-1].cell, made.frame))


def test_spread_is_placed_by_level(ames):
    assert found(
        fit(ames[["price", "central_air"]].sample(frac=1, random_state=0, ignore_index=True), "price ~ central_air"),
        "unequal-variance",
    ).title.endswith("`central_air` is `Y`")


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cov": "HAC"}, {"cluster": "t % 50"}])
def test_robust_errors_turn_unequal_spread_into_a_note(rng, options):
    made = case(rng, 500, errors=lambda f, e: e * (0.3 + f.x.abs()))
    assert found(fitted(made, **options), "unequal-variance").severity == "note"


def test_the_order_of_the_rows_is_not_called_time(rng):
    made = case(rng, 300, errors=ar1(0.7), day=rng.permutation(pd.date_range("2020-01-01", periods=300)))
    assert found(fitted(made), "autocorrelation").title == "Residuals follow one another from row to row"


def test_normal_intervals_are_set_against_the_residuals_in_their_units(rng):
    made = case(rng, 2000, errors=lambda *_: 1000 * rng.exponential(size=2000))
    result = fitted(made)
    finding = found(result, "non-normal")
    assert finding.title == "The residuals are skewed to the right"
    assert f"±{round(1.96 * result.sigma, -1):,.0f}," in finding.evidence


def test_overfitting_is_named_even_with_few_rows_to_spare(ames):
    assert "overfit" in warned(fit(ames.head(12), "price ~ poly(area, 8)"))


def test_a_relation_that_changes_over_time(rng):
    made = case(rng, 600, mean=lambda f: 10 * f.x + 6 * f.x * (f.t >= 500), x=rng.choice([-1.0, 1.0], 600))
    assert found(fitted(made, time="t"), "overfit").title == "The relation is not the same across time"


def test_healthy_data_needs_no_refit_and_flawed_data_few(rng, ames, monkeypatch):
    refits, refit = [], Training.refit
    monkeypatch.setattr(Training, "refit", lambda *args, **changes: refits.append(1) or refit(*args, **changes))
    assert not fitted(with_columns(rng, 30_000, 15)).findings
    assert not refits
    assert len(fit(ames, HOUSES).findings) == 4
    assert len(refits) <= 8


def test_skew_is_still_named_where_unequal_spread_harms_only_the_errors(rng):
    rare = (np.arange(2000) % 10 == 0) * 1.0
    made = case(rng, 2000, x=rare, errors=lambda f, _: (rng.exponential(size=2000) - 1) * (1 - 0.6 * f.x))
    assert warned(fitted(made)) == {"unequal-variance", "non-normal"}


def test_a_random_walk_along_sorted_dates_is_seldom_called_a_curve(rng):
    def walk():
        made = case(rng, 400, errors=ar1(0.97), x=rng.normal(size=400).cumsum(), day=pd.date_range("2020", periods=400))
        return warned(fitted(made))

    assert sum("curvature" in walk() for _ in range(12)) <= 2
