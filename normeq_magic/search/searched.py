"""From a request with --search to an ordinary fit, which remembers how it was found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..design.passes import Data
from ..design.request import Request
from ..diagnostics.analysis import Analysis
from ..diagnostics.validation import Validation
from ..errors import NormeqError, whole
from ..formula.nodes import Node
from ..formula.scope import Scope
from ..formula.terms import Formula, parse_formula
from ..model.estimation import Training, estimate
from ..sources.base import Source
from ..threads import single_threaded_blas
from ..wording import code
from .choice import Choice, Scale
from .sample import Sample, take_sample
from .trial import HeldOut, hold_out
from .variables import bare

MOST_VARIABLES = 2_000
LEAST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Record:
    """What the report says of a search."""

    asked: Formula
    offered: int  # variables
    left_out: dict[str, str]
    searched: Data  # the rows


class SearchedAnalysis(Analysis):
    """Its `validation` is the search's. `held_out` stays the formula's own, since fixes are measured against that."""

    def __init__(self, training: Training, record: Record, pending: tuple[Sample, Scale] | None) -> None:
        super().__init__(training)
        self.record = record
        self._pending = pending

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the sample, which holds the table's other columns."""
        return SearchedAnalysis, (self.training, self.record, None), {"trial": self.trial}

    def forget_rows(self) -> None:
        super().forget_rows()
        if "trial" in vars(self):
            self._pending = None

    @cached_property
    def trial(self) -> HeldOut | None:
        return hold_out(*self._pending) if self._pending and self.model.request.options.cv else None

    @property
    def validation(self) -> Validation | None:
        return self.trial and self.trial.validation

    @cached_property
    def original_rmse(self) -> float:
        if self.trial and self.record.asked.response.kind == "column":
            return self.trial.original_rmse
        return np.nan


def search(source: Source, request: Request, namespace: Mapping[str, Any]) -> SearchedAnalysis:
    scope = Scope(source.names, source.index_names, namespace)
    _refuse_unsuited(request, scope)
    [asked] = request.formulas
    keep = request.options.keep
    request = replace(request, options=replace(request.options, search=False, keep=None))

    def fitted(response: Node, terms: list[str]) -> Training:
        formula = parse_formula(whole(f"{response.text} ~ {' + '.join(terms) or 1}"), scope)
        return estimate(source, replace(request, formulas=(formula,)))[0]

    kept = parse_formula(whole(f"{asked.response.text} ~ {keep or 1}"), scope)
    base = fitted(asked.response, kept_terms := _filled(kept, set()))
    if gappy := {reason.subject for reason in base.data.left_out if reason.kind == "lacks"} - asked.response.inputs:
        base = fitted(asked.response, kept_terms := _filled(kept, gappy))
    if base.model.rows < LEAST_ROWS:
        raise NormeqError(f"A search needs {LEAST_ROWS} rows with a response, and there are {base.model.rows}.")
    cluster = request.expressions.get("cluster")
    taken = frozenset[str]().union(*(node.inputs for node in kept.components))
    nodes = [node for node in dict.fromkeys(map(bare, asked.components)) if not node.inputs <= taken]
    clusters = [node for node in nodes if cluster and node.inputs <= cluster.inputs]
    sample = take_sample(base, [node for node in nodes if node not in clusters], namespace)
    with single_threaded_blas():
        choice = Choice(sample.problem, np.arange(sample.data.rows), np.arange(0))
    left_out = {node.label: "names the clusters" for node in clusters} | sample.left_out
    record = Record(asked, len(nodes) + len(taken), left_out, sample.data)
    return SearchedAnalysis(
        fitted(choice.scale.node, [*kept_terms, *choice.term_texts()]), record, (sample, choice.scale)
    )


def _filled(formula: Formula, gappy: set[str]) -> list[str]:
    """Its terms as they were typed, but for those that would lose rows."""
    return [
        ":".join(f"fill({node.text})" if gappy & {node.text, *node.inputs} else node.text for node in term)
        for term in formula.terms
    ]


def _refuse_unsuited(request: Request, scope: Scope) -> None:
    formula, *others = request.formulas
    if others:
        raise NormeqError("--search finds one model.", "Search first, then compare the formula that you get.")
    if request.options.counts:
        raise NormeqError("--search leaves out one row at a time, which --counts defeats.", "Repeat the rows instead.")
    for lag in request.lags:
        raise NormeqError(f"--search may skip rows, so it cannot take {code(lag.text)}.", "Add it as a column first.")
    if not formula.intercept:
        raise NormeqError("--search needs an intercept, which its curves and filled gaps rely on.", "Remove the 0.")
    if (variables := len(formula.components)) > MOST_VARIABLES:
        message = f"The formula has {variables:,} variables, and --search has a limit of {MOST_VARIABLES:,}."
        raise NormeqError(message, "Leave some out, or use --lasso.")
    for name in ("fill", "lump", "ns", "clip"):
        if not scope.is_special(name) and scope.namespace[name] is not np.clip:
            message = f"The search writes {code(f'{name}()')} into its formula, and your own {code(name)} hides that."
            raise NormeqError(message, f"Rename yours, or run del {name}.")
