"""What a result promises as an object: the same bits, independence from edits, and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from normeq_magic import NormeqError, compare, fit

FORMULA = "price ~ area + age + age^2 + C(quality)"
OPTIONS = [{}, {"weights": "1 / area", "cov": "HC3"}, {"ar1": True}, {"ridge": True}, {"cluster": "quality"}]
TABLES = ["params", "bse", "tvalues", "pvalues", "table", "fittedvalues", "resid", "influence", "vif", "tests"]


def handed_out(result, new):
    steps, descent = result.steps(), result.descent(epochs=20)
    return [
        *(getattr(result, name) for name in TABLES),
        *(result.conf_int(), result.cov_params(), result.anova(), result.predict(), result.predict(new)),
        *(result.cv.r2, result.cv.folds, steps.xtx, steps.xty, steps.cholesky, steps.inverse, steps.theta),
        *(descent.params, descent.losses),
    ]


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        assert_array_equal(one, other)
        assert getattr(one, "index", pd.Index([])).names == getattr(other, "index", pd.Index([])).names


@pytest.fixture
def sales(ames):
    return ames[:400].copy()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_pickle_gives_the_same_bits_before_and_after_use(sales, options):
    result = fit(sales, FORMULA, **options)
    unused = pickle.loads(pickle.dumps(result))
    wanted, findings = handed_out(result, sales), result.findings
    for copy in (unused, pickle.loads(pickle.dumps(result))):
        assert_same(handed_out(copy, sales), wanted)
        assert copy.findings == findings


def test_comparisons_and_views_survive_pickling(sales):
    both = compare(sales, ["price ~ area", "log(price) ~ poly(area, 2)"])
    for result in (both, both["model1"].steps(), both["model1"].descent(), both["model1"].cv):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_the_same_call_gives_the_same_bits_over_many_blocks(ames):
    sales = ames[["price", "area", "age", "quality"]].sample(150_000, replace=True, random_state=0)
    first, second = (handed_out(fit(sales, FORMULA, cov="HC1"), ames) for _ in range(2))
    assert_same(first, second)


def test_the_order_of_use_does_not_matter(sales):
    result = fit(sales, FORMULA)
    assert result.findings
    assert_array_equal(result.cv.r2, fit(sales, FORMULA).cv.r2)


def test_editing_what_a_fit_hands_out_changes_nothing(sales):
    result, before = fit(sales, FORMULA), sales.copy()
    wanted = handed_out(fit(before, FORMULA), before)
    for values in handed_out(result, sales):
        values[:] = 0
        if not isinstance(values, np.ndarray):
            values.index.name = "edited"
    assert_same(handed_out(result, sales), wanted)
    pd.testing.assert_frame_equal(sales, before)


def test_editing_the_inputs_changes_nothing(sales):
    covariance, new = np.diag(sales.area.to_numpy(float)), sales.copy()
    result = fit(sales, FORMULA, error_cov=covariance)
    wanted = handed_out(fit(new, FORMULA, error_cov=covariance.copy()), new)
    covariance[:], sales.loc[:, "price"], sales.iloc[0, sales.columns.get_loc("area")] = 0, 0, 1
    sales.index.name = "edited"
    assert_same(handed_out(result, new), wanted)


def test_editing_what_a_comparison_hands_out_changes_nothing(sales):
    both = compare(sales, ["price ~ area", "price ~ area + age"])
    table = both.table
    table["nobs"] = 0
    both.fits.clear()
    assert list(both.table.nobs) == [400, 400]
    assert list(both.params) == ["model1", "model2"]


def test_excluded_accounts_for_every_row():
    rows = pd.DataFrame({"y": np.arange(40.0) % 7, "x": np.arange(40.0), "w": 1.0})
    rows.loc[[3, 4, 39], "x"], rows.loc[4, "y"], rows.loc[9, "w"], rows.loc[20, "y"] = np.nan, np.nan, 0, 99
    result = fit(rows, "y ~ log(x)", weights="w", outliers=True, where="y != 4")
    counts = result.excluded.groupby("reason").rows.sum().to_dict()
    assert counts == {"where": 6, "missing": 1, "undefined": 1, "zero weight": 1, "outlier": 1}
    assert result.nobs == len(result.resid) == 30
    assert fit(rows.dropna(), "y ~ x").excluded.empty


def test_conf_int_takes_alpha_or_level(sales):
    result, wanted = fit(sales, "price ~ area"), fit(sales, "price ~ area", level=0.8).conf_int()
    assert_allclose(result.conf_int(0.2), wanted)
    assert_allclose(result.conf_int(level=0.8), wanted)
    for arguments in ({"alpha": 5}, {"alpha": "5%"}, {"alpha": 0.1, "level": 0.9}, {"level": 95}):
        with pytest.raises(NormeqError, match="between 0 and 1"):
            result.conf_int(**arguments)


def test_a_fix_names_the_frame_that_was_fitted_and_no_other(ames):
    df = ames.assign(m2=(ames.area / 10.764).round(1))

    def named_in_fixes(result):
        return {finding.fix.split()[1] for finding in result.findings if finding.fix}

    assert named_in_fixes(fit(df, "price ~ area + m2")) == {"df"}
    assert named_in_fixes(fit(df[df.age < 50], "price ~ area + m2")) == {"your_df"}
