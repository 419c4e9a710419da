"""The text of a cell to its data expression, models and options."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..api.extras import Extras
from ..errors import NormeqError, Place, did_you_mean, whole
from ..options import OPTIONS, declared, flag

ALL_OPTIONS = OPTIONS | declared(Extras)
_FLAGS = {flag(name): name for name in ALL_OPTIONS}
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`"""
_FLAG = re.compile(r"(?<!\S)(?:--|[–—]-?)([^\W\d][\w-]*)=?")  # word processors turn -- into a dash
_LABEL = re.compile(r"\s*([^~=]*[^~=<>!\s])\s*=(?!=)")
_CONTINUED = tuple("+-*:/^~")


@dataclass
class Cell:
    data: Place
    models: dict[str, Place] = field(default_factory=dict)
    options: dict[str, Place] = field(default_factory=dict)  # a flag alone has an empty value
    hidden: bool = False


def outline(text: str) -> tuple[str, str]:
    """The text without comments, and a copy with all that is inside quotes or brackets masked. Places stay put."""
    text = re.sub(rf"{_QUOTED}|#[^\n]*", lambda match: " " * len(match[0]) if match[0][0] == "#" else match[0], text)
    masked, depth = [], 0
    for character in re.sub(_QUOTED, lambda match: "_" * len(match[0]), text):
        depth -= character in ")]}" and depth > 0
        masked.append("_" if depth else character)
        depth += character in "([{"
    return text, "".join(masked)


def _trimmed(place: Place) -> Place:
    typed = place.typed
    return place.part(len(typed) - len(typed.lstrip()), max(len(typed.rstrip()), len(typed) - len(typed.lstrip())))


def parse_cell(line: str, body: str = "") -> Cell:
    text, masked = outline(f"{line}\n{body}")
    hidden = False
    for closing in list(re.finditer(r";(?=[ \t\r]*(\n|$))", masked)):
        hidden, at = True, closing.start()
        text, masked = (f"{whole_text[:at]} {whole_text[at + 1 :]}" for whole_text in (text, masked))
    data = re.match(r"[ \t]*([^\s~]+)", masked)
    if data is None or _FLAG.match(masked, data.start(1)) or masked[data.end() :].lstrip(" \t").startswith("~"):
        place = Place(text, *data.span(1)) if data else None
        raise NormeqError(
            "The data must come first.", "Write %%normeq df price ~ area + age. %normeq? has the rest.", place
        )
    cell, models = Cell(Place(text, *data.span(1)), hidden=hidden), _Models()
    for found in re.compile(r"[^\n]+").finditer(masked, data.end()):
        flags = list(_FLAG.finditer(masked, *found.span()))
        stops = [match.start() for match in flags] + [found.end()]
        if (terms := _trimmed(Place(text, found.start(), stops[0]))).typed:
            models.add(terms.typed, masked[terms.start : terms.stop])
        for match, stop in zip(flags, stops[1:], strict=True):
            _add_option(cell, match, _trimmed(Place(text, match.end(), stop)))
    cell.models = models.finished()
    return cell


def _add_option(cell: Cell, match: re.Match[str], value: Place) -> None:
    typed, place = flag(match[1]), Place(value.text, match.start(), match.end(1))
    if typed not in _FLAGS:
        raise NormeqError(f"There is no option {typed}.", did_you_mean(typed, _FLAGS, "%normeq? lists them."), place)
    name = _FLAGS[typed]
    if name in cell.options:
        raise NormeqError(f"{typed} is given twice.", "Join the conditions with and." if name == "where" else "", place)
    if not value.typed and ALL_OPTIONS[name].bare is None:
        raise NormeqError(f"{typed} needs a value.", f"Write {typed} {ALL_OPTIONS[name].placeholder}.", place)
    cell.options[name] = value


def unquoted(text: str) -> str:
    """Quotes around a whole value are optional."""
    if re.fullmatch(_QUOTED, text) and text[0] != "`":
        return str(ast.literal_eval(text)) if "\\" + text[0] in text else text[1:-1]
    return text


class _Models:
    """Gathers formulas from lines that start a model or add terms to the latest."""

    def __init__(self) -> None:
        self.formulas: list[tuple[str | None, str]] = []

    def add(self, text: str, masked: str) -> None:
        if re.fullmatch(_QUOTED, text) and text[0] != "`" and "~" in text:
            return self.add(*outline(unquoted(text)))
        if masked.startswith("~") and self.formulas and self.formulas[-1][1].endswith("~"):
            text, masked = text[1:], masked[1:]
        elif "~" in masked or not self.formulas:
            label = _LABEL.match(masked)
            start = label.end() if label else 0
            split = masked.find("~") if "~" in masked else len(text)
            self.formulas.append(
                (label and unquoted(text[: label.end(1)]).strip("`"), text[start:split].strip() + " ~")
            )
            text, masked = text[split + 1 :], masked[split + 1 :]
        name, formula = self.formulas[-1]
        for terms in _between_commas(text, masked):
            joined = formula.endswith(_CONTINUED) or terms.startswith(_CONTINUED)
            formula += " " + (
                terms.removeprefix("+").lstrip() if formula.endswith(("~", "+")) else terms if joined else f"+ {terms}"
            )
        self.formulas[-1] = name, formula

    def finished(self) -> dict[str, Place]:
        if not self.formulas:
            raise NormeqError(
                "The formula is missing.", "Write it after the data, as in %%normeq df price ~ area + age."
            )
        models: dict[str, Place] = {}
        for position, (label, formula) in enumerate(self.formulas, 1):
            if (name := label or f"model{position}") in models:
                raise NormeqError(f"Two models are labelled {name}.")
            models[name] = whole(formula.removesuffix(" ~") if "～" in formula else formula)
        return models


def _between_commas(text: str, masked: str) -> Iterator[str]:
    for match in re.finditer(r"[^,，、]+", masked):
        if terms := text[slice(*match.span())].strip():
            yield terms
