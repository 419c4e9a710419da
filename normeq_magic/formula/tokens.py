"""The words and signs of formulas and expressions, each with its place."""

import re
from typing import NamedTuple

from ..errors import NormeqError, Place

_LETTER = r"(?:\w|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
    |(?P<quoted>`(?:[^`]|``)*`)
    |(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}))
    |(?P<name>{_LETTER}+(?:\.{_LETTER}+)*)
    |(?P<sign>\*\*|//|[<>=!]=|&&|\|\||.)""",
    re.VERBOSE,
)
BRACKETS = {"(": ")", "[": "]", "{": "}"}
_DEEPEST = 40


class Token(NamedTuple):
    kind: str  # string, quoted, number, name or sign
    text: str
    place: Place
    depth: int  # brackets around it; a bracket is outside itself

    @property
    def name(self) -> str:
        return self.text[1:-1].replace("``", "`") if self.kind == "quoted" else self.text


def tokenise(place: Place) -> list[Token]:
    tokens: list[Token] = []
    opened: list[Token] = []
    for match in _TOKEN.finditer(place.text, place.start, place.stop):
        kind, text, here = match.lastgroup or "", match.group(), Place(place.text, *match.span())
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


def span(tokens: list[Token]) -> Place:
    return Place(tokens[0].place.text, tokens[0].place.start, tokens[-1].place.stop)
