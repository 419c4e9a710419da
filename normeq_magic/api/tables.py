"""`table`: any fits side by side, each with its own rows and errors."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from ..errors import NormeqError, did_you_mean
from ..report import export
from ..report.document import Document, Table, Text
from ..report.journal import Estimates, journal_table
from ..wording import code, names
from .base import Displayed
from .comparison import Comparison
from .exporting import Target, delivered
from .groups import Groups
from .loading import LoadedFit
from .result import Fit

_MOST_DIGITS = 15


class JournalTable(Displayed):
    _width = 0

    def __init__(self, table: Table, notes: list[Text]) -> None:
        self._table = table
        self._notes = notes

    @property
    def _document(self) -> Document:
        return [self._table, *self._notes]

    def to_markdown(self, path: Target | None = None) -> str | None:
        return delivered(export.markdown(self._table, self._notes), path)

    def to_latex(self, path: Target | None = None) -> str | None:
        """For the booktabs package."""
        return delivered(export.latex(self._table, self._notes, numbers="c"), path)


def table(
    models: Mapping[str, Fit | LoadedFit] | Sequence[Fit | LoadedFit] | Comparison | Groups | Fit | LoadedFit,
    keep: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    stars: bool = False,
) -> JournalTable:
    """Estimates with their errors beneath, for a list of fits or a dict of them by title.

    `keep` names the coefficients or whole terms to show, in order. `labels` renames coefficients and responses.
    `digits` fixes the decimal places.
    """
    fits = _by_title(models)
    if digits is not None and not (isinstance(digits, Integral) and 0 <= digits <= _MOST_DIGITS):
        raise NormeqError(f"digits is a number of decimal places, from 0 to {_MOST_DIGITS}.")
    if not isinstance(labels, Mapping | None):
        raise NormeqError("labels is a dict of new names.", 'Write labels={"educ": "Years of school"}.')
    estimates = {title: Estimates(fit.table, fit._facts) for title, fit in fits.items()}
    shown = _kept(list(fits.values()), [keep] if isinstance(keep, str) else keep)
    return JournalTable(*journal_table(estimates, shown, labels or {}, digits, bool(stars)))


def _by_title(models: Any) -> dict[str, Fit | LoadedFit]:
    models = models.fits if isinstance(models, Comparison | Groups) else models
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, Sequence) else [models]
        models = {f"({number})": fit for number, fit in enumerate(listed, 1)}
    if not models or not all(isinstance(fit, Fit | LoadedFit) for fit in models.values()):
        raise NormeqError("table() takes a list or a dict of fits.", 'Write table({"Pooled": m1, "Within": m2}).')
    return {str(title): fit for title, fit in models.items()}


def _kept(fits: list[Fit | LoadedFit], keep: Sequence[str] | None) -> list[str]:
    models = [fit._model for fit in fits]
    everything = dict.fromkeys(name for model in models for name in model.names)
    if keep is None:
        return list(everything)
    meanings = {name: [name] for name in everything}
    for layout in (model.layout for model in models):
        for span in layout.spans:
            meanings.setdefault(span.label, []).extend(layout.names[column] for column in span.columns)
    for name in (name for name in keep if name not in meanings):
        hint = did_you_mean(str(name), meanings, f"They have {names(meanings, 12)}.")
        raise NormeqError(f"No model has a term or coefficient {code(name)}.", hint)
    return list(dict.fromkeys(own for name in keep for own in meanings[name] if own in everything))
