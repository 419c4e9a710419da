"""The estimator in statsmodels: from a formula where patsy makes our columns in our order, or else from a matrix."""

import itertools

from ..design.layout import Coding, Span
from ..formula import learnt
from ..formula.terms import term_label
from ..model.robust import lags_of
from .design import crossed, explain_dropped, formula_text
from .python_script import FORMULA_NAMES
from .script import Code, Script

_MOST_TERMS = 200  # patsy parses by recursion
_WORST_CONDITION = 1e10  # statsmodels' pseudo-inverse loses digits from here, and whole columns from 1e15

_PRAIS_WINSTEN = """\
def whiten(values):
    return (values - values.shift(fill_value=0).mul(memory, axis=0)).div(np.sqrt(1 - memory**2), axis=0)
y, X = whiten(y), whiten(X)"""
_CHOLESKY = """\
root = np.linalg.cholesky(error_cov)
y, X = pd.Series(np.linalg.solve(root, y), y.index), pd.DataFrame(np.linalg.solve(root, X), X.index, X.columns)"""
_RIDGE = """\
# Ridge is least squares with one more row for each penalty. It has no standard errors.
stacked = sm.OLS(np.append(y, np.zeros_like(sd)), np.vstack([X, np.diag(np.sqrt({0!r}) * sd)]))
result = RegularizedResults(sm.OLS(y, X), pd.Series(stacked.fit(method="qr").params, X.columns))"""
_BY_QR = """\
# The columns differ so much in size, or are so alike, that statsmodels' own pseudo-inverse would lose digits.
q, r = np.linalg.qr(model.wexog)
model.pinv_wexog = np.linalg.solve(r, q.T)"""
_BY_SVD = """\
# The pseudo-inverse at rank {0}; left to itself, statsmodels can mistake rounding noise for a column.
u, s, vt = np.linalg.svd(model.wexog, full_matrices=False)
model.pinv_wexog = (vt[:{0}].T / s[:{0}]) @ u[:, :{0}].T"""
_INVERTED = """\
model.df_model, model.df_resid = {0} - model.k_constant, model.nobs - {0}
solution = model.pinv_wexog @ model.wendog, model.pinv_wexog @ model.pinv_wexog.T
result = RegressionResultsWrapper(RegressionResults(model, *solution, {1}))"""
# Where statsmodels' own sandwich would differ from ours, it is replaced by one from each row's pull on the estimates.
_PULLS = "pulls = (model.pinv_wexog * np.asarray(result.wresid)).T"
_BY_ROW = """\
# statsmodels would divide by zero where a leverage is 1, and lose digits where columns are alike.
spare = 1 - np.einsum("ij,ji->i", model.wexog, model.pinv_wexog)
pulls /= np.where(spare > 1e-8, spare, np.inf)[:, None]{0}
result._results.cov_params_default = pulls.T @ pulls"""
_BY_CLUSTER = """\
# statsmodels would count aliased columns, and lose digits where columns are alike.
sums = pd.DataFrame(pulls).groupby({0}).sum().to_numpy()
result._results.cov_params_default = sums.T @ sums * len(sums) / (len(sums) - 1) * (model.nobs - 1) / model.df_resid"""
_BY_TIME = """\
# statsmodels would count lags in rows, and lose digits where columns are alike.
result._results.cov_params_default = S_hac_simple({0}, {1})"""
_GAPS_AS_ZEROS = "pd.DataFrame(pulls, step).reindex(range(step[-1] + 1), fill_value=0).to_numpy()"


def write_fit(script: Script) -> None:
    facts, model, options = script.facts, script.model, script.facts.options
    explain_dropped(script)
    estimator = _from_formula(script) or _from_matrix(script)
    if model.penalised:
        return script.write(_RIDGE, model.ridge)
    inversion = _BY_SVD if facts.minimum_norm else _BY_QR if facts.condition > _WORST_CONDITION else None
    covariance, correction = _covariance(script)
    if inversion or correction:
        script.write("model = {0}", estimator)
        estimator = "model"
    if inversion:
        script.write(f"{inversion}\n{_INVERTED}", len(model.kept), covariance or "use_t=True")
    else:
        script.write("result = {0}.fit({1})", estimator, covariance)
    if correction:
        script.write(_PULLS)
        script.lines.append(correction)
    if options.level != 0.95:
        script.write("intervals = result.conf_int(alpha={0:.12g})", 1 - options.level)


def _covariance(script: Script) -> tuple[str, str]:
    """The arguments of `fit`, and any lines that then correct its errors."""
    facts, model, kind = script.facts, script.model, script.facts.options.cov
    if cluster := facts.expressions.get("cluster"):
        groups = script.fill("pd.factorize({0})[0]", script.value(cluster))
        own = facts.minimum_norm or facts.nearly_aliased
        settings = f'"groups": {groups}' + ', "use_correction": False' * own
        correction = script.fill(_BY_CLUSTER, groups) if own else ""
        return f'cov_type="cluster", cov_kwds={{{settings}}}, use_t=True', correction
    if kind == "HAC":
        lags, pulls = lags_of(model), script.fill(_GAPS_AS_ZEROS) if facts.has_gaps else "pulls"
        correction = script.fill(_BY_TIME, pulls, lags) if facts.has_gaps or facts.nearly_aliased else ""
        return f'cov_type="HAC", cov_kwds={{"maxlags": {lags}}}, use_t=True', correction
    if (power := facts.leverage_power) and (facts.nearly_aliased or facts.has_leverage_one):
        return 'cov_type="HC0", use_t=True', script.fill(_BY_ROW, "" if power == 1 else f" ** {power}")
    return "" if kind == "classical" else f'cov_type="{kind}", use_t=True', ""


