"""What a name means: a column first, then a built-in function, then something in the notebook."""

import builtins
import copy
import re
import unicodedata
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError, Place, closest
from ..wording import code, names
from .nodes import quoted

FUNCTIONS = {name: getattr(np, name) for name in ("log", "log10", "log2", "log1p", "exp", "sqrt", "abs")}
SPECIAL = ("I", "C", "center", "scale", "poly", "bs")
_ALWAYS = {"np": np, "pd": pd, "True": True, "False": False, "None": None, "TRUE": True, "FALSE": False}
_FROM_PYTHON = ("round", "int", "float", "str", "bool")
_FOREIGN = {
    "factor": "Write C(x).",
    "as": "Write C(x) for categories, or I(x) for numbers.",
    "relevel": 'Write C(x, base="b").',
    "Treatment": 'Write C(x, base="b").',
    "Q": "Put the name in backticks, as in `net cost`.",
    "ln": "Write log(x).",
    "ns": "Write bs(x, df=5).",
    "cr": "Write bs(x, df=5).",
    "ifelse": "Write np.where(condition, a, b).",
    "standardize": "Write scale(x).",
    "offset": "Subtract it on the left instead, as in y - z ~ x.",
    "c": "Write a list, as in [1, 2, 3].",
}


def _tidy(name: str) -> str:
    return name.strip().lstrip("\ufeff").strip()


class Scope:
    def __init__(self, columns: Sequence[str], index_names: Sequence[str], namespace: Mapping[str, Any]) -> None:
        self.columns, self.namespace = columns, namespace
        # Spreadsheets leave spaces and byte-order marks in headers, which nobody can see or type.
        tidied: dict[str, list[str]] = {}
        for name in columns:
            tidied.setdefault(_tidy(name), []).append(name)
        self._known = {tidy: found[0] for tidy, found in tidied.items() if len(found) == 1}
        self._known |= {name: name for name in (*columns, *index_names)}

    def column(self, name: str) -> str | None:
        return self._known.get(name)

    def holds(self, name: str) -> bool:
        return name in self.namespace or name in _ALWAYS

    def outside(self, name: str, place: Place, called: bool) -> Any:
        """A function or value that is not a column. Values are copied, so later edits miss the fit."""
        if name in FUNCTIONS and called:
            return FUNCTIONS[name]
        if self.holds(name):
            value = self.namespace[name] if name in self.namespace else _ALWAYS[name]
            return copy.copy(value) if isinstance(value, list | set | dict | np.ndarray | pd.Series) else value
        if name in _FROM_PYTHON and (called or name != "round"):
            return np.round if name == "round" else getattr(builtins, name)
        if not called:
            raise self.unknown_column(name, place)
        functions = [n for n, value in self.namespace.items() if callable(value) and not isinstance(value, ModuleType)]
        match = f"np.{name}" if isinstance(getattr(np, name, None), np.ufunc) else None
        match = match or closest(name, [*functions, *FUNCTIONS, *SPECIAL])
        otherwise = f"Built in are {', '.join([*SPECIAL, *FUNCTIONS])} and np.*."
        hint = _FOREIGN.get(name) or (f"Did you mean {match}?" if match else otherwise)
        raise NormeqError(f"There is no function {code(name)}.", hint, place)

    def unknown_column(self, name: str, place: Place) -> NormeqError:
        return NormeqError(f"The data has no column {code(name)}.", self.hint_for(name, place), place)

    def hint_for(self, name: str, place: Place) -> str:
        if unquoted := self.unquoted_at(place):
            return f"Put the whole name in backticks: {quoted(unquoted)}"
        if not name.isascii() and re.search(r"[-+~*:(),^]", unicodedata.normalize("NFKC", name)):
            return "It holds full-width punctuation. Type ~ + ( ) and commas in their ASCII forms."
        if name in _FOREIGN and place.text[place.stop :].startswith("."):
            return _FOREIGN[name]
        for header in self.columns:
            for separator in (s for s in ";\t|" if s in header and name in header.split(s)):
                return f"The file was read as one column. Read it with pd.read_csv(..., sep={separator!r})."
        if match := closest(name, self.columns):
            return f"Did you mean {quoted(match)}?"
        hint = f"The columns are {names(self.columns, 12)}." if self.columns else "It has no columns at all."
        if 2 * sum(header.startswith("Unnamed: ") for header in self.columns) >= len(self.columns) > 1:
            hint += " If the file has a title above its header, read it with skiprows."
        return hint

    def unquoted_at(self, place: Place) -> str | None:
        """The longest column name that was typed around this place, but needs backticks."""
        for name in sorted((n for n in self._known if not n.isidentifier()), key=len, reverse=True):
            start = place.text.find(name, max(0, place.stop - len(name)), place.start + len(name))
            before, after = place.text[start - 1 : start], place.text[start + len(name) :][:1]
            if start >= 0 and len(name) > len(place.typed) and not re.search(r"[\w`]", before + after):
                return name
        return None
