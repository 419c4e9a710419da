"""The report on one fit: what did I get, can I trust it, what should I type next."""

from collections.abc import Sequence

import numpy as np

from ..design.selection import describe
from ..diagnostics.analysis import Analysis
from ..diagnostics.finding import Aspect, Finding
from ..model.estimation import Model
from ..model.inference import Inference
from ..model.robust import lags_of
from ..wording import BLANK, code, count, listing, number, p_phrase, r_squared, trimmed
from .coefficients import Coefficients, digits_for
from .document import Block, Code, Column, Document, Fold, Row, Table, Text

_OPEN_FINDINGS = 3
_LONGEST_TITLE = 300
_ASPECTS: tuple[Aspect, ...] = ("coefficients", "intervals", "predictions")
_FOLDS = {"shuffled": "shuffled folds", "clusters": "folds of whole clusters", "forward": "folds, forward in time"}


def estimator(model: Model) -> str:
    options, parts = model.options, []
    if model.penalised:
        parts.append(f"ridge, λ = {trimmed(model.ridge or 0, 3)}{' (chosen)' * (options.ridge == 'auto')}")
    if model.rho is not None:
        parts.append(f"GLS with AR(1) errors, ρ = {trimmed(model.rho, 3)}{' (estimated)' * (options.ar1 == 'auto')}")
    if options.error_cov is not None:
        parts.append("GLS with a known covariance")
    if weights := model.request.expressions.get("weights"):
        parts.append(f"{'weighted' if parts else 'least squares weighted'} by {code(weights.label)}")
    text = ", ".join([*(parts or ["ordinary least squares"]), *["minimum norm"] * options.pinv])
    return text[0].upper() + text[1:]


def kind_of_errors(model: Model) -> str:
    options, clusters = model.options, model.survey.clusters
    if model.penalised:
        return "no standard errors"
    if clusters is not None:
        by = code(model.request.expressions["cluster"].label)
        return f"errors clustered by {by} ({count(len(clusters), 'cluster')})"
    if options.cov == "HAC":
        return f"Newey–West errors ({count(lags_of(model), 'lag')})"
    return "classical errors" if options.cov == "classical" else f"robust errors ({options.cov})"


def rows_used(model: Model) -> str:
    left_out, timeline = model.data.totals.left_out, model.survey.timeline
    total = model.rows + sum(rows for reason, rows in left_out.items() if reason.kind != "lacks")
    text = count(total, "row") if total == model.rows else f"{model.rows:,} of {total:,} rows; {_why_left_out(model)}"
    if timeline and timeline.skipped and model.options.serial:
        text += f"; {count(timeline.skipped, 'time step')} skipped and allowed for"
    return text


def _why_left_out(model: Model) -> str:
    """A row may lack several values, and the finding counts those by column, so here they are one figure."""
    left_out = model.data.totals.left_out
    gaps = {reason: rows for reason, rows in left_out.items() if reason.kind in ("missing", "undefined")}
    if len(gaps) < 2:
        return describe(left_out)
    others = describe({reason: rows for reason, rows in left_out.items() if reason not in gaps})
    return "; ".join(filter(None, [f"{sum(gaps.values()):,} lack a value", others]))


def header(model: Model) -> list[Block]:
    title = model.formula.text
    title = title if len(title) <= _LONGEST_TITLE else title[:_LONGEST_TITLE] + " …"
    return [
        Text(code(title), "title"),
        Text(f"{estimator(model)} · {kind_of_errors(model)} · {rows_used(model)}", "muted"),
    ]


def verdict(analysis: Analysis, findings: Sequence[Finding]) -> Text:
    if not analysis.has_residuals:
        return Text("The coefficients reproduce these rows, but no residuals are left to judge them by.", "alarm")
    aspects = [aspect for aspect in _ASPECTS if aspect != "intervals" or not analysis.model.penalised]
    by_cause: dict[str, list[str]] = {}
    sound: list[str] = []
    for aspect in aspects:
        worst = next((finding for finding in findings if aspect in finding.affects), None)
        (sound if worst is None else by_cause.setdefault(worst.cause, [])).append(aspect)
    unchecked = any(finding.code == "few-rows" for finding in findings)
    if not by_cause and unchecked:
        return Text(f"There are too few rows to check the {listing(aspects)}.", "alarm")
    if not by_cause:
        return Text(f"The checks found no reason to doubt the {listing(sound, joiner='or')}.", "calm")
    *earlier, last = (f"the {listing(doubted)} ({cause})" for cause, doubted in by_cause.items())
    doubts = ", ".join([*earlier, f"and {last}"]) if earlier else last
    # Intervals and predictions rest on the coefficients, so they are not called sound without them.
    cleared = f"; the {listing(sound)} pass the checks" if "coefficients" in sound and not unchecked else ""
    return Text(f"Take care with {doubts}{cleared}.", "alarm")


