"""Text as input methods and word processors leave it, and as it was meant."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import NormeqError, Place
from ..wording import code

_SIGNS: dict[int, str | int] = {
    **{point: chr(point - 0xFEE0) for point in range(0xFF01, 0xFF5F)},  # the full-width forms of ASCII
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " "),
    **str.maketrans("−‐‑‒–—―〜∼˜。、【】《》×÷", "-------~~~.,[]<>*/"),
}
_REWRITTEN = {
    "——": "-", "……": "^", "≥": ">=", "≤": "<=", "≠": "!=", "\u200b": "", "\ufeff": "",
    "-": "- ",  # before another; in a suggested cell, the two would start an option
}  # fmt: skip
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_PLACEHOLDER = re.compile(r"""(?<![\w`])(?<!\bin )(?:\$\{?[^\W\d]\w*\}?|\{[^\W\d][^{}:,]*\})""")

STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
CURLY_STRING = r"""“[^“”\n]*”|「[^」\n]*」|[“”„＂"][^“”＂"\n]*[“”＂"]|(?<!\w)[‘’＇'][^\n]*?[‘’＇'](?!\w)"""
BACKTICKED = r"`(?:[^`]|``)*`"
NOTHING = "(?!)"
"""A pattern that never matches."""


def in_ascii(text: str) -> str:
    """Each sign in its ASCII form, and in its place."""
    return text if text.isascii() else text.translate(_SIGNS)


def forms_of(sign: str) -> str:
    return sign + "".join(chr(point) for point, meant in _SIGNS.items() if meant == sign)


def as_meant(text: str, verbatim: str = NOTHING) -> str:
    """With ASCII signs and straight quotes. What is in quotes, or matches `verbatim`, keeps its characters."""

    def meant(match: re.Match[str]) -> str:
        if match["kept"]:
            return on_one_line(match[0])
        if match["curly"]:
            return '"' + on_one_line(match[0][1:-1]).replace('"', '\\"') + '"'
        if match["name"]:
            return f"`{match['name']}`"
        return _REWRITTEN.get(match[0], in_ascii(match[0]))

    if text.isascii() and text.isprintable() and "--" not in text:
        return text
    quotes = rf"(?P<kept>{verbatim}|{STRING}|{BACKTICKED})|(?P<curly>{CURLY_STRING})|｀(?P<name>[^｀\n]+)｀"
    return re.sub(rf"{quotes}|——|……|-(?=-)|[^\x00-\x7f]", meant, text)


def on_one_line(text: str) -> str:
    """With its line breaks written as Python writes them."""
    return _LINE_BREAK.sub(lambda match: repr(match[0])[1:-1], text)


def tidied(name: str) -> str:
    """A header as it looks. Spreadsheets leave spaces, line breaks and marks in them that nobody can see or type."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").replace("\u200b", "").split())


def loosely(name: str) -> str:
    """What a header and its typed name share, whatever the width of their signs and the spaces by their brackets."""
    return re.sub(r" ?([][()]) ?", r"\1", tidied(re.sub(r"\\[nr]", " ", in_ascii(name))))


@contextmanager
def placeholders_explained() -> Iterator[None]:
    """Other magics expand `$name` and `{name}`, so one of those is the likely cause of a mistake that touches it."""
    try:
        yield
    except NormeqError as error:
        place = error.place or Place("", 0, 0)
        for match in _PLACEHOLDER.finditer(place.text):
            if match.start() < place.stop and place.start < match.end():
                raise NormeqError(
                    f"{code(match[0])} is not expanded: a variable's text is never put in its place.",
                    'Type it out, or build the text in Python: fit(df, formula) or fit(df, f"y ~ {terms}").',
                    Place(place.text, *match.span()),
                ) from None
        raise
