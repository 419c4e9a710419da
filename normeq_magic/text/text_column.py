"""Decide whether a text column holds numbers, dates or categories, and refuse where it could be either."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from ..errors import NormeqError
from ..formula.nodes import Node, quoted
from ..wording import code, count
from .census import MOST_DISTINCT, Census
from .spelling import POINT_CURRENCIES, Dates, Numbers, plain, spellings_of
from .written_dates import pandas_format

Parser = Numbers | Dates
_FEW_LEVELS = 10
_WITH_SUFFIX = re.compile(r"[-+]?\d(?:[\d.,]|[ '](?=\d{3}))*\s*((?:[A-Za-z(]|[^\x00-\x7f])\D{0,9}(?:(?<=m)[23])?)")
_YEAR_FIRST = {  # a pattern with room for the year, and its replacement with room for the century
    "dmy": (r"\b(\d\d?)[-/.](\d\d?)[-/.]({})(?!\d)", r"{}\3-\2-\1"),
    "mdy": (r"\b(\d\d?)[-/.](\d\d?)[-/.]({})(?!\d)", r"{}\3-\1-\2"),
    "ymd": (r"\b({})[-/.](\d\d?)[-/.](\d\d)(?!\d)", r"{}\1-\2-\3"),
    "my": (r"^([A-Za-z.]+)[- ]({})$", r"\1 {}\2"),
}
_MINUS_FIRST = r".str.replace(r'^(.*\d)-(\D*)$', r'-\1\2', regex=True)"
_FEW_UNITS = 3  # more endings than this are part of a code, as in seat 12F


@dataclass(frozen=True)
class TextColumn:
    node: Node
    census: Census
    spelt: str  # as pandas finds it, such as df['price']
    caveat: str = ""  # to a line that is offered

    def parser(self) -> Parser | None:
        """None for categories."""
        usage = self.node.usage
        rows = self.census.rows
        if not rows("value"):
            return None if usage == "auto" else Dates() if usage == "date" else Numbers()
        if usage == "auto" and (self.holds_codes() or self._holds_periods()):
            return None
        if usage == "date" or 2 * rows("date") > rows("value"):
            return self._dates()
        if 2 * rows("number") >= rows("value") or (rows("number") and (usage == "number" or self._varied_numbers())):
            return self._numbers()
        self._refuse_units()
        self._refuse_clocks()
        if usage == "number":
            raise self._error(
                f"holds text such as {self.census.example('value')}, but numbers or dates are needed here.",
                f"For a 0/1 value, write I({self._typed} == {self.census.cells('value')[0]!r}).",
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
        hint = "\n".join(filter(None, remedies))
        hint += f"\n{self.caveat}" if self.caveat and self.spelt in hint else ""
        return NormeqError(f"{code(self.node.value)} {complaint}", hint, self.node.place)

    @property
    def _cleaned(self) -> str:
        """The column in pandas, as the plain text that was judged here."""
        odd = r".str.normalize('NFKC').str.replace('[\u200b-\u200f\ufeff]', '', regex=True)"
        return f"{self.spelt}.astype('string'){odd * bool(self.census.rows('irregular'))}.str.strip()"

    def _keeping_numbers(self, text: str) -> str:
        """Rewritten text, but with the cells that were numbers as they were."""
        kept = f".astype(object).where({self.spelt}.astype(object).map(type) == str, {self.spelt})"
        return text + kept * bool(self.census.rows("not text"))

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
        if (rows("marker") or rows("blank")) and rows("bare") == rows("value"):  # or they would have loaded as numbers
            return False
        if len(self._distinct) <= _FEW_LEVELS:
            return True
        if rows("bare") < rows("value") or self._mostly_distinct:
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

    @cached_property
    def _amounts(self) -> dict[str, str]:
        """The ending of each cell such as "12 kg", if most are like that."""
        endings = {cell: match[1] for cell in sorted(self._distinct) if (match := _WITH_SUFFIX.fullmatch(cell))}
        return endings if 2 * len(endings) > len(self._distinct) else {}

    def amount(self) -> str | None:
        """A cell of categories that look like amounts with a unit."""
        units = set(self._amounts.values())
        return next(iter(self._amounts)) if len(units) <= _FEW_UNITS and len(units) < len(self._amounts) else None

    def _refuse_units(self) -> None:
        """Cells such as "12 kg" would otherwise make a category of every amount."""
        wanted = self.node.usage == "number"
        if not self._amounts or (len(self._amounts) <= _FEW_LEVELS and not wanted):
            return
        suffixes = list(dict.fromkeys(self._amounts.values()))
        if len(suffixes) == 1:
            suffix = unicodedata.normalize("NFKC", suffixes[0]) if self.census.rows("irregular") else suffixes[0]
            remedy = self._line(
                f"For numbers, write I({self._typed}) after",
                self._keeping_numbers(f"{self._cleaned}.str.removesuffix({suffix!r})"),
            )
        elif len(suffixes) <= _FEW_UNITS and (self._mostly_distinct or wanted):
            remedy = f"For numbers, rewrite them in one unit: there are {suffixes[0]!r} and {suffixes[1]!r}."
        else:
            return
        raise self._error(
            f"holds numbers with text, such as {next(iter(self._amounts))!r}.", remedy, self._as_categories
        )

    def _refuse_clocks(self) -> None:
        rows = self.census.rows
        varied = self._mostly_distinct and len(self._distinct) > _FEW_LEVELS
        if 2 * rows("clock") <= rows("value") or not (varied or self.node.usage == "number"):
            return
        cell = plain(self.census.cells("clock")[0]).strip()
        if cell[-1] in "Mm":
            remedy = self._line(
                "For times", f"pd.to_datetime({self._cleaned}, format='mixed', errors='coerce').dt.time"
            )
        elif cell.count(":") == 1:
            remedy = self._line("For hours and minutes", f"pd.to_timedelta({self._cleaned} + ':00', errors='coerce')")
        else:
            remedy = self._line("For times", f"pd.to_timedelta({self._cleaned}, errors='coerce')")
        raise self._error(f"holds times as text, such as {cell!r}.", remedy, self._as_categories)

    def _blanking(self, *traits: str) -> str:
        cells = list(self.census.cells(*traits))
        return self._line("If that means missing", f"{self.spelt}.mask({self.spelt}.astype(str).isin({cells!r}))")

    def _numbers(self) -> Numbers:
        census = self.census
        rows = census.rows
        if rows("not number"):
            coerced = self._line("If that means missing", f"pd.to_numeric({self.spelt}, errors='coerce')")
            signed = self._line(
                "If a minus at the end is the sign", self._keeping_numbers(self._cleaned + _MINUS_FIRST)
            )
            raise self._error(
                f"holds numbers, but also text such as {census.example('not number')}, "
                f"in {count(rows('not number'), 'row')}.",
                signed * bool(rows("minus last")),
                self._blanking("not number") if rows("decorated") or rows("irregular") or rows("dash") else coerced,
                self._as_categories,
            )
        units = census.kinds_of("unit")
        units += ["no unit"] if units == ["unit %"] and rows("no unit") else []
        styles = [trait for trait in ("point only", "comma only") if rows(trait)]
        for traits in (units, styles):
            if len(traits) > 1:
                examples = " and ".join(map(census.example, traits[:2]))
                raise self._error(f"mixes two ways of writing numbers: {examples}.", "Rewrite it in one of them.")
        unit = units[0].removeprefix("unit ") if units else ""
        if not styles and rows("two values"):
            self._refuse_unclear_separators(unit)
        return Numbers(styles == ["comma only"], unit, aligned=2 * rows("aligned") > rows("number"))

    def _refuse_unclear_separators(self, unit: str) -> None:
        """Where every separator has three digits after it, so that it could mark thousands or decimals."""
        rows = self.census.rows
        # A writer of decimals who pads 1,200 with zeros would not leave 847 without any.
        grouped = rows("padded") and rows("whole")
        if rows("has comma"):
            clear = unit in POINT_CURRENCIES or (grouped and rows("has comma") == rows("two values"))
        elif unit in POINT_CURRENCIES:  # fuel at $3.459, but not pesos at $35.000
            clear = not rows("whole") and rows("padded") < rows("two values")
        else:
            clear = not grouped and unit in ("", "%")  # as pandas reads 1.234
        if clear:
            return
        text = self._cleaned + ".str.replace('[(−]', '-', regex=True)" * bool(rows("negative"))
        text += _MINUS_FIRST * bool(rows("minus last"))
        text += f".str.replace('{unit}.', '')" * unit.isalpha()  # as in kr.
        text += ".str.replace('[-–—]$', '0', regex=True)" * bool(rows("currency dash"))
        thousands = self._keeping_numbers(f"{text}.str.replace('[^-0-9]', '', regex=True)")
        decimals = self._keeping_numbers(f"{text}.str.replace(',', '.').str.replace('[^-0-9.]', '', regex=True)")
        raise self._error(
            f"holds numbers such as {self.census.example('two values')}, which could have thousands or decimals.",
            self._line("For thousands", f"pd.to_numeric({thousands}, errors='coerce')"),
            self._line("For decimals", f"pd.to_numeric({decimals}, errors='coerce')"),
        )

    def _dates(self) -> Dates:
        census = self.census
        rows = census.rows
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
        if rows("month and number") and not rows("year, not day"):
            raise self._doubt("month and number", "the number could be a year or a day", {"For years": "my"})
        if len(orders) == 2 and rows("two dates"):
            choices = {"For day first": "dmy", "For month first": "mdy"}
            raise self._doubt("two dates", "the day or the month could come first", choices)
        if orders == [True] and rows("short year last") and not rows("year, not day"):
            choices = {"For day first": "dmy", "For year first": "ymd"}
            raise self._doubt("short year last", "the day or the year could come first", choices)
        return Dates(orders[0] if len(orders) == 1 else None)

    def _parsed(self, trait: str, order: str) -> str:
        if len(self.census.kinds_of("layout")) > 1:
            return self._year_first(order)
        how = f"format={pandas_format(plain(self.census.cells(trait)[0]).strip(), order)!r}"
        how += ", utc=True" * bool(self.census.rows("zoned"))
        how += ", errors='coerce'" * bool(self.census.rows("marker") or self.census.rows("blank"))
        return f"pd.to_datetime({self._cleaned}, {how})"

    def _year_first(self, order: str) -> str:
        """pandas cannot read dates of several layouts in a given order, so they are rewritten for us to read."""
        pattern, replacement = _YEAR_FIRST[order]
        centuries = {r"\d{4}": ""} | ({r"[0-5]\d": "20", r"[6-9]\d": "19"} if self.census.rows("short year") else {})
        return self._cleaned + "".join(
            f".str.replace(r'{pattern.format(year)}', r'{replacement.format(century)}', regex=True)"
            for year, century in centuries.items()
        )

    def _doubt(self, trait: str, doubt: str, orders: dict[str, str]) -> NormeqError:
        lines = [self._line(purpose, self._parsed(trait, order)) for purpose, order in orders.items()]
        complaint = f"holds dates such as {self.census.example(trait)}, where {doubt}."
        return self._error(complaint, *lines, self._as_categories)

    def _unclear_century(self) -> NormeqError:
        years = "r'(?<![:0-9])([0-9][0-9])(?=$|,?[ T][0-9]+:)'"
        return self._error(
            f"holds dates such as {self.census.example('unclear century')}, where the century is unclear.",
            self._line("If all are in the 1900s", f"{self._cleaned}.str.replace({years}, r'19\\1', regex=True)"),
            "Otherwise write the years in full.",
        )
