"""A fit in forms that leave the notebook."""

from ..diagnostics.analysis import Analysis
from ..report import export
from ..report.coefficients import Coefficients
from .base import Displayed, work
from .views import SourceCode


class Exporting(Displayed):
    _analysis: Analysis

    @work
    def code(self, language: str = "statsmodels") -> SourceCode:
        """Source text, for "statsmodels" or "r", that reproduces the fit from its data, and sets `result`."""
        from ..translation import translate

        return SourceCode(translate(self._analysis.training, language))

    @work
    def to_markdown(self) -> str:
        """The coefficient table."""
        return SourceCode(export.markdown(Coefficients(self._analysis).plain_table()))

    @work
    def to_latex(self) -> str:
        """The coefficient table, for the booktabs package."""
        return SourceCode(export.latex(Coefficients(self._analysis).plain_table()))
