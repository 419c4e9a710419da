"""The coefficient table, with a plain reading of each estimate."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..design.layout import Span
from ..diagnostics.analysis import Analysis
from ..diagnostics.conditioning import vifs
from ..wording import brief, code, count, number, p_value, percent, trimmed
from .document import Bar, Cell, Collapsed, Element, Heading, Row, Table, Text
from .readings import Readings, baseline_of

_LONG_FACTOR = 8
_SHORT_TABLE = 20  # columns: up to here, even a long factor is shown whole
_OPEN_ROWS = 24
_FOLDED_ROWS = 60  # in all; keeps the output small
MOST_TESTED = 500
_ADDS_NOTHING = "adds nothing to the other columns"
_NOISE = 1e-11  # of the response's SD

Writer = Callable[[float, int], str]


def digits_for(estimate: float, error: float) -> int:
    """Enough to resolve two digits of the standard error."""
    if not error > 0 or not estimate or not math.isfinite(estimate / error):
        return 6 if error == 0 else 3
    return int(np.clip(math.floor(math.log10(abs(estimate))) - math.floor(math.log10(error)) + 2, 3, 12))


def with_error(estimate: float, error: float) -> str:
    """As in 63.1 (2.45)."""
    return number(estimate, digits_for(estimate, error)) + f" ({number(error)})" * bool(error > 0)


def interval_text(low: float, high: float, error: float, write: Writer) -> str:
    """Both ends to the same decimal place."""
    reach = max(abs(low), abs(high))
    digits = digits_for(reach, error)
    if not reach < math.inf or not low or not high:
        return f"{write(low, digits)} to {write(high, digits)}"
    places = (math.floor(math.log10(reach)) - math.floor(math.log10(abs(end))) for end in (low, high))
    return " to ".join(write(end, max(digits - fewer, 1)) for end, fewer in zip((low, high), places, strict=True))


class Coefficients:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.model = analysis.model
        self.inference = analysis.inference
        self.positions = {column: position for position, column in enumerate(self.model.reported.tolist())}
        self.tested = self.inference.variance > 0
        self.intervals = self.inference.intervals(self.model.level)
        self.pvalues = self.inference.pvalues
        self.effects = analysis.standardised_effects
        self.readings = Readings(analysis)

    @cached_property
    def vifs(self) -> dict[Span, float]:
        """For a term of several columns, each one's share: the generalised VIF to the power 1/columns."""
        found = zip(self.model.layout.spans, vifs(self.model), strict=True)
        return {span: vif ** (1 / max(size, 1)) for span, (vif, size) in found}

    @property
    def _inference_columns(self) -> list[Heading]:
        interval = f"{percent(self.model.level)} interval"
        return [
            Heading("Std. error"),
            Heading(interval, "right"),
            Heading("", "text"),
            Heading("p", "right"),
        ] * self.tested

    def plain_table(self) -> Table:
        """Every coefficient, for export."""
        rows = [
            Row([code(self.model.layout.names[column]), *self._numbers(column, number)]) for column in self.positions
        ]
        return Table([Heading("Term", "name"), Heading("Estimate"), *self._inference_columns], rows)

    def _table(self, rows: list[Row]) -> Table:
        extras = [Heading("VIF"), Heading("Std. effect"), Heading("Reading", "text")]
        return Table([Heading("Term", "name"), Heading("Estimate"), *self._inference_columns, *extras], rows)

    def blocks(self) -> list[Element]:
        """The table, with long factors and the terms that do not fit folded beneath it."""
        rows = [self._row(0, None)] if 0 in self.positions else []
        folds: list[Element] = []
        budget = _FOLDED_ROWS
        spans = self._in_order()
        for index, span in enumerate(spans):
            if len(rows) >= _OPEN_ROWS and len(later := spans[index:]) > 2:
                lines = [self._summary(s) if s.size > 1 else self._row(s.start, s) for s in later[:budget]]
                folds.append(self._fold(count(len(later), "more term"), lines, len(later)))
                break
            if span.size > 1 and not any(column in self.positions for column in span.columns.tolist()):
                rows.append(Row([code(span.label), f"dropped: {_ADDS_NOTHING}"], muted=True))
                continue
            if span.size <= _LONG_FACTOR or self.model.layout.width <= _SHORT_TABLE:
                rows += [*self._baseline_row(span), *(self._row(column, span) for column in span.columns.tolist())]
                continue
            rows.append(self._summary(span))
            levels = [self._row(column, span) for column in span.columns[:budget].tolist()]
            budget -= len(levels)
            folds.append(self._fold(f"{code(span.label)}: {count(span.size, 'coefficient')}", levels, span.size))
        return [self._table(rows), *folds]

    def _in_order(self) -> list[Span]:
        """As typed, unless some will be folded away. Then by Pratt's measure: slope times covariance with y."""
        spans = self.model.layout.spans
        lines = (span.size + len(self._baseline_row(span)) if span.size <= _LONG_FACTOR else 1 for span in spans[:-3])
        if sum(lines) + self.model.formula.intercept < _OPEN_ROWS:
            return spans
        [products] = self.model.white.centred(np.array([-1]))
        parts = self.model.solution.coefficients * products
        return sorted(spans, key=lambda span: -abs(parts[span.columns].sum()))

    def _fold(self, title: str, rows: list[Row], total: int) -> Collapsed:
        blocks: list[Element] = [self._table(rows)] if rows else []
        if total > len(rows):
            blocks.append(Text(f"The result's {code('.table')} has {'the rest' if rows else 'them'}.", "muted"))
        return Collapsed(title, blocks)

    def _baseline_row(self, span: Span) -> list[Row]:
        if (baseline := baseline_of(span)) is None:
            return []
        name = code(f"{span.label}[{baseline}]")
        return [Row([name, *self._blanks("0"), self._vif(span), "", "baseline"], muted=True)]

    def _blanks(self, estimate: str, pvalue: str = "") -> list[Cell]:
        return [estimate, *["", "", "", pvalue] * self.tested]

    def _vif(self, span: Span) -> str:
        vif = self.vifs[span] if self.readings.stands_alone(span) else np.nan
        return "" if np.isnan(vif) else f"{vif:.1f}" if vif < 100 else number(vif)

    def _summary(self, span: Span) -> Row:
        joint = self.tested and len(self.model.kept) <= MOST_TESTED
        pvalue = p_value(self.inference.wald.test_terms([span]).pvalue) if joint else ""
        size = count(span.size, "column")
        if (baseline := baseline_of(span)) is not None:
            size = f"{count(span.size + 1, 'level')}, against {code(baseline)}"
        return Row([code(span.label), *self._blanks("", pvalue), self._vif(span), "", size])

    def _estimate(self, column: int) -> float:
        """In an exact fit, what is only rounding is zero."""
        estimate = float(self.model.coefficients[self.positions[column]])
        deviations = self.model.moments.deviations
        if self.model.has_residuals:
            return estimate
        size = max(deviations[-1], 1e-3 * abs(self.model.moments.means[-1]))
        return estimate if abs(estimate) * (deviations[column] or 1) > _NOISE * size else 0.0

    def _numbers(self, column: int, write: Writer = brief) -> list[Cell]:
        position = self.positions[column]
        estimate = self._estimate(column)
        if not self.tested:
            return [write(estimate, 4) if self.model.has_residuals else trimmed(estimate, 7)]
        error = self.inference.errors[position]
        low, high = self.intervals[position]
        reach = max(abs(low), abs(high))
        bar = Bar(low / reach, estimate / reach, high / reach) if reach > 0 else ""
        shown = write(estimate, digits_for(estimate, error))
        return [shown, write(error, 3), interval_text(low, high, error, write), bar, p_value(self.pvalues[position])]

    def _row(self, column: int, span: Span | None) -> Row:
        name = code(self.model.layout.names[column])
        if span is None:
            return Row([name, *self._numbers(column), "", "", ""])
        if column in self.model.baselines:
            return Row([name, *self._blanks("0"), "", "", "baseline"], muted=True)
        if column not in self.positions:
            return Row([name, f"dropped: {self._why_dropped(column, span)}"], muted=True)
        effect = self.effects[self.positions[column]]
        standardised = f"{round(effect, 2) + 0:,.2f}" if np.isfinite(effect) and self._has_a_scale(span) else ""
        vif = self._vif(span) if column == span.start and baseline_of(span) is None else ""
        reading = self.readings.of(column, span, self._estimate(column))
        return Row([name, *self._numbers(column), vif, standardised, reading])

    def _has_a_scale(self, span: Span) -> bool:
        return span.is_number and self.readings.stands_alone(span)

    def _why_dropped(self, column: int, span: Span) -> str:
        if span.sparse and column in self.model.solution.empty:
            return "no rows"
        return "does not vary" if column in self.readings.dropped.constant else _ADDS_NOTHING
