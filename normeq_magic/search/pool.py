"""The columns that one search has made so far, and their cross-products. A term is a set of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..algebra.cholesky import Cholesky
from ..summaries import Array

ALIASED = 1e-7  # of a column's squares: with less left beside the others, it adds nothing
_CONSTANT = 1e-20  # likewise, about its mean

Kind = Literal["line", "tail", "curve", "levels", "codes"]
"""A "tail" is a line that goes on to the tip of a long tail. "codes" are numbers taken for levels."""


@dataclass(frozen=True, eq=False)
class Shape:
    """One way to write a variable. Its columns include those of any `simpler` one."""

    variable: str
    kind: Kind
    text: str  # as it stands alone
    guarded: str  # clipped, where a wild value would do more harm
    columns: tuple[int, ...]
    simpler: Shape | None = None


@dataclass(frozen=True, eq=False)
class Term:
    """One shape, or the product of two, whose columns include theirs."""

    shapes: tuple[Shape, ...]
    columns: frozenset[int]
    thin: bool  # whether it takes a slope from the handful of rows that have a gap

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset(shape.variable for shape in self.shapes)

    @cached_property
    def kind(self) -> Literal["simple", "elaborate", "product"]:
        if len(self.shapes) == 2:
            return "product"
        return "simple" if self.shapes[0].kind in ("line", "tail", "levels") else "elaborate"


class Pool:
    """The training rows come first, and alone decide anything. Column 0 is the constant.

    Each column is weighted, centred and of unit length over the training rows.
    """

    def __init__(self, weights: Array, rows: int) -> None:
        self.rows = rows
        self.rare_gaps: set[int] = set()  # columns
        self._size = 1
        self._values = np.sqrt(weights / weights[:rows].sum())[None]
        self._products = np.ones((1, 1))
        self._multiplied: dict[tuple[int, int], int] = {}
        self._terms: dict[tuple[Shape, ...], Term] = {}

    def add(self, columns: Array) -> tuple[int, ...]:
        """The numbers that these columns (rows) are given."""
        start = self._size
        self._size += len(columns)
        if self._size > len(self._values):
            grown = np.empty((2 * self._size, self._values.shape[1]))
            grown[:start] = self._values[:start]
            self._values = grown
        constant = self._values[0]
        added = np.multiply(columns, constant, out=self._values[start : self._size])
        own = added[:, : self.rows]
        means = own @ constant[: self.rows]
        added -= means[:, None] * constant
        squares = np.einsum("ij,ij->i", own, own)
        added /= np.sqrt(np.where(squares > _CONSTANT * means**2, squares, np.inf))[:, None]
        return tuple(range(start, self._size))

    @property
    def training(self) -> Array:
        return np.asarray(self._values[: self._size, : self.rows])

    @property
    def products(self) -> Array:
        if (known := len(self._products)) < self._size:
            new = self.training[known:]
            mixed = new @ self.training[:known].T
            self._products = np.block([[self._products, mixed.T], [mixed, new @ new.T]])
        return np.asarray(self._products)

    def unweighted(self, columns: int | list[int] | Array) -> Array:
        return np.asarray(self._values[columns] / self._values[0])

    def term(self, *shapes: Shape) -> Term:
        if shapes not in self._terms:
            columns = {column for shape in shapes for column in shape.columns}
            if len(shapes) == 2:
                columns |= {self._product(a, b) for a in shapes[0].columns for b in shapes[1].columns}
            self._terms[shapes] = Term(shapes, frozenset(columns), len(shapes) == 2 and bool(columns & self.rare_gaps))
        return self._terms[shapes]

    def _product(self, first: int, second: int) -> int:
        if (first, second) not in self._multiplied:
            [self._multiplied[first, second]] = self.add(self.unweighted([first, second]).prod(axis=0)[None])
        return self._multiplied[first, second]

    def factored(self, columns: frozenset[int]) -> Cholesky:
        return Cholesky.of(self.products, np.array(sorted(columns)), ALIASED)

    def predictions(self, columns: frozenset[int], response: Array) -> Array:
        """For every row, by least squares on the training rows."""
        cholesky = self.factored(columns)
        slopes = cholesky.solve(self.training @ (self.training[0] * response))
        return np.asarray(slopes[cholesky.kept] @ self.unweighted(cholesky.kept))
