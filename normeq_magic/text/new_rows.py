"""Read new rows as the fit read its own. Each cell is read alone, so no row's value depends on its neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.nodes import Node
from ..sources.base import Source
from ..sources.columns import Coded, Column, Kind, is_empty, kind_of
from ..sources.raw_rows import RawRows
from ..wording import code
from .census import cell_traits
from .reading import Reading
from .spelling import Dates, Numbers, plain, spellings_of


def read_like(
    source: Source, kinds: Mapping[Node, Kind], readings: Mapping[Node, Reading], zones: Mapping[Node, Any]
) -> Source:
    """New rows, given what the fit found in each column, how it read any text, and the time zone of any dates."""
    for node, kind in kinds.items():
        if kind != "text" and node.usage != "raw":
            source = source.converted(_AsFitted(node, kind, readings.get(node), zones.get(node)))
    source.head()  # most faults show here, rather than when a lazy result is computed
    return source


@dataclass(frozen=True)
class _AsFitted:
    column: Node
    kind: Kind
    reading: Reading | None  # None: the fit's column was not text
    zone: Any

    def __call__(self, table: RawRows) -> RawRows:
        cells = table[self.column.value]
        if isinstance(cells, Coded):
            cells = self._read(cells.pruned())
        elif not is_empty(cells) and kind_of(cells) != self.kind:
            raise self._changed(f"{self.kind}s", f"{kind_of(cells)}s")
        elif kind_of(cells) == "date":
            cells = self._in_zone(cells)
        return table.adding({(self.column.value, self.column.usage): cells})

    def _read(self, cells: Coded) -> Column:
        labels = list(map(plain, cells.labels.tolist()))
        traits = cell_traits(labels)
        fitted = self.reading and self.reading.parser
        parser = fitted or (Dates() if self.kind == "date" else Numbers())
        unread = traits["value"] & (pd.isna(parser(labels)) | (self.kind == "duration"))
        for position in np.flatnonzero(unread):
            if traits["date" if self.kind == "date" else "number"][position] and self.kind != "duration":
                raise self._refusal(labels[position], "is not in the style that the fit read")
            raise self._changed(f"{self.kind}s", f"text such as {labels[position]!r:.40}")
        if isinstance(parser, Numbers):
            for label, spelling in zip(labels, spellings_of(labels), strict=True):
                if objection := parser.objection(label, spelling):
                    raise self._refusal(label, objection)
            return Reading(self.column, parser).apply(cells)
        self._refuse_unclear_dates(labels, traits, parser)
        dates = Reading(self.column, parser).apply(cells)
        zoned = cells.spread(traits["zoned"], False)
        local = self._in_zone(dates)
        if zoned.any():
            local[zoned] = self._in_zone(dates[zoned].tz_localize("UTC"))
        return local

    def _refuse_unclear_dates(self, labels: list[str], traits: dict[str, Any], parser: Dates) -> None:
        if not traits["date"].any():
            return
        doubts = {"has an unclear century": traits["unclear century"]}
        if parser.day_first is None:
            doubts["could have the day or the month first"] = traits["two dates"] & ~traits["not day first"]
            year_may_lead = traits["short year last"] & traits["not month first"] & ~traits["year, not day"]
            doubts["could have the day or the year first"] = year_may_lead
        if self.reading is None:
            doubts["could end in a year or a day"] = traits["month and number"] & ~traits["year, not day"]
        for doubt, cells in doubts.items():
            if cells.any():
                raise self._refusal(labels[cells.argmax()], doubt)

    def _in_zone(self, dates: Column) -> Column:
        """A local time that a clock change skips or repeats is missing."""
        if dates.tz is None:
            return dates.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT")
        if self.zone is None and not (self.reading and self.reading.utc):
            raise self._changed("dates without a time zone", "dates with one")
        return dates.tz_convert(self.zone)

    def _changed(self, before: str, now: str) -> NormeqError:
        return NormeqError(f"{code(self.column.value)} held {before} in the fit, but holds {now} in the new rows.")

    def _refusal(self, cell: str, fault: str) -> NormeqError:
        like = f", or write it like {self.reading.example}" if self.reading and self.reading.example else ""
        message = f"{code(self.column.value)} holds {cell!r} in the new rows, which {fault}."
        return NormeqError(message, f"Give it as a {self.kind} instead of text{like}.")
