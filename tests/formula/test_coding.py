"""Term order, coding and learnt transforms, against formulaic and R."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st

from normeq_magic import fit

needs_r = pytest.mark.skipif(shutil.which("Rscript") is None, reason="R is not installed")
FACTORS = ["x", "z", "a", "b", "C(k)", "log(x)"]


def run_r(script, frame, folder):
    frame.to_csv(folder / "d.csv", index=False, float_format="%.17g")
    (folder / "s.R").write_text(f"library(splines); C <- factor; d <- read.csv('d.csv')\n{script}")
    done = subprocess.run(["Rscript", "s.R"], cwd=folder, capture_output=True, text=True, check=True)
    return pd.read_csv(io.StringIO(done.stdout), sep="\t", header=None)


def random_terms(random, depth):
    if depth == 0 or random.random() < 0.2:
        return str(random.choice(FACTORS))
    left, right = random_terms(random, depth - 1), random_terms(random, depth - 1)
    sign = random.choice(["+", "+", "*", ":", "/", "-", "^"])
    if sign == "^":
        return "({} + {} + {})^2".format(*random.choice(FACTORS, 3, replace=False))
    return f"({left} + {right} - {random.choice(FACTORS)}:z:b)" if sign == "-" else f"({left} {sign} {right})"


@needs_r
def test_names_order_and_estimates_are_those_of_r(make_frame, tmp_path):
    df, random = make_frame(400), np.random.default_rng(1)
    rights = [random_terms(random, 2) + random.choice(["", "", " - 1", " + 0"]) for _ in range(150)]
    rights += ["a:b", "0 + a:b", "x:a + a", "b:a + a:x", "0 + x:a + b", "a/b/x", "(a + b)/x", "a*b*x - a:b", "x - (1)"]
    rights += [
        "x - (z - 1)",
        "1 + x - 1",
        "x - 0",
        "(x + z + a + b)^3",
        "(x:z + a + b)^2",
        "z + x - z + z",
        "a:x + b:x",
    ]
    script = "\n".join(
        f"b <- na.omit(coef(lm(y ~ {right}, d))); cat(sprintf('{n}\\t%s\\t%.17g\\n', names(b), b), sep='')"
        for n, right in enumerate(rights)
    )
    for number, expected in run_r(script, df, tmp_path).groupby(0):
        params = fit(df, f"y ~ {rights[number]}").params
        names = params.index.str.replace(r"\[(?:T\.)?(\w)\]", r"\1", regex=True)
        assert names.tolist() == expected[1].replace("(Intercept)", "Intercept").tolist(), rights[number]
        np.testing.assert_allclose(params, expected[2], rtol=1e-6, atol=1e-9, err_msg=rights[number])


@needs_r
def test_learnt_transforms_estimate_and_predict_as_in_r(df, tmp_path):
    same = ["poly(x, 1)", "poly(x, 5)", "poly(x, 3, raw=TRUE)", "poly(log(x), 2)*a", "scale(x)*scale(z)", "bs(x)"]
    same += ["bs(x, df=7)", "bs(x, df=4, degree=1)", "bs(x, df=5, degree=2):b", "poly(k, 2)", "poly(x, 2):poly(z, 2)"]
    pairs = [(text, text) for text in same]
    pairs += [("center(x)", "scale(x, scale=FALSE)"), ("bs(x, knots=[5, 3])", "bs(x, knots=c(3, 5))")]
    new = pd.DataFrame({"x": [0.5, 4, 11], "z": [0, 1, -4], "k": [1, 2, 5], "a": "q", "b": "v"})
    script = "new <- data.frame(x=c(0.5, 4, 11), z=c(0, 1, -4), k=c(1, 2, 5), a='q', b='v')\n" + "\n".join(
        f"m <- lm(y ~ {in_r}, d); cat(sprintf('{n}\\t%.17g\\n', c(coef(m), predict(m, new))), sep='')"
        for n, (_, in_r) in enumerate(pairs)
    )
    for number, expected in run_r(script, df, tmp_path).groupby(0):
        m = fit(df, f"y ~ {pairs[number][0]}")
        np.testing.assert_allclose([*m.params, *m.predict(new)], expected[1], rtol=1e-7, err_msg=pairs[number][0])


def least_squares(formula, df):
    y, x = model_matrix(formula, df)
    return x, np.linalg.lstsq(x.to_numpy(), y.to_numpy()[:, 0], rcond=None)[0]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3, unique=True), min_size=1, max_size=3))
def test_crossed_terms_have_the_columns_of_formulaic(make_frame, groups):
    df, formula = make_frame(400), "y ~ " + " + ".join("*".join(group) for group in groups)
    x, expected = least_squares(formula, df)
    found = {frozenset(name.split(":")): value for name, value in fit(df, formula).params.items()}
    assert found == pytest.approx(
        {frozenset(name.split(":")): value for name, value in zip(x.columns, expected, strict=True)}, rel=1e-6, abs=1e-8
    )


@pytest.mark.parametrize("right", ["a:b", "0 + a:b", "a/x", "a/b", "x:a + b", "0 + x + a", "a*b - a", "a:b:x"])
def test_models_without_their_margins_span_the_space_of_formulaic(df, right):
    x, coefficients = least_squares(f"y ~ {right}", df)
    np.testing.assert_allclose(fit(df, f"y ~ {right}").fittedvalues, x.to_numpy() @ coefficients, rtol=1e-9)


def test_state_is_learnt_from_the_rows_fitted_alone(df):
    formula = "y ~ poly(x, 2) + scale(z) + center(k) + bs(gappy, df=4)"
    used = df[(df.x > 2) & df.gappy.notna()]
    pd.testing.assert_series_equal(fit(df, formula, where="x > 2").params, fit(used, formula).params, rtol=1e-6)


def test_base_comes_first(df):
    means = df.groupby("a").y.mean()
    assert fit(df, 'y ~ C(a, base="q")').params.tolist() == pytest.approx(
        [means.q, means.p - means.q, means.r - means.q]
    )
