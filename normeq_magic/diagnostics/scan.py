"""The one residual pass, which gathers all that the checks, tests and plots need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..algebra.folds import sampled
from ..algebra.matrix import Matrix
from ..algebra.sandwich import leverage_adjusted
from ..design.blocks import Block
from ..design.levels import Levels
from ..formula.nodes import Node
from ..model.estimation import Model
from ..model.inference import Inference
from ..model.rows import Gauge
from ..summaries import Array
from .density import Axis, Density
from .sample import Extremes, Sample, extreme_rows
from .validation import Folding, FoldSums

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 4_000_000


@dataclass(frozen=True)
class Neighbours:
    """Σ eₜ·eₜ₋₁, with the ends that join one stretch of rows to the next."""

    first: float
    last: float
    products: float

    def __add__(self, other: "Neighbours") -> "Neighbours":
        return Neighbours(self.first, other.last, self.products + other.products + self.last * other.first)


class Sums(NamedTuple):
    powers: Array  # Σ zᵏ for k = 1 to 4, with z = e/σ
    press: float
    squared_residuals: float  # weighted, but not whitened
    neighbours: Neighbours
    squares_against: Array  # z² against the unweighted working columns
    unweighted_gram: Array | None  # None where it is the solution's own
    bends_against: Array  # fitted² and fitted³ against the white columns
    bends_gram: Array
    hc3_middle: Array | None
    alone: int  # rows with leverage 1
    not_binary: int
    outside_unit: int  # fitted values beyond 0 to 1
    folds: dict[int, FoldSums] | None
    sample: list[Sample]
    extremes: Extremes | None
    density: Density | None  # of the errors against the fitted values, where the sample is not every row


@dataclass(frozen=True, eq=False)
class Scan:
    sums: Sums
    sample: Sample
    extremes: Sample | None  # None where the sample is every row

    @cached_property
    def notable(self) -> Sample:
        """Rows among which are all the extreme ones."""
        return self.sample if self.extremes is None else self.extremes


def variables_of(model: Model) -> list[Node]:
    """What the terms are made of: the factors, the bases of powers, and the arguments of `poly` and the like."""
    factors = (node.args[0] if node.kind == "learnt" else node.as_power[0] for node in model.formula.factors)
    return list({(node.text, node in model.survey.levels): node for node in factors}.values())


def _residual_grid(inference: Inference) -> tuple[Axis, Axis]:
    model = inference.model
    gram, explained = model.data.gram, inference.rsquared if inference.rsquared > 1e-12 else 1.0
    mean = gram[0, -1] / gram[0, 0]
    spread = np.sqrt(max(gram[-1, -1] / gram[0, 0] - mean**2, 0) * explained) or 1.0
    sigma = np.sqrt(inference.variance) if inference.variance > 0 else 1.0
    return Axis.around(model.solution.basis.shift[-1] + mean, spread), Axis.around(0, sigma)


def take_scan(inference: Inference, folding: Folding | None) -> Scan:
    model = inference.model
    size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(model.layout.at), 4 * model.layout.width))
    gram = model.data.gram
    spread = float(np.sqrt(gram[-1, -1] / gram[0, 0])) or 1.0
    scaled_fit = model.response_weights - model.solution.residual_weights
    scaled_fit[0] -= gram[0, -1] / gram[0, 0] * model.formula.intercept
    scanner = _Scanner(
        gauge=Gauge.of(inference),
        folding=None if folding and folding.shifted and model.solution.basis.precise else folding,
        stride=-(-model.rows // size),
        variables={node: model.survey.levels.get(node) for node in variables_of(model)},
        scaled_fit=scaled_fit / spread,
        grid=_residual_grid(inference),
        sandwich=not model.penalised and not inference.robust,
    )
    sums: Sums = model.data.fold(scanner)
    extremes = None if sums.extremes is None else sums.extremes.pruned()
    return Scan(sums._replace(sample=[], extremes=None), Sample.joined(sums.sample), extremes)


@dataclass(frozen=True, eq=False)
class _Scanner:
    gauge: Gauge
    folding: Folding | None
    stride: int
    variables: dict[Node, Levels | None]
    scaled_fit: Array  # the working columns times these are the fitted values, about standardised
    grid: tuple[Axis, Axis]
    sandwich: bool

    def __call__(self, block: Block) -> Sums:
        gauge, white, weights = self.gauge, block.white, block.weights
        plain = weights is None and not block.whitening.mixes_rows
        (fitted, residuals), leverage = gauge.residuals(block), gauge.leverage(block)
        errors = residuals if plain else white.times(gauge.residual_weights)
        z = errors / np.sqrt(gauge.variance if gauge.variance > 0 else 1)
        squares, left_out = z * z, leverage_adjusted(errors, leverage, 1)
        bends, response = self._bends(block), block.rows.number(gauge.response)

        ranks = np.arange(block.first, block.first + len(block))
        every = Sample(ranks, block.rows.labels, fitted, residuals, errors, leverage, weights, white, {})
        picked = None if self.stride == 1 else sampled(block.first, len(block), self.stride)
        extreme = None if picked is None else extreme_rows(errors, leverage, fitted)
        return Sums(
            powers=np.array([z.sum(), squares.sum(), squares @ z, squares @ squares]),
            press=float(left_out @ left_out),
            squared_residuals=float(residuals @ (residuals if weights is None else residuals * weights)),
            neighbours=Neighbours(z[0], z[-1], z[1:] @ z[:-1]),
            squares_against=block.working.against(squares[None])[0],
            unweighted_gram=None if plain else block.working.gram(),
            bends_against=white.against(bends),
            bends_gram=bends @ bends.T,
            hc3_middle=white.scaled(left_out).gram() if self.sandwich else None,
            alone=int(np.count_nonzero(leverage == 1)),
            not_binary=int(np.count_nonzero((response != 0) & (response != 1))),
            outside_unit=int(np.count_nonzero(np.abs(fitted - 0.5) > 0.5 + 1e-9)),
            folds=self.folding.sums(block) if self.folding else None,
            sample=[self._keep(block, every, picked)] if picked is None or len(picked) else [],
            extremes=None if extreme is None else Extremes([self._keep(block, every, extreme)]),
            density=None if picked is None else Density.of(fitted, errors, *self.grid),
        )

    def _keep(self, block: Block, every: Sample, chosen: Array | None) -> Sample:
        """The chosen rows, or all of them, with their variables."""
        rows, kept = (block.rows, every) if chosen is None else (block.rows.narrowed(chosen), every[chosen])
        variables = {
            node: rows.number(node) if levels is None else levels.positions(rows.factor(node))
            for node, levels in self.variables.items()
        }
        return replace(kept, variables=variables)

    def _bends(self, block: Block) -> Array:
        """The square and cube of the fitted values, whitened as the columns are."""
        scaled = block.extended.matrix.times(self.scaled_fit)
        square = scaled * scaled
        powers = Matrix(np.array([square, square * scaled]), np.arange(2), (), 2)
        return block.whitening.apply(powers, *block.extended[1:]).dense[:, block.lead :]
