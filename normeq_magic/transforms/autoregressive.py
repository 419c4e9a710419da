"""GLS for AR(1) errors, by Prais and Winsten's transform."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..algebra.cholesky import Cholesky
from ..algebra.matrix import Matrix, Slot, product
from ..design.blocks import Block
from ..design.passes import Data
from ..design.row_transform import Feature, RowTransform
from ..errors import NormeqError
from ..options import Options
from ..summaries import Array
from ..wording import trimmed

_RHO_LIMIT = 0.9999


class Autoregressive(RowTransform):
    name = "ar1"
    lacks: ClassVar[Mapping[Feature, str]] = {"independent rows": "--ar1"}
    lead = 1

    def __init__(self, rho: float, estimated: bool) -> None:
        self.rho = rho
        self.label = f"GLS with AR(1) errors, ρ = {trimmed(rho, 3)}{' (estimated)' * estimated}"
        self.given = {"rho": rho}
        self.estimated = self.given if estimated else {}

    def apply(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix:
        memory = self._memory(len(matrix), values)
        scale = 1 / np.sqrt(1 - memory**2)
        dense = np.empty_like(matrix.dense)
        dense[:, 0] = 0
        np.multiply(matrix.dense[:, :-1], -memory[1:], out=dense[:, 1:])
        dense += matrix.dense
        dense *= scale
        own = [Slot(slot.columns, product(slot.values, scale)) for slot in matrix.slots]
        previous = [slot.lagged(1, -memory * scale) for slot in matrix.slots]
        return Matrix(dense, matrix.at, (*own, *previous), matrix.width)

    def log_variances(self, rows: int, values: Mapping[str, Array]) -> Array:
        return np.asarray(np.log1p(-(self._memory(rows, values) ** 2)))

    def _memory(self, rows: int, values: Mapping[str, Array]) -> Array:
        """Each row's correlation with the one before it. The first row has none."""
        memory = np.full(rows, self.rho)
        if "steps" in values:
            memory[1:] **= np.diff(values["steps"])
        memory[0] = 0
        return memory


def autoregressive(options: Options, data: Data) -> RowTransform | None:
    if options.ar1 != "auto":
        return None if options.ar1 is None else Autoregressive(options.ar1, estimated=False)
    data, ordinary = data.solved()
    if ordinary.perfect:
        hint = "Give it, as in --ar1 0.5, or leave it out."
        raise NormeqError("The fit leaves no residuals to estimate ρ from.", hint)
    return Autoregressive(_iterate(data.gather(_lag_products, lead=1), ordinary.kept), estimated=True)


def _lag_products(block: Block) -> Array:
    """Of all rows, and for pairs one step apart: later², earlier² and mixed."""
    matrix = block.extended_white
    later: slice | Array = slice(1, None)
    earlier: slice | Array = slice(None, -1)
    if (steps := block.extended.values.get("steps")) is not None:
        earlier = np.flatnonzero(np.diff(steps) == 1)
        later = earlier + 1
    mixed = matrix[later].cross(matrix[earlier])
    return np.stack([block.white.gram(), matrix[later].gram(), matrix[earlier].gram(), (mixed + mixed.T) / 2])


def _iterate(products: Array, columns: Array) -> float:
    """Prais–Winsten to convergence. A row after a gap starts afresh, as the first row does."""
    everything, later, earlier, mixed = products
    rho = 0.0
    for _ in range(1000):
        gram = (1 - rho**2) * (everything - later) + later - 2 * rho * mixed + rho**2 * earlier
        weights = -Cholesky.of(gram, columns).solve(gram[-1])
        weights[-1] = 1
        spread = weights @ earlier @ weights
        previous = rho
        rho = float(np.clip(weights @ mixed @ weights / spread, -_RHO_LIMIT, _RHO_LIMIT)) if spread > 0 else 0.0
        if abs(rho - previous) < 1e-13:
            break
    return rho
