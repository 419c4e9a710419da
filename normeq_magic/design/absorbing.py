"""Take the effects of some factors out of every column, from each level's sums."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..algebra.cholesky import Cholesky
from ..algebra.effects import Effects
from ..algebra.level_sums import LevelSums, sums_by_level
from ..algebra.moments import Moments
from ..errors import NormeqError
from ..sources.base import Source
from ..summaries import Array
from ..wording import names
from .adjustments import Absorption, groups_in
from .blocks import Block
from .layout import Layout
from .passes import Data, first_pass, first_pass_with
from .survey import Survey

_MOST_CELLS = 100_000_000  # levels × columns
_ALWAYS_REFINED = 250_000  # cells of data: up to here, a second pass costs next to nothing
_LEAST_WITHIN = 0.01  # of a column's squares: with less, subtracting the effects' share costs over two digits
_LEAST_PIVOT = 1e-4  # below it an alias is possible, and only refined effects can prove one


def prepared(source: Source, survey: Survey, layout: Layout) -> Data:
    """The rows after their first pass, less any absorbed effects."""
    factors = survey.absorbed_by(layout.formula)
    if not factors:
        return first_pass(source, survey, layout)
    sizes = list(map(len, factors))
    if sum(sizes) * layout.width > _MOST_CELLS:
        raise NormeqError(
            f"Absorbing is limited to {_MOST_CELLS:,} levels × columns, and {names(f.node.label for f in factors)} "
            f"make {sum(sizes):,} levels beside {layout.width - 1:,} columns.",
            "Absorb the factors among the terms too, or use fewer terms.",
        )

    def level_sums(block: Block) -> LevelSums:
        return LevelSums.of(block.shifted, block.weights, groups_in(block.values), sizes)

    def refinement(block: Block) -> tuple[Moments, tuple[Array, ...]]:
        sums = sums_by_level(block.working.scaled(block.weights), groups_in(block.values), sizes)
        return block.moments(block.white), sums

    raw, found = first_pass_with(level_sums, source, survey, layout)
    equation = Effects(found)
    effects, white = taken_out(equation, raw.moments, found.sums)
    del found
    data = raw.using(absorption=Absorption(factors, equation, effects, 0.0))
    if not _accurate(raw.moments, white):
        corrections, white = taken_out(equation, *data.gather(refinement))
        for own, correction in zip(effects, corrections, strict=True):
            own += correction
    within = float(white.products[-1, -1])
    return replace(raw.using(absorption=Absorption(factors, equation, effects, within)), white=white)


def taken_out(equation: Effects, moments: Moments, sums: Sequence[Array]) -> tuple[list[Array], Moments]:
    """The effects on each column but the constant, and the moments of what they leave."""
    products = np.array(moments.products)
    try:
        effects, explained = equation.solve([own[1:] for own in sums], products.diagonal()[1:])
    except ArithmeticError as error:
        hint = "The groups are too weakly linked. Absorb fewer factors, or even out extreme weights."
        raise NormeqError(f"No reliable solution exists: {error}.", hint) from None
    products[0, 1:] = products[1:, 0] = 0
    products[1:, 1:] -= (explained + explained.T) / 2
    np.fill_diagonal(products, products.diagonal().clip(0))
    return effects, replace(moments, products=products)


def _accurate(raw: Moments, white: Moments) -> bool:
    """Whether the subtraction has lost so little that the rows need not be read again."""
    width = len(white.products)
    within = white.products.diagonal()[1:]
    if raw.rows * width <= _ALWAYS_REFINED or (within < _LEAST_WITHIN * raw.products.diagonal()[1:]).any():
        return False
    return not len(Cholesky.of(white.products, np.arange(width), _LEAST_PIVOT).skipped)
