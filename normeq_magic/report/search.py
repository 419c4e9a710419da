"""The report on a searched fit: what matters, how well it predicts, and the cell to paste."""

from collections import defaultdict
from functools import partial

import numpy as np

from ..design.levels import level_text
from ..diagnostics.importance import MOST_COLUMNS
from ..diagnostics.verdict import Verdict
from ..explaining.variables import grid, levels_of
from ..formula.terms import term_text
from ..search.searched import SearchedAnalysis
from ..wording import code, count, listing, names, number
from .coefficients import Coefficients
from .document import Collapsed, Document, Element, Snippet, Text
from .importance import importance_section
from .summary import findings_section, fit_section, header, outlier_section, sentence

_ONE_LINE = 100  # characters
_MOST_NAMED = 12
_MOST_LEVELS = 60
_AVERAGED_ROWS = 150
_BARS = "▁▂▃▄▅▆▇█"


def search_sections(analysis: SearchedAnalysis, verdict: Verdict) -> Document:
    model = analysis.model
    used = {name for component in model.formula.components for name in component.inputs}
    title = (
        f"{code(model.formula.response.label)} from {len(used):,} of {count(analysis.record.offered, 'variable')}, "
        f"in {count(len(model.formula.terms), 'term')}"
    )
    return [
        Text(title, "title"),
        *header(analysis)[1:],
        sentence(model, verdict),
        *findings_section(verdict.findings),
        *(importance_section(analysis, partial(_shape, analysis)) if model.layout.column_count <= MOST_COLUMNS else []),
        *fit_section(analysis),
        *_beside_plain(analysis),
        Text("The cell for this fit", "heading"),
        Snippet(_cell(analysis)),
        *_omissions(analysis),
        Collapsed(count(len(model.reported), "coefficient"), Coefficients(analysis).blocks()),
        *outlier_section(analysis),
    ]


def _shape(analysis: SearchedAnalysis, name: str) -> str:
    """As in "▁▂▄█ spans 1.2; depends on `age`". Nothing where the rows leave its means open."""
    rows = analysis.context.rows
    effects = analysis.effects(rows=rows)
    if not len(rows) or name not in effects.variables:
        return ""
    variable = effects.variables[name]
    values = effects.values_of(variable)
    points = grid(variable, values, None, len(_BARS))
    if len(points) > _MOST_LEVELS:
        return count(len(points), "level")
    averaged = analysis.model.design.block(rows.narrowed(np.arange(0, len(rows), len(rows) // _AVERAGED_ROWS + 1)))
    averages = effects.averager.over(averaged, [effects.scenario({variable: point}) for point in points])
    means, _, _ = effects.estimates(averages, [{place: 1} for place in range(len(points))])
    if not (extent := np.ptp(means)) > 0:
        return ""
    if levels_of(variable, values):
        lowest, highest = (code(level_text(points[end])) for end in (means.argmin(), means.argmax()))
        shape = f"{highest} is {number(extent, 2)} above {lowest}"
    else:
        heights = np.rint((means - means.min()) / extent * (len(_BARS) - 1)).astype(int)
        shape = f"{''.join(_BARS[height] for height in heights)} spans {number(extent, 2)}"
    partners = {other for span in analysis.model.layout.spans if name in span.inputs for other in span.inputs} - {name}
    return f"{shape}; depends on {names(sorted(partners), 3)}" if partners else shape


def _cell(analysis: SearchedAnalysis) -> str:
    formula = analysis.model.formula
    if len(analysis.cell) <= _ONE_LINE or not formula.terms:
        return analysis.cell
    first = analysis.cell.replace(formula.text, f"{formula.response.text} ~", 1)
    return "\n".join([first, *map(term_text, formula.terms)])


def _beside_plain(analysis: SearchedAnalysis) -> list[Element]:
    if (trial := analysis.trial) is None:
        return []
    asked = analysis.record.asked
    plain = code(asked.text) if asked.right == "." else "all the variables as they stand"
    rival = f", against {number(trial.plain_rmse)} for {plain} with gaps filled and rare levels lumped"
    own = f"Held-out {analysis.rmse_name} in {code(asked.response.label)} is {number(trial.original_rmse)}"
    return [Text(f"{own}{rival * (trial.plain_rmse >= 0)}. The whole search was repeated without each fold.")]


def _omissions(analysis: SearchedAnalysis) -> list[Element]:
    record = analysis.record
    sentences = []
    if (rows := record.searched.rows) < analysis.model.rows:
        sentences.append(
            f"The terms and the held-out figures come from a sample of {rows:,} rows, and the estimates from all."
        )
    by_reason = defaultdict(list)
    for name, reason in record.left_out.items():
        by_reason[reason].append(name)
    if by_reason:
        reasons = (f"{names(found, _MOST_NAMED)} ({reason})" for reason, found in by_reason.items())
        sentences.append(f"Left out before the search: {listing(reasons, _MOST_NAMED)}. --keep takes a column in.")
    return [Text(each, "muted") for each in sentences]
