"""Several models side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..diagnostics.analysis import Analysis
from ..diagnostics.finding import Finding
from ..wording import BLANK, code, count, names, number, p_phrase, percent, r_squared
from .coefficients import with_error
from .document import Collapsed, Document, Element, Heading, Row, Table, Text, facts
from .summary import estimator, findings_section, rows_used

_OPEN_COEFFICIENTS = 12
_LONG_FACTOR = 8
_MOST_COEFFICIENTS = 120
_CLOSE = 0.01


def _estimates(analysis: Analysis) -> dict[str, str]:
    cells = map(with_error, analysis.model.coefficients, analysis.inference.errors, strict=True)
    return dict(zip(analysis.model.names, cells, strict=True))


def _columns(analyses: Mapping[str, Analysis]) -> list[Heading]:
    return [Heading("", "name"), *(Heading(code(label), "right") for label in analyses)]


def _coefficient_rows(analyses: Mapping[str, Analysis]) -> list[Row]:
    """The levels of long factors come last, where they fold away."""
    estimates = list(map(_estimates, analyses.values()))
    layouts = [analysis.model.layout for analysis in analyses.values()]
    levels = {
        each.names[c] for each in layouts for span in each.spans if span.size > _LONG_FACTOR for c in span.columns
    }
    names = sorted(dict.fromkeys(name for cells in estimates for name in cells), key=levels.__contains__)
    return [Row([code(name), *(cells.get(name, "") for cells in estimates)]) for name in names]


def _statistic_rows(analyses: Mapping[str, Analysis], table: pd.DataFrame, units: str | None) -> list[Row]:
    responses = [code(analysis.model.formula.response.label) for analysis in analyses.values()]
    rows = [
        Row(["Response", *responses], ruled=True),
        Row(["Rows", *(f"{rows:,}" for rows in table["nobs"])]),
        Row(["R²", *map(r_squared, table["rsquared"])]),
        Row(["Adjusted R²", *map(r_squared, table["rsquared_adj"])]),
    ]
    if any(analysis.model.formula.absorbed for analysis in analyses.values()):
        absorbed = (names(node.label for node in each.model.formula.absorbed) for each in analyses.values())
        rows.insert(1, Row(["Absorbed", *absorbed]))
        rows.append(Row(["Within R²", *(r_squared(each.inference.rsquared_within) for each in analyses.values())]))
    if len(set(responses)) == 1 and table["aic"].notna().any():  # likelihoods of different responses do not compare
        rows.append(Row(["AIC", *(f"{aic:,.1f}" if np.isfinite(aic) else BLANK for aic in table["aic"])]))
    if units is not None:
        errors = table["cv_rmse"]
        marked = (number(error) + " (best)" * bool(errors.min() == error < errors.max()) for error in errors)
        rows.append(Row([f"Held-out {next(iter(analyses.values())).rmse_name} in {code(units)}", *marked]))
    for smaller in table["nested"].dropna().unique():
        tests = (
            f"{number(model.fvalue)}, {p_phrase(model.f_pvalue)}" if model.nested == smaller else ""
            for model in table.itertuples()
        )
        rows.append(Row([f"F against {code(smaller)}", *tests]))
    return rows


def side_by_side(analyses: Mapping[str, Analysis], table: pd.DataFrame, units: str | None) -> Table:
    return Table(_columns(analyses), _coefficient_rows(analyses) + _statistic_rows(analyses, table, units))


def cautions(analyses: Mapping[str, Analysis], table: pd.DataFrame, units: str | None) -> list[Text]:
    """On figures that stand side by side and do not compare."""
    formulas = [analysis.model.formula for analysis in analyses.values()]
    sentences = []
    if len(responses := dict.fromkeys(formula.response.label for formula in formulas)) > 1:
        sentences.append(f"R² does not compare between {names(responses)}: each is on its own scale.")
    if len({formula.intercept for formula in formulas}) > 1:
        sentences.append("R² without an intercept is uncentred, and does not compare with the others.")
    if units is not None and len(unranked := table.index[table["cv_rmse"].isna()]):
        sentences.append(f"Not ranked, for want of a held-out error in {code(units)}: {names(unranked)}.")
    return [Text(sentence, "muted") for sentence in sentences]


def _verdict(table: pd.DataFrame, units: str | None, rmse: str) -> Text:
    errors = table["cv_rmse"].dropna().sort_values(kind="stable")
    if units is None or len(errors) < 2:
        return Text("The models are not ranked: that takes held-out errors in common units.", "muted")
    (best, least), (second, next_least) = list(errors.items())[:2]
    if next_least <= (1 + _CLOSE) * least:
        return Text(f"{code(best)} and {code(second)} predict held-out {code(units)} about equally well.", "calm")
    lead = f"{rmse} {number(least)}, {percent(1 - least / next_least)} less than {code(second)}"
    return Text(f"{code(best)} predicts held-out {code(units)} best: {lead}.", "calm")


def _estimates_section(analyses: Mapping[str, Analysis], table: pd.DataFrame, units: str | None) -> list[Element]:
    columns = _columns(analyses)
    coefficients = _coefficient_rows(analyses)
    shown = coefficients[:_OPEN_COEFFICIENTS]
    rest = coefficients[_OPEN_COEFFICIENTS:]
    blocks: list[Element] = [Table(columns, shown + _statistic_rows(analyses, table, units))]
    blocks += cautions(analyses, table, units)
    if rest:
        folded: list[Element] = [Table(columns, rest[:_MOST_COEFFICIENTS])]
        if len(rest) > _MOST_COEFFICIENTS:
            folded.append(Text(f"The rest are in {code('.params')}.", "muted"))
        blocks.append(Collapsed(count(len(rest), "more coefficient"), folded))
    return blocks


def _findings_of(label: str, findings: Sequence[Finding]) -> Element:
    if not findings:
        return Text(f"✓ {code(label)}: no findings")
    warned = [finding.code for finding in findings if finding.severity == "warning"]
    kinds = ", ".join(dict.fromkeys(warned))
    summary = f"{count(len(warned), 'warning')} ({kinds})" if warned else count(len(findings), "note")
    return Collapsed(f"{code(label)}: {summary}", findings_section(findings))


def comparison_document(
    analyses: Mapping[str, Analysis], findings: Mapping[str, Sequence[Finding]], table: pd.DataFrame, units: str | None
) -> Document:
    first = next(iter(analyses.values()))
    estimators = "; ".join(dict.fromkeys(estimator(analysis.model) for analysis in analyses.values()))
    return [
        Text(f"{count(len(analyses), 'model')} on the same rows and folds", "title"),
        Text(f"{estimators} · {first.model.covariance.label} · {rows_used(first)}", "subtitle"),
        _verdict(table, units, first.rmse_name),
        facts(*((code(label), code(analysis.model.formula.text)) for label, analysis in analyses.items())),
        Text("Estimates" + " (standard errors)" * first.model.supports("standard errors"), "heading"),
        *_estimates_section(analyses, table, units),
        Text("Findings", "heading"),
        *(_findings_of(label, found) for label, found in findings.items()),
    ]
