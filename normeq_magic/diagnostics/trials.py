"""Fixes are tried by real refits, on rows that are held in memory, so that no trial costs a pass over the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import NormeqError
from ..formula.expressions import parse_option
from ..formula.nodes import Node, Usage, applied
from ..formula.scope import Scope
from ..formula.terms import Formula, Term
from ..sources.base import SourceError
from ..sources.memory import InMemory
from ..sources.raw_rows import INDEX
from ..wording import code, contrasted
from .analysis import Analysis
from .finding import Remedy

_MUCH = 0.25  # of an estimate, and over two of its standard errors


class Trials:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis

    @cached_property
    def held(self) -> Analysis | None:
        """The model on the rows that are held, if they are enough for it."""
        training = self.analysis.excerpt.refitted()
        if training is self.analysis.training:
            return self.analysis
        return None if training is None else Analysis(training)

    @property
    def base(self) -> Analysis:
        """What a fix is measured against."""
        return self.held or self.analysis

    @property
    def sampled(self) -> bool:
        return self.base.model.rows < self.analysis.model.rows

    def parse(self, text: str, usage: Usage = "number") -> Node | None:
        """An expression for a remedy, read as the user's cell would read it."""
        source = self.analysis.training.snapshot
        try:
            return parse_option(text, Scope(source.names, source.index_names, {}), usage)
        except NormeqError:
            return None

    def attempt(self, formula: Formula | None = None, **changes: Any) -> Analysis | None:
        """The changed fit, on the same folds; None where nothing changes, or the user would be refused."""
        if (base := self.held) is None:
            return None
        if formula is None and all(getattr(base.model.request.options, name) == to for name, to in changes.items()):
            return None
        if formula and formula.instrumented != base.model.formula.instrumented:  # that would be another question
            return None
        table = base.training.snapshot
        named = (node for node in changes.values() if isinstance(node, Node))
        if any(not node.inputs <= {*table.names, *table.index_names, INDEX} for node in named):  # an unnamed level
            return None
        try:
            tried = Analysis(base.training.refit(formula, **changes), base.folding.count if base.folding else 0)
        except SourceError:  # the data itself has failed, whatever was tried
            raise
        except NormeqError:
            return None
        source = tried.data.source
        needs_sorting = isinstance(source, InMemory) and source.order is not None
        return None if needs_sorting and not isinstance(self.analysis.data.source, InMemory) else tried

    def on_same_rows(self, formula: Formula | None = None, **changes: Any) -> Analysis | None:
        tried = self.attempt(formula, **changes)
        return tried if tried and tried.model.rows == self.base.model.rows else None

    def remedy(self, outcome: str, tried: Analysis) -> Remedy:
        """For an outcome that was measured on the rows held."""
        sample = f"That is in a sample of {self.base.model.rows:,} rows." * self.sampled
        return Remedy(" ".join(filter(None, [outcome, _side_effect(self.base, tried, outcome), sample])), tried.cell)

    def adding(self, terms: Sequence[Term], start: Analysis | None = None) -> Analysis | None:
        """Built from the formula's own nodes, which read their columns as the user's cell will."""
        formula = (start or self.analysis).model.formula
        own = {node.text: node for node in formula.components}
        for term in terms:
            formula = formula.adding(tuple(own.get(node.text, node) for node in term))
        return self.attempt(formula)

    def leaving_out(self, kept: str) -> Analysis | None:
        """With this condition on the rows, beside any that there is."""
        where = self.parse(kept)
        if where and (earlier := self.analysis.model.survey.selection.where):
            where = Node("operator", "and", (earlier, where), text=f"({earlier.text}) and {where.text}")
        return None if where is None else self.attempt(where=where)

    @cached_property
    def logged(self) -> Analysis | None:
        """The same model for the logarithm of the response, if every row has one."""
        model = self.analysis.model
        response = model.formula.response
        scan = self.analysis.scan
        values = np.concatenate([rows.response for rows in (scan.sample, scan.notable)])
        # Over a narrow range the logarithm is a straight line, and changes nothing.
        if response.kind != "column" or model.survey.is_date(response) or not 0 < 1.5 * values.min() < values.max():
            return None
        return self.on_same_rows(replace(model.formula, response=applied("log", np.log, response)))


def _side_effect(base: Analysis, tried: Analysis, outcome: str) -> str:
    """A sentence on the estimate that moves most, of those that still mean what they did."""
    before, after = base.model, tried.model
    if before.formula.response != after.formula.response:
        return ""
    changed = {node for term in {*before.formula.terms} ^ {*after.formula.terms} for node in term}
    recoded = frozenset[str]().union(*(node.inputs for node in changed))
    estimates = tried.estimates
    errors = base.yardsticks
    moves = [(2.0, "")]
    for column, name, old, error in zip(before.reported, before.names, before.coefficients, errors, strict=True):
        span = before.layout.span_of.get(column)
        if span and name in estimates and not span.inputs & recoded and abs(estimates[name] - old) > _MUCH * abs(old):
            verb = "changes sign," if estimates[name] * old < 0 else "moves"
            sentence = f"{code(name)} {verb} {contrasted(old, estimates[name])}."
            moves.append((abs(estimates[name] - old) / error * (1 + (verb != "moves")), sentence))
    sentence = max(move for move in moves if move[0] >= 2)[1]
    return "" if sentence.rpartition(" to ")[2] in outcome else sentence
