"""`center`, `scale`, `poly`, `bs` and `ns`: transforms that learn from the fitted rows and reuse it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from ..algebra.distributions import Quadrature, Quantiles
from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..summaries import Array
from ..wording import code, count
from .nodes import Node
from .operators import arithmetic, rounded


def _whole(value: Any, least: int, most: int) -> int:
    if not isinstance(value, Real) or not least <= float(value) <= most or float(value) % 1:
        raise TypeError
    return int(float(value))


def _plain() -> dict[str, Any]:
    """with one value, as in center(x) or scale(x)."""
    return {}


def _poly(degree: Any = 1, *, raw: Any = False) -> dict[str, Any]:
    """poly(x, 3) or poly(x, 3, raw=True), with a degree from 1 to 30."""
    return {"degree": _whole(degree, 1, 30), "raw": bool(raw)}


def _bs(df: Any = None, knots: Any = None, degree: Any = 3) -> dict[str, Any]:
    """bs(x, df=5) or bs(x, knots=[10, 20]), with df from the degree (3, or 1 to 9) up to 500."""
    degree = _whole(degree, 1, 9)
    return _spline_settings(df, knots, degree) | {"degree": degree}


def _ns(df: Any = None, knots: Any = None) -> dict[str, Any]:
    """ns(x, df=4) or ns(x, knots=[10, 20]), with df from 1 to 500."""
    return _spline_settings(df, knots, 1)


def _spline_settings(df: Any, knots: Any, least: int) -> dict[str, Any]:
    """With no inner knots, it has the least number of columns."""
    if knots is None:
        return {"df": _whole(least if df is None else df, least, 500), "knots": None}
    inner = np.sort(np.atleast_1d(knots))
    if inner.dtype.kind not in "fiu" or inner.ndim > 1 or df not in (None, len(inner) + least):
        raise TypeError
    return {"df": _whole(len(inner) + least, least, 500), "knots": inner.astype(float).tolist()}


def _fill() -> dict[str, Any]:
    """fill(x). For a value of your own, write x.fillna(0)."""
    return {}


def _lump(rows: Any = 30) -> dict[str, Any]:
    """lump(g, 30), with the fewest rows that a level needs to stay apart."""
    return {"rows": _whole(rows, 1, 10**12)}


SETTINGS: dict[str, Callable[..., dict[str, Any]]] = {
    "center": _plain, "scale": _plain, "poly": _poly, "bs": _bs, "ns": _ns, "fill": _fill, "lump": _lump,
}  # fmt: skip
OF_ANY_KIND = ("fill", "lump")
"""These take categories and several columns too, and are learnt where levels are known."""


def suffixes_of(transform: Any) -> tuple[str, ...] | None:
    """What tells its columns apart; None unless it makes a list of them."""
    return getattr(transform, "suffixes", None)


def _numbered(columns: int) -> tuple[str, ...]:
    return tuple(f"[{number + 1}]" for number in range(columns))


@dataclass(frozen=True)
class Standardiser:
    mean: float
    spread: float

    def __call__(self, values: Any) -> Any:
        return values - self.mean if self.spread == 1 else (values - self.mean) / self.spread


@dataclass(frozen=True)
class Powers:
    degree: int

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _numbered(self.degree)

    def __call__(self, values: Any) -> list[Any]:
        return [arithmetic("**", values, exponent) for exponent in range(1, self.degree + 1)]


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Orthogonal over the fitted rows and of unit length, as in R."""

    origin: float
    centres: Array
    spreads: Array
    rows: float

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _numbered(len(self.spreads))

    def __call__(self, values: Any) -> list[Array]:
        offsets = rounded(values - self.origin)
        columns: list[Any] = [0.0, self.rows**-0.5]
        for centre, before, spread in zip(self.centres, [0.0, *self.spreads], self.spreads, strict=False):
            columns.append(((offsets - centre) * columns[-1] - before * columns[-2]) / spread)
        return columns[2:]


