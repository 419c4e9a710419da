"""Residuals whose spread changes enough to mislead standard errors or prediction intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri

from ...formula.nodes import Node
from ...summaries import Array
from ...wording import code, contrasted, number, percent, trimmed
from ..finding import Aspect, Finding, Passed, Remedy
from ..review import FALSE_ALARMS, Results, Review
from ..sample import largest
from .logarithm import logged_response

_ERROR_RATIO = 1.25
_MISS_RATIO = 2.2  # times as many rows outside their prediction interval as there should be
_LEAST_GROUP = 8
_MOST_VARIABLES = 12


@dataclass(frozen=True, eq=False)
class _Grouping:
    """The rows in groups along one variable, or along the fitted values."""

    node: Node | None
    edges: Array | None  # None: the groups are levels
    members: Array
    sizes: Array
    spreads: Array
    pvalue: float

    @classmethod
    def of(cls, node: Node | None, values: Array, z: Array, categorical: bool) -> "_Grouping":
        edges, members = None, values
        if not categorical:
            groups, ranked = (
                int(np.clip(len(z) // 15, 2, 5 if len(z) < 1000 else 10)),
                np.sort(values[:: 1 + len(z) // 2000]),
            )
            edges = np.unique(ranked[np.arange(1, groups) * len(ranked) // groups])
            members = np.zeros(len(z), np.int8)
            for edge in edges if edges[0] > ranked[0] else np.append(edges[1:], np.nextafter(edges[0], np.inf)):
                members += values >= edge
            members = members.astype(np.intp)
        # Levene's test, on square roots so that heavy tails do not pass for unequal variance.
        roots, sizes = np.sqrt(np.abs(z)), np.bincount(members)
        occupied, mean = np.count_nonzero(sizes), roots.mean()
        between = np.sum(np.bincount(members, roots - mean) ** 2 / np.maximum(sizes, 1))
        within = roots @ roots - len(z) * mean**2 - between
        valid = 1 < occupied < len(z) and within > 1e-12 * len(z)
        pvalue = (
            fdtrc(occupied - 1, len(z) - occupied, between / (occupied - 1) / within * (len(z) - occupied))
            if valid
            else 1.0
        )
        return cls(node, edges, members, sizes, np.sqrt(np.bincount(members, z * z) / np.maximum(sizes, 1)), pvalue)

    @property
    def usable(self) -> Array:
        return np.flatnonzero(self.sizes >= min(max(_LEAST_GROUP, self.sizes.sum() / 50), np.sort(self.sizes)[-2:][0]))

    @property
    def widest(self) -> int:
        return int(self.usable[self.spreads[self.usable].argmax()])

    @property
    def ratio(self) -> float:
        return float(self.spreads[self.widest] / self.spreads[self.usable].min())

    def place(self, review: Review) -> str:
        """The widest group, in words."""
        model, sample = review.model, review.residuals.sample
        if self.node is not None and self.edges is None:
            return f"{code(self.node.label)} is {code(model.survey.levels[self.node].texts[self.widest])}"
        values = (sample.fitted if self.node is None else sample.variables[self.node])[review.residuals.free]
        own = values[self.members == self.widest]
        subject = f"the fitted {code(model.formula.response.label)}" if self.node is None else code(self.node.label)
        low, high = (
            trimmed(value, 3 + int(np.clip(np.log10(abs(values.mean()) / values.std() + 1), 0, 9)))
            for value in (own.min(), own.max())
        )
        if low == high:
            return f"{subject} is {low}"
        span = (
            f"{low} or more"
            if own.max() == values.max()
            else f"{high} or less"
            if own.min() == values.min()
            else f"{low} to {high}"
        )
        return f"{subject} is {span}"


def _groupings(review: Review) -> list[_Grouping]:
    residuals, levels = review.residuals, review.model.survey.levels
    z, free, variables = residuals.standardised(), residuals.free, list(residuals.sample.variables.items())
    if len(variables) > _MOST_VARIABLES:
        sizes = np.abs(z) - np.abs(z).mean()
        hints = np.array([np.inf if node in levels else _hint(values[free], sizes) for node, values in variables])
        variables = [variables[i] for i in sorted(largest(hints, _MOST_VARIABLES))]
    pairs: list[tuple[Node | None, Array]] = [(None, residuals.sample.fitted), *variables]
    return [_Grouping.of(node, values[free], z, node in levels) for node, values in pairs if np.ptp(values[free]) > 0]


def _hint(values: Array, sizes: Array) -> float:
    """How far the residuals' size follows a variable, or its distance from its mean."""
    centred = values - values.mean()
    return float(max(abs(centred @ sizes), abs(np.abs(centred) @ sizes) * 1.6) / (np.linalg.norm(centred) or 1))


