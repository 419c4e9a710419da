"""Code that reads a text column as the fit did. Each recipe is tried on the column's own labels first."""

import re

import numpy as np
import pandas as pd

from ..sources.columns import Coded
from ..summaries import Array
from ..text.reading import Reading
from .script import Code, Script

_MOST_LISTED = 5000
_NUMBER_EDITS: tuple[list[tuple[str, str]], ...] = (
    [],
    [("[^0-9.eE+(-]", ""), ("[(]", "-")],
    [("[^0-9.(-]", ""), ("[(]", "-")],
    [("[^0-9,eE+(-]", ""), (",", "."), ("[(]", "-")],
    [("[^0-9,(-]", ""), (",", "."), ("[(]", "-")],
)
_DAYS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y",
    "%B %d, %Y",
    *(sign.join([*order, year]) for sign in "/.-" for year in ("%Y", "%y") for order in (("%m", "%d"), ("%d", "%m"))),
)  # fmt: skip
_CLOCKS = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ", " %I:%M %p", " %I:%M:%S %p")


def read(script: Script, reading: Reading, cells: str) -> Code:
    labels = script.recipe.labels(reading.column)
    texts = np.array([str(label) for label in labels], object)
    wanted = np.asarray(reading.apply(Coded(np.arange(len(labels)), labels)))
    dated = wanted.dtype.kind == "M"
    if found := (_as_dates if dated else _as_numbers)(script, cells, texts, wanted if dated else wanted.astype(float)):
        return found
    known = ~pd.isna(wanted)
    if known.sum() > _MOST_LISTED:
        raise script.refusal(reading.column.value, "its text follows no one pattern")
    values = pd.DatetimeIndex(wanted[known]).strftime("%Y-%m-%d %H:%M:%S.%f") if dated else wanted[known]
    listed = script.say("look up", cells, script.literal(texts[known].tolist()), script.literal(values.tolist()))
    return Code(script.say("parse instants", listed), "date") if dated else Code(listed)


def _as_numbers(script: Script, cells: str, texts: Array, wanted: Array) -> Code | None:
    for edits in _NUMBER_EDITS:
        edited = texts
        source = cells
        for pattern, replacement in edits:
            edited = np.array([re.sub(pattern, replacement, text) for text in edited], object)
            source = script.say("replace", source, script.literal(pattern), script.literal(replacement))
        if np.allclose(pd.to_numeric(edited, errors="coerce"), wanted, rtol=1e-14, atol=0, equal_nan=True):
            return Code(script.say("parse numbers", source))
    return None


def _as_dates(script: Script, cells: str, texts: Array, wanted: Array) -> Code | None:
    def fits(pattern: str, chosen: Array | slice) -> bool:
        dates = pd.to_datetime(texts[chosen], format=pattern, errors="coerce", utc=True).tz_convert(None)
        return bool(np.array_equal(np.asarray(dates, wanted.dtype), wanted[chosen], equal_nan=True))

    first = np.flatnonzero(~np.isnat(wanted))[:1]
    for pattern in (day + clock for day in _DAYS for clock in _CLOCKS):
        if fits(pattern, first) and fits(pattern, slice(None)):
            return Code(script.say("parse dates", cells, script.literal(pattern)), "date")
    flexible = "parse any ISO" in script.phrases and fits("ISO8601", slice(None))
    return Code(script.say("parse any ISO", cells), "date") if flexible else None
