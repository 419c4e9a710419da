"""The result of one fit. Names follow statsmodels; values follow R where the two differ."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from ..diagnostics.analysis import Analysis
from ..diagnostics.checks import CHECKS
from ..diagnostics.conditioning import vifs
from ..diagnostics.finding import Finding
from ..diagnostics.verdict import Verdict, judge
from ..errors import NormeqError
from ..model.hypotheses import parse_restrictions
from ..model.rows import per_row
from ..model.teaching import EPOCHS
from ..model.wald import FTest
from ..report import plots
from ..report.details import folded_sections
from ..report.document import Document
from ..report.summary import main_sections
from ..summaries import Array
from .base import work
from .explaining import Explaining
from .exporting import Exporting
from .extras import Additions
from .predicting import Predicting
from .views import CrossValidation, Descent, Steps


class Fit(Predicting, Explaining, Exporting):
    """A fitted linear model. It displays as the report; everything beyond the estimates is computed on first use."""

    def __init__(self, analysis: Analysis, additions: Additions) -> None:
        self._analysis = analysis
        self._additions = additions
        model = self._model = analysis.model
        inference = self._inference = analysis.inference
        self._width = model.layout.breadth
        self.predictions = additions.predictions and additions.predictions.table
        self._terms = pd.Index(model.names)
        self.formula: str = model.formula.text
        self.nobs: int = model.rows
        self.df_resid: float = model.solution.df_resid
        self.sigma: float = float(np.sqrt(model.solution.variance))
        self.rsquared: float = inference.rsquared
        self.rsquared_adj: float = inference.rsquared_adj
        self.rsquared_within: float = inference.rsquared_within
        self.aic: float = inference.information(2)
        self.bic: float = inference.information(np.log(model.rows))
        self.ridge: Any = model.parameters.get("ridge", model.request.options.ridge)
        self.lasso: Any = model.parameters.get("lasso", model.request.options.lasso)
        self.rho: float | None = model.parameters.get("rho")

    def __getstate__(self) -> dict[str, Any]:
        """The findings draw on the table's other columns, which a pickle leaves behind, so they are found first."""
        _ = self._verdict
        return {name: value for name, value in vars(self).items() if name not in ("_residuals", "_influence")}

    def _forget_rows(self) -> None:
        self._analysis.forget_rows()

    def _by_term(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, self._terms.view(), name=name, copy=True)

    @property
    def params(self) -> pd.Series:
        return self._by_term(self._model.coefficients, "estimate")

    @property
    @work
    def bse(self) -> pd.Series:
        return self._by_term(self._inference.errors, "std_error")

    @property
    @work
    def tvalues(self) -> pd.Series:
        return self._by_term(self._inference.tvalues, "t")

    @property
    @work
    def pvalues(self) -> pd.Series:
        return self._by_term(self._inference.pvalues, "pvalue")

    @work
    def conf_int(self, alpha: float | None = None, *, level: float | None = None) -> pd.DataFrame:
        """At the fit's own level, or at `level`, or at 1 − `alpha` as in statsmodels."""
        if alpha is not None and not (level is None and isinstance(alpha, Real) and 0 < alpha < 1):
            raise NormeqError("conf_int() takes either alpha or level, between 0 and 1.", "Write conf_int(0.05).")
        bounds = self._inference.intervals(self._level(level if alpha is None else 1 - alpha))
        return pd.DataFrame(bounds, self._terms.view(), ["lower", "upper"])

    @work
    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self._inference.covariance, self._terms.view(), self._terms.view(), copy=True)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each coefficient."""
        return pd.concat([self.params, self.bse, self.tvalues, self.pvalues, self.conf_int()], axis=1)

    @property
    @work
    def fvalue(self) -> float:
        return self._inference.overall.fvalue

    @property
    @work
    def f_pvalue(self) -> float:
        return self._inference.overall.pvalue

    @property
    @work
    def press(self) -> float:
        return self._analysis.press

    @property
    def resid(self) -> Any:
        return self._residuals["resid"].copy()

    @cached_property
    @work
    def _influence(self) -> Any:
        table = per_row(
            self._analysis.data, self._analysis.statistics.influence, ["leverage", "studentized", "cooks_d"]
        )
        return table if self._model.supports("least squares") else table.assign(studentized=np.nan, cooks_d=np.nan)

    @property
    def influence(self) -> Any:
        """For each row used: `leverage`, externally `studentized` residual and `cooks_d`."""
        return self._influence.copy()

    @property
    @work
    def vif(self) -> pd.Series:
        """Centred, by term; generalised for a term of several columns."""
        labels = [span.label for span in self._model.layout.spans]
        return pd.Series([vif for vif, _ in vifs(self._model)], labels, float, "vif")

    @property
    @work
    def fixed_effects(self) -> dict[str, pd.Series]:
        """For each absorbed factor. The first holds the constant, and each other starts at 0."""
        return self._model.fixed_effects()

    @property
    @work
    def first_stage(self) -> pd.DataFrame | None:
        """The instruments' strength for each instrumented column; None without instruments."""
        instruments = self._analysis.instruments
        return instruments and instruments.first_stage.copy()

    @property
    @work
    def tests(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self._analysis.tests, "index", columns=["statistic", "pvalue"])

    @property
    @work
    def cv(self) -> CrossValidation | None:
        """None with `cv=0`, or with too few rows for two folds."""
        validation = self._analysis.validation
        return None if validation is None else CrossValidation(self._analysis.data, validation)

    @cached_property
    @work
    def _verdict(self) -> Verdict:
        return judge(self._analysis, CHECKS)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Worst first."""
        return self._verdict.findings

    @property
    def doubts(self) -> frozenset[str]:
        """Which of "coefficients", "intervals" and "predictions" the verdict does not vouch for."""
        return self._verdict.doubts

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns that were dropped, constant ones included."""
        return self._model.aliased_names

    @property
    def excluded(self) -> pd.DataFrame:
        """How many rows were left out, each counted under the first reason that it met."""
        counted = [(*reason, rows) for reason, rows in self._analysis.data.left_out.items() if reason.kind != "lacks"]
        return pd.DataFrame(counted, columns=["reason", "subject", "rows"]).astype({"rows": int})

    @work
    def anova(self) -> pd.DataFrame:
        """Type II: each term after all others, apart from the interactions that contain it."""
        inference = self._inference
        variance = np.nan if inference.sandwiched else inference.variance  # a robust F is no ratio of sums of squares
        rows: list[tuple[str, float, float, float, float]] = [
            (term, test.fvalue * test.df_num * variance, test.df_num, test.fvalue, test.pvalue)
            for term, test in inference.wald.type_two().items()
        ]
        rows.append(("Residual", self._model.solution.rss, self.df_resid, np.nan, np.nan))
        table = pd.DataFrame(rows, columns=["term", "sum_sq", "df", "F", "pvalue"])
        return table.set_index("term").rename_axis(None)

    @work
    def test(self, restrictions: str) -> FTest:
        """A Wald test with the fit's own covariance, as in `test("area = 0, age = 2 * lot")`."""
        return self._inference.wald.test(*parse_restrictions(restrictions, self._model))

    @work
    def steps(self) -> Steps:
        """The derivation with this data's numbers."""
        return Steps(self._analysis)

    @work
    def descent(self, rate: float | None = None, epochs: int = EPOCHS) -> Descent:
        """Gradient descent beside the exact solution. The default rate is one that converges."""
        return Descent(self._model, rate, epochs)

    @work
    def plot(self, *names: str | Sequence[str]) -> Figure:
        """The report's plots, or those named, as for --plots."""
        chosen = plots.read_names(word for name in names for word in ([name] if isinstance(name, str) else name))
        chosen = chosen or plots.usual(self._analysis) or ["residuals"]
        plots.check_drawable(self._analysis, chosen)
        return plots.figure(self._analysis, chosen)

    def summary(self) -> Fit:
        """The fit is its own summary; this serves the habit from statsmodels."""
        return self

    @cached_property
    def _sections(self) -> tuple[Document, Document]:
        return main_sections(self._analysis, self._verdict), folded_sections(self._analysis, self._verdict.passed)

    @property
    def _document(self) -> Document:
        main, folded = self._sections
        names = plots.usual(self._analysis) if self._additions.plots is None else self._additions.plots
        pictures = [plots.picture(self._analysis, names)] if names else []
        return [*main, *pictures, *folded, *self._additions.sections()]
