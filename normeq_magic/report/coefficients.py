"""The coefficient table, with a plain reading of each estimate."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from ..design.layout import Span
from ..diagnostics.analysis import Analysis
from ..diagnostics.conditioning import vifs
from ..formula.nodes import Node
from ..model.retransform import LOG_BASES
from ..wording import code, count, number, p_value, percent
from .document import Bar, Block, Cell, Column, Fold, Row, Table, Text

_LONG_FACTOR = 8
_OPEN_ROWS = 24
_FOLDED_ROWS = 60  # in all; keeps the output small
_MOST_TESTED = 500


def digits_for(estimate: float, error: float) -> int:
    """Enough to resolve two digits of the standard error."""
    if not error > 0 or not estimate or not math.isfinite(estimate / error):
        return 6 if error == 0 else 3
    return int(np.clip(math.floor(math.log10(abs(estimate))) - math.floor(math.log10(error)) + 2, 3, 12))


def _logged(node: Node) -> float | None:
    return LOG_BASES.get(node.value) if node.kind == "function" and node.value is not np.log1p else None


class Coefficients:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.model, self.inference = analysis, analysis.model, analysis.inference
        self.positions = {column: position for position, column in enumerate(self.model.reported.tolist())}
        self.tested = analysis.has_residuals and not self.model.penalised
        self.intervals = self.inference.intervals(self.model.options.level)
        self.pvalues, self.effects = self.inference.pvalues, analysis.standardised_effects
        self.uses = Counter(name for span in self.model.layout.spans for name in span.inputs)

    @cached_property
    def vifs(self) -> dict[Span, float]:
        return {span: vif for span, (vif, _) in zip(self.model.layout.spans, vifs(self.inference), strict=True)}

    @property
    def _inference_columns(self) -> list[Column]:
        interval = f"{percent(self.model.options.level)} interval"
        return [Column("Std. error"), Column(interval, "right"), Column("", "text"), Column("p", "right")] * self.tested

    def plain_table(self) -> Table:
        """Every coefficient, for export."""
        rows = [Row([code(self.model.layout.names[column]), *self._numbers(column)]) for column in self.positions]
        return Table([Column("Term", "name"), Column("Estimate"), *self._inference_columns], rows)

    def _table(self, rows: list[Row]) -> Table:
        extras = [Column("VIF"), Column("Std. effect"), Column("Reading", "text")]
        return Table([Column("Term", "name"), Column("Estimate"), *self._inference_columns, *extras], rows)

    def blocks(self) -> list[Block]:
        rows = [self._row(0, None)] if 0 in self.positions else []
        folds: list[Block] = []
        budget, spans = _FOLDED_ROWS, self.model.layout.spans
        for index, span in enumerate(spans):
            if len(rows) >= _OPEN_ROWS and len(spans) - index > 2:
                later = [
                    self._summary(s) if s.size > 1 else self._row(s.start, s)
                    for s in spans[index : index + max(budget, 0)]
                ]
                folds.append(Fold(f"{count(len(spans) - index, 'more term')}", self._cut(later, len(spans) - index)))
                break
            if span.size <= _LONG_FACTOR:
                rows += self._span_rows(span, span.size)
                continue
            rows.append(self._summary(span))
            shown = min(span.size, max(budget, 0))
            budget -= shown
            title = f"{code(span.label)}: {count(span.size, 'coefficient')}"
            folds.append(
                Fold(title, self._cut(self._span_rows(span, shown)[span.sparse and self._heads(span) :], span.size))
            )
        return [self._table(rows), *folds]

    def _cut(self, rows: list[Row], total: int) -> list[Block]:
        rest = [Text(f"{total - len(rows):,} more are in {code('.table')}.", "muted")] if total > len(rows) else []
        return [*([self._table(rows)] if rows else []), *rest]

    def _heads(self, span: Span) -> bool:
        return len(span.term) == 1 and span.codings[0].contrast

    def _span_rows(self, span: Span, shown: int) -> list[Row]:
        rows = [self._row(column, span) for column in range(span.start, span.start + shown)]
        if self._heads(span):
            baseline = code(f"{span.label}[{self._baseline(span)}]")
            rows.insert(0, Row([baseline, *self._blanks("0"), self._vif(span), "", "baseline"], muted=True))
        return rows

    def _baseline(self, span: Span) -> str:
        levels = span.codings[0].levels
        return levels.texts[0] if levels else ""

    def _blanks(self, estimate: str, pvalue: str = "") -> list[Cell]:
        return [estimate, *["", "", "", pvalue] * self.tested]

    def _vif(self, span: Span) -> str:
        return "" if np.isnan(vif := self.vifs[span]) else f"{vif:.1f}" if vif < 100 else number(vif)

    def _summary(self, span: Span) -> Row:
        joint = self.tested and len(self.model.kept) <= _MOST_TESTED
        pvalue = p_value(self.inference.test_terms([span]).pvalue) if joint else ""
        size = (
            f"{count(span.size + 1, 'level')}, against {code(self._baseline(span))}"
            if self._heads(span)
            else count(span.size, "column")
        )
        return Row([code(span.label), *self._blanks("", pvalue), self._vif(span), "", size])

    def _numbers(self, column: int) -> list[Cell]:
        position = self.positions[column]
        estimate, error = self.model.coefficients[position], self.inference.errors[position]
        if not self.tested:
            return [number(estimate, 4 if self.model.penalised else 7).rstrip()]
        (low, high), digits = self.intervals[position], digits_for(estimate, error)
        reach = max(abs(low), abs(high))
        bar = Bar(low / reach, estimate / reach, high / reach) if reach > 0 else ""
        ends = " to ".join(number(end, digits_for(end, error)) for end in (low, high))
        return [number(estimate, digits), number(error), ends, bar, p_value(self.pvalues[position])]

    def _row(self, column: int, span: Span | None) -> Row:
        name = code(self.model.layout.names[column])
        if column not in self.positions:
            return Row(
                [
                    name,
                    "dropped: "
                    + (
                        "no rows"
                        if column in self.model.solution.empty and span and span.sparse
                        else "adds nothing to the columns above"
                    ),
                ],
                muted=True,
            )
        if span is None:
            return Row([name, *self._numbers(column), "", "", ""])
        effect = self.effects[self.positions[column]]
        standardised = f"{round(effect, 2) + 0:,.2f}" if np.isfinite(effect) and not span.sparse else ""
        vif = self._vif(span) if column == span.start and not self._heads(span) else ""
        return Row([name, *self._numbers(column), vif, standardised, self._reading(column, span)])

    def _reading(self, column: int, span: Span) -> str:
        """None for a term that cannot move alone, because its variable is in another term too."""
        aliased = self.model.options.pinv and len(self.model.solution.aliased)
        if len(span.term) > 1 or aliased or any(self.uses[name] > 1 for name in span.inputs):
            return ""
        [node], estimate = span.term, self.model.coefficients[self.positions[column]]
        if span.sparse:
            return f"{self._change(estimate)} against {code(self._baseline(span))}" if self._heads(span) else ""
        if not span.is_number:
            return ""
        if base := _logged(node):
            return f"+1% {code(node.args[0].label)} goes with {self._change(estimate * math.log(1.01, base))}"
        if node.kind == "learnt":
            step, node = ("+1 SD of" if node.value == "scale" else "+1"), node.args[0]
        else:
            step = "+1 day of" if self.model.survey.kinds.get(node) in ("date", "duration") else "+1"
        return f"{step} {code(node.label)} goes with {self._change(estimate)}"

    def _change(self, amount: float) -> str:
        response = self.model.formula.response
        if not (base := _logged(response)):
            return f"{number(amount, signed=True)} {code(response.label)}"
        if abs(exponent := amount * math.log(base)) > 5:
            return f"{number(amount, signed=True)} {code(response.label)}"
        return f"{number(100 * math.expm1(exponent), 2, signed=True)}% {code(response.args[0].label)}"
