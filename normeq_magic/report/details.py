"""The folded sections: checks passed, influential rows, conditioning and the audit."""

import platform
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from .. import threads
from ..design.levels import level_text
from ..diagnostics.analysis import Analysis
from ..diagnostics.conditioning import MOST_SPECTRUM_COLUMNS, correlated_pairs, spectrum
from ..diagnostics.sample import largest
from ..model.fitted import Model
from ..version import __version__
from ..wording import code, count, listing, number, p_value
from .document import Collapsed, Element, Heading, Row, Table, Text, facts

_TEST_NAMES = {
    "breusch_pagan": "Breusch–Pagan",
    "reset": "RESET",
    "jarque_bera": "Jarque–Bera",
    "durbin_watson": "Durbin–Watson",
    "over_identification": "Over-identification",
    "endogeneity": "Endogeneity (Wu–Hausman)",
}


def folded_sections(analysis: Analysis, passed: Sequence[str]) -> list[Element]:
    model = analysis.model
    influence = [_influential(analysis)] if model.has_residuals and model.supports("least squares") else []
    return [_checks(analysis, passed), *influence, _conditioning(model), _audit(analysis)]


def _checks(analysis: Analysis, passed: Sequence[str]) -> Collapsed:
    blocks: list[Element] = [Text(f"✓ {statement}") for statement in passed]
    tests = [
        Row([_TEST_NAMES[name], number(statistic), p_value(pvalue)])
        for name, (statistic, pvalue) in analysis.tests.items()
        if np.isfinite(statistic)
    ]
    if tests:
        blocks.append(Table([Heading("Test", "name"), Heading("Statistic"), Heading("p", "right")], tests))
        blocks.append(
            Text("A small p is no warning by itself: with many rows, harmless flaws are significant too.", "muted")
        )
    return Collapsed(f"{count(len(passed), 'check')} passed", blocks)


def _influential(analysis: Analysis) -> Collapsed:
    rows = analysis.scan.notable
    statistics = analysis.statistics
    standardised = statistics.standardised(rows.errors, rows.leverage)
    cooks = np.nan_to_num(statistics.cooks(standardised, rows.leverage, rows.white))
    top = np.array(sorted(largest(cooks, 5), key=lambda row: -cooks[row]))
    values = (rows.response, rows.fitted, statistics.studentised(standardised), rows.leverage, cooks)
    titles = (code(analysis.model.formula.response.label), "Fitted", "Studentised", "Leverage", "Cook's D")
    body = [
        Row([code(level_text(label)), *(number(v[row]) for v in values)])
        for row, label in zip(top, rows.labels[top], strict=True)
    ]
    return Collapsed("Most influential rows", [Table([Heading("Row", "name"), *map(Heading, titles)], body)])


def _conditioning(model: Model) -> Collapsed:
    columns = count(model.layout.column_count, "column")
    rank = len(model.kept) - bool(model.formula.absorbed)
    pairs = [
        (
            "Rank",
            f"{rank:,} of {columns}{', under the penalty' * (model.solution.penalty is not None)}",
        )
    ]
    if found := spectrum(model):
        values = list(map(number, found.singular_values))
        shown = values if len(values) <= 8 else [*values[:3], "…", *values[-3:]]
        raw = _condition(found.raw_condition)
        scaled = _condition(found.scaled_condition)
        pairs += [
            ("Singular values", f"{', '.join(shown)} (columns centred and scaled)"),
            ("Condition of XᵀX", f"{raw} as typed, {scaled} centred and scaled"),
            ("Effective dimension", f"{found.effective_dimension:.1f} of {len(values):,}"),
        ]
    elif len(model.kept) > MOST_SPECTRUM_COLUMNS:
        pairs.append(("Singular values", f"not computed beyond {MOST_SPECTRUM_COLUMNS:,} columns"))
    if correlated := correlated_pairs(model, 3):
        pairs.append(("Most correlated", "; ".join(f"{code(a)} and {code(b)} ({r:.3f})" for a, b, r in correlated)))
    return Collapsed("Conditioning", [facts(*pairs)])


def _condition(value: float) -> str:
    return f"{value:.1e}".replace("e+0", "e").replace("e+", "e") if 1e5 < value < np.inf else number(value)


def _audit(analysis: Analysis) -> Collapsed:
    solution = analysis.model.solution
    refined = solution.passes > 1
    digits = int(np.clip(-np.log10(max(solution.error, 1e-16)), 0, 15))
    route = "scaled Cholesky in float64"
    if refined:
        passes = count(solution.passes - 1, "further pass", "further passes")
        route += f", refined{' in double-double' * solution.extended} over {passes}"
    libraries = sorted({f"{info['internal_api']} {info['version']}" for info in threads.blas().info()})
    versions = f"normeq_magic {__version__}, NumPy {np.__version__}, SciPy {scipy.__version__}, pandas {pd.__version__}"
    table = facts(
        ("Solver", route),
        ("Correct digits", f"about {digits}, by the error estimate of the worst coefficient or standard error"),
        ("Versions", f"{versions}, Python {platform.python_version()}"),
        ("BLAS", f"{listing(libraries) or 'the system library'}; up to {count(threads.workers(), 'thread')}"),
        ("Cell", code(analysis.cell)),
    )
    return Collapsed(
        f"Audit: {'precise' if refined else 'usual'} route, about {count(digits, 'correct digit')}", [table]
    )
