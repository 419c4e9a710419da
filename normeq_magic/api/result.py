"""The result of one fit. Names follow statsmodels; values follow R where the two differ."""

from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from numbers import Real
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from ..diagnostics.analysis import Analysis
from ..diagnostics.checks import run_checks
from ..diagnostics.conditioning import vifs
from ..diagnostics.finding import Finding
from ..diagnostics.residual_tests import run_tests
from ..errors import NormeqError, data_called
from ..model.hypotheses import parse_restrictions
from ..model.inference import FTest
from ..model.rows import per_row
from ..options import OPTIONS, read_values
from ..report import export, plots
from ..report.coefficients import Coefficients
from ..report.details import folded_sections
from ..report.document import Block, Document
from ..report.summary import main_sections
from ..summaries import Array
from .base import Displayed, working
from .views import CrossValidation, Descent, SourceCode, Steps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def _work(method: Callable[Concatenate["Fit", Arguments], Value]) -> Callable[Concatenate["Fit", Arguments], Value]:
    @wraps(method)
    def run(self: "Fit", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        with working(self._width):
            return method(self, *args, **keywords)

    return run


class Fit(Displayed):
    """A fitted linear model. It displays as the report; everything beyond the estimates is computed on first use."""

    predictions: pd.DataFrame | None = None
    """What --predict gave."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._model, self._inference = analysis, analysis.model, analysis.inference
        model, inference, self._width = self._model, self._inference, self._model.layout.width
        self._plots: Sequence[str] | None = None
        self._extras: list[Block] = []
        self._terms = pd.Index(model.names)
        self.formula: str = model.formula.text
        self.nobs: int = model.rows
        self.df_resid: float = inference.df_resid
        self.sigma: float = float(np.sqrt(inference.variance))
        self.rsquared: float = inference.rsquared
        self.rsquared_adj: float = inference.rsquared_adj
        self.aic: float = inference.information(2)
        self.bic: float = inference.information(np.log(model.rows))
        self.ridge: float | None = model.ridge
        self.rho: float | None = model.rho
        if inference.robust:  # its pass belongs to the fit, before any file can change
            _ = inference.working_covariance

    def _by_term(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, self._terms.view(), name=name, copy=True)

    def _level(self, level: float | None) -> float:
        return float(read_values({"level": level}, OPTIONS).get("level", self._model.options.level))

    @property
    def params(self) -> pd.Series:
        return self._by_term(self._model.coefficients, "estimate")

    @property
    @_work
    def bse(self) -> pd.Series:
        return self._by_term(self._inference.errors, "std_error")

    @property
    @_work
    def tvalues(self) -> pd.Series:
        return self._by_term(self._inference.tvalues, "t")

    @property
    @_work
    def pvalues(self) -> pd.Series:
        return self._by_term(self._inference.pvalues, "pvalue")

    @_work
    def conf_int(self, alpha: float | None = None, *, level: float | None = None) -> pd.DataFrame:
        """At the fit's own level, or at `level`, or at 1 − `alpha` as in statsmodels."""
        if alpha is not None and not (level is None and isinstance(alpha, Real) and 0 < alpha < 1):
            raise NormeqError("conf_int() takes either alpha or level, between 0 and 1.", "Write conf_int(0.05).")
        bounds = self._inference.intervals(self._level(level if alpha is None else 1 - alpha))
        return pd.DataFrame(bounds, self._terms.view(), ["lower", "upper"])

    @_work
    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self._inference.covariance, self._terms.view(), self._terms.view())

    @property
    def table(self) -> pd.DataFrame:
        """A row for each coefficient."""
        return pd.concat([self.params, self.bse, self.tvalues, self.pvalues, self.conf_int()], axis=1)

    @property
    @_work
    def fvalue(self) -> float:
        return self._inference.overall.fvalue

    @property
    @_work
    def f_pvalue(self) -> float:
        return self._inference.overall.pvalue

    @property
    @_work
    def press(self) -> float:
        return self._analysis.press

    @cached_property
    @_work
    def _residuals(self) -> Any:
        return per_row(self._model, self._analysis.gauge.residuals, ["fitted", "resid"])

    @property
    def fittedvalues(self) -> Any:
        return self._residuals["fitted"].copy()

    @property
    def resid(self) -> Any:
        return self._residuals["resid"].copy()

    @cached_property
    @_work
    def _influence(self) -> Any:
        table = per_row(self._model, self._analysis.gauge.influence, ["leverage", "studentized", "cooks_d"])
        return table.assign(studentized=np.nan, cooks_d=np.nan) if self._model.penalised else table

    @property
    def influence(self) -> Any:
        """For each row used: `leverage`, externally `studentized` residual and `cooks_d`."""
        return self._influence.copy()

    @property
    @_work
    def vif(self) -> pd.Series:
        """Centred, by term; generalised for a term of several columns."""
        labels = [span.label for span in self._model.layout.spans]
        return pd.Series([vif for vif, _ in vifs(self._inference)], labels, float, "vif")

    @property
    @_work
    def tests(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(run_tests(self._analysis), "index", columns=["statistic", "pvalue"])

    @property
    @_work
    def cv(self) -> CrossValidation | None:
        """None with `cv=0`, or with too few rows for two folds."""
        validation = self._analysis.validation
        return None if validation is None else CrossValidation(self._model, validation)

    @cached_property
    @_work
    def _checked(self) -> tuple[tuple[Finding, ...], list[str]]:
        return run_checks(self._analysis)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Worst first."""
        return self._checked[0]

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns that were dropped, constant ones included."""
        solution, names = self._model.solution, self._model.layout.names
        return () if self._model.options.pinv else tuple(names[c] for c in sorted([*solution.aliased, *solution.empty]))

    @property
    def excluded(self) -> pd.DataFrame:
        """How many rows were left out, each counted under the first reason that it met."""
        counted = [
            (*reason, rows) for reason, rows in self._model.data.totals.left_out.items() if reason.kind != "lacks"
        ]
        return pd.DataFrame(counted, columns=["reason", "subject", "rows"]).astype({"rows": int})

    @_work
    def predict(self, new: Any = None) -> Any:
        """On the scale of the left-hand side; NaN where an input is missing. Without rows, the fitted values."""
        with data_called("new"):
            return self.fittedvalues if new is None else self._analysis.predictor.predict(new)

    @_work
    def predict_interval(self, new: Any, kind: str = "prediction", level: float | None = None) -> Any:
        """`predicted`, `lower`, `upper` and `extrapolated`, for a new row or (`kind="confidence"`) for the mean."""
        with data_called("new"):
            return self._analysis.predictor.intervals(new, kind, self._level(level))

    @_work
    def anova(self) -> pd.DataFrame:
        """Type II: each term after all others, apart from the interactions that contain it."""
        inference = self._inference
        variance = np.nan if inference.robust else inference.variance  # a robust F is no ratio of sums of squares
        rows: list[tuple[str, float, float, float, float]] = [
            (term, test.fvalue * test.df_num * variance, test.df_num, test.fvalue, test.pvalue)
            for term, test in inference.type_two().items()
        ]
        rows.append(("Residual", self._model.solution.rss, self.df_resid, np.nan, np.nan))
        table = pd.DataFrame(rows, columns=["term", "sum_sq", "df", "F", "pvalue"])
        return table.set_index("term").rename_axis(None)

    @_work
    def test(self, restrictions: str) -> FTest:
        """A Wald test with the fit's own covariance, as in `test("area = 0, age = 2 * lot")`."""
        return self._inference.test(*parse_restrictions(restrictions, self._model))

    @_work
    def steps(self) -> Steps:
        """The derivation with this data's numbers."""
        return Steps(self._model)

    @_work
    def descent(self, rate: float | None = None, epochs: int = 10_000) -> Descent:
        """Gradient descent beside the exact solution. The rate defaults to 1 / the largest eigenvalue."""
        return Descent(self._model, rate, epochs)

    @_work
    def code(self, language: str = "statsmodels") -> SourceCode:
        """Source text, for "statsmodels" or "r", that reproduces the fit from `df`."""
        from ..translation import translate

        return SourceCode(translate(self._model, language))

    @_work
    def plot(self, *names: str | Sequence[str]) -> "Figure":
        """The report's plots, or any of: fit, residuals, qq, scale-location, leverage, partial, ridge."""
        chosen = plots.read_names(word for name in names for word in ([name] if isinstance(name, str) else name))
        chosen = chosen or plots.usual(self._analysis) or ["residuals"]
        plots.check_drawable(self._analysis, chosen)
        return plots.figure(self._analysis, chosen)

    @_work
    def to_markdown(self) -> str:
        """The coefficient table."""
        return SourceCode(export.markdown(Coefficients(self._analysis).plain_table()))

    @_work
    def to_latex(self) -> str:
        """The coefficient table, for the booktabs package."""
        return SourceCode(export.latex(Coefficients(self._analysis).plain_table()))

    def summary(self) -> "Fit":
        """The fit is its own summary; this serves the habit from statsmodels."""
        return self

    @cached_property
    def _sections(self) -> tuple[Document, Document]:
        findings, passed = self._checked
        return main_sections(self._analysis, findings), folded_sections(self._analysis, passed)

    @property
    def _document(self) -> Document:
        main, folded = self._sections
        names = plots.usual(self._analysis) if self._plots is None else self._plots
        return [*main, *([plots.picture(self._analysis, names)] if names else []), *folded, *self._extras]
