"""The text of a cell to its data expression, models and options."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ..api.extras import Extras
from ..errors import NormeqError, Place, closest, whole
from ..options import OPTIONS, declared, flag

ALL_OPTIONS = OPTIONS | declared(Extras)
_FLAGS = {flag(name): name for name in ALL_OPTIONS}
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_QUOTED = rf"{_STRING}|`[^`\n]*`"
_QUOTED_OR_IGNORED = re.compile(rf"({_QUOTED})|#[^\n]*|\\[ \t\r]*\n")
_FLAG = re.compile(r"(?<!\S)(?:--|[–—]-?)([^\W\d][\w-]*)=?")  # word processors turn -- into a dash
_ONE_DASH = re.compile(r"(?<!\S)-([a-z][\w-]*)[ \t]+[\w\"'`.]")  # no formula has two operands in a row
_SEMICOLON = re.compile(r";(?=[ \t\r]*$)", re.MULTILINE)
_UNCLOSED = re.compile(r"[(\[{]_*\Z")
_LABEL = re.compile(r"\s*([^~=]*[^~=<>!\s])\s*=(?!=)")
_OPERATORS = tuple("+-*:/^")
_EXAMPLE = "%%normeq df price ~ area + age"


@dataclass(frozen=True)
class Cell:
    data: Place
    models: dict[str, Place]
    options: dict[str, Place]  # a flag alone has an empty value
    hidden: bool


class Outline(NamedTuple):
    """Text with its comments blanked, and a copy with all inside quotes or brackets masked. Places stay put."""

    text: str
    masked: str

    @classmethod
    def of(cls, typed: str) -> "Outline":
        text = _QUOTED_OR_IGNORED.sub(lambda match: match[1] or " " * len(match[0]), typed)
        masked, depth = [], 0
        for character in re.sub(_QUOTED, lambda match: "_" * len(match[0]), text):
            if character in ")]}" and depth:
                depth -= 1
            masked.append("_" if depth else character)
            if character in "([{":
                depth += 1
        return cls(text, "".join(masked))

    def part(self, start: int, stop: int | None = None) -> "Outline":
        return Outline(self.text[start:stop], self.masked[start:stop])

    def trimmed(self, start: int, stop: int) -> Place:
        typed = self.text[start:stop]
        start += len(typed) - len(typed.lstrip())
        return Place(self.text, start, start + len(typed.strip()))

    def without_semicolons(self) -> "Outline":
        """Those that close a line, that is."""
        text, masked = list(self.text), list(self.masked)
        for closing in _SEMICOLON.finditer(self.masked):
            text[closing.start()] = masked[closing.start()] = " "
        return Outline("".join(text), "".join(masked))


def parse_cell(line: str, body: str = "") -> Cell:
    typed = Outline.of(f"{line}\n{body}")
    outline = typed.without_semicolons()
    _check_punctuation(outline)
    data, models, options = _data(outline), _Models(), dict[str, Place]()
    for found in re.compile(r"[^\n]+").finditer(outline.masked, data.stop):
        flags = list(_FLAG.finditer(outline.masked, *found.span()))
        stops = [*(match.start() for match in flags), found.end()]
        if (terms := outline.trimmed(found.start(), stops[0])).typed:
            models.add(outline.part(terms.start, terms.stop))
        for match, stop in zip(flags, stops[1:], strict=True):
            _add_option(options, match, outline.trimmed(match.end(), stop))
    return Cell(data, models.finished(), options, hidden=outline != typed)


def _check_punctuation(outline: Outline) -> None:
    if bracket := _UNCLOSED.search(outline.masked):
        place = Place(outline.text, bracket.start(), bracket.start() + 1)
        raise NormeqError(f"This {place.typed} is never closed.", place=place)
    for match in _ONE_DASH.finditer(outline.masked):
        if flag(match[1]) in _FLAGS and not re.match(r"\s*(and|or|in|not|if|else)\b", outline.masked[match.end(1) :]):
            place = Place(outline.text, match.start(), match.end(1))
            raise NormeqError("An option starts with two dashes.", f"Did you mean {flag(match[1])}?", place)


def _data(outline: Outline) -> Place:
    found = re.match(r"[ \t]*([^\s~]+)[ \t]*(~?)", outline.masked)
    place = found and Place(outline.text, *found.span(1))
    if not found or not place or found[2] or _FLAG.match(outline.masked, place.start):
        raise NormeqError("The data must come first.", f"Write {_EXAMPLE}. %normeq? has the rest.", place)
    return place


def _add_option(options: dict[str, Place], match: re.Match[str], value: Place) -> None:
    typed, place = flag(match[1]), Place(value.text, match.start(), match.end(1))
    if typed not in _FLAGS:
        meant = closest(match[1], ALL_OPTIONS)  # without the dashes, which every option shares
        hint = f"Did you mean {flag(meant)}?" if meant else "%normeq? lists the options."
        raise NormeqError(f"There is no option {typed}.", hint, place)
    name = _FLAGS[typed]
    if name in options:
        raise NormeqError(f"{typed} is given twice.", "Join the conditions with and." if name == "where" else "", place)
    if not value.typed and ALL_OPTIONS[name].bare is None:
        raise NormeqError(f"{typed} needs a value.", f"Write {typed} {ALL_OPTIONS[name].placeholder}.", place)
    options[name] = value


def unquoted(text: str) -> str:
    """Quotes around a whole value are optional."""
    if not re.fullmatch(_STRING, text):
        return text
    return re.sub(rf"\\({text[0]}|\\)", r"\1", text[1:-1])


@dataclass
class _Model:
    label: str | None
    response: str
    terms: str = ""

    def extend(self, line: Outline) -> None:
        """Commas and line ends stand for a plus, unless an operator is there already."""
        for match in re.finditer(r"[^,，、]+", line.masked):
            more = line.text[match.start() : match.end()].strip()
            if not self.terms or self.terms.endswith("+"):
                more = more.removeprefix("+").lstrip()
            if more:
                joined = not self.terms or self.terms.endswith(_OPERATORS) or more.startswith(_OPERATORS)
                self.terms = f"{self.terms}{' ' if joined else ' + '}{more}".lstrip()

    @property
    def formula(self) -> Place:
        if "～" in self.response:  # meant as the ~, as the formula's parser will say
            return whole(f"{self.response} {self.terms}".strip())
        if not self.terms:
            hint = "Write them after a ~, as in price ~ area + age, or on the lines below. A dot means all others."
            raise NormeqError("The model has no predictors.", hint, whole(self.response))
        return whole(f"{self.response} ~ {self.terms}".strip())


class _Models:
    """Gathers formulas from lines that start a model or add terms to the latest."""

    def __init__(self) -> None:
        self.models: list[_Model] = []

    def add(self, line: Outline) -> None:
        label = _LABEL.match(line.masked) if "~" in line.text or not self.models else None
        name = label and unquoted(line.text[: label.end(1)]).strip("`")
        rest = line.part(label.end()) if label else line
        if "~" in (quoted := rest.text.strip()) and re.fullmatch(_STRING, quoted):  # a habit from Python
            rest = Outline.of(unquoted(quoted))
        response, tilde, _ = rest.masked.partition("~")
        if self.models and not tilde:
            self.models[-1].extend(line)
            return
        awaited = self.models and not self.models[-1].terms and not label and not response
        if not awaited:
            self.models.append(_Model(name, rest.text[: len(response)].strip()))
        self.models[-1].extend(rest.part(len(response) + 1))

    def finished(self) -> dict[str, Place]:
        if not self.models:
            raise NormeqError("The formula is missing.", f"Write it after the data, as in {_EXAMPLE}.")
        formulas: dict[str, Place] = {}
        for position, model in enumerate(self.models, 1):
            if (name := model.label or f"model{position}") in formulas:
                raise NormeqError(f"Two models are labelled {name}.", "Give each its own label.", model.formula)
            formulas[name] = model.formula
        return formulas
