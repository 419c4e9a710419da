"""A scikit-learn regressor. Only importing this module imports scikit-learn."""

import sys
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .api.entry import Call
from .errors import NormeqError, missing_library, whole
from .summaries import Array

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, column_or_1d
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(str(missing_library("NormeqRegressor needs scikit-learn", "sklearn"))) from error

_OWN_ESTIMATORS = ("ridge", "lasso", "resistant", "search")


@dataclass(eq=False, repr=False)
class NormeqRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`formula` is the right-hand side. An array's columns are called x0, x1 and so on.

    `unseen` is that of `Fit.predict`, and the rest are the options of `normeq_magic.fit`, but `cv` and `by`.
    After `fit`, `model_` is the `Fit`, and `coef_` has a number for each design column: 0 for one that was dropped.
    """

    formula: str = "."
    _: KW_ONLY
    unseen: str = "raise"
    where: str | None = None
    outliers: float | None = None
    weights: str | None = None
    counts: str | None = None
    cov: str | None = None
    lags: int | None = None
    cluster: str | None = None
    time: str | None = None
    panel: str | None = None
    ar1: float | str | None = None
    error_cov: Any = None
    ridge: float | str | None = None
    pinv: bool = False
    resistant: bool = False
    lasso: float | str | None = None
    search: bool = False
    keep: str | None = None
    level: float | None = None
    expect: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if y is None:
            raise ValueError("NormeqRegressor requires y to be passed, but the target y is None.")
        frame = self._frame(X, reset=True)
        options = self.get_params()
        formula = options.pop("formula")
        del options["unseen"]
        if not isinstance(formula, str) or "~" in formula.split("|")[0]:
            raise NormeqError("formula is the right-hand side alone, as text.", 'Write formula="area + log(lot)".')
        response = _unused("y", frame)
        frame = frame.assign(**{response: _numbers(y, frame, "y")})
        rows = len(frame)
        if sample_weight is not None:
            if self.weights is not None:
                raise NormeqError("sample_weight and weights both weigh the rows.", "Give one of them.")
            weights = _numbers(sample_weight, frame, "sample_weight")
            rows = int(np.count_nonzero(weights))
            options["weights"] = _unused("weight", frame)  # in the index, where the formula's dot does not reach
            frame = frame.set_index(pd.Index(weights, name=options["weights"]), append=True)
        if formula == "." and rows <= self.n_features_in_ and not any(map(options.get, _OWN_ESTIMATORS)):
            options["pinv"] = True  # as scikit-learn's own linear models, it takes a table wider than it is long
        notebook = vars(sys.modules["__main__"])
        self.model_ = Call(frame, {"": whole(f"{response} ~ {formula}")}, options, notebook).compared()[""]
        columns = self.model_._model.layout.names[1:-1]
        self.coef_ = self.model_.params.reindex(columns, fill_value=0.0).to_numpy()
        self.intercept_ = float(self.model_.params.get("Intercept", 0.0))
        return self

    def predict(self, X: Any) -> Array:
        """In the units of y, and NaN where an input is missing."""
        check_is_fitted(self)
        return np.array(self.model_.predict(self._frame(X, reset=False), original=True, unseen=self.unseen))

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """A frame keeps its text, dates and categories. Anything else must hold numbers."""
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        framed = isinstance(X, pd.DataFrame)
        X = validate_data(self, X, reset=reset, skip_check_array=framed, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{number}" for number in range(self.n_features_in_)])
        return pd.DataFrame(X).set_axis(names, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _numbers(values: Any, frame: pd.DataFrame, name: str) -> Array:
    """By position, whatever index they have."""
    numbers = column_or_1d(check_array(values, ensure_2d=False, dtype=float, input_name=name), warn=True)
    check_consistent_length(frame, numbers)
    return np.asarray(numbers)


def _unused(name: str, frame: pd.DataFrame) -> str:
    while name in (*frame.columns, *frame.index.names):
        name += "_"
    return name
