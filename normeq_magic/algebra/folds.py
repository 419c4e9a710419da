"""Choices of rows that look random but depend only on a row's number, however the data is split."""

import numpy as np

from ..summaries import Array


def _scrambled(numbers: Array, below: int) -> Array:
    """A fixed pseudo-random value in [0, below) for each number (the SplitMix64 mixer)."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((bits >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32), dtype=np.intp)


def shuffled_folds(first: int, count: int, folds: int) -> Array:
    """Folds for `count` consecutive rows. Each run of `folds` rows is dealt out from a random start."""
    runs = np.arange(first // folds, (first + count) // folds + 1)
    rotations = (np.arange(folds)[:, None] + np.arange(folds)).astype(np.int8 if folds < 64 else np.int16) % folds
    return np.asarray(rotations.take(_scrambled(runs, folds), axis=0).reshape(-1)[first % folds :][:count])


def fold_at(positions: Array, folds: int) -> Array:
    """The same, for any rows."""
    runs, within = np.divmod(positions, folds)
    return np.asarray((_scrambled(runs, folds) + within) % folds)


def rows_before(positions: Array, fold: int, folds: int) -> Array:
    """How many of the rows before each position `shuffled_folds` gives to this fold."""
    runs, within = np.divmod(positions, folds)
    return np.asarray(runs + ((fold - _scrambled(runs, folds)) % folds < within))


def sampled(first: int, count: int, stride: int) -> Array:
    """Positions, among `count` consecutive rows, of a sample with one row from each run of `stride`."""
    runs = np.arange(first // stride, (first + count) // stride + 1)
    positions = runs * stride + _scrambled(runs + (1 << 40), min(stride, 1 << 31)) * max(stride >> 31, 1) - first
    return np.asarray(positions[(positions >= 0) & (positions < count)])
