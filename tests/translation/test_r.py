"""The R text is run, all cases in one Rscript call, and has to give our numbers in our order."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from normeq_magic import NormeqError, fit
from tests.notebook.shell import loaded_shell
from tests.translation.cases import CASES, double, fit_case, make_frame, name_of  # noqa: F401

_NO_PACKAGES = 3
_RUNNER = f"""
if (!all(c("sandwich", "lmtest") %in% rownames(installed.packages()))) quit(status = {_NO_PACKAGES})
Sys.setenv(TZ = "America/Chicago")
kinds <- readLines("kinds.txt")
df <- read.csv("df.csv", check.names = FALSE, colClasses = ifelse(kinds == "text", "character", NA), encoding = "UTF-8")
for (i in which(kinds == "date")) df[[i]] <- as.POSIXct(df[[i]], tz = "UTC")
for (i in which(kinds == "duration")) df[[i]] <- as.difftime(df[[i]], units = "hours")
df$day <- as.Date(df$day)
df$size <- factor(df$size, c("XS", "S", "M", "L"), ordered = TRUE)
df$h <- factor(df$h)
attached <- search()
for (path in Sys.glob("case*.R")) {{
  scope <- new.env()
  scope$df <- df
  if (file.exists(paste0(path, ".cov"))) scope$error_cov <- read.table(paste0(path, ".cov"))
  tryCatch({{
    shown <- lapply(parse(path, encoding = "UTF-8"), eval, scope)
    stopifnot(identical(scope$df, df), identical(setdiff(ls(scope, all.names = TRUE), c("df", "error_cov")), "result"))
    stopifnot(identical(search(), attached))
    last <- shown[[length(shown)]]
    bounds <- if (identical(ncol(last), 2L)) na.omit(last)
    if (!is.null(bounds)) last <- shown[[length(shown) - 1]]
    table <- if (inherits(last, "summary.lm")) coef(last) else unclass(last)
    write.csv(cbind(table, bounds), paste0(path, ".csv"), row.names = FALSE)
  }}, error = function(e) writeLines(conditionMessage(e), paste0(path, ".error")))
}}
"""


@pytest.fixture(scope="module")
def df():
    return make_frame()


def write_for_r(df, folder):
    kinds, columns = [], {}
    for name, column in df.items():
        kind = {"M": "date", "m": "duration"}.get(column.dtype.kind, "number")
        if kind == "date":
            column = pd.to_datetime(column, utc=True).dt.strftime("%Y-%m-%d %H:%M:%S")
        elif kind == "duration":
            column = column / pd.Timedelta(hours=1)
        elif column.dtype.kind == "b":
            column = column.map({True: "TRUE", False: "FALSE"})
        elif isinstance(column.dropna().iloc[0], str):
            kind = "text"
        kinds.append(kind)
        columns[name] = column
    pd.DataFrame(columns).to_csv(folder / "df.csv", index=False)
    (folder / "kinds.txt").write_text("\n".join(kinds) + "\n")


@pytest.fixture(scope="module")
def runs(df, tmp_path_factory):
    """For each case, our fit and where R left its table."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    folder, found = tmp_path_factory.mktemp("r"), {}
    write_for_r(df, folder)
    for number, (formula, options) in enumerate(CASES):
        model, path = fit_case(df, formula, options), folder / f"case{number}.R"
        path.write_text(model.code("r") + "\n", encoding="utf-8")
        if "error_cov" in options:
            np.savetxt(f"{path}.cov", options["error_cov"])
        found[name_of((formula, options))] = model, path
    (folder / "run.R").write_text(_RUNNER)
    done = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True, timeout=300)
    if done.returncode == _NO_PACKAGES:
        pytest.skip("R lacks the packages sandwich and lmtest")
    assert done.returncode == 0, done.stderr
    return found


@pytest.mark.parametrize("name", [name_of(case) for case in CASES])
def test_code_reproduces_the_fit(runs, name):
    model, path = runs[name]
    error = path.with_suffix(".R.error")
    assert not error.exists(), f"{error.read_text()}\n{model.code('r')}"
    table = pd.read_csv(path.with_suffix(".R.csv")).to_numpy()
    np.testing.assert_allclose(table[:, 0], model.params, rtol=1e-6, atol=1e-12 * model.params.abs().min())
    if not model.ridge and model.df_resid:
        np.testing.assert_allclose(table[:, 1], model.bse, rtol=1e-6, atol=1e-14 * model.bse.max())
        tested = model.bse.to_numpy() > 1e-10 * model.bse.max()
        np.testing.assert_allclose(table[tested, 3], model.pvalues[tested], rtol=1e-4)
    if "level=" in name:
        np.testing.assert_allclose(table[:, 4:], model.conf_int(), rtol=1e-6)


def test_a_plain_fit_is_plain(ames):
    assert fit(ames, "price ~ area").code("R") == "result <- lm(price ~ area, data = ames)\nsummary(result)"


def test_data_that_is_no_name_is_asked_for(ames):
    with loaded_shell(sales=ames) as shell:
        model = shell.run_cell("%normeq sales.query('age<20') price ~ area").result
    assert model.code("r").splitlines()[:2] == [
        "# df must hold Python's sales.query('age<20')",
        "result <- lm(price ~ area, data = df)",
    ]


@pytest.mark.parametrize("name", ["result", "X", "fit", "_sales"])
def test_the_data_may_have_any_name(runs, df, tmp_path, name):
    with loaded_shell(**{name: df}) as shell:
        model = shell.run_cell(f"%normeq {name} y ~ x --ar1 0.5 --cov HC1").result
    df[["y", "x"]].to_csv(tmp_path / "rows.csv")
    job = f'`{name}` <- read.csv("rows.csv")\n{model.code("r")}\ncat(sqrt(diag(result$covariance)))'
    (tmp_path / "job.R").write_text(job)
    shown = subprocess.check_output(["Rscript", "job.R"], cwd=tmp_path, text=True)
    assert "Std. Error" in shown
    np.testing.assert_allclose(np.array(shown.splitlines()[-1].split(), float), model.bse, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "where", "reason"),
    [
        ("y ~ double(x)", None, "Python code"),
        ("y ~ g.map({'a': 1, 'b': 5, 'c': 2})", None, "Python code"),
        ("y ~ g.str.contains('A', case=False)", None, "Python code"),
        ("y ~ I((gappy > 0).fillna(0))", None, "Python code"),
        ("y ~ x", "np.where(gappy > 0, gappy.fillna(0), 1) > 0.5", "Python code"),
        ("y ~ np.hypot(x, z)", None, "no counterpart of hypot"),
        ("y ~ x", "index > 3", "no pandas index"),
        ("y ~ x", "g < h", "order of text"),
        ("y ~ log(center(pos)) + poly(x, 2)", None, "learnt from rows"),
    ],
)
def test_what_r_cannot_say_is_refused(df, formula, where, reason):
    model = fit(df, formula, where=where)
    with pytest.raises(NormeqError, match=reason):
        model.code("r")
