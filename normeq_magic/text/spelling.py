"""Numbers and dates as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..sources.columns import Pointed
from ..summaries import Array
from .written_dates import Form, WrittenDates, form_of

_MARKERS = {
    "", "na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n",
    "-", "--", "---", "–", "—", ".", "..", "...", "?", "inf", "+inf", "-inf", "infinity", "-infinity",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
}  # fmt: skip
_UNIT = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽₺元円%]|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|kr\.?|Rs\.?|zł")
POINT_CURRENCIES = {"$", "US$", "£", "¥", "₹", "Rs", "₩", "元", "円"}  # seldom written with a decimal comma
_LONGEST = 80  # characters in a number or a date

# These patterns match shapes, in which every digit but 0 is a 9.
_SHAPES = str.maketrans("12345678", "9" * 8)
_POWER = "(?:[eE][-+]?[09]+)?"
_DIGITS = re.compile(rf"(?:(?<![a-z])[.,])?[09](?:[09.,' ]*[09])?\.?{_POWER}")
_POINT = re.compile(
    rf"(?:(?:[09]+|9[09]{{0,2}}(?:[, '][09]{{3}})+|0,000|9[09]?(?:,[09]{{2}})+,[09]{{3}})(?:\.[09]*)?|\.[09]+){_POWER}"
)
_COMMA = re.compile(rf"(?:(?:[09]+|9[09]{{0,2}}(?:[. '][09]{{3}})+)(?:,[09]+)?|,[09]+){_POWER}")
_FROM_POINT = str.maketrans("", "", ", '")
_FROM_COMMA = str.maketrans(",", ".", ". '")
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("(", ")"): -1}  # by what stands before and after

_FULL_WIDTH = {point: unicodedata.normalize("NFKC", chr(point)) for point in (*range(0xFF01, 0xFF5F), 0xFFE1, 0xFFE5)}
_LOOK_ALIKES = _FULL_WIDTH | str.maketrans("−’\u00a0\u2007\u2009\u202f\u3000", "-'     ", "\u200b\u200e\u200f\ufeff")


class Spelling(NamedTuple):
    """What a piece of text could be."""

    marker: bool = False  # stands for a missing value
    dash: bool = False  # a marker that is the accountants' zero if it has a currency or is aligned like the amounts
    date: Form | None = None
    point: bool = False  # a number with a decimal point: 1,200.5
    comma: bool = False  # a number with a decimal comma: 1.200,5
    two_values: bool = False  # and the two differ
    bare: bool = False  # digits alone
    unit: str = ""
    sign: int = 1
    digits: slice | None = None  # where the number is, without its sign and unit


def plain(label: Any) -> str:
    """With ordinary digits, signs and spaces. Superscripts stay, for 10² is not 102."""
    text = str(label)
    if isinstance(label, Pointed) and "." in text:  # as 1234e-3, which is the same number in every style
        sign, digits, exponent = Decimal(text).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES)


def shapes(labels: Sequence[str]) -> tuple[Array, list[Spelling]]:
    """Each label's place in a list of spellings. A million numbers have few shapes, such as 9,999.90."""
    found: dict[str, int] = {}
    places = np.array([found.setdefault(label.translate(_SHAPES), len(found)) for label in labels], np.intp)
    return places, list(map(_spelling, found))


def spellings_of(labels: Sequence[str]) -> list[Spelling]:
    places, spellings = shapes(labels)
    return [spellings[place] for place in places.tolist()]


@lru_cache(4096)
def _spelling(shape: str) -> Spelling:
    stripped = shape.strip()
    if len(stripped) > _LONGEST:
        return Spelling()
    if _UNIT.sub("", stripped).strip() in ("-", "–", "—"):
        unit = "".join(_UNIT.findall(stripped))
        return Spelling(marker=True, dash=unit != "%" and bool(unit or shape.endswith(" ")), unit=unit.strip("%."))
    if stripped.casefold() in _MARKERS:
        return Spelling(marker=True)
    return _as_number(shape) or Spelling(date=form_of(stripped))


def _as_number(shape: str) -> Spelling | None:
    if not (match := _DIGITS.search(shape)):
        return None
    digits = match[0]
    sides = (shape[: match.start()], shape[match.end() :])
    units = [unit for side in sides for unit in _UNIT.findall(side)]
    before, after = ("".join(_UNIT.sub("", side).split()) for side in sides)
    point = bool(_POINT.fullmatch(digits))
    comma = bool(_COMMA.fullmatch(digits))
    if (before, after) == ("", "-") and re.search(r"[.,][09]{1,3}$", digits):  # ledgers write 2.84-, but 65- is a label
        before, after = after, before
    if len(units) > 1 or (before, after) not in _SIGNS or not (point or comma):
        return None
    two_values = point and comma and ("," in digits or "." in digits)
    bare = shape.isdigit() or re.fullmatch(r"\s*0[09]+\s*", shape) is not None  # spaces suggest an aligned amount
    sign = _SIGNS[before, after]
    unit = "".join(units).rstrip(".")
    return Spelling(False, False, None, point, comma, two_values, bare, unit, sign, slice(*match.span()))


@dataclass(frozen=True)
class Numbers:
    decimal_comma: bool | None = None  # None: nothing has shown which mark it is, so each cell must
    unit: str | None = None  # None: nothing has shown
    aligned: bool = False  # padded with spaces, as by a spreadsheet's accounting format

    def __call__(self, labels: Sequence[str]) -> Array:
        """NaN for whatever is not a number of this style."""
        return np.array(list(map(float, map(self._digits, labels, spellings_of(labels), strict=True))))

    def exactly(self, labels: Sequence[str]) -> list[Decimal]:
        return list(map(Decimal, map(self._digits, labels, spellings_of(labels), strict=True)))

    def _digits(self, text: str, spelling: Spelling) -> str:
        """The number as Python writes it."""
        if spelling.digits is None:
            return "0" if spelling.dash and (spelling.unit or self.aligned) else "nan"
        comma = not spelling.point if self.decimal_comma is None else self.decimal_comma
        if not (spelling.comma if comma else spelling.point):
            return "nan"
        return "-" * (spelling.sign < 0) + text[spelling.digits].translate(_FROM_COMMA if comma else _FROM_POINT)

    def objection(self, text: str, spelling: Spelling) -> str:
        """Why a new cell is not to be read this way, although it is a number."""
        if self.decimal_comma is None and spelling.two_values:
            usual = spelling.unit in POINT_CURRENCIES if "," in text else spelling.unit == ""
            if not usual:
                return "could have thousands or decimals"
        if (spelling.unit == "%") != (self.unit == "%") and re.search("[1-9]", text):
            return "could be a share or a percentage"
        other = self.unit is not None and spelling.unit not in ("", "%", self.unit)
        return "is in another unit" if other else ""


@dataclass(frozen=True)
class Dates:
    day_first: bool | None = None  # None: nothing has shown which comes first, so each cell must

    def __call__(self, labels: Sequence[str]) -> Array:
        """NaT for whatever is not a date of this style. Times with a zone become UTC."""
        written = WrittenDates(labels)
        dates = written.instants(bool(self.day_first))
        return np.where(np.isnat(dates), written.instants(day_first=True), dates) if self.day_first is None else dates
