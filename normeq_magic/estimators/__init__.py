"""The estimators, a file each. The first in the list that the options ask for is used."""

from ..options import Options
from .base import Estimator
from .lasso import Lasso
from .least_squares import LeastSquares
from .minimum_norm import MinimumNorm
from .resistant import Resistant
from .ridge import Ridge

ESTIMATORS = (Resistant, Ridge, Lasso, MinimumNorm, LeastSquares)


def estimator_for(options: Options) -> Estimator:
    return next(estimator for kind in ESTIMATORS if (estimator := kind.asked_for(options)))