def check(review: Review) -> Results:
    model, level = review.model, review.options.level
    if (
        not review.can_judge_residuals
        or not len(review.inference.slopes)
        or review.residuals.free.sum() < 2 * _LEAST_GROUP
    ):
        return
    groupings = _groupings(review)
    significant = [g for g in groupings if g.pvalue < FALSE_ALARMS / (len(review.residuals.sample.variables) + 1)]
    passed = Passed("Any change in the residuals' spread is too small to mislead the intervals.")
    if not significant:
        yield passed
        return
    worst = max(significant, key=lambda g: g.spreads[g.widest] * (1.1 if g.node is None else 1))
    inside = np.mean(np.abs(review.residuals.standardised()[worst.members == worst.widest]) <= ndtri((1 + level) / 2))
    expected = 2 * ndtr(-ndtri((1 + level) / 2) / worst.spreads[worst.widest])
    misses = min(1 - inside, 1.25 * expected) > min(_MISS_RATIO * (1 - level), 1.15 - level) and not review.binary
    misses &= not (model.penalised or model.options.generalised)
    ratio, errors, remedies = _robust_errors(review)
    if not misses and not errors:
        yield passed
        return
    coverage = f"There, {percent(level)} prediction intervals cover only {percent(inside)} of rows. " if misses else ""
    handled = "The robust errors allow for it; prediction intervals do not." if review.inference.robust else errors
    affects: tuple[Aspect, ...] = (*(["intervals"] if errors else []), *(["predictions"] if misses else []))  # type: ignore[arg-type]
    yield Finding(
        "unequal-variance",
        "note" if review.inference.robust else "warning",
        "The residuals' spread is unequal",
        f"It is widest where {worst.place(review)}"
        + (f", at {number(worst.ratio, 2)} times the narrowest. " if worst.ratio < 100 else ". ")
        + f"{coverage}{handled}".strip(),
        _in_order(remedies, logged_response(review, mends=lambda other: _evened(worst, other)), bool(errors)),
        affects,
        max(ratio, (1 - inside) / (1 - level) / 2.5 if misses else 0),
    )


def _in_order(robust: tuple[Remedy, ...], logged: tuple[Remedy, ...], errors_differ: bool) -> tuple[Remedy, ...]:
    return (*robust, *logged) if errors_differ or not logged else logged


def _evened(before: _Grouping, other: Review) -> str | None:
    after = max((g.ratio for g in _groupings(other) if g.node == before.node), default=np.inf)
    return f"that ratio falls to {number(after, 2)}" if after < before.ratio**0.6 else None


def _robust_errors(review: Review) -> tuple[float, str, tuple[Remedy, ...]]:
    """The worst ratio of HC3 to classical errors, a sentence if it matters, and the cell that switches."""
    model, inference, middle = review.model, review.inference, review.analysis.scan.sums.hc3_middle
    if middle is None:
        return 0.0, "", ()
    robust = inference.errors_from(inference.sandwich(middle))
    # A rare level's robust error rests on a handful of residuals, and is mostly noise.
    rows = np.diagonal(review.analysis.scan.sums.unweighted_gram if model.options.weights else model.data.gram)
    sparse = np.array([c > 0 and model.layout.span_of[c].sparse for c in model.reported.tolist()])
    trusted = (model.reported > 0) & (inference.errors > 0) & (robust > 0) & ~(sparse & (rows[model.reported] < 20))
    ratios = np.where(trusted, robust / inference.errors, 1)
    position = int(np.maximum(ratios, 1 / ratios / 1.07).argmax())
    ratio, name = max(ratios[position], 1 / ratios[position] / 1.07), code(model.names[position])
    switched = model.request.changed(model.formula, cov="HC3").cell(model.formula)
    if ratio <= _ERROR_RATIO:
        return (
            ratio,
            "",
            (Remedy(f"Robust errors change little: at most {percent(np.abs(ratios - 1).max())}.", switched),),
        )
    sentence = f"The robust error of {name} is {number(robust[position])}, against the classical {number(inference.errors[position])}."
    widths = (inference.critical(model.options.level) * errors[position] for errors in (inference.errors, robust))
    return ratio, sentence, (Remedy(f"Robust errors take its margin {contrasted(*widths)}.", switched),)
