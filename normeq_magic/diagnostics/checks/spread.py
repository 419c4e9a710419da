"""How the residuals' spread differs between groups of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ...formula.nodes import Node
from ...formula.unwrapping import uncategorised
from ...summaries import Array
from ...wording import code, rounded
from ..residuals import Residuals
from ..review import FALSE_ALARMS, Review
from ..sample import Sample, largest

LEAST_GROUP = 8
_MOST_VARIABLES = 8
_STEEPEST_POWER = 6


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows in groups by level, or in order along a variable or the fitted values."""

    node: Node | None  # None: the fitted values
    edges: Array | None  # where each group but the first begins; None for levels
    values: Array
    z: Array  # the standardised residuals

    @classmethod
    def of(cls, review: Review, residuals: Residuals, node: Node | None) -> Grouping:
        values = _values(residuals.sample, node)[residuals.free]
        edges = None if node in review.model.survey.levels else _edges(values)
        return cls(node, edges, values, residuals.standardised)

    def groups_of(self, sample: Sample) -> Array:
        return self._groups(_values(sample, self.node))

    def _groups(self, values: Array) -> Array:
        if self.edges is None:
            return values
        return np.asarray((values >= self.edges[:, None]).sum(axis=0, dtype=np.int8), np.intp)

    @cached_property
    def members(self) -> Array:
        return self._groups(self.values)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.members)

    def means(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.members, values) / np.maximum(self.sizes, 1))

    @cached_property
    def spreads(self) -> Array:
        return np.sqrt(self.means(self.z * self.z))

    @cached_property
    def usable(self) -> Array:
        """The groups large enough to speak of: a fiftieth of the rows, or else as large as the second."""
        least = min(len(self.z) / 50, np.sort(self.sizes)[-2:][0])
        return np.flatnonzero(self.sizes >= max(least, LEAST_GROUP))

    @property
    def widest(self) -> int:
        return int(self.usable[self.spreads[self.usable].argmax()])

    @property
    def ratio(self) -> float:
        return float(self.spreads[self.widest] / self.spreads[self.usable].min())

    def pvalue(self, sizes: Array) -> float:
        """Levene's test on each residual's size; for ordered groups, also for a trend from first to last."""
        counts = self.sizes
        centred = sizes - sizes.mean()
        means = self.means(centred)
        total = centred @ centred
        groups = np.count_nonzero(counts)
        between = counts @ means**2
        spare = len(sizes) - groups
        if groups < 2 or spare < 1 or total <= 1e-12 * len(sizes):
            return 1.0
        within = max(total - between, 1e-12 * total) / spare
        anywhere = fdtrc(groups - 1, spare, between / (groups - 1) / within)
        if self.edges is None or groups == 2:
            return float(anywhere)
        steps = np.arange(len(counts)) - counts @ np.arange(len(counts)) / len(sizes)
        trend = fdtrc(1, spare, (counts @ (steps * means)) ** 2 / (counts @ steps**2) / within)
        return float(2 * min(anywhere, trend))

    def about_medians(self) -> Array:
        """Skewed errors and a misfitted mean shift a group without widening it."""
        span = np.ptp(self.z) + 1
        ranked = np.sort(self.z + span * self.members)  # group by group
        middles = np.cumsum(self.sizes) - (self.sizes + 1) / 2
        medians = np.interp(middles, np.arange(len(ranked)), ranked) - span * np.arange(len(middles))
        return np.asarray(self.z - medians[self.members])

    def place(self, review: Review) -> str:
        """The widest group, in words."""
        model = review.model
        node = self.node or review.model.formula.response
        subject = code(node.label) if self.node else f"the fitted {code(node.label)}"
        if self.edges is None:
            return f"{subject} is {code(model.survey.levels[node].texts[self.widest])}"
        own = self.values[self.members == self.widest]
        dated = model.survey.is_date(node)
        low, high = (self._written(review, value, dated) for value in (own.min(), own.max()))
        if low == high:
            return f"{subject} is {low}"
        if own.max() == self.values.max():
            return f"{subject} is {low} or {'later' if dated else 'more'}"
        if own.min() == self.values.min():
            return f"{subject} is {high} or {'earlier' if dated else 'less'}"
        return f"{subject} is between {low} and {high}"

    def _written(self, review: Review, value: float, dated: bool) -> str:
        """Finely enough to place it among the other values."""
        spread = self.values.std()
        if dated:
            moment = pd.Timestamp(review.model.survey.state.origin) + pd.Timedelta(seconds=round(value * 86400))
            return f"{moment:%Y-%m-%d}" if spread > 3 else f"{moment:%Y-%m-%d %H:%M}"
        if float(value).is_integer() and abs(value) < 10_000:
            return str(int(value))  # a year has no comma
        return rounded(value, 3 + int(np.clip(np.log10(abs(value) / spread + 1), 0, 9)))


