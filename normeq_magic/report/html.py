"""Documents as HTML that survives an untrusted notebook and either theme.

Such a notebook drops <style>, SVG and CSS variables. So styles are inline, text inherits its colour,
and rules and tints are translucent.

All that stands above the coefficients has a greatest height. What exceeds it scrolls, or opens on a click.
"""

import base64
import re
from collections.abc import Callable, Sequence
from html import escape

from ..errors import display_width
from .document import Bar, Cell, Collapsed, Element, Heading, Picture, Row, Snippet, Table, Text, pieces, unmarked
from .typesetting import Medium, set_table

_RULE = "1px solid rgba(128,128,128,.4)"
_CODE = "font-family:Menlo,Consolas,monospace;font-size:.94em;line-height:1;background:none;color:inherit;padding:0"
_VERDICT = "max-height:55px;overflow-y:auto;margin:6px 0;padding:5px 10px;border-left:4px solid "
_BADGE = "margin-right:3px;padding:1px 7px;border-radius:9px;font-size:11px;font-weight:600;white-space:nowrap;"
_SUMMARY = "cursor:pointer;display:list-item"
_ONE_LINE = "white-space:nowrap;overflow:hidden;text-overflow:ellipsis"
_STYLES = {
    "title": "font-size:17px;font-weight:600;margin:2px 0",
    "subtitle": "opacity:.72;margin:2px 0;max-height:37px;overflow-y:auto",
    "heading": "font-size:14px;font-weight:600;margin:14px 0 2px",
    "plain": "margin:2px 0",
    "muted": "opacity:.72;margin:2px 0",
    "warning": _BADGE + "background:rgba(240,140,0,.32)",
    "note": _BADGE + "background:rgba(128,128,128,.2)",
    "alarm": _VERDICT + "#e8890c;background:rgba(240,140,0,.1)",
    "calm": _VERDICT + "#2e9e5b;background:rgba(46,158,91,.1)",
}
_FLAG = re.compile(r"(?<!\S)--[a-z][\w-]*")
_LONG_WORD = re.compile(r"\S{48}")
_AMOUNT_OF = re.compile(r"(?<=[\d%]) (?=`[^`\s]+`$)")  # the space in a closing "+63.1 `price`"
_SPACE = re.compile(r"\s|e-")  # where a number could be broken

# In CSS pixels. Widths are those of DejaVu Sans at 12px, the widest of the usual fonts.
_ROOM = 710  # for a cell's output, in a JupyterLab window of 900
_LINE = 20  # a closed fold, with its margin
_GAP = 12
_BAR = 48
_DIGIT = 7.64
_POINT = 3.82
_LETTER = 6.8
_BOLD_LETTER = 7.6
_LONGEST_UNBROKEN = 24  # characters of a name or of code
_LONGEST_TITLE = 72  # characters that fit on one line
_LONGEST_SUMMARY = 80  # and beside a badge


def render(blocks: Sequence[Element]) -> str:
    style = "font-size:13px;line-height:1.4;max-width:980px;overflow-wrap:break-word;font-variant-numeric:tabular-nums"
    parts = [_block(block) for block in blocks]
    for position, block in enumerate(blocks[1:], 1):
        if isinstance(block, Text) and block.style == "title":
            parts[position] = f'<div style="margin:18px 0 12px;border-top:{_RULE}"></div>{parts[position]}'
    return f'<div class="normeq tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def page(blocks: Sequence[Element]) -> str:
    title = next((unmarked(block.text) for block in blocks if isinstance(block, Text)), "")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title></head>'
        '<body style="font-family:system-ui,sans-serif;max-width:980px;margin:8px auto;padding:0 16px">'
        f"{render(blocks)}</body></html>\n"
    )


