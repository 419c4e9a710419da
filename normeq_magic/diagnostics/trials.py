"""Fixes are tried by real refits, on rows that are held in memory, so that no trial costs a pass over the data."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import NormeqError
from ..formula.expressions import parse_option
from ..formula.nodes import Node, Usage, applied
from ..formula.scope import Scope
from ..formula.terms import Formula
from ..sources.base import SourceError
from .analysis import Analysis
from .excerpt import held_in_memory
from .finding import Remedy


class Trials:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis

    @cached_property
    def held(self) -> Analysis | None:
        """The model on the rows that are held, if they are enough for it."""
        training = held_in_memory(self.analysis.training)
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
        try:
            return Analysis(base.training.refit(formula, **changes), base.folding.count if base.folding else 0)
        except SourceError:  # the data itself has failed, whatever was tried
            raise
        except NormeqError:
            return None

    def on_same_rows(self, formula: Formula | None = None, **changes: Any) -> Analysis | None:
        tried = self.attempt(formula, **changes)
        return tried if tried and tried.model.rows == self.base.model.rows else None

    def remedy(self, outcome: str, cell: str) -> Remedy:
        """For an outcome that was measured on the rows held."""
        return Remedy(outcome + f" That is in a sample of {self.base.model.rows:,} rows." * self.sampled, cell)

    @cached_property
    def logged(self) -> Analysis | None:
        """The same model for the logarithm of the response, if every row has one."""
        model = self.analysis.model
        response = model.formula.response
        scan = self.analysis.scan
        values = np.concatenate([rows.fitted + rows.residuals for rows in (scan.sample, scan.notable)])
        # Over a narrow range the logarithm is a straight line, and changes nothing.
        if response.kind != "column" or model.survey.is_date(response) or not 0 < 1.5 * values.min() < values.max():
            return None
        return self.on_same_rows(replace(model.formula, response=applied("log", np.log, response)))
