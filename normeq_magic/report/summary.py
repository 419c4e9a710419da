"""The report on one fit: what did I get, can I trust it, what should I type next."""

from collections.abc import Sequence

import numpy as np

from ..design.selection import describe
from ..diagnostics.analysis import Analysis
from ..diagnostics.checks.instruments import holding_interval
from ..diagnostics.finding import Finding
from ..diagnostics.verdict import Verdict
from ..model.fitted import Model
from ..wording import code, count, listing, number, p_phrase, p_value, r_squared, trimmed
from .coefficients import Coefficients, digits_for
from .document import Collapsed, Document, Element, Heading, Row, Snippet, Table, Text
from .effects import effects_section

_FINDING_LINES = 13  # what the first 450 pixels leave between the verdict and the coefficients
_LISTED_WARNINGS = 7
_BADGES = {"warning": Text("▲ Warning", "warning"), "note": Text("Note", "note")}
_FOLDS = {"shuffled": "shuffled folds", "clusters": "folds of whole clusters", "forward": "folds, forward in time"}


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def estimator(model: Model) -> str:
    labels = [part.label for part in model.parts if part.label]
    if weights := model.survey.selection.weights:
        labels.append(f"{'weighted' if labels else 'least squares weighted'} by {code(weights.label)}")
    labels = labels or ["least squares" if model.formula.absorbed else "ordinary least squares"]
    if groups := [model.survey.groups[node] for node in model.formula.absorbed]:
        labels.append(f"absorbing {listing(f'{code(own.node.label)} ({len(own):,})' for own in groups)}")
    if counts := model.survey.selection.counts:
        labels.append(f"each row counted {code(counts.label)} times")
    if history := model.survey.state.history:
        within = f" within {code(history.panel.label)}" if history.panel else ""
        labels.append(f"lags in steps of {history.step} in {code(history.time.label)}{within}")
    return _capitalised(", ".join(labels))


def rows_used(analysis: Analysis) -> str:
    used = analysis.model.rows
    survey = analysis.model.survey
    total = used + sum(rows for reason, rows in analysis.data.left_out.items() if reason.kind != "lacks")
    text = count(total, "row") if total == used else f"{used:,} of {total:,} rows; {_why_left_out(analysis)}"
    if survey.timeline and survey.timeline.skipped and survey.tails:
        text += f"; {count(survey.timeline.skipped, 'time step')} skipped and allowed for"
    return text


def _why_left_out(analysis: Analysis) -> str:
    """A row may lack several values, and the finding counts those by column, so here they are one figure."""
    left_out = analysis.data.left_out
    gaps = {reason: rows for reason, rows in left_out.items() if reason.kind in ("missing", "undefined")}
    if len(gaps) < 2:
        return describe(left_out)
    others = describe({reason: rows for reason, rows in left_out.items() if reason not in gaps})
    return "; ".join(filter(None, [f"{sum(gaps.values()):,} lack a value", others]))


def header(analysis: Analysis) -> list[Element]:
    model = analysis.model
    return [
        Text(code(model.formula.text), "title"),
        Text(f"{estimator(model)} · {model.covariance.label} · {rows_used(analysis)}", "subtitle"),
    ]


def sentence(model: Model, verdict: Verdict) -> Text:
    share = "these" if model.supports("leave-one-out") else "most"
    exact = "" if model.has_residuals else f"The fit reproduces {share} rows exactly. "
    absent = "".join(f" This fit has no {aspect}." for aspect in sorted(verdict.doubts - verdict.causes.keys()))
    by_cause: dict[str, list[str]] = {}
    for aspect, cause in verdict.causes.items():
        by_cause.setdefault(cause, []).append(aspect)
    if not by_cause:
        quiet = f"The checks found no reason to doubt the {listing(verdict.sound, joiner='or')}."
        return Text(f"{exact}{quiet} Passing them does not show cause.{absent}", "calm")
    *earlier, last = (f"the {listing(doubted)} ({cause})" for cause, doubted in by_cause.items())
    doubts = ", ".join([*earlier, f"and {last}"]) if earlier else last
    cleared = f"; the {listing(verdict.sound)} pass the checks" if verdict.sound else ""
    return Text(f"{exact}Take care with {doubts}{cleared}.{absent}", "alarm")


def findings_section(findings: Sequence[Finding]) -> list[Element]:
    """A line for each warning, then the notes. The worst warning is open, in the room that the others leave."""
    warnings = [_finding(finding) for finding in findings if finding.severity == "warning"]
    notes = [_finding(finding) for finding in findings if finding.severity == "note"]
    folds = [
        *warnings[:_LISTED_WARNINGS],
        *_on_one_line(warnings[_LISTED_WARNINGS:], "more warning"),
        *_on_one_line(notes, "note"),
    ]
    if not warnings:
        return [*folds]
    worst, *others = folds
    return [worst._replace(open_lines=_FINDING_LINES - len(others)), *others]


