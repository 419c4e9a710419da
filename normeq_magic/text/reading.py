"""Give a source's text columns their types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..formula.evaluation import State, Values
from ..formula.nodes import Node
from ..formula.operators import truth
from ..sources.base import Source
from ..sources.columns import LONG, Coded, Column, whole_numbers
from ..sources.memory import InMemory, PandasFrame
from ..sources.raw_rows import RawRows
from ..wording import code, count
from .census import Census, has_digits, take_census
from .spelling import Numbers, plain
from .text_column import Parser, TextColumn


@dataclass(frozen=True)
class Reading:
    column: Node
    parser: Parser | None  # None: left as categories
    example: str = ""  # in quotes
    markers: int = 0  # cells such as n/a
    zeros: int = 0  # cells such as $ -
    utc: bool = False  # the text gave zones, so the dates are in UTC
    amounts: bool = False  # categories that look like amounts with a unit

    def apply(self, cells: Column) -> Column:
        if self.parser is None or not isinstance(cells, Coded):
            return cells
        labels = list(map(plain, cells.labels.tolist()))
        by_label = self.parser(labels)
        if not isinstance(self.parser, Numbers):
            return pd.DatetimeIndex(cells.spread(by_label, np.datetime64("NaT", "us"))).array
        whole = whole_numbers(self.parser.exactly(labels), cells.codes) if (np.abs(by_label) >= LONG).any() else None
        return cells.spread(by_label, np.nan) if whole is None else whole

    def describe(self) -> str:
        """A sentence for the report."""
        name = code(self.column.value)
        if self.parser is None:
            holds = f"amounts such as {code(self.example)}" if self.amounts else "digits"
            remedy = f"{'remove the unit and ' * self.amounts}write {code(f'I({self.column.text})')}"
            return f"{name} holds {holds}, read as categories; for numbers, {remedy}."
        [value] = self.parser([self.example[1:-1]])
        numeric = isinstance(self.parser, Numbers)
        meaning = "" if pd.isna(value) else f"{value:.15g}" if numeric else str(value.astype("M8[D]"))
        shown = f" ({code(self.example)} is {meaning})" if not self.example[1:].startswith(meaning) else ""
        zeros = f", with {count(self.zeros, 'dash', 'dashes')} as 0" if self.zeros else ""
        markers = f", with {count(self.markers, 'cell')} such as n/a as missing" if self.markers else ""
        return f"{name} is read as {'numbers' if numeric else 'dates'}{shown}{zeros}{markers}."


@dataclass(frozen=True)
class Conversion:
    readings: Sequence[Reading]

    def __call__(self, table: RawRows) -> RawRows:
        return table.adding({(r.column.value, r.column.usage): r.apply(table[r.column.value]) for r in self.readings})


def read_text[Typed: Source](
    source: Typed, columns: Iterable[Node], where: Node | None
) -> tuple[Typed, dict[Node, Reading]]:
    """The source with its text columns typed by the rows that `where` keeps."""
    head = source.head()
    pending = [
        node
        for node in dict.fromkeys(columns)
        if (node.value, node.usage) not in head and _may_convert(node, head[node.value], isinstance(source, InMemory))
    ]
    censuses = _censuses(source, pending, where)
    decided = (_decide(source, node, censuses[node.value]) for node in pending if node.value in censuses)
    readings = {reading.column: reading for reading in decided if reading}
    return (source.converted(Conversion(list(readings.values()))) if readings else source), readings


def _censuses(source: Source, columns: Sequence[Node], where: Node | None) -> dict[str, Census]:
    names = {node.value for node in columns}

    def survey(_: int, part: RawRows) -> dict[str, Census]:
        table = part if where is None else part.take(np.flatnonzero(truth(Values(part, State()).component(where))))
        return {name: take_census(cells) for name in names if isinstance(cells := table[name], Coded)}

    return (source.fold(survey) or {}) if columns else {}


def _may_convert(node: Node, cells: Column, all_labels: bool) -> bool:
    if not isinstance(cells, Coded) or node.usage == "raw":
        return False
    return node.usage != "auto" or (not cells.declared and (not all_labels or has_digits(cells)))


def _decide(source: Source, node: Node, census: Census) -> Reading | None:
    """None where the column is plainly categories, which needs no note."""
    labels = source.labels if isinstance(source, PandasFrame) else {}
    caveat = (
        "" if node.value in labels else "That is for a column of a pandas frame: make it one first, or do the like."
    )
    text = TextColumn(node, census, f"df[{labels.get(node.value, node.value)!r}]", caveat)
    parser = text.parser()
    if not census.rows("value"):
        return None if parser is None else Reading(node, parser)
    if parser is None and not text.holds_codes():
        return Reading(node, None, repr(amount), amounts=True) if (amount := text.amount()) else None
    example = census.example("two values", "two dates", "has comma", "zero-led", "value")
    zeros = census.rows("dash" if parser.aligned else "currency dash") if isinstance(parser, Numbers) else 0
    return Reading(node, parser, example, census.rows("marker") - zeros, zeros, "zoned" in census.evidence)
