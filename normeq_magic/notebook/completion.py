"""Tab completion of columns, options and their values. IPython's API for it is provisional, so it stays here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from IPython.core.completer import Completion

from ..api.extras import VIEWS
from ..design.request import EXPRESSIONS
from ..formula.nodes import quoted
from ..formula.scope import FUNCTIONS, SPECIAL, YIELDING
from ..options import COVARIANCES, flag
from ..report import plots
from ..sources.raw_rows import INDEX
from .cell import ALL_OPTIONS, Outline, leading_name, scope_of

_MAGIC = re.compile(r"\A(?:\s|#.*\n)*%%normeq[^\S\n]+|^(?:[^\n%#]+=)?[ \t]*%normeq[^\S\n]+(?=.*\Z)", re.MULTILINE)
_VALUES = {"cov": COVARIANCES, "show": VIEWS, "plots": (*plots.NAMES, "none")}
_NAMING_COLUMNS = {*EXPRESSIONS, "expect", "keep"}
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
    scope = scope_of(namespace.get(leading_name(typed)), namespace)  # Tab must not set off a lazy import
    names = dict.fromkeys([*scope.columns, *scope.index_names, INDEX] if scope.columns else [])
    words = [quoted(name) for name in names if name.casefold().startswith(start)]
    functions = (*SPECIAL, *YIELDING, *FUNCTIONS) if fragment and option in (None, "keep", "where", "weights") else ()
    return fragment, words + [f"{name}(" for name in functions if name.startswith(fragment)]


def _python_start(before: str) -> int:
    """Where the Python under the cursor starts. IPython completes none in a cell magic, so it is shown that alone."""
    if (magic := _MAGIC.search(before)) is None:
        return 0
    return magic.end() + len(re.sub(r"\S*\Z", "", Outline.of(before[magic.end() :]).masked))


def completions(shell: Any, text: str, offset: int) -> Iterator[Completion]:
    """Stands in for the completer's own method, which would complete no Python inside a cell magic."""
    fragment, words = offer(text[:offset], shell.user_ns)
    if not words:
        start = _python_start(text[:offset])
        for found in type(shell.Completer).completions(shell.Completer, text[start:], offset - start):
            found.start += start
            found.end += start
            yield found
    for word in words:
        yield Completion(offset - len(fragment), offset, word, type="param")
