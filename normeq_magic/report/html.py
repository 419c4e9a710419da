"""Documents as HTML that survives an untrusted notebook and either theme.

Such a notebook drops <style>, SVG and CSS variables. So styles are inline, text inherits its colour,
and rules and tints are translucent.

All that stands above the coefficients has a greatest height. What exceeds it scrolls, or opens on a click.
"""

import base64
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape

from ..errors import display_width
from .document import Bar, Cell, Collapsed, Element, Heading, Picture, Row, Snippet, Table, Text, pieces, unmarked
from .typesetting import Medium, set_table

_RULE = "1px solid rgba(128,128,128,.4)"
_BLUE = "#4285d6"  # stands out from either theme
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
_SPARKLINE = re.compile("[▁-█]{3,}")
_FLAG = re.compile(r"(?<!\S)--[a-z][\w-]*")
_WORD = re.compile(r"([^\s\u2e80-\U0003ffff]+)")
_WORD_PART = re.compile(r".{1,24}?(?:[_:,/*+\])](?![_:,\])])|(?=[(\[])|(?<=[a-z])(?=[A-Z])|$)|.{24}", re.DOTALL)
_AMOUNT_OF = re.compile(r"(?<=[\d%]) (?=`[^`\s]+`$)")  # the space in a closing "+63.1 `price`"
_SPACE = re.compile(r"\s|e-|[^ -~]")  # where a number or a Chinese word could be broken
_FIGURES = re.compile(r"(?:[\d\s.,()*e+MB-]|to)+")
_PAIR = re.compile(r"(-?\d\S*(?: to)?) ([-(\d]\S*\s*)")  # an interval, or an estimate and its error
# Jupyter's sanitised export drops every style, and prints the tags of folds and headings as text. Its style sheet
# hides this class, which a style shows again everywhere else.
_UNLESS_SANITISED = 'class="lm-CommandPalette-itemCaption" style="display:block;padding:2px 0 6px"'

# In CSS pixels. Widths are those of DejaVu Sans at 12px, the widest of the usual fonts.
_ROOM = 560  # for a cell's output, in a JupyterLab window of 700, or of 1,024 beside the file browser
_LINE = 20  # a closed fold, with its margin
_GAP = 8  # between columns, at the least
_INDENT = 12
_BAR = 48
_DIGIT = 7.64
_POINT = 3.82
_LETTER = 6.8
_BOLD_LETTER = 7.6
_LONGEST_UNBROKEN = 24  # characters of a name or of code
_NARROWEST_NAME = 16  # of a longer name, on each line
_LONGEST_TITLE = 72  # characters that fit on one line
_LONGEST_SUMMARY = 80  # and beside a badge
_REMEMBERED = 1024  # texts, since each cell of a table is measured several times


def render(blocks: Sequence[Element]) -> str:
    style = "font-size:13px;line-height:1.4;max-width:980px;overflow-wrap:break-word;font-variant-numeric:tabular-nums"
    parts = [_block(block) for block in blocks]
    for position, block in enumerate(blocks[1:], 1):
        if isinstance(block, Text) and block.style == "title":
            parts[position] = f'<div style="margin:18px 0 12px;border-top:{_RULE}"></div>{parts[position]}'
    return _one_line(f'<div class="normeq tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>')


def exportable(blocks: Sequence[Element], as_text: str) -> str:
    """With the text in its place wherever styles are stripped."""
    stand_in = _one_line(f'<pre style="display:none"><code>{escape(as_text, quote=False)}</code></pre>')
    return f"<div {_UNLESS_SANITISED}>{render(blocks)}</div>{stand_in}"


def _one_line(markup: str) -> str:
    """In a notebook exported to Markdown, whatever follows an empty line would be read as Markdown."""
    return markup.replace("\n", "&#10;").replace("\r", "&#13;")


