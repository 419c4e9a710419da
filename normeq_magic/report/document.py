"""The parts of a document. In all text, `backticks` mark code, and nothing else is markup."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Style = Literal["title", "heading", "plain", "strong", "muted", "warning", "note", "alarm", "calm"]
_CODE = re.compile(r"`` (.+?) ``|`([^`]*)`", re.DOTALL)


class Text(NamedTuple):
    text: str
    style: Style = "plain"


class Code(NamedTuple):
    text: str


class Bar(NamedTuple):
    """An interval and its estimate, on a scale from -1 to 1 with zero marked."""

    low: float
    centre: float
    high: float


class Picture(NamedTuple):
    png: Callable[[], tuple[bytes, int]]  # with its width in CSS pixels; drawn only if it is shown
    alt: str


class Column(NamedTuple):
    title: str
    align: Literal["text", "name", "number", "right"] = "number"  # numbers line up on their decimal points


class Row(NamedTuple):
    cells: Sequence["Cell"]  # in a short row, the last cell takes the rest
    muted: bool = False
    ruled: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Row]

    @property
    def headed(self) -> bool:
        return any(column.title for column in self.columns)

    def aligned(self, digit_space: str, point_space: str) -> list[Row]:
        """With each number padded on the right, so that right alignment lines up the decimal points."""
        grid = [list(row.cells) for row in self.rows]
        for position, column in enumerate(self.columns):
            whole = [cells for cells in grid if len(cells) == len(self.columns) and column.align == "number"]
            tails = [len(m[0]) if (m := re.search(r"\.\d+$", str(cells[position]))) else 0 for cells in whole]
            longest = max(tails, default=0)
            for cells, tail in zip(whole, tails, strict=True):
                if cells[position] and longest:
                    cells[position] = (
                        f"{cells[position]}{point_space * (not tail)}{digit_space * (longest - max(tail, 1))}"
                    )
        return [row._replace(cells=cells) for row, cells in zip(self.rows, grid, strict=True)]


class Fold(NamedTuple):
    summary: str
    blocks: Sequence["Block"]


Block = Text | Code | Picture | Table | Fold
Cell = str | Bar | list[Block]
Document = list[Block]


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Stretches of the text, each with whether it is code."""
    position = 0
    for match in _CODE.finditer(text):
        yield text[position : match.start()], False
        yield match[1] or match[2] or "", True
        position = match.end()
    yield text[position:], False


def unmarked(text: str) -> str:
    return "".join(piece for piece, _ in pieces(text))


def facts(*pairs: tuple[str, str]) -> Table:
    return Table([Column("", "name"), Column("", "text")], [Row(pair) for pair in pairs])