def _code(text: str) -> str:
    """Short code stays on one line. Longer code may break inside a very long word, but not inside an option."""
    if display_width(text) <= _LONGEST_UNBROKEN:
        return f'<code style="{_CODE};white-space:pre">{escape(text)}</code>'
    markup = _FLAG.sub(r'<span style="white-space:pre">\g<0></span>', escape(text))
    anywhere = ";word-break:break-all" if _LONG_WORD.search(text) else ""
    return f'<code style="{_CODE};white-space:pre-wrap{anywhere}">{markup}</code>'


def _unbroken_code(text: str) -> str:
    return f'<code style="{_CODE};white-space:nowrap">{escape(text)}</code>'


def _inline(text: str, write_code: Callable[[str], str] = _code) -> str:
    if "`" not in text:
        return escape(text)
    return "".join(write_code(piece) if code else escape(piece) for piece, code in pieces(text))


def _overruns(text: str, longest: int) -> bool:
    return "\n" in text or display_width(unmarked(text)) > longest


def _fold(fold: Collapsed, longest: int = _LONGEST_SUMMARY, style: str = "") -> str:
    """A closed fold takes one line. A summary that may be cut short there is given whole inside."""
    badge = f'<span style="{_STYLES[fold.badge.style]}">{escape(fold.badge.text)}</span> ' if fold.badge else ""
    blocks = fold.blocks
    if not fold.open_lines and _overruns(fold.summary, longest):
        opener = f'<summary style="{_SUMMARY};{_ONE_LINE};{style}">{badge}{_inline(fold.summary, _unbroken_code)}'
        blocks = [Text(fold.summary), *blocks]
    else:
        opener = f'<summary style="{_SUMMARY}">{badge}{_inline(fold.summary)}'
    inside = f'<div style="margin:3px 0 10px 14px">{"".join(map(_block, blocks))}</div>'
    if fold.open_lines:
        bounded = f"margin:2px 0;max-height:{fold.open_lines * _LINE}px;overflow-y:auto;border-bottom:{_RULE}"
        return f'<details open="open" style="{bounded}">{opener}</summary>{inside}</details>'
    return f'<details style="margin:2px 0">{opener}</summary>{inside}</details>'


def _block(block: Element) -> str:
    match block:
        case Text(text, "title") if _overruns(text, _LONGEST_TITLE):
            return _fold(Collapsed(text, []), _LONGEST_TITLE, _STYLES["title"])
        case Text(text, style):
            return f'<div style="{_STYLES[style]}">{_inline(text)}</div>'
        case Snippet(text):
            box = "margin:2px 0 4px;padding:2px 8px;border-radius:4px;background:rgba(128,128,128,.14)"
            return f'<div style="{box}">{_code(text)}</div>'
        case Picture(png, alt, caption):
            data, width = png()
            source = "data:image/png;base64," + base64.b64encode(data).decode()
            fitted = "display:block;max-width:100%;height:auto;margin:10px 0 6px;border-radius:4px"
            image = f'<img src="{source}" alt="{escape(unmarked(alt))}" width="{width}" style="{fitted}">'
            return image + (_block(Text(caption, "muted")) if caption else "")
        case Collapsed():
            return _fold(block)
    return "".join(map(_table, set_table(block, _BROWSER)))


def _width(column: Heading, cells: Sequence[Cell]) -> float:
    """Titles may wrap at each word, long names anywhere, and text once."""
    title = max(map(display_width, unmarked(column.title).split()), default=0) * _BOLD_LETTER
    texts = [unmarked(cell) for cell in cells if isinstance(cell, str)]
    if len(texts) < len(cells):
        return _BAR + _GAP
    if column.align == "name":
        needed = _LETTER * min(max(map(display_width, texts), default=0), _LONGEST_UNBROKEN)
    elif column.align == "text":
        needed = _LETTER * max(map(_on_two_lines, texts), default=0)
    else:
        points = (sum(map(text.count, " .,-()\u2008")) for text in texts)
        needed = max((_DIGIT * len(text) - _POINT * n for text, n in zip(texts, points, strict=True)), default=0)
    return max(title, needed) + _GAP


