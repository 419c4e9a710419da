"""A fit in forms that leave the notebook."""

import os
from pathlib import Path

from ..diagnostics.analysis import Analysis
from ..errors import NormeqError
from ..report import export
from ..report.coefficients import Coefficients
from ..report.document import Table, Text
from ..report.journal import facts_of, notes_on
from ..storage import file
from ..storage.restoring import Restored
from ..storage.saving import plain_fit
from .base import Displayed, work
from .views import SourceCode
lazy from ..translation import translate

Target = str | os.PathLike[str]
STATISTICS = ("df_resid", "sigma", "rsquared", "rsquared_adj", "rsquared_within", "aic", "bic")
"""Those that a saved file holds."""


def delivered(text: str, path: Target | None) -> str | None:
    """Written to the path, or else returned."""
    if path is None:
        return SourceCode(text)
    Path(path).expanduser().write_text(text, encoding="utf-8")
    return None


class Exporting(Displayed):
    _analysis: Analysis
    _caveat = ""  # a sentence that must go wherever the errors go

    @work
    def code(self, language: str = "statsmodels") -> SourceCode:
        """For "statsmodels" or "r", source text that reproduces the fit. For "sql", an expression that predicts."""
        return SourceCode(translate(self._analysis.training, language))

    @work
    def save(self, path: Target) -> None:
        """As JSON with no rows, which `load` opens in this version and every later one."""
        about = {name: file.plain(getattr(self, name)) for name in STATISTICS}
        about |= {"formula": self._analysis.model.formula.text, "facts": list(self._facts.items())}
        saved = {"about": about, **plain_fit(self._analysis)}
        try:
            Restored(saved)  # a file that would not open must not replace one that does
        except (ValueError, LookupError) as error:
            raise NormeqError(f"This model cannot be saved. {error}") from error
        file.write(path, saved)

    @property
    @work
    def _facts(self) -> dict[str, str]:
        return facts_of(self._analysis) | {"Caveat": self._caveat}

    @work
    def _exported(self) -> tuple[Table, list[Text]]:
        notes = notes_on({"": self._analysis.model}) + [Text(self._caveat)] * bool(self._caveat)
        return Coefficients(self._analysis).plain_table(), notes

    def to_markdown(self, path: Target | None = None) -> str | None:
        """The coefficient table, with the kind of errors and any dropped terms."""
        return delivered(export.markdown(*self._exported()), path)

    def to_latex(self, path: Target | None = None) -> str | None:
        """The same, for the booktabs package."""
        return delivered(export.latex(*self._exported()), path)
