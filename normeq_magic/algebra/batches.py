"""Many small regressions at once, one for each group of rows. The groups run along the last axis."""

from dataclasses import dataclass

import numpy as np

from ..summaries import Array

_LEAST_PIVOT = 1e-5  # of a column's squares: with less, the normal equation leaves fewer than ten digits
_LEAST_LEFT = 1e-12  # of its squares before centring: with less, so does the rounding of its values


def products_by_group(columns: Array, groups: Array, count: int, weights: Array | None = None) -> Array:
    weighted = columns if weights is None else columns * weights
    products = np.empty((len(columns), len(columns), count))
    scratch = np.empty(columns.shape[1])
    for row, column in zip(*np.triu_indices(len(columns)), strict=True):
        np.multiply(weighted[row], columns[column], out=scratch)
        products[row, column] = products[column, row] = np.bincount(groups, scratch, count)
    return products


@dataclass(frozen=True, eq=False)
class Batch:
    """Of the columns [X, y]."""

    inverse: Array
    coefficients: Array
    rss: Array
    accurate: Array  # the groups for which all of it holds

    @classmethod
    def of(cls, products: Array, before_centring: Array | None = None) -> Batch:
        """By sweeping the predictors, which is Cholesky's elimination carried on to the inverse."""
        least = _LEAST_PIVOT * np.einsum("iig->ig", products)
        if before_centring is not None:
            least = np.maximum(least, _LEAST_LEFT * np.einsum("iig->ig", before_centring))
        swept = products.copy()
        accurate = np.ones(products.shape[-1], bool)
        for column in range(len(products) - 1):
            accurate &= swept[column, column] > least[column]
            pivot = np.where(accurate, swept[column, column], np.inf)
            line = swept[column] / pivot
            swept -= swept[column, :, None] * line
            swept[column] = swept[:, column] = line
            swept[column, column] = -1 / pivot
        accurate &= swept[-1, -1] > least[-1]
        return cls(-swept[:-1, :-1], swept[-1, :-1], swept[-1, -1], accurate)

    def errors(self, columns: Array, groups: Array) -> Array:
        return np.asarray(columns[-1] - np.einsum("ij,ij->j", columns[:-1], self.coefficients.take(groups, axis=1)))

    def leverage(self, columns: Array, groups: Array) -> Array:
        mixed = (np.einsum("ij,ij->j", line.take(groups, axis=1), columns[:-1]) for line in self.inverse)
        return np.asarray(sum(map(np.multiply, mixed, columns, strict=False)))

    def sandwich(self, middle: Array) -> Array:
        return np.asarray(np.einsum("ijg,jlg->ilg", np.einsum("ijg,jkg->ikg", self.inverse, middle), self.inverse))
