import pickle
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, compare, fit
from normeq_magic.search import sample
from normeq_magic.search.choice import Choice
from tests.notebook.shell import loaded_shell


def noise(rows, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    return pd.DataFrame(values, columns=[*(f"x{n}" for n in range(columns)), "y"])


def raw_table(rows=900, seed=0):
    """Gaps, rare levels, dates as text, skew, codes, awkward names, identifiers and free text."""
    random = np.random.default_rng(seed)
    size = random.lognormal(3, 0.8, rows)
    age = random.uniform(0, 60, rows)
    town = random.zipf(1.7, rows) % 40
    kind = random.choice(["flat", "house"], rows)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    logged = 0.7 * np.log(size) + np.sin(age / 12) / 2 + np.cos(2.0 * town) / 3 + 0.4 * (days.day_of_week == 5)
    frame = pd.DataFrame({"floor area": size, "age": age, "town": [f"t{n}" for n in town], "kind": kind})
    frame = frame.mask(random.random(frame.shape) < [0.02, 0.05, 0.03, 0])
    return frame.assign(
        sold=days.strftime("%Y-%m-%d"),
        sale_id=random.permutation(rows),
        remark=[f"remark {n}" for n in range(rows)],
        same=1,
        price=np.exp(logged + 0.01 * age * (kind == "flat") + random.normal(0, 0.2, rows)),
    )


def found_for(frame, formula="y ~ .", **options):
    return fit(frame, formula, search=True, **options)


@pytest.fixture(scope="module")
def searched():
    return found_for(raw_table().assign(cents=lambda frame: (100 * frame.price).round()), "price ~ .")


def test_a_raw_table_gives_its_model_and_says_what_was_left_out(searched):
    assert searched.formula.startswith("log(price) ~") and searched.nobs == 900
    assert set(searched.importance.index) == {"floor area", "age", "town", "kind", "sold"}
    assert searched.cv.rmse < 0.29 and "intervals" in searched.doubts
    report = " ".join(repr(searched).replace("`", "").split())
    for said in [
        "sale_id (labels the rows)",
        "remark (holds labels",
        "same (does not",
        "cents (is a copy",
        "price ~ .",
    ]:
        assert said in report
    assert re.search(r"floor area \S+ \S+ ▁\S{6}█ spans 2", report) and "depends on kind" in report


def test_the_cell_in_the_report_is_the_same_fit_and_no_fix_searches_again(searched):
    lines = repr(searched).split("The cell for this fit")[1].split("\n\n")[0].splitlines()[2:]
    cell = "\n".join(line.strip() for line in lines if line.startswith("    "))
    with loaded_shell(**{cell.split()[1]: raw_table()}) as shell:
        pasted = shell.run_cell(cell).result
    pd.testing.assert_series_equal(pasted.params, searched.params)
    assert "--search" not in repr(searched)


def test_new_gaps_levels_and_wild_values_get_sane_predictions(searched):
    new = raw_table(6, seed=1)
    new.loc[0, ["floor area", "age", "town", "kind", "sold"]] = None
    new.loc[1, ["town", "kind"]] = "unheard of"
    new.loc[2, "age"] = 1e9
    new.loc[3, "floor area"] = -5
    found = searched.predict_interval(new, original=True)
    assert found.predicted.between(0, raw_table().price.max()).all() and found.extrapolated[2]


@pytest.mark.parametrize("seed", range(6))
def test_the_searchs_columns_span_what_its_formula_makes(seed):
    frame = raw_table(500, seed).assign(w=np.random.default_rng(seed).uniform(0.5, 2, 500))
    m = found_for(frame, "price ~ . - w", weights="w" if seed % 2 else None)
    rows, _ = m._analysis._pending
    choice = Choice(rows.problem, np.arange(500), np.arange(0))
    own = choice.pool.predictions(choice.stepwise.columns(), choice.scale.of(choice.response))
    assert_allclose(own, m.fittedvalues, rtol=1e-5)


def test_cv_is_a_whole_search_without_each_fold():
    frame = noise(300, 6).assign(y=lambda frame: frame.y + frame.x0 + 0.15 * frame.x1 + 0.1 * frame.x2)
    m = found_for(frame)
    folds = m.cv.folds
    fits = {fold: found_for(frame[folds != fold]) for fold in folds.unique()}
    errors = pd.concat(frame.y[folds == fold] - each.predict(frame[folds == fold]) for fold, each in fits.items())
    assert len({each.formula for each in fits.values()}) > 1
    assert_allclose(m.cv.rmse, np.sqrt((errors**2).mean()), rtol=1e-3)
    assert found_for(frame, cv=0).cv is None


def test_lines_stay_plain_and_a_product_is_found_without_main_effects():
    frames = [noise(1500, 12, seed) for seed in range(8)]
    formulas = [found_for(frame.assign(y=frame.y + frame.x1 - frame.x5)).formula for frame in frames]
    assert formulas.count("y ~ fill(x1) + fill(x5)") >= 5
    frame = frames[1]
    m = found_for(frame.assign(y=frame.y + frame.x2 * frame.x7 + np.cos(2 * frame.x9)))
    assert set(m.importance.index) == {"x2", "x7", "x9"} and m.cv.rmse < 1.06


def test_noise_gives_no_terms_even_among_many_columns():
    assert sum(found_for(noise(80, 40, seed)).formula == "y ~ 1" for seed in range(10)) >= 8
    frame = noise(200, 600)
    assert list(found_for(frame.assign(y=frame.y + frame.x512)).importance.index) == ["x512"]


def test_there_are_never_over_forty_terms():
    frame = noise(2000, 60)
    m = found_for(frame.assign(y=frame.sum(axis=1)), keep="x0 + x1")
    assert len(m.anova()) == 41


def test_a_balanced_panel_keeps_its_many_levels():
    units = np.arange(150).repeat(12)
    frame = noise(len(units), 2).assign(unit=[f"u{n}" for n in units], y=lambda frame: frame.y + 3 * np.cos(units))
    assert found_for(frame).cv.rmse < 1.15


def test_typing_errors_do_not_hide_a_line():
    frame = noise(600, 4).assign(y=lambda frame: frame.y + 2 * frame.x0)
    frame.loc[:2, "x0"] = [9999, -480, 1200]
    clean = noise(2000, 4, seed=1).assign(y=lambda frame: frame.y + 2 * frame.x0)
    assert found_for(frame).score(clean).rmse < 1.08


def test_a_precise_law_is_no_copy_and_an_exact_one_needs_no_more_terms():
    frame = noise(200, 3)
    assert list(found_for(frame.assign(y=frame.y + 50 * frame.x0)).importance.index) == ["x0"]
    assert found_for(frame.assign(y=frame.x0 + frame.x1)).formula == "y ~ fill(x0) + fill(x1)"


def test_kept_terms_stay_as_typed_and_lose_no_rows():
    frame = noise(300, 5).assign(y=lambda frame: frame.y + frame.x0)
    frame.loc[:9, "x4"] = np.nan
    m = found_for(frame, keep="x2 * x3 + x4")
    assert m.formula == "y ~ x2 + x3 + fill(x4) + x2:x3 + fill(x0)" and m.nobs == 300


def test_where_and_weights_choose_the_rows_that_count():
    frame = noise(600, 4, seed=2)
    first = frame.index < 300
    frame = frame.assign(y=frame.y + np.where(first, frame.x0, frame.x1), first=first)
    assert found_for(frame, "y ~ . - first", where="first").formula == "y ~ fill(x0)"
    noisy = frame.assign(y=frame.y * np.where(first, 1, 100), w=np.where(first, 1, 1e-8))
    assert found_for(noisy, "y ~ x0 + x1 + x2", weights="w").formula == "y ~ fill(x0)"


def test_clusters_stay_whole_and_their_traits_are_not_taken_for_effects():
    sizes = []
    for seed in range(6):
        frame = noise(40, 8, seed).loc[np.arange(40).repeat(25)].rename_axis("firm").reset_index()
        frame["y"] += noise(1000, 0, seed + 10).y
        m = found_for(frame, cluster="firm")
        sizes.append(len(m.params) - 1)
    assert sum(sizes) <= 4 and (m.cv.folds.groupby(frame.firm).nunique() == 1).all()


def test_time_gives_forward_folds_and_a_straight_trend():
    frame = (
        noise(400, 3).assign(t=np.arange(400), y=lambda frame: frame.y + frame.t / 50).sample(frac=1, random_state=0)
    )
    m = found_for(frame, time="t")
    assert m.formula == "y ~ fill(t)" and m.cv.folds.sort_index().is_monotonic_increasing


def test_every_source_gives_the_same_formula_from_the_same_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_ROWS", (700, 700))
    frame = raw_table(2000)
    frame.to_parquet(tmp_path / "sales.parquet", row_group_size=300)
    want = found_for(frame, "price ~ .", where='kind == "flat" or age > 5')
    assert "a sample of 700 rows" in " ".join(repr(want).split()) and want.nobs > 1800
    for source in (tmp_path / "sales.parquet", dd.from_pandas(frame, 4)):
        m = found_for(source, "price ~ .", where='kind == "flat" or age > 5')
        assert m.formula == want.formula
        assert_allclose([*m.params, m.cv.rmse], [*want.params, want.cv.rmse], rtol=1e-6)


def test_a_pickle_keeps_the_report_and_leaves_the_other_columns(searched):
    stored = pickle.dumps(searched)
    assert repr(pickle.loads(stored)) == repr(searched) and b"remark 17" not in stored


def test_a_response_alone_is_a_search_and_a_refused_dot_offers_one():
    frame = raw_table(200).assign(blank=np.nan)
    with loaded_shell(df=frame) as shell:
        assert shell.run_cell("%%normeq df price").result.formula == found_for(frame, "price ~ .").formula
        assert shell.run_cell("%normeq df sqrt(price) --cv 0").result.formula.startswith("sqrt(price) ~")
    for refused in (frame, frame.drop(columns="blank")):
        with pytest.raises(NormeqError, match=r"price ~ \. --search"):
            fit(refused, "price ~ .")


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ 0 + x0", {}, "intercept"),
        ("y ~ x0 | t", {}, "absorbed"),
        ("y ~ x0 | x1 ~ x2", {}, "instruments"),
        ("y ~ lag(x0)", {"time": "t"}, "as a column"),
        ("y ~ x0", {"counts": "t"}, "--counts"),
        ("y ~ x0", {"where": "t < 5"}, "needs 10 rows"),
    ],
)
def test_what_it_cannot_do_is_refused(formula, options, reason):
    with pytest.raises(NormeqError, match=reason):
        found_for(noise(50, 3).assign(t=range(50)), formula, **options)


