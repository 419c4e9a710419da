"""Source text that reproduces a fit in statsmodels or R.

A `Script` collects the lines, and spells expressions in its language. `prepare` writes the steps from `df` to the
rows fitted, alike for both languages, and each language's `write_fit` adds the estimator.
"""

import numpy as np

from ..errors import NormeqError
from ..model.estimation import Model
from . import python_fit, r_fit
from .facts import Facts
from .preparation import prepare
from .python_script import PythonScript
from .r_script import RScript


def translate(model: Model, language: str) -> str:
    """Code that reads a data frame `df`, without changing it, and leaves the fit in `result`."""
    chosen = str(language).casefold()
    if chosen not in ("statsmodels", "r"):
        raise NormeqError(f"There is no translation to {language!r}.", 'The choices are "statsmodels" and "r".')
    if not len(model.kept):
        raise NormeqError("Every column of this fit is zero, so there are no estimates to reproduce.")
    script_type, write_fit = (RScript, r_fit.write_fit) if chosen == "r" else (PythonScript, python_fit.write_fit)
    with np.errstate(all="ignore"):
        script = script_type(Facts(model))
        prepare(script)
        write_fit(script)
    return script.text()
