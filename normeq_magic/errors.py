"""The one error that users see."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_EXCERPT = 60  # characters shown on each side of a caret


class Place(NamedTuple):
    """A stretch of text that the user typed."""

    text: str
    start: int
    stop: int

    def part(self, start: int, stop: int) -> Place:
        """A stretch inside this one, counted from its start."""
        return Place(self.text, self.start + start, self.start + stop)

    @property
    def typed(self) -> str:
        return self.text[self.start : self.stop]

    def on_one_line(self) -> str:
        return " ".join(filter(None, map(str.strip, self.typed.splitlines())))

    def underlined(self) -> str:
        line_start = self.text.rfind("\n", 0, self.start) + 1
        before = self.text[line_start : self.start][-_EXCERPT:].expandtabs(1)
        marked = self.typed.split("\n")[0][: 2 * _EXCERPT]
        after = self.text[self.start + len(marked) :].split("\n")[0][:_EXCERPT]
        carets = " " * display_width(before) + "^" * max(1, display_width(marked))
        return f"    {before}{marked}{after}\n    {carets}"


def whole(text: str) -> Place:
    return Place(text, 0, len(text))


class NormeqError(ValueError):
    """A request that cannot be met: the cause, where it was typed, and the remedy."""

    def __init__(self, message: str, hint: str = "", place: Place | None = None) -> None:
        super().__init__(message, hint, place)
        self.message = message
        self.hint = hint
        self.place = place

    def __str__(self) -> str:
        lines = [self.message, self.place.underlined() if self.place else "", self.hint]
        return "\n".join(filter(None, lines))

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of our stack, which would only hide the message."""
        return [f"NormeqError: {self}"]


class UntidyTableError(NormeqError):
    """Gaps have left too few rows, or labels have made too many columns."""


def missing_library(need: str, extra: str) -> NormeqError:
    hint = f'Install the extra normeq_magic[{extra}]: in a clone of the project, run pip install ".[{extra}]"'
    return NormeqError(f"{need}, which is not installed.", hint)


@contextmanager
def data_called(name: str) -> Iterator[None]:
    """Remedies are written for a frame called df. Give them the user's name for it, so that they can be pasted."""
    try:
        yield
    except NormeqError as error:
        if name.isidentifier():
            error.hint = re.sub(
                r"(?<![\w'`.])df(?=\[|\.(?:assign|loc|columns|groupby|rename|get|index)\b)", name, error.hint
            )
        raise


def display_width(text: str) -> int:
    """Terminal cells that the text fills: two for each Chinese character."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def closest(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    match = closest(word, choices)
    return otherwise if match is None else f"Did you mean {match}?"
