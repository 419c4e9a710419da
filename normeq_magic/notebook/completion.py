"""Tab completion of columns, options and their values. IPython's matcher API is provisional, so it stays here."""

import re
from collections.abc import Mapping
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from ..api.extras import VIEWS
from ..errors import NormeqError
from ..formula.nodes import quoted
from ..options import COVARIANCES, flag
from ..report.plots import PLOTS
from ..sources import open_source
from .cell import ALL_OPTIONS, outline

_MAGIC = re.compile(r"\A\s*%%normeq[ \t]+|^(?:[\w, \t]+=)?[ \t]*%normeq[ \t]+(?=.*\Z)", re.MULTILINE)
_VALUES = {"cov": COVARIANCES, "show": VIEWS, "plots": (*PLOTS, "none")}


def candidates(before: str, namespace: Mapping[str, Any]) -> tuple[str, list[str]] | None:
    """The fragment before the cursor and what it may become; None where Python's own completion applies."""
    magic = _MAGIC.search(before)
    if magic is None or not re.match(r"\S+\s", outline(typed := before[magic.end() :])[1]):
        return None
    line = typed.rpartition("\n")[2]
    if started := re.search(r"(?<!\S)--[\w-]*$", line):
        return started[0], [flag(name) for name in ALL_OPTIONS if flag(name).startswith(started[0])]
    fragment = line[line.rfind("`") :] if line.count("`") % 2 else re.split(r"\W", line)[-1]
    option = "".join(re.findall(r"(?<!\S)--([\w-]+)", line)[-1:]).replace("-", "_")
    if option in ALL_OPTIONS and ALL_OPTIONS[option].evaluated:
        return None
    if option in _VALUES:
        fragment = re.split(r"[\s,]", line)[-1]
        return fragment, [value for value in _VALUES[option] if value.lower().startswith(fragment.lower())]
    # Completion must not run the user's code, so only the leading variable is looked at.
    data = namespace.get(re.split(r"\W", typed)[0])
    try:
        names = [] if isinstance(data, str) else open_source(data).names
    except NormeqError:
        return None
    return fragment, [quoted(name) for name in names if name.startswith(fragment.removeprefix("`"))]


def matcher_for(shell: Any) -> Any:
    @context_matcher(identifier="normeq_magic", priority=100)
    def complete(context: CompletionContext) -> Any:
        lines = context.full_text.split("\n")[: context.cursor_line]
        found = candidates("\n".join([*lines, context.text_until_cursor]), shell.user_ns)
        fragment, words = found or ("", [])
        # IPython takes the fragment from its first matcher, so ours are cut to its own idea of the token.
        surplus = len(fragment) - len(context.token)
        texts = [word[surplus:] if surplus >= 0 else context.token[:-surplus] + word for word in words]
        return {"completions": [SimpleCompletion(text, type="param") for text in texts], "suppress": bool(words)}

    return complete
