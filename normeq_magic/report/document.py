"""The parts of a document. In all text, `backticks` mark code, and nothing else is markup."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Style = Literal["title", "subtitle", "heading", "plain", "muted", "warning", "note", "alarm", "calm"]
_CODE = re.compile(r"`` (.+?) ``|`([^`]*)`", re.DOTALL)


class Text(NamedTuple):
    text: str
    style: Style = "plain"


class Snippet(NamedTuple):
    text: str


class Bar(NamedTuple):
    """An interval and its estimate, on a scale from -1 to 1 with zero marked."""

    low: float
    centre: float
    high: float


class Picture(NamedTuple):
    png: Callable[[], tuple[bytes, int]]  # with its width in CSS pixels; drawn only if it is shown
    alt: str
    caption: str = ""


class Heading(NamedTuple):
    title: str
    align: Literal["text", "name", "number", "right"] = "number"  # numbers line up on their decimal points

    @property
    def flush_left(self) -> bool:
        return self.align in ("text", "name")


class Row(NamedTuple):
    cells: Sequence[Cell]  # in a short row, the last cell takes the rest
    muted: bool = False
    ruled: bool = False
    note: str = ""  # a line under the row


@dataclass(frozen=True)
class Table:
    columns: Sequence[Heading]
    rows: Sequence[Row]

    @property
    def headed(self) -> bool:
        return any(column.title for column in self.columns)

    def own_cells(self, row: Row) -> Sequence[Cell]:
        """The row's cells that keep to one column."""
        return row.cells if len(row.cells) == len(self.columns) else row.cells[:-1]

    def column(self, position: int) -> list[Cell]:
        return [cells[position] for cells in map(self.own_cells, self.rows) if position < len(cells)]

    def only(self, positions: Sequence[int]) -> Table:
        """These columns. A cell that takes the rest of its row still does."""
        rows = []
        for row in self.rows:
            own = self.own_cells(row)
            cells = [*(own[position] for position in positions if position < len(own)), *row.cells[len(own) :]]
            rows.append(row._replace(cells=cells[: len(positions)]))
        return Table([self.columns[position] for position in positions], rows)


class Collapsed(NamedTuple):
    summary: str
    blocks: Sequence[Element]
    badge: Text | None = None  # leads the summary
    open_lines: int = 0  # if any, it starts open, and scrolls beyond so many lines


Element = Text | Snippet | Picture | Table | Collapsed
Cell = str | Bar
Document = list[Element]


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Stretches of the text, each with whether it is code."""
    position = 0
    for match in _CODE.finditer(text):
        yield text[position : match.start()], False
        yield match[1] or match[2] or "", True
        position = match.end()
    yield text[position:], False


def unmarked(text: str) -> str:
    return "".join(piece for piece, _ in pieces(text)) if "`" in text else text


def facts(*pairs: tuple[str, str]) -> Table:
    return Table([Heading("", "name"), Heading("", "text")], [Row(pair) for pair in pairs])
