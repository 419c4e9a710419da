"""The table of what each variable adds."""

from collections.abc import Callable

from ..diagnostics.analysis import Analysis
from ..diagnostics.importance import importance, is_sampled
from ..wording import code, count, number, r_squared
from .document import Collapsed, Element, Heading, Row, Table, Text

_OPEN_ROWS = 12
_ROWS = 60


def importance_section(analysis: Analysis, describe: Callable[[str], str] = lambda _: "") -> list[Element]:
    """`describe` gives a remark on a variable."""
    table = importance(analysis)
    if table.empty:
        return []
    effect = f"Effect on {code(analysis.model.formula.response.label)}"
    headings = [Heading("Variable", "name"), Heading("Share of R²"), Heading("Held-out loss"), Heading(effect, "text")]
    rows = [
        Row([code(name), f"{share:.3f}", number(loss, 2), describe(name) if place < _OPEN_ROWS else ""])
        for place, (name, share, loss) in enumerate(table[:_ROWS].itertuples())
    ]
    blocks: list[Element] = [Text("What each variable adds", "heading"), Table(headings, rows[:_OPEN_ROWS])]
    if others := rows[_OPEN_ROWS:]:
        blocks.append(Collapsed(count(len(others), "more variable"), [Table(headings, others)]))
    note = (
        f"The shares are Shapley's{', from a sample of orders,' * is_sampled(analysis.model)} and add up to "
        f"{r_squared(table['share'].sum())}. The loss is the rise in {analysis.rmse_name} of "
        f"{code(analysis.model.formula.response.label)} without it, which is small where others can stand in. "
        f"The table is in {code('.importance')}."
    )
    return [*blocks, Text(note, "muted")]
