"""Double-double arithmetic and the mergeable distributions, against exact answers."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from normeq_magic.algebra.distributions import Quadrature, Quantiles
from normeq_magic.algebra.twofold import Sliced, Twofold, product_error, sums_by_bin

fractions = np.frompyfunc(Fraction, 1, 1)


def exactly(value):
    return fractions(value.high) + fractions(value.low)


def numbers(seed, *shape):
    random = np.random.default_rng(seed)
    high = random.normal(size=shape) * 10 ** random.uniform(-8, 8, (*shape[:-1], 1))
    return Twofold(high, high * random.uniform(-1e-16, 1e-16, shape))


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic_keeps_thirty_digits(operation):
    first, second = numbers(0, 50, 1), numbers(1, 50, 1)
    assert abs(exactly(operation(first, second)) / operation(exactly(first), exactly(second)) - 1).max() < 1e-30


def test_powers_in_any_order():
    base = numbers(0, 20)
    for exponent in (7, 2, 10, 3, 7):
        assert abs(exactly(base**exponent) / exactly(base) ** exponent - 1).max() < 1e-29


@pytest.mark.parametrize("length", [5, 8191])
def test_sliced_products_are_within_their_stated_error(length):
    matrix, weights, vector = numbers(0, 3, length), numbers(1, 2, 3), numbers(2, length)
    sliced, exact, largest = Sliced(matrix), exactly(matrix), np.abs(matrix.high).max(axis=1)
    errors = abs(exactly(sliced.combined(weights)) - exactly(weights) @ exact).max(axis=1)
    assert (errors <= product_error(3) * np.abs(weights.high) @ largest).all()
    errors = abs(exactly(Sliced(matrix, axis=1).times(vector)) - exact @ exactly(vector))
    assert (errors <= product_error(length) * largest * np.abs(vector.high).sum()).all()


def test_a_rounded_product_survives_cancellation():
    first = np.random.default_rng(0).normal(size=100)
    matrix, weights = np.array([first, first * 3 + 1e-9]), np.array([[0.3, -0.1]])
    wanted = (fractions(weights) @ fractions(matrix)).astype(float)
    assert_allclose(Sliced(Twofold(matrix)).combined_rounded(Twofold(weights)), wanted, rtol=1e-15)


def test_sums_by_bin():
    values, bins = numbers(0, 1000), np.arange(1000) % 3
    wanted = [exactly(values)[bins == number].sum() for number in range(3)]
    assert abs(exactly(sums_by_bin(bins, values, 3)) / wanted - 1).max() < 1e-28


@pytest.mark.parametrize(("limit", "tolerance"), [(np.inf, 0), (100_000, 1e-3)])
def test_quantiles_merge(limit, tolerance):
    values, shares = np.sort(np.random.default_rng(0).random(300_000)), np.array([0.01, 0.25, 0.5, 0.9])
    first, *others = (Quantiles.of(piece, limit) for piece in np.split(values, 10))
    merged = sum(others, first)
    assert merged.exact == (limit == np.inf)
    assert_allclose(merged.at(shares), np.quantile(values, shares), rtol=0, atol=tolerance)


def test_quadrature_keeps_the_moments_of_offset_values():
    values = 1.7e9 + np.random.default_rng(0).exponential(100, 1000)
    merged = Quadrature.of(values[:300], 3) + Quadrature.of(values[300:], 3)
    for power in range(6):
        assert_allclose(merged.weights @ merged.points**power, ((values - merged.origin) ** power).sum(), rtol=1e-10)
