"""The cases of the speed benchmark. Each names the speed-up that it aims for over its fastest peer."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from . import peers
from .workloads import Work, case, formula_of, numbers, predictors

SIZES = {"2,000": 2_000, "1,000,000": 1_000_000}
_SCRATCH = tempfile.TemporaryDirectory()


def small_and_large(name):
    def register(build):
        for label, rows in SIZES.items():
            case(f"{name}, {label} × 10", rows=rows)(build)
        return build

    return register


@case("fit, 100,000 × 200", 2.5, rows=100_000, columns=200)
@case("fit, 5,000,000 × 10", 4, rows=5_000_000, columns=10)
@case("fit, 1,000,000 × 20", 4, rows=1_000_000, columns=20)
def plain(rows, columns):
    frame = numbers(rows, columns)
    return Work(frame, formula_of(frame), {"polars-ds": peers.polars_ds(frame)})


@case("fit, 1,000,000 × 20, against statsmodels", 30, rows=1_000_000, columns=20)
@case("fit, 3,000 × 6", 5, rows=3_000, columns=6)
def against_statsmodels(rows, columns):
    frame = numbers(rows, columns)
    return Work(frame, formula_of(frame), {"statsmodels": peers.statsmodels_formula(frame, formula_of(frame))})


@case("factors of 200 and 20 levels, 1,000,000 × 5", 5)
def factors():
    frame, rng = numbers(1_000_000, 5), np.random.default_rng(1)
    shop, region = rng.integers(200, size=len(frame)), rng.integers(20, size=len(frame))
    frame["y"] += np.sin(shop) + region / 10
    frame["shop"] = pd.Categorical.from_codes(shop, [f"s{n}" for n in range(200)])
    frame["region"] = pd.Series([f"region {n}" for n in range(20)]).take(region).array
    absorbed = peers.fixest(frame, formula_of(frame) + " | shop + region", vcov="iid")
    return Work(frame, formula_of(frame, "shop + region + "), {"pyfixest": absorbed})


@case("automatic ridge, 2,000 × 20", rows=2_000)
@case("automatic ridge, 1,000,000 × 20", 50, rows=1_000_000)
def ridge(rows):
    frame = numbers(rows, 20)

    def peer():
        model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 5, 50)))
        return model.fit(frame[predictors(frame)], frame["y"]).predict(frame[predictors(frame)][:1])

    def first(fit):
        return frame[predictors(frame)].iloc[0] @ fit.params.iloc[1:] + fit.params.iloc[0]

    return Work(frame, formula_of(frame), {"RidgeCV": peer}, {"ridge": "auto"}, first, tolerance=0.01)


@case("precise route, 1,000,000 × 10")
def precise():
    frame = numbers(1_000_000, 10)
    frame["x1"] = frame["x0"] + 1e-7 * frame["x1"]
    peer = peers.statsmodels_formula(frame, formula_of(frame))
    return Work(frame, formula_of(frame), {"statsmodels": peer}, tolerance=1e-4)


@case("whole report, 100,000 × 20", 30, rows=100_000, columns=20)
@case("whole report, 2,137 × 5", 2, rows=2_137, columns=5)
def report(rows, columns):
    frame = numbers(rows, columns)
    return Work(frame, formula_of(frame), {"workflow": lambda: peers.workflow(frame, formula_of(frame))}, report=True)


@case("whole report, 1,000,000 × 20, 30 unused columns", 5, unused=10)
@case("whole report, 1,000,000 × 20", 3, unused=0)
def large_report(unused):
    frame = numbers(1_000_000, 20)
    formula = formula_of(frame)
    rng = np.random.default_rng(4)
    for kind in range(unused):
        codes = rng.integers(0, 3 ** (kind + 1), len(frame))
        frame[f"amount{kind}"] = rng.lognormal(size=len(frame))
        frame[f"code{kind}"] = codes
        frame[f"label{kind}"] = "k" + pd.Series(rng.permutation(codes)).astype(str)
    bare = peers.statsmodels_formula(frame, formula)
    return Work(frame, formula, {"statsmodels' bare fit": bare}, report=True)


@case("whole report with warnings, Ames")
def flawed_report():
    frame = pd.read_csv(Path(__file__).parents[2] / "examples" / "ames.csv").rename(columns={"price": "y"})
    formula = "y ~ area + age + frontage + quality"
    complete = frame.dropna(subset="frontage")
    return Work(frame, formula, {"workflow": lambda: peers.workflow(complete, formula)}, report=True)


def with_usual_peers(frame, options=None, polars=None, fixest=None, statsmodels=None):
    formula = formula_of(frame)
    found = {
        "polars-ds": peers.polars_ds(frame, **(polars or {})),
        "pyfixest": peers.fixest(frame, formula, **(fixest or {"vcov": "iid"})),
        "statsmodels": statsmodels or peers.statsmodels_formula(frame, formula),
    }
    return Work(frame, formula, found, options or {})


@small_and_large("weights")
def weights(rows):
    frame = numbers(rows, 10).assign(w=np.random.default_rng(2).uniform(0.5, 2, rows))
    weighted = peers.statsmodels_arrays(frame, sm.WLS, [frame["w"]])
    work = with_usual_peers(frame, {"weights": "w"}, None, {"weights": "w", "vcov": "iid"}, weighted)
    del work.peers["polars-ds"]  # its weighted report fails on Polars 2
    return work


@small_and_large("HC3")
def hc3(rows):
    frame = numbers(rows, 10)
    robust = peers.statsmodels_arrays(frame, cov_type="HC3")
    work = with_usual_peers(frame, {"cov": "HC3"}, {"std_err": "hc3"}, {"vcov": "HC3"}, robust)
    work.tolerance = 10 / rows  # pyfixest adds a small-sample factor
    if rows > 20_000:
        del work.peers["polars-ds"]  # it builds a matrix of rows × rows
    return work


@small_and_large("clusters of 20 rows")
def clusters(rows):
    frame = numbers(rows, 10).assign(g=np.random.default_rng(3).integers(rows // 20, size=rows))
    found = {
        "pyfixest": peers.fixest(frame, formula_of(frame), vcov={"CRV1": "g"}),
        "statsmodels": peers.statsmodels_arrays(frame, cov_type="cluster", cov_kwds={"groups": frame["g"]}),
    }
    return Work(frame, formula_of(frame), found, {"cluster": "g"})


@small_and_large("HAC, 8 lags")
def newey_west(rows):
    frame = numbers(rows, 10)
    peer = peers.statsmodels_arrays(frame, cov_type="HAC", cov_kwds={"maxlags": 8})
    return Work(frame, formula_of(frame), {"statsmodels": peer}, {"cov": "HAC", "lags": 8})


@small_and_large("AR(1), ρ estimated")
def autoregressive(rows):
    frame = numbers(rows, 10)
    frame["y"] += np.convolve(np.random.default_rng(4).normal(size=rows), 0.7 ** np.arange(40))[:rows]

    def peer():  # it drops the first row, so the answers only nearly agree
        return peers.last(sm.GLSAR(frame["y"], sm.add_constant(frame[predictors(frame)])).iterative_fit())

    return Work(frame, formula_of(frame), {"statsmodels": peer}, {"ar1": "auto"}, tolerance=0.05)


@small_and_large("interactions")
def interactions(rows):
    frame = numbers(rows, 10).assign(g=pd.Categorical(np.random.default_rng(5).choice(list("abcde"), rows)))
    formula = formula_of(frame, "g + ") + " + g:x0 + x1:x2"

    def peer():
        result = smf.ols(formula, frame).fit()
        return np.r_[result.params["x1:x2"], result.bse["x1:x2"]]

    return Work(frame, formula, {"statsmodels": peer, "pyfixest": peers.fixest(frame, formula, vcov="iid")})


@small_and_large("splines")
def splines(rows):
    frame = numbers(rows, 10).rename(columns={"x0": "s"})
    formula = formula_of(frame, "bs(s, df=6) + ")
    found = {
        "statsmodels": peers.statsmodels_formula(frame, formula),
        "pyfixest": peers.fixest(frame, formula, vcov="iid"),
    }
    return Work(frame, formula, found)


@small_and_large("missing values")
def missing(rows):
    frame = numbers(rows, 10)
    return with_usual_peers(
        frame.mask(np.random.default_rng(6).random(frame.shape) < 0.01), polars={"null_policy": "skip"}
    )


@small_and_large("float32")
def single_precision(rows):
    work = with_usual_peers(numbers(rows, 10).astype("float32"))
    work.tolerance = 1e-3
    return work


@small_and_large("nullable columns")
def nullable(rows):
    return with_usual_peers(numbers(rows, 10).astype("Float64"))


@small_and_large("a row-major array")
def row_major(rows):
    frame = numbers(rows, 10)
    frame = pd.DataFrame(np.ascontiguousarray(frame), columns=frame.columns, copy=False)
    work = with_usual_peers(frame)
    work.peers["polars-ds"] = lambda: peers.polars_report(pl.from_pandas(frame), predictors(frame))
    return work


@small_and_large("a column of numbers as text")
def text_numbers(rows):
    frame = numbers(rows, 10)
    frame["x0"] = (frame["x0"] * 100).map("${:,.2f}".format)

    def peer():
        cleaned = frame.assign(x0=pd.to_numeric(frame["x0"].str.replace("$", "").str.replace(",", "")))
        return peers.statsmodels_arrays(cleaned)()

    return Work(frame, formula_of(frame), {"pandas, then statsmodels": peer})


@small_and_large("fit and prediction intervals")
def prediction(rows):
    frame = numbers(rows, 10)

    def peer():
        return smf.ols(formula_of(frame), frame).fit().get_prediction(frame).conf_int(obs=True)[-1]

    def ours(fit):
        return fit.predict_interval(frame).iloc[-1, 1:3]

    return Work(frame, formula_of(frame), {"statsmodels": peer}, answer=ours)


@small_and_large("comparison of three models")
def comparison(rows):
    from sklearn.linear_model import LinearRegression

    frame = numbers(rows, 10)
    designs = {f"first{size}": predictors(frame)[:size] for size in (3, 6, 10)}
    formulas = {label: "y ~ " + " + ".join(names) for label, names in designs.items()}

    def peer():
        for names in designs.values():
            cross_val_score(LinearRegression(), frame[names], frame["y"], cv=5)
        return sm.stats.anova_lm(*(smf.ols(formula, frame).fit() for formula in formulas.values()))["F"].iloc[-1]

    return Work(frame, formulas, {"statsmodels, scikit-learn": peer}, answer=lambda both: both.table["fvalue"].iloc[-1])


def source(rows, kind):
    frame, path = numbers(rows, 10), Path(_SCRATCH.name) / "data.parquet"
    frame.to_parquet(path)
    arrow, names = pa.Table.from_pandas(frame), predictors(frame)
    data, to_polars = {
        "Polars": (pl.from_arrow(arrow), lambda data: data),
        "Polars lazy": (pl.from_arrow(arrow).lazy(), lambda data: data),
        "Arrow": (arrow, pl.from_arrow),
        "Parquet": (str(path), pl.scan_parquet),
        "DuckDB": (duckdb.from_arrow(arrow), lambda data: data.pl()),
        "Dask": (dd.from_pandas(frame, npartitions=4), lambda data: pl.from_pandas(data.compute())),
    }[kind]
    return Work(data, formula_of(frame), {"polars-ds": lambda: peers.polars_report(to_polars(data), names)})


for kind in ("Polars", "Polars lazy", "Arrow", "Parquet", "DuckDB", "Dask"):
    for label, rows in SIZES.items():
        aim = 1 if kind in ("Polars lazy", "DuckDB") else 2
        case(f"{kind}, {label} × 10", aim, rows=rows, kind=kind)(source)


@case("fit, 20,000 × 2,000", rows=20_000, columns=2_000)
def wide(rows, columns):
    frame = numbers(rows, columns)
    return Work(frame, "y ~ .", {"polars-ds": peers.polars_ds(frame)})


@case("a factor of 9,990 levels, 200,000 × 5", levels=9_990)
@case("a factor of 2,000 levels, 200,000 × 5", levels=2_000)
def many_levels(levels):
    frame = numbers(200_000, 5)
    frame["g"] = pd.Categorical(np.random.default_rng(7).permutation(len(frame)) % levels)
    return Work(
        frame, formula_of(frame, "g + "), {"pyfixest": peers.fixest(frame, formula_of(frame) + " | g", vcov="iid")}
    )
