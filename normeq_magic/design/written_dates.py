"""The ways in which dates are written, and each as ISO 8601."""

import re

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
    r"(?P<clock>(?P<gap>,?[ T]\s*)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"(?P<half>\s*[AP]M)?(?P<zone>\s*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
)


def _form(date: str) -> Form:
    return re.compile(_WEEKDAY + re.sub("%(.)", lambda part: _PARTS[part[1]], date) + _CLOCK, re.IGNORECASE | re.ASCII)


ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?", re.ASCII)
YEAR_LAST = _form(r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)%y")
YEAR_MONTH = _form(r"%Y[-/M](?P<month>\d\d)")
MONTH_YEAR = _form(r"%b(?P<mark>[- ])%y")
QUARTERS = (_form(r"%Y[- ]?Q(?P<quarter>\d)"), _form(r"Q(?P<quarter>\d)[- ]%Y"))
_FORMS = (
    ISO,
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


def form_of(text: str) -> Form | None:
    """The form depends on where the digits are, and not on their values."""
    return next((form for form in _FORMS if form.fullmatch(text)), None)


def fields(text: str, form: Form) -> dict[str, str]:
    match = form.fullmatch(text)
    return {name: value for name, value in match.groupdict().items() if value} if match else {}


def as_iso(text: str, form: Form, day_first: bool) -> str:
    if form is ISO:
        return text
    found = fields(text, form)
    year, month, day = int(found["year"]), found.get("month", "1"), found.get("day", "1")
    if len(found["year"]) == 2:
        year += 2000 if year < UNCLEAR_CENTURY.start else 1900
    if form is YEAR_LAST:
        day, month = (found["first"], found["second"]) if day_first else (found["second"], found["first"])
    elif "name" in found:
        month = str(_MONTH_NUMBERS[found["name"][:3].lower()])
    elif "quarter" in found:
        month = str(3 * int(found["quarter"]) - 2)
    return f"{year:04}-{month:0>2}-{day:0>2}{_iso_clock(found)}"


def _iso_clock(found: dict[str, str]) -> str:
    if "hour" not in found:
        return ""
    hour, zone = int(found["hour"]), found.get("zone", "").strip()
    if "half" in found and hour <= 12:
        hour = hour % 12 + 12 * ("p" in found["half"].lower())
    return f"T{hour:02}{found['rest']}{'Z' if zone.isalpha() else zone}"


def pandas_format(example: str, order: str) -> str:
    """The `format` with which pandas reads a date that ends in its year. The order is such as "dmy"."""
    found = fields(example, form_of(example) or ISO)
    codes = {"d": "%d", "m": "%m", "y": "%y" if len(found["year"]) == 2 else "%Y"}
    if "name" in found:
        codes["m"] = "%b" if len(found["name"]) == 3 else "%B"
    written = found.get("mark", "").join(codes[part] for part in order)
    if "hour" in found:
        seconds = ":%S" * (found["rest"].count(":") - 1) + ".%f" * ("." in found["rest"])
        written += f"{found['gap']}{'%I' if 'half' in found else '%H'}:%M{seconds}"
        written += re.sub(r"\S+", "%p", found.get("half", "")) + re.sub(r"\S+", "%z", found.get("zone", ""))
    return re.sub(r"\w+", lambda day: "%a" if len(day[0]) == 3 else "%A", found.get("weekday", "")) + written
