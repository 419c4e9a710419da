"""compare() and cross-validation, against refitting by hand."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, compare, fit


def splits(table, folds, forward=False):
    for fold in sorted(set(folds) - {0}):
        yield table[folds < fold if forward else folds != fold], table[folds == fold]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "firm"}, {"ridge": 20}, {"ar1": 0.4}], ids=str)
def test_cross_validation(table, options):
    found, scores, squares, total = fit(table, "y ~ a + b + g", **options).cv, [], 0, 0
    for training, held in splits(table, found.folds, "ar1" in options):
        weights = held.w if "weights" in options else np.ones(len(held))
        error = weights @ (held.y - fit(training, "y ~ a + b + g", **options).predict(held)) ** 2
        scores.append(1 - error / (weights @ (held.y - np.average(held.y, weights=weights)) ** 2))
        squares, total = squares + error, total + weights.sum()
    assert_allclose(found.r2, scores)
    assert_allclose(found.rmse, np.sqrt(squares / total))


UNDONE = {
    "y": lambda fitted, errors, rows: fitted,
    "log(y)": lambda fitted, errors, rows: np.exp(fitted) * np.exp(errors).mean(),
    "log10(y + 1)": lambda fitted, errors, rows: 10**fitted * (10**errors).mean() - 1,
    "log1p(y)": lambda fitted, errors, rows: np.exp(fitted) * np.exp(errors).mean() - 1,
    "sqrt(y)": lambda fitted, errors, rows: fitted**2 + (errors**2).mean(),
    "I(100 * y)": lambda fitted, errors, rows: fitted / 100,
    "log(y / w)": lambda fitted, errors, rows: np.exp(fitted) * np.exp(errors).mean() * rows.w,
}


def test_held_out_error_is_in_original_units(table):
    ours = compare(table, {response: f"{response} ~ a + g" for response in UNDONE})
    for response, undo in UNDONE.items():
        squares = 0
        for training, held in splits(table, ours["y"].cv.folds):
            part = fit(training, f"{response} ~ a + g")
            squares += ((held.y - undo(part.predict(held), part.resid, held)) ** 2).sum()
        assert_allclose(ours.table.cv_rmse[response], np.sqrt(squares / len(table)), err_msg=response)


@pytest.mark.parametrize("other", ["b ~ a", "I(1 / y) ~ a"])
def test_errors_in_different_units_are_not_set_side_by_side(table, other):
    assert compare(table, ["y ~ a", other]).table.cv_rmse.isna().all()


def test_all_models_use_the_same_rows_and_folds(table):
    table.loc[:9, "b"], table.loc[20:24, "g"] = np.nan, None
    ours = compare(table, {"one": "y ~ a", "two": "y ~ b", "three": "y ~ g"})
    assert list(ours.table.nobs) == [225] * 3
    assert all(each.cv.folds.equals(ours["one"].cv.folds) for each in ours.fits.values())
    assert_allclose(ours["one"].params, fit(table.dropna(), "y ~ a").params)
    assert ours.table.nested.isna().all()


@pytest.mark.parametrize(
    ("small", "large", "spelt_out"),
    [
        ("1", "a", "a"),
        ("a + g", "g * a + b", "g * a + b"),
        ("a", "poly(a, 3)", "a + I(a**2) + I(a**3)"),
        ("firm + a", "a + C(firm)", "a + C(firm)"),
        ("I(a + b)", "a + b", "a + b"),
        ("0 + a", "a", "a"),
        ("g", "0 + g + a", "g + a"),
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_nested_models_get_an_f_test(table, small, large, spelt_out, weights):
    ours = compare(table, {"large": f"y ~ {large}", "small": f"y ~ {small}"}, weights=weights).table.loc["large"]
    fits = [smf.wls(f"y ~ {terms}", table, weights=table.w if weights else 1.0).fit() for terms in (small, spelt_out)]
    assert ours.nested == "small"
    assert_allclose([ours.fvalue, ours.f_pvalue], sm.stats.anova_lm(*fits).loc[1, ["F", "Pr(>F)"]], rtol=1e-7)


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cluster": "firm"}, {"ar1": 0.3}], ids=str)
@pytest.mark.parametrize("large", ["a + a^2 + a^3", "poly(a, 3)"])
def test_the_nested_test_uses_the_larger_models_covariance(table, options, large):
    ours = compare(table, ["y ~ a", f"y ~ {large}"], **options).table
    wanted = fit(table, "y ~ a + a^2 + a^3", **options).test("a^2 = 0, a^3 = 0")
    assert_allclose(ours.loc["model2", ["fvalue", "f_pvalue"]].astype(float), wanted[:2])


@pytest.mark.parametrize("formulas", [["y ~ log(b)", "y ~ poly(b, 4)"], ["y ~ a", "log(y) ~ a + b"]])
def test_models_that_are_not_nested_get_none(table, formulas):
    assert compare(table, formulas).table.fvalue.isna().all()


@pytest.mark.parametrize("formulas", ["y ~ a", {}, {"a": 3}])
def test_refused_formulas(table, formulas):
    with pytest.raises(NormeqError, match="formula"):
        compare(table, formulas)
