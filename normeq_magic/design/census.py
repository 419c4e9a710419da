"""What the cells of a text column look like, as a summary that merges across blocks."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..sources.columns import Coded
from ..summaries import Array
from .spelling import Dates, century_is_unclear, plain, shapes, short_year, year_is_last

MOST_DISTINCT = 20_000


@dataclass(frozen=True)
class Evidence:
    rows: int
    example: str

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.rows + other.rows, self.example)


@dataclass(frozen=True)
class Distinct:
    labels: frozenset[str]

    def __add__(self, other: "Distinct") -> "Distinct":
        return self if len(self.labels) >= MOST_DISTINCT else Distinct(self.labels | other.labels)


class Census(NamedTuple):
    evidence: dict[str, Evidence]  # by the trait that the cells have
    distinct: Distinct

    def rows(self, trait: str) -> int:
        return self.evidence[trait].rows if trait in self.evidence else 0

    def example(self, *traits: str) -> str:
        return next(repr(self.evidence[trait].example[:40]) for trait in traits if trait in self.evidence)


def has_digits(column: Coded) -> bool:
    return re.search(r"\d", "".join(map(str, column.labels.tolist()))) is not None


def take_census(column: Coded) -> Census:
    counts = column.label_counts()
    present = np.flatnonzero(counts)
    counts, labels = counts[present], list(map(plain, column.labels[present].tolist()))
    places, spellings = shapes(labels)

    def having(trait: str) -> Array:
        return np.array([getattr(spelling, trait) for spelling in spellings], bool)[places]

    marker, point, comma, date = map(having, ("marker", "point", "comma", "date"))
    number = point | comma
    traits = {
        "marker": marker,
        "value": ~marker,
        "number": number,
        "not number": ~marker & ~number,
        "point only": point & ~comma,
        "comma only": comma & ~point,
        "two values": having("two_values"),
        "bare": having("bare"),
        "zero-led": having("zero_led"),
        "date": date,
        "not date": ~marker & ~date,
    }
    if number.any():
        traits["has comma"] = number & np.array(["," in label for label in labels])
        units = np.array([spelling.unit for spelling in spellings])[places]
        traits |= {f"unit {unit}": number & (units == unit) for unit in {s.unit for s in spellings} - {""}}
        traits["no unit"] = number & (units == "") & np.array([bool(label.strip("0.,-+ ")) for label in labels])
    if date.any():
        traits |= _date_traits(labels, date)
    evidence = {
        trait: Evidence(int(counts[mask].sum()), labels[mask.argmax()]) for trait, mask in traits.items() if mask.any()
    }
    if len(column.labels) < MOST_DISTINCT and any(not str(label).strip() for label in column.labels.tolist()):
        evidence["blank"] = Evidence(1, "")
    return Census(evidence, Distinct(frozenset(labels[i] for i in np.flatnonzero(~marker)[:MOST_DISTINCT])))


def _date_traits(labels: list[str], date: Array) -> dict[str, Array]:
    month_first = Dates(day_first=False)(labels)
    if not any(map(year_is_last, labels)):
        return dict.fromkeys(["not month first", "not day first"], date & np.isnat(month_first))
    day_first = Dates(day_first=True)(labels)
    years = np.array([-1 if (year := short_year(label)) is None else year for label in labels])
    return {
        "not month first": date & np.isnat(month_first),
        "not day first": date & np.isnat(day_first),
        "two dates": date & (month_first != day_first),
        "short year": years >= 0,
        "year, not day": (years == 0) | (years > 31),
        "unclear century": np.array(list(map(century_is_unclear, labels))),
    }
