"""What a name means: a column first, then a built-in function, then something in the notebook."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import LazyImportType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError, Place, closest
from ..wording import code, names
from .keyboard import NOTHING, as_meant, forms_of, in_ascii, loosely, on_one_line, tidied
from .nodes import quoted

FUNCTIONS = {name: getattr(np, name) for name in ("log", "log10", "log2", "log1p", "exp", "sqrt", "abs")}
SPECIAL = ("I", "C", "center", "scale", "poly", "bs")
YIELDING = ("ns", "fill", "lump", "clip", "lag", "lead", "diff")
"""Also built in, but such everyday words that a function in the notebook comes first."""
_BUILT_IN = (*SPECIAL, *YIELDING, *FUNCTIONS)
_ALWAYS = {"np": np, "pd": pd, "True": True, "False": False, "None": None, "TRUE": True, "FALSE": False}
_FROM_PYTHON = ("round", "int", "float", "str", "bool")
_WORD = re.compile(r"(?:[\w.]|[^\x00-\x7f\s])+")
_WITH_UNIT = re.compile(r"([^][()\s+*/:^~<>=!&|,-]+) ?[(\[](.*)[)\]]")
_JOIN_LEVELS = "df.columns = ['_'.join(str(part) for part in parts if part != '') for parts in df.columns]"
_STATA_NUMBER = "Write the column's name alone, and a:b or a*b for a product."
_FOREIGN = {
    "factor": "Write C(x).",
    "as": "Write C(x) for categories, or I(x) for numbers.",
    "relevel": 'Write C(x, base="b").',
    "Treatment": 'Write C(x, base="b").',
    "Q": "Put the name in backticks, as in `net cost`.",
    "ln": "Write log(x).",
    "cr": "Write ns(x, df=4).",
    "ifelse": "Write np.where(condition, a, b).",
    "standardize": "Write scale(x).",
    "offset": "Subtract it on the left instead, as in y - z ~ x.",
    "c": "Write a list, as in [1, 2, 3].",
    "cbind": "Fit one response at a time.",
    "mean": "Write center(x) for x minus its mean.",
    "sd": "Write scale(x) to standardise.",
    "i": "Write C(x) or C(x, base=2000), and C(x):z for its product with z. To absorb it, put it after a bar.",
    **dict.fromkeys(["l", "L", "shift"], "Write lag(x) or lag(x, 2), with --time, and for a panel --panel."),
    **dict.fromkeys(["f", "F"], "Write lead(x) or lead(x, 2), with --time, and for a panel --panel."),
    **dict.fromkeys(["d", "D"], "Write diff(x), with --time, and for a panel --panel."),
    **dict.fromkeys(["fe", "absorb"], "Write the effects after a bar, as in y ~ x | firm + year."),
    "cut": "Write pd.cut(x, [0, 10, 20]).",
    "is": "Write x.isna().",
    **dict.fromkeys(["max", "pmax"], "Write np.maximum(a, b)."),
    **dict.fromkeys(["min", "pmin"], "Write np.minimum(a, b)."),
}


def looked_up(name: str, namespace: Mapping[str, Any]) -> Any:
    """A `lazy import` is carried out when Python reads its name, and not when its namespace is looked into."""
    value = namespace.get(name)
    try:
        return value.resolve() if isinstance(value, LazyImportType) else value
    except Exception as error:  # the module's own code
        raise NormeqError(f"{code(name)} could not be imported: {type(error).__name__}: {error}") from error


class Scope:
    def __init__(self, columns: Sequence[str], index_names: Sequence[str], namespace: Mapping[str, Any]) -> None:
        self.columns = columns
        self.index_names = index_names
        self.namespace = namespace
        self.trials: dict[str, list[Any]] = {}  # by node key, since equal nodes stand in for each other
        self._exact = {*columns, *index_names}
        self._looks: dict[Callable[[str], str], dict[str, str]] = {}

    def _by_look(self, look: Callable[[str], str]) -> dict[str, str]:
        """The names that look like no other."""
        if look not in self._looks:
            looks = {name: look(name) for name in self._exact}
            counts = Counter(looks.values())
            self._looks[look] = {seen: name for name, seen in looks.items() if counts[seen] == 1}
        return self._looks[look]

    @cached_property
    def awkward(self) -> list[str]:
        """The names that are not one word, longest first."""
        awkward = [name for name in {*self._exact, *self._by_look(tidied)} if not name.isidentifier()]
        return sorted(awkward, key=lambda name: (-len(name), name))

    def column(self, name: str) -> str | None:
        if name in self._exact:
            return name
        found = (self._by_look(look).get(look(name)) for look in (on_one_line, tidied, loosely))
        return next(filter(None, found), None)

    def bare_names(self, text: str) -> str:
        """A pattern for the columns in this text that need no backticks, although they seem to hold signs."""
        patterns = {}
        if not text.isascii():
            words = filter(_WORD.fullmatch, {*self._exact, *self._by_look(tidied)})
            patterns = {name: re.escape(name) for name in words if name in text and as_meant(name) != name}
        if re.search(r"[(\[]", in_ascii(text)):
            loose = loosely(text)
            for name in filter(self._has_unit, (name for name in self.awkward if loosely(name) in loose)):
                patterns[name] = _in_any_width(name)
        longest_first = sorted(patterns, key=lambda name: (-len(name), name))
        return rf"(?<![\w.`])(?:{'|'.join(map(patterns.__getitem__, longest_first))})(?!\w)" if patterns else NOTHING

    def _has_unit(self, name: str) -> bool:
        """As `C6H6(GT)` has. A column called `log(x)` does not hide the log of x."""
        match = _WITH_UNIT.search(loosely(name))
        if match is None or re.search(r"""`|^['"]""", loosely(name)):
            return False
        owner, dot, _ = match[1].partition(".")
        callable_ = self.holds(owner) or owner in (*_BUILT_IN, *_FROM_PYTHON) or keyword.iskeyword(owner)
        of_column = any(word in self._exact for word in re.findall(r"\w+", match[2]))
        return not (callable_ and of_column) and not (dot and owner in self._exact)

    def holds(self, name: str) -> bool:
        return name in self.namespace or name in _ALWAYS

    def is_special(self, name: str) -> bool:
        if name not in YIELDING:
            return name in SPECIAL
        own = looked_up(name, self.namespace)
        return own is np.diff or not callable(own)

    def outside(self, name: str, place: Place, called: bool) -> Any:
        """A function or value that is not a column."""
        if name in FUNCTIONS and called:
            return FUNCTIONS[name]
        if self.holds(name) and (not called or callable(looked_up(name, self.namespace))):
            return looked_up(name, self.namespace) if name in self.namespace else _ALWAYS[name]
        if name in _FROM_PYTHON and (called or name != "round"):
            return np.round if name == "round" else getattr(builtins, name)
        if not called:
            raise self.unknown_column(name, place)
        functions = [n for n, value in self.namespace.items() if callable(value) and not isinstance(value, ModuleType)]
        match = f"np.{name}" if isinstance(getattr(np, name, None), np.ufunc) else None
        match = match or closest(name, [*functions, *_BUILT_IN])
        otherwise = f"Built in are {', '.join(_BUILT_IN)} and np.*."
        hint = self._habit(name, place) or (f"Did you mean {match}?" if match else otherwise)
        raise NormeqError(f"There is no function {code(name)}.", hint, place)

    def _habit(self, name: str, place: Place) -> str:
        """Our spelling of another program's function, for the column that follows it."""
        subject = re.match(r"[.(]\s*([^\W\d]\w*)", place.text[place.stop :])
        hint = _FOREIGN.get(name, "")
        return re.sub(r"(?<=\()x\b", subject[1], hint) if subject and subject[1] in self._exact else hint

    def unknown_column(self, name: str, place: Place) -> NormeqError:
        return NormeqError(f"The data has no column {code(name)}.", self.hint_for(name, place), place)

    def hint_for(self, name: str, place: Place) -> str:
        if unquoted := self.unquoted_at(place):
            return f"Put the whole name in backticks: {quoted(unquoted)}"
        prefix = re.sub(r"(?<=^[LlFfDd])\d+$|(?<=^i)b\w*$", "", name)  # Stata's L2.x and ib2000.year
        if prefix in _FOREIGN and place.text[place.stop :].startswith("."):
            return _STATA_NUMBER if name == "c" else self._habit(prefix, place)
        if misread := self._misread_file(name):
            return misread
        match = closest(name, self.columns)
        suggestion = (
            ""
            if match is None
            else f"Did you mean {quoted(tidied(match) if self.column(tidied(match)) == match else match)}?"
        )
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
            if re.fullmatch(r"\(.+, .+\)", header) and all(other.startswith("(") for other in self.columns):
                return f"The columns have several levels. Join them: {_JOIN_LEVELS}"
            for separator in ";\t|":
                if separator in header and name in [part.strip(' "') for part in header.split(separator)]:
                    return f"The file was read as one column. Read it with pd.read_csv(..., sep={separator!r})."
        return ""

    def unquoted_at(self, place: Place) -> str | None:
        """The longest column name that was typed around this place, but needs backticks."""
        for name in self.awkward:
            start = place.text.find(name, max(0, place.stop - len(name)), place.start + len(name))
            before = place.text[start - 1 : start]
            after = place.text[start + len(name) :][:1]
            if start >= 0 and len(name) > len(place.typed) and not re.search(r"[\w`]", before + after):
                return name
        return None


def _in_any_width(name: str) -> str:
    """A pattern for the name with signs of either width, and any spaces beside its brackets."""
    spaced = " ".join(re.sub(r"[][()]", r" \g<0> ", loosely(name)).split())
    return "".join(r"[^\S\n]*" if sign == " " else f"[{re.escape(forms_of(sign))}]" for sign in spaced)
