"""Folds of the rows, and the cross-products of each, from which any estimator can be cross-validated."""

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal, NamedTuple

import numpy as np

from ..algebra.distributions import Quantiles
from ..algebra.folds import fold_at, rows_before, shuffled_folds
from ..algebra.matrix import product
from ..algebra.moments import Factors, Moments
from ..summaries import Array, merge
from .blocks import Block
from .passes import Data
from .survey import quantile_limit
from .timeline import readings

USUAL_FOLDS = 5
_LEAST_HELD_OUT = 2
_MOSTLY = 0.4  # of the rows; the baseline and the first stretch of time are never counted
_BOUNDARIES = "the boundaries of the folds"


@dataclass(frozen=True, eq=False)
class FoldMoments:
    white: Moments  # to train on
    weighted: Moments  # to score on
    sums: Array  # of the weighted, shifted columns: exactly 0 for a level that the fold lacks

    def __add__(self, other: FoldMoments) -> FoldMoments:
        white = self.white + other.white
        weighted = white if self.weighted is self.white else self.weighted + other.weighted
        return FoldMoments(white, weighted, self.sums + other.sums)


@dataclass(frozen=True, eq=False)
class Folding:
    """Gives each row a fold from 1 up. Going forward in time, the first rows are fold 0 and only train."""

    count: int
    rows: int
    scheme: Literal["shuffled", "clusters", "forward"]
    boundaries: Array | None = None  # in time, where rows that share a time must stay together

    @classmethod
    def of(cls, data: Data, wanted: int, least_training: int = 0) -> Folding | None:
        survey = data.design.survey
        if survey.groups:  # a group or period that is held out whole leaves nothing to estimate its effect from
            count = min(wanted, data.rows // _LEAST_HELD_OUT)
            return cls(count, data.rows, "shuffled") if count > 1 else None
        if survey.time or survey.tails or any("independent rows" in each.lacks for each in data.design.transforms):
            return cls._forward(data, wanted, max(_LEAST_HELD_OUT, least_training))
        count = min(wanted, data.rows // _LEAST_HELD_OUT, len(survey.clusters or range(wanted)))
        return cls(count, data.rows, "shuffled" if survey.clusters is None else "clusters") if count > 1 else None

    @classmethod
    def _forward(cls, data: Data, wanted: int, least: int) -> Folding | None:
        """The first stretch trains alone, so where the rows allow it holds twice the least that a fit needs."""
        timeline = data.design.survey.timeline
        count = min(wanted, data.rows // least - 1, max(data.rows // (2 * least) - 1, 2))
        if count < 2:
            return None
        return cls(count, data.rows, "forward", _boundaries(data, count) if timeline and timeline.ties else None)

    def folds(self, block: Block) -> Array:
        survey = block.design.survey
        if self.scheme == "shuffled" and block.counts is not None:  # that of its first copy
            return fold_at(block.ranks, self.count) + 1
        if self.scheme == "shuffled":
            return shuffled_folds(block.first, len(block), self.count) + 1
        if self.scheme == "clusters":
            return np.asarray((shuffled_folds(0, len(survey.clusters or ()), self.count) + 1).take(block.clusters))
        if survey.time and self.boundaries is not None:
            return np.searchsorted(self.boundaries, readings(block.rows.column(survey.time)))
        return np.asarray(block.ranks * (self.count + 1) // self.rows)

    def trains(self, held_out: int, folds: Array | int) -> Array | bool:
        return folds < held_out if self.scheme == "forward" else folds != held_out

    def copies(self, block: Block) -> dict[int, Array]:
        """For each fold that has rows here, how many times it has each: the copies of one row are dealt out too."""
        if self.scheme == "shuffled" and block.counts is not None:
            edges = np.append(block.ranks, block.first + block.size)
            found = {fold + 1: np.diff(rows_before(edges, fold, self.count)) for fold in range(self.count)}
        else:
            folds = self.folds(block)
            found = {fold: product(folds == fold, block.counts) for fold in range(folds.min(), folds.max() + 1)}
        return {fold: own for fold, own in found.items() if own.any()}

    def training_copies(self, copies: dict[int, Array], held_out: int) -> Array:
        nothing = np.zeros(len(next(iter(copies.values()))))
        return sum((own for fold, own in copies.items() if self.trains(held_out, fold)), nothing)

    def moments(self, block: Block) -> dict[int, FoldMoments]:
        single = block.single
        white = single.white
        weighted = None if block.design.only_weighted else block.weighted(block.working)
        found = {}
        for fold, copies in self.copies(block).items():
            rows = np.flatnonzero(copies)
            size = len(rows) if block.counts is None else int(copies.sum())
            own = block.moments(white[rows].scaled(None if block.counts is None else np.sqrt(copies[rows])), size)
            scored = own if weighted is None else block.moments(weighted[rows], size)
            sums = scored.products[0]
            if block.shifted.slots and block.extended.matrix is not block.shifted:
                sums = block.shifted.against(copies[None] * block.values.get("weights", 1.0))[0]
            found[fold] = FoldMoments(own, scored, sums)
        return found


def _boundaries(data: Data, count: int) -> Array:
    survey = data.design.survey
    time = survey.time
    limit = quantile_limit(data.source)
    assert time is not None
    times = data.gather(lambda block: Quantiles.of(readings(block.rows.column(time)), limit, block.counts))
    if not times.exact and _BOUNDARIES not in survey.approximate:
        survey.approximate.append(_BOUNDARIES)
    return np.asarray(times.at(np.arange(1, count + 1) / (count + 1)))


@dataclass(frozen=True, eq=False)
class Folds:
    """Some rows, known only by the moments of their folds."""

    folding: Folding
    parts: dict[int, FoldMoments]
    factors: Factors
    addends: Sequence[FoldMoments | None] = ()  # if any, fewer sums that make the same total

    @classmethod
    def of(cls, data: Data, folding: Folding, parts: dict[int, FoldMoments]) -> Folds:
        """Where each cluster or period has a level of its own, holding it out leaves nothing to predict it by."""
        layout = data.design.layout
        folds = cls(folding, parts, layout.factors)
        factors = [span.columns for span in layout.spans if span.sparse and len(span.term) == 1]
        if folding.scheme != "shuffled" and any(folds._unseen(columns) > _MOSTLY for columns in factors):
            shuffled = Folding(folding.count, folding.rows, "shuffled")
            return cls(shuffled, data.gather(shuffled.moments), layout.factors)
        return folds

    def _unseen(self, columns: Array) -> float:
        """The share of the held-out rows whose level the training rows lack."""
        unseen = sum(
            self.parts[fold].sums[columns] @ (rest.total.sums[columns] == 0) for fold, rest, _ in self.splits()
        )
        return float(unseen / self.total.sums[0])

    @cached_property
    def total(self) -> FoldMoments:
        return reduce(merge, self.addends or self.parts.values())  # type: ignore[return-value]

    def splits(self) -> Iterator[Split]:
        """Many folds are first added up in stretches, so that the work does not grow with their square."""
        order = sorted(self.parts)
        step = math.isqrt(len(order)) if len(order) > 2 * USUAL_FOLDS else 1
        stretches = [order[start : start + step] for start in range(0, len(order), step)]
        sums = [reduce(merge, map(self.parts.get, own)) for own in stretches]
        for fold in order:
            if training := {other: part for other, part in self.parts.items() if self.folding.trains(fold, other)}:
                addends = [
                    addend
                    for own, total in zip(stretches, sums, strict=True)
                    for addend in ([total] if training.keys() >= {*own} else map(training.get, own))
                ]
                yield Split(fold, replace(self, parts=training, addends=addends), self.parts[fold].weighted)

    def merged(self, most: int) -> Folds:
        """With neighbours joined until there are no more than this."""
        runs = itertools.groupby(enumerate(sorted(self.parts)), lambda entry: entry[0] * most // len(self.parts))
        parts = {number: reduce(operator.add, (self.parts[fold] for _, fold in run)) for number, run in runs}
        return replace(self, parts=parts)


class Split(NamedTuple):
    fold: int
    training: Folds
    held_out: Moments

    def extended(self, residual_weights: Array) -> Array:
        """Fits to the training rows, made ready for levels that only the held-out rows have."""
        total = self.training.total
        shares = total.sums / total.sums[0]
        return total.weighted.with_unseen_levels(residual_weights, self.training.factors, shares, self.held_out)
