"""The ways in which dates are written, and the instants that they stand for."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..summaries import Array

Form = re.Pattern[str]
UNCLEAR_CENTURY = range(35, 60)  # earlier two-digit years are 20xx, and later ones 19xx

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
_PARTS = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d{4}|\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "b": rf"(?P<name>{'|'.join([*_MONTHS, 'sept', *_MONTH_NUMBERS])})\.?",
}
_WEEKDAY = r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = (
    r"(?:(?P<gap>,?[ T]\s*)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:\.(?P<fraction>\d{1,6})\d*)?)?"
    r"(?P<half>\s*[AP]M)?(?P<zone>\s*(?:Z|UTC|GMT|(?P<sign>[-+])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?))?)?"
)
_LAYOUT = str.maketrans("012345678", "9" * 9)
_NO_DATE = np.datetime64("NaT", "us")


def _form(date: str) -> Form:
    return re.compile(_WEEKDAY + re.sub("%(.)", lambda part: _PARTS[part[1]], date) + _CLOCK, re.IGNORECASE | re.ASCII)


YEAR_LAST = _form(r"(?P<month>\d\d?)(?P<mark>[-/.])(?P<day>\d\d?)(?P=mark)%y")
YEAR_MONTH = _form(r"%Y[-/M](?P<month>\d\d)")
MONTH_YEAR = _form(r"%b(?P<mark>[- ])%y")
QUARTERS = (
    _form(r"%Y[- /.:年]?Q(?:tr ?)?(?P<quarter>\d)"),
    _form(r"%Y年第?(?P<quarter>\d)季度"),
    _form(r"Q(?P<quarter>\d)[- /']%y"),
    _form(r"(?P<quarter>\d)Q ?%y"),
)
_FORMS = (
    YEAR_LAST,
    YEAR_MONTH,
    MONTH_YEAR,
    *QUARTERS,
    _form(r"%Y(?P<mark>[-/.])%m(?P=mark)%d"),
    _form(r"%Y年%m月(?:%d日)?"),
    _form(r"(?P<month>\d\d)/%Y"),
    _form(r"%d(?P<mark>[- /]?)%b[- ,/]*%y"),
    _form(r"%b[- ]%d(?:, ?|[- ])%Y"),
    _form(r"%Y[- /]%b(?:[- /]%d)?"),
)


@lru_cache(1024)
def form_of(text: str) -> Form | None:
    """The form depends on where the digits are, and not on their values."""
    return next((form for form in _FORMS if form.fullmatch(text)), None)


def fields(text: str) -> dict[str, str]:
    """The named parts of a date; none if the text is no date."""
    match = (form := form_of(text)) and form.fullmatch(text)
    return {name: value for name, value in match.groupdict().items() if value} if match else {}


class WrittenDates:
    """The numbers in many dates. Texts with their digits in the same places are read together."""

    def __init__(self, texts: Sequence[str]) -> None:
        texts = [text.strip() for text in texts]
        layouts: dict[str, list[int]] = {}
        for position, text in enumerate(texts):
            layouts.setdefault(text.translate(_LAYOUT), []).append(position)
        # The year, the month and day if the month comes first, and microseconds since midnight in UTC.
        numbers = np.zeros((4, len(texts)), np.int64)
        self.year_last, self.short, self.valid = np.zeros((3, len(texts)), bool)
        for layout, positions in layouts.items():
            if (form := form_of(layout)) and (match := form.fullmatch(layout)):
                alike = _Alike(match, [texts[position] for position in positions])
                numbers[:3, positions] = alike.calendar()
                numbers[3, positions], self.valid[positions] = alike.clock()
                self.year_last[positions] = form is YEAR_LAST
                self.short[positions] = len(match["year"]) == 2
        self.year, self.month, self.day, self._time = numbers

    def instants(self, day_first: bool) -> Array:
        """NaT for whatever is not a date in this order."""
        swapped = self.year_last & day_first
        month = np.where(swapped, self.day, self.month)
        day = np.where(swapped, self.month, self.day)
        year = self.year + self.short * np.where(self.year < UNCLEAR_CENTURY.start, 2000, 1900)
        days = calendar_days(year, month, day)
        return np.where(self.valid & (year > 0), days + self._time.astype("m8[us]"), _NO_DATE)


def calendar_days(year: Array, month: Array, day: Array) -> Array:
    """NaT where there is no such day."""
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return np.where((month >= 1) & (month <= 12) & (days.astype("M8[M]") == months), days, np.datetime64("NaT", "D"))


class _Alike:
    """Texts that differ only in their digits."""

    def __init__(self, match: re.Match[str], texts: list[str]) -> None:
        self.match = match
        self.found = fields(match.string)
        self.digits = np.array(texts).view(np.int32).reshape(len(texts), -1) - ord("0")

    def _number(self, name: str, otherwise: int = 0) -> Array:
        if name not in self.found:
            return np.full(len(self.digits), otherwise, np.int64)
        start, stop = self.match.span(name)
        return self.digits[:, start:stop] @ 10 ** np.arange(stop - start, dtype=np.int64)[::-1]

    def calendar(self) -> list[Array]:
        month = self._number("month", _MONTH_NUMBERS.get(self.found.get("name", "")[:3].lower(), 0))
        if "quarter" in self.found:
            month = 3 * self._number("quarter") - 2
        return [self._number("year"), month, self._number("day", 1)]

    def clock(self) -> tuple[Array, Array]:
        """Microseconds since midnight in UTC, and whether there is such a time."""
        hour, minute, seconds = map(self._number, ("hour", "minute", "seconds"))
        if "half" in self.found:
            hour = np.where(hour > 12, hour, hour % 12 + 12 * ("p" in self.found["half"].lower()))
        ahead = 60 * self._number("zone_hours") + self._number("zone_minutes")
        minutes = 60 * hour + minute - (-ahead if self.found.get("sign") == "-" else ahead)
        fraction = self._number("fraction") * 10 ** (6 - len(self.found.get("fraction", "")))
        return (60 * minutes + seconds) * 10**6 + fraction, (hour < 24) & (minute < 60) & (seconds < 60)


def layout_of(text: str) -> str:
    """Dates of one layout have one `format` in pandas."""
    return re.sub(r"(\d{3,})|(\d+)|([A-Za-z]{4,})|([A-Za-z]+)", lambda part: str(part.lastindex), text)


def pandas_format(example: str, order: str) -> str:
    """The `format` with which pandas reads a date that ends in its year. The order is such as "dmy"."""
    found = fields(example)
    codes = {"d": "%d", "m": "%m", "y": "%y" if len(found["year"]) == 2 else "%Y"}
    if "name" in found:
        codes["m"] = "%b" if len(found["name"]) == 3 else "%B"
    written = found.get("mark", "").join(codes[part] for part in order)
    if "hour" in found:
        seconds = ":%S" * ("seconds" in found) + ".%f" * ("fraction" in found)
        written += f"{found['gap']}{'%I' if 'half' in found else '%H'}:%M{seconds}"
        written += re.sub(r"\S+", "%p", found.get("half", "")) + re.sub(r"\S+", "%z", found.get("zone", ""))
    return re.sub(r"\w+", lambda day: "%a" if len(day[0]) == 3 else "%A", found.get("weekday", "")) + written
