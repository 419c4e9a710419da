"""What an estimate means, in the user's columns and units."""

import math
from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd

from ..design.filling import GAP
from ..design.layout import Coding, Span
from ..diagnostics.analysis import Analysis
from ..diagnostics.checks.aliases import dropped_columns
from ..diagnostics.checks.equations import members
from ..explaining.variables import leaves
from ..formula.nodes import Node, lagged
from ..formula.unwrapping import unscaled
from ..model.retransform import LOG_BASES
from ..summaries import Array
from ..wording import brief, code, listing, number, trimmed

_TINY = 0.01  # a change below this is easier to read for a larger step
_DAYS = {"year": 365.25, "month": 365.25 / 12, "day": 1, "hour": 1 / 24}
_LARGEST_LOG_CHANGE = 5  # beyond it, a percentage says less than the estimate


def baseline_of(span: Span) -> str | None:
    """The level that a factor's other levels are set against, if it has one."""
    coding = span.codings[0]
    return coding.levels.texts[0] if len(span.term) == 1 and coding.levels and coding.contrast else None


def _log_base(node: Node) -> float | None:
    return LOG_BASES.get(node.value) if node.kind == "function" and node.value is not np.log1p else None


def _logged(node: Node) -> tuple[float, str] | None:
    """The base of a logarithm, and what it is of, also through a lag."""
    if node.kind == "lag" and (inner := _logged(node.args[0])):
        return inner[0], lagged(node.args[0].args[0], node.value).text
    return (base, node.args[0].label) if (base := _log_base(node)) else None


class Readings:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.model = analysis.model
        self.dropped = dropped_columns(self.model)
        self.sources = {
            span: {leaf.label for node in span.term for leaf in leaves(node)} for span in self.model.layout.spans
        }
        self.uses = Counter(name for names in self.sources.values() for name in names)

    def stands_alone(self, span: Span) -> bool:
        """Otherwise its coefficient, its VIF and its standardised effect depend on where zero is."""
        return len(span.term) == 1 and all(self.uses[name] == 1 for name in self.sources[span])

    @cached_property
    def entangled(self) -> set[str]:
        """The variables that no one coefficient speaks for."""
        spans = [span for span in self.sources if not self.stands_alone(span) or _is_curve(span)]
        return {name for span in spans for name in (*self.sources[span], *(node.label for node in span.term))}

    @cached_property
    def _tied(self) -> Array:
        """The columns that a dropped one must move with."""
        tied = np.zeros(self.model.layout.width, bool)
        for column, relation in self.dropped.relations.items():
            tied[[column, *members(self.model, column, relation)]] = True
        return tied

    def of(self, column: int, span: Span, estimate: float) -> str:
        if not self.model.solution.variance >= 0 or not self.analysis.inference.total or self._tied[column]:
            return ""
        if not self.stands_alone(span):
            return self._where_it_holds(span)
        [node] = span.term
        if (baseline := baseline_of(span)) is not None:
            return f"{self.change(estimate)} against {code(baseline)}"
        if _is_filled(span):
            if column > span.start:
                return f"{self.change(estimate)} against a row at the median"
            node = node.args[0]
        elif not span.is_number:
            return ""
        if node.kind == "learnt" and node.value == "scale":
            return f"+1 SD of {code(node.args[0].label)} goes with {self.change(estimate)}"
        node = node.args[0] if node.kind == "learnt" else node
        if logged := _logged(node):
            return f"+1% {code(logged[1])} goes with {self.change(estimate * math.log(1.01, logged[0]))}"
        values = self.analysis.scan.sample.variables.get(node)
        reach = np.inf if values is None else float(np.ptp(values))
        return self._per_step(node, self.model.moments.deviations[column], reach, estimate)

    def _where_it_holds(self, span: Span) -> str:
        """A term inside a product, or beside its own power, has its effect only where the rest of that is zero."""
        places: dict[Node, str] = {}
        for other in self.model.layout.spans:
            if {*span.term} < {*other.term}:
                places |= {
                    coding.node: self._zero_of(coding) for coding in other.codings if coding.node not in span.term
                }
            elif span.is_number and other.is_number and other.term[0].as_power[0].text == span.term[0].text:
                places |= {} if other is span else {span.term[0]: self._zero_of(span.codings[0])}
        return f"where {listing(places.values(), 3)}" if places else ""

    def _zero_of(self, coding: Coding) -> str:
        node = coding.node
        if coding.levels:
            return f"{code(node.label)} is {code(coding.levels.texts[0])}"
        if (inner := unscaled(node)) is not node:
            return f"{code(inner.label)} is at its mean"
        return f"{code(node.label)} is {'at day ' * self.model.survey.is_date(node)}0"

    def per_step(self, node: Node, values: pd.Series, slope: float) -> str:
        numbers = (values - values.min()) / pd.Timedelta(days=1) if values.dtype.kind in "Mm" else values
        return self._per_step(node, numbers.std(), numbers.max() - numbers.min(), slope)

    def _per_step(self, node: Node, spread: float, reach: float, slope: float) -> str:
        """One unit, unless that is beyond the column's range or too small to matter."""
        step = 1.0
        words = "1"
        if self.model.survey.kinds.get(node) in ("date", "duration"):
            unit = next((unit for unit, days in _DAYS.items() if spread > 0.6 * days), "hour")
            step = _DAYS[unit]
            words = f"1 {unit} of"
        elif spread > 0 and ((0 < reach < 1 and spread < 0.5) or (0 < abs(slope) < _TINY and spread >= 10)):
            step = 10.0 ** math.floor(math.log10(spread))
            words = trimmed(step)
        return f"+{words} {code(node.label)} goes with {self.change(step * slope)}"

    def change(self, amount: float) -> str:
        response = self.model.formula.response
        base = _log_base(response)
        if base and abs(exponent := amount * math.log(base)) <= _LARGEST_LOG_CHANGE:
            return f"{number(100 * math.expm1(exponent), 2, signed=True)}% {code(response.args[0].label)}"
        unit = " days of" if self.model.survey.kinds.get(response) in ("date", "duration") else ""
        return f"{brief(amount, signed=True)}{unit} {code(response.label)}"


def _is_filled(span: Span) -> bool:
    """Whether it is one number and the column for its gaps."""
    return span.codings[0].suffixes == ("", GAP)


def _is_curve(span: Span) -> bool:
    return not span.sparse and not span.is_number and not _is_filled(span)
