"""Simulated data, healthy or with one planted flaw. The errors have an SD of 1 unless a case says otherwise."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter


class Case(NamedTuple):
    frame: pd.DataFrame
    formula: str
    options: dict


def case(rng, n, *, formula="y ~ x + u + g", mean=None, errors=None, options=None, **columns):
    """`mean` adds to the true model, and `errors` turns standard normal draws into the errors."""
    usual = {"x": rng.normal(size=n), "u": rng.uniform(1, 10, n), "g": rng.choice(list("abc"), n), "t": np.arange(n)}
    frame, noise = pd.DataFrame(usual | columns), rng.normal(size=n)
    frame["y"] = 5 + frame.x + 0.4 * frame.u + (frame.g == "b") + (mean(frame) if mean else 0)
    frame["y"] += errors(frame, noise) if errors else noise
    return Case(frame, formula, options or {})


def ar1(rho):
    return lambda _, noise: lfilter([1], [1, -rho], noise) * np.sqrt(1 - rho**2)


def with_columns(rng, n, count, shared=0.0, **more):
    common = rng.normal(size=n)
    extra = {f"z{i}": rng.normal(size=n) + shared * common for i in range(count)}
    return case(rng, n, formula=" + ".join(["y ~ x + u + g", *extra]), **extra, **more)


def rare_levels(rng, n):
    shares = 0.5 ** np.arange(10)
    return case(rng, n, g=rng.choice(list("abcdefghij"), n, p=shares / shares.sum()))


def weighted(rng, n):
    return case(rng, n, errors=lambda f, e: e / np.sqrt(f.w), options={"weights": "w"}, w=rng.lognormal(0, 1, n))


def clustered(rng, n):
    firm = np.arange(n) % 40
    return case(rng, n, errors=lambda _, e: e + rng.normal(0, 0.7, 40)[firm], options={"cluster": "firm"}, firm=firm)


def shifted_rows(rng, n, how_many, x, by):
    made = case(rng, n)
    rows = made.frame.index[:how_many]
    made.frame.loc[rows, "y"] += by + x - made.frame.x[rows]
    made.frame.loc[rows, "x"] = x
    return made


def mistyped(rng, n):
    made = case(rng, n)
    made.frame.loc[(made.frame.u - 7).abs().idxmin(), "u"] *= 10
    return made


def with_gaps(rng, n):
    made = case(rng, n)
    made.frame.loc[rng.choice(n, n * 7 // 100, replace=False), "u"] = np.nan
    return made


def with_total(rng, n, blur):
    made = with_columns(rng, n, 3)
    made.frame["total"] = made.frame.z0 + made.frame.z1 + made.frame.z2 + blur * rng.normal(size=n)
    return made._replace(formula=made.formula + " + total")


def converted(rng, n):
    made = case(rng, n, u=rng.integers(500, 4000, n))
    return Case(made.frame.assign(m2=(made.frame.u * 0.09290304).round(1)), made.formula + " + m2", {})


def spread(by):
    return lambda rng, n: case(rng, n, errors=lambda frame, noise: noise * by(frame))


def bent(by):
    return lambda rng, n: case(rng, n, mean=by)


def dated(rng, n):
    return case(rng, n, errors=ar1(0.5), day=pd.date_range("2020-01-01", periods=n))


def among_idle_columns(rng, n):
    idle = {f"amount{i}": rng.lognormal(size=n) for i in range(20)}
    idle |= {f"code{i}": rng.integers(0, 2 + 4 * i, n) for i in range(15)}
    idle |= {f"label{i}": rng.integers(0, 3 + 9 * i, n).astype(str).astype(object) + "k" for i in range(4)}
    return case(rng, n, day=pd.date_range("2020-01-01", periods=n), **idle)


def in_schools(rng, n, schools=40):
    school = rng.integers(0, schools, n)
    x = rng.normal(size=schools)[school] + rng.normal(size=n)
    return case(rng, n, x=x, school=school, errors=lambda _, noise: noise + rng.normal(size=schools)[school])


def walks(rng, n):
    return case(rng, n, x=rng.normal(size=n).cumsum(), errors=lambda _, noise: noise.cumsum(), year=1800 + np.arange(n))


def reversed_by_size(rng, n):
    size = rng.normal(size=n)
    return case(rng, n, x=size + rng.normal(size=n), size=size, mean=lambda f: -4 * f["size"])


def copied(rng, n):
    made = case(rng, n // 2)
    return made._replace(frame=made.frame.loc[made.frame.index.repeat(rng.integers(1, 4, n // 2))])


def options(**chosen):
    return lambda rng, n: case(rng, n, options=chosen)


HEALTHY = {  # how to make it, and the fewest rows
    "Normal, uniform and a factor": (case, 15),
    "Log-normal predictors": (lambda rng, n: case(rng, n, x=rng.lognormal(0, 1.5, n), u=rng.lognormal(size=n)), 15),
    "Ten levels, each half as common as the last": (rare_levels, 40),
    "A 0/1 predictor, 5% ones": (lambda rng, n: case(rng, n, x=(np.arange(n) % 20 == 0) * 1.0), 15),
    "12 more predictors, correlated at 0.5": (lambda rng, n: with_columns(rng, n, 12, 1.0), 150),
    "A square and an interaction": (lambda rng, n: case(rng, n, formula="y ~ x * u + u^2 + g"), 40),
    "No intercept": (lambda rng, n: case(rng, n, formula="y ~ 0 + x + u", mean=lambda f: -5 - (f.g == "b")), 15),
    "Errors from t(10)": (lambda rng, n: case(rng, n, errors=lambda *_: rng.standard_t(10, n)), 15),
    "The right `--weights`": (weighted, 15),
    "`--cov HC3`": (options(cov="HC3"), 40),
    "`--cluster`, 40 clusters": (clustered, 150),
    "`--time`": (options(time="t"), 15),
    "`--ar1`, ρ = 0.7": (lambda rng, n: case(rng, n, errors=ar1(0.7), options={"time": "t", "ar1": "auto"}), 40),
    "40 idle columns": (among_idle_columns, 15),
    "`--ridge`": (options(ridge="auto"), 15),
}

FLAWS = {  # the finding, the rows, and how to make it
    "SD rises fourfold along a predictor": ("unequal-variance", 400, spread(lambda f: 0.5 + (f.u - 1) / 6)),
    "SD is exp(0.4·x)": ("unequal-variance", 300, spread(lambda f: np.exp(0.4 * f.x))),
    "SD is 2.5 times as large in one level": ("unequal-variance", 300, spread(lambda f: 1 + 1.5 * (f.g == "c"))),
    "SD grows to both ends": ("unequal-variance", 400, spread(lambda f: 0.6 + 0.6 * f.x.abs())),
    "SD is exp(0.8·x)": ("unequal-variance", 100, spread(lambda f: np.exp(0.8 * f.x))),
    "A square, 0.3·x²": ("curvature", 500, bent(lambda f: 0.3 * f.x**2)),
    "A square, x²": ("curvature", 60, bent(lambda f: f.x**2)),
    "A logarithm": ("curvature", 300, bent(lambda f: 3 * np.log(f.u))),
    "A kink": ("curvature", 300, bent(lambda f: 0.9 * np.maximum(f.u - 6, 0))),
    "An S-shape": ("curvature", 300, bent(lambda f: 2.5 * np.tanh(f.u - 5.5))),
    "A product of two predictors": ("curvature", 300, bent(lambda f: 0.2 * f.x * f.u)),
    "A slope that differs in one level": ("curvature", 300, bent(lambda f: 1.2 * f.x * (f.g == "c"))),
    "One row, 5 SD out and 8 σ off": ("influence", 100, lambda rng, n: shifted_rows(rng, n, 1, 5, -8)),
    "Five rows that mask each other": ("influence", 200, lambda rng, n: shifted_rows(rng, n, 5, 6, -7)),
    "Two rows, 10 SD out and 12 σ off": ("influence", 5000, lambda rng, n: shifted_rows(rng, n, 2, 10, 12)),
    "A misplaced decimal point": ("influence", 50, mistyped),
    "A total of three columns, VIF 20": ("collinearity", 200, lambda rng, n: with_total(rng, n, 0.4)),
    "An exact total": ("aliased", 50, lambda rng, n: with_total(rng, n, 0)),
    "Square feet and rounded square metres": ("near-alias", 100, converted),
    "AR(1), ρ = 0.35": ("autocorrelation", 300, lambda rng, n: case(rng, n, errors=ar1(0.35), options={"time": "t"})),
    "AR(1), ρ = 0.8": ("autocorrelation", 60, lambda rng, n: case(rng, n, errors=ar1(0.8), options={"time": "t"})),
    "AR(1), ρ = 0.5, along unused dates": ("autocorrelation", 200, dated),
    "40 schools": ("grouped-rows", 600, in_schools),
    "A column that drives both": ("reversal", 200, reversed_by_size),
    "Rows copied by a join": ("duplicate-rows", 200, copied),
    "Exponential errors": ("non-normal", 300, lambda rng, n: case(rng, n, errors=lambda *_: rng.exponential(size=n))),
    "Log-normal errors": ("non-normal", 100, lambda rng, n: case(rng, n, errors=lambda _, noise: np.exp(noise))),
    "36 useless predictors": ("overfit", 80, lambda rng, n: with_columns(rng, n, 36)),
    "7% of rows lack a value": ("missing-rows", 200, with_gaps),
    "A slope against `--expect`": ("unexpected-sign", 50, options(expect="u < 0")),
}
