"""Source text that reproduces a fit in statsmodels or R, or predicts from it in SQL.

A `Script` collects the lines, and spells expressions in its language. Each language's `write_fit` has `prepare` write
the steps from the data to the rows fitted, and adds the estimator. Whatever they do not know is refused by name.
"""

import numpy as np

from ..errors import NormeqError
from ..model.estimation import Training
from . import python_fit, r_fit
from .preparation import refuse_the_unknown
from .python_script import PythonScript
from .r_script import RScript
from .recipe import Recipe
from .sql import prediction

_LANGUAGES = {"statsmodels": (PythonScript, python_fit.write_fit), "r": (RScript, r_fit.write_fit)}


def translate(training: Training, language: str) -> str:
    """A script reads the fit's data without changing it, sets `result` alone, and shows it."""
    if str(language).casefold() == "sql":
        return prediction(Recipe(training))
    if str(language).casefold() not in _LANGUAGES:
        raise NormeqError(f"There is no translation to {language!r}.", 'The choices are "statsmodels", "r" and "sql".')
    script_type, write_fit = _LANGUAGES[language.casefold()]
    with np.errstate(all="ignore"):
        script = script_type(Recipe(training))
        refuse_the_unknown(script)
        shown = write_fit(script)
    return f"{script.text()}\n{shown}"
