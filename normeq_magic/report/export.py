"""A table as Markdown or LaTeX."""

import re

from .document import Bar, Table, pieces

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}",
    "²": r"\textsuperscript{2}", "±": r"$\pm$", "–": "--", "∞": r"$\infty$", "σ": r"$\sigma$", "\n": " ",
}  # fmt: skip


def _grid(table: Table) -> tuple[list[list[str]], list[bool]]:
    """The header and rows without the bars, and which columns align left."""
    count = len(table.columns)
    rows = [[column.title for column in table.columns]]
    rows += [
        ["" if isinstance(c, Bar) else str(c) for c in row.cells] + [""] * (count - len(row.cells))
        for row in table.rows
    ]
    used = [position for position in range(count) if any(row[position] for row in rows)]
    return [[row[i] for i in used] for row in rows], [table.columns[i].align in ("text", "name") for i in used]


def markdown(table: Table) -> str:
    def escaped(cell: str) -> str:
        text = "".join(piece for piece, _ in pieces(cell)).replace("\n", " ")
        return re.sub(r"[\\`*_\[\]|$~&]|<(?!0)", lambda match: "&lt;" if match[0] == "<" else "\\" + match[0], text)

    (header, *rows), left = _grid(table)
    lines = [
        list(map(escaped, header)),
        [":--" if flush else "--:" for flush in left],
        *(list(map(escaped, r)) for r in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(table: Table) -> str:
    """Needs the booktabs package."""

    def escaped(cell: str) -> str:
        parts = ((piece.translate(str.maketrans(_LATEX)), code) for piece, code in pieces(cell))
        return "".join(piece if code else re.sub(r"(?<![\w-])-(?=\d)", "$-$", piece) for piece, code in parts)

    grid, left = _grid(table)
    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in grid)
    body = [line for row, text in zip(table.rows, rows, strict=True) for line in [r"\midrule"] * row.ruled + [text]]
    alignment = "".join("l" if flush else "r" for flush in left)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    )
