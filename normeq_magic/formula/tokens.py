"""The words and signs of formulas and expressions, each with its place."""

import re
from itertools import pairwise
from typing import NamedTuple

from ..errors import NormeqError, Place
from .keyboard import BACKTICKED, STRING, as_meant
from .scope import Scope

_LETTER = r"(?:\w|[^\x00-\x7f\s])"
_TOKEN = (
    rf"(?P<space>\s+)|(?P<string>{STRING})|(?P<quoted>{BACKTICKED})"
    rf"|(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}))"
    rf"|(?P<name>{_LETTER}+(?:\.{_LETTER}+)*)"
    r"|(?P<sign>\*\*|//|[<>=!]=|&&|\|\||.)"
)
BRACKETS = {"(": ")", "[": "]", "{": "}"}
_DEEPEST = 40


class Token(NamedTuple):
    kind: str  # string, quoted (a column, whatever it looks like), number, name or sign
    text: str
    place: Place
    depth: int  # brackets around it; a bracket is outside itself

    @property
    def name(self) -> str:
        return self.text[1:-1].replace("``", "`") if self.text.startswith("`") else self.text


def tokenise(typed: str, scope: Scope) -> list[Token]:
    bare = scope.bare_names(typed)
    meant = as_meant(typed, bare)
    tokens: list[Token] = []
    opened: list[Token] = []
    for match in re.finditer(f"(?P<bare>{bare})|{_TOKEN}", meant):
        kind = "quoted" if match["bare"] else str(match.lastgroup)
        text = match.group()
        here = Place(meant, *match.span())
        if kind == "space":
            continue
        if text in ("`", '"', "'"):
            raise NormeqError(f"This {text} is never closed.", place=here)
        if text in BRACKETS.values() and (not opened or BRACKETS[opened.pop().text] != text):
            raise NormeqError(f"This {text} closes nothing.", place=here)
        tokens.append(Token(kind, text, here, len(opened)))
        if text in BRACKETS:
            opened.append(tokens[-1])
            if len(opened) > _DEEPEST:
                raise NormeqError(f"Brackets may be nested {_DEEPEST} deep at most.", place=here)
    if opened:
        raise NormeqError(f"This {opened[-1].text} is never closed.", place=opened[-1].place)
    return tokens


def split(tokens: list[Token], sign: str) -> list[list[Token]]:
    """At each such sign outside brackets."""
    cuts = [-1, *(n for n, token in enumerate(tokens) if token.text == sign and not token.depth), len(tokens)]
    return [tokens[start + 1 : stop] for start, stop in pairwise(cuts)]


def span(tokens: list[Token]) -> Place:
    return Place(tokens[0].place.text, tokens[0].place.start, tokens[-1].place.stop)
