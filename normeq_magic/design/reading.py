"""Decide whether a text column holds numbers, dates or categories, and refuse where it could be either."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.evaluation import State, Values
from ..formula.nodes import Node, column
from ..sources.base import Source
from ..sources.columns import Coded, Column, Kind, is_empty, kind_of
from ..sources.memory import InMemory
from ..sources.table import Table
from ..wording import code, count
from .census import MOST_DISTINCT, Census, has_digits, take_census
from .selection import Selection
from .spelling import Dates, Numbers, plain

_FEW_LEVELS = 10
Parser = Numbers | Dates


@dataclass(frozen=True)
class Reading:
    column: Node
    parser: Parser | None  # None: left as categories
    example: str = ""
    markers: int = 0  # cells such as n/a
    percent: bool = False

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


def read_text(source: Source, columns: Iterable[Node], where: Node | None) -> tuple[Source, dict[Node, Reading]]:
    """The source with its text columns typed by the rows that `where` keeps."""
    head = source.head()
    pending = [
        node
        for node in dict.fromkeys(columns)
        if (node.value, node.usage) not in head and _may_convert(node, head[node.value], isinstance(source, InMemory))
    ]
    censuses = _censuses(source, pending, where)
    decided = (_decide(node, censuses[node.value], None) for node in pending if node.value in censuses)
    readings = {reading.column: reading for reading in decided if reading}
    return (source.converted(_Conversion(list(readings.values()))) if readings else source), readings


def read_like(source: Source, kinds: Mapping[Node, Kind], known: Mapping[Node, Reading]) -> Source:
    """New rows, with their text read as whatever each column held in the fit."""
    head = source.head()
    typed = {node: kind for node, kind in kinds.items() if kind != "text" and node.usage != "raw"}
    pending = [node for node in typed if isinstance(head[node.value], Coded)]
    censuses, readings = _censuses(source, pending, None), []
    for node in pending:
        wanted = column(node.value, "date" if kinds[node] == "date" else "number")
        if reading := _decide(wanted, censuses[node.value], known.get(node)):
            readings.append(replace(reading, column=node))
    source = source.converted(_Conversion(readings)) if readings else source
    values = Values(source.head(), State())
    for node, kind in typed.items():
        if (found := kind_of(values[node])) != kind and not is_empty(values[node]):
            raise NormeqError(f"{code(node.value)} held {kind}s in the fit, but holds {found}s in the new rows.")
    return source


def _censuses(source: Source, columns: Sequence[Node], where: Node | None) -> dict[str, Census]:
    selection, names = Selection(where), {node.value for node in columns}

    def survey(_: int, part: Table) -> dict[str, Census]:
        table = selection.sift(part, State()).values.table
        return {name: take_census(cells) for name in names if isinstance(cells := table[name], Coded)}

    return (source.fold(survey) or {}) if columns else {}


def _may_convert(node: Node, cells: Column, all_labels: bool) -> bool:
    if not isinstance(cells, Coded) or node.usage == "raw":
        return False
    return node.usage != "auto" or (not cells.declared and (not all_labels or has_digits(cells)))


def _decide(node: Node, census: Census, known: Reading | None) -> Reading | None:
    values, parser = census.rows("value"), known.parser if known else None
    if not values:
        return None if node.usage == "auto" else Reading(node, Dates(False) if node.usage == "date" else Numbers(False))
    if node.usage == "date" or 2 * census.rows("date") > values:
        parser = _dates(node, census, parser)
    elif node.usage == "auto" and _are_codes(node, census):
        parser = None
    elif 2 * census.rows("number") >= values or (node.usage == "number" and census.rows("number")):
        parser = _numbers(node, census, parser)
    elif node.usage == "number":
        raise NormeqError(
            f"{code(node.value)} holds text such as {census.example('value')}, but numbers are needed here.",
            f"For a 0/1 value, write I({node.text} == {census.example('value')}).",
            node.place,
        )
    else:
        return None
    reading = Reading(node, parser, census.example("two values", "has comma", "zero-led", "value"))
    return replace(reading, markers=census.rows("marker"), percent="unit %" in census.evidence)


def _are_codes(node: Node, census: Census) -> bool:
    """Whether digits stand for categories, such as postcodes or grades."""
    values, bare, distinct = census.rows("value"), census.rows("bare"), len(census.distinct.labels)
    if 2 * bare < values or bare < census.rows("number"):
        return False
    if census.rows("zero-led"):
        return True
    if census.rows("marker") and bare == values:  # only the markers kept these from loading as numbers
        return False
    if distinct <= _FEW_LEVELS:
        return True
    if bare < values or 2 * distinct > values or distinct >= MOST_DISTINCT or census.rows("blank"):
        return False
    raise NormeqError(
        f"{code(node.value)} holds digits as text, such as {census.example('bare')}. "
        f"With {count(distinct, 'distinct value')} in {count(values, 'row')}, they could be numbers or codes.",
        f"Write I({node.text}) for numbers, or C({node.text}) for categories.",
        node.place,
    )


def _assignment(node: Node, value: str) -> str:
    return f"df[{node.value!r}] = " + value.replace("…", f"df[{node.value!r}]")


def _numbers(node: Node, census: Census, known: Parser | None) -> Numbers:
    name = code(node.value)
    if strays := census.rows("not number"):
        example = census.example("not number")
        raise NormeqError(
            f"{name} holds numbers, but also {example} ({count(strays, 'row')} in all with text like it).",
            f"If it means a missing value: {_assignment(node, f'….replace({example}, None)')}\n"
            f"For categories, write C({node.text}).",
            node.place,
        )
    units = [trait for trait in census.evidence if trait.startswith("unit ")]
    units += ["no unit"] if units == ["unit %"] and census.rows("no unit") else []
    styles = [trait for trait in ("point only", "comma only") if census.rows(trait)]
    for first, second in (pair[:2] for pair in (units, styles) if len(pair) > 1):
        message = f"{name} mixes two ways of writing numbers: {census.example(first)} and {census.example(second)}."
        raise NormeqError(message, "Rewrite the column in one of them.", node.place)
    if styles:
        return Numbers(styles == ["comma only"])
    if isinstance(known, Numbers):
        return known
    if census.rows("two values") and (census.rows("has comma") or units == ["unit €"]):
        example = census.example("two values")
        sign = "," if "," in example else "."
        bare = "….str.strip('€$% ')" if units else "…"
        as_thousands = f"{bare}.str.replace({sign!r}, '').astype(float)"
        as_decimal = f"{bare}.str.replace(',', '.').astype(float)"
        raise NormeqError(
            f"{name} holds numbers such as {example}, where the {sign!r} could mark thousands or decimals.",
            f"For thousands: {_assignment(node, as_thousands)}\nFor decimals: {_assignment(node, as_decimal)}",
            node.place,
        )
    return Numbers(decimal_comma=False)


def _dates(node: Node, census: Census, known: Parser | None) -> Dates:
    name = code(node.value)
    possible = [Dates(first) for first in (False, True) if not census.rows(f"not {'day' if first else 'month'} first")]
    if census.rows("not date") or not possible:
        example = census.example("not date", "not month first")
        raise NormeqError(
            f"{name} is read as dates, but {example} is not one"
            + ("." if census.rows("not date") else " in the same style."),
            f"If it means a missing value: {_assignment(node, f'….replace({example}, None)')}\n"
            f"For categories, write C({node.text}).",
            node.place,
        )
    if isinstance(known, Dates) and known in possible:
        return known
    if census.rows("unclear century"):
        doubt, example = "the century is unclear", census.example("unclear century")
    elif len(possible) == 2 and census.rows("two dates"):
        doubt, example = "the day or the month could come first", census.example("two dates")
    elif possible == [Dates(True)] and census.rows("short year") and not census.rows("year, not day"):
        doubt, example = "the day or the year could come first", census.example("short year")
    else:
        return possible[0]
    raise NormeqError(
        f"{name} holds dates such as {example}, where {doubt}.",
        f"Settle it with dayfirst=True or False, or a format: {_assignment(node, 'pd.to_datetime(…, dayfirst=True)')}",
        node.place,
    )
