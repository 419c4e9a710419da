"""What each variable does through all its terms, where no one coefficient says it."""

import itertools

import numpy as np
import pandas as pd

from ..design.levels import level_text
from ..diagnostics.analysis import Analysis
from ..explaining.averaging import Scenario
from ..explaining.variables import Variable, Variables, levels_of
from ..formula.unwrapping import unscaled
from ..model.estimates import estimates_table
from ..wording import brief, code, count, p_value, percent, rounded
from .coefficients import MOST_TESTED, digits_for, interval_text
from .document import Element, Heading, Row, Table, Text
from .readings import Readings

_MOST_VARIABLES = 10
_MOST_LEVELS = 5
_SHARES = [0.05, 0.25, 0.5, 0.75, 0.95]
_CLEAR = 2  # standard errors


def effects_section(analysis: Analysis) -> list[Element]:
    """For the variables in powers, splines and products."""
    readings = Readings(analysis)
    if not analysis.model.solution.variance >= 0 or not analysis.inference.total or not readings.entangled:
        return []
    wanted = readings.entangled - {node.label for node in analysis.model.formula.absorbed}
    variables = [own for own in analysis.strongest_variables if own.name in wanted]
    if not len(analysis.context.rows):
        return []
    rest = variables[_MOST_VARIABLES:]
    note = "Each is averaged over the rows fitted. p tests all of a variable's terms together."
    note += f" {code('.slopes()')} has {count(len(rest), 'more variable')}." * bool(rest)
    strongest = {own.name for own in variables[:_MOST_VARIABLES]}
    as_typed = [own for own in Variables(analysis.model).listed.values() if own.name in strongest]
    table = _Lines(analysis, readings, as_typed).table()
    if all(row.muted for row in table.rows):
        return []
    return [Text("Average effects", "heading"), table, Text(note, "muted")]


def slopes_section(analysis: Analysis) -> list[Element]:
    """For --show effects."""
    slopes = analysis.effects().slopes(None, None, None)
    rows = [
        Row([code(row.variable), code(row.contrast), *_numbers(row), p_value(row.pvalue)])
        for row in slopes.head(100).itertuples()
    ]
    table = Table([Heading("Variable", "name"), Heading("", "text"), *_headings(analysis)], rows)
    rest = [Text(f"{code('.slopes()')} has all {len(slopes):,}.", "muted")] * (len(slopes) > len(rows))
    return [Text("Average slopes and differences", "heading"), table, *rest]


def _headings(analysis: Analysis, tested: str = "p") -> list[Heading]:
    interval = Heading(f"{percent(analysis.model.level)} interval", "right")
    return [Heading("Estimate"), Heading("Std. error"), interval, Heading(tested, "right")]


def _numbers(row: pd.Series) -> list[str]:
    error = row.std_error
    estimate = brief(row.estimate, digits_for(row.estimate, error))
    return (
        [estimate, brief(error), interval_text(row.lower, row.upper, error, brief)] if error > 0 else [estimate, "", ""]
    )


class _Lines:
    """All the variables share one pass."""

    def __init__(self, analysis: Analysis, readings: Readings, variables: list[Variable]) -> None:
        self.analysis = analysis
        self.readings = readings
        self.effects = analysis.effects(rows=analysis.context.rows)
        self.scenarios: list[Scenario] = []
        self.contrasts: list[dict[int, int]] = []
        self.plans = [
            (self.effects.variables[own.name], len(self.contrasts), self._plan(own.name)) for own in variables
        ]

    def _plan(self, name: str) -> list[object]:
        """The values that its contrasts compare: levels with the first, or quantiles with the one before."""
        variable = self.effects.variables[name]
        values = self.effects.values_of(variable)
        first = len(self.scenarios)
        if (levels := levels_of(variable, values)) is not None:
            points = levels * (len(levels) <= _MOST_LEVELS)
            self.contrasts += [{first + n: 1, first: -1} for n in range(1, len(points))]
        elif self._is_straight(variable):
            self.scenarios.append(self.effects.scenario({}, variable))
            self.contrasts.append({first: 1})
            return []
        else:
            points = values.quantile(_SHARES, interpolation="nearest").tolist()
            if points[1] == points[3]:
                points = [values.min(), values.min(), points[2], values.max(), values.max()]
            self.contrasts += [{first + 3: 1, first + 1: -1}, *({first + n + 1: 1, first + n: -1} for n in range(4))]
        self.scenarios += [self.effects.scenario({variable: value}) for value in points]
        return points

    def _is_straight(self, variable: Variable) -> bool:
        """Whether it enters only as itself, alone or times other variables."""
        spans = self.effects.variables.spans_of(variable)
        own = (node for span in spans for node in span.term if node.inputs & variable.nodes[0].inputs)
        return all(unscaled(node) in variable.nodes for node in own)

    def table(self) -> Table:
        analysis = self.analysis
        found = pd.DataFrame()
        if self.contrasts:
            figures = self.effects.estimates(self.effects.averager.over(analysis.data, self.scenarios), self.contrasts)
            found = estimates_table(found, *figures, analysis.model.level)
        rows = [row for variable, first, points in self.plans for row in self._rows(variable, found[first:], points)]
        figures_headed = _headings(analysis, "p, all terms")
        return Table([Heading("Variable", "name"), *figures_headed, Heading("Reading", "text")], rows)

    def _rows(self, variable: Variable, found: pd.DataFrame, points: list[object]) -> list[Row]:
        analysis = self.analysis
        name = code(variable.name)
        values = self.effects.values_of(variable)
        tested = analysis.inference.variance > 0 and len(analysis.model.kept) <= MOST_TESTED
        joint = (
            p_value(analysis.inference.wald.test_terms(self.effects.variables.spans_of(variable)).pvalue)
            if tested
            else ""
        )
        if (levels := levels_of(variable, values)) is not None:
            if not points:
                return [
                    Row([name, "", "", "", joint, f"{len(levels):,} levels: see {code(f'.means({variable.name!r})')}"])
                ]
            base, *others = map(level_text, points)
            rows: list[Row] = []
            for level, (_, row) in zip(others, found.iterrows(), strict=False):
                reading = f"{self.readings.change(row.estimate)} against {code(base)}"
                rows.append(self._row(code(f"{variable.name}[{level}]"), row, "" if rows else joint, reading))
            return rows
        row = found.iloc[0]
        if not points:
            return [self._row(name, row, joint, self.readings.per_step(variable.nodes[0], values, row.estimate))]
        low, high = (code(_value_text(points[n])) for n in (1, 3))
        reading = f"{low} to {high} goes with {self.readings.change(row.estimate)}{_shape(found.iloc[1:5])}"
        return [self._row(name, row, joint, reading)]

    def _row(self, name: str, found: pd.Series, pvalue: str, reading: str) -> Row:
        if np.isnan(found.estimate):
            return Row([name, "", "", "", pvalue, "the rows do not determine it"], muted=True)
        return Row([name, *_numbers(found), pvalue, reading])


def _value_text(value: object) -> str:
    return rounded(value, 4) if isinstance(value, float) and not value.is_integer() else level_text(value)


def _shape(steps: pd.DataFrame) -> str:
    """Where the curve clearly turns, one change does not tell it all."""
    signs = np.sign(steps["estimate"][steps["estimate"].abs() > _CLEAR * steps["std_error"].fillna(0)]).tolist()
    turns = ["rises" if sign > 0 else "falls" for sign, _ in itertools.groupby(signs)]
    return f"; it {', then '.join(turns)}" * (len(turns) > 1)