def page(blocks: Sequence[Element]) -> str:
    title = next((unmarked(block.text) for block in blocks if isinstance(block, Text)), "")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title></head>'
        '<body style="font-family:system-ui,sans-serif;max-width:980px;margin:8px auto;padding:0 16px">'
        f"{render(blocks)}</body></html>\n"
    )


def _code(text: str) -> str:
    """Short code stays on one line. Longer code may break, but not inside an option."""
    if display_width(text) <= _LONGEST_UNBROKEN:
        return f'<code style="{_CODE};white-space:pre">{escape(text)}</code>'
    markup = _FLAG.sub(r'<span style="white-space:pre">\g<0></span>', escape(text))
    return f'<code style="{_CODE};white-space:pre-wrap">{markup}</code>'


def _tabled_code(text: str) -> str:
    """A table makes room for its longest word, so a long name is given places to break."""
    if display_width(text) <= _LONGEST_UNBROKEN:
        return _code(text)
    markup = "".join("<wbr>".join(map(escape, _parts(word))) for word in _WORD.split(text))
    return f'<code style="{_CODE};white-space:pre-wrap">{markup}</code>'


def _parts(word: str) -> list[str]:
    """A long word ends a part at each sign and before each capital, and otherwise only where it must."""
    return _WORD_PART.findall(word) if len(word) > _LONGEST_UNBROKEN else [word]


def _unbroken_code(text: str) -> str:
    return f'<code style="{_CODE};white-space:nowrap">{escape(text)}</code>'


def _inline(text: str, write_code: Callable[[str], str] = _code) -> str:
    if "`" not in text:
        return escape(text)
    return "".join(write_code(piece) if code else escape(piece) for piece, code in pieces(text))


@lru_cache(_REMEMBERED)
def _letters(text: str) -> int:
    return display_width(unmarked(text))


def _overruns(text: str, longest: int) -> bool:
    return "\n" in text or _letters(text) > longest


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


def _width(column: Heading, cells: Sequence[Cell], squeezed: bool = True) -> float:
    """Titles may wrap at each word, and text twice. Squeezed, long names and pairs of numbers wrap too."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if len(texts) < len(cells):
        return _BAR + _INDENT
    if column.align == "text":
        sizes = [_LETTER * max(_letters(text) / 3, _longest_part(text)) for text in texts]
    else:
        lines = [line for text in texts for line in (_halves(text) if squeezed else [text])]
        sizes = [_line_width(line, column.flush_left, squeezed) for line in lines]
    return max([_BOLD_LETTER * _longest_part(column.title), *sizes]) + (_INDENT if column.align == "text" else _GAP)


def _line_width(text: str, name: bool, squeezed: bool) -> float:
    letters = _letters(text)
    if _is_long_name(text):
        letters = max(_longest_part(text), _NARROWEST_NAME) if squeezed else min(letters, 2 * _LONGEST_UNBROKEN)
    elif not name:
        return _DIGIT * letters - _POINT * sum(map(text.count, " .,-()\u2008"))
    return _LETTER * letters


def _is_long_name(text: str) -> bool:
    return _letters(text) > _LONGEST_UNBROKEN and not _FIGURES.fullmatch(text)


@lru_cache(_REMEMBERED)
def _longest_part(text: str) -> int:
    """Of those that cannot be broken. Chinese can be, anywhere."""
    parts = []
    for piece, code in pieces(text):
        if code and display_width(piece) <= _LONGEST_UNBROKEN:
            parts.append(piece)
        else:
            parts += [part for word in _WORD.findall(piece) for part in _parts(word)]
    return max(map(display_width, parts), default=0)


def _halves(text: str) -> Sequence[str]:
    return pair.groups() if (pair := _PAIR.fullmatch(text)) else [text]


_BROWSER = Medium(_ROOM, _width, digit_space="\u2007", point_space="\u2008")


def _table(table: Table) -> str:
    """Each column asks for a width that is easy to read, and gives way in a narrow window. Text takes what is left."""
    worded = table.columns[-1].align == "text"
    widths = [_width(column, table.column(n), column.align == "text") for n, column in enumerate(table.columns)]
    titles = ""
    for position, (column, width) in enumerate(zip(table.columns, widths, strict=True)):
        title = _BOLD_LETTER * min(_letters(column.title), _LONGEST_UNBROKEN)
        easy = width if worded else max(width, title + _GAP) + _GAP
        size = "" if column.align == "text" else f";width:{easy:.0f}px"
        style = f"{_placed(position, column.flush_left)};font-weight:600;vertical-align:bottom{size}"
        titles += f'<th scope="col" style="{style}">{_inline(column.title, _tabled_code)}</th>'
    head = f'<thead><tr style="border-bottom:{_RULE}">{titles}</tr></thead>' if table.headed else ""
    body = "".join(_row(row, table.columns, sum(widths) > _ROOM) for row in table.rows)
    style = "border-collapse:collapse;table-layout:auto;margin:2px 0;color:inherit;font-size:12px"
    return f'<div style="overflow-x:auto"><table style="{style}">{head}<tbody>{body}</tbody></table></div>'


def _placed(position: int, flush_left: bool) -> str:
    """The gap is on each cell's left, so that the first column lines up with the headings."""
    gap = _INDENT if flush_left else _GAP
    return f"text-align:{'left' if flush_left else 'right'};padding:2px 0 2px {gap * bool(position)}px"


