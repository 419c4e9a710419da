"""The MM estimate, as R's `lmrob`: an S estimate gives the start and the scale, and reweighting makes it efficient."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from ..algebra.cholesky import Cholesky
from ..algebra.matrix import Matrix
from ..algebra.resistant import (
    BREAKDOWN_TUNING,
    EFFICIENT_TUNING,
    bisquare_curvature,
    bisquare_loss,
    bisquare_weights,
    least_scale,
    s_search,
)
from ..algebra.solution import Solution
from ..design.blocks import Block
from ..design.passes import Data
from ..design.row_transform import Feature, RowTransform
from ..errors import NormeqError
from ..options import Options
from ..sources.memory import InMemory
from ..summaries import Array
from .base import Estimate, Estimator
from .least_squares import LeastSquares

_MOST_COLUMNS = 200
_MOST_PASSES = 200  # of reweighting; 10 to 20 are usual
_SAMPLE_ROWS = 2000
_SAMPLE_ROWS_PER_COLUMN = 20
_STARTS = 2000
_START_CELLS = 10**9  # starts × rows × columns²
_SETTLED = 1e-5  # of a standard error; Newton's step from there leaves about its square
_NEAR = 0.01  # of the scale: once residuals move less than this, Newton's step stays by the same minimum
_LEAST_CURVATURE = 0.05  # so that it is at most 20 times as long as reweighting's
_GOLDEN = (5**0.5 - 1) / 2
_RSS_SHORTFALL = 1.207617  # E w / E w·z², under normal errors


@dataclass(frozen=True, eq=False)
class Downweighting(RowTransform):
    """By the root of the bisquare weight of each row's residual from a given fit."""

    name = "resistant"
    residual_weights: Array  # on the columns less this shift
    shift: Array
    scale: float

    def values(self, shifted: Matrix, shift: Array, known: Mapping[str, Array]) -> dict[str, Array]:
        residuals = shifted.times(self.residual_weights) + self.residual_weights @ (shift - self.shift)
        return {"standardised": residuals * np.sqrt(known.get("weights", 1.0)) / self.scale}

    def apply(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix:
        return matrix.scaled(np.sqrt(bisquare_weights(values["standardised"], EFFICIENT_TUNING)))


@dataclass(frozen=True, eq=False)
class _RobustlyScaled(Solution):
    scale: float

    @property
    def variance(self) -> float:
        return self.scale**2


class Resistant(LeastSquares):
    """Its last step is least squares on the downweighted rows. The folds of cross-validation keep those weights."""

    name = "resistant"
    label = "resistant fit (MM)"
    lacks: ClassVar[Mapping[Feature, str]] = {"least squares": "--resistant", "leave-one-out": "--resistant"}

    def __init__(self, errors: str, start: Downweighting | None = None) -> None:
        self.errors = errors
        self.start = start  # the S estimate

    @classmethod
    def asked_for(cls, options: Options) -> Estimator | None:
        return cls("clustered MM" if options.cluster else "MM") if options.resistant else None

    def fit(self, data: Data) -> Estimate:
        if (columns := data.design.layout.column_count) > _MOST_COLUMNS:
            message = f"--resistant takes at most {_MOST_COLUMNS} columns, and the model has {columns:,}."
            raise NormeqError(message, "Use fewer terms or levels, or drop wild rows with --where or --outliers.")
        _, solved, ordinary = super().fit(data)
        if ordinary.perfect or not len(ordinary.kept):
            return Estimate(self, solved, ordinary)
        rough, least = _from_sample(solved, ordinary)
        reweighting = _Reweighting(*_solved(data, rough, ordinary), least)
        start = reweighting.s_estimate(rough)
        data, solution = _solved(data, reweighting.minimum(start, EFFICIENT_TUNING)[0], ordinary)
        # Where most rows lie exactly on the fit the scale is 0, but the other rows still have their residuals.
        parts = {part.name: getattr(solution, part.name) for part in fields(solution)}
        parts["perfect"] = False
        scaled = _RobustlyScaled(**parts, scale=start.scale * (start.scale > least))
        return Estimate(Resistant(str(self.errors), start), data, scaled)

    def rsquared(self, share: float) -> float:
        """Renaud and Victoria-Feser's, which allows for the weights' shrinking of the residuals."""
        return share / (share + _RSS_SHORTFALL * (1 - share))


def _unsettled(reason: str) -> NormeqError:
    return NormeqError(f"The resistant fit does not converge: {reason}.", "Use fewer terms, or pool rare levels.")


def _solved(data: Data, downweighting: Downweighting, ordinary: Solution) -> tuple[Data, Solution]:
    data, solution = data.transformed(downweighting).solved()
    if len(solution.kept) != len(ordinary.kept):
        raise _unsettled("the rows that keep some weight do not determine every coefficient")
    return data, solution


def _from_sample(data: Data, ordinary: Solution) -> tuple[Downweighting, float]:
    """The S estimate of a sample, and the least scale. Half the sample goes by leverage, so that it has every level."""
    rank = len(ordinary.kept)
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * rank)
    even_chance = 1 if data.rows <= size else size / 2 / data.rows
    places = _places(data) if isinstance(data.source, InMemory) or data.rows <= size else None

    def drawn(block: Block) -> list[Array]:
        own = np.arange(block.first, block.first + len(block))
        own = own if places is None else places[own]
        chances = np.minimum(even_chance + size / 2 * ordinary.leverage(block.white) / rank, 1)
        rows = np.flatnonzero(own * _GOLDEN % 1 < chances)
        weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
        return [np.vstack([own[rows], 1 / chances[rows], weights, block.shifted[rows].to_array()])]

    sample = np.hstack(data.gather(drawn))
    sample = sample.take(np.argsort(sample[0]), axis=1)
    counts, weights = sample[1:3]
    columns = sample[3:]
    centres = np.sort(columns, axis=1)[:, len(counts) // 2] * data.design.layout.formula.intercept
    centres[0] = 0
    shift = ordinary.basis.shift
    least = least_scale((columns[-1] + shift[-1]) * np.sqrt(weights))
    columns = (columns - centres[:, None]) * np.sqrt(weights)  # the shift depends on which rows come first
    starts = int(np.clip(_START_CELLS // (len(counts) * rank**2), 20, _STARTS))
    coefficients, scale = s_search(columns[ordinary.kept], columns[-1], counts, starts, _SETTLED, least)
    residual_weights = np.eye(len(shift))[-1]
    residual_weights[ordinary.kept] = -coefficients
    residual_weights[0] -= residual_weights @ centres
    return Downweighting(residual_weights, shift, scale), least


def _places(data: Data) -> Array:
    """Each row's place in an order that depends only on what the rows hold."""
    deviations = data.moments.deviations
    mixture = np.random.default_rng(0).normal(size=len(deviations)) / np.where(deviations > 0, deviations, np.inf)
    keys = data.gather(lambda block: [block.shifted.times(mixture) + np.log(block.values.get("weights", 1.0))])
    places = np.empty(data.rows, np.intp)
    places[np.argsort(np.concatenate(keys))] = np.arange(data.rows)
    return places


class _Reweighting:
    """Passes over all the rows, in working columns that suit those which keep their weight."""

    def __init__(self, data: Data, solution: Solution, least: float) -> None:
        self.data = data
        self.solution = solution
        self.least = least
        self.passes = iter(range(_MOST_PASSES))

    def s_estimate(self, fit: Downweighting) -> Downweighting:
        """Newton's method on the logarithm of the scale, for the least Σρ that each scale allows."""
        while True:
            fit, loss, slope = self.minimum(fit, BREAKDOWN_TUNING)
            growth = np.exp(np.clip((loss - self.solution.df_resid / 2) / max(slope, 1e-9), -1, 1))
            scale = max(fit.scale * float(growth), self.least)
            settled = abs(scale - fit.scale) < _SETTLED * scale + self.least / 100
            fit = Downweighting(fit.residual_weights, fit.shift, scale)
            if settled:
                return fit

    def minimum(self, fit: Downweighting, tuning: float) -> tuple[Downweighting, float, float]:
        """The nearest at this scale, with its Σρ and how fast that falls with the logarithm of the scale."""
        basis = self.solution.basis
        weights = retreat = basis.from_shifted(fit.residual_weights)
        lowest = np.inf
        for _ in self.passes:
            gram, hessian, gradient, loss, slope = self._sums(weights / fit.scale, tuning)
            if loss > lowest * (1 + 1e-12) and weights is not retreat:  # plain reweighting never raises it
                weights = retreat
                continue
            lowest = loss
            axes = Cholesky.of(gram, self.solution.kept).orthonormal(np.eye(len(gram)))
            plain = axes @ gradient
            before = weights
            weights = retreat = before - fit.scale * plain @ axes
            if np.linalg.norm(plain) < _NEAR * self.data.rows**0.5:
                curvatures, turned = np.linalg.eigh(axes @ hessian @ axes.T)
                newton = turned @ (plain @ turned / np.maximum(np.abs(curvatures), _LEAST_CURVATURE))
                weights = before - fit.scale * newton @ axes
                if np.linalg.norm(newton) < _SETTLED + self.least / fit.scale:
                    return Downweighting(basis.to_shifted(weights), fit.shift, fit.scale), loss, slope
        raise _unsettled(f"it still moves after {_MOST_PASSES} passes over the rows")

    def _sums(self, weights: Array, tuning: float) -> tuple[Array, Array, Array, float, float]:
        def sums(block: Block) -> tuple[Array, Array, Array, float, float]:
            matrix = block.weighted(block.working)
            standardised = matrix.times(weights)
            kept = bisquare_weights(standardised, tuning)
            pulls = kept * standardised
            return (
                matrix.scaled(np.sqrt(kept)).gram(),
                matrix.cross(matrix.scaled(bisquare_curvature(standardised, tuning))),
                matrix.against(pulls[None])[0],
                bisquare_loss(standardised, tuning).sum(),
                6 / tuning**2 * pulls @ standardised,
            )

        return self.data.gather(sums)  # type: ignore[no-any-return]
