"""The result of --search."""

from functools import cached_property

from ..diagnostics.verdict import Verdict, judge
from ..report import plots
from ..report.details import folded_sections
from ..report.document import Document
from ..report.search import search_sections
from ..search.checks import CHECKS
from ..search.searched import SearchedAnalysis
from .base import work
from .result import Fit
from .views import CrossValidation


class SearchedFit(Fit):
    """An ordinary fit of the formula that was found, but for `cv`, its doubts and its report."""

    _analysis: SearchedAnalysis
    _caveat = "The terms were chosen by a search of the same rows, which the errors do not allow for."

    @property
    @work
    def cv(self) -> CrossValidation | None:
        """Of the whole search, repeated without each fold of the rows that were searched."""
        validation = self._analysis.validation
        return None if validation is None else CrossValidation(self._analysis.record.searched, validation)

    @cached_property
    @work
    def _verdict(self) -> Verdict:
        return judge(self._analysis, CHECKS)

    @cached_property
    def _sections(self) -> tuple[Document, Document]:
        analysis = self._analysis
        if self._additions.plots is None:
            drawable = [name for name in ("partial", "residuals") if not plots.obstacle(analysis, name)]
            self._additions = self._additions._replace(plots=drawable)
        return search_sections(analysis, self._verdict), folded_sections(analysis, self._verdict.passed)
