"""The checks that look beyond the formula: groups, time, other columns and odd values."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

from normeq_magic import fit
from normeq_magic.wording import number
from tests.diagnostics.reading import codes, fitted, found, warned
from tests.diagnostics.simulated import among_idle_columns, ar1, case, copied, in_schools, reversed_by_size, walks

FORMULA = "y ~ x + u + g"


def shuffled(frame):
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def test_grouped_rows_are_clustered_as_statsmodels_does(rng, run):
    frame = shuffled(in_schools(rng, 1200, 60).frame)
    result = fit(frame, FORMULA)
    finding = found(result, "grouped-rows")
    theirs = smf.ols(FORMULA, frame).fit(cov_type="cluster", cov_kwds={"groups": frame.school})
    assert result.doubts == {"intervals"}
    assert finding.remedies[0].outcome.endswith(f"to {number(theirs.bse.x)}.")
    assert run(finding.remedies[1].cell, frame).formula.endswith("| school")
    assert not run(finding.fix, frame).doubts


@pytest.mark.parametrize(("levels", "absorbs"), [(30, True), (320, False)])
def test_groups_are_not_absorbed_beside_a_long_factor(rng, levels, absorbs):
    frame = in_schools(rng, 3200, 60).frame.assign(item=rng.permutation(3200) % levels)
    cells = [remedy.cell for remedy in found(fit(frame, "y ~ x + u + C(item)"), "grouped-rows").remedies]
    assert "--cluster school" in cells[0]
    assert any("| school" in cell for cell in cells) == absorbs


def test_few_groups_are_offered_cr2(rng):
    assert "--cov CR2" in found(fitted(in_schools(rng, 600, 15)), "grouped-rows").fix


@pytest.mark.parametrize("kind", ["index", "polars", "lazy", "dask", "parquet"])
def test_groups_are_found_on_every_source(rng, tmp_path, kind):
    frame = in_schools(rng, 1200, 60).frame
    frame.to_parquet(tmp_path / "all.parquet")
    sources = {
        "index": frame.set_index(["school", "t"]),
        "polars": pl.from_pandas(frame),
        "lazy": pl.from_pandas(frame).lazy(),
        "dask": dd.from_pandas(frame, 3),
        "parquet": tmp_path / "all.parquet",
    }
    assert found(fit(sources[kind], FORMULA), "grouped-rows").fix.endswith("--cluster school")


@pytest.mark.parametrize("arrange", [shuffled, lambda frame: frame.sort_values("school")])
def test_small_groups_show_in_a_sample(rng, arrange):
    assert "grouped-rows" in warned(fit(arrange(in_schools(rng, 150_000, 15_000).frame), FORMULA))


def test_ties_in_a_missing_measurement_are_no_groups(rng):
    size = rng.normal(40, 10, 1000).round()
    made = case(rng, 1000, x=size / 10 + rng.normal(size=1000), size=size, mean=lambda f: f["size"] / 5)
    assert "grouped-rows" not in codes(fitted(made))


def test_a_year_orders_shuffled_rows(rng, run):
    made = case(rng, 200, errors=ar1(0.7), year=np.arange(1800, 2000))
    frame = shuffled(made.frame.drop(columns="t"))
    finding = found(fit(frame, FORMULA), "autocorrelation")
    assert "--time year" in finding.fix
    assert not warned(run(finding.fix, frame))


def test_too_few_lags_do_not_cure_autocorrelation(rng):
    made = case(rng, 2000, x=ar1(0.9)(None, rng.normal(size=2000)), errors=ar1(0.9))
    assert "intervals" in fitted(made, cov="HAC", lags=2).doubts
    assert "intervals" not in fitted(made, cov="HAC", lags=60).doubts


@pytest.mark.parametrize("options", [{}, {"cov": "HAC"}])
def test_random_walks_are_never_vouched_for(rng, options):
    results = [fitted(walks(rng, 200), **options) for _ in range(10)]
    assert all("intervals" in result.doubts for result in results)
    assert sum("trending" in warned(result) for result in results) >= 5


def test_sorting_by_the_response_makes_no_series(rng):
    assert not warned(fit(case(rng, 500).frame.drop(columns="t").sort_values("y"), FORMULA))


def test_a_reversed_sign_is_that_of_the_longer_formula(rng):
    made = reversed_by_size(rng, 300)
    finding = found(fitted(made), "reversal")
    assert finding.fix.endswith("+ size")
    assert f"it is {number(smf.ols(FORMULA + ' + size', made.frame).fit().params.x)}." in finding.evidence


def test_parts_and_copies_of_the_response_reverse_nothing(rng):
    frame = case(rng, 300).frame
    part = frame.y + frame.x + rng.normal(0, 0.5, 300)
    assert "reversal" not in codes(fit(frame.assign(a=part, b=frame.y - part, copy=np.exp(frame.y / 9)), FORMULA))


def test_no_fix_undoes_the_fix_for_a_reversal(rng):
    made = reversed_by_size(rng, 300)
    made.frame.loc[:40, "size"] = np.nan
    assert found(fit(made.frame, FORMULA + " + size"), "missing-rows").fix is None


def test_a_block_of_outliers_is_unmasked(rng, run):
    frame = case(rng, 100, errors=lambda _, noise: noise / 3).frame.drop(columns="t")
    frame.loc[:19, "x"] = rng.normal(7, 0.3, 20)
    frame = frame.sample(frac=1, random_state=0)
    dropping, resisting = found(fit(frame, FORMULA), "influence").remedies
    clean = smf.ols(FORMULA, frame.drop(range(20))).fit()
    assert run(dropping.cell, frame).params.x == pytest.approx(clean.params.x, abs=0.05)
    assert run(resisting.cell, frame).params.x == pytest.approx(clean.params.x, abs=0.1)


def test_rows_are_not_left_out_a_second_time(rng):
    frame = case(rng, 100).frame
    frame.loc[5, ["x", "y"]] = [6.5, -4]
    remedies = found(fit(frame, FORMULA, where="index not in [0]"), "influence").remedies
    assert all(remedy.cell.count("index not in") == 1 for remedy in remedies)


def test_a_slope_that_rests_on_one_row(rng):
    made = case(rng, 30, x=np.append(np.full(29, 3.0), 20))
    assert found(fitted(made), "influence").title == "The slope of `x` rests on one row"


def test_a_totals_row_is_named_even_on_the_log_scale(rng):
    frame = case(rng, 40).frame[["u", "y"]]
    frame.loc["All"] = frame.sum()
    assert found(fit(frame, "log(y) ~ log(u)"), "influence").title == "Row `All` is a total of the other rows"


def test_one_treated_cluster_has_no_honest_interval(rng):
    firm = np.arange(800) % 40
    made = case(rng, 800, x=(firm == 0) * 1.0, firm=firm)
    for cov in ("classical", "CR2"):
        finding = found(fitted(made, cluster="firm", cov=cov), "few-clusters")
        assert "no honest interval" in finding.evidence
        assert finding.fix is None


def test_cr2_settles_a_dozen_clusters(rng, run):
    made = case(rng, 600, firm=np.arange(600) % 12)
    assert not run(found(fitted(made, cluster="firm"), "few-clusters").fix, made.frame).doubts


def test_copied_rows_are_fitted_once(rng, run):
    made = copied(rng, 200)
    result = fitted(made)
    assert warned(result) == {"duplicate-rows"}
    assert run(result.findings[0].fix, made.frame).nobs == len(made.frame.drop_duplicates())


def test_rows_that_agree_by_chance_are_no_copies(rng, ames):
    answers = pd.DataFrame(rng.integers(1, 6, (3000, 3)), columns=["y", "a", "b"])
    assert "duplicate-rows" not in codes(fit(answers, "y ~ a + b"))
    readings = pd.DataFrame(rng.multivariate_normal([0, 0], [[50, 45], [45, 50]], 80).round(), columns=["y", "a"])
    assert "duplicate-rows" not in codes(fit(readings, "y ~ a"))
    assert "duplicate-rows" not in codes(fit(ames[["price", "central_air"]], "price ~ central_air"))


@pytest.mark.parametrize(("column", "value"), [("u", -999), ("u", 99), ("y", 9999)])
def test_a_stand_in_is_named_alone(rng, run, column, value):
    frame = case(rng, 300).frame
    frame.loc[::25, column] = value
    result = fit(frame, FORMULA)
    assert warned(result) == {"sentinel"}
    assert run(result.findings[0].fix, frame).nobs == 288


@pytest.mark.parametrize("made", ["price / area", "0.012 * price + age % 7", "log(price)"])
def test_a_predictor_made_from_the_response(ames, made):
    assert "leak" in warned(fit(ames.eval(f"made = {made}"), "price ~ area + quality + made"))


def test_a_precise_law_is_no_leak(rng):
    assert not warned(fitted(case(rng, 300, errors=lambda _, noise: noise / 100)))


def test_a_few_rows_lost_from_one_level_are_a_warning(rng):
    frame = case(rng, 2000, g=np.where(np.arange(2000) < 150, "a", "b")).frame
    frame.loc[:59, "x"] = np.nan
    assert "40% of the rows where `g` is `a`" in found(fit(frame, FORMULA), "missing-rows").evidence


def test_a_rare_baseline_is_swapped_for_the_commonest(rng, run):
    frame = case(rng, 200, g=["a"] * 2 + ["b"] * 68 + ["c"] * 130).frame
    result = fit(frame, FORMULA)
    mended = run(found(result, "rare-levels").fix, frame)
    assert "base='c'" in mended.formula
    assert mended.rsquared == pytest.approx(result.rsquared)


def test_no_fix_drops_a_variable_for_its_fixed_effects(rng):
    firm = np.arange(600) % 40
    made = case(rng, 600, formula=FORMULA + " + C(firm)", x=firm + rng.normal(size=600), firm=firm)
    result = fitted(made, cluster="firm")
    assert not warned(result)
    assert result.cv.r2.min() > 0.9


def test_a_stored_square_is_no_collinearity(rng):
    frame = case(rng, 300).frame.eval("square = u * u")
    assert "collinearity" not in codes(fit(frame, FORMULA + " + square"))


def test_notes_on_what_the_numbers_mean(rng):
    effects = rng.normal(0, 3, 13)
    frame = case(rng, 600, month=rng.integers(1, 13, 600), key=rng.integers(3 * 10**8, 4 * 10**8, 600)).frame
    seasonal = frame.assign(y=frame.y + effects[frame.month])
    assert found(fit(seasonal, FORMULA + " + month"), "better-as-factor").fix.endswith("C(month)")
    assert "identifier" in codes(fit(frame, FORMULA + " + key"))
    assert "capped-response" in codes(fit(frame.assign(y=frame.y.clip(upper=10)), FORMULA))
    assert "counts" in codes(fit(frame.assign(y=frame.y.round()), FORMULA, weights="month"))
    assert found(fit(frame, "y ~ x + g"), "unused-column").fix.endswith("+ u")


def test_predictions_are_not_vouched_for_where_the_mean_does_better(rng):
    result = fit(pd.DataFrame(rng.normal(size=(40, 5)), columns=list("yabcd")), "y ~ .")
    assert result.cv.rmse > result.cv.baseline_rmse
    assert "predictions" in result.doubts


def test_a_prediction_beyond_every_fitted_value_is_extrapolated(rng):
    frame = case(rng, 200).frame
    frame.loc[0, ["x", "u", "y"]] = [10, -20, 7]
    frame.loc[1, ["x", "u", "y"]] = [-10, 30, 7]
    new = pd.DataFrame({"x": [0, 3.9], "u": [5, 10.5], "g": "b"})
    assert fit(frame, FORMULA).predict_interval(new).extrapolated.tolist() == [False, True]


def test_idle_columns_raise_no_more_alarms(rng):
    results = [fitted(among_idle_columns(rng, rows)) for rows in (30, 200, 1500) for _ in range(15)]
    assert sum(bool(warned(result)) for result in results) <= 2


def test_other_columns_stay_out_of_a_pickle(rng):
    result = fitted(case(rng, 100, diagnosis="private words"))
    repr(result)
    assert b"private words" not in pickle.dumps(result)


def series(rng, rows=240):
    return case(rng, rows, x=ar1(0.9)(None, rng.normal(size=rows)), errors=ar1(0.8)).frame.drop(columns="t")


@pytest.mark.parametrize("options", [{}, {"time": "when"}])
def test_one_tied_time_hides_no_autocorrelation(rng, options):
    frame = series(rng).assign(when=np.r_[1780, 1780:2019])
    assert "intervals" in fit(shuffled(frame), FORMULA, **options).doubts


@pytest.mark.parametrize("written", ["%m/%d/%Y", "%d/%m/%Y", "%YQ%q"])
def test_dates_as_text_order_shuffled_rows(rng, written):
    periods = pd.period_range("1950", periods=240, freq="Q").asfreq("D", "start")
    assert "intervals" in fit(shuffled(series(rng).assign(when=periods.strftime(written))), FORMULA).doubts


@pytest.mark.parametrize("options", [{}, {"time": "year"}])
def test_a_panel_of_three_units(rng, options):
    frame = series(rng).assign(unit=np.repeat(list("pqr"), 80), year=np.tile(range(1940, 2020), 3))
    finding = found(fit(shuffled(frame), FORMULA, **options), "autocorrelation")
    assert "along `year` within `unit`" in finding.evidence


def test_groups_that_are_uneven_unnamed_or_partly_missing(rng):
    frame = in_schools(rng, 1500).frame
    uneven = frame[rng.random(1500) < 1 / (1 + frame.school) ** 0.8]
    unnamed = frame.set_index(["school", "t"]).rename_axis([None, None])
    for table in (uneven, unnamed, frame.assign(school=frame.school.mask(frame.t % 8 == 0))):
        assert "grouped-rows" in warned(fit(table, FORMULA))


@pytest.mark.parametrize("options", [{}, {"where": "x > -1"}])
def test_a_totals_row_beside_rows_left_out_is_no_leak(rng, options):
    frame = case(rng, 60, x=rng.normal(1, 1, 60)).frame[["x", "u", "y"]]
    frame.loc["Total"] = frame.sum()
    frame.loc[3, "u"] = np.nan
    result = fit(frame, "y ~ x + u", **options)
    assert "leak" not in codes(result)
    assert "`Total`" in found(result, "influence").message


def test_levels_are_counted_in_rows_under_weights(rng):
    frame = case(rng, 200, g=["a"] * 2 + ["b", "c"] * 99).frame
    assert found(fit(frame, "y ~ g + x + u", weights="u"), "rare-levels").title.endswith("`a`, has only 2 rows")


def test_a_pile_that_lies_on_the_line_is_no_stand_in(rng):
    assert not any(warned(fitted(case(rng, 300, x=rng.choice([0, 1, 2, 3, 9], 300)))) for _ in range(10))


def test_the_seams_of_a_sample_are_no_heavy_tails(rng):
    assert "non-normal" not in codes(fitted(case(rng, 150_000, errors=ar1(0.99)), ar1=True))


def test_an_unused_column_that_cannot_be_read_is_passed_over(rng):
    frame = pl.from_pandas(case(rng, 100).frame).with_columns(clock=pl.int_range(100).cast(pl.Time))
    assert not fit(frame, FORMULA).doubts
