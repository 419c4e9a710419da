"""Setting a table in the width that there is, with its digits lined up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .document import Cell, Column, Table

_TAILS = {
    "number": re.compile(r"(?<=\d)(\.\d+(e-?\d+)?|e-?\d+|)$"),  # what follows the units digit
    "right": re.compile(r"(?<=\d)( to \S+| \(\S+\))$"),  # the second number of an interval, or a standard error
}
_NARROW = ".,-"


@dataclass(frozen=True)
class Medium:
    room: float
    width: Callable[[Column, Sequence[Cell]], float]  # the least that a column needs, its gap included
    digit_space: str
    point_space: str


def without_bars(table: Table) -> Table:
    rows = [row._replace(cells=[cell if isinstance(cell, str) else "" for cell in row.cells]) for row in table.rows]
    return Table(table.columns, rows)


def without_empty_columns(table: Table) -> Table:
    spanned = {len(row.cells) - 1 for row in table.rows if len(row.cells) < len(table.columns)}
    used = [position for position in range(len(table.columns)) if position in spanned or any(table.column(position))]
    return table.only(used)


def set_table(table: Table, medium: Medium) -> list[Table]:
    """Where it is too wide, its closing text goes under each row; failing that, it continues in a second table."""
    table = _aligned(without_empty_columns(table), medium)
    widths = [medium.width(column, table.column(position)) for position, column in enumerate(table.columns)]
    if sum(widths) <= medium.room or len(widths) <= 2:
        return [table]
    notes = [""] * len(table.rows)
    if table.columns[-1].align == "text":
        notes = [str(row.cells[-1]) if len(row.cells) == len(widths) else "" for row in table.rows]
        widths.pop()
    *parts, last = (table.only(positions) for positions in _groups(widths, medium.room))
    return [*parts, Table(last.columns, [row._replace(note=note) for row, note in zip(last.rows, notes, strict=True)])]


def _groups(widths: Sequence[float], room: float) -> list[list[int]]:
    """Runs of columns that fit, each led by the first."""
    groups = [[0, 1]]
    for position in range(2, len(widths)):
        if sum(widths[member] for member in groups[-1]) + widths[position] > room:
            groups.append([0])
        groups[-1].append(position)
    return groups


def _aligned(table: Table, medium: Medium) -> Table:
    """Pad numbers on the right, so that right alignment lines up decimal points, and intervals on their "to"."""
    grid = [list(row.cells) for row in table.rows]
    whole = [cells for cells in grid if len(cells) == len(table.columns)]
    for position, column in enumerate(table.columns):
        if column.flush_left:
            continue
        found = [(cells, match[0]) for cells in whole if (match := _TAILS[column.align].search(str(cells[position])))]
        longest = max((tail for _, tail in found), key=len, default="")
        for cells, tail in found:
            points = sum(longest.count(sign) - tail.count(sign) for sign in _NARROW)
            lacking = len(longest) - len(tail)
            points = min(max(points, 0), lacking)
            cells[position] = f"{cells[position]}{medium.point_space * points}{medium.digit_space * (lacking - points)}"
    return Table(table.columns, [row._replace(cells=cells) for row, cells in zip(table.rows, grid, strict=True)])
