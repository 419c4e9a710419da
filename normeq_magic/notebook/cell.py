"""The text of a cell to its data expression, models and options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

from ..api.extras import Extras
from ..errors import NormeqError, Place, closest, whole
from ..formula.keyboard import CURLY_STRING, NOTHING, STRING, as_meant, in_ascii
from ..formula.scope import Scope
from ..options import AMBIGUOUS, OPTIONS, declared, flag
from ..sources import open_source

ALL_OPTIONS = OPTIONS | declared(Extras)
_FLAGS = {flag(name): name for name in ALL_OPTIONS}
_QUOTED = rf"{STRING}|`[^`\n]*`|{CURLY_STRING}|｀[^｀\n]*｀"
_IGNORED = r"[#＃][^\n]*|\\[ \t\r]*\n"
_DASHED = re.compile(r"(?:(?<!\S)--?|--)([^\W\d][\w-]*)=?")
_ONE_DASH = re.compile(r"(?<!\S)-([a-z][\w-]*)[ \t]+[\w\"'`.]")  # no formula has two operands in a row
_SEMICOLON = re.compile(r";(?=[ \t\r]*$)", re.MULTILINE)
_UNCLOSED = re.compile(r"[(\[{]_*\Z")
_LABEL = re.compile(r"\s*([^~=]*[^~=<>!\s])\s*=(?!=)")
_OPERATORS = tuple("+-*:/^|")
_EXAMPLE = "%%normeq df price ~ area + age"


@dataclass(frozen=True)
class Cell:
    data: Place
    models: dict[str, Place]
    options: dict[str, Place]  # a flag alone has an empty value
    hidden: bool


class Outline(NamedTuple):
    """Text with its comments blanked, and a copy in ASCII signs with quotes, brackets and names masked."""

    text: str
    masked: str

    @classmethod
    def of(cls, typed: str, names: str = NOTHING) -> Outline:
        kept = f"{names}|{_QUOTED}"
        text = re.sub(f"({kept})|{_IGNORED}", lambda match: match[1] or " " * len(match[0]), typed)
        masked = []
        depth = 0
        for character in in_ascii(re.sub(kept, lambda match: "_" * len(match[0]), text)):
            if character in ")]}" and depth:
                depth -= 1
            masked.append("_" if depth else character)
            if character in "([{":
                depth += 1
        return cls(text, "".join(masked))

    def part(self, start: int, stop: int | None = None) -> Outline:
        return Outline(self.text[start:stop], self.masked[start:stop])

    def trimmed(self, start: int, stop: int) -> Place:
        typed = self.text[start:stop]
        start += len(typed) - len(typed.lstrip())
        return Place(self.text, start, start + len(typed.strip()))

    def flags(self, start: int, stop: int) -> list[re.Match[str]]:
        """Word processors turn -- into a dash, but they do the same to a minus."""

        def is_flag(match: re.Match[str]) -> bool:
            dashes = self.text[match.start() : match.start(1)]
            if "–" in dashes or "—" in dashes:
                return flag(match[1]) in _FLAGS or len(dashes) == 2
            return len(dashes) == 2 and not self.masked[match.start() - 1 : match.start()].strip()

        return list(filter(is_flag, _DASHED.finditer(self.masked, start, stop)))

    def without_semicolons(self) -> Outline:
        """Those that close a line, that is."""
        text = list(self.text)
        masked = list(self.masked)
        for closing in _SEMICOLON.finditer(self.masked):
            text[closing.start()] = masked[closing.start()] = " "
        return Outline("".join(text), "".join(masked))


def leading_name(line: str) -> str:
    """The variable that the data expression starts with, whose columns can be known without running that."""
    return re.split(r"\W", line.lstrip())[0]


def scope_of(data: Any, namespace: Mapping[str, Any]) -> Scope:
    """With no columns unless the data is a table."""
    try:
        source = None if isinstance(data, str | PathLike) else open_source(data)  # a path may be slow to open
    except NormeqError:
        source = None
    return Scope(source.names, source.index_names, namespace) if source else Scope([], [], namespace)


def _names_in(text: str, scope: Scope | None) -> str:
    return scope.bare_names(text) if scope else NOTHING


def parse_cell(line: str, body: str = "", scope: Scope | None = None) -> Cell:
    text = f"{line}\n{body}"
    typed = Outline.of(text, _names_in(text, scope))
    outline = typed.without_semicolons()
    _check_punctuation(outline)
    data = _data(outline)
    models = _Models()
    flagged: list[tuple[re.Match[str], Place]] = []
    beside_terms: list[Place] = []  # options that share a line of the body with a model
    for found in re.compile(r"[^\n]+").finditer(outline.masked, data.stop):
        flags = outline.flags(*found.span())
        stops = [*(match.start() for match in flags), found.end()]
        if (terms := outline.trimmed(found.start(), stops[0])).typed:
            models.add(outline.part(terms.start, terms.stop))
            if flags and found.start() > data.stop:
                beside_terms.append(outline.trimmed(stops[0], found.end()))
        flagged += [(match, outline.trimmed(match.end(), stop)) for match, stop in zip(flags, stops[1:], strict=True)]
    if beside_terms and len(models.models) > 1:
        raise NormeqError(
            "An option applies to every model of a comparison, so it cannot stand on one model's line.",
            f"For all of them, put {beside_terms[0].typed} on a line of its own. For one, fit that in its own cell.",
            beside_terms[0],
        )
    options: dict[str, Place] = {}
    for match, value in flagged:
        _add_option(options, match, value)
    if models.start_search(scope) and not options.keys() & {"lasso", "ridge", "by"}:  # those take every column
        options.setdefault("search", whole(""))
    return Cell(data, models.finished(), options, hidden=outline != typed)


def _check_punctuation(outline: Outline) -> None:
    if bracket := _UNCLOSED.search(outline.masked):
        place = Place(outline.text, bracket.start(), bracket.start() + 1)
        raise NormeqError(f"This {place.typed} is never closed.", place=place)
    for match in _ONE_DASH.finditer(outline.masked):
        operator_follows = re.match(r"\s*(and|or|in|not|if|else)\b", outline.masked[match.end(1) :])
        if flag(match[1]) in _FLAGS and not operator_follows and not outline.flags(*match.span()):
            place = Place(outline.text, match.start(), match.end(1))
            raise NormeqError("An option starts with two dashes.", f"Did you mean {flag(match[1])}?", place)


def _data(outline: Outline) -> Place:
    found = re.match(r"[ \t]*([^\s~]+)[ \t]*(~?)", outline.masked)
    place = found and Place(outline.text, *found.span(1))
    if listed := re.match(r"[ \t]*(?:data=[^\s,]+|[^\s~,]+[ \t]*,)", outline.masked):
        message = "The data stands alone, with a space after it: no comma, and no data=."
        raise NormeqError(message, f"Write {_EXAMPLE}.", outline.trimmed(*listed.span()))
    if not found or not place or found[2] or outline.flags(place.start, place.start + len("--x")):
        raise NormeqError("The data must come first.", f"Write {_EXAMPLE}. %normeq? has the rest.", place)
    return place


def _add_option(options: dict[str, Place], match: re.Match[str], value: Place) -> None:
    typed = flag(match[1])
    place = Place(value.text, match.start(), match.end(1))
    if typed not in _FLAGS:
        meant = closest(match[1], ALL_OPTIONS)  # without the dashes, which every option shares
        hint = f"Did you mean {flag(meant)}?" if meant else "%normeq? lists the options."
        raise NormeqError(f"There is no option {typed}.", AMBIGUOUS.get(match[1], hint), place)
    name = _FLAGS[typed]
    if name in options:
        raise NormeqError(f"{typed} is given twice.", "Join the conditions with and." if name == "where" else "", place)
    if not value.typed and ALL_OPTIONS[name].bare is None:
        raise NormeqError(f"{typed} needs a value.", f"Write {typed} {ALL_OPTIONS[name].placeholder}.", place)
    options[name] = value


def unquoted(text: str) -> str:
    """Quotes around a whole value are optional."""
    if not re.fullmatch(f"{STRING}|{CURLY_STRING}", text) or not re.fullmatch(STRING, as_meant(text)):
        return text
    text = as_meant(text)
    return re.sub(rf"\\({text[0]}|\\)", r"\1", text[1:-1])


@dataclass
class _Model:
    label: str | None
    response: str
    has_tilde: bool
    terms: str = ""

    def extend(self, line: Outline) -> None:
        """Commas and line ends stand for a plus, unless an operator is there already."""
        for match in re.finditer(r"[^,]+", line.masked):
            more = line.text[match.start() : match.end()].strip()
            before = in_ascii(self.terms[-1:])
            if before in ("", "+"):
                more = re.sub(r"^[+＋]\s*", "", more)
            if more:
                joined = not before or before in _OPERATORS or in_ascii(more[0]) in _OPERATORS
                self.terms = f"{self.terms}{' ' if joined else ' + '}{more}".lstrip()

    @property
    def formula(self) -> Place:
        if not self.terms and self.label:  # y = x, as the formula's parser will say
            return whole(f"{self.label} = {self.response}")
        if not self.terms:
            hint = "Write them after a ~, as in price ~ area + age, or on the lines below. A dot means all others."
            if self.response.isidentifier():
                hint += f"\nIf {self.response} is a variable that holds a formula, call fit(df, {self.response})."
            raise NormeqError("The model has no predictors.", hint, whole(self.response))
        return whole(f"{self.response} ~ {self.terms}".strip())


class _Models:
    """Gathers formulas from lines that start a model or add terms to the latest."""

    def __init__(self) -> None:
        self.models: list[_Model] = []

    def add(self, line: Outline) -> None:
        has_tilde = "~" in in_ascii(line.text)
        label = _LABEL.match(line.masked) if has_tilde or not self.models else None
        name = label and unquoted(line.text[: label.end(1)])
        if name and name.startswith("`"):
            name = name[1:-1].replace("``", "`")
        rest = line.part(label.end()) if label else line
        if has_tilde and (inside := unquoted(rest.text.strip())) != rest.text.strip():  # a habit from Python
            rest = Outline.of(inside)
        response, tilde, _ = rest.masked.partition("~")
        if self.models and (not tilde or self._continues(response)):
            self.models[-1].extend(line)
            return
        awaited = self.models and not self.models[-1].terms and not label and not response
        if not awaited:
            self.models.append(_Model(name, rest.text[: len(response)].strip(), bool(tilde)))
        self.models[-1].extend(rest.part(len(response) + 1))

    def _continues(self, before_tilde: str) -> bool:
        """A ~ after a bar brings instruments, and starts no model."""
        return "|" in before_tilde or in_ascii(self.models[-1].terms[-1:]) == "|"

    def start_search(self, scope: Scope | None) -> bool:
        """A response alone asks what explains it, unless it is like no column, and so may hold a formula."""
        if len(self.models) != 1 or (model := self.models[0]).terms or model.label or model.has_tilde:
            return False
        response = model.response
        if scope and scope.columns and response.isidentifier() and not closest(response, scope.columns):
            return False
        if re.search(r"\w\s+\w", Outline.of(response, _names_in(response, scope)).masked):  # the ~ is missing
            return False
        model.terms = "."
        return True

    def finished(self) -> dict[str, Place]:
        if not self.models:
            raise NormeqError("The formula is missing.", f"Write it after the data, as in {_EXAMPLE}.")
        formulas: dict[str, Place] = {}
        for position, model in enumerate(self.models, 1):
            if (name := model.label or f"model{position}") in formulas:
                raise NormeqError(f"Two models are labelled {name}.", "Give each its own label.", model.formula)
            formulas[name] = model.formula
        return formulas
