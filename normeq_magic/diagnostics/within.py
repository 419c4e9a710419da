"""Absorbed effects within a sample, so that a trial column is judged as the fit would judge it."""

import numpy as np

from ..algebra.effects import Effects
from ..algebra.level_sums import LevelSums, sums_by_level
from ..algebra.matrix import Matrix
from ..design.adjustments import groups_in
from ..sources.columns import as_coded
from ..summaries import Array
from .sample import Sample

_LEAST_ROWS_PER_LEVEL = 3


class Within:
    """A factor that a sample is too thin for is left in the trial columns, which only makes a test more cautious."""

    def __init__(self, sample: Sample, every_row: bool) -> None:
        first, *others = map(as_coded, groups_in(sample.values))
        thick = [own for own in others if every_row or _LEAST_ROWS_PER_LEVEL * len(own.labels) <= len(sample)]
        factors = sorted([first, *thick], key=lambda own: -len(own.labels))
        self.groups = [own.codes for own in factors]
        self.sizes = [len(own.labels) for own in factors]
        self.roots = np.sqrt(sample.values.get("weights", np.ones(len(sample))))
        constant = Matrix.of(np.ones((1, len(sample))))
        self.equation = Effects(LevelSums.of(constant, sample.weights, self.groups, self.sizes))

    @property
    def leverage(self) -> Array:
        """Beyond the constant's."""
        weights = self.roots**2
        return np.asarray(weights * (self.equation.variances(self.groups) - 1 / weights.sum()))

    def __call__(self, columns: Array) -> Array:
        """What the effects leave of weighted columns."""
        sums = sums_by_level(Matrix.of(columns * self.roots), self.groups, self.sizes)
        effects, _ = self.equation.solve(sums, np.einsum("ij,ij->i", columns, columns))
        fitted = sum(own.take(levels, axis=1) for own, levels in zip(effects, self.groups, strict=True))
        return np.asarray(columns - fitted * self.roots)
