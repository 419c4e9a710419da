"""Which design columns the terms make, and how a block of rows fills them."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from ..algebra.aliases import Provenance
from ..algebra.basis import Exact
from ..algebra.matrix import Matrix, Slot
from ..algebra.moments import Factors
from ..algebra.thin import LEAST_WIDTH
from ..errors import NormeqError, UntidyTableError
from ..formula.learnt import suffixes_of
from ..formula.nodes import Node
from ..formula.operators import EXACT, is_whole_power
from ..formula.terms import MOST_COLUMNS, Formula, Term, term_label
from ..sources.columns import Coded
from ..summaries import Array
from ..wording import code
from .filling import GAP
from .levels import Levels
from .selection import Rows


class Coding(NamedTuple):
    """One factor within one term."""

    node: Node
    size: int
    levels: Levels | None = None
    contrast: bool = False  # its first level is the baseline, and has no column
    suffixes: tuple[str, ...] | None = None  # of the columns of a spline or the like

    def labels(self) -> list[str]:
        name = term_label((self.node,))
        if self.levels is None:
            return [name + suffix for suffix in self.suffixes or [""]]
        return [f"{name}[{'T.' * self.contrast}{text}]" for text in self.levels.texts[self.contrast :]]


@dataclass(frozen=True, eq=False)
class Span:
    """The consecutive columns of one term. Its first factor varies fastest."""

    term: Term
    codings: tuple[Coding, ...]
    start: int
    size: int
    sparse: bool

    @property
    def label(self) -> str:
        return term_label(self.term)

    @property
    def columns(self) -> Array:
        return np.arange(self.start, self.start + self.size)

    @property
    def inputs(self) -> frozenset[str]:
        return self.term[0].inputs.union(*(component.inputs for component in self.term[1:]))

    @property
    def is_number(self) -> bool:
        """Whether it is one plain column of numbers."""
        return len(self.term) == 1 and not self.sparse and self.codings[0].suffixes is None

    @cached_property
    def is_column(self) -> bool:
        """Whether it is a column of the data, as it stands."""
        return self.is_number and self.term[0].kind == "column"

    @property
    def is_factor(self) -> bool:
        return self.sparse and self.size > 1

    @property
    def claim(self) -> tuple[int, int]:
        """To keep its columns: the fewer numbers and the more cells, the better."""
        levels = [len(coding.levels) for coding in self.codings if coding.levels]
        return len(levels) - len(self.codings), math.prod(levels)

    @property
    def chosen_baseline(self) -> list[int]:
        """The columns of a level that was named as the baseline, where the coding gave it some all the same."""
        return self._columns_at(
            lambda own: 0 if "base" in own.node.keywords and own.levels and not own.contrast else -1
        )

    @property
    def gap_columns(self) -> list[int]:
        """Those that mark the gaps of a filled number."""
        return self._columns_at(lambda own: own.size - 1 if GAP in (own.suffixes or ()) else -1)

    def _columns_at(self, place: Callable[[Coding], int]) -> list[int]:
        """Where any of its codings is at the place given for it."""
        positions = np.unravel_index(np.arange(self.size), [coding.size for coding in self.codings], order="F")
        chosen = np.any([own == place(coding) for coding, own in zip(self.codings, positions, strict=True)], axis=0)
        return list(self.columns[chosen].tolist())

    def names(self) -> list[str]:
        if self.is_column:
            return [self.label]
        labels = [coding.labels() for coding in reversed(self.codings)]
        return [":".join(reversed(parts)) for parts in itertools.product(*labels)]


class Layout:
    """Column 0 is the constant, with or without an intercept, and the last is the response."""

    def __init__(self, formula: Formula, spans: list[Span]) -> None:
        self.formula = formula
        self.spans = spans
        self.width = sum(span.size for span in self.spans) + 2
        self.column_count = self.width - 2 + (formula.intercept and not formula.absorbed)  # as the user counts them
        if self.column_count > MOST_COLUMNS:
            widest = max(self.spans, key=lambda span: span.size)
            raise too_many_columns(widest.label, f"{widest.size:,} of the model's {self.width - 2:,}")
        dense = [
            column for span in self.spans if not span.sparse for column in range(span.start, span.start + span.size)
        ]
        self.at = np.array([0, *dense, self.width - 1])

    @cached_property
    def _long_factor(self) -> Span | None:
        """One with most of the columns, and one entry in each row, so that its own cross-products are diagonal."""
        for span in self.spans:
            single = all(coding.levels or coding.size == 1 for coding in span.codings)
            if span.sparse and single and span.size >= max(LEAST_WIDTH, self.width / 2):
                return span
        return None

    @property
    def breadth(self) -> int:
        """How many rows of its cross-products have to be held."""
        return self.width - (self._long_factor.size if self._long_factor else 0)

    def with_instruments(self, levels: Mapping[Node, Levels], learnt: Mapping[Node, Any]) -> Layout:
        """The exogenous columns, then the instruments', then the instrumented ones."""
        formula = self.formula
        given = [span for span in self.spans if span.term not in formula.instrumented]
        terms = (*(span.term for span in given), *formula.instruments)
        instruments = spans_of(replace(formula, terms=terms), levels, learnt)[len(given) :]
        return self._of([*given, *instruments, *(span for span in self.spans if span not in given)])

    def part(self, numbers: Sequence[int]) -> tuple[Layout, Array]:
        """Some of its terms, coded as they are here, and which of its columns theirs are."""
        spans = [self.spans[number] for number in numbers]
        return self._of(spans), np.concatenate([[0], *(span.columns for span in spans), [self.width - 1]])

    def _of(self, spans: list[Span]) -> Layout:
        starts = itertools.accumulate((span.size for span in spans), initial=1)
        placed = [replace(span, start=start) for span, start in zip(spans, starts, strict=False)]
        return Layout(replace(self.formula, terms=tuple(span.term for span in spans)), placed)

    @cached_property
    def names(self) -> list[str]:
        return ["Intercept", *(name for span in self.spans for name in span.names()), self.formula.response.label]

    @cached_property
    def span_of(self) -> dict[int, Span]:
        return {column: span for span in self.spans for column in range(span.start, span.start + span.size)}

    @cached_property
    def self_checking(self) -> set[Node]:
        """The expressions whose missing values show in the cross-products."""
        return {
            self.formula.response,
            *(component for span in self.spans if not span.sparse for component in span.term),
        }

    def matrix(self, rows: Rows, shift: Array, response: bool = True) -> Matrix:
        dense = np.empty((len(self.at), len(rows)))
        dense[0] = 1
        slots: list[Slot] = []
        targets = zip(dense[1:], shift[self.at[1:]].tolist(), strict=True)
        for columns, values in self._entries(rows, response):
            if columns is None:
                target, centre = next(targets)
                np.subtract(values, centre, out=target)
            else:
                slots.append(Slot(columns, values))
        if (long := self._long_factor) is None:
            return Matrix(dense, self.at, tuple(slots), self.width)
        earlier = (span for span in self.spans if span.sparse and span.start < long.start)
        slots.append(slots.pop(sum(math.prod(c.size for c in span.codings if not c.levels) for span in earlier)))
        return Matrix(dense, self.at, tuple(slots), self.width, range(long.start, long.start + long.size))

    def exact(self, rows: Rows, response: bool = True) -> Exact:
        entries = list(self._entries(rows.exactly(), response))
        dense = [values for columns, values in entries if columns is None]
        high = np.empty((len(self.at), len(rows)))
        high[0] = 1
        lossy = any(getattr(values, "low", None) is not None for values in dense)
        low = np.zeros(high.shape) if lossy else high[:0]
        for row, values in enumerate(dense, 1):
            high[row] = getattr(values, "high", values)
            if getattr(values, "low", None) is not None:
                low[row] = values.low
        sparse = [(columns, values) for columns, values in entries if columns is not None]
        return Exact(
            Matrix(high, self.at, tuple(Slot(c, getattr(v, "high", v)) for c, v in sparse), self.width),
            Matrix(low, self.at[: len(low)], tuple(Slot(c, getattr(v, "low", None)) for c, v in sparse), self.width),
        )

    def _entries(self, rows: Rows, response: bool) -> Any:
        """(None, values) for each dense column in turn, and (column numbers, values) for each slot."""
        positions: dict[Node, Array] = {}
        for span in self.spans:
            if span.is_column:
                yield None, rows.number(span.term[0])
                continue
            cells: Any = span.start
            baseline = None
            stride = 1
            products: list[tuple[int, Any]] = [(0, None)]
            for node, size, levels, contrast, _ in span.codings:
                if levels is None:
                    numbers = _numbers(rows, node)
                    products = [
                        (offset + position * stride, values if earlier is None else earlier * values)
                        for position, values in enumerate(numbers)
                        for offset, earlier in products
                    ]
                else:
                    if node not in positions:
                        positions[node] = levels.positions(rows.component(node))
                    cells = (cells - contrast * stride) + (positions[node] * stride if stride > 1 else positions[node])
                    if contrast:
                        baseline = positions[node] == 0 if baseline is None else baseline | (positions[node] == 0)
                stride *= size
            for offset, values in products:
                columns = cells + offset if span.sparse and len(products) > 1 else cells
                if baseline is not None:
                    np.putmask(columns, baseline, self.width)
                yield (columns if span.sparse else None), values
        yield None, _numbers(rows, self.formula.response)[0] if response else 0.0

    @cached_property
    def factors(self) -> Factors:
        parts = {node for span in self.spans if span.sparse and len(span.term) > 1 for node in span.term}
        crossed = [column for column, span in self.span_of.items() if parts.issuperset(span.term)]
        additive = [column for column in crossed if len(self.span_of[column].term) == 1]
        main = [span.columns for span in self.spans if span.sparse and len(span.term) == 1]
        return Factors(main, np.array(crossed, int), np.array(additive, int))

    def dispensable(self, members: Array) -> Array:
        """The columns in these relations (rows), from the first that should go to the last.

        What a component explains has no estimate of its own, so numbers go before factors, and coarse factors before
        fine ones. An interaction goes before its parts. Otherwise the later column goes.
        """
        present = np.asarray(members.any(axis=0))
        ranked: dict[Span, None] = {}
        involved = dict.fromkeys(self.span_of[column] for column in np.flatnonzero(present).tolist() if column)
        for span in sorted(involved, key=lambda span: span.claim, reverse=True):
            ranked |= dict.fromkeys([*(part for part in involved if set(part.term) < set(span.term)), span])
        # Nothing tells apart two levels that hold the same rows, so there the later goes.
        twins = [
            int(np.flatnonzero(relation)[-1])
            for relation in members
            if relation.sum() == 2 and all(c and self.span_of[c].is_factor for c in np.flatnonzero(relation).tolist())
        ]
        baselines = [column for span in ranked for column in span.chosen_baseline]
        others = [column for span in reversed(ranked) for column in span.columns[::-1].tolist()]
        order = np.array(list(dict.fromkeys([*baselines, *twins, *others])), int)
        return np.asarray(order[present[order]])

    def provenance(self) -> Provenance:
        indicator = [True]
        rounded = [False]
        degree = [0]
        inputs = [frozenset[str]()]
        for term, size in [*((span.term, span.size) for span in self.spans), ((self.formula.response,), 1)]:
            span = self.span_of.get(len(degree))
            numbers = [coding.node for coding in span.codings if coding.levels is None] if span else list(term)
            degrees = list(map(polynomial_degree, numbers))
            indicator += [not numbers] * size
            rounded += [len(numbers) > 1 or any(node.kind in ("operator", "learnt") for node in numbers)] * size
            degree += [sum(degrees) if all(degrees) else 0] * size
            inputs += [frozenset[str]().union(*(node.inputs for node in numbers))] * size
        return Provenance(np.array(indicator), np.array(rounded), np.array(degree), inputs)


