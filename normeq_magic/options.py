"""Each option once: its name, type, help and validation, for both the magic and `fit()`."""

import math
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from .errors import NormeqError, did_you_mean
from .summaries import Array

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "CR2")
Tunable = float | Literal["auto"] | None


@dataclass(frozen=True)
class Option:
    placeholder: str
    help: str
    read: Callable[[Any], Any]  # takes the typed text or a Python value; may raise ValueError
    bare: Any = None  # what the flag alone means; None where a value is needed
    evaluated: bool = False  # the magic's text is a Python expression


def option(*spec: Any, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(*spec, **more)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _text(value: Any) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"`{value}`"
    if not isinstance(value, str):
        raise ValueError("text that names columns of the data, not the values themselves")
    if not value.strip():
        raise ValueError("a column or an expression")
    return value


def _number(wanted: str, allowed: Callable[[float], bool]) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except TypeError, ValueError, OverflowError:
            number = math.nan
        if not (math.isfinite(number) and allowed(number)):
            raise ValueError(wanted)
        return number

    return read


def _integer(wanted: str, allowed: Callable[[float], bool]) -> Callable[[Any], int]:
    return lambda value: int(_number(wanted, lambda n: n.is_integer() and allowed(n))(value))


def _or_auto(read: Callable[[Any], float]) -> Callable[[Any], Tunable]:
    return lambda value: "auto" if isinstance(value, str) and value.casefold() == "auto" else read(value)


def _covariance(value: Any) -> str:
    for kind in COVARIANCES:
        if unicodedata.normalize("NFKC", str(value)).casefold() == kind.casefold():
            return kind
    raise ValueError(f"one of {', '.join(COVARIANCES)} (for cluster errors, use --cluster COL)")


def _switch(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError("no value (in Python, True or False)")
    return bool(value)


def _square_matrix(value: Any) -> Array:
    wanted = "a square, symmetric matrix of finite numbers"
    try:
        matrix = np.array(value, dtype=float)
    except TypeError, ValueError:
        raise ValueError(wanted) from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not np.isfinite(matrix).all():
        raise ValueError(wanted)
    if np.abs(matrix - matrix.T).max(initial=0) > 1e-10 * np.abs(matrix).max(initial=0):
        raise ValueError(wanted)
    return matrix


@dataclass(frozen=True, eq=False)
class Options:
    """What to fit, beyond the formula."""

    where: str | None = option("EXPR", "Keep the rows where it holds.", _text)
    outliers: float | None = option(
        "[K]",
        "Drop rows whose response is over K·IQR beyond the quartiles (1.5), and show the change.",
        _number("a number above 0", lambda k: k > 0),
        bare=1.5,
    )
    weights: str | None = option(
        "EXPR", "Weighted least squares; weights are 1/variance. Zero-weight rows do not count.", _text
    )
    counts: str | None = option("COL", "Each row stands for this many identical rows.", _text)
    cov: str = option(
        "KIND",
        "Standard errors: classical (default), HC0 to HC3, HAC (Newey–West), or CR2 for few clusters.",
        _covariance,
        default="classical",
    )
    lags: int | None = option(
        "N",
        "Lags for HAC errors; 4·(n/100)^(2/9) by default.",
        _integer("a whole number from 0 to 10,000", lambda n: 0 <= n <= 10_000),
    )
    cluster: str | None = option("COL", "Cluster-robust errors, by this column; a + b for two ways.", _text)
    time: str | None = option(
        "COL", "The time, for lags, HAC, AR(1), the autocorrelation check and forward-only folds.", _text
    )
    panel: str | None = option("COL", "The unit, such as a firm, within which lags are taken.", _text)
    by: str | None = option("COL", "One fit for each group of rows.", _text)
    ar1: Tunable = option(
        "[RHO]",
        "GLS with AR(1) errors (Prais–Winsten). Without a value, ρ is estimated.",
        _or_auto(_number("a number between -1 and 1, or auto", lambda rho: abs(rho) < 1)),
        bare="auto",
    )
    error_cov: Array | None = option("MATRIX", "GLS with a known n×n error covariance.", _square_matrix, evaluated=True)
    ridge: Tunable = option(
        "[LAMBDA]",
        "Ridge on standardised predictors. Without a value, λ is chosen.",
        _or_auto(_number("a number from 0 up, or auto", lambda penalty: penalty >= 0)),
        bare="auto",
    )
    pinv: bool = option(
        "", "Keep aliased columns and give the minimum-norm solution.", _switch, default=False, bare=True
    )
    resistant: bool = option(
        "", "A fit that wild rows cannot pull: the MM estimate, as R's lmrob.", _switch, default=False, bare=True
    )
    lasso: Tunable = option(
        "[LAMBDA]",
        "Lasso on standardised predictors. Without a value, λ is chosen.",
        _or_auto(_number("a number from 0 up, or auto", lambda penalty: penalty >= 0)),
        bare="auto",
    )
    search: bool = option(
        "", "Choose the variables, their shapes and the response's scale.", _switch, default=False, bare=True
    )
    keep: str | None = option("TERMS", "Terms that the search must keep.", _text)
    cv: int = option(
        "K",
        "Folds of cross-validation, 5 by default; 0 for none.",
        _integer("0, or a whole number from 2 to 100", lambda k: k == 0 or 2 <= k <= 100),
        default=5,
    )
    level: float = option(
        "P",
        "Level of the intervals, 0.95 by default.",
        _number("a number between 0 and 1, such as 0.95", lambda p: 0 < p < 1),
        default=0.95,
    )
    expect: str | None = option("SIGNS", 'Raise a finding when a sign differs, as in "area > 0, age < 0".', _text)

    def __post_init__(self) -> None:
        given = self.given()
        if self.cov == "CR2" and self.cluster is None:
            raise NormeqError("--cov CR2 corrects cluster errors.", "Add --cluster COL, or for single rows use HC2.")
        if self.cluster is not None and self.cov not in ("classical", "CR2"):
            raise NormeqError(
                "--cluster and --cov do not combine: each chooses the standard errors, and cluster errors allow for "
                "unequal variance too.",
                "The one exception is --cov CR2, for few clusters.",
            )
        for first, second, reason in _CLASHES:
            if first in given and second in given:
                raise NormeqError(f"{flag(first)} and {flag(second)} do not combine: {reason}.")
        if self.cov == "HAC" and (other := next((name for name in ("panel", "counts") if name in given), None)):
            hint = "For a panel, use --cluster with the unit's column."
            raise NormeqError(f"--cov HAC and {flag(other)} do not combine: HAC errors need one series.", hint)
        if self.panel is not None and self.time is None:
            raise NormeqError("--panel needs the time too.", "Add --time COL. For fixed effects, write y ~ x | unit.")
        if self.keep is not None and not self.search:
            raise NormeqError("--keep names the terms that a search must keep.", "Add --search.")
        if self.lags is not None and self.cov != "HAC":
            raise NormeqError("--lags sets the window of HAC errors.", "Add --cov HAC.")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((name, getattr(self, name), default) for name, default in _DEFAULTS.items())
        return {n: v for n, v, default in values if v is not None and (default is None or v != default)}

    @property
    def serial(self) -> bool:
        """Whether the estimate or its errors depend on which row follows which."""
        return self.ar1 is not None or self.cov == "HAC"


def declared(options: Any) -> dict[str, Option]:
    """The options that a dataclass such as `Options` declares."""
    return {entry.name: entry.metadata["option"] for entry in fields(options)}


OPTIONS = declared(Options)
_DEFAULTS = {entry.name: entry.default for entry in fields(Options)}
_ELSEWHERE = {
    "cov_type": "cov",
    "vcov": "cov",
    "groups": "cluster",
    "subset": "where",
    "maxlags": "lags",
}
"""What statsmodels and R call some of the options."""
AMBIGUOUS = {
    "robust": "For robust standard errors, use --cov HC3. For a fit that resists wild rows, use --resistant.",
    **dict.fromkeys(("absorb", "fe", "fixef"), "Write the effects after a bar, as in y ~ x | firm + year."),
    **dict.fromkeys(("iv", "instruments", "endog"), "Write y ~ x | d ~ z, where z is the instrument for d."),
    **dict.fromkeys(("fweights", "fweight", "fw", "freq_weights"), "For frequency weights, use --counts COL."),
    **dict.fromkeys(("xtset", "panel_id", "entity"), "Use --panel for the unit and --time for the time."),
}
"""Options of other programs that are something else here."""
_CLASHES = [
    ("ridge", "cov", "ridge estimates are biased on purpose, so they have no standard errors"),
    ("ridge", "pinv", "ridge already has one solution, whatever the aliases"),
    ("lasso", "cov", "lasso estimates are biased on purpose, so they have no standard errors"),
    *(("lasso", other, "each chooses the estimator") for other in ("ridge", "pinv", "resistant")),
    *(
        ("search", other, "the search compares least-squares fits. Search first, then add it to the cell that you get")
        for other in ("ridge", "lasso", "pinv", "resistant", "ar1", "error_cov")
    ),
    ("panel", "ar1", "AR(1) errors need one series. Use --cluster with the unit's column"),
    *(("counts", other, "identical rows have no order or correlation") for other in ("ar1", "error_cov", "panel")),
    *(("counts", other, "it takes rows one by one. Repeat them first") for other in ("resistant", "search")),
    ("by", "search", "each group would get a formula of its own"),
    ("by", "error_cov", "the covariance ties the groups together"),
    ("error_cov", "weights", "the covariance already holds each row's variance"),
    ("error_cov", "ar1", "the covariance already holds the correlations"),
    ("resistant", "cov", "a resistant fit has errors of its own, which allow for unequal variance"),
    ("resistant", "ridge", "each chooses the estimator"),
    ("resistant", "pinv", "each chooses the estimator"),
    ("resistant", "ar1", "the transform would spread a wild row to the next"),
    ("resistant", "error_cov", "the transform would spread a wild row over the others"),
]


def read_values(values: Mapping[str, Any], known: Mapping[str, Option]) -> dict[str, Any]:
    """Check and convert options given as text or Python values. None means the default."""
    read = {}
    for name, value in values.items():
        if name not in known:
            hint = did_you_mean(_ELSEWHERE.get(name, name), known, f"The options are {', '.join(known)}.")
            raise NormeqError(f"There is no option {name}.", AMBIGUOUS.get(name, hint))
        spec = known[name]
        if value is None or (value is False and spec.bare is not None):
            continue
        try:
            read[name] = spec.read(spec.bare if value is True and spec.bare is not None else value)
        except ValueError as wanted:
            shown = f", not {value!r:.60}" if isinstance(value, str | int | float) else ""
            raise NormeqError(f"{flag(name)} takes {wanted}{shown}.") from None
    return read
