"""The estimators, a file each. Without instruments, the first in the list that the options ask for is used."""

from ..design.layout import Layout
from ..options import Options
from .base import Estimator
from .lasso import Lasso
from .least_squares import LeastSquares
from .minimum_norm import MinimumNorm
from .resistant import Resistant
from .ridge import Ridge
from .two_stage import TwoStage

ESTIMATORS = (Resistant, Ridge, Lasso, MinimumNorm, LeastSquares)


def estimator_for(options: Options, layout: Layout) -> Estimator:
    if layout.formula.instrumented:
        return TwoStage(layout)
    return next(estimator for kind in ESTIMATORS if (estimator := kind.asked_for(options)))
