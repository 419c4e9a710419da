"""What a fit means. Each method gives its keys, and `estimate`, `std_error`, `pvalue`, `lower` and `upper`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..diagnostics.analysis import Analysis
from ..errors import NormeqError
from ..explaining.inverse import invert
from ..formula.evaluation import Values
from ..model.expressions import estimate
from ..sources.raw_rows import RawRows
from ..summaries import Array, Extent
from ..wording import code, names
from .base import Displayed, work

At = Mapping[str, Any] | None


class Explaining(Displayed):
    _analysis: Analysis

    @work
    def slopes(
        self, variable: str | None = None, by: str | None = None, at: At = None, *, original: bool = False
    ) -> pd.DataFrame:
        """The average slope through every term; for a factor, the average difference from its baseline."""
        return self._analysis.effects(original).slopes(variable, by, at)

    @work
    def means(
        self, variable: str, by: str | None = None, at: At = None, balanced: bool = False, *, original: bool = False
    ) -> pd.DataFrame:
        """The average prediction at each level, or along a number. `balanced` weights other factors' levels equally."""
        return self._analysis.effects(original).means(variable, by, at, balanced)

    @work
    def pairs(
        self, variable: str, by: str | None = None, at: At = None, balanced: bool = False, *, original: bool = False
    ) -> pd.DataFrame:
        """The differences of those means, with Tukey's p-values and intervals."""
        return self._analysis.effects(original).pairs(variable, by, at, balanced)

    @work
    def estimate(self, expression: str) -> pd.DataFrame:
        """Any expression in the coefficients, as in `estimate("a + 12.5 * a:b")`, by the delta method."""
        return estimate(expression, self._analysis.inference)

    @work
    def inverse(self, response: Any, *, original: bool = False) -> pd.DataFrame:
        """The value of the one predictor that gives a response, with the interval from the prediction band."""
        analysis = self._analysis
        model = analysis.model
        inputs = {node.value: node for component in model.formula.components for node in component.columns}
        [node] = inputs.values() if len(inputs) == 1 else [None]
        if node is None or model.survey.kinds[node] != "number" or model.survey.levels or model.formula.absorbed:
            raise NormeqError(
                f"inverse() needs a model of one numeric predictor, and this has {names(inputs) or 'none'}."
            )
        try:
            given = np.array(response, float).reshape(-1)
        except TypeError, ValueError:
            given = np.zeros(0)
        if not len(given):
            raise NormeqError("inverse() takes a number, or a list of them.")
        targets = _on_the_left_scale(given, analysis) if original else given
        extent = analysis.data.gather(lambda block: Extent(*np.quantile(block.rows.number(node), [0, 1])))

        critical = stdtrit(analysis.inference.df, (1 + model.level) / 2)
        own_column = model.formula.response.inputs if original or model.formula.response.kind == "column" else ()

        def inverted(value: float, target: float) -> pd.DataFrame:
            def band(values: Array) -> Array:
                rows = {name: np.full(len(values), value) for name in own_column}  # for weights such as 1 / y
                rows[node.value] = values
                found = analysis.predictor.intervals(rows, "prediction", model.level, analysis.reach)
                return np.asarray(found[["predicted", "lower", "upper"]]).T

            table = invert(band, target, extent.least, extent.greatest, critical)
            table.insert(0, "response", value)
            return table

        return pd.concat(map(inverted, given.tolist(), targets.tolist(), strict=True), ignore_index=True)


def _on_the_left_scale(values: Array, analysis: Analysis) -> Array:
    response = analysis.model.formula.response
    if len(response.inputs) != 1 or response.lags:
        raise NormeqError(f"{code(response.text)} is not a function of one column, so it has no original units.")
    table = RawRows.of(dict.fromkeys(response.inputs, values), pd.RangeIndex(len(values)))
    return np.asarray(Values(table, analysis.model.survey.state).number(response))
