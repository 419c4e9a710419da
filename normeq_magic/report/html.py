"""Documents as HTML that survives an untrusted notebook and either theme.

Such a notebook drops <style>, SVG and CSS variables. So styles are inline, text inherits its colour,
and rules and tints are translucent.
"""

import base64
from collections.abc import Sequence
from html import escape

from .document import Bar, Block, Cell, Code, Column, Fold, Picture, Row, Table, Text, pieces, unmarked

_RULE = "1px solid rgba(128,128,128,.4)"
_MONO = "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace"
_CODE = f"{_MONO};font-size:.92em;background:transparent;color:inherit;padding:0;white-space:pre-wrap"
_VERDICT = "margin:8px 0;padding:7px 10px;border-left:4px solid "
_BADGE = "display:inline-block;padding:0 7px;border-radius:9px;font-size:11px;font-weight:600;white-space:nowrap;"
_STYLES = {
    "title": "font-size:17px;font-weight:600;margin:2px 0",
    "heading": "font-size:14px;font-weight:600;margin:14px 0 3px",
    "plain": "margin:2px 0",
    "strong": "font-weight:600",
    "muted": "opacity:.72;margin:2px 0",
    "warning": _BADGE + "background:rgba(240,140,0,.32)",
    "note": _BADGE + "background:rgba(128,128,128,.2)",
    "alarm": _VERDICT + "#e8890c;background:rgba(240,140,0,.1)",
    "calm": _VERDICT + "#2e9e5b;background:rgba(46,158,91,.1)",
}
_ALIGN = {
    "text": "text-align:left",
    "name": "text-align:left",
    "number": "text-align:right",
    "right": "text-align:right",
}
_BAR_WIDTH = 64
_LONGEST_UNBROKEN = 32


def render(blocks: Sequence[Block]) -> str:
    style = "font-size:13px;line-height:1.4;max-width:980px;overflow-wrap:break-word;font-variant-numeric:tabular-nums"
    return f'<div class="normeq tex2jax_ignore mathjax_ignore" style="{style}">{_blocks(blocks)}</div>'


def page(blocks: Sequence[Block]) -> str:
    title = next((unmarked(block.text) for block in blocks if isinstance(block, Text)), "")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title></head>'
        f'<body style="font-family:system-ui,sans-serif;max-width:980px;margin:24px auto;padding:0 16px">'
        f"{render(blocks)}</body></html>\n"
    )


def _inline(text: str) -> str:
    if "`" not in text:
        return escape(text)
    return "".join(
        f'<code style="{_CODE}">{escape(piece)}</code>' if code else escape(piece) for piece, code in pieces(text)
    )


def _blocks(blocks: Sequence[Block]) -> str:
    return "".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Text(text, style):
            return f'<div style="{_STYLES[style]}">{_inline(text)}</div>'
        case Code(text):
            box = "margin:3px 0;padding:3px 8px;border-radius:4px;background:rgba(128,128,128,.14);white-space:pre-wrap"
            return f'<div style="{box}"><code style="{_CODE}">{escape(text)}</code></div>'
        case Picture(png, alt):
            data, width = png()
            source = "data:image/png;base64," + base64.b64encode(data).decode()
            style = "display:block;max-width:100%;height:auto;margin:10px 0;border-radius:4px"
            return f'<img src="{source}" alt="{escape(unmarked(alt))}" width="{width}" style="{style}">'
        case Fold(summary, blocks):
            opener = f'<summary style="cursor:pointer;display:list-item">{_inline(summary)}</summary>'
            return f'<details style="margin:3px 0">{opener}<div style="margin:3px 0 10px 14px">{_blocks(blocks)}</div></details>'
    return _table(block)


def _table(table: Table) -> str:
    head = "".join(
        f'<th scope="col" style="{_ALIGN[column.align]};padding:3px 7px;font-weight:600;vertical-align:bottom">'
        f"{_inline(column.title)}</th>"
        for column in table.columns
    )
    head = f'<thead><tr style="border-bottom:{_RULE}">{head}</tr></thead>' if table.headed else ""
    body = "".join(_row(row, table.columns) for row in table.aligned("\u2007", "\u2008"))
    style = "border-collapse:collapse;table-layout:auto;margin:2px 0;font-size:13px;color:inherit"
    return f'<div style="overflow-x:auto"><table style="{style}">{head}<tbody>{body}</tbody></table></div>'


def _row(row: Row, columns: Sequence[Column]) -> str:
    cells, spare = [], len(columns) - len(row.cells)
    for position, (cell, column) in enumerate(zip(row.cells, columns, strict=False), 1):
        spanning = spare and position == len(row.cells)
        align = "text" if spanning else column.align
        short = isinstance(cell, str) and len(cell) <= _LONGEST_UNBROKEN
        style = _ALIGN[align] + (";white-space:pre" if align in ("number", "right") else "")
        style += (
            ";white-space:nowrap" if align == "name" and short else ";word-break:break-word" if align == "name" else ""
        )
        style += ";padding:5px 7px;vertical-align:top" if isinstance(cell, list) else ";padding:2px 7px"
        content = (
            _cell(cell).replace("pre-wrap", "pre", 1)
            if align == "name" and short and str(cell)[:1] == "`"
            else _cell(cell)
        )
        cells.append(f'<td{f" colspan={spare + 1}" if spanning else ""} style="{style}">{content}</td>')
    style = "background:transparent" + ";opacity:.72" * row.muted + f";border-top:{_RULE}" * row.ruled
    return f'<tr style="{style}">{"".join(cells)}</tr>'


def _cell(cell: Cell) -> str:
    if isinstance(cell, Bar):
        return _bar(cell)
    return _inline(cell) if isinstance(cell, str) else _blocks(cell)


def _bar(bar: Bar) -> str:
    low, centre, high = (round((value + 1) / 2 * _BAR_WIDTH) for value in bar)
    colour = "#4285d6" if bar.low > 0 or bar.high < 0 else "#8a8f98"
    return (
        f'<div aria-hidden="true" style="width:{_BAR_WIDTH + 4}px;height:13px">'
        f'<div style="margin-left:{_BAR_WIDTH // 2 + 2}px;height:13px;border-left:{_RULE}"></div>'
        f'<div style="margin:-8px 0 0 {low + 2}px;width:{max(high - low, 1)}px;height:3px;background:{colour}"></div>'
        f'<div style="margin:-5px 0 0 {centre + 1}px;width:3px;height:7px;background:{colour}"></div></div>'
    )
