"""An inverse that was found without a factorisation, as by the dual or from a file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..summaries import Array
from .cholesky import Cholesky, submatrix
from .thin import on_both_sides


@dataclass(frozen=True, eq=False)
class KnownInverse(Cholesky):
    """Stands in for a factor that was never made."""

    whole: Any  # in the matrix's own units and numbering

    @classmethod
    def having(cls, inverse: Any, kept: Array, norms: Array) -> KnownInverse:
        return cls(kept, kept[:0], norms, np.zeros((0, 0)), np.zeros((0, len(kept))), inverse)

    @cached_property
    def lower(self) -> Array:
        """From the inverse's own factor, with the columns taken from the right."""
        upper = np.linalg.cholesky(np.asarray(self.scaled_inverse)[::-1, ::-1])[::-1, ::-1]
        return np.asarray(lapack.dtrtri(upper.T, lower=True)[0])

    @cached_property
    def scaled_inverse(self) -> Array:
        norms = self.norms[self.kept]
        return np.asarray(submatrix(self.whole, self.kept) * np.outer(norms, norms))

    @property
    def inverse_diagonal(self) -> Array:
        return np.asarray((self.whole.diagonal() * self.norms**2)[self.kept])

    def inverse(self, size: int) -> Any:
        widths = [(0, 0), (0, size - len(self.norms))]
        return on_both_sides(self.whole, lambda rows: np.pad(rows, widths[-rows.ndim :]))

    def solve(self, right: Array) -> Array:
        return np.asarray(right @ self.whole)
