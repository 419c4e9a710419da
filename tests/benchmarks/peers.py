"""The peers, each returning the last predictor's estimate and standard error."""

import io
import warnings

import numpy as np
import polars as pl
import polars_ds as pds
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from .workloads import predictors


def last(result):
    return np.r_[np.asarray(result.params)[-1], np.asarray(result.bse)[-1]]


def statsmodels_formula(frame, formula, **options):
    return lambda: last(smf.ols(formula, frame).fit(**options))


def statsmodels_arrays(frame, model=sm.OLS, arguments=(), **options):
    def run():
        return last(model(frame["y"], sm.add_constant(frame[predictors(frame)]), *arguments).fit(**options))

    return run


def fixest(frame, formula, **options):
    def run():
        with warnings.catch_warnings(action="ignore"):
            result = pyfixest.feols(formula, frame, **options)
        return np.r_[result.coef().iloc[-1], result.se().iloc[-1]]

    return run


def polars_report(data, names, **options):
    """On data that is in Polars already, so that the conversion is not held against it."""
    table = data.select(pds.lin_reg_report(*names, target="y", add_bias=True, **options))
    row = (table.collect() if isinstance(table, pl.LazyFrame) else table).unnest(pl.first()).row(len(names) - 1)
    return np.array(row[1:3])


def polars_ds(frame, **options):
    data, names = pl.from_pandas(frame), predictors(frame)
    return lambda: polars_report(data, names, **options)


def workflow(frame, formula):
    """What the report replaces: fit, summary, VIF, Breusch–Pagan, Cook's distance, 5-fold CV and two plots."""
    from matplotlib.figure import Figure
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_score
    from statsmodels.stats.diagnostic import het_breuschpagan
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    result = smf.ols(formula, frame).fit()
    result.summary().as_html()
    design = result.model.exog
    for column in range(1, design.shape[1]):
        variance_inflation_factor(design, column)
    het_breuschpagan(result.resid, design)
    _ = result.get_influence().cooks_distance
    cross_val_score(LinearRegression(), design[:, 1:], frame["y"], cv=5)
    figure = Figure(figsize=(9, 3))
    left, right = figure.subplots(1, 2)
    left.plot(result.fittedvalues, result.resid, ".")
    sm.qqplot(result.resid, line="s", ax=right)
    figure.savefig(io.BytesIO(), format="png")
    return last(result)
