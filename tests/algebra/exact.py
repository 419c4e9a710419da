"""Least squares in exact rational arithmetic, as the reference for the accuracy tests."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd


def digits(found, wanted):
    """The fewest correct digits among the values; decimal places where the wanted value is zero."""
    found, wanted = np.asarray(found, float), np.asarray(wanted, float)
    assert found.shape == wanted.shape
    return -np.log10(max(np.max(np.abs(found - wanted) / np.where(wanted == 0, 1, np.abs(wanted))), 1e-16))


def digits_of_largest(found, wanted):
    """Correct digits, counted from the first digit of the largest value."""
    return -np.log10(max(np.abs(np.asarray(found) - wanted).max() / np.abs(wanted).max(), 1e-16))


def _integers(column):
    """Whole numbers and their common denominator. A tuple of columns stands for their product."""
    if isinstance(column, tuple):
        numerators, denominators = zip(*map(_integers, column), strict=True)
        return math.prod(numerators), math.prod(denominators)
    ratios = [value.as_integer_ratio() for value in np.asarray(column, float).tolist()]
    common = max(denominator for _, denominator in ratios)
    return np.array([numerator * (common // denominator) for numerator, denominator in ratios], object), common


def _inverse(matrix):
    size = len(matrix)
    rows = np.hstack([matrix, np.eye(size, dtype=int).astype(object)])
    for pivot in range(size):
        rows[pivot] /= rows[pivot, pivot]
        for other in set(range(size)) - {pivot}:
            rows[other] -= rows[other, pivot] * rows[pivot]
    return rows[:, size:]


class ExactFit:
    """Of `response` on `columns`, which include the constant if there is one. Ridge needs it first."""

    def __init__(self, columns, response, weights=None, rho=None, ridge=0):
        numerators, denominators = zip(*map(_integers, [*columns, response]), strict=True)
        self._rows, self._units = np.array(numerators), np.array([Fraction(1, d) for d in denominators])
        count = len(response)
        self._weights, self._weight_unit = _integers(np.ones(count) if weights is None else weights)
        plain = gram = self._products(self._rows * self._weights, self._rows) / self._weight_unit
        if rho is not None:
            rho, later, earlier = Fraction(rho), self._rows[:, 1:], self._rows[:, :-1]
            inner, mixed = self._rows[:, 1:-1], self._products(later, earlier)
            gram = (plain + rho**2 * self._products(inner, inner) - rho * (mixed + mixed.T)) / (1 - rho**2)
        variances = plain.diagonal() / plain[0, 0] - (plain[0] / plain[0, 0]) ** 2
        self._inverse = _inverse((gram + np.diag(variances * Fraction(ridge)))[:-1, :-1])
        self._coefficients = self._inverse @ gram[:-1, -1]
        self._residual_weights = np.append(-self._coefficients, 1)
        variance = self._residual_weights @ gram @ self._residual_weights / (count - len(columns))
        self.params, self.sigma = self._coefficients.astype(float), math.sqrt(variance)
        self.bse = np.sqrt((self._inverse.diagonal() * variance).astype(float))

    def _products(self, first, second):
        return first @ second.T * np.outer(self._units, self._units)

    def _some(self, rows):
        return self._rows[:, rows].T * self._units

    def resid(self, rows):
        return (self._some(rows) @ self._residual_weights).astype(float)

    def fitted(self, rows):
        return (self._some(rows)[:, :-1] @ self._coefficients).astype(float)

    def leverage(self, rows):
        design = self._some(rows)[:, :-1]
        return ((design @ self._inverse * design).sum(axis=1) * self._weights[rows] / self._weight_unit).astype(float)

    def hc0_errors(self):
        rows = self._some(slice(None))
        scores = rows[:, :-1].T * (rows @ self._residual_weights) * self._weights / self._weight_unit
        return np.sqrt(((self._inverse @ scores) ** 2).sum(axis=1).astype(float))


def claimed_digits(result):
    return min(-np.log10(result._model.solution.error), 15)


def random_problem(seed):
    """Columns of any scale, offset and collinearity, with aliases among them."""
    random = np.random.default_rng(seed)
    rows, count = random.choice([14, 60, 700]), random.integers(2, 7)
    x = random.normal(size=(rows, count))
    for column in np.flatnonzero(random.random(count) < 0.3):
        x[:, column] = x[:, :column] @ random.normal(size=column) + 10 ** -random.uniform(0, 5) * x[:, column]
    x = (x / x.std(0) + (random.random(count) < 0.4) * 10 ** random.uniform(0, 3, count)) * 10 ** random.uniform(
        -6, 6, count
    )
    y = x / x.std(0) @ random.normal(size=count) + random.normal(size=rows) * 10 ** -random.uniform(-1, 6)
    table = pd.DataFrame(x).add_prefix("x")
    for alias in range(random.integers(3)):
        table[f"alias{alias}"] = x / x.std(0) @ random.normal(size=count)
    return table.assign(y=y), ExactFit([np.ones(rows), *x.T], y)