def _on_one_line(folds: list[Collapsed], noun: str) -> list[Collapsed]:
    return [Collapsed(count(len(folds), noun), folds)] if len(folds) > 1 else folds


def _finding(finding: Finding) -> Collapsed:
    blocks: list[Element] = [Text(finding.evidence)]
    for outcome, cell in finding.remedies:
        blocks += [Text(outcome, "muted"), Snippet(cell)]
    return Collapsed(finding.title, blocks, _BADGES[finding.severity])


def fit_section(analysis: Analysis) -> list[Element]:
    model = analysis.model
    inference = analysis.inference
    cv = analysis.validation
    figures = {
        "R²": r_squared(inference.rsquared),
        "Adjusted R²": r_squared(inference.rsquared_adj),
        **({"Within R²": r_squared(inference.rsquared_within)} if model.formula.absorbed else {}),
        _capitalised(analysis.rmse_name): number(analysis.rmse),
    }
    notes = []
    if cv is not None and model.has_residuals:
        hopeless = cv.pooled_r2 < -10  # its digits mean nothing
        figures["Held-out R²"] = "below -10" if hopeless else r_squared(cv.pooled_r2)
        figures[f"Held-out {analysis.rmse_name}"] = number(cv.rmse)
        figures[f"Mean-only {analysis.rmse_name}"] = number(cv.baseline_rmse)
        if (back := analysis.retransformation) and model.formula.response.kind != "column":
            figures[f"Held-out {analysis.rmse_name} in {code(back.target.label)}"] = number(analysis.original_rmse)
        notes.append(f"{len(cv.r2)} {_FOLDS[cv.folding.scheme]}")
    if np.isfinite((test := inference.overall).fvalue):
        notes.append(
            f"F({test.df_num:,}, {trimmed(test.df_denom, 3)}) = {number(test.fvalue)}, {p_phrase(test.pvalue)}"
        )
    if not model.formula.intercept:
        notes.append("R² is uncentred")
    if not model.design.only_weighted:
        notes.append("R² is of the transformed rows")
    table = Table([Heading(title, "right") for title in figures], [Row(list(figures.values()))])
    return [Text("Fit", "heading"), table, *([Text(" · ".join(notes), "muted")] if notes else [])]


def first_stage_section(analysis: Analysis) -> list[Element]:
    instruments = analysis.instruments
    if instruments is None or not instruments.names:
        return []
    several = len(instruments.names) > 1
    titles = ["F", "p", "Partial R²", *["F given the others"] * several]
    rows = [
        Row([code(name), number(fvalue), p_value(pvalue), r_squared(share), *[number(conditional)] * several])
        for name, fvalue, pvalue, share, conditional in instruments.first_stage.itertuples()
    ]
    table = Table([Heading("Instrumented", "name"), *(Heading(title, "right") for title in titles)], rows)
    interval = holding_interval(instruments)
    return [Text("First stage", "heading"), table, *[Text(interval, "muted")] * bool(interval)]


def outlier_section(analysis: Analysis) -> list[Element]:
    model = analysis.model
    untrimmed = analysis.with_outliers
    if untrimmed is None or untrimmed.model.rows == model.rows:
        return []
    errors = analysis.inference.errors
    rows = []
    for name, after, error in list(zip(model.names, model.coefficients, errors, strict=True))[:30]:
        old = untrimmed.estimates.get(name, np.nan)
        change = f"{number(100 * (after / old - 1), 2, signed=True)}%" if old and after / old > 0 else ""
        rows.append(
            Row([code(name), number(old, digits_for(old, error)), number(after, digits_for(after, error)), change])
        )
    rows.append(Row(["Rows", f"{untrimmed.model.rows:,}", f"{model.rows:,}", ""], ruled=True))
    rows.append(Row(["R²", r_squared(untrimmed.inference.rsquared), r_squared(analysis.inference.rsquared), ""]))
    columns = [Heading("Term", "name"), Heading("With"), Heading("Without"), Heading("Change", "right")]
    return [Text("With and without the outliers", "heading"), Table(columns, rows)]


def main_sections(analysis: Analysis, verdict: Verdict) -> Document:
    return [
        *header(analysis),
        sentence(analysis.model, verdict),
        *findings_section(verdict.findings),
        Text("Coefficients", "heading"),
        *Coefficients(analysis).blocks(),
        *effects_section(analysis),
        *first_stage_section(analysis),
        *outlier_section(analysis),
        *fit_section(analysis),
    ]
