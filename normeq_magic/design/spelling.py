"""Numbers and dates as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..summaries import Array

_MARKERS = {
    "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "missing", "-", "--", "–", "—", ".", "..", "?",
    "inf", "-inf", "#n/a", "#div/0!", "#value!", "#ref!", "#num!",
}  # fmt: skip
_UNITS = "$€£¥₹₩%"
_DECORATED = re.compile(
    rf"(\()?[-+]?\s*([{_UNITS}])?\s*[-+]?([09.,][09.,' ]*?(?:[eE][-+]?[09]+)?)\s*([{_UNITS}])?(?(1)\))"
)
_POWER = "(?:[eE][-+]?[09]+)?"
_POINT = re.compile(
    rf"(?:(?:[09]+|9[09]{{0,2}}(?:[, '][09]{{3}})+|9[09]?(?:,[09]{{2}})+,[09]{{3}})(?:\.[09]*)?|\.[09]+){_POWER}"
)
_COMMA = re.compile(rf"(?:[09]+|9[09]{{0,2}}(?:[. '][09]{{3}})+)(?:,[09]+)?{_POWER}")
_SHAPES = str.maketrans("12345678", "9" * 8)

_CLOCK = r"(?:[ T]\s*\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[AaPp][Mm])?\s*(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d{{4}}年\d\d?月\d\d?日|\d{{4}}-\d\d|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)"
    rf"|\d\d?[- ]?{_MONTH}[- ,]*(?:\d{{4}}|\d\d)|{_MONTH}[- ](?:\d\d?,? )?\d{{4}}){_CLOCK}",
    re.IGNORECASE,
)
_UNCLEAR_CENTURY = range(35, 60)


class Spelling(NamedTuple):
    """What a piece of text could be."""

    marker: bool = False  # stands for a missing value
    point: bool = False  # a number with a decimal point: 1,200.5
    comma: bool = False  # a number with a decimal comma: 1.200,5
    two_values: bool = False  # and the two differ
    bare: bool = False  # digits alone
    zero_led: bool = False
    unit: str = ""
    date: bool = False


def plain(label: Any) -> str:
    text = str(label)
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")


def shapes(labels: Sequence[str]) -> tuple[Array, list[Spelling]]:
    """Each label's place in a list of spellings. A million numbers have few shapes, such as 9,999.90."""
    found: dict[str, int] = {}
    places = np.array([found.setdefault(label.translate(_SHAPES), len(found)) for label in labels], np.intp)
    return places, list(map(_spelling, found))


@lru_cache(4096)
def _spelling(shape: str) -> Spelling:
    stripped = shape.strip()
    if stripped.casefold() in _MARKERS or not stripped.strip(_UNITS + " -"):
        return Spelling(marker=True)
    match = _DECORATED.fullmatch(stripped)
    if match and not (match[2] and match[4]) and len(re.findall(r"(?<![eE])[-+(]", stripped)) < 2:
        digits, unit = match[3], match[2] or match[4] or ""
        point = bool(_POINT.fullmatch(digits))
        comma = bool(_COMMA.fullmatch(digits)) and not (
            point and unit and unit in "$£¥₹₩" and re.search("[.,]", digits)
        )
        if point or comma:
            two_values = point and comma and ("," in digits or "." in digits)
            zero_led = stripped.isdigit() and len(stripped) > 1 and stripped[0] == "0"
            return Spelling(False, point, comma, two_values, shape.isdigit(), zero_led, unit)
    return Spelling(date=bool(_DATE.fullmatch(stripped)))


@dataclass(frozen=True)
class Numbers:
    decimal_comma: bool

    def __call__(self, labels: Sequence[str]) -> Array:
        """NaN for whatever is not a number of this style."""
        places, spellings = shapes(labels)
        valid = np.array([s.comma if self.decimal_comma else s.point for s in spellings], bool)[places]
        separators = {",": ".", ".": None} if self.decimal_comma else {",": None}
        table = str.maketrans({"(": "-"} | dict.fromkeys(_UNITS + " \t\r\n')") | separators)  # type: ignore[arg-type]
        return np.array(
            [float(text.translate(table)) if ok else np.nan for text, ok in zip(labels, valid, strict=True)]
        )


@dataclass(frozen=True)
class Dates:
    day_first: bool

    def __call__(self, labels: Sequence[str]) -> Array:
        """NaT for whatever is not a date of this style. Times with a zone become UTC."""
        places, spellings = shapes(labels)
        valid = np.array([s.date for s in spellings], bool)[places]
        texts = np.array(
            [self._year_first(t.strip()) if ok else "" for t, ok in zip(labels, valid, strict=True)], object
        )
        dates = _parsed(texts, "ISO8601")
        worded = [i for i in np.flatnonzero(np.isnat(dates)) if re.search("[A-Za-z]{2}", texts[i])]
        if worded:
            dates[worded] = _parsed(texts[worded], "mixed")
        return dates

    def _year_first(self, text: str) -> str:
        if not (match := _YEAR_LAST.match(text)):
            return text.replace("年", "-").replace("月", "-").replace("日", "")
        day, month = (match[1], match[3]) if self.day_first else (match[3], match[1])
        year = int(match[4])
        if len(match[4]) == 2:
            year += 2000 if year < _UNCLEAR_CENTURY.start else 1900
        return f"{year:04}-{month:0>2}-{day:0>2}{text[match.end() :]}" if int(month) <= 12 else ""


def _parsed(texts: Array, style: str) -> Array:
    return np.array(pd.to_datetime(texts, format=style, errors="coerce", utc=True).tz_convert(None), "M8[us]")


def short_year(label: str) -> int | None:
    """The year of a date that ends in two digits for it."""
    match = _YEAR_LAST.match(label.strip())
    return int(match[4]) if match and len(match[4]) == 2 else None


def year_is_last(label: str) -> bool:
    return _YEAR_LAST.match(label.strip()) is not None


def century_is_unclear(label: str) -> bool:
    return short_year(label) in _UNCLEAR_CENTURY
