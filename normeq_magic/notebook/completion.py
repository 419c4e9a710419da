"""Tab completion of columns, options and their values. IPython's matcher API is provisional, so it stays here."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from ..api.extras import VIEWS
from ..design.request import EXPRESSIONS
from ..errors import NormeqError
from ..formula.nodes import quoted
from ..options import COVARIANCES, flag
from ..report.plots import PLOTS
from ..sources import open_source
from .cell import ALL_OPTIONS, Outline

_MAGIC = re.compile(r"\A\s*%%normeq[ \t]+|^(?:[^\n%#]+=)?[ \t]*%normeq[ \t]+(?=.*\Z)", re.MULTILINE)
_VALUES = {"cov": COVARIANCES, "show": VIEWS, "plots": (*PLOTS, "none")}
_NAMING_COLUMNS = {*EXPRESSIONS, "expect"}


class Offer(NamedTuple):
    fragment: str  # before the cursor
    words: list[str]  # what it may become


_LEFT_TO_PYTHON = Offer("", [])


def offer(before: str, namespace: Mapping[str, Any]) -> Offer:
    """What the text before the cursor may go on to."""
    magic = _MAGIC.search(before)
    if magic is None:
        return _LEFT_TO_PYTHON
    typed = before[magic.end() :]
    if not re.match(r"\S+\s", Outline.of(typed).masked):  # still in the data expression
        return _LEFT_TO_PYTHON
    line = typed.rpartition("\n")[2]
    if started := re.search(r"(?<!\S)--[\w-]*$", line):
        return Offer(started[0], [flag(name) for name in ALL_OPTIONS if flag(name).startswith(started[0])])
    flags = re.findall(r"(?<!\S)--([\w-]+)", line)
    option = flags[-1].replace("-", "_") if flags else None
    if option in _VALUES:
        fragment = re.split(r"[\s,=]", line)[-1]
        return Offer(fragment, [value for value in _VALUES[option] if value.lower().startswith(fragment.lower())])
    if option is not None and option not in _NAMING_COLUMNS:
        return _LEFT_TO_PYTHON
    fragment = line[line.rfind("`") :] if line.count("`") % 2 else re.split(r"[^\w.]", line)[-1]
    start = fragment.removeprefix("`").casefold()
    return Offer(fragment, [quoted(name) for name in _columns(typed, namespace) if name.casefold().startswith(start)])


def _columns(typed: str, namespace: Mapping[str, Any]) -> list[str]:
    """Completion must not run the user's code, so only the leading variable is looked at."""
    data = namespace.get(re.split(r"\W", typed)[0])
    try:
        return [] if isinstance(data, str) else list(open_source(data).names)  # a path may be slow to open
    except NormeqError:
        return []


def matcher_for(shell: Any) -> Any:
    def complete(context: CompletionContext) -> Any:
        lines = context.full_text.split("\n")[: context.cursor_line]
        fragment, words = offer("\n".join([*lines, context.text_until_cursor]), shell.user_ns)
        return {
            "completions": [SimpleCompletion(word, type="param") for word in words],
            "matched_fragment": fragment if words else context.token,
            "suppress": bool(words),
        }

    return context_matcher(identifier="normeq_magic", priority=100)(complete)
