"""Fits as a paper shows them: errors beneath the estimates, and beneath those how each was fitted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from ..diagnostics.analysis import Analysis
from ..formula.terms import term_label
from ..model.fitted import Model
from ..wording import code, count, names, number, r_squared
from .coefficients import digits_for
from .document import Heading, Row, Table, Text
from .summary import estimator

_STARS = (0.1, 0.05, 0.01)
_MOST_NAMED = 12


class Estimates(NamedTuple):
    table: pd.DataFrame  # as a fit's own
    facts: Mapping[str, str]


def facts_of(analysis: Analysis) -> dict[str, str]:
    """What a reader has to know beside the estimates. Whatever does not apply is empty."""
    model = analysis.model
    inference = analysis.inference
    strengths = analysis.instruments.first_stage["fvalue"] if analysis.instruments else ()
    formula = model.formula
    return {
        "Response": code(formula.response.label),
        "Absorbed": names((node.label for node in formula.absorbed), _MOST_NAMED),
        "Instrumented": names(map(term_label, formula.instrumented), _MOST_NAMED),
        "Instruments": names(map(term_label, formula.instruments), _MOST_NAMED),
        "First-stage F": ", ".join(map(number, strengths)),
        "Dropped": names(model.aliased_names, _MOST_NAMED),
        "Errors": _kind_of_errors(model),
        "Clusters": ", ".join(f"{code(way.node.label)} ({len(way):,})" for way in model.survey.ways),
        "Rows": f"{model.rows:,}",
        "R²": r_squared(inference.rsquared),
        "Within R²": r_squared(inference.rsquared_within) if formula.absorbed else "",
        "Estimator": estimator(model),
    }


def _kind_of_errors(model: Model) -> str:
    covariance = model.covariance
    if covariance.name == "HAC":
        return covariance.label.replace(" errors", "")
    return {"cluster": "clustered", "MM": "robust (MM)"}.get(covariance.name, covariance.name)


def notes_on(models: Mapping[str, Model]) -> list[Text]:
    """For the foot of an exported table. What all the models share is said once."""
    notes = {label: _note(model) for label, model in models.items()}
    if len(shared := set(notes.values())) == 1:
        return [Text(shared.pop())]
    return [Text(f"{code(label)}: {note}") for label, note in notes.items()]


def _note(model: Model) -> str:
    note = f"{estimator(model)}; {model.covariance.label}; {count(model.rows, 'row')}."
    if instruments := model.formula.instruments:
        note += f" Instruments: {names(map(term_label, instruments), _MOST_NAMED)}."
    if model.aliased_names:
        note += f" Dropped as aliased or constant: {names(model.aliased_names, _MOST_NAMED)}."
    return note


def journal_table(
    fits: Mapping[str, Estimates], terms: Sequence[str], labels: Mapping[str, str], digits: int | None, stars: bool
) -> tuple[Table, list[Text]]:
    rows = []
    for term in terms:
        cells = [_cells(own.table, term, digits, stars) for own in fits.values()]
        estimates, errors = zip(*cells, strict=True)
        rows.append(Row([code(labels.get(term, term)), *estimates]))
        rows += [Row(["", *errors], muted=True)] * any(errors)
    facts = pd.DataFrame([own.facts for own in fits.values()], list(fits)).fillna("")
    facts["Response"] = facts["Response"].replace({code(name): code(label) for name, label in labels.items()})
    for fact, cells in facts.drop(columns=["Estimator", "Caveat"]).items():
        rows += [Row([fact, *cells], ruled=fact == "Response")] * any(cells)
    notes = ["Standard errors are in brackets."] * any(facts["Errors"] != "none")
    notes += [", ".join(f"{'*' * n} p < {level}" for n, level in enumerate(_STARS, 1)) + "."] * stars
    for method, own in facts.groupby((facts["Estimator"] + ". " + facts["Caveat"]).str.strip(), sort=False):
        notes.append(method if len(own) == len(fits) else f"{names(own.index, len(own))}: {method}")
    columns = [Heading("", "name"), *(Heading(code(label), "right") for label in fits)]
    return Table(columns, rows), [Text(" ".join(notes), "muted")]


def _cells(table: pd.DataFrame, term: str, digits: int | None, stars: bool) -> tuple[str, str]:
    if term not in table.index:
        return "", ""
    estimate, error, pvalue = (float(table.at[term, name]) for name in ("estimate", "std_error", "pvalue"))
    marks = "*" * sum(pvalue < level for level in _STARS) * stars
    if digits is None:
        return number(estimate, digits_for(estimate, error)) + marks, f"({number(error)})" * (error >= 0)
    return f"{estimate:z,.{digits}f}{marks}", f"({error:,.{digits}f})" * (error >= 0)