@dataclass(frozen=True, eq=False)
class Splines:
    """B-splines without the first, as in R. Beyond the boundary, the outer pieces continue."""

    knots: Array  # the boundaries repeated degree + 1 times
    degree: int
    exact: bool  # whether the quantiles behind the knots were

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _numbered(len(self.knots) - self.degree - 2)

    def __call__(self, values: Array | Twofold) -> list[Array]:
        all_but_first = np.eye(len(self.knots) - self.degree - 1)[:, 1:]
        return list(BSpline(self.knots, all_but_first, self.degree)(rounded(values)).T.copy())


@dataclass(frozen=True, eq=False)
class NaturalSplines:
    """The cubic B-splines that are straight at the boundaries and beyond, combined as in R."""

    knots: Array
    exact: bool

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _numbered(len(self.knots) - 7)

    @cached_property
    def spline(self) -> Any:
        all_but_first = np.eye(len(self.knots) - 4)[:, 1:]
        bends = BSpline(self.knots, all_but_first, 3)(self.knots[[0, -1]], nu=2)
        return BSpline(self.knots, all_but_first @ np.linalg.qr(bends.T, "complete")[0][:, 2:], 3)

    def __call__(self, values: Array | Twofold) -> list[Array]:
        inside = np.clip(rounded(values), self.knots[0], self.knots[-1])
        beyond = rounded(values) - inside
        columns = self.spline(inside).T.copy()
        if len(rows := np.flatnonzero(beyond)):
            columns[:, rows] += self.spline(inside[rows], nu=1).T * beyond[rows]
        return list(columns)


def summarise(node: Node, values: Array, most_values: float, counts: Array | None) -> Quadrature | Quantiles | None:
    if not (present := np.isfinite(values)).all():  # inside fill()
        counts = None if counts is None else counts[present]
        return summarise(node, values[present], most_values, counts) if present.any() else None
    if "knots" in node.keywords:
        return Quantiles.of(values, most_values, counts)
    return Quadrature.of(values, node.keywords.get("degree", 1) + 1, counts)


def learn(node: Node, summary: Quadrature | Quantiles | None) -> Callable[[Any], Any]:
    if summary is None:
        raise NormeqError(f"{code(node.args[0].text)} has no value in the rows used.", "Leave it out.", node.place)
    if isinstance(summary, Quantiles):
        return _splines(node, summary)
    centres, spreads = summary.recurrence()
    rows = round(float(summary.weights.sum()))
    if node.value != "poly":
        spread = float(spreads[0] * np.sqrt(rows / (rows - 1))) if node.value == "scale" and len(spreads) else 1.0
        return Standardiser(float(summary.origin + centres[0]), spread)
    degree = node.keywords["degree"]
    if node.keywords["raw"]:
        return Powers(degree)
    if len(spreads) < degree:
        cause = f"{code(node.args[0].text)} has only {count(len(centres), 'distinct value')}"
        raise NormeqError(f"{cause}, too few for {code(node.text)}.", "Lower the degree.", node.place)
    return Polynomials(float(summary.origin), centres, spreads, rows)


def _splines(node: Node, summary: Quantiles) -> Splines | NaturalSplines:
    natural = node.value == "ns"
    degree = node.keywords.get("degree", 3)
    given = node.keywords["knots"]
    shares = np.linspace(0, 1, node.keywords["df"] - (1 if natural else degree) + 2)[1:-1]
    inner = summary.at(shares) if given is None else np.array(given)
    if natural and given is None:  # where many values tie, so do quantiles
        inner = np.setdiff1d(inner, [summary.least, summary.greatest])
    if summary.least == summary.greatest or ((inner <= summary.least) | (inner >= summary.greatest)).any():
        raise NormeqError(
            f"The knots of {code(node.text)} must lie strictly between its least and greatest values, "
            f"{summary.least:g} and {summary.greatest:g}.",
            "Lower df, or give knots inside that range.",
            node.place,
        )
    knots = np.concatenate([[summary.least] * (degree + 1), inner, [summary.greatest] * (degree + 1)])
    exact = summary.exact or given is not None
    return NaturalSplines(knots, exact) if natural else Splines(knots, degree, exact)
