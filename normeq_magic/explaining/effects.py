"""Slopes, means and their pairs: which scenarios each needs, and how they combine."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..algebra.folds import sampled
from ..algebra.matrix import Matrix
from ..design.blocks import Block
from ..design.levels import Seen
from ..design.passes import Data
from ..design.selection import Rows
from ..errors import NormeqError
from ..formula.evaluation import Values
from ..formula.nodes import column
from ..model.estimates import estimates_table, unclaimed
from ..model.estimation import Training
from ..model.inference import Inference
from ..summaries import Array
from ..wording import code
from .averaging import Averager, Averages, Scenario
from .variables import Variable, Variables, contrast_text, grid, levels_of

QUARTILES = np.array([0.25, 0.5, 0.75])
_ALONG = 11  # points at which a number's means are given
_MOST_SCENARIOS = 5000
_MOST_CELLS = 20_000_000  # scenarios or pairs × groups × columns
_SAMPLE_ROWS = 20_000  # from which a variable's usual values are taken
_UNDETERMINED = 1e-6  # of the terms of a relation between the columns

Settings = dict[Variable, Any]


class Effects:
    """Where `by` is a variable of the model, every row is given each of its values, as for `at`."""

    def __init__(self, training: Training, inference: Inference, averager: Averager, rows: Rows | None = None) -> None:
        """`rows` are some of those fitted, if any are at hand."""
        self.training = training
        self.model = training.model
        self.inference = inference
        self.averager = averager
        self.variables = Variables(self.model)
        self._rows = rows
        self._head = Rows(Values(training.data.source.head(), self.model.survey.state))

    @cached_property
    def _samples(self) -> dict[str, pd.Series]:
        variables = [self.variables[name] for name in self.variables.names]
        stride = max(self.model.rows // _SAMPLE_ROWS, 1)

        def sample(block: Block) -> dict[str, list[pd.Series]]:
            places = np.union1d([0], sampled(0, block.size, stride)) + block.first
            rows = block.rows.narrowed(np.searchsorted(block.ranks, places, "right") - 1)
            return {own.name: [own.values_in(rows)] for own in variables if own.levels is None}

        found = self.training.data.gather(sample)
        return {name: pd.concat(pieces) if pieces[1:] else pieces[0] for name, pieces in found.items()}

    def values_of(self, variable: Variable) -> pd.Series:
        if variable.levels is not None:
            return pd.Series(variable.levels)
        return variable.values_in(self._rows) if self._rows else self._samples[variable.name]

    def scenario(self, settings: Settings, nudged: Variable | None = None) -> Scenario:
        assumed = {
            node: cell for own, value in settings.items() for node, cell in own.settings(value, self._head).items()
        }
        if nudged is None:
            return Scenario(assumed)
        spread = self.values_of(nudged).std()
        spread = spread / pd.Timedelta(days=1) if isinstance(spread, pd.Timedelta) else spread
        return Scenario(assumed, nudged, float(spread) if spread > 0 else 1.0)

    def slopes(self, name: str | None, by: str | None, at: Mapping[str, Any] | None) -> pd.DataFrame:
        variables = list(self.variables.listed.values()) if name is None else [self.variables[name]]
        fixed = self._fixed(by, at)
        keys = []
        scenarios: list[Scenario] = []
        contrasts: list[dict[int, int]] = []
        for variable in variables:
            levels = levels_of(variable, values := self.values_of(variable))
            for settings in _combinations({own: v for own, v in fixed.items() if not (levels and own is variable)}):
                first = len(scenarios)
                if levels is None:
                    scenarios.append(self.scenario(settings, variable))
                    found = {"slope" + " per day" * (values.dtype.kind in "Mm"): {first: 1}}
                else:
                    own = fixed.get(variable, levels)
                    scenarios += [self.scenario(settings | {variable: level}) for level in _bounded(own)]
                    found = {
                        contrast_text(level, own[0]): {first + n: 1, first: -1} for n, level in enumerate(own) if n
                    }
                keys += [_named(settings) | {"variable": variable.name, "contrast": text} for text in found]
                contrasts += found.values()
        return self._table(keys, scenarios, contrasts, by, ["variable", "contrast"])

    def means(self, name: str, by: str | None, at: Mapping[str, Any] | None, balanced: bool) -> pd.DataFrame:
        keys, scenarios, weights = self._means(self.variables[name], by, at, balanced)
        table = self._table(keys, scenarios, weights, by, [])
        model = self.model
        some_rows = by is not None and by not in self.variables
        if model.formula.absorbed and (some_rows or model.survey.selection.weights or model.covariance.name == "CR2"):
            table.iloc[:, -4:] = np.nan  # the error of this average of the effects is not known
        return table

    def pairs(self, name: str, by: str | None, at: Mapping[str, Any] | None, balanced: bool) -> pd.DataFrame:
        variable = self.variables[name]
        keys, scenarios, weights = self._means(variable, by, at, balanced)
        family = len({key[_key(variable)] for key in keys})
        _bounded(range(len(keys) * (family - 1) // 2))
        paired_keys = []
        contrasts = []
        for start in range(0, len(keys), family):
            for first, second in itertools.combinations(range(start, start + family), 2):
                text = contrast_text(keys[first][_key(variable)], keys[second][_key(variable)])
                paired_keys.append({n: v for n, v in keys[first].items() if n != _key(variable)} | {"contrast": text})
                contrasts.append(weights[first] | {number: -share for number, share in weights[second].items()})
        return self._table(paired_keys, scenarios, contrasts, by, ["contrast"], family)

    def _means(
        self, variable: Variable, by: str | None, at: Mapping[str, Any] | None, balanced: bool
    ) -> tuple[list[dict[str, Any]], list[Scenario], list[dict[int, float]]]:
        """The variable varies fastest."""
        fixed = self._fixed(by, at)
        fixed[variable] = fixed.pop(variable, []) or grid(variable, self.values_of(variable), None, _ALONG)
        others = (own for own in self.variables.listed.values() if balanced and own not in fixed)
        evened = _combinations({own: list(own.levels) for own in others if own.levels is not None})
        settings = _combinations(fixed)
        _bounded(range(len(settings) * len(evened)))
        scenarios = [self.scenario(own | more) for own in settings for more in evened]
        starts = range(0, len(scenarios), len(evened))
        weights = [dict.fromkeys(range(start, start + len(evened)), 1 / len(evened)) for start in starts]
        return list(map(_named, settings)), scenarios, weights

    def _fixed(self, by: str | None, at: Mapping[str, Any] | None) -> dict[Variable, list[Any]]:
        if not isinstance(at, Mapping | None) or not isinstance(by, str | None):
            raise NormeqError("by takes one column's name, and at a dict.", 'Write by="sex", at={"age": [30, 60]}.')
        fixed = {}
        if by is not None and by in self.variables:
            fixed[self.variables[by]] = grid(self.variables[by], self.values_of(self.variables[by]), QUARTILES)
        for name, values in (at or {}).items():
            fixed[self.variables[name]] = list(dict.fromkeys(values)) if pd.api.types.is_list_like(values) else [values]
            if not fixed[self.variables[name]] or pd.isna(pd.Series(fixed[self.variables[name]])).any():
                raise NormeqError(f"at needs a value for {code(name)}.")
        return fixed

    def _grouped(self, by: str | None) -> tuple[Averager, Data]:
        """By a column that the terms do not use, each value has its own rows."""
        if by is None or by in self.variables:
            return self.averager, self.training.data
        data = self.training.with_column(by)
        node = column(by, "raw")
        seen = data.gather(lambda block: (Seen.of(block.rows.column(node), _MOST_SCENARIOS), len(block)))
        if seen[0].counts.sum() < seen[1] and len(seen[0].labels) <= _MOST_SCENARIOS:
            raise NormeqError(f"{code(by)} has gaps in the rows fitted.", "Fill them, or drop those rows with --where.")
        _bounded(seen[0].labels)
        return replace(self.averager, groups=seen[0].ordered(node)), data

    def _table(
        self,
        keys: list[dict[str, Any]],
        scenarios: Sequence[Scenario],
        contrasts: Sequence[Mapping[int, float]],
        by: str | None,
        leading: list[str],
        family: int = 2,
    ) -> pd.DataFrame:
        averager, data = self._grouped(by)
        groups = averager.groups
        if max(len(_bounded(scenarios)), len(keys)) * len(groups or [0]) * self.model.layout.width > _MOST_CELLS:
            raise NormeqError("These averages are too many for a model so wide.", "Ask for fewer values with at.")
        table = pd.DataFrame(keys, columns=list(dict.fromkeys([*leading, *(name for key in keys for name in key)])))
        if groups:
            table = pd.DataFrame({unclaimed(groups.node.label, table.columns): groups.labels}).merge(table, "cross")
        estimates, errors, df = self.estimates(averager.over(data, scenarios), contrasts) if keys else np.zeros((3, 0))
        return estimates_table(table, estimates, errors, df, self.model.level, family)

    @cached_property
    def _open_directions(self) -> Array:
        """A gap's column that was dropped has no effect, as in `predict`: a few gaps must not blank an average."""
        solution = self.model.solution
        gaps = [column for span in self.model.layout.spans for column in span.gap_columns]
        return np.asarray(solution.zeros[~np.isin([*solution.aliased, *solution.empty], gaps)])

    def estimates(self, averages: Averages, contrasts: Sequence[Mapping[int, float]]) -> tuple[Array, Array, Any]:
        """Group by group, with their errors and degrees of freedom. NaN for what the rows leave undetermined."""
        estimates, gradients = (
            np.stack([sum(share * own[number] for number, share in each.items()) for each in contrasts], axis=1)
            for own in averages
        )
        gradients = gradients.reshape(-1, self.model.layout.width)
        zeros = self._open_directions
        sizes = np.abs(gradients) @ np.abs(zeros.T) + np.abs(zeros) @ (_UNDETERMINED * self.model.moments.deviations)
        unknown = (np.abs(gradients @ zeros.T) > _UNDETERMINED * sizes).any(axis=1)
        unknown |= ~np.isfinite(gradients).all(axis=1)
        gradients[unknown] = 0
        errors = np.sqrt(self.inference.mean_variances(Matrix.of(gradients.T)))
        blank = np.where(unknown, np.nan, 0)
        return estimates.reshape(-1) + blank, errors + blank, self.model.covariance.df_of(lambda w: w @ gradients.T)


def _combinations(values: Mapping[Variable, Sequence[Any]]) -> list[Settings]:
    _bounded(range(math.prod(map(len, values.values()))))
    return [dict(zip(values, own, strict=True)) for own in itertools.product(*values.values())]


def _named(settings: Settings) -> dict[str, Any]:
    return {_key(variable): value for variable, value in settings.items()}


def _key(variable: Variable) -> str:
    return unclaimed(variable.name, ["variable", "contrast"])


def _bounded(items: Any) -> Any:
    if len(items[: _MOST_SCENARIOS + 1]) > _MOST_SCENARIOS:
        hint = "Name one variable, or ask for fewer values with at."
        raise NormeqError(f"This takes more than the limit of {_MOST_SCENARIOS:,} averages.", hint)
    return items
