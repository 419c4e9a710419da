"""The speed benchmark's cases for groups, slopes, the lasso and other work on a fit."""

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.formula.api as smf
from sklearn.linear_model import LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .workloads import Work, case, formula_of, numbers, predictors


@case("--by, 10,000 groups in 1,000,000 × 5", 4, rows=1_000_000, groups=10_000)
@case("--by, 40 groups in 2,000 × 5", rows=2_000, groups=40)
def by_group(rows, groups):
    frame = numbers(rows, 5).assign(g=np.random.default_rng(8).integers(groups, size=rows))
    data = pl.from_pandas(frame)
    report = pds.lin_reg_report(*predictors(frame), target="y", add_bias=True).alias("fit")

    def peer():
        first = data.group_by("g").agg(report).filter(pl.col("g") == 0)["fit"][0][4]
        return [first["beta"], first["std_err"]]

    def ours(fits):
        return np.r_[fits.params.iloc[0, -1], fits.bse.iloc[0, -1]]

    return Work(frame, formula_of(frame), {"polars-ds": peer}, {"by": "g"}, ours)


@case("fit and all average slopes, 1,000,000 × 10", rows=1_000_000)
@case("fit and all average slopes, 2,000 × 10", rows=2_000)
def slopes(rows):
    frame = numbers(rows, 10)
    formula = formula_of(frame) + " + x0:x1 + I(x2**2)"

    def peer():
        params = smf.ols(formula, frame).fit().params
        return params["x0"] + params["x0:x1"] * frame["x1"].mean()

    return Work(frame, formula, {"statsmodels' bare fit": peer}, answer=lambda fit: fit.slopes()["estimate"].iloc[0])


@case("automatic lasso, 1,000,000 × 20", rows=1_000_000)
@case("automatic lasso, 2,000 × 20", rows=2_000)
def lasso(rows):
    frame = numbers(rows, 20)
    x = frame[predictors(frame)]

    def peer():
        return make_pipeline(StandardScaler(), LassoCV()).fit(x, frame["y"]).score(x[:1000], frame["y"][:1000])

    def ours(fit):
        errors = frame["y"][:1000] - x[:1000] @ fit.params.iloc[1:] - fit.params.iloc[0]
        return 1 - np.mean(errors**2) / frame["y"][:1000].var(ddof=0)

    return Work(frame, formula_of(frame), {"LassoCV": peer}, {"lasso": "auto"}, ours, tolerance=0.01)
