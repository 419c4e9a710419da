"""A loaded model gives what the fit gave, for every kind of term, estimator and errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit, load
from tests.translation.cases import CASES, case, fit_case, make_frame, name_of

OWN_CASES = [
    case("y ~ pd.cut(pos, [0, 3, 6, np.inf]) + g.map({'a': 1, 'b': 2, 'c': 5}) + firm.str[:2] + x.astype(int)"),
    case("y ~ C(month.dt.year) + C(pos.round(0).astype('float32')) + C(wait > '10 days')"),
    case("y ~ x + g", cluster="firm", cov="CR2"),
    case("y ~ x + z", cluster="firm", cov="CR2", weights="w"),
    case("y ~ x + z | h", cluster="firm", cov="CR2"),
    case("y ~ x + z", cluster="firm + grade"),
    case("y ~ x + g", resistant=True),
    case("y ~ x + z + total + g", lasso=0.1),
    case("log(y + 20) ~ x + g + gappy + day", search=True),
    case("y ~ x", resistant=True, cluster="firm"),
    case("y ~ x + g", counts="grade"),
    case("y ~ x + z | firm"),
    case("y ~ x + nearly + g | firm + grade", weights="w"),
    case("y ~ x + is_b | grade + g^h + firm", cluster="firm"),
    case("y ~ 1 | month.dt.year + flag"),
    case("y ~ z | x ~ total + pos"),
    case("y ~ g | firm | x ~ total", cov="HC1"),
]


@pytest.fixture(scope="module")
def df():
    return make_frame()


def reloaded(model, folder):
    model.save(folder / "model.json")
    return load(folder / "model.json")


def outcome(call):
    try:
        return np.asarray(call(), float)
    except NormeqError as error:
        return error.message


def assert_alike(model, loaded, new):
    calls = {
        "table": lambda m: m.table,
        "cov": lambda m: m.cov_params() / np.outer(model.bse, model.bse) + 1,
        "statistics": lambda m: [m.nobs, m.df_resid, m.sigma, m.rsquared, m.rsquared_within, m.aic],
        "predict": lambda m: m.predict(new, unseen="nan"),
        "original": lambda m: m.predict_interval(new, original=True, unseen="nan"),
        "strict": lambda m: m.predict(new),
        "prediction": lambda m: m.predict_interval(new, unseen="nan"),
        "confidence": lambda m: m.predict_interval(new, "confidence", 0.8, unseen="nan"),
        "test": lambda m: m.test(", ".join(f"`{name}` = 0.1" for name in model.params.index[-2:])),
        "estimate": lambda m: m.estimate(" * ".join(f"`{name}`" for name in model.params.index[-2:])).iloc[:, 1:],
        "effects": lambda m: np.concatenate([[], *m.fixed_effects.values()]),
    }
    for name, call in calls.items():
        with np.errstate(all="ignore"):
            want, got = (outcome(lambda m=m, call=call: call(m)) for m in (model, loaded))
        if isinstance(want, str):
            assert got == want, name
        else:
            assert_allclose(got, want, rtol=1e-12, err_msg=name)
    assert list(loaded.params.index) == list(model.params.index)
    assert (loaded.formula, loaded.aliased) == (model.formula, model.aliased)


@pytest.mark.parametrize("case", [*CASES, *OWN_CASES], ids=name_of)
def test_it_gives_what_the_fit_gave(df, case, tmp_path):
    model = fit_case(df, *case)
    moved = df.assign(x=df.x * 2, pos=df.pos + 1, g=df.g.mask(df.t == 3, "new"), firm=df.firm.mask(df.t == 4, "new"))
    loaded = reloaded(model, tmp_path)
    assert_alike(model, loaded, pd.concat([df, moved]))
    assert "Coefficients" in repr(loaded) and "<table" in loaded._repr_html_()


@given(st.integers(0, 10**6), st.floats(-8, 8), st.floats(0, 9), st.sampled_from(["classical", "HC3"]))
def test_at_any_scale_and_offset(tmp_path_factory, seed, scale, offset, cov):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": (rng.normal(size=40) + 10**offset) * 10**scale, "y": rng.normal(size=40)})
    frame["g"] = rng.integers(0, 3, 40)
    model = fit(frame[:30], "y ~ x + x^2 + C(g)", cov=cov)
    assert_alike(model, reloaded(model, tmp_path_factory.mktemp("saved")), frame)


@pytest.mark.parametrize("formula", ["y ~ x + C(a)", "y ~ x | a + b", "y ~ x | a + half"])
def test_with_many_levels(formula, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 400, 4000), "b": rng.integers(0, 350, 4000), "x": rng.normal(size=4000)})
    frame["y"] = 10 + frame.x + rng.normal(size=4000)
    frame["half"] = frame.a % 2 * 10 + frame.b % 3  # two parts that no row links
    model = fit(frame, formula)
    assert_alike(model, reloaded(model, tmp_path), frame.assign(a=np.roll(frame.a, 1)))


def test_lags_come_from_the_new_rows_alone(tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"firm": np.repeat(list("abc"), 20), "x": rng.normal(size=60), "y": rng.normal(size=60)})
    frame["month"] = np.tile(pd.date_range("2020-01-01", periods=20, freq="MS"), 3)
    frame["g"] = rng.choice(["u", "v"], 60)
    model = fit(frame, "y ~ lag(y) + diff(x) + lag(g)", time="month", panel="firm")
    loaded = reloaded(model, tmp_path)
    assert_alike(model, loaded, frame)
    later = frame[frame.month >= "2021-01-01"]
    assert_allclose(loaded.predict(later), model.predict(later).mask(later.month == "2021-01-01"), rtol=1e-12)
    with pytest.raises(NormeqError, match="no column `y`"):
        loaded.predict(later.drop(columns="y"))


def test_it_outlives_its_parquet_file(ames, tmp_path):
    ames.to_parquet(tmp_path / "ames.parquet")
    model = fit(tmp_path / "ames.parquet", "price ~ area + neighborhood")
    (tmp_path / "ames.parquet").unlink()
    assert_alike(model, reloaded(model, tmp_path), ames)


def test_it_can_be_pickled_and_says_what_it_lacks(ames, tmp_path):
    model = fit(ames, "price ~ area")
    loaded = pickle.loads(pickle.dumps(reloaded(model, tmp_path)))
    assert_alike(model, loaded, ames)
    with pytest.raises(NormeqError, match="no rows of its own"):
        loaded.predict()
    with pytest.raises(AttributeError, match="A loaded model has no resid"):
        _ = loaded.resid
