"""GLS with a covariance of the errors that the user gives."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from ..algebra.matrix import Matrix
from ..design.passes import Data
from ..design.row_transform import Feature, RowTransform
from ..errors import NormeqError
from ..options import Options
from ..sources.memory import InMemory
from ..summaries import Array
from ..wording import count


class KnownCovariance(RowTransform):
    name = "error_cov"
    lacks: ClassVar[Mapping[Feature, str]] = {"independent rows": "--error-cov", "prediction intervals": "--error-cov"}
    needs_all_rows = True
    label = "GLS with a known covariance"

    def __init__(self, covariance: Array) -> None:
        try:
            self.root = np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            raise NormeqError("--error-cov is not positive definite, so it is no covariance of errors.") from None

    def apply(self, matrix: Matrix, values: Mapping[str, Array]) -> Matrix:
        dense = solve_triangular(self.root, matrix.to_array().T, lower=True, check_finite=False).T
        return Matrix.of(dense)

    def log_variances(self, rows: int, values: Mapping[str, Array]) -> Array:
        return np.asarray(2 * np.log(self.root.diagonal()))


def known_covariance(options: Options, data: Data) -> RowTransform | None:
    covariance = options.error_cov
    if covariance is None:
        return None
    source = data.source
    if not isinstance(source, InMemory):
        raise NormeqError(
            "--error-cov ties every row to every other, so it cannot work on data that is read in parts.",
            "Load the data into memory, or use --ar1, --cov HAC or --cluster.",
        )
    used = data.positions()
    if len(covariance) == data.rows:
        used = np.argsort(np.argsort(used))
    elif len(covariance) != source.row_count:
        raise NormeqError(
            f"--error-cov is {len(covariance):,} × {len(covariance):,}, but the data has "
            + count(len(source.table), "row")
            + (f", of which {data.rows:,} are used." if data.rows != source.row_count else "."),
            "Give one row and column for each row of the data, in its order.",
        )
    return KnownCovariance(covariance[np.ix_(used, used)])
