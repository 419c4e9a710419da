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


def test_the_ridge_penalty_has_the_least_held_out_error(rng):
    frame, formula, _ = with_columns(rng, 60, 25)
    chosen = fit(frame, formula, ridge="auto").ridge
    errors = [fit(frame, formula, ridge=chosen * times).cv.rmse for times in (1, 0.01, 0.5, 2, 100)]
    assert np.argmin(errors) == 0


def test_the_ridge_penalty_is_chosen_without_the_held_out_rows(rng):
    """Then the first fold's error is a quadratic in whatever is added to its responses."""
    frame, formula, _ = with_columns(rng, 60, 25)
    first = fit(frame, formula).cv.folds == 1
    fits = [fit(frame.assign(y=frame.y + shift * first), formula, ridge="auto") for shift in (-30, 0, 30)]
    low, middle, high = (1 - result.cv.r2[0] for result in fits)
    assert fits[0].ridge > 2 * fits[1].ridge
    assert_allclose((low - 2 * middle + high) * frame.y[first].var(ddof=0), 2 * 30**2)


@pytest.mark.parametrize("rare", ["a baseline", "z later level"])
def test_a_level_that_only_one_fold_has_gets_the_average_effect_there(frame, rare):
    first = fit(frame, FORMULA).cv.folds == 1
    odd = first & (first.cumsum() <= 3)
    frame = frame.assign(g=frame.g.mask(odd, rare))

    def predictions(train):
        x = pd.get_dummies(frame[["x", "u", "g"]], dtype=float)
        if not odd[train].any():
            x.loc[odd, x.columns[2:]] = x[train].mean().to_numpy()[2:]
        return x @ np.linalg.lstsq(x[train], frame.y[train])[0]

    assert_equals_refitting(fit(frame, FORMULA), frame.y, predictions)


def test_ridge_tends_to_least_squares_in_folds_that_leave_the_fit_open(frame):
    first = fit(frame, FORMULA).cv.folds == 1
    odd = first & (first.cumsum() <= 3)
    frame = frame.assign(alias=2 * frame.x + odd, g=frame.g.mask(frame.index == 7, "A"), total=frame.x + frame.u)
    plain = fit(frame, f"{FORMULA} + alias + total").cv.r2
    assert_allclose(fit(frame, f"{FORMULA} + alias + total", ridge=1e-8).cv.r2, plain, rtol=1e-6)
    assert_allclose(fit(frame, "y ~ total + alias + g + u + x").cv.r2, plain)


def test_rows_left_out_are_in_no_fold(frame):
    frame.loc[::9, "x"] = np.nan
    rows = frame.dropna()
    assert_equals_refitting(fit(frame, FORMULA), rows.y, least_squares(design(rows), rows.y))


def test_no_folds_when_none_are_wanted_or_possible(frame):
    assert fit(frame, FORMULA, cv=0).cv is None
    assert fit(frame.head(3), "y ~ x").cv is None