def _from_formula(script: Script) -> str | None:
    facts, model, dropped = script.facts, script.model, set(script.facts.dropped)
    spans = [span for span in model.layout.spans if not dropped.issuperset(span.columns.tolist())]
    if (
        facts.options.generalised
        or model.penalised
        or len(spans) > _MOST_TERMS
        or facts.names & FORMULA_NAMES
        or any(dropped.intersection(span.columns.tolist()) for span in spans)
        or any(factor.kind == "learnt" and factor.value == "poly" for span in spans for factor in span.term)
        or not _patsy_agrees(spans, model.formula.intercept)
        or not (formula := formula_text(script, spans))
    ):
        return None
    if weights := facts.expressions.get("weights"):
        values = script.number(weights)
        return script.fill("smf.wls({0}, data={frame}, weights={1})", script.literal(formula), values)
    return script.fill("smf.ols({0}, data={frame})", script.literal(formula))


def _patsy_agrees(spans: list[Span], intercept: bool) -> bool:
    """Patsy groups terms by their numeric factors, those with none first, and has its own rule for baselines."""
    numeric = [frozenset(coding.node for coding in span.codings if coding.levels is None) for span in spans]
    groups = [group for group, _ in itertools.groupby([frozenset(), *numeric])]
    if len(groups) != len(set(groups)):
        return False
    terms, has_constant = {frozenset(span.term) for span in spans}, intercept
    for span in spans:
        for coding in (coding for coding in span.codings if coding.levels is not None):
            margin = frozenset(span.term) - {coding.node}
            if not (coding.contrast and margin in terms if margin else coding.contrast == has_constant):
                return False
            has_constant = True
    return True


def _from_matrix(script: Script) -> str:
    facts, model = script.facts, script.model
    blocks = [_term(script, span) for span in model.layout.spans]
    if model.formula.intercept:
        blocks.insert(0, script.fill('pd.Series(1.0, {frame}.index, name="Intercept")'))
    response = script.number(model.formula.response)
    weights = script.number(facts.expressions["weights"]) if "weights" in facts.expressions else None
    script.write("X = pd.concat([\n{0}], axis=1).astype(float)", "".join(f"    {block},\n" for block in blocks))
    if facts.dropped:
        script.write("X = X.drop(columns=X.columns[{0}])", [c - (not model.formula.intercept) for c in facts.dropped])
    script.write("y = {0}", response)
    if model.penalised:
        average = ", axis=0" + (f", weights={weights}" if weights else "")
        script.write("sd = np.sqrt(np.average((X - np.average(X{0})) ** 2{0}))", average)
        if not model.formula.intercept:
            script.write("sd = np.where(X.nunique() > 1, sd, X.abs().max())  # a constant is penalised by its size")
    return _estimator(script, weights)


def _estimator(script: Script, weights: Code | None) -> str:
    """Of `y` on `X`. Where statsmodels has no estimator that whitens the rows as we do, they are whitened first."""
    facts, model, options = script.facts, script.model, script.facts.options
    if options.error_cov is not None and not (options.robust or model.penalised):
        return script.fill("sm.GLS(y, X, sigma=error_cov)")
    if weights and not (options.generalised or model.penalised):
        return script.fill("sm.WLS(y, X, weights={0})", weights)
    if weights:
        script.write("root = np.sqrt({0})\ny, X = y * root, X.mul(root, axis=0)", weights)
    if model.rho is not None:
        script.comment("Prais–Winsten" + (", with the ρ that the fit estimated." if options.ar1 == "auto" else "."))
        gaps = "np.diff(step)" if facts.has_gaps else "np.ones(len(y) - 1)"
        script.write(f"rho = {{0!r}}\nmemory = np.append(0, rho ** {gaps})\n{_PRAIS_WINSTEN}", model.rho)
    if options.error_cov is not None:
        script.write(_CHOLESKY)
    return script.fill("sm.OLS(y, X)")


def _term(script: Script, span: Span) -> str:
    if not span.is_number:
        return crossed(script, [_block(script, coding) for coding in span.codings])
    values = script.number(span.term[0])
    named = values.text == script.reference(span.label)
    return values.text if named else f"{values.within()}.rename({script.literal(span.label)})"


def _block(script: Script, coding: Coding) -> str:
    """One factor's columns as a frame, under our names."""
    values, name = script.factor(coding.node), term_label((coding.node,))
    if coding.levels is not None:
        prefix, baseline = (f"{name}[T.", ", drop_first=True") if coding.contrast else (f"{name}[", "")
        template = 'pd.get_dummies({0}{1}, dtype=float).add_prefix({2}).add_suffix("]")'
        return script.fill(template, values, baseline, script.literal(prefix))
    if learnt.width(coding.node) is None:
        return f"{script.as_float(values).within()}.to_frame({script.literal(name)})"
    return script.fill("pd.DataFrame(np.asarray({0}), {frame}.index, {1})", values, script.literal(coding.labels()))
