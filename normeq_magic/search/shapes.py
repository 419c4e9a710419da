"""The shapes that a variable can take: their text, and columns that span what that text would make."""

import math
from functools import cached_property

import numpy as np

from ..algebra.cholesky import Cholesky
from ..summaries import Array
from .pool import Kind, Pool, Shape
from .variables import Variable

LEAST_LEVEL = 5  # rows
_LUMPS = (16, 4, 1)  # multiples of it
_MOST_LEVELS = 300
_MOST_CODES = 80
_SPLINES = (2, 4, 8, 16)  # each has the knots of the one before
_ROWS_PER_KNOT = 8
_SKEWED = 1.0
_FENCE = 2.0  # widths of the middle 90% beyond its ends: further out lie typing errors
_MARGIN = 0.2  # of the range: how far a trend is followed beyond it
_LONG_TAIL = 5.0  # SDs: where one row is so far out, a new one may be much further
_BINS = 8
_FEW_GAPS = 20  # rows
_TIP = 0.001  # of the rows

Bounds = tuple[float, float]


def skewness(values: Array) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float(squares @ centred / len(values) / (squares.mean() ** 1.5 or 1))


class Shapes:
    """Of one variable. Only the pool's training rows decide them, and each is made when it is first wanted."""

    def __init__(self, variable: Variable, pool: Pool, rows_per_row: float) -> None:
        self.variable = variable
        self.pool = pool
        self.rows_per_row = rows_per_row  # of the whole table, for each that is searched
        self.gaps = np.isnan(variable.values)
        self.ranked = np.sort(variable.values[: pool.rows][~self.gaps[: pool.rows]])
        self.distinct = self.ranked[np.diff(self.ranked, prepend=-np.inf) > 0]

    def association(self, residuals: Array) -> float:
        """Roughly, the squares that its levels or stretches would explain, beyond chance."""
        weights = self.pool.training[0]
        sizes = np.bincount(self.bins, weights**2)
        sums = np.bincount(self.bins, weights * residuals)[sizes > 0]
        return float((sums**2 / sizes[sizes > 0]).sum() / np.mean(residuals**2) - len(sums))

    @cached_property
    def bins(self) -> Array:
        few = self.variable.is_factor or len(self.distinct) <= _BINS
        edges = self.distinct if few else self.ranked[np.arange(1, _BINS) * len(self.ranked) // _BINS]
        return np.searchsorted(np.append(edges, np.inf), self.variable.values[: self.pool.rows])

    @cached_property
    def simple(self) -> list[Shape]:
        """The last is the variable as it stands."""
        if not len(self.distinct):
            return []
        if self.variable.is_factor:
            return self._levels(_LUMPS)
        text = self.variable.text
        clipped, values = self._clipped(self._bounds)
        alone = text if self._covers(self._bounds) else clipped
        lines = [Shape(text, "line", alone, clipped, self._line(values))]
        if self._shift is not None:
            logged = self._log_text(text if self._covers(self._bounds) else clipped)
            lines.insert(
                0, Shape(text, "line", logged, self._log_text(clipped), self._line(self._on_its_scale(values)))
            )
        if self._bounds != self._loose_bounds:
            clipped, values = self._clipped(self._loose_bounds)
            lines.append(
                Shape(text, "tail", text if self._covers(self._loose_bounds) else clipped, clipped, self._line(values))
            )
        return lines

    @cached_property
    def elaborate(self) -> list[Shape]:
        """Curves, and for whole numbers that may be codes, a level each."""
        variable = self.variable
        if variable.is_factor or variable.is_time or len(self.distinct) < 3:
            return []
        few = 3 < len(self.distinct) <= min(_MOST_CODES, len(self.ranked) / _ROWS_PER_KNOT)
        may_be_codes = few and not variable.is_date and not (self.distinct % 1).any()
        return self._curves() + (self._levels((1,)) if may_be_codes else [])

    @cached_property
    def _gap_column(self) -> tuple[int, ...]:
        rows = np.count_nonzero(self.gaps[: self.pool.rows])
        column = self.pool.add(self.gaps[None]) if rows else ()
        if 1 < rows < _FEW_GAPS:  # a single row fixes no slope
            self.pool.rare_gaps.update(column)
        return column

    def _line(self, values: Array) -> tuple[int, ...]:
        return *self.pool.add(values[None]), *self._gap_column

    @cached_property
    def _shift(self) -> float | None:
        """What to add before taking logs; None where they do not suit it."""
        if self.variable.is_date or len(self.distinct) <= 5 or self.ranked[0] < 0:
            return None
        spared = len(self.ranked) // 100
        if not skewness(self.ranked[: len(self.ranked) - spared]) > _SKEWED:
            return None
        return 0.0 if self.ranked[0] > 0 else float(f"{self.distinct[1]:.0e}")

    def _on_its_scale(self, values: Array) -> Array:
        return values if self._shift is None else np.log(values + self._shift)

    def _log_text(self, text: str) -> str:
        return f"log1p({text})" if self._shift == 1 else f"log({text}{f' + {self._shift:g}' * bool(self._shift)})"

    @cached_property
    def _sound(self) -> Array:
        """Its values in order, but for wild ones."""
        scaled = self._on_its_scale(self.ranked)
        tail = len(scaled) // 20
        low, high = scaled[[tail, -1 - tail]]
        reach = _FENCE * (high - low) or np.inf
        return np.asarray(self.ranked[(low - reach <= scaled) & (scaled <= high + reach)])

    @cached_property
    def _loose_bounds(self) -> Bounds:
        """A little beyond its range, but on a side that has wild values, at the last sound one."""
        if self.variable.is_date or self.variable.is_time or len(self.distinct) < 3:
            return -np.inf, np.inf  # the numbers of a date depend on the fit's first day
        least, greatest = self._sound[[0, -1]]
        margin = _MARGIN * (greatest - least)
        low = _rounded(least - margin, -margin) if least == self.ranked[0] else _rounded(least, -margin / 5)
        high = _rounded(greatest + margin, margin) if greatest == self.ranked[-1] else _rounded(greatest, margin / 5)
        if self._shift == 0:  # its logarithm must exist
            return max(low, _rounded(least / 2, -least / 4)), high
        return max(low, 0) if least >= 0 else low, high

    @cached_property
    def _bounds(self) -> Bounds:
        """Those, but for the tip of a long tail: there a few rows would decide the largest predictions."""
        low, high = self._loose_bounds
        sound = self._sound
        tip = int(_TIP * len(sound))
        if tip and high < np.inf and (within := (sound[-1 - tip] - sound[tip]) * _MARGIN / 5):
            if sound[0] < sound.mean() - _LONG_TAIL * sound.std():
                low = max(low, _rounded(sound[tip], -within))
            if sound[-1] > sound.mean() + _LONG_TAIL * sound.std():
                high = _rounded(sound[-1 - tip], within)
        return low, high

    def _covers(self, bounds: Bounds) -> bool:
        return bool(bounds[0] <= self.ranked[0] and self.ranked[-1] <= bounds[1])

    def _clipped(self, bounds: Bounds) -> tuple[str, Array]:
        """Its text, and its values with the median for gaps."""
        low, high = bounds
        text = self.variable.text if high == np.inf else f"clip({self.variable.text}, {low:.15g}, {high:.15g})"
        return text, np.where(self.gaps, np.median(self.ranked), self.variable.values).clip(low, high)

    def _curves(self) -> list[Shape]:
        """Natural splines in the truncated power basis, where each knot adds one column."""
        line = self.simple[0]
        rows = self.pool.rows
        values = self._on_its_scale(self._clipped(self._bounds)[1])
        present = np.sort(values[:rows][~self.gaps[:rows]])
        x = (values - present[0]) / (present[-1] - present[0])
        present = (present - present[0]) / (present[-1] - present[0])
        sizes = [df for df in _SPLINES if df < len(self.distinct) and df * _ROWS_PER_KNOT <= len(present)]
        knots = {0.0: 1, 1.0: 1}  # each with the first size that has it
        for df in sizes:
            for knot in np.interp(np.arange(1, df) / df * (len(present) - 1), np.arange(len(present)), present):
                knots.setdefault(knot, df)
        at = np.array([0, *list(knots)[2:]])[:, None]
        cubes = (_cubed(x - at) - _cubed(x - 1)) / (1 - at)
        basis = np.vstack([np.ones(len(x)), self.gaps * bool(self._gap_column), x, cubes[1:] - cubes[0]])
        cholesky = Cholesky.of(basis[:, :rows] @ basis[:, :rows].T, np.arange(len(basis)), 1e-12)
        first_sizes = np.array([1, *knots.values()])[cholesky.kept]
        columns = cholesky.orthonormal(basis)
        shapes = [line]
        for df in sizes:
            if added := self.pool.add(columns[first_sizes == df]):
                text = f"ns({line.guarded}, df={df})"
                shapes.append(Shape(line.variable, "curve", text, text, shapes[-1].columns + added, shapes[-1]))
        return shapes[1:]

    def _levels(self, multiples: tuple[int, ...]) -> list[Shape]:
        """From the fewest levels to the most. The lumped ones are the baseline, or failing those the rarest."""
        sizes = np.diff(np.searchsorted(self.ranked, [*self.distinct, np.inf]))
        order = np.argsort(-sizes, kind="stable")
        least = max(LEAST_LEVEL, sizes[order[_MOST_LEVELS:]].max(initial=0) + 1)
        common = sizes[order] >= least
        chosen = order[common]
        own = self.distinct[chosen[: len(order) - 1]]
        indicators = self.variable.values == own[:, None]
        if sizes.min() >= least:  # the commonest level stands in for unseen ones
            indicators[:1] |= ~np.isin(self.variable.values, self.distinct) & ~self.gaps
        if not self._gap_column:
            indicators[:1] |= self.gaps
        columns = self.pool.add(indicators)
        shapes: list[Shape] = []
        for fewest in sorted((least * multiple for multiple in multiples), reverse=True):
            kept = (*columns[: np.count_nonzero(sizes >= fewest)], *self._gap_column)
            if shapes and kept == shapes[-1].columns:  # the lower threshold lumps less of a larger table
                shapes.pop()
            if kept and sizes.max() >= fewest:
                text = f"lump({self.variable.text}, {round(fewest * self.rows_per_row)})"
                kind: Kind = "levels" if self.variable.is_factor else "codes"
                shapes.append(Shape(self.variable.text, kind, text, text, kept, shapes[-1] if shapes else None))
        return shapes


def _cubed(offsets: Array) -> Array:
    positive = np.maximum(offsets, 0)
    return np.asarray(positive * positive * positive)


def _rounded(bound: float, slack: float) -> float:
    """A short number between the bound and the bound plus the slack."""
    step = math.copysign(10.0 ** math.floor(math.log10(abs(slack))), slack)
    return float(f"{math.ceil(bound / step) * step:.15g}") + 0.0
