"""`center`, `scale`, `poly` and `bs`: transforms that learn from the fitted rows and reuse it."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..algebra.distributions import Quadrature, Quantiles
from ..algebra.twofold import Twofold
from ..errors import NormeqError
from ..summaries import Array
from ..wording import code, count
from .nodes import Node
from .operators import arithmetic, rounded


def _whole(value: Any, least: int, most: int) -> int:
    if not isinstance(value, Real) or value not in range(least, most + 1):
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
    if knots is None:
        return {"df": _whole(degree if df is None else df, degree, 500), "knots": None, "degree": degree}
    inner = np.sort(np.atleast_1d(knots))
    if inner.dtype.kind not in "fiu" or inner.ndim > 1 or df not in (None, len(inner) + degree):
        raise TypeError
    return {"df": _whole(len(inner) + degree, degree, 500), "knots": inner.astype(float).tolist(), "degree": degree}


SETTINGS: dict[str, Callable[..., dict[str, Any]]] = {"center": _plain, "scale": _plain, "poly": _poly, "bs": _bs}


def width(node: Node) -> int | None:
    """How many columns a `poly` or `bs` makes; None for any other expression."""
    return node.keywords.get("df", node.keywords.get("degree")) if node.kind == "learnt" else None


@dataclass(frozen=True)
class Standardiser:
    mean: float
    spread: float

    def __call__(self, values: Any) -> Any:
        return values - self.mean if self.spread == 1 else (values - self.mean) / self.spread


@dataclass(frozen=True)
class Powers:
    degree: int

    def __call__(self, values: Any) -> list[Any]:
        return [arithmetic("**", values, exponent) for exponent in range(1, self.degree + 1)]


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Orthogonal over the fitted rows and of unit length, as in R."""

    origin: float
    centres: Array
    spreads: Array
    rows: float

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

    def __call__(self, values: Array | Twofold) -> list[Array]:
        from scipy.interpolate import BSpline  # slow to import, and few fits need it

        all_but_first = np.eye(len(self.knots) - self.degree - 1)[:, 1:]
        return list(BSpline(self.knots, all_but_first, self.degree)(rounded(values)).T.copy())


def summarise(node: Node, values: Array, most_values: float) -> Quadrature | Quantiles:
    if node.value == "bs":
        return Quantiles.of(values, most_values)
    return Quadrature.of(values, node.keywords.get("degree", 1) + 1)


def learn(node: Node, summary: Quadrature | Quantiles) -> Callable[[Any], Any]:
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


def _splines(node: Node, summary: Quantiles) -> Splines:
    degree = node.keywords["degree"]
    given = node.keywords["knots"]
    shares = np.linspace(0, 1, node.keywords["df"] - degree + 2)[1:-1]
    inner = summary.at(shares) if given is None else np.array(given)
    if summary.least == summary.greatest or ((inner <= summary.least) | (inner >= summary.greatest)).any():
        raise NormeqError(
            f"The knots of {code(node.text)} must lie strictly between its least and greatest values, "
            f"{summary.least:g} and {summary.greatest:g}.",
            "Lower df, or give knots inside that range.",
            node.place,
        )
    knots = np.concatenate([[summary.least] * (degree + 1), inner, [summary.greatest] * (degree + 1)])
    return Splines(knots, degree, summary.exact or given is not None)
