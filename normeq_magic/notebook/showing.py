"""A result as a kernel's outputs. Its plots are outputs of their own, since Jupyter's exports keep no others."""

import base64
from itertools import groupby
from typing import Any

from IPython.display import display

from .. import progress
from ..api.base import Displayed
from ..report import html, plots, text
from ..report.document import Document, Picture, Text, unmarked

_PAGE_WIDTH = 80  # characters that the page of a notebook exported to LaTeX can hold

Output = tuple[dict[str, str], dict[str, Any]]  # by MIME type: the data, and its metadata


def _screen() -> progress.Screen:
    """An output that is updated in place. With no data in it, a notebook shows nothing."""
    handle = display({"text/plain": ""}, raw=True, display_id=True)
    return lambda line: handle.update({"text/plain": line} if line else {"text/plain": "", "text/html": ""}, raw=True)


def _words(blocks: Document) -> Output:
    plain = text.render(blocks, _PAGE_WIDTH)
    return {"text/html": html.exportable(blocks, plain), "text/plain": plain}, {}


def _picture(picture: Picture) -> list[Output]:
    png, width = picture.png()
    image = {"image/png": base64.b64encode(png).decode(), "text/plain": unmarked(picture.alt)}
    captions = [_words([Text(picture.caption, "muted")])] if picture.caption else []
    return [(image, {"image/png": {"width": width}}), *captions]


def _outputs(document: Document) -> list[Output]:
    outputs = []
    for pictured, run in groupby(document, lambda block: isinstance(block, Picture)):
        blocks: list[Any] = list(run)
        outputs += [output for block in blocks for output in _picture(block)] if pictured else [_words(blocks)]
    return outputs


def _show(outputs: list[Output]) -> None:
    for data, metadata in outputs:
        display(data, metadata=metadata, raw=True)


def attach(shell: Any) -> None:
    """A terminal is left to print results and progress as text."""
    if hasattr(shell, "kernel"):
        formatter = shell.display_formatter.ipython_display_formatter
        formatter.for_type(Displayed, lambda result: _show(result._rendered(_outputs)))
        # Once pyplot has been used, a figure would be shown with the user's settings and at its own sharpness.
        formatter.for_type(f"{plots.__name__}.canvas.Sheet", lambda sheet: _show(_picture(Picture(sheet.png, "Plots"))))
        progress.open_screen = _screen
