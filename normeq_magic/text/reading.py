"""Give a source's text columns their types, for the fit and for new rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.evaluation import State, Values
from ..formula.nodes import Node, column
from ..formula.operators import truth
from ..sources.base import Source
from ..sources.columns import Coded, Column, Kind, is_empty, kind_of
from ..sources.memory import InMemory, PandasFrame
from ..sources.table import Table
from ..wording import code
from .census import Census, has_digits, take_census
from .spelling import Numbers, plain
from .text_column import Parser, TextColumn


@dataclass(frozen=True)
class Reading:
    column: Node
    parser: Parser | None  # None: left as categories
    example: str = ""
    markers: int = 0  # cells such as n/a
    percent: bool = False
    utc: bool = False  # the text gave zones, so the dates are in UTC

    def apply(self, cells: Column) -> Column:
        if self.parser is None or not isinstance(cells, Coded):
            return cells
        by_label = self.parser(list(map(plain, cells.labels.tolist())))
        if isinstance(self.parser, Numbers):
            return cells.spread(by_label, np.nan)
        return pd.DatetimeIndex(cells.spread(by_label, np.datetime64("NaT", "us"))).array


@dataclass(frozen=True)
class _Conversion:
    readings: Sequence[Reading]

    def __call__(self, table: Table) -> Table:
        return table.adding({(r.column.value, r.column.usage): r.apply(table[r.column.value]) for r in self.readings})


@dataclass(frozen=True)
class _InZone:
    """Puts new dates in the zone of the fit. A local time that a clock change skips or repeats is missing."""

    column: Node
    zone: Any
    utc: bool

    def __call__(self, table: Table) -> Table:
        dates = Values(table, State())[self.column]
        if kind_of(dates) != "date":
            return table
        if dates.tz is None:
            dates = dates.tz_localize("UTC" if self.utc else self.zone, ambiguous="NaT", nonexistent="NaT")
        return table.adding(
            {(self.column.value, self.column.usage): dates.tz_convert(self.zone) if dates.tz else dates}
        )


def read_text(source: Source, columns: Iterable[Node], where: Node | None) -> tuple[Source, dict[Node, Reading]]:
    """The source with its text columns typed by the rows that `where` keeps."""
    head = source.head()
    pending = [
        node
        for node in dict.fromkeys(columns)
        if (node.value, node.usage) not in head and _may_convert(node, head[node.value], isinstance(source, InMemory))
    ]
    censuses = _censuses(source, pending, where)
    decided = (_decide(source, node, censuses[node.value], None) for node in pending if node.value in censuses)
    readings = {reading.column: reading for reading in decided if reading}
    return (source.converted(_Conversion(list(readings.values()))) if readings else source), readings


def read_like(source: Source, kinds: Mapping[Node, Kind], known: Mapping[Node, Reading], fitted: Table) -> Source:
    """New rows, with each column as it was in `fitted`, a few of the rows of the fit."""
    typed = {node: kind for node, kind in kinds.items() if kind != "text" and node.usage != "raw"}
    head, readings = source.head(), {}
    pending = [node for node in typed if isinstance(head[node.value], Coded)]
    censuses = _censuses(source, pending, None)
    for node in pending:
        kind, census = typed[node], censuses[node.value]
        if census.rows("value") and not any(map(census.rows, ("number", "date", "clock"))):
            raise _changed(node, f"{kind}s", f"text such as {census.example('value')}")
        wanted = column(node.value, "date" if kind == "date" else "number")
        if reading := _decide(source, wanted, census, known.get(node)):
            readings[node] = replace(reading, column=node)
    source = source.converted(_Conversion(list(readings.values()))) if readings else source
    values = Values(source.head(), State())
    for node, kind in typed.items():
        if is_empty(values[node]):
            continue
        if (found := kind_of(values[node])) != kind:
            raise _changed(node, f"{kind}s", f"{found}s")
        if kind == "date":
            zone, utc = Values(fitted, State())[node].tz, node in readings and readings[node].utc
            if zone is None and (utc or values[node].tz) and not (node in known and known[node].utc):
                raise _changed(node, "dates without a time zone", "dates with one")
            source = source.converted(_InZone(node, zone, utc))
    return source


def _changed(node: Node, before: str, now: str) -> NormeqError:
    return NormeqError(f"{code(node.value)} held {before} in the fit, but holds {now} in the new rows.")


def _censuses(source: Source, columns: Sequence[Node], where: Node | None) -> dict[str, Census]:
    names = {node.value for node in columns}

    def survey(_: int, part: Table) -> dict[str, Census]:
        table = part if where is None else part.take(np.flatnonzero(truth(Values(part, State()).factor(where))))
        return {name: take_census(cells) for name in names if isinstance(cells := table[name], Coded)}

    return (source.fold(survey) or {}) if columns else {}


def _may_convert(node: Node, cells: Column, all_labels: bool) -> bool:
    if not isinstance(cells, Coded) or node.usage == "raw":
        return False
    return node.usage != "auto" or (not cells.declared and (not all_labels or has_digits(cells)))


def _decide(source: Source, node: Node, census: Census, known: Reading | None) -> Reading | None:
    """None where the column is plainly categories, which needs no note."""
    label = source.labels.get(node.value, node.value) if isinstance(source, PandasFrame) else node.value
    text = TextColumn(node, census, f"df[{label!r}]", known.parser if known else None)
    parser = text.parser()
    if not census.rows("value"):
        return None if parser is None else Reading(node, parser)
    if parser is None and not text.holds_codes():
        return None
    example = census.example("two values", "two dates", "has comma", "zero-led", "value")
    return Reading(
        node, parser, example, census.rows("marker"), "unit %" in census.evidence, "zoned" in census.evidence
    )
