"""The estimator and its errors in R."""

from functools import partial

from ..design.layout import Span
from ..errors import NormeqError
from .design import ErrorsText, EstimatorText, formula_text, has_margins, settings, write_matrix
from .script import Script

_SCALES = """sd <- sqrt(diag(cov.wt(X, {weights}, method = "ML")$cov))
constant <- apply(X, 2, function(x) all(x == x[1]))
sd <- ifelse(constant, abs(X[1, ]) * (colnames(X) != "Intercept"), sd)  # a constant counts by its size"""
_BY_SVD = """# The pseudo-inverse at rank {rank}.
parts <- svd(X, nu = {rank}, nv = {rank})
Q <- parts$u
inverse <- parts$v %*% (t(Q) / parts$d[1:{rank}])
estimates <- setNames(drop(inverse %*% y), colnames(X))
errors <- drop(y - X %*% estimates)
fit <- list(coefficients = estimates, df.residual = nrow(X) - {rank})"""
_RIDGE = """# Ridge is least squares with one more row for each penalty. It has no standard errors.
fit <- lm.fit(rbind(X, diag(sqrt({ridge}) * sd, ncol(X))), c(y, 0 * sd), tol = 0)"""
_LMROB = """# Its start is a random search, which can end elsewhere if two fits are about as good.
fit <- robustbase::lmrob({model}, k.max = 2000, max.it = 2000)"""
ESTIMATORS = {
    "least squares": EstimatorText("fit <- lm({model})"),
    "minimum norm": EstimatorText(_BY_SVD, needs_matrix=True),
    "ridge": EstimatorText(_RIDGE, needs_matrix=True, before=_SCALES, shown="coef(result)"),
    "resistant": EstimatorText(_LMROB),
}

ROW_TRANSFORMS = {
    "weights": "root <- sqrt({weights})\ny <- y * root\nX <- X * root",
    "ar1": """# Prais-Winsten
memory <- c(0, ({rho})^diff({step}))
whiten <- function(values) (values - memory * c(0, head(values, -1))) / sqrt(1 - memory^2)
y <- whiten(y)
X[] <- apply(X, 2, whiten)""",
    "error_cov": "root <- t(chol(error_cov))\ny <- forwardsolve(root, y)\nX[] <- forwardsolve(root, X)",
}

_FROM_QR = """# sandwich's own {errors} errors would differ here. They come from each row's pull on the estimates.
Q <- qr.Q(fit$qr)
inverse <- backsolve(qr.R(fit$qr), t(Q))
errors <- weighted.residuals(fit)"""
_BY_LEVERAGE = """spare <- 1 - rowSums(Q^2)
# A row with leverage 1 has no residual, and takes the residual variance.
squares <- ifelse(spare < 1e-8, sum(errors^2) / fit$df.residual, errors^2 / spare^%d)
fit$covariance <- crossprod(t(inverse) * sqrt(squares))"""
_BY_CLUSTER = """sums <- rowsum(t(inverse) * errors, {groups})
fit$covariance <- crossprod(sums) * nrow(sums) / (nrow(sums) - 1) * (nrow(Q) - 1) / fit$df.residual"""
_BY_TIME = """pulls <- matrix(0, max({step}) + 1, nrow(inverse))  # gaps are zeros
pulls[{step} + 1, ] <- t(inverse) * errors
fit$covariance <- crossprod(pulls)
for (lag in seq_len({lags})) {{
  pairs <- crossprod(head(pulls, -lag), tail(pulls, -lag))
  fit$covariance <- fit$covariance + (1 - lag / ({lags} + 1)) * (pairs + t(pairs))
}}"""
_VCOV_HC = 'fit$covariance <- sandwich::vcovHC(fit, type = "{errors}")'
ERRORS = {
    **dict.fromkeys(("none", "MM"), ErrorsText("", "")),
    "classical": ErrorsText("", "fit$covariance <- tcrossprod(inverse) * sum(errors^2) / fit$df.residual"),
    "HC0": ErrorsText(_VCOV_HC, "fit$covariance <- crossprod(t(inverse) * errors)"),
    "HC1": ErrorsText(_VCOV_HC, "fit$covariance <- crossprod(t(inverse) * errors) * nrow(Q) / fit$df.residual"),
    "HC2": ErrorsText(_VCOV_HC, _BY_LEVERAGE % 1),
    "HC3": ErrorsText(_VCOV_HC, _BY_LEVERAGE % 2),
    "HAC": ErrorsText("fit$covariance <- sandwich::NeweyWest(fit, lag = {lags}, prewhite = FALSE)", _BY_TIME),
    "cluster": ErrorsText('fit$covariance <- sandwich::vcovCL(fit, cluster = {groups}, type = "HC1")', _BY_CLUSTER),
}


def write_fit(script: Script, estimator: EstimatorText, errors: ErrorsText, transforms: list[str]) -> str:
    """Gives the lines that show the result."""
    recipe = script.recipe
    if recipe.estimator == "resistant" and recipe.nearly_aliased:
        raise NormeqError("The columns are too nearly alike for R's lmrob.", "Use poly(x, k), or center(x).")
    fields = settings(script)
    script.lines.append(estimator.text.format(model=_model(script, estimator, transforms), **fields))
    if estimator.shown:
        return estimator.shown
    if estimator.needs_matrix:  # sandwich needs an lm
        covariance = errors.written_out
    else:
        covariance = f"{_FROM_QR}\n{errors.written_out}" if recipe.errors_need_care else errors.library
    if covariance:
        script.lines.append(covariance.format_map(fields))
    arguments = f"result, vcov. = result$covariance, df = {script.model.covariance.df}" if covariance else "result"
    table, intervals = ("lmtest::coeftest", "lmtest::coefci") if covariance else ("summary", "confint")
    level = script.model.level
    return f"{table}({arguments})" + f"\n{intervals}({arguments}, level = {level})" * (level != 0.95)


def _model(script: Script, estimator: EstimatorText, transforms: list[str]) -> str:
    """The arguments of `lm`. It would drop, without a word, a row whose level is spelt otherwise in R."""
    recipe = script.recipe
    tolerance = ", tol = 0" if recipe.nearly_aliased else ""
    if estimator.needs_matrix or recipe.row_transforms not in ((), ("weights",)):
        write_matrix(script, estimator.before, *transforms)
        return f"y ~ 0 + X{tolerance}, na.action = na.fail"
    weights = script.model.request.expressions.get("weights")
    if formula := formula_text(script, partial(_r_agrees, script)):
        weighting = f", weights = {script.number(weights, bare=True).text}" if weights else ""
        strict = ", na.action = na.fail" if len(script.columns) > len(script.model.survey.kinds) else ""
        return f"{formula}{weighting}{tolerance}{strict}, data = df"
    centred = script.model.formula.intercept and recipe.rank > 1
    write_matrix(script, "X <- X[, -1, drop = FALSE]  # lm adds the intercept" if centred else "")
    weighting = f", weights = {script.number(weights).text}" if weights else ""
    return f"y ~ {'X' if centred else '0 + X'}{weighting}{tolerance}, na.action = na.fail"


def _r_agrees(script: Script, spans: list[Span]) -> bool:
    """R orders an interaction by each factor's first mention, and refuses a factor with one level."""
    order = list(dict.fromkeys(component for span in spans for component in span.term))
    wide = [[coding.node for coding in span.codings if coding.size > 1] for span in spans]
    return (
        all(components == sorted(components, key=order.index) for components in wide)
        and all(len(levels) > 1 for node, levels in script.model.survey.levels.items() if node in order)
        and (not script.recipe.dropped or has_margins(spans, script.model.formula.intercept))
    )
