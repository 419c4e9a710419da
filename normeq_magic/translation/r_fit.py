"""The estimator in R: `lm` on a formula, or on a matrix where rows are transformed or columns chosen."""

from ..design.layout import Coding
from ..formula import learnt
from ..model.robust import lags_of
from .design import crossed, explain_dropped, formula_text
from .script import Script

_PRAIS_WINSTEN = """\
whiten <- function(values) (values - memory * c(0, head(values, -1))) / sqrt(1 - memory^2)
y <- whiten(y)
X[] <- apply(X, 2, whiten)"""
_CHOLESKY = """\
root <- t(chol(error_cov))
y <- forwardsolve(root, y)
X[] <- forwardsolve(root, X)"""
_RIDGE = """\
# Ridge is least squares with one more row for each penalty. It has no standard errors.
result <- lm.fit(rbind(X, diag(sqrt({0}) * sd, ncol(X))), c(y, 0 * sd), tol = 0)
coef(result)"""
_ROW_SPACE = """\
# The minimum-norm solution lies in the space of the rows of X.
basis <- svd(X)$v[, seq_len({0}), drop = FALSE]"""
_ORTHONORMAL = """\
# The columns are so alike that sandwich would lose digits, so fit orthonormal ones.
basis <- backsolve(qr.R(qr(X, tol = 0)), diag({0}))"""
_EXPANDED = """\
covariance <- basis %*% covariance %*% t(basis)
estimates <- setNames(drop(basis %*% coef(reduced)), colnames(X))
result <- list(coefficients = estimates, df.residual = reduced$df.residual)"""
_WITHOUT_LEVERAGE_ONE = """\
# A row with leverage 1 says nothing of its variance; type = "{1}" would divide by zero.
omega <- function(residuals, diaghat, df) ifelse(diaghat < 1 - 1e-8, residuals^2 / (1 - diaghat)^{2:g}, 0)
covariance <- vcovHC({0}, omega = omega)"""
_ACROSS_GAPS = """\
# NeweyWest counts lags in rows, so give each gap rows of zeros.
scores <- matrix(0, max(step) + 1, {0}$rank)
scores[step + 1, ] <- estfun({0}) %*% bread({0}) / nobs({0})
covariance <- crossprod(scores)
for (lag in seq_len({1})) {{
  pairs <- crossprod(head(scores, -lag), tail(scores, -lag))
  covariance <- covariance + (1 - lag / ({1} + 1)) * (pairs + t(pairs))
}}"""


def write_fit(script: Script) -> None:
    facts, model, options = script.facts, script.model, script.facts.options
    explain_dropped(script)
    formula = _formula(script)
    tolerance = ", tol = 0" if facts.nearly_aliased else ""
    basis = _ROW_SPACE if facts.minimum_norm else _ORTHONORMAL if facts.nearly_aliased and options.robust else None
    transformed = options.generalised or model.penalised or basis
    if formula and not transformed and not (facts.nearly_aliased and facts.dropped):
        weights = facts.expressions.get("weights")
        weighting = f", weights = {script.number(weights, bare=True)}" if weights else ""
        # A level that is spelt otherwise in R becomes NA, and lm would drop its rows without a word.
        strict = ", na.action = na.fail" if any(("levels", n) in script.columns for n in model.formula.factors) else ""
        script.write("result <- lm({0}, data = {frame}{1})", formula, weighting + tolerance + strict)
    else:
        _write_matrix(script, formula)
        if model.penalised:
            return script.write(_RIDGE, script.literal(model.ridge))
        if basis:
            script.write(f"{basis}\nreduced <- lm(y ~ 0 + I(X %*% basis), tol = 0)", len(model.kept))
        else:
            script.write("result <- lm(y ~ 0 + X{0})", tolerance)
    _write_inference(script, reduced=bool(basis))


