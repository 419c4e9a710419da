"""A table as Markdown or LaTeX."""

import re
from collections.abc import Callable

from ..errors import display_width
from .document import Table, pieces, unmarked
from .typesetting import without_bars, without_empty_columns

_LATEX = str.maketrans({
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}",
    "²": r"\textsuperscript{2}", "±": r"$\pm$", "–": "--", "∞": r"$\infty$", "σ": r"$\sigma$",
})  # fmt: skip
_MARKDOWN = re.compile(r"[\\`*_\[\]|$~&]|<(?![\d ])")
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
_LINE_BREAK = re.compile(r"[\r\n]+")


def _grid(table: Table, escaped: Callable[[str], str]) -> tuple[list[list[str]], list[bool]]:
    """The header and rows without the bars, and which columns align left."""
    table = without_empty_columns(without_bars(table))
    rows = [[column.title for column in table.columns]]
    rows += [[*map(str, row.cells), *[""] * (len(table.columns) - len(row.cells))] for row in table.rows]
    grid = [[escaped(_LINE_BREAK.sub(" ", cell)) for cell in row] for row in rows]
    return grid, [column.flush_left for column in table.columns]


def _in_markdown(cell: str) -> str:
    return _MARKDOWN.sub(lambda match: "&lt;" if match[0] == "<" else "\\" + match[0], unmarked(cell))


def _in_latex(cell: str) -> str:
    parts = ((piece.translate(_LATEX), code) for piece, code in pieces(cell))
    return "".join(piece if code else _MINUS.sub("$-$", piece) for piece, code in parts)


def markdown(table: Table) -> str:
    """Padded, so that it reads as a table before it is rendered too."""
    grid, flush_left = _grid(table, _in_markdown)
    columns = []
    for cells, left in zip(zip(*grid, strict=True), flush_left, strict=True):
        size = max(3, *map(display_width, cells))
        paddings = (" " * (size - display_width(cell)) for cell in cells)
        title, *rest = (cell + pad if left else pad + cell for cell, pad in zip(cells, paddings, strict=True))
        columns.append([title, ":".ljust(size, "-") if left else ":".rjust(size, "-"), *rest])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True))


def latex(table: Table) -> str:
    """Needs the booktabs package."""
    grid, flush_left = _grid(table, _in_latex)
    header, *rows = (" & ".join(row) + r" \\" for row in grid)
    alignment = "".join("l" if left else "r" for left in flush_left)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    for row, line in zip(table.rows, rows, strict=True):
        lines += [r"\midrule", line] if row.ruled else [line]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
