"""Source text that reproduces a fit in statsmodels or R, or predicts from it in SQL.

A `Script` collects the lines, and spells expressions in its language. `prepare` writes the steps from the data to the
rows fitted, and each language's `write_fit` adds the estimator. Whatever they do not know is refused by name.
"""

import numpy as np

from ..errors import NormeqError
from ..model.estimation import Training
from . import python_fit, r_fit
from .preparation import prepare, refuse_the_unknown
from .python_script import PythonScript
from .r_script import RScript
from .recipe import Recipe
from .sql import prediction

_LANGUAGES = {"statsmodels": (PythonScript, python_fit), "r": (RScript, r_fit)}


def translate(training: Training, language: str) -> str:
    """A script reads the fit's data without changing it, sets `result` alone, and shows it."""
    chosen = str(language).casefold()
    if chosen == "sql":
        return prediction(Recipe(training))
    if chosen not in _LANGUAGES:
        raise NormeqError(f"There is no translation to {language!r}.", 'The choices are "statsmodels", "r" and "sql".')
    script_type, library = _LANGUAGES[chosen]
    with np.errstate(all="ignore"):
        recipe = Recipe(training)
        script = script_type(recipe)
        refuse_the_unknown(script)
        estimator = script.look_up(library.ESTIMATORS, recipe.estimator)
        errors = script.look_up(library.ERRORS, recipe.errors)
        transforms = [script.look_up(library.ROW_TRANSFORMS, name) for name in recipe.row_transforms]
        prepare(script)
        shown = library.write_fit(script, estimator, errors, transforms)
    return f"{script.text()}\n{shown}"
