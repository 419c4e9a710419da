"""Cross-validation is algebra on cross-products. Here it is held to plain refits, fold by fold."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from normeq_magic import fit
from tests.diagnostics.simulated import ar1, case, with_columns

FORMULA = "y ~ x + u + g"


@pytest.fixture
def frame(rng):
    return case(rng, 203, errors=ar1(0.5), w=rng.uniform(0.2, 5, 203), firm=rng.integers(0, 23, 203)).frame


def design(frame, columns=("x", "u", "g")):
    return sm.add_constant(pd.get_dummies(frame[list(columns)], drop_first=True, dtype=float))


def least_squares(x, y, weights=None):
    return lambda train: x @ sm.WLS(y[train], x[train], 1.0 if weights is None else weights[train]).fit().params


def assert_equals_refitting(result, y, predictions, weights=None, forward=False):
    """`predictions` takes a mask of training rows, and predicts every row."""
    folds, weights = result.cv.folds.reindex(y.index), pd.Series(1.0, y.index) if weights is None else weights
    scores, squares, total = [], 0, 0
    for fold in sorted(folds.unique())[forward:]:
        held = folds == fold
        predicted = np.asarray(predictions(folds < fold if forward else ~held))[held]
        scores.append(r2_score(y[held], predicted, sample_weight=weights[held]))
        squares, total = squares + weights[held] @ (y[held] - predicted) ** 2, total + weights[held].sum()
    assert_allclose(result.cv.r2, scores, rtol=1e-7)
    assert_allclose(result.cv.rmse, np.sqrt(squares / total), rtol=1e-7)


@pytest.mark.parametrize("folds", [2, 5, 10])
def test_shuffled_folds(frame, folds):
    result = fit(frame, FORMULA, cv=folds)
    assert np.ptp(result.cv.folds.value_counts()) <= 1
    assert len(result.cv.r2) == folds
    assert_equals_refitting(result, frame.y, least_squares(design(frame), frame.y))


def test_weights(frame):
    result = fit(frame, FORMULA, weights="w")
    assert_equals_refitting(result, frame.y, least_squares(design(frame), frame.y, frame.w), frame.w)


def test_no_intercept(frame):
    assert_equals_refitting(fit(frame, "y ~ 0 + x + u"), frame.y, least_squares(frame[["x", "u"]], frame.y))


def test_clusters_stay_whole(frame):
    result = fit(frame, FORMULA, cluster="firm")
    assert (result.cv.folds.groupby(frame.firm).nunique() == 1).all()
    assert_equals_refitting(result, frame.y, least_squares(design(frame), frame.y))


@pytest.mark.parametrize("time", ["t", "t // 7"])
def test_forward_folds_train_only_on_the_past(frame, time):
    frame = frame.sample(frac=1, random_state=0)
    result = fit(frame, FORMULA, time=time)
    spans = frame.eval(time).groupby(result.cv.folds).agg(["min", "max"]).to_numpy()
    assert (spans[1:, 0] > spans[:-1, 1]).all()
    assert_equals_refitting(result, frame.y, least_squares(design(frame), frame.y), forward=True)


def test_ar1(frame):
    x, covariance = design(frame), 0.6 ** np.abs(np.subtract.outer(*[np.arange(len(frame))] * 2))

    def predictions(train):
        return x @ sm.GLS(frame.y[train], x[train], covariance[np.ix_(train, train)]).fit().params

    assert_equals_refitting(fit(frame, FORMULA, ar1=0.6, time="t"), frame.y, predictions, forward=True)


def test_ridge_scales_by_the_training_rows(frame):
    x = design(frame).drop(columns="const")

    def predictions(train):
        return make_pipeline(StandardScaler(), Ridge(30)).fit(x[train], frame.y[train]).predict(x)

    assert_equals_refitting(fit(frame, FORMULA, ridge=30), frame.y, predictions)


def test_the_ridge_penalty_is_chosen_without_the_held_out_rows(rng):
    frame, formula, _ = with_columns(rng, 60, 25)
    result, penalties = fit(frame, formula, ridge="auto"), []

    def predictions(train):
        own = fit(frame[train], formula, ridge="auto")
        penalties.append(own.ridge)
        return own.predict(frame)

    assert_equals_refitting(result, frame.y, predictions)
    assert not np.allclose(penalties, result.ridge, rtol=0.05)


@pytest.mark.parametrize("column", ["level", "alias"])
def test_a_column_that_only_one_fold_determines_is_passed_over_there(frame, column):
    first = fit(frame, FORMULA).cv.folds == 1
    rare = first & (first.cumsum() <= 3)
    frame = frame.assign(level=np.where(rare, "rare", "common"), alias=2 * frame.x + rare)
    x = design(frame, ["x", "u", "g", column])

    def predictions(train):
        return least_squares(x if rare[train].any() else design(frame), frame.y)(train)

    assert_equals_refitting(fit(frame, f"{FORMULA} + {column}"), frame.y, predictions)


def test_rows_left_out_are_in_no_fold(frame):
    frame.loc[::9, "x"] = np.nan
    rows = frame.dropna()
    assert_equals_refitting(fit(frame, FORMULA), rows.y, least_squares(design(rows), rows.y))


def test_no_folds_when_none_are_wanted_or_possible(frame):
    assert fit(frame, FORMULA, cv=0).cv is None
    assert fit(frame.head(3), "y ~ x").cv is None