def findings_section(findings: Sequence[Finding]) -> list[Block]:
    shown: set[str] = set()
    first, rest = (_findings_table(part, shown) for part in (findings[:_OPEN_FINDINGS], findings[_OPEN_FINDINGS:]))
    severities = [finding.severity for finding in findings[_OPEN_FINDINGS:]]
    kinds = [count(severities.count(kind), kind) for kind in dict.fromkeys(severities)]
    return [*([first] if first.rows else []), *([Fold(f"More: {listing(kinds)}", [rest])] if rest.rows else [])]


def _findings_table(findings: Sequence[Finding], shown: set[str]) -> Table:
    """A cell that mends several findings is printed once."""
    rows = []
    for position, finding in enumerate(findings):
        body: list[Block] = [Text(finding.title, "strong"), Text(finding.evidence)]
        for outcome, cell in finding.remedies:
            if cell in shown:
                body.append(Text(f"{outcome} The cell for that is above.", "muted"))
            else:
                body += [Text(outcome, "muted"), Code(cell)]
            shown.add(cell)
        badge = Text("▲ Warning" if finding.severity == "warning" else "Note", finding.severity)
        rows.append(Row([[badge], body], ruled=position > 0))
    return Table([Column("", "text"), Column("", "text")], rows)


def fit_section(analysis: Analysis) -> list[Block]:
    model, inference, cv = analysis.model, analysis.inference, analysis.validation
    figures = {
        "R²": r_squared(inference.rsquared),
        "Adjusted R²": r_squared(inference.rsquared_adj),
        "RMSE": number(analysis.rmse),
    }
    notes = []
    if cv is not None and analysis.has_residuals:
        figures["Held-out R²"] = _held_out_r2(*cv.r2_summary)
        figures |= {"Held-out RMSE": number(cv.rmse), "Mean-only RMSE": number(cv.baseline_rmse)}
        notes.append(f"{len(cv.r2)} {_FOLDS[cv.folding.scheme]}")
    if np.isfinite((test := inference.overall).fvalue):
        notes.append(f"F({test.df_num:,}, {test.df_denom:,}) = {number(test.fvalue)}, {p_phrase(test.pvalue)}")
    if not model.formula.intercept:
        notes.append("R² is uncentred")
    if model.options.generalised:
        notes.append("R² is of the transformed rows")
    table = Table([Column(title, "right") for title in figures], [Row(list(figures.values()))])
    return [Text("Fit", "heading"), table, *([Text(" · ".join(notes), "muted")] if notes else [])]


def _held_out_r2(mean: float, spread: float) -> str:
    if not np.isfinite(mean):
        return BLANK
    if mean < -10:  # the digits of a score from a few wild rows mean nothing
        return "below -10"
    shown = r_squared(mean)
    return f"{shown} ± {spread:.{len(shown.partition('.')[2])}f}"


def outlier_section(analysis: Analysis) -> list[Block]:
    model, everything = analysis.model, analysis.with_outliers
    if everything is None or everything.rows == model.rows:
        return []
    before, errors = dict(zip(everything.names, everything.coefficients, strict=True)), analysis.inference.errors
    rows = []
    for name, after, error in list(zip(model.names, model.coefficients, errors, strict=True))[:30]:
        old = before.get(name, np.nan)
        change = f"{number(100 * (after / old - 1), 2, signed=True)}%" if old and after / old > 0 else ""
        rows.append(
            Row([code(name), number(old, digits_for(old, error)), number(after, digits_for(after, error)), change])
        )
    rows.append(Row(["Rows", f"{everything.rows:,}", f"{model.rows:,}", ""], ruled=True))
    rows.append(Row(["R²", r_squared(Inference(everything).rsquared), r_squared(analysis.inference.rsquared), ""]))
    columns = [Column("Term", "name"), Column("With"), Column("Without"), Column("Change", "right")]
    return [Text("With and without the outliers", "heading"), Table(columns, rows)]


def main_sections(analysis: Analysis, findings: Sequence[Finding]) -> Document:
    return [
        *header(analysis.model),
        verdict(analysis, findings),
        *findings_section(findings),
        Text("Coefficients", "heading"),
        *Coefficients(analysis).blocks(),
        *outlier_section(analysis),
        *fit_section(analysis),
    ]
