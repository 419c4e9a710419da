"""The estimator and its errors in statsmodels."""

import itertools
from functools import partial

from ..design.layout import Span
from .design import ErrorsText, EstimatorText, formula_text, has_margins, settings, write_matrix
from .script import Script

_MOST_TERMS = 200  # patsy parses by recursion
_FORMULA_NAMES = {"C", "I", "Q", "np", "pd", "special", "bs", "ns", "fill"}  # a column so named would hide it

_INVERTED = """
model.df_model = {rank} - model.k_constant
model.df_resid = model.nobs - {rank}
solution = model.pinv_wexog @ model.wendog, model.pinv_wexog @ model.pinv_wexog.T
fit = linear_model.RegressionResultsWrapper(linear_model.RegressionResults(model, *solution, use_t=True))"""
_BY_QR = """model = {model}
# The columns differ so much in size, or are so alike, that statsmodels' own pseudo-inverse would lose digits.
q, r = np.linalg.qr(model.wexog)
model.pinv_wexog = np.linalg.solve(r, q.T)"""
_BY_SVD = """model = {model}
# The pseudo-inverse at rank {rank}; left to itself, statsmodels can mistake rounding noise for a column.
u, s, vt = np.linalg.svd(model.wexog, full_matrices=False)
model.pinv_wexog = (vt[:{rank}].T / s[:{rank}]) @ u[:, :{rank}].T"""
_RIDGE = """# Ridge is least squares with one more row for each penalty. It has no standard errors.
stacked = sm.OLS(np.append(y, np.zeros_like(sd)), np.vstack([X, np.diag(np.sqrt({ridge}) * sd)]))
fit = elastic_net.RegularizedResults({model}, pd.Series(stacked.fit(method="qr").params, X.columns))"""
_SCALES = """sd = np.sqrt(np.average((X - np.average(X, 0, {weights})) ** 2, 0, {weights}))
sd = np.where(X.nunique() > 1, sd, X.abs().max() * (X.columns != "Intercept"))  # a constant counts by its size"""
ESTIMATORS = {
    "least squares": EstimatorText("fit = {model}.fit({options})"),
    "minimum norm": EstimatorText(_BY_SVD + _INVERTED),
    "ridge": EstimatorText(_RIDGE, needs_matrix=True, before=_SCALES, shown="result.params"),
}

ROW_TRANSFORMS = {
    "weights": "root = np.sqrt({weights})\ny = y * root\nX = X.mul(root, axis=0)",
    "ar1": """# Prais–Winsten
memory = np.append(0, ({rho}) ** np.diff({step}))
y = (y - y.shift(fill_value=0) * memory) / np.sqrt(1 - memory**2)
X = (X - X.shift(fill_value=0) * memory[:, None]) / np.sqrt(1 - memory[:, None] ** 2)""",
    "error_cov": """root = np.linalg.cholesky(error_cov)
y = pd.Series(np.linalg.solve(root, y), y.index)
X = pd.DataFrame(np.linalg.solve(root, X), X.index, X.columns)""",
}

