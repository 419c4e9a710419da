"""Putting the magic into a shell, and taking all of it out again."""

from typing import Any
from weakref import WeakKeyDictionary

from IPython.display import display

from .. import progress
from .completion import matcher_for
from .magic import NormeqMagics

_matchers: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def pad_empty_body(lines: list[str]) -> list[str]:
    """IPython refuses a cell magic with no body before the magic is called."""
    lone = len(lines) == 1 and lines[0].split()[:1] == ["%%normeq"]
    return [lines[0].rstrip("\n") + "\n", "\n"] if lone else lines


# Without this, a terminal would take the first line for the whole cell.
pad_empty_body.has_side_effects = True  # type: ignore[attr-defined]


def notebook_screen() -> progress.Screen:
    handle = display({"text/plain": ""}, raw=True, display_id=True)  # type: ignore[no-untyped-call]
    return lambda line: handle.update({"text/plain": line} if line else {"text/plain": "", "text/html": ""}, raw=True)


def load(shell: Any) -> None:
    unload(shell)
    shell.register_magics(NormeqMagics)
    shell.input_transformers_cleanup.append(pad_empty_body)
    _matchers[shell] = matcher_for(shell)
    shell.Completer.custom_matchers.append(_matchers[shell])
    if hasattr(shell, "kernel"):
        progress.open_screen = notebook_screen


def unload(shell: Any) -> None:
    manager = shell.magics_manager
    for kind in ("line", "cell"):
        manager.magics[kind].pop("normeq", None)
    if (magics := manager.registry.pop(NormeqMagics.__name__, None)) in shell.configurables:
        shell.configurables.remove(magics)
    if shell in _matchers:
        shell.Completer.custom_matchers.remove(_matchers.pop(shell))
        shell.input_transformers_cleanup.remove(pad_empty_body)
    progress.open_screen = progress.standard_error
