import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from normeq_magic import NormeqError, fit
from normeq_magic.options import OPTIONS
from normeq_magic.sklearn import NormeqRegressor

NUMBERS = ["area", "age", "quality"]


@parametrize_with_checks([NormeqRegressor(), NormeqRegressor(ridge=0.1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_names_of_a_frames_columns_are_checked():
    check_dataframe_column_names_consistency("NormeqRegressor", NormeqRegressor())


def test_it_takes_every_option_but_the_folds_and_groups():
    assert NormeqRegressor().get_params().keys() == {"formula", "unseen", *OPTIONS} - {"cv", "by"}


@pytest.mark.parametrize("form", [np.asarray, lambda frame: frame, pl.from_pandas])
def test_it_is_linear_regression_with_weights(ames, form):
    X = ames[NUMBERS].set_axis(["y", "weight", "Intercept"], axis=1)  # the names that it would like for itself
    y = ames.price.set_axis(ames.index[::-1])
    ours = NormeqRegressor().fit(form(X), y, sample_weight=ames.lot)
    theirs = LinearRegression().fit(X, y, sample_weight=ames.lot)
    assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], rtol=1e-9)
    assert_allclose(ours.predict(form(X)), theirs.predict(X), rtol=1e-9)


def test_a_formula_takes_text_gaps_and_options(ames):
    formula = "log(area) + fill(frontage) + central_air | neighborhood"
    ours = NormeqRegressor(formula, cluster="neighborhood", unseen="nan").fit(ames.drop(columns="price"), ames.price)
    want = fit(ames, f"price ~ {formula}", cluster="neighborhood")
    assert_allclose(ours.model_.bse, want.bse)
    assert_allclose(ours.predict(ames.drop(columns="price")), want.predict(ames, unseen="nan"))


def test_in_a_pipeline_and_a_grid_search(ames):
    X = ames[NUMBERS]
    pipeline = make_pipeline(StandardScaler(), NormeqRegressor())
    ridge = make_pipeline(StandardScaler(), Ridge(50))
    ours = cross_val_score(pipeline.set_params(normeqregressor__ridge=50), X, ames.price)
    assert_allclose(ours, cross_val_score(ridge, X, ames.price), rtol=1e-9)
    grid = {"normeqregressor__formula": ["x0", "x0 * x2 + x1"], "normeqregressor__ridge": [1, 1e6]}
    search = GridSearchCV(pipeline, grid, error_score="raise").fit(X, ames.price)
    assert list(search.best_params_.values()) == ["x0 * x2 + x1", 1]


def test_mistakes_are_named(ames):
    with pytest.raises(NormeqError, match="right-hand side"):
        NormeqRegressor("price ~ area").fit(ames, ames.price)
    with pytest.raises(NormeqError, match="both weigh"):
        NormeqRegressor("area", weights="lot").fit(ames, ames.price, ames.lot)


def test_the_package_does_not_import_scikit_learn():
    subprocess.run([sys.executable, "-c", "import normeq_magic, sys; assert 'sklearn' not in sys.modules"], check=True)
