"""Double-double arithmetic: about 30 digits from pairs of float64, on any platform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..summaries import Array

_SPLITTER = 2.0**27 + 1
PRODUCT_ERROR = 2.0**-90
"""Error of a `Sliced` product, relative to the size of its terms."""


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Any) -> tuple[Any, Any]:
    spread = _SPLITTER * a
    high = spread - (spread - a)
    return high, a - high


def _two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded product and its exact rounding error (Dekker)."""
    product, (a1, a2) = a * b, _halves(a)
    b1, b2 = (a1, a2) if b is a else _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


@dataclass(frozen=True, eq=False)
class Twofold:
    """The unevaluated sum `high + low`. A `low` of None is exactly zero, and saves the work."""

    high: Any
    low: Any = None

    __array_ufunc__ = None  # so that `array + Twofold` comes here

    @classmethod
    def of(cls, value: Any) -> "Twofold":
        return value if isinstance(value, Twofold) else cls(value)

    @classmethod
    def normalised(cls, high: Any, low: Any) -> "Twofold":
        return cls(*_two_sum(high, low))

    def __getitem__(self, where: Any) -> "Twofold":
        return Twofold(self.high[where], None if self.low is None else self.low[where])

    def __neg__(self) -> "Twofold":
        return Twofold(-self.high, None if self.low is None else -self.low)

    def __add__(self, other: Any) -> "Twofold":
        other = Twofold.of(other)
        high, low = _two_sum(self.high, other.high)
        lows = [part for part in (self.low, other.low) if part is not None]
        return Twofold.normalised(high, sum(lows, low)) if lows else Twofold(high, low)

    __radd__ = __add__

    def __sub__(self, other: Any) -> "Twofold":
        return self + -Twofold.of(other)

    def __rsub__(self, other: Any) -> "Twofold":
        return -self + other

    def __mul__(self, other: Any) -> "Twofold":
        other = Twofold.of(other)
        high, low = _two_product(self.high, other.high)
        if self.low is not None:
            low = low + self.low * other.high
        if other.low is not None:
            low = low + self.high * other.low
        return Twofold(high, low)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Twofold":
        other = Twofold.of(other)
        quotient = self.high / other.high
        correction = (self - other * quotient).high / other.high
        return Twofold(quotient, np.where(np.isfinite(correction), correction, 0.0))

    def __rtruediv__(self, other: Any) -> "Twofold":
        return Twofold.of(other) / self

    def __pow__(self, exponent: int) -> "Twofold":
        if exponent == 1:
            return self
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def rounded(self) -> Any:
        return self.high if self.low is None else self.high + self.low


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


class Sliced:
    """A matrix cut into short slices, so that BLAS products with it are nearly exact (Ozaki's scheme)."""

    def __init__(self, matrix: Twofold) -> None:
        self.bits = _slice_bits(max(matrix.high.shape))
        largest = np.maximum(matrix.high.max(axis=1), -matrix.high.min(axis=1))
        self.present = largest > 0
        self.exponents = _exponents(largest)
        self.parts = _slices(matrix, self.exponents[:, None], self.bits)

    def combined(self, weights: Twofold) -> Twofold:
        """weights @ matrix"""
        weights = weights * self.present if not self.present.all() else weights
        term_sizes = np.abs(np.ldexp(weights.high, self.exponents)).max(axis=1, keepdims=True)
        first, second, rest = _slices(weights, _exponents(term_sizes) - self.exponents, self.bits)
        count = len(self.exponents)
        stacked = self.parts.reshape(3 * count, -1)
        high, low = _two_sum(first @ stacked[:count], np.hstack([second, first]) @ stacked[: 2 * count])
        return Twofold.normalised(high, low + np.hstack([rest, second + rest, weights.high]) @ stacked)

    def times(self, vector: Twofold) -> Twofold:
        """matrix @ vector"""
        pieces = _slices(vector, _exponents(np.abs(vector.high).max()), self.bits)
        products = (self.parts.reshape(-1, pieces.shape[1]) @ pieces.T).reshape(3, -1, 3)
        inexact = products[0, :, 2] + products[1, :, 1:].sum(axis=1) + products[2].sum(axis=1)
        return Twofold(products[0, :, 0]) + (products[0, :, 1] + products[1, :, 0]) + inexact


def sums_by_bin(bins: Array, values: Twofold, size: int) -> Twofold:
    """`np.bincount`, nearly exact."""
    pieces = _slices(values, _exponents(np.abs(values.high).max()), 52 - len(bins).bit_length())
    first, second, rest = (np.bincount(bins, piece, size) for piece in pieces)
    return Twofold(first) + second + rest
