"""Decide whether a text column holds numbers, dates or categories, and refuse where it could be either."""

import re
from dataclasses import dataclass

from ..errors import NormeqError
from ..formula.nodes import Node, quoted
from ..wording import code, count
from .census import MOST_DISTINCT, Census
from .spelling import Dates, Numbers, plain, spellings_of
from .written_dates import pandas_format

Parser = Numbers | Dates
_FEW_LEVELS = 10
_WITH_SUFFIX = re.compile(r"[-+]?\d[\d.,]*\s*((?:[A-Za-z]|[^\x00-\x7f])\D{0,9}(?:(?<=m)[23])?)")
_FEW_UNITS = 3  # more endings than this are part of a code, as in seat 12F


@dataclass(frozen=True)
class TextColumn:
    node: Node
    census: Census
    spelt: str  # as pandas finds it, such as df['price']
    known: Parser | None = None  # how the fit read it, where these are new rows

    def parser(self) -> Parser | None:
        """None for categories."""
        usage, rows = self.node.usage, self.census.rows
        if not rows("value"):
            return None if usage == "auto" else Dates() if usage == "date" else Numbers(decimal_comma=False)
        if usage == "auto" and (self.holds_codes() or self._holds_periods()):
            return None
        if usage == "date" or 2 * rows("date") > rows("value"):
            return self._dates()
        if 2 * rows("number") >= rows("value") or (rows("number") and (usage == "number" or self._varied_numbers())):
            return self._numbers()
        self._refuse_units()
        self._refuse_clocks()
        if usage == "number":
            example = self.census.example("value")
            raise self._error(
                f"holds text such as {example}, but numbers or dates are needed here.",
                f"For a 0/1 value, write I({self._typed} == {example}).",
            )
        return None

    @property
    def _typed(self) -> str:
        return quoted(self.node.value)

    @property
    def _distinct(self) -> frozenset[str]:
        return self.census.distinct.labels

    @property
    def _mostly_distinct(self) -> bool:
        return 2 * len(self._distinct) > self.census.rows("value") or len(self._distinct) >= MOST_DISTINCT

    def _error(self, complaint: str, *remedies: str) -> NormeqError:
        return NormeqError(f"{code(self.node.value)} {complaint}", "\n".join(filter(None, remedies)), self.node.place)

    def _line(self, purpose: str, value: str) -> str:
        return f"{purpose}: {self.spelt} = {value}"

    @property
    def _as_categories(self) -> str:
        return f"For categories, write C({self._typed})." if self.node.usage == "auto" else ""

    def holds_codes(self) -> bool:
        """Whether digits stand for categories, such as postcodes or grades."""
        rows = self.census.rows
        if not rows("bare") or 2 * rows("bare") < rows("value") or rows("bare") < rows("number"):
            return False
        if rows("zero-led"):
            return True
        if rows("marker") and rows("bare") == rows("value"):  # only the markers kept these from loading as numbers
            return False
        if len(self._distinct) <= _FEW_LEVELS:
            return True
        if rows("bare") < rows("value") or self._mostly_distinct or rows("blank"):
            return False
        raise self._error(
            f"holds digits as text, such as {self.census.example('bare')}. With "
            f"{count(len(self._distinct), 'distinct value')} in {count(rows('value'), 'row')}, "
            "they could be numbers or codes.",
            f"Write I({self._typed}) for numbers, or C({self._typed}) for categories.",
        )

    def _holds_periods(self) -> bool:
        """Whether they are labels such as 2024Q1 or the season 2023-24, which are usually meant as categories."""
        rows = self.census.rows
        return 2 * rows("quarter") > rows("value") or rows("season") == rows("value")

    def _varied_numbers(self) -> bool:
        """Whether most of the different cells are numbers, however many rows say "ND"."""
        numbers = sum(spelling.digits is not None for spelling in spellings_of(list(self._distinct)))
        return numbers > _FEW_LEVELS and 2 * numbers > len(self._distinct)

    def _refuse_units(self) -> None:
        """Cells such as "12 kg" would otherwise make a category of every amount."""
        matches = sorted(filter(None, map(_WITH_SUFFIX.fullmatch, self._distinct)), key=lambda match: match[0])
        wanted = self.node.usage == "number"
        if 2 * len(matches) <= len(self._distinct) or (len(matches) <= _FEW_LEVELS and not wanted):
            return
        suffixes = list(dict.fromkeys(match[1] for match in matches))
        if len(suffixes) == 1:
            stripped = f"{self.spelt}.str.strip().str.removesuffix({suffixes[0]!r})"
            remedy = self._line(f"For numbers, write I({self._typed}) after", stripped)
        elif len(suffixes) <= _FEW_UNITS and (self._mostly_distinct or wanted):
            remedy = f"For numbers, rewrite them in one unit: there are {suffixes[0]!r} and {suffixes[1]!r}."
        else:
            return
        raise self._error(f"holds numbers with text, such as {matches[0][0]!r}.", remedy, self._as_categories)

    def _refuse_clocks(self) -> None:
        rows = self.census.rows
        varied = self._mostly_distinct and len(self._distinct) > _FEW_LEVELS
        if 2 * rows("clock") <= rows("value") or not (varied or self.node.usage == "number"):
            return
        cell = self.census.cells("clock")[0].strip()
        if cell[-1] in "Mm":
            remedy = self._line("For times", f"pd.to_datetime({self.spelt}, format='mixed', errors='coerce').dt.time")
        elif cell.count(":") == 1:
            remedy = self._line("For hours and minutes", f"pd.to_timedelta({self.spelt} + ':00', errors='coerce')")
        else:
            remedy = self._line("For times", f"pd.to_timedelta({self.spelt}, errors='coerce')")
        raise self._error(f"holds times as text, such as {cell!r}.", remedy, self._as_categories)

    def _blanking(self, *traits: str) -> str:
        cells = list(self.census.cells(*traits))
        return self._line("If that means missing", f"{self.spelt}.mask({self.spelt}.astype(str).isin({cells!r}))")

    def _numbers(self) -> Numbers:
        census, rows = self.census, self.census.rows
        if rows("not number"):
            coerced = self._line("If that means missing", f"pd.to_numeric({self.spelt}, errors='coerce')")
            raise self._error(
                f"holds numbers, but also text such as {census.example('not number')}, "
                f"in {count(rows('not number'), 'row')}.",
                self._blanking("not number") if rows("decorated") else coerced,
                self._as_categories,
            )
        units = [trait for trait in census.evidence if trait.startswith("unit ")]
        units += ["no unit"] if units == ["unit %"] and rows("no unit") else []
        styles = [trait for trait in ("point only", "comma only") if rows(trait)]
        for traits in (units, styles):
            if len(traits) > 1:
                examples = " and ".join(map(census.example, traits[:2]))
                raise self._error(f"mixes two ways of writing numbers: {examples}.", "Rewrite it in one of them.")
        if styles:
            return Numbers(decimal_comma=styles == ["comma only"])
        if isinstance(self.known, Numbers):
            return self.known
        return self._by_separators(units)

    def _by_separators(self, units: list[str]) -> Numbers:
        """Where every separator has three digits after it, so that it could mark thousands or decimals."""
        rows = self.census.rows
        if not rows("two values"):
            return Numbers(decimal_comma=False)
        # A writer of decimals who pads 1,200 with zeros would not leave 847 without any.
        grouped = rows("padded") and rows("whole")
        commas_group = grouped and rows("has comma") == rows("two values")
        points_divide = not (rows("has comma") or grouped) and units in ([], ["unit %"])  # as pandas reads 1.234
        if commas_group or points_divide:
            return Numbers(decimal_comma=False)
        text = f"{self.spelt}.astype(str)" + ".str.replace('[(−]', '-', regex=True)" * bool(rows("negative"))
        thousands = f"{text}.str.replace('[^-0-9]', '', regex=True)"
        decimals = f"{text}.str.replace(',', '.').str.replace('[^-0-9.]', '', regex=True)"
        raise self._error(
            f"holds numbers such as {self.census.example('two values')}, which could have thousands or decimals.",
            self._line("For thousands", f"pd.to_numeric({thousands}, errors='coerce')"),
            self._line("For decimals", f"pd.to_numeric({decimals}, errors='coerce')"),
        )

    def _dates(self) -> Dates:
        census, rows = self.census, self.census.rows
        orders = [first for first in (False, True) if not rows("not day first" if first else "not month first")]
        if rows("not date") or not orders:
            rarer = min("not month first", "not day first", key=rows)
            complaint = "is not one" if rows("not date") else "is not one in the style of the rest"
            raise self._error(
                f"is read as dates, but {census.example('not date', rarer)} {complaint}.",
                self._blanking("not date", rarer),
                self._as_categories,
            )
        if rows("unclear century"):
            raise self._unclear_century()
        if isinstance(self.known, Dates) and self.known.day_first in orders:
            return self.known
        if rows("month and number") and not rows("year, not day") and self.known is None:
            raise self._doubt("month and number", "the number could be a year or a day", {"For years": "my"})
        if len(orders) == 2 and rows("two dates"):
            choices = {"For day first": "dmy", "For month first": "mdy"}
            raise self._doubt("two dates", "the day or the month could come first", choices)
        if orders == [True] and rows("short year last") and not rows("year, not day"):
            choices = {"For day first": "dmy", "For year first": "ymd"}
            raise self._doubt("short year last", "the day or the year could come first", choices)
        return Dates(orders[0] if len(orders) == 1 else None)

    def _parsed(self, trait: str, order: str) -> str:
        form = pandas_format(plain(self.census.cells(trait)[0]).strip(), order)
        lenient = ", errors='coerce'" * bool(self.census.rows("marker") or self.census.rows("blank"))
        return f"pd.to_datetime({self.spelt}.str.strip(), format={form!r}{lenient})"

    def _doubt(self, trait: str, doubt: str, orders: dict[str, str]) -> NormeqError:
        lines = [self._line(purpose, self._parsed(trait, order)) for purpose, order in orders.items()]
        complaint = f"holds dates such as {self.census.example(trait)}, where {doubt}."
        return self._error(complaint, *lines, self._as_categories)

    def _unclear_century(self) -> NormeqError:
        years = "r'(?<![:0-9])([0-9][0-9])(?=$|,?[ T][0-9]+:)'"
        return self._error(
            f"holds dates such as {self.census.example('unclear century')}, where the century is unclear.",
            self._line(
                "If all are in the 1900s", f"{self.spelt}.str.strip().str.replace({years}, r'19\\1', regex=True)"
            ),
            "Otherwise write the years in full.",
        )
