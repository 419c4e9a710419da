"""Putting the magic into a shell, and taking all of it out again."""

import ast
import re
from functools import partial
from typing import Any

from . import showing
from .cell import Outline
from .completion import completions
from .magic import NormeqMagics

_ASSIGNED = re.compile(r"""(.*= *get_ipython\(\)\.run_line_magic\('normeq', )(['"].*['"])(\)\s*)""")
_CELL_MAGIC = re.compile(r"\A(?:[\s\ufeff\u200b]|[#＃].*\n)*[%％]{2}normeq(?:[^\S\n]|$)(.*)\n?", re.MULTILINE)
_LINE_MAGIC = re.compile(r"^([ \t]*(?:[\w.]+ *= *)?)[%％]normeq[^\S\n]", re.MULTILINE)


def expose_magic(lines: list[str]) -> list[str]:
    """IPython finds a magic only by an ASCII % and space, and a cell magic only on the first line and with a body."""
    text = "".join(lines)
    if magic := _CELL_MAGIC.match(text):
        return [f"%%normeq {magic[1]}\n", text[magic.end() :] or "\n"]
    return [_LINE_MAGIC.sub(r"\1%normeq ", line) for line in lines]


# Without this, a terminal would take the first line for the whole cell.
expose_magic.has_side_effects = True  # type: ignore[attr-defined]


def keep_assigned_result(lines: list[str]) -> list[str]:
    """The magic hides a result by returning None, which `m = %normeq ...;` would then assign."""

    def without_semicolon(line: str) -> str:
        call = _ASSIGNED.fullmatch(line)
        if call is None or not re.search("[;；]", call[2]):
            return line
        return f"{call[1]}{Outline.of(ast.literal_eval(call[2])).without_semicolons().text!r}{call[3]}"

    return list(map(without_semicolon, lines))


def load(shell: Any) -> None:
    unload(shell)
    shell.register_magics(NormeqMagics)
    shell.input_transformers_cleanup.append(expose_magic)
    shell.input_transformers_post.append(keep_assigned_result)
    shell.Completer.completions = partial(completions, shell)
    showing.attach(shell)


def unload(shell: Any) -> None:
    manager = shell.magics_manager
    for kind in ("line", "cell"):
        manager.magics[kind].pop("normeq", None)
    if (magics := manager.registry.pop(NormeqMagics.__name__, None)) in shell.configurables:
        shell.configurables.remove(magics)
    for hooks in (shell.input_transformers_cleanup, shell.input_transformers_post):
        hooks[:] = [hook for hook in hooks if getattr(hook, "__module__", None) != __name__]
    vars(shell.Completer).pop("completions", None)
