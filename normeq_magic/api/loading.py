"""`load`, and the model that it gives."""

from typing import Any

from ..report.coefficients import digits_for
from ..report.document import Document, Heading, Row, Table, Text, facts
from ..storage import file
from ..storage.restoring import Restored
from ..wording import code, count, number, p_value, percent
from .base import Displayed, working
from .exporting import STATISTICS, Target
from .extras import Extras
from .result import Fit

_AS_A_FIT = (
    "params", "bse", "tvalues", "pvalues", "conf_int", "cov_params", "table", "aliased", "fixed_effects", "nobs",
    "predict", "predict_interval", "score", "test", "estimate",
)  # fmt: skip
_MOST_SHOWN = 60


class LoadedFit(Displayed):
    """A saved model. Of a fit's names, it has those that need none of the rows fitted."""

    def __init__(self, saved: file.Record) -> None:
        analysis = Restored(saved)
        self._saved = saved
        self._fit = Fit(analysis, Extras().additions(analysis))
        self._model = analysis.model
        self._width = analysis.model.layout.width
        self._facts = {str(fact): str(text) for fact, text in saved["about"]["facts"]}
        self.formula = str(saved["about"]["formula"])
        vars(self).update({name: float(saved["about"][name]) for name in STATISTICS})

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedFit, (self._saved,)

    def __getattr__(self, name: str) -> Any:
        if name not in _AS_A_FIT:
            raise AttributeError(f"A loaded model has no {name}. It has {', '.join(_AS_A_FIT)}.")
        return getattr(self._fit, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_AS_A_FIT]

    @property
    def _document(self) -> Document:
        table = self._fit.table
        rows = []
        for name, estimate, error, _, pvalue, *ends in table.head(_MOST_SHOWN).itertuples():
            digits = digits_for(estimate, error)
            tested = [number(error), *(number(end, digits) for end in ends), p_value(pvalue)]
            rows.append(Row([code(name), number(estimate, digits), *(cell * (error >= 0) for cell in tested)]))
        level = percent(self._model.level)
        numbers = map(Heading, ("Estimate", "Std. error", f"Lower {level}", f"Upper {level}"))
        more = len(table) - len(rows)
        return [
            Text(code(self.formula), "title"),
            facts(*((fact, text) for fact, text in self._facts.items() if text)),
            Text("Coefficients", "heading"),
            Table([Heading("Term", "name"), *numbers, Heading("p", "right")], rows),
            *[Text(f"{code('.table')} has {count(more, 'more coefficient')}.", "muted")] * (more > 0),
        ]


def load(path: Target) -> LoadedFit:
    """The model that `save` wrote, in this version or any earlier one. No code from the file is run."""
    with working():
        return file.read(path, LoadedFit)
