"""The result of --by."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from ..diagnostics.analysis import Analysis
from ..diagnostics.spread_of_groups import differences
from ..errors import NormeqError
from ..model.by_group import GroupFits
from ..model.estimates import estimates_table, unclaimed
from ..report import plots
from ..report.document import Document
from ..report.groups import forests, groups_document
from ..summaries import Array
from .base import Displayed, work, working
from .extras import Extras
from .result import Fit


class Groups(Displayed):
    """One fit for each group. `fits[group]` is made on demand, and has the whole report."""

    def __init__(self, fits: GroupFits, plots: list[str] | None) -> None:
        self._fits = fits
        self._plots = plots
        self._width = fits.layout.width
        self._index = fits.levels.labels.rename(fits.by.label)
        self.formula: str = fits.formula.text
        self.fits: Mapping[Any, Fit] = _Fits(fits)

    def _by_group(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self._index.copy(), self._fits.names, copy=True)

    @property
    def params(self) -> pd.DataFrame:
        """A row for each group; NaN for one that is too small, and for a column that it drops."""
        return self._by_group(self._fits.estimates)

    @property
    def bse(self) -> pd.DataFrame:
        return self._by_group(self._fits.errors)

    @property
    def pvalues(self) -> pd.DataFrame:
        return self._by_group(self._table["pvalue"].to_numpy().reshape(self._fits.errors.shape))

    @property
    def nobs(self) -> pd.Series:
        return pd.Series(self._fits.rows, self._index.copy(), name="nobs", copy=True)

    @property
    def rsquared(self) -> pd.Series:
        return pd.Series(self._fits.rsquared, self._index.copy(), name="rsquared", copy=True)

    @cached_property
    @work
    def _table(self) -> pd.DataFrame:
        fits = self._fits
        keys = pd.DataFrame({0: self._index.repeat(len(fits.names)), 1: np.tile(fits.names, len(self._index))})
        estimates, errors, df = (own.reshape(-1) for own in (fits.estimates, fits.errors, fits.df))
        keys = keys.set_axis([unclaimed(fits.by.label, ["term"]), "term"], axis=1)
        return estimates_table(keys, estimates, errors, df, fits.request.options.level)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group and coefficient."""
        return self._table.copy()

    @property
    @work
    def differences(self) -> pd.DataFrame:
        """For each coefficient, a test of whether it is the same in all groups."""
        return differences(self._fits)

    @work
    def plot(self) -> Figure:
        if not (painters := forests(self._fits, self._table)):
            raise NormeqError("The groups have no coefficient in common to draw.")
        return plots.sheet(painters)

    @cached_property
    def _document(self) -> Document:
        painters = [] if self._plots == [] else forests(self._fits, self._table)
        return groups_document(self._fits, self.differences, painters)


class _Fits(Mapping[Any, Fit]):
    def __init__(self, fits: GroupFits) -> None:
        self._fits = fits
        self._made: dict[int, Fit] = {}

    def __len__(self) -> int:
        return len(self._fits.levels)

    def __iter__(self) -> Iterator[Any]:
        yield from self._fits.levels.labels

    def __contains__(self, label: object) -> bool:
        return self._number(label) >= 0

    def _number(self, label: Any) -> int:
        label = label.start_time if isinstance(label, pd.Period) else label
        return int(self._fits.levels.of_labels(pd.Index([label]))[0])

    def __getitem__(self, label: Any) -> Fit:
        if (group := self._number(label)) < 0:
            raise KeyError(label)
        if group not in self._made:
            with working():
                analysis = Analysis(self._fits.training(group))
                self._made[group] = Fit(analysis, Extras().additions(analysis))
        return self._made[group]

    def __repr__(self) -> str:
        return f"<{len(self):,} fits by {self._fits.by.label}, each made on demand>"