def test_too_many_columns_or_models_are_refused():
    with pytest.raises(NormeqError, match="limit of 2,000"):
        found_for(noise(20, 2001))
    with pytest.raises(NormeqError, match="one model"):
        compare(noise(20, 2), ["y ~ x0", "y ~ x1"], search=True)


@pytest.mark.parametrize("seed", range(25))
def test_small_awkward_tables_give_a_report_and_finite_predictions(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(12, 70)
    makers = [
        lambda: random.normal(1e6 * random.integers(2), 10.0 ** random.integers(-6, 6), rows),
        lambda: random.poisson(random.choice([0.05, 1, 5]), rows),
        lambda: random.lognormal(0, 3, rows) * (random.random(rows) < 0.6),
        lambda: random.choice(list("abcdefg")[: random.integers(1, 7)], rows),
        lambda: random.random(rows) < 0.3,
        lambda: pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(random.integers(0, 9999, rows), "h"),
    ]
    frame = pd.DataFrame({f"x{n}": makers[random.integers(6)]() for n in range(random.integers(1, 7))})
    y = makers[random.integers(3)]() + 3 * frame.x0.rank(pct=True) ** 2 * random.integers(2)
    frame = frame.mask(random.random(frame.shape) < random.choice([0, 0.1, 0.9], frame.shape[1])).assign(y=y)
    m = found_for(frame[2:])
    assert m.nobs == rows - 2 and repr(m)
    assert np.isfinite(m.predict(frame, original=True)).all() and np.isfinite(m.cv.rmse)
