"""The kinds of standard errors, a class each."""

from ..estimators.base import Estimate
from ..options import Options
from .base import Classical, Covariance, NoErrors
from .clustered import Clustered
from .heteroskedastic import Heteroskedastic
from .newey_west import NeweyWest

KINDS: dict[str, type[Covariance]] = {
    "none": NoErrors,
    "classical": Classical,
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), Heteroskedastic),
    "HAC": NeweyWest,
    "cluster": Clustered,
}


def measure_errors(options: Options, estimate: Estimate) -> Covariance:
    name = estimate.estimator.errors or ("cluster" if options.cluster else options.cov)
    return KINDS[name](name, options, estimate)