def _on_two_lines(text: str) -> float:
    return max([0.6 * display_width(text), *map(display_width, text.split())])


_BROWSER = Medium(_ROOM, _width, digit_space="\u2007", point_space="\u2008")


def _table(table: Table) -> str:
    titles = "".join(
        f'<th scope="col" style="{_placed(position, column.flush_left)};font-weight:600;vertical-align:bottom">'
        f"{_inline(column.title)}</th>"
        for position, column in enumerate(table.columns)
    )
    head = f'<thead><tr style="border-bottom:{_RULE}">{titles}</tr></thead>' if table.headed else ""
    body = "".join(_row(row, table.columns) for row in table.rows)
    style = f"border-collapse:collapse;table-layout:auto;margin:2px 0;color:inherit;{_size(table)}"
    return f'<div style="overflow-x:auto"><table style="{style}">{head}<tbody>{body}</tbody></table></div>'


def _size(table: Table) -> str:
    """A table of numbers takes wider gaps where there is room for them."""
    if any(column.align == "text" for column in table.columns):
        return "font-size:12px"
    widths = (
        max(_width(column, [column.title]), _width(column, table.column(position))) + _GAP
        for position, column in enumerate(table.columns)
    )
    return f"font-size:12px;width:{sum(widths):.0f}px;max-width:100%"


def _placed(position: int, flush_left: bool) -> str:
    """The gap is on each cell's left, so that the first column lines up with the headings."""
    return f"text-align:{'left' if flush_left else 'right'};padding:2px 0 2px {_GAP if position else 0}px"


def _row(row: Row, columns: Sequence[Heading]) -> str:
    cells = [_cell(cell, position, columns[position]) for position, cell in enumerate(row.cells)]
    if spare := len(columns) - len(cells):
        cells[-1] = _cell(row.cells[-1], len(cells) - 1, Heading("", "text"), f' colspan="{spare + 1}"')
    style = "background:none" + ";opacity:.72" * row.muted + f";border-top:{_RULE}" * row.ruled
    markup = f'<tr style="{style}">{"".join(cells)}</tr>'
    if row.note:
        indented = f"text-align:left;padding:0 0 3px {_GAP}px;font-size:11px;opacity:.72"
        note = f'<td colspan="{len(columns)}" style="{indented}">{_inline(row.note)}</td>'
        markup += f'<tr style="background:none">{note}</tr>'
    return markup


def _cell(cell: Cell, position: int, column: Heading, attributes: str = "") -> str:
    if not cell:
        return '<td style="padding:0"></td>'
    style = _placed(position, column.flush_left)
    if isinstance(cell, Bar):
        content = _bar(cell)
    elif column.align == "text":
        content = _inline(_AMOUNT_OF.sub("\u00a0", cell))
    elif column.align == "name" and display_width(unmarked(cell)) > _LONGEST_UNBROKEN:
        content = _inline(cell)
        style = style + f";word-break:break-all;min-width:{_LONGEST_UNBROKEN * _LETTER:.0f}px"
    else:
        content = _inline(cell)
        style = style + ";white-space:pre" * bool(_SPACE.search(cell))
    return f'<td{attributes} style="{style}">{content}</td>'


def _bar(bar: Bar) -> str:
    """Boxes pulled over each other by their margins: an untrusted notebook allows no positioning."""
    low, centre, high = (round((value + 1) / 2 * (_BAR - 4)) for value in bar)
    colour = "#4285d6" if bar.low > 0 or bar.high < 0 else "#8a8f98"
    return (
        f'<div style="width:{_BAR}px;height:13px">'
        f'<div style="margin-left:{_BAR // 2}px;height:13px;border-left:{_RULE}"></div>'
        f'<div style="margin:-8px 0 0 {low + 2}px;width:{max(high - low, 1)}px;height:3px;background:{colour}"></div>'
        f'<div style="margin:-5px 0 0 {centre + 1}px;width:3px;height:7px;background:{colour}"></div></div>'
    )
