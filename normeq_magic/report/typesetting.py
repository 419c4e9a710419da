"""Setting a table in the width that there is, with its digits lined up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .document import Cell, Heading, Table

_TAILS = {
    "number": re.compile(r"(?<=\d)(\.\d+(e-?\d+)?|e-?\d+|)$"),  # what follows the units digit
    "right": re.compile(r"(?<=\d)( to \S+| \(\S+\))$"),  # the second number of an interval, or a standard error
}
_NARROW = ".,-"


@dataclass(frozen=True)
class Medium:
    room: float
    width: Callable[[Heading, Sequence[Cell]], float]  # the least that a column needs, its gap included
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
    """Until it fits: its closing text goes under each row, its bars go, and it continues in further tables."""
    if not table.rows:
        return []
    table = _aligned(without_empty_columns(table), medium)
    for narrowed in (_with_notes, without_bars):
        if len(table.columns) <= 2 or sum(_widths(table, medium)) <= medium.room:
            return [table]
        table = without_empty_columns(narrowed(table))
    if len(table.columns) <= 2:
        return [table]
    first, *later = _groups(_widths(table, medium), medium.room)
    return [table.only(first), *(_continuation(table, positions) for positions in later)]


def _widths(table: Table, medium: Medium) -> list[float]:
    return [medium.width(column, table.column(position)) for position, column in enumerate(table.columns)]


def _with_notes(table: Table) -> Table:
    if table.columns[-1].align != "text":
        return table
    last = len(table.columns) - 1
    rows = [row._replace(note=str(row.cells[last])) if len(row.cells) > last else row for row in table.rows]
    return Table(table.columns, rows).only(range(last))


def _continuation(table: Table, positions: Sequence[int]) -> Table:
    """Only the rows that have something in these columns."""
    whole = [row._replace(note="") for row in table.rows if len(row.cells) == len(table.columns)]
    part = Table(table.columns, whole).only(positions)
    return Table(part.columns, [row for row in part.rows if any(row.cells[1:])])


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
