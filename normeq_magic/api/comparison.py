"""The result of fitting several models."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from ..diagnostics.ranking import held_out_errors, nesting
from ..report import export
from ..report.document import Document, Table, Text
from ..report.journal import notes_on
from ..report.side_by_side import cautions, comparison_document, side_by_side
from .base import Displayed, working
from .exporting import Target, delivered
from .extras import compared_sections
from .result import Fit

_STATISTICS = ("formula", "nobs", "df_resid", "rsquared", "rsquared_adj", "aic", "bic")


class Comparison(Displayed):
    """Models on the same rows and folds. `fits` has each by label."""

    def __init__(self, fits: Mapping[str, Fit]) -> None:
        self._fits = fits
        self._analyses = {label: fit._analysis for label, fit in fits.items()}
        self._width = max(fit._width for fit in fits.values())

    @property
    def fits(self) -> dict[str, Fit]:
        return dict(self._fits)

    def _forget_rows(self) -> None:
        for analysis in self._analyses.values():
            analysis.forget_rows()

    def __getitem__(self, label: str) -> Fit:
        return self._fits[label]

    @cached_property
    def _measured(self) -> tuple[pd.DataFrame, str | None]:
        with working(self._width, "comparing"):
            errors, units = held_out_errors(self._analyses)
            rows = {}
            for label, analysis in self._analyses.items():
                fit = self._fits[label]
                nested = nesting(analysis, self._analyses)
                rows[label] = {
                    **{name: getattr(fit, name) for name in _STATISTICS},
                    "cv_rmse": errors[label],
                    "nested": nested and nested.within,
                    "fvalue": nested.test.fvalue if nested else np.nan,
                    "f_pvalue": nested.test.pvalue if nested else np.nan,
                }
        return pd.DataFrame.from_dict(rows, "index"), units

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model. `cv_rmse` is in original units, and `fvalue` tests against the `nested` model."""
        return self._measured[0].copy()

    @property
    def params(self) -> pd.DataFrame:
        """A column of estimates for each model."""
        return pd.concat({label: fit.params for label, fit in self.fits.items()}, axis=1)

    def _exported(self) -> tuple[Table, list[Text]]:
        with working(self._width):
            models = {label: analysis.model for label, analysis in self._analyses.items()}
            notes = notes_on(models) + cautions(self._analyses, *self._measured)
            return side_by_side(self._analyses, *self._measured), notes

    def to_markdown(self, path: Target | None = None) -> str | None:
        return delivered(export.markdown(*self._exported()), path)

    def to_latex(self, path: Target | None = None) -> str | None:
        """For the booktabs package."""
        return delivered(export.latex(*self._exported()), path)

    @property
    def _document(self) -> Document:
        findings = {label: fit.findings for label, fit in self.fits.items()}
        main = comparison_document(self._analyses, findings, *self._measured)
        additions = {label: fit._additions for label, fit in self._fits.items()}
        return [*main, *compared_sections(self._analyses, additions)]
