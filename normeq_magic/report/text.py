"""Documents as plain text, for terminals."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from ..errors import display_width
from .document import Bar, Block, Code, Fold, Picture, Table, Text, unmarked

WIDTH = 100
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def render(blocks: Sequence[Block]) -> str:
    return "\n".join(line.rstrip() for line in _lines(blocks, WIDTH)).strip("\n")


def _printable(text: str) -> str:
    """A name must not be able to move the cursor."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _wrapped(text: str, width: int) -> list[str]:
    text = _printable(text)
    return [text] if len(text) <= width else textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _lines(blocks: Sequence[Block], width: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text(text, "title" | "heading" as style):
                title = _printable(unmarked(text))
                yield from ["", title, ("=" if style == "title" else "-") * min(display_width(title), width)]
            case Text(text, style):
                yield from [""] * (style in ("alarm", "calm")) + _wrapped(text, width)
            case Code(text):
                yield from ("    " + _printable(line) for line in text.split("\n"))
            case Fold(summary, inner):
                yield from ["", _printable(unmarked(summary)), *("  " + line for line in _lines(inner, width - 2))]
            case Table():
                yield from _table(block, width)
            case Picture():
                pass


def _table(table: Table, width: int) -> Iterator[str]:
    if any(isinstance(cell, list) for row in table.rows for cell in row.cells):
        for label, *rest in (row.cells for row in table.rows):
            tag = " ".join(_lines(label, width)) if isinstance(label, list) else str(label)
            lines = [line for cell in rest if isinstance(cell, list) for line in _lines(cell, width - 11)]
            yield from (f"{'' if position else tag:<11}{line}" for position, line in enumerate(lines))
        return
    rows = [[column.title for column in table.columns]] if table.headed else []
    rows += [["" if isinstance(cell, Bar) else str(cell) for cell in row.cells] for row in table.aligned(" ", " ")]
    rows = [[_printable(unmarked(cell)) for cell in row] for row in rows]
    count = len(table.columns)
    sizes = [
        max((display_width(row[i]) for row in rows if i < len(row) - (len(row) < count)), default=0)
        for i in range(count)
    ]
    for row in rows:
        cells = []
        for position, (cell, size, column) in enumerate(zip(row, sizes, table.columns, strict=False), 1):
            padding = " " * (size - display_width(cell))
            left = column.align in ("text", "name") or position == len(row) < count
            cells += [cell + padding if left else padding + cell] if size or cell else []
        yield "  ".join(cells)
