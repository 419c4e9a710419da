"""What a name means: a column first, then a built-in function, then something in the notebook."""

import builtins
import copy
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError, Place, closest
from ..wording import code, names
from .nodes import quoted, tidied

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
    "cbind": "Fit one response at a time.",
    "mean": "Write center(x) for x minus its mean.",
    "sd": "Write scale(x) to standardise.",
    "lag": "Add the lag as a column first, as in df['x_lag'] = df['x'].shift().",
    "cut": "Write pd.cut(x, [0, 10, 20]).",
    "is": "Write x.isna().",
    **dict.fromkeys(["max", "pmax"], "Write np.maximum(a, b)."),
    **dict.fromkeys(["min", "pmin"], "Write np.minimum(a, b)."),
}


class Scope:
    def __init__(self, columns: Sequence[str], index_names: Sequence[str], namespace: Mapping[str, Any]) -> None:
        self.columns, self.namespace = columns, namespace
        self._exact = {*columns, *index_names}

    @cached_property
    def _as_they_look(self) -> dict[str, str]:
        looks = Counter(map(tidied, self.columns))
        return {tidied(name): name for name in self.columns if looks[tidied(name)] == 1}

    @cached_property
    def awkward(self) -> list[str]:
        """The names that need backticks, longest first."""
        awkward = [name for name in {*self._exact, *self._as_they_look} if not name.isidentifier()]
        return sorted(awkward, key=lambda name: (-len(name), name))

    def column(self, name: str) -> str | None:
        return name if name in self._exact else self._as_they_look.get(tidied(name))

    def holds(self, name: str) -> bool:
        return name in self.namespace or name in _ALWAYS

    def outside(self, name: str, place: Place, called: bool) -> Any:
        """A function or value that is not a column. Values are copied, so later edits miss the fit."""
        if name in FUNCTIONS and called:
            return FUNCTIONS[name]
        if self.holds(name) and (not called or callable(self.namespace.get(name))):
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
        if misread := self._misread_file(name):
            return misread
        match = closest(name, self.columns)
        suggestion = "" if match is None else f"Did you mean {quoted(tidied(match))}?"
        if name in ("T", "F") and place.text[: place.start].rstrip().endswith("="):
            return "Write True or False."
        if re.search(r"(==|!=|base\s*=)\s*$", place.text[: place.start]):
            return f"For the text, put it in quotes: {name!r}. {suggestion}".strip()
        if suggestion:
            return suggestion
        hint = f"The columns are {names(self.columns, 12)}." if self.columns else "It has no columns at all."
        unnamed = sum(header.startswith("Unnamed: ") for header in self.columns)
        if len(self.columns) == 1 or 2 * unnamed >= len(self.columns) > 1:
            hint += " If the file has a title above its header, read it with skiprows."
        return hint

    def _misread_file(self, name: str) -> str:
        """The remedy, where the headers show that the frame was read or built in the wrong way."""
        for header in self.columns:
            if header.startswith("sep="):
                return f"The file starts with {code(header)}. Read it with skiprows=1 and that separator."
            if header.startswith("(") and header.endswith(")") and repr(name) in header:
                return "The columns have several levels. Join them: df.columns = df.columns.map('_'.join)"
            for separator in ";\t|":
                if separator in header and name in [part.strip(' "') for part in header.split(separator)]:
                    return f"The file was read as one column. Read it with pd.read_csv(..., sep={separator!r})."
        return ""

    def unquoted_at(self, place: Place) -> str | None:
        """The longest column name that was typed around this place, but needs backticks."""
        for name in self.awkward:
            start = place.text.find(name, max(0, place.stop - len(name)), place.start + len(name))
            before, after = place.text[start - 1 : start], place.text[start + len(name) :][:1]
            if start >= 0 and len(name) > len(place.typed) and not re.search(r"[\w`]", before + after):
                return name
        return None
