"""Tab completion of columns, options and their values. IPython's API for it is provisional, so it stays here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from IPython.core.completer import Completion

from ..api.extras import VIEWS
from ..design.request import EXPRESSIONS
from ..formula.nodes import quoted
from ..options import COVARIANCES, flag
from ..report.plots import PLOTS
from ..sources.raw_rows import INDEX
from .cell import ALL_OPTIONS, Outline, scope_in_sight

_MAGIC = re.compile(r"\A(?:\s|#.*\n)*%%normeq[^\S\n]+|^(?:[^\n%#]+=)?[ \t]*%normeq[^\S\n]+(?=.*\Z)", re.MULTILINE)
_VALUES = {"cov": COVARIANCES, "show": VIEWS, "plots": (*PLOTS, "none")}
_NAMING_COLUMNS = {*EXPRESSIONS, "expect"}
_LEFT_TO_PYTHON: tuple[str, list[str]] = "", []


def offer(before: str, namespace: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The fragment before the cursor, and the words that it may become."""
    magic = _MAGIC.search(before)
    if magic is None:
        return _LEFT_TO_PYTHON
    typed = before[magic.end() :]
    if not re.match(r"\S+\s", Outline.of(typed).masked):  # still in the data expression
        return _LEFT_TO_PYTHON
    line = typed.rpartition("\n")[2]
    if started := re.search(r"(?<!\S)--[\w-]*$", line):
        return started[0], [flag(name) for name in ALL_OPTIONS if flag(name).startswith(started[0])]
    flags = re.findall(r"(?<!\S)--([\w-]+)", line)
    option = flags[-1].replace("-", "_") if flags else None
    if option in _VALUES:
        fragment = re.split(r"[\s,=]", line)[-1]
        return fragment, [value for value in _VALUES[option] if value.lower().startswith(fragment.lower())]
    if option is not None and option not in _NAMING_COLUMNS:
        return _LEFT_TO_PYTHON
    fragment = line[line.rfind("`") :] if line.count("`") % 2 else re.split(r"[^\w.]", line)[-1]
    start = fragment.removeprefix("`").casefold()
    scope = scope_in_sight(typed, namespace)
    names = dict.fromkeys([*scope.columns, *scope.index_names, INDEX] if scope.columns else [])
    return fragment, [quoted(name) for name in names if name.casefold().startswith(start)]


def completions(shell: Any, text: str, offset: int) -> Iterator[Completion]:
    """Stands in for the completer's own method, since a matcher in IPython 7 is shown only one line of the cell."""
    fragment, words = offer(text[:offset], shell.user_ns)
    if not words:
        yield from type(shell.Completer).completions(shell.Completer, text, offset)
    for word in words:
        yield Completion(offset - len(fragment), offset, word, type="param")
