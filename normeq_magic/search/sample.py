"""The rows that are searched: all those with a response, or of a large table a sample, in memory."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..design.blocks import Block
from ..design.folding import USUAL_FOLDS, Folding
from ..design.passes import Data
from ..diagnostics.excerpt import Excerpt
from ..formula.nodes import Node, applied
from ..model.estimation import Training, estimate
from ..model.retransform import Retransformation
from ..sources.base import SourceError
from ..summaries import Array
from .choice import Problem, Scale
from .shapes import skewness
from .variables import Reader

_CELLS = 200_000  # rows times variables
_ROWS = (8_000, 40_000)  # the fewest and the most in a sample
_MOST_UNUSED = 10  # rows read for each that has a response


class Sample(NamedTuple):
    problem: Problem
    left_out: dict[str, str]  # for each variable that the search was not offered, why
    data: Data
    folding: Folding | None
    folds: Array


class _Spread(Excerpt):
    """Single rows from all over the table, with these columns."""

    def __init__(self, training: Training, names: list[str], wanted: int) -> None:
        super().__init__(training)
        considered = training.data.considered
        read = min(considered, math.ceil(wanted * min(considered / training.model.rows, _MOST_UNUSED)))
        self.names = list(dict.fromkeys([*training.snapshot.selected, *names]))
        self.whole = False
        self._sample = np.sort(np.random.default_rng(0).choice(considered, read, replace=False))


def take_sample(base: Training, nodes: list[Node], namespace: Mapping[str, Any]) -> Sample:
    """`base` is the fit with only the terms that must be kept."""
    request = base.model.request
    formula = base.model.formula
    names = base.snapshot.stored(node.value for each in nodes for node in each.columns)
    excerpt = _Spread(base, names, int(np.clip(_CELLS // max(len(nodes), 1), *_ROWS)))
    table = excerpt.held
    if not {*names} <= {*excerpt.names}:
        raise SourceError("Some of the formula's columns could not be read.", "Name the others in place of the dot.")
    data = estimate(table, request)[0].data
    folding = Folding.of(data, request.options.cv or USUAL_FOLDS, len(base.model.kept) + 1)

    def arrays(block: Block) -> list[Array]:
        ones = np.ones(len(block))
        folds = folding.folds(block) if folding else ones
        clusters = block.clusters if data.design.survey.clusters else ones
        weights = ones if block.weights is None else block.weights
        kept = block.shifted.to_array()[1:-1]
        return [np.vstack([block.rows.number(formula.response), weights, folds, clusters, kept])]

    response, weights, folds, clusters, *kept = np.hstack(data.gather(arrays))
    reader = Reader(table, data.positions(), response, request.expressions.get("time"), namespace)
    variables, left_out = reader.read(nodes)
    problem = Problem(
        response=response,
        scales=_scales(base, response),
        variables=variables,
        kept=np.reshape(kept, (len(kept), len(response))),
        kept_terms=len(formula.terms),
        weights=weights,
        groups=_groups(data, clusters),
        table_rows=base.model.rows,
    )
    return Sample(problem, left_out, data, folding, folds.astype(int))


def _groups(data: Data, clusters: Array) -> Array | None:
    """The clusters, or in a series, runs of neighbours."""
    survey = data.design.survey
    if survey.clusters:
        return clusters.astype(int)
    return np.arange(data.rows) // round(data.rows ** (1 / 3)) if survey.time or survey.tails else None


def _scales(base: Training, values: Array) -> list[Scale]:
    """A root or a logarithm is tried for a plain column with a tail to the right, if every row has one."""
    model = base.model
    response = model.formula.response
    nodes = []
    plain = response.kind == "column" and model.survey.kinds[response] == "number" and not model.survey.selection.fences
    if plain and values.min() >= 0 and len(np.unique(values)) > 2 and skewness(values) > 0:
        least = min(base.data.gather(lambda block: [block.rows.number(response).min()]))
        nodes += [applied("sqrt", np.sqrt, response)] * int(least >= 0)
        nodes += [applied("log", np.log, response)] * int(least > 0)
    curved = [Scale(node, Retransformation(node.value, response, response)) for node in nodes]
    return [Scale(response, Retransformation.idle(response)), *curved]
