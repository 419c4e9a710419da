"""A table as Markdown or LaTeX."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from ..errors import display_width
from .document import Table, Text, pieces, unmarked
from .typesetting import without_bars, without_empty_columns

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau "
    "upsilon varphi chi psi omega"
)
_MATHS = {
    **dict(zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK.split(), strict=True)),
    "Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi", "Σ": "Sigma", "Υ": "Upsilon",
    "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega", "ϕ": "phi", "ϵ": "epsilon", "ϑ": "vartheta", "∆": "Delta", "∑": "Sigma",
    "±": "pm", "∞": "infty", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "√": "surd", "∂": "partial",
    "∈": "in", "∝": "propto", "⋅": "cdot", "∗": "ast", "«": "ll", "»": "gg",
}  # fmt: skip
_LATEX = str.maketrans({
    **{sign: f"$\\{name}$" for sign, name in _MATHS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),  # LaTeX has no names for these Greek capitals
    **{sign: rf"\textsuperscript{{{plain}}}" for sign, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
    **{sign: rf"\textsubscript{{{plain}}}" for sign, plain in zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₜ", "0123456789ijt", strict=True)},
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}",
    "–": "--", "−": "$-$", "′": "$'$", "″": "$''$", '"': r'\texttt{"}',
})  # fmt: skip
_MARKDOWN = re.compile(r"[\\`*_\[\]|$~&]|<(?![\d ])")
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
_LINE_BREAK = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2000-\u200a\u2028\u2029\u202f]+"
)  # with other control codes and odd spaces
_ACCENTED_GREEK = re.compile("[Ά-ΐΪ-ΰϊ-ώ]")
_STARS = re.compile(r"(?:\{\*\})+")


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
    cell = _ACCENTED_GREEK.sub(
        lambda match: unicodedata.normalize("NFD", match[0])[0], unicodedata.normalize("NFC", cell)
    )
    parts = ((piece.translate(_LATEX), code) for piece, code in pieces(cell))
    return "".join(piece if code else _typeset(piece) for piece, code in parts)


def _typeset(numbers: str) -> str:
    return _STARS.sub(lambda match: f"$^{{{'*' * match[0].count('*')}}}$", _MINUS.sub("$-$", numbers))


def _on_one_line(notes: Sequence[Text]) -> str:
    return "Note: " + _LINE_BREAK.sub(" ", " ".join(note.text for note in notes))


def markdown(table: Table, notes: Sequence[Text] = ()) -> str:
    """Padded, so that it reads as a table before it is rendered too."""
    grid, flush_left = _grid(table, _in_markdown)
    columns = []
    for cells, left in zip(zip(*grid, strict=True), flush_left, strict=True):
        size = max(3, *map(display_width, cells))
        paddings = (" " * (size - display_width(cell)) for cell in cells)
        title, *rest = (cell + pad if left else pad + cell for cell, pad in zip(cells, paddings, strict=True))
        columns.append([title, ":".ljust(size, "-") if left else ":".rjust(size, "-"), *rest])
    text = "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True))
    return f"{text}\n{_in_markdown(_on_one_line(notes))}\n" if notes else text


def latex(table: Table, notes: Sequence[Text] = (), numbers: str = "r") -> str:
    """Needs the booktabs package. `numbers` is the alignment of their columns."""
    grid, flush_left = _grid(table, _in_latex)
    header, *rows = (" & ".join(row) + r" \\" for row in grid)
    alignment = "".join("l" if left else numbers for left in flush_left)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    for row, line in zip(table.rows, rows, strict=True):
        lines += [r"\midrule", line] if row.ruled else [line]
    lines.append(r"\bottomrule")
    if notes:  # in a paragraph about as wide as the table, at half an em for each character and one for each gap
        width = sum(max(map(len, cells)) / 2 + 1 for cells in zip(*_grid(table, unmarked)[0], strict=True)) - 1
        note = rf"\raggedright\footnotesize {_in_latex(_on_one_line(notes))}"
        lines.append(rf"\multicolumn{{{len(alignment)}}}{{p{{{width:.0f}em}}}}{{{note}}}")
    return "\n".join([*lines, r"\end{tabular}", ""])
