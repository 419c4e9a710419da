"""What an estimate means, in the user's columns and units."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from ..design.layout import Span
from ..diagnostics.analysis import Analysis
from ..diagnostics.checks.aliases import dropped_columns
from ..diagnostics.checks.equations import members
from ..formula.nodes import Node
from ..model.retransform import LOG_BASES
from ..summaries import Array
from ..wording import brief, code, number, trimmed

_TINY = 0.01  # a change below this is easier to read for a larger step
_YEAR = 365.25
_LARGEST_LOG_CHANGE = 5  # beyond it, a percentage says less than the estimate


def baseline_of(span: Span) -> str | None:
    """The level that a factor's other levels are set against, if it has one."""
    coding = span.codings[0]
    return coding.levels.texts[0] if len(span.term) == 1 and coding.levels and coding.contrast else None


def _log_base(node: Node) -> float | None:
    return LOG_BASES.get(node.value) if node.kind == "function" and node.value is not np.log1p else None


class Readings:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.model = analysis.model
        self.dropped = dropped_columns(self.model)
        self.uses = Counter(name for span in self.model.layout.spans for name in span.inputs)

    def _moves_alone(self, column: int, span: Span) -> bool:
        """Not if its variable is in another term too, or if a column that was dropped must move with it."""
        if len(span.term) > 1 or any(self.uses[name] > 1 for name in span.inputs):
            return False
        return not self._tied[column]

    @cached_property
    def _tied(self) -> Array:
        tied = np.zeros(self.model.layout.width, bool)
        for column, relation in self.dropped.relations.items():
            tied[[column, *members(self.model, column, relation)]] = True
        return tied

    def of(self, column: int, span: Span, estimate: float) -> str:
        inference = self.analysis.inference
        if not self.model.solution.variance >= 0 or not inference.total or not self._moves_alone(column, span):
            return ""
        [node] = span.term
        if (baseline := baseline_of(span)) is not None:
            return f"{self._change(estimate)} against {code(baseline)}"
        if not span.is_number:
            return ""
        if base := _log_base(node):
            return f"+1% {code(node.args[0].label)} goes with {self._change(estimate * math.log(1.01, base))}"
        if node.kind == "learnt" and node.value == "scale":
            return f"+1 SD of {code(node.args[0].label)} goes with {self._change(estimate)}"
        node = node.args[0] if node.kind == "learnt" else node
        step, words = self._step(node, self.model.moments.deviations[column], estimate)
        return f"+{words} {code(node.label)} goes with {self._change(step * estimate)}"

    def _step(self, node: Node, spread: float, estimate: float) -> tuple[float, str]:
        """One unit, unless that is beyond the column's range or too small to matter."""
        timed = self.model.survey.kinds.get(node) in ("date", "duration")
        if timed and spread > _YEAR:
            return _YEAR, "1 year of"
        if timed:
            return (1, "1 day of") if spread > 0.5 else (1 / 24, "1 hour of")
        values = self.analysis.scan.sample.variables.get(node)
        narrow = values is not None and 0 < np.ptp(values) < 1 and spread < 0.5
        if not spread > 0 or not (narrow or (0 < abs(estimate) < _TINY and spread >= 10)):
            return 1, "1"
        step = 10.0 ** math.floor(math.log10(spread))
        return step, trimmed(step)

    def _change(self, amount: float) -> str:
        response = self.model.formula.response
        base = _log_base(response)
        if base and abs(exponent := amount * math.log(base)) <= _LARGEST_LOG_CHANGE:
            return f"{number(100 * math.expm1(exponent), 2, signed=True)}% {code(response.args[0].label)}"
        unit = " days of" if self.model.survey.kinds.get(response) in ("date", "duration") else ""
        return f"{brief(amount, signed=True)}{unit} {code(response.label)}"
