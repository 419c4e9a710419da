"""Correct digits on NIST's certified linear regressions (StRD), beside other solvers under their defaults.

    python -m tests.benchmarks.accuracy FOLDER

FOLDER holds a CSV for each problem, such as Filip.csv, with a header row and the response in the column `y`.
Beside them, certified.json gives each problem's formula and certified values, with the intercept first:

    {"Pontius": {"formula": "y ~ x + I(x**2)", "coef": [...], "se": [...]}, ...}

A score is the log relative error of the worst value, capped at the 15 digits that NIST certifies.
A solver that fails or drops a column scores 0. R's column needs Rscript on the PATH.
"""

import argparse
import json
import subprocess
import warnings
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import polars_ols
import pyfixest
import statsmodels.formula.api as smf
from scipy.linalg import solve_triangular
from sklearn.linear_model import LinearRegression

from normeq_magic import fit


class Problem:
    def __init__(self, path, formula):
        self.path, self.formula, self.table = path, formula, pd.read_csv(path)
        design = formulaic.model_matrix(formula, self.table.astype(float)).rhs
        self.intercept, self.y = "Intercept" in design, self.table.y.to_numpy(float)
        self.design = design.to_numpy(float)
        self.predictors = pd.DataFrame(self.design[:, int(self.intercept) :]).add_prefix("x")


def normeq(problem):
    return fit(problem.table, problem.formula).params


def normeq_errors(problem):
    return fit(problem.table, problem.formula).bse


def statsmodels(problem):
    return smf.ols(problem.formula, problem.table).fit().params


def scikit_learn(problem):
    model = LinearRegression(fit_intercept=problem.intercept).fit(problem.predictors, problem.y)
    return [model.intercept_] * problem.intercept + list(model.coef_)


def fixest(problem):
    formula = f"y ~ {int(problem.intercept)} + {' + '.join(problem.predictors)}"
    return pyfixest.feols(formula, problem.predictors.assign(y=problem.y)).coef()


def polars(problem):
    columns = map(pl.col, problem.predictors)
    solve = polars_ols.compute_least_squares(
        pl.col("y"), *columns, add_intercept=problem.intercept, mode="coefficients"
    )
    found = list(pl.from_pandas(problem.predictors.assign(y=problem.y)).select(solve).item().values())
    return np.roll(found, int(problem.intercept))  # its intercept comes last


def householder(problem):
    q, r = np.linalg.qr(problem.design)
    return solve_triangular(r, q.T @ problem.y)


def r_lm(problem):
    script = "a <- commandArgs(TRUE); cat(sprintf('%.17g', coef(lm(as.formula(a[1]), read.csv(a[2])))))"
    printed = subprocess.check_output(["Rscript", "-e", script, problem.formula, problem.path], text=True)
    return [float(word) for word in printed.replace("NA", "nan").split()]


SOLVERS = {
    "normeq_magic": (normeq, "coef"),
    "its standard errors": (normeq_errors, "se"),
    "statsmodels": (statsmodels, "coef"),
    "scikit-learn": (scikit_learn, "coef"),
    "pyfixest": (fixest, "coef"),
    "polars-ols": (polars, "coef"),
    "Householder QR": (householder, "coef"),
    "R's lm": (r_lm, "coef"),
}


def score(solver, problem, certified):
    try:
        found, certified = np.asarray(solver(problem), float), np.array(certified)
    except np.linalg.LinAlgError:
        return 0.0
    if found.shape != certified.shape or not np.isfinite(found).all():
        return 0.0
    error = np.max(np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified)))
    return abs(float(np.log10(np.clip(error, 1e-15, 1))))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder, rows = parser.parse_args().folder, {}
    warnings.simplefilter("ignore")  # the peers warn of the ill-conditioning that is being measured
    for name, certified in json.loads((folder / "certified.json").read_text()).items():
        problem = Problem(folder / f"{name}.csv", certified["formula"])
        rows[name] = [score(solver, problem, certified[key]) for solver, key in SOLVERS.values()]
    rows["**Worst**"] = np.min(list(rows.values()), axis=0)
    print(f"| Problem | {' | '.join(SOLVERS)} |\n|---|{'--:|' * len(SOLVERS)}")
    for name, scores in rows.items():
        print(f"| {name} | {' | '.join(f'{digits:.1f}' for digits in scores)} |")


if __name__ == "__main__":
    main()
