"""The shape of a variable's effect: the mean prediction when every row is given one value of it."""

from typing import NamedTuple

import numpy as np

from ..design.selection import Rows
from ..formula.evaluation import Values
from ..summaries import Array
from .analysis import Analysis

_AVERAGED_ROWS = 150
_POINTS = 8
_ENDS = (0.025, 0.975)
_MOST_LEVELS = 30  # the commonest


class Dependence(NamedTuple):
    means: Array
    levels: list[str] | None  # None: along a number, in even steps


def dependence(analysis: Analysis, name: str) -> Dependence | None:
    """Each value is lent by a row that has it, so it is read just as the fit read it."""
    context = analysis.context
    column = next((each for each in context.columns if each.name == name and not each.gaps.all()), None)
    if column is None:
        return None
    levels = None
    if column.numbers is None:
        commonest = np.argsort(-column.coded.label_counts(), kind="stable")[: min(_MOST_LEVELS, column.distinct)]
        commonest = commonest[column.coded.label_counts()[commonest] > 0]
        lenders = (column.coded.codes == commonest[:, None]).argmax(axis=1)
        levels = list(map(str, column.coded.labels[commonest]))
    else:
        low, high = np.quantile(column.ranked, _ENDS)
        if low == high:
            low, high = column.ranked[[0, -1]]
        steps = np.linspace(low, high, _POINTS)
        lenders = np.nanargmin(np.abs(column.numbers - steps[:, None]), axis=1)
    table = context.rows.values.table
    used = np.arange(len(table)) if context.rows.kept is None else context.rows.kept
    averaged = used[:: len(used) // _AVERAGED_ROWS + 1]
    lent = used[lenders].repeat(len(averaged))
    own = {key: table[key][lent] for key in table.columns if (key[0] if isinstance(key, tuple) else key) == name}
    model = analysis.model
    rows = Rows(Values(table.take(np.tile(averaged, len(lenders))).adding(own), model.survey.state))
    coefficients = np.append(model.solution.coefficients[:-1], 0)
    predicted = model.layout.matrix(rows, np.zeros(model.layout.width), response=False).times(coefficients)
    return Dependence(predicted.reshape(len(lenders), -1).mean(axis=1), levels)