def _row(row: Row, columns: Sequence[Heading], tight: bool) -> str:
    cells = [_cell(cell, position, columns[position], tight) for position, cell in enumerate(row.cells)]
    if spare := len(columns) - len(cells):
        cells[-1] = _cell(row.cells[-1], len(cells) - 1, Heading("", "text"), tight, f' colspan="{spare + 1}"')
    style = "background:none" + ";opacity:.72" * row.muted + f";border-top:{_RULE}" * row.ruled
    markup = f'<tr style="{style}">{"".join(cells)}</tr>'
    if row.note:
        indented = f"text-align:left;padding:0 0 3px {_INDENT}px;font-size:11px;opacity:.72"
        note = f'<td colspan="{len(columns)}" style="{indented}">{_inline(row.note, _tabled_code)}</td>'
        markup += f'<tr style="background:none">{note}</tr>'
    return markup


def _cell(cell: Cell, position: int, column: Heading, tight: bool, attributes: str = "") -> str:
    if not cell:
        return '<td style="padding:0"></td>'
    style = _placed(position, column.flush_left)
    if isinstance(cell, Bar):
        content = _bar(cell)
    elif column.align == "text":
        content = _inline(_AMOUNT_OF.sub("\u00a0", cell), _tabled_code)
        content = _SPARKLINE.sub(rf'<span style="color:{_BLUE};font-size:9px">\g<0></span>', content)
    elif tight and len(halves := _halves(cell)) > 1:
        content = " ".join(f'<span style="white-space:pre">{_inline(half)}</span>' for half in halves)
    elif _is_long_name(cell):
        content = _inline(cell, _tabled_code)
        style += f";min-width:{_NARROWEST_NAME * _LETTER:.0f}px"
    else:
        content = _inline(cell)
        style += ";white-space:pre" * bool(_SPACE.search(cell))
    return f'<td{attributes} style="{style}">{content}</td>'


def _bar(bar: Bar) -> str:
    """Boxes pulled over each other by their margins: an untrusted notebook allows no positioning."""
    low, centre, high = (round((value + 1) / 2 * (_BAR - 4)) for value in bar)
    colour = _BLUE if bar.low > 0 or bar.high < 0 else "#8a8f98"
    return (
        f'<div style="width:{_BAR}px;height:13px">'
        f'<div style="margin-left:{_BAR // 2}px;height:13px;border-left:{_RULE}"></div>'
        f'<div style="margin:-8px 0 0 {low + 2}px;width:{max(high - low, 1)}px;height:3px;background:{colour}"></div>'
        f'<div style="margin:-5px 0 0 {centre + 1}px;width:3px;height:7px;background:{colour}"></div></div>'
    )
