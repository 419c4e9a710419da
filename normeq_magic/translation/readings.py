"""Code that reads a text column as the fit did. Each recipe is tried on the column's own labels first."""

import re

import numpy as np
import pandas as pd

from ..sources.columns import Coded
from ..summaries import Array
from ..text.reading import Reading
from ..text.spelling import Numbers
from .script import Code, Script

_MOST_LISTED = 5000
_DAYS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y",
    "%B %d, %Y",
    *(sign.join([*order, year]) for sign in "/.-" for year in ("%Y", "%y") for order in (("%m", "%d"), ("%d", "%m"))),
)  # fmt: skip
_CLOCKS = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ", " %I:%M %p", " %I:%M:%S %p")


def read(script: Script, reading: Reading, cells: str) -> Code:
    name = reading.column.value
    labels = script.facts.labels(name)
    texts = np.array([str(label) for label in labels], object)
    wanted = np.asarray(reading.apply(Coded(np.arange(len(labels)), labels)))
    if isinstance(reading.parser, Numbers):
        found = _as_numbers(script, cells, texts, wanted, bool(reading.parser.decimal_comma))
    else:
        found = _as_dates(script, cells, texts, wanted)
    if found is not None:
        return found
    known = ~pd.isna(wanted)
    if known.sum() > _MOST_LISTED:
        raise script.refusal(name, "its text follows no one pattern")
    if isinstance(reading.parser, Numbers):
        return Code(_looked_up(script, cells, texts[known], wanted[known].tolist()))
    instants = pd.DatetimeIndex(wanted[known]).strftime("%Y-%m-%d %H:%M:%S.%f").tolist()
    return Code(script.say("parse instants", _looked_up(script, cells, texts[known], instants)), "date")


def _looked_up(script: Script, cells: str, texts: Array, values: list[object]) -> str:
    return script.say("look up", cells, script.literal(texts.tolist()), script.literal(values))


def _as_numbers(script: Script, cells: str, texts: Array, wanted: Array, decimal_comma: bool) -> Code | None:
    exponent = "eE+" if any(re.search(r"\d[eE][-+]?\d", text) for text in texts) else ""
    point = "," if decimal_comma else "."
    edits = [(f"[^0-9{point}{exponent}(-]", ""), (",", "."), ("[(]", "-")]
    for pattern, replacement in edits:
        if _agree(texts, wanted):
            break
        edited = np.array([re.sub(pattern, replacement, text) for text in texts], object)
        if (edited != texts).any():
            texts, cells = edited, script.say("replace", cells, script.literal(pattern), script.literal(replacement))
    return Code(script.say("parse numbers", cells)) if _agree(texts, wanted) else None


def _agree(texts: Array, wanted: Array) -> bool:
    numbers = np.asarray(pd.to_numeric(texts, errors="coerce"), float)
    return bool(np.allclose(numbers, wanted, rtol=1e-14, atol=0, equal_nan=True))


def _as_dates(script: Script, cells: str, texts: Array, wanted: Array) -> Code | None:
    def fits(pattern: str, chosen: Array | slice) -> bool:
        dates = pd.to_datetime(texts[chosen], format=pattern, errors="coerce", utc=True).tz_convert(None)
        return bool(np.array_equal(np.asarray(dates, wanted.dtype), wanted[chosen], equal_nan=True))

    first = np.flatnonzero(~np.isnat(wanted))[:1]
    patterns = (day + clock for day in _DAYS for clock in _CLOCKS)
    pattern = next((pattern for pattern in patterns if fits(pattern, first) and fits(pattern, slice(None))), None)
    if pattern:
        return Code(script.say("parse dates", cells, script.literal(pattern)), "date")
    flexible = "parse any ISO" in script.phrases and fits("ISO8601", slice(None))
    return Code(script.say("parse any ISO", cells), "date") if flexible else None
