"""The kinds of standard errors, a class each."""

from ..estimators.base import Estimate
from ..options import Options
from .base import Classical, Covariance, NoErrors
from .bell_mccaffrey import BellMcCaffrey
from .clustered import Clustered
from .heteroskedastic import Heteroskedastic
from .newey_west import NeweyWest
from .resistant import ResistantErrors

KINDS: dict[str, type[Covariance]] = {
    "none": NoErrors,
    "classical": Classical,
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), Heteroskedastic),
    "HAC": NeweyWest,
    "cluster": Clustered,
    "CR2": BellMcCaffrey,
    **dict.fromkeys(("MM", "clustered MM"), ResistantErrors),
}


def measure_errors(options: Options, estimate: Estimate) -> Covariance:
    name = estimate.estimator.errors or ("cluster" if options.cluster and options.cov == "classical" else options.cov)
    return KINDS[name](name, options, estimate)
