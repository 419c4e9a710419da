"""Putting the magic into a shell, and taking all of it out again."""

import ast
import re
from typing import Any

from IPython.display import display

from .. import progress
from .cell import Outline
from .completion import matcher_for
from .magic import NormeqMagics

_ASSIGNED = re.compile(r"""(.*= *get_ipython\(\)\.run_line_magic\('normeq', )(['"].*['"])(\)\s*)""")


def pad_empty_body(lines: list[str]) -> list[str]:
    """IPython refuses a cell magic with no body before the magic is called."""
    lone = len(lines) == 1 and lines[0].split()[:1] == ["%%normeq"]
    return [lines[0].rstrip("\n") + "\n", "\n"] if lone else lines


# Without this, a terminal would take the first line for the whole cell.
pad_empty_body.has_side_effects = True  # type: ignore[attr-defined]


def keep_assigned_result(lines: list[str]) -> list[str]:
    """The magic hides a result by returning None, which `m = %normeq ...;` would then assign."""

    def without_semicolon(line: str) -> str:
        call = _ASSIGNED.fullmatch(line)
        if call is None or ";" not in call[2]:
            return line
        return f"{call[1]}{Outline.of(ast.literal_eval(call[2])).without_semicolons().text!r}{call[3]}"

    return list(map(without_semicolon, lines))


def notebook_screen() -> progress.Screen:
    """An output that is updated in place. With no data in it, a notebook shows nothing."""
    handle = display({"text/plain": ""}, raw=True, display_id=True)
    return lambda line: handle.update({"text/plain": line} if line else {"text/plain": "", "text/html": ""}, raw=True)


def _hooks(shell: Any) -> list[tuple[list[Any], Any]]:
    """Each of the shell's lists that we join, with what we put in it."""
    return [
        (shell.input_transformers_cleanup, pad_empty_body),
        (shell.input_transformers_post, keep_assigned_result),
        (shell.Completer.custom_matchers, matcher_for(shell)),
    ]


def load(shell: Any) -> None:
    unload(shell)
    shell.register_magics(NormeqMagics)
    for hooks, ours in _hooks(shell):
        hooks.append(ours)
    if hasattr(shell, "kernel"):
        progress.open_screen = notebook_screen


def unload(shell: Any) -> None:
    manager = shell.magics_manager
    for kind in ("line", "cell"):
        manager.magics[kind].pop("normeq", None)
    if (magics := manager.registry.pop(NormeqMagics.__name__, None)) in shell.configurables:
        shell.configurables.remove(magics)
    for hooks, ours in _hooks(shell):
        hooks[:] = [hook for hook in hooks if getattr(hook, "__module__", None) != ours.__module__]
    progress.open_screen = progress.standard_error