_WRITTEN_OUT = """# statsmodels' own {errors} errors would differ here. They come from each row's pull on the estimates.
inverse = fit.model.pinv_wexog
errors = np.asarray(fit.wresid)
%s
vars(fit._results).update(cov_params_default=covariance, cov_type="{errors}", df_resid_inference={df})
fit.cov_kwds["description"] = "The standard errors are {errors}."\
"""
_BY_ROW = "covariance = (inverse * errors**2) @ inverse.T"
_BY_LEVERAGE = """spare = 1 - np.einsum("ij,ji->i", fit.model.wexog, inverse)
# A row with leverage 1 has no residual, and takes the residual variance.
squares = np.where(spare < 1e-8, fit.scale, errors**2 / spare.clip(1e-8) ** %d)
covariance = (inverse * squares) @ inverse.T"""
_BY_CLUSTER = """sums = pd.DataFrame((inverse * errors).T).groupby({groups}).sum().to_numpy()
covariance = sums.T @ sums * len(sums) / (len(sums) - 1) * (fit.nobs - 1) / fit.df_resid"""
_BY_TIME = """pulls = np.zeros(({step}[-1] + 1, len(inverse)))  # gaps are zeros
pulls[{step}] = (inverse * errors).T
covariance = sandwich_covariance.S_hac_simple(pulls, {lags})"""
ERRORS = {
    **dict.fromkeys(("none", "classical"), ErrorsText("", "")),
    "HC0": ErrorsText('cov_type="HC0", use_t=True', _BY_ROW),
    "HC1": ErrorsText('cov_type="HC1", use_t=True', _BY_ROW + " * fit.nobs / fit.df_resid"),
    "HC2": ErrorsText('cov_type="HC2", use_t=True', _BY_LEVERAGE % 1),
    "HC3": ErrorsText('cov_type="HC3", use_t=True', _BY_LEVERAGE % 2),
    "HAC": ErrorsText('cov_type="HAC", cov_kwds={{"maxlags": {lags}}}, use_t=True', _BY_TIME),
    "cluster": ErrorsText('cov_type="cluster", cov_kwds={{"groups": {groups}}}, use_t=True', _BY_CLUSTER),
}


def write_fit(script: Script, estimator: EstimatorText, errors: ErrorsText, transforms: list[str]) -> str:
    """Gives the line that shows the result."""
    recipe = script.recipe
    if recipe.estimator == "least squares" and recipe.ill_conditioned:
        estimator = EstimatorText(_BY_QR + _INVERTED)
    written_out = errors.written_out and (recipe.errors_need_care or _INVERTED in estimator.text)
    fields = settings(script)
    options = "" if written_out else errors.library.format_map(fields)
    script.lines.append(estimator.text.format(model=_model(script, estimator, transforms), options=options, **fields))
    if estimator.shown or script.model.rows == recipe.rank:  # with no residuals, statsmodels may fail to make its table
        return estimator.shown or "result.params"
    if written_out:
        script.lines.append((_WRITTEN_OUT % errors.written_out).format_map(fields))
    return "result.summary()" if script.model.level == 0.95 else f"result.summary(alpha={1 - script.model.level:.12g})"


def _model(script: Script, estimator: EstimatorText, transforms: list[str]) -> str:
    """Where statsmodels has no model that transforms the rows as we do, they are transformed first."""
    recipe = script.recipe
    if recipe.row_transforms == ("error_cov",) and recipe.errors == "classical" and not estimator.needs_matrix:
        write_matrix(script)
        return "sm.GLS(y, X, sigma=error_cov)"
    if estimator.needs_matrix or recipe.row_transforms not in ((), ("weights",)):
        write_matrix(script, estimator.before, *transforms)
        return "sm.OLS(y, X)"
    kind = "WLS" if recipe.row_transforms else "OLS"
    weighting = f", weights={settings(script)['weights']}" if recipe.row_transforms else ""
    if formula := formula_text(script, partial(_patsy_agrees, script)):
        return f"smf.{kind.lower()}({script.literal(formula)}, data=df{weighting})"
    write_matrix(script)
    return f"sm.{kind}(y, X{weighting})"


def _patsy_agrees(script: Script, spans: list[Span]) -> bool:
    """Patsy has no `poly`, and groups terms by their numeric factors, those with none first."""
    numeric = [frozenset(coding.node for coding in span.codings if coding.levels is None) for span in spans]
    groups = [group for group, _ in itertools.groupby([frozenset(), *numeric])]
    return (
        len(spans) <= _MOST_TERMS
        and _FORMULA_NAMES.isdisjoint(script.recipe.names)
        and not any(
            component.kind == "learnt" and component.value == "poly" for span in spans for component in span.term
        )
        and len(groups) == len(set(groups))
        and has_margins(spans, script.model.formula.intercept)
    )