def _formula(script: Script) -> str | None:
    """None where R would make other columns from it."""
    spans = script.model.layout.spans
    order = list(dict.fromkeys(factor for span in spans for factor in span.term))
    for span in spans:
        wide = [coding.node for coding in span.codings if coding.size > 1]
        if wide != sorted(wide, key=order.index):  # R orders an interaction by each factor's first mention
            return None
        if any(coding.levels is not None and len(coding.levels) == 1 for coding in span.codings):
            return None
    return formula_text(script, spans)


def _write_matrix(script: Script, formula: str | None) -> None:
    facts, model, options = script.facts, script.model, script.facts.options
    if formula:
        script.write("X <- model.matrix({0}, droplevels({frame}))", formula)
    else:
        blocks = [crossed(script, [_block(script, coding) for coding in span.codings]) for span in model.layout.spans]
        script.write("X <- cbind(\n  {0}\n)", ",\n  ".join(["Intercept = 1"] * model.formula.intercept + blocks))
    if facts.dropped:
        script.write(
            "X <- X[, -{0}, drop = FALSE]", script.literal([c + model.formula.intercept for c in facts.dropped])
        )
    script.write("y <- {0}", script.number(model.formula.response))
    if weights := facts.expressions.get("weights"):
        script.write("w <- {0}", script.number(weights))
    if model.penalised:
        mean = "weighted.mean({0}, w)" if weights else "mean({0})"
        script.write("sd <- apply(X, 2, function(x) sqrt({0}))", mean.format(f"(x - {mean.format('x')})^2"))
        if not model.formula.intercept:
            script.write("sd <- ifelse(apply(X, 2, function(x) any(x != x[1])), sd, abs(X[1, ]))")
    if weights:
        script.write("y <- y * sqrt(w)\nX <- X * sqrt(w)")
    if model.rho is not None:
        script.comment("Prais-Winsten" + (", with the rho that the fit estimated." if options.ar1 == "auto" else "."))
        memory = "rho^diff(step)" if facts.has_gaps else "rep(rho, length(y) - 1)"
        script.write(f"rho <- {{0}}\nmemory <- c(0, {memory})\n{_PRAIS_WINSTEN}", script.literal(model.rho))
    if options.error_cov is not None:
        script.write(_CHOLESKY)


def _block(script: Script, coding: Coding) -> str:
    values, name = script.factor(coding.node), script.literal(coding.node.label)
    if coding.levels is not None:
        return script.fill("dummies({0}, {1})", values, name) + "[, -1, drop = FALSE]" * coding.contrast
    names = script.literal(coding.labels()) if learnt.width(coding.node) else name
    return f"matrix(as.numeric({values}), ncol = {coding.size}, dimnames = list(NULL, {names}))"


def _write_inference(script: Script, reduced: bool) -> None:
    facts, model, options = script.facts, script.model, script.facts.options
    fit, arguments = "reduced" if reduced else "result", "result, vcov. = covariance"
    if cluster := facts.expressions.get("cluster"):
        template = 'covariance <- vcovCL({0}, cluster = match({1}, unique({1})), type = "HC1")'
        script.write(template, fit, script.value(cluster))
        arguments += f", df = {len(model.survey.clusters or ()) - 1}"
    elif options.cov == "HAC":
        template = _ACROSS_GAPS if facts.has_gaps else "covariance <- NeweyWest({0}, lag = {1}, prewhite = FALSE)"
        script.write(template, fit, lags_of(model))
    elif (power := facts.leverage_power) and facts.has_leverage_one:
        script.write(_WITHOUT_LEVERAGE_ONE, fit, options.cov, 2 * power)
    elif options.robust:
        script.write('covariance <- vcovHC({0}, type = "{1}")', fit, options.cov)
    elif reduced:
        script.write("covariance <- vcov(reduced)")
    if reduced:
        script.write(_EXPANDED)
    plain = not (options.robust or reduced)
    script.write("summary(result)" if plain else "coeftest({0})", arguments)
    if options.level != 0.95:
        script.write("confint(result, level = {1})" if plain else "coefci({0}, level = {1})", arguments, options.level)