def _numbers(rows: Rows, node: Node) -> list[Any]:
    value = rows.component(node)
    if isinstance(value, Coded):
        raise NormeqError(f"{code(node.label)} holds text or categories where numbers are needed.", place=node.place)
    return value if isinstance(value, list) else [value]


def polynomial_degree(node: Node) -> int:
    """As a polynomial in the stored columns; 0 if it is none."""
    if node.kind == "column":
        return 1
    base, exponent = node.as_power
    if base is not node:
        return polynomial_degree(base) * int(exponent) if is_whole_power(exponent) else 0
    if node.kind != "operator" or node.value not in EXACT or (node.value == "/" and node.args[1].kind != "constant"):
        return 0
    degrees = [polynomial_degree(arg) for arg in node.args if arg.kind != "constant"]
    return reduce(int.__add__ if node.value == "*" else max, degrees) if all(degrees) else 0


def spans_of(formula: Formula, levels: Mapping[Node, Levels], learnt: Mapping[Node, Any]) -> list[Span]:
    """R's rule: a factor has a baseline when the term without it lies within an earlier term."""
    spans: list[Span] = []
    holding: dict[Node, list[frozenset[Node]]] = {}
    has_constant = formula.intercept
    start = 1
    for term in formula.terms:
        codings = []
        for component in term:
            if component not in levels:
                suffixes = suffixes_of(learnt.get(component))
                codings.append(Coding(component, len(suffixes or [""]), suffixes=suffixes))
                continue
            rest = [other for other in term if other != component]
            contrast = not rest or any(earlier.issuperset(rest) for earlier in holding.get(rest[0], ()))
            if not has_constant:
                contrast = False
                has_constant = True
            # A single level keeps its column, which is then dropped and named like any other constant.
            contrast &= len(levels[component]) > 1
            codings.append(Coding(component, len(levels[component]) - contrast, levels[component], contrast))
        size = math.prod(coding.size for coding in codings)
        spans.append(Span(term, tuple(codings), start, size, any(component in levels for component in term)))
        start += size
        for component in term if levels else ():
            holding.setdefault(component, []).append(frozenset(term))
    return spans


def too_many_columns(term: str, share: str) -> NormeqError:
    return UntidyTableError(
        f"{code(term)} makes {share} design columns, and the limit is {MOST_COLUMNS:,}.",
        "Absorb a factor that only controls for groups, as in y ~ x | firm. Otherwise leave it out, or lump() it.",
    )
