"""One fit for each group of rows: all at once where that is exact, and otherwise one by one."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import progress
from ..algebra.batches import Batch, products_by_group
from ..algebra.matrix import product
from ..algebra.solution import left_out
from ..covariance.heteroskedastic import LEVERAGE_POWERS
from ..design.blocks import Block
from ..design.layout import Span
from ..design.levels import Seen, level_text
from ..design.passes import Data, first_pass
from ..design.request import Request
from ..design.survey import take_survey, used_columns
from ..errors import NormeqError
from ..formula.evaluation import State, Values
from ..formula.nodes import Node, constant
from ..sources.base import Source, SourceError
from ..sources.memory import InMemory
from ..summaries import Array
from ..threads import single_threaded_blas
from ..wording import code
from .estimation import Training, estimate
from .fitted import Model
from .inference import Inference

_TOGETHER = {"by", "where", "weights", "counts", "cov", "time", "panel", "cv", "level", "expect"}
"""The options under which all the groups can be fitted at once."""
_NO_ORDER: dict[str, Any] = {"ar1": None, "cov": "classical", "lags": None, "cluster": None}
_ALONE = 1 - 1e-8  # a leverage that is 1 but for rounding
_MOST_TOGETHER = 30  # columns
_MOST_CELLS = 50_000_000  # groups × columns²
_MOST_APART = 20_000  # groups that are fitted one by one in memory
_MOST_APART_IN_STREAMS = 200  # each of which reads all the rows


class GroupFits:
    """Its arrays have a row for each group, and NaN where that has no estimate."""

    def __init__(self, source: Source, request: Request) -> None:
        self.request = request
        [self.formula] = request.formulas
        self.by = request.expressions["by"]
        self.snapshot = source.select(source.stored(node.value for node in used_columns(request)))
        with single_threaded_blas():
            self._fit_all()

    def _fit_all(self) -> None:
        options = self.request.options
        # Fences, singletons and the order in time are each group's own affair.
        pooled = self.request.changed(self.formula, replace(self.formula, absorbed=()), outliers=None, **_NO_ORDER)
        typed, survey = take_survey(self.snapshot, pooled)
        by = self.by
        seen = survey.ask(typed, {"": lambda _, rows: Seen.of(rows.column(by), repeats=rows.counts)})[""]
        self.levels = seen.ordered(by)
        self.layout = survey.layout(self.formula)
        self.columns = np.arange(not self.formula.intercept or bool(self.formula.absorbed), self.layout.width - 1)
        self.names = [self.layout.names[column] for column in self.columns]
        self.rows = seen.sizes(self.levels).astype(np.int64)
        if len(self.levels) * len(self.columns) ** 2 > _MOST_CELLS:
            message = (
                f"--by is limited to {_MOST_CELLS:,} groups × columns², and {code(by.label)} has {len(self.levels):,}."
            )
            raise NormeqError(message, "Use fewer terms, or coarser groups.")
        self.estimates, self.errors, self.df = np.full((3, len(self.levels), len(self.columns)), np.nan)
        self.rsquared = np.full(len(self.levels), np.nan)
        self.refusals: dict[int, str] = {}
        # A group may lack levels, and so need fewer rows than there are columns.
        keeps_aliases = options.ridge or options.pinv or options.lasso
        left = self.rows > (1 if keeps_aliases or survey.levels else len(self.columns))
        plain = options.given().keys() <= _TOGETHER and options.cov != "HAC" and not survey.state.transforms
        self.data = first_pass(typed, survey, survey.layout(pooled.formulas[0]))
        if plain and not (self.formula.absorbed or self.formula.instrumented) and len(self.columns) <= _MOST_TOGETHER:
            left &= ~self._fit_together(self.data, left)
        self._fit_apart(np.flatnonzero(left))

    def _fit_together(self, data: Data, wanted: Array) -> Array:
        """Gives the groups for which it has succeeded. Where one lies far from the others, each gets its own centre."""
        levels = self.levels
        intercept = self.formula.intercept
        centres = np.zeros((data.design.layout.width, len(levels)))

        def gather(task: Callable[[Block, Array, Array], Array], centres: Array | None) -> Array:
            def own(block: Block) -> Array:
                groups = block.rows.places(levels)
                columns = block.shifted.to_array() if block.shifted.slots else block.shifted.dense
                columns = columns if centres is None else columns - centres.take(groups, axis=1)
                return task(block, columns[not intercept :], groups)

            return data.gather(own)  # type: ignore[no-any-return]

        def cross(block: Block, columns: Array, groups: Array) -> Array:
            return products_by_group(columns, groups, len(levels), block.weights)

        batch = Batch.of(products := gather(cross, None))
        spare = self.rows - len(self.columns)
        if intercept and (wanted & (spare > 0) & ~batch.accurate).any():
            centres[1:] = products[0, 1:] / products[0, 0]
            before = products
            batch = Batch.of(products := gather(cross, centres), before)
        variances = batch.rss / np.where(spare > 0, spare, np.nan)
        kind = self.request.options.cov

        def middle(block: Block, columns: Array, groups: Array) -> Array:
            weights = block.values.get("weights", 1.0)
            errors = batch.errors(columns, groups) * np.sqrt(weights)
            if power := LEVERAGE_POWERS.get(kind):
                leverage = batch.leverage(columns, groups) * weights
                leverage[leverage > _ALONE] = 1
                errors = left_out(errors, leverage, power, alone=np.sqrt(variances)[groups])
            return products_by_group(columns[:-1], groups, len(levels), product(errors**2, block.weights))

        covariances = batch.inverse * variances
        if kind != "classical":
            covariances = batch.sandwich(gather(middle, centres if centres.any() else None))
            covariances *= self.rows / spare if kind == "HC1" else 1
        estimates = batch.coefficients.copy()
        squares = np.einsum("iig->ig", covariances).copy()
        total = products[-1, -1]
        if intercept:
            shifts = centres + data.design.basis.shift[:, None]
            at_zero = np.vstack([np.ones(len(levels)), -shifts[1:-1]])
            estimates[0] = shifts[-1] + (at_zero * batch.coefficients).sum(axis=0)
            squares[0] = np.einsum("ig,ijg,jg->g", at_zero, covariances, at_zero)
            total = total - products[0, -1] ** 2 / products[0, 0]
        done = batch.accurate & (spare > 0)
        self.estimates[done] = estimates.T[done]
        self.errors[done] = np.sqrt(squares.T[done].clip(0))
        self.df[done] = spare[done, None]
        self.rsquared[done] = (1 - batch.rss / total)[done]
        return np.asarray(done)

    def _fit_apart(self, groups: Array) -> None:
        most = _MOST_APART if isinstance(self.snapshot, InMemory) else _MOST_APART_IN_STREAMS
        if len(groups) > most:
            raise NormeqError(
                f"{len(groups):,} groups would have to be fitted one by one, and the limit for this data is {most:,}.",
                "Load the data into memory, or use plain terms with classical or HC errors, which are fitted at once.",
            )
        progress.begin(len(groups), "groups")
        for done, group in enumerate(groups.tolist()):
            progress.advance(done)
            try:
                with progress.hidden():
                    self._record(group, self.training(group).model)
            except SourceError:
                raise
            except NormeqError as error:
                self.refusals[group] = error.message
        if len(self.refusals) == len(self.levels):
            raise NormeqError(f"No group can be fitted. In the first: {self.refusals[0]}")

    def _record(self, group: int, model: Model) -> None:
        """Against another baseline, a coefficient of the same name would mean something else."""
        if not model.solution.df_resid > 0:
            return
        inference = Inference(model)
        pooled = self.data.design.survey.levels
        rebased = {node for node, own in model.survey.levels.items() if own.texts[0] != pooled[node].texts[0]}
        partners = {node for span in model.layout.spans if rebased & {*span.term} for node in span.term}
        places = {name: place for place, name in enumerate(self.names)}
        for position, (column, name) in enumerate(zip(model.reported.tolist(), model.names, strict=True)):
            changed = bool(partners & {*model.layout.span_of[column].term} if column else rebased)
            if name in places and not changed:
                self.estimates[group, places[name]] = model.coefficients[position]
                self.errors[group, places[name]] = inference.errors[position]
                self.df[group, places[name]] = inference.coefficient_df[position]
        self.rows[group] = model.rows
        self.rsquared[group] = inference.rsquared

    @cached_property
    def comparable(self) -> Array:
        """Which coefficients mean the same in every group, though each learns its own centres, scales and knots."""
        spans = self.layout.spans
        learnt = {
            span: {inner.value for node in span.term for inner in node.walk() if _has_own_zero(inner)} for span in spans
        }
        plain = not any(learnt.values())

        def holds(span: Span) -> bool:
            beside = any(learnt[other] and other.inputs & span.inputs for other in spans if other is not span)
            return not beside and learnt[span] <= {"center"}

        return np.array(
            [holds(self.layout.span_of[column]) if column else plain for column in self.columns.tolist()], bool
        )

    @cached_property
    def _members(self) -> list[Array]:
        """Where each group's rows stand in the table."""
        assert isinstance(self.snapshot, InMemory)
        groups = self.levels.find(Values(self.snapshot.table, State()).single(self.by))
        order = np.argsort(groups, kind="stable")
        return np.split(order, np.searchsorted(groups[order], np.arange(len(self.levels))))[1:]

    def training(self, group: int) -> Training:
        """As the user would get it with --where."""
        label = self.levels.labels[group : group + 1].tolist()[0]
        value = constant(level_text(label) if isinstance(label, pd.Timestamp) else label)
        where = Node("operator", "==", (self.by, value), text=f"{self.by.text} == {value.text}")
        if earlier := self.request.expressions.get("where"):
            where = Node("operator", "and", (earlier, where), text=f"({earlier.text}) and {where.text}")
        source = self.snapshot
        if isinstance(source, InMemory) and not self.request.lags:
            source = source.excerpt(source.selected, self._members[group])
        return estimate(source, self.request.changed(self.formula, self.formula, by=None, where=where))[0]


def _has_own_zero(node: Node) -> bool:
    return node.kind == "learnt" and node.value not in ("fill", "lump") and not node.keywords.get("raw")
