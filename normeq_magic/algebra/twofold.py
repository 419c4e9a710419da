"""Double-double arithmetic: about 30 digits from pairs of float64, on any platform."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..summaries import Array

_SPLITTER = 2.0**27 + 1


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@dataclass(frozen=True, eq=False)
class Twofold:
    """The unevaluated sum `high + low`. A `low` of None is exactly zero, and saves the work."""

    high: Any
    low: Any = None

    __array_ufunc__ = None  # so that `array + Twofold` comes here

    @classmethod
    def of(cls, value: Any) -> Twofold:
        return value if isinstance(value, Twofold) else cls(value)

    @classmethod
    def normalised(cls, high: Any, low: Any) -> Twofold:
        return cls(*_two_sum(high, low))

    @cached_property
    def _halves(self) -> tuple[Any, Any]:
        """`high` as two numbers of 26 bits, whose products are exact (Dekker)."""
        leading = _SPLITTER * self.high
        leading -= leading - self.high
        return leading, self.high - leading

    @cached_property
    def _powers(self) -> dict[int, Twofold]:
        """Those found so far: a polynomial then costs one product for each term."""
        return {}

    def __getitem__(self, where: Any) -> Twofold:
        return Twofold(self.high[where], None if self.low is None else self.low[where])

    def __neg__(self) -> Twofold:
        return Twofold(-self.high, None if self.low is None else -self.low)

    def __add__(self, other: Any) -> Twofold:
        other = Twofold.of(other)
        high, low = _two_sum(self.high, other.high)
        lows = [part for part in (self.low, other.low) if part is not None]
        return Twofold.normalised(high, sum(lows, low)) if lows else Twofold(high, low)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Twofold:
        return self + -Twofold.of(other)

    def __rsub__(self, other: Any) -> Twofold:
        return -self + Twofold.of(other)

    def __mul__(self, other: Any) -> Twofold:
        other = Twofold.of(other)
        (a1, a2) = self._halves
        (b1, b2) = other._halves
        high, low = self.high * other.high, a1 * b1
        low -= high
        low += a1 * b2
        low += a2 * b1
        low += a2 * b2
        if self.low is not None:
            low += self.low * other.high
        if other.low is not None:
            low += self.high * other.low
        return Twofold(high, low)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Twofold:
        other = Twofold.of(other)
        quotient = self.high / other.high
        correction = (self - other * quotient).high / other.high
        return Twofold(quotient, np.where(np.isfinite(correction), correction, 0.0))

    def __rtruediv__(self, other: Any) -> Twofold:
        return Twofold.of(other) / self

    def __pow__(self, exponent: int) -> Twofold:
        if exponent == 1:
            return self
        if exponent not in self._powers:
            first = 1 if exponent % 2 else exponent // 2
            self._powers[exponent] = self**first * self ** (exponent - first)
        return self._powers[exponent]


def _exponents(magnitudes: Array) -> Array:
    """Powers of two above the magnitudes."""
    return np.frexp(magnitudes)[1]


def _slices(values: Twofold, exponents: Array, bits: int) -> Array:
    """Three arrays that sum to the values: their leading `bits` bits, the next `bits`, and the rest."""
    parts = np.empty((3, *values.high.shape))
    remainder = values.high
    for level in (0, 1):
        rounder = np.ldexp(1.5, exponents + 52 - (level + 1) * bits)
        np.add(remainder, rounder, out=parts[level])
        parts[level] -= rounder
        remainder = np.subtract(remainder, parts[level], out=parts[2])
    if values.low is not None:
        parts[2] += values.low
    return parts


def _slice_bits(terms: int) -> int:
    """Slices this short multiply and add up over so many terms without rounding."""
    return (52 - terms.bit_length()) // 2


def product_error(terms: int) -> float:
    """The error of a `Sliced` product over so many terms, relative to their size."""
    return 2.0 ** -(51 + 2 * min(_slice_bits(terms), 24))


class Sliced:
    """A matrix cut into short slices, so that BLAS products with it are nearly exact (Ozaki's scheme)."""

    def __init__(self, matrix: Twofold, axis: int = 0) -> None:
        """For sums along `axis`: 0 serves `combined`, and 1 serves `times`."""
        self.bits = _slice_bits(matrix.high.shape[axis])
        largest = np.maximum(matrix.high.max(axis=1), -matrix.high.min(axis=1))
        self.present = largest > 0
        self.exponents = _exponents(largest)
        self.parts = _slices(matrix, self.exponents[:, None], self.bits)

    def _products(self, weights: Twofold) -> tuple[Array, Array, Array]:
        """Three parts of weights @ matrix, largest first. The first two are exact."""
        weights = weights * self.present if not self.present.all() else weights
        term_sizes = np.abs(np.ldexp(weights.high, self.exponents)).max(axis=1, keepdims=True)
        first, second, rest = _slices(weights, _exponents(term_sizes) - self.exponents, self.bits)
        count = len(self.exponents)
        stacked = self.parts.reshape(3 * count, -1)
        return (
            first @ stacked[:count],
            np.concatenate([second, first], axis=1) @ stacked[: 2 * count],
            np.concatenate([rest, second + rest, weights.high], axis=1) @ stacked,
        )

    def combined(self, weights: Twofold) -> Twofold:
        """weights @ matrix"""
        first, second, rest = self._products(weights)
        high, low = _two_sum(first, second)
        return Twofold.normalised(high, low + rest)

    def combined_rounded(self, weights: Twofold) -> Array:
        """The same in float64. Adding the largest parts first lets them cancel before anything is rounded."""
        total, second, rest = self._products(weights)
        total += second
        total += rest
        return total

    def times(self, vector: Twofold) -> Twofold:
        """matrix @ vector"""
        pieces = _slices(vector, _exponents(np.abs(vector.high).max()), self.bits)
        products = (self.parts.reshape(-1, pieces.shape[1]) @ pieces.T).reshape(3, -1, 3)
        inexact = products[0, :, 2] + products[1, :, 1:].sum(axis=1) + products[2].sum(axis=1)
        return Twofold(products[0, :, 0]) + Twofold(products[0, :, 1] + products[1, :, 0]) + Twofold(inexact)


def sums_by_bin(bins: Array, values: Twofold, size: int) -> Twofold:
    """`np.bincount`, nearly exact."""
    pieces = _slices(values, _exponents(np.abs(values.high).max()), 52 - len(bins).bit_length())
    first, second, rest = (np.bincount(bins, piece, size) for piece in pieces)
    return Twofold(first) + Twofold(second) + Twofold(rest)
