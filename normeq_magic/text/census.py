"""What the cells of a text column look like, as a summary that merges across blocks."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..sources.columns import Coded, blanks
from ..summaries import Array
from .spelling import Spelling, plain, shapes
from .written_dates import MONTH_YEAR, QUARTERS, UNCLEAR_CENTURY, YEAR_MONTH, WrittenDates, fields, layout_of

MOST_DISTINCT = 20_000
_MOST_EXAMPLES = 8
_LONGEST_EXAMPLE = 40


@dataclass(frozen=True)
class Evidence:
    rows: int
    examples: tuple[str, ...]  # exactly as they are stored

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(self.rows + other.rows, tuple(dict.fromkeys(self.examples + other.examples))[:_MOST_EXAMPLES])


@dataclass(frozen=True)
class Distinct:
    labels: frozenset[str]

    def __add__(self, other: Distinct) -> Distinct:
        return self if len(self.labels) >= MOST_DISTINCT else Distinct(self.labels | other.labels)


class Census(NamedTuple):
    evidence: dict[str, Evidence]  # by the trait that the cells have
    distinct: Distinct

    def rows(self, trait: str) -> int:
        return self.evidence[trait].rows if trait in self.evidence else 0

    def kinds_of(self, family: str) -> list[str]:
        """The traits such as "unit $" that some cell has."""
        return [trait for trait in self.evidence if trait.startswith(f"{family} ")]

    def cells(self, *traits: str) -> tuple[str, ...]:
        """Some cells with the first of these traits that any has."""
        return next(self.evidence[trait].examples for trait in traits if trait in self.evidence)

    def example(self, *traits: str) -> str:
        return repr(plain(self.cells(*traits)[0])[:_LONGEST_EXAMPLE])


def has_digits(column: Coded) -> bool:
    return re.search(r"\d", "".join(map(str, column.labels.tolist()))) is not None


def take_census(column: Coded) -> Census:
    counts = column.label_counts()
    present = np.flatnonzero(counts)
    counts = counts[present]
    stored = column.labels[present].tolist()
    labels = list(map(plain, stored))
    traits = cell_traits(labels)
    traits["not text"] = np.array([not isinstance(cell, str) for cell in stored], bool)
    traits["irregular"] = (np.array(labels, object) != np.array(stored, object)) & ~traits["not text"]
    evidence = {
        trait: Evidence(int(counts[mask].sum()), tuple(str(stored[i]) for i in np.flatnonzero(mask)[:_MOST_EXAMPLES]))
        for trait, mask in traits.items()
        if mask.any()
    }
    if len(column.labels) < MOST_DISTINCT and blanks(column.labels).any():
        evidence["blank"] = Evidence(1, ("",))
    values = np.flatnonzero(traits["value"])[:MOST_DISTINCT]
    return Census(evidence, Distinct(frozenset(labels[i].strip() for i in values)))


def cell_traits(labels: list[str]) -> dict[str, Array]:
    places, spellings = shapes(labels)
    one_of_each = np.unique(places, return_index=True)[1].tolist()

    def having(test: Callable[[Spelling, str], Any]) -> Array:
        """The test sees one label of each shape, so it may tell 0 from other digits, but no more."""
        return np.asarray(
            np.array([bool(test(spellings[places[i]], labels[i].strip())) for i in one_of_each], bool)[places]
        )

    traits = {name: having(test) for name, test in _TESTS.items()}
    traits["aligned"] = traits["number"] & np.array([labels[i].endswith(" ") for i in one_of_each], bool)[places]
    for unit in sorted({spelling.unit for spelling in spellings} - {""}):
        traits[f"unit {unit}"] = np.array([spelling.unit == unit for spelling in spellings])[places]
    if not traits["date"].any():
        return traits
    layouts = np.array([layout_of(labels[i].strip()) for i in one_of_each], object)
    for layout in dict.fromkeys(layouts[traits["date"][one_of_each]]):
        traits[f"layout {layout}"] = (layouts == layout)[places]
    return traits | _date_traits(labels, traits)


_TESTS: dict[str, Callable[[Spelling, str], Any]] = {
    "marker": lambda s, _: s.marker,
    "dash": lambda s, _: s.dash,
    "currency dash": lambda s, _: s.dash and s.unit,
    "value": lambda s, _: not s.marker,
    "number": lambda s, _: s.digits,
    "not number": lambda s, _: not (s.marker or s.digits),
    "point only": lambda s, _: s.point and not s.comma,
    "comma only": lambda s, _: s.comma and not s.point,
    "two values": lambda s, _: s.two_values,
    "padded": lambda s, text: s.two_values and re.search(r"[.,]\d\d0", text),
    "whole": lambda s, text: s.digits and not re.search("[.,]|e-", text) and re.search("[1-9]", text),
    "has comma": lambda s, text: s.digits and "," in text,
    "negative": lambda s, _: s.sign < 0,
    "minus last": lambda _, text: re.search(r"\d-\D*$", text),
    "decorated": lambda s, text: s.digits and not re.fullmatch(r"[-+.\deE]+", text),
    "no unit": lambda s, text: s.digits and not s.unit and re.search("[1-9]", text),
    "bare": lambda s, _: s.bare,
    "zero-led": lambda s, text: s.bare and len(text) > 1 and text[0] == "0",
    "date": lambda s, _: s.date,
    "not date": lambda s, _: not (s.marker or s.date),
    "zoned": lambda s, text: s.date and "zone" in fields(text),
    "year and month": lambda s, _: s.date is YEAR_MONTH,
    "quarter": lambda s, _: s.date in QUARTERS,
    "month and number": lambda s, text: s.date is MONTH_YEAR and len(fields(text)["year"]) == 2,
    "clock": lambda _, text: re.fullmatch(r"(\d+ days? )?\d{1,3}(:\d\d){1,2}(\.\d+)?( ?[AaPp][Mm])?|\d+ days?", text),
}


def _date_traits(labels: list[str], traits: dict[str, Array]) -> dict[str, Array]:
    written = WrittenDates(labels)
    month_first = written.instants(day_first=False)
    day_first = written.instants(day_first=True)
    return {
        "not month first": traits["date"] & np.isnat(month_first),
        "not day first": traits["date"] & np.isnat(day_first),
        "two dates": ~np.isnat(month_first) & (month_first != day_first),
        "short year last": written.short & written.year_last,
        "short year": written.short,
        "year, not day": written.short & ((written.year == 0) | (written.year > 31)),
        "unclear century": written.short & np.isin(written.year, UNCLEAR_CENTURY),
        "season": traits["year and month"] & ((written.year + 1) % 100 == written.month),
    }