def unequal_groupings(review: Review, residuals: Residuals) -> list[Grouping]:
    """Those whose spreads differ beyond chance, the one with the widest group first."""
    if len(residuals.free) < 2 * LEAST_GROUP:
        return []
    # Square roots keep heavy tails from passing for unequal variance.
    sizes = np.sqrt(np.abs(residuals.standardised))
    limit = FALSE_ALARMS / (len(residuals.sample.variables) + 1)
    if review.raised("autocorrelation", "trending", "grouped-rows"):  # the rows are worth fewer than they number
        limit **= 2
    groupings = (Grouping.of(review, residuals, node) for node in [None, *_likely(review, residuals, sizes)])
    found = [
        grouping
        for grouping in groupings
        if grouping.pvalue(sizes) < limit
        and len(grouping.usable) > 1
        and grouping.pvalue(np.sqrt(np.abs(grouping.about_medians()))) < 5 * limit
    ]
    # The fitted values win a near tie where they speak for several predictors.
    favour = 1.1 if len(residuals.sample.variables) > 1 else 0.9
    return sorted(found, key=lambda grouping: -grouping.spreads[grouping.widest] * (1 if grouping.node else favour))


def _likely(review: Review, residuals: Residuals, sizes: Array) -> list[Node]:
    """The factors, and the numbers that the residuals' size follows best, straight or towards both ends."""
    variables = residuals.sample.variables
    levels = review.model.survey.levels
    numbers = [node for node in variables if node not in levels]
    if len(numbers) > _MOST_VARIABLES:
        excess = np.zeros(len(residuals.sample))
        excess[residuals.free] = sizes - sizes.mean()
        centred = np.array([variables[node] for node in numbers])
        centred -= centred.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        # A normal variable's distance from its mean has 0.6 of its SD.
        hints = np.maximum(np.abs(centred @ excess), np.abs(np.abs(centred) @ excess) / 0.6)
        numbers = [numbers[i] for i in sorted(largest(hints / np.maximum(lengths, 1e-300), _MOST_VARIABLES))]
    return [*numbers, *(node for node in variables if node in levels)]


def _values(sample: Sample, node: Node | None) -> Array:
    return sample.fitted if node is None else sample.variables[node]


def _edges(values: Array) -> Array:
    """For groups of about equal size. A value that fills a group by itself gets one to itself."""
    groups = min(max(len(values) // 15, 2), 5 if len(values) < 1000 else 10)
    ranked = np.sort(values)
    cuts = ranked[np.arange(groups + 1) * (len(ranked) - 1) // groups]
    tolerance = 1e-9 * (ranked[-1] - ranked[0])  # fitted values that are equal but for rounding
    filling = cuts[1:][cuts[1:] - cuts[:-1] <= tolerance]
    return np.asarray(np.unique(np.concatenate([cuts[1:-1] - tolerance, filling + tolerance])))


def evening_weights(review: Review, grouping: Grouping, node: Node) -> str:
    """An expression for 1/variance: a step for one level, or else a power or an exponential of the variable."""
    variances = np.maximum(grouping.spreads**2, 1e-12)
    values = grouping.values
    if grouping.edges is None:
        excess = variances[grouping.widest] / np.mean(grouping.z[grouping.members != grouping.widest] ** 2) - 1
        label = review.model.survey.levels[node].labels.tolist()[grouping.widest]
        return f"1 / (1 + {_short(excess)} * ({uncategorised(node).text} == {label!r}))"

    def line(shape: Array) -> tuple[float, str]:
        """How well the groups' log weights follow it, and their slope."""
        x, y = grouping.means(shape)[grouping.usable], -np.log(variances[grouping.usable])
        x -= x.mean()
        return abs(x @ y) / np.linalg.norm(x), _short(x @ y / (x @ x))

    fit, rate = line(values)
    if values.min() > 0 and (logged := line(np.log(values)))[0] > fit and abs(float(logged[1])) < _STEEPEST_POWER:
        return f"({node.text})^{logged[1]}" if node.kind == "operator" else f"{node.text}^{logged[1]}"
    # Far from zero, as years are, the exponential would overflow without an origin.
    origin = float(f"{values.mean():.4g}") if abs(values.mean()) > 3 * values.std() else 0
    shifted = f"({node.text} {'-' if origin > 0 else '+'} {abs(origin):.15g})" if origin else node.text
    return f"exp({rate} * {shifted})"


def _short(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"
