"""Documents as plain text, for terminals."""

import re
from collections.abc import Iterator, Sequence

from ..errors import display_width
from .document import Cell, Collapsed, Element, Heading, Picture, Snippet, Table, Text, unmarked
from .typesetting import Medium, set_table, without_bars

WIDTH = 100
_GAP = 2
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def render(blocks: Sequence[Element], width: int = WIDTH) -> str:
    text = "\n".join(line.rstrip() for line in _lines(blocks, width))
    return re.sub(r"\n{3,}", "\n\n", text).strip("\n")


def _printable(text: str) -> str:
    """A name must not be able to move the cursor."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _plain(cell: Cell) -> str:
    return _printable(unmarked(str(cell)))


def _wrapped(text: str, width: int) -> list[str]:
    """As `textwrap.wrap`, which would count a Chinese character as one cell."""
    if display_width(text) <= width:
        return [text]
    first, *words = text.split(" ")
    lines = [first]
    for word in words:
        if display_width(lines[-1]) + 1 + display_width(word) > width:
            lines.append(word)
        else:
            lines[-1] += " " + word
    return lines


def _lines(blocks: Sequence[Element], width: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text(text, "title" | "heading" as style):
                title = _wrapped(_plain(text), width)
                yield from ["", *title, ("=" if style == "title" else "-") * max(map(display_width, title))]
            case Text(text, "alarm" | "calm"):
                yield from ["", *_wrapped(_printable(text), width), ""]
            case Text(text):
                yield from _wrapped(_printable(text), width)
            case Snippet(text):
                yield from ("    " + _printable(line) for line in text.split("\n"))
            case Collapsed(summary, inner, badge):
                opener = f"{badge.text}: {_printable(summary)}" if badge else _plain(summary)
                yield from ["", *_wrapped(opener, width), *("  " + line for line in _lines(inner, width - 2))]
            case Picture():
                yield from ["", 'For the plots, use a notebook, .plot() or .to_html("report.html").']
            case Table():
                for position, table in enumerate(set_table(without_bars(block), Medium(width + _GAP, _room, " ", " "))):
                    yield from [""] * (position > 0)
                    yield from _table(table, width)


def _room(column: Heading, cells: Sequence[Cell]) -> int:
    return max(display_width(_plain(cell)) for cell in (column.title, *cells)) + _GAP


def _table(table: Table, width: int) -> Iterator[str]:
    sizes = [_room(column, table.column(position)) - _GAP for position, column in enumerate(table.columns)]

    def lines(cells: Sequence[Cell]) -> Iterator[str]:
        start = ""
        for position, (text, size, column) in enumerate(zip(map(_plain, cells), sizes, table.columns, strict=False), 1):
            padding = " " * (size - display_width(text))
            if position < len(cells):
                start += (text + padding if column.flush_left else padding + text) + " " * _GAP
            elif column.flush_left or len(cells) < len(sizes):
                indent = display_width(start)
                pasted = text.startswith("%%")  # a line break would change a cell's meaning
                first, *more = [text] if pasted else _wrapped(text, max(width - indent, width // 2))
                yield from [start + first, *(" " * indent + line for line in more)]
            else:
                yield start + padding + text

    if table.headed:
        yield from lines([column.title for column in table.columns])
    for row in table.rows:
        yield from lines(row.cells)
        if row.note:
            yield from ("    " + line for line in _wrapped(_plain(row.note), width - 4))
