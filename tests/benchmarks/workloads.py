"""What the speed benchmark times: seeded data, our cell, and each peer's way to the same answer."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass
class Work:
    data: object
    formula: str
    peers: dict[str, Callable[[], object]]  # each gives numbers that `answer` must match, or None
    options: dict = field(default_factory=dict)
    answer: Callable = lambda fit: np.r_[fit.params.iloc[-1], fit.bse.iloc[-1]]
    report: bool = False
    tolerance: float = 1e-6


CASES: dict[str, tuple[Callable[[], Work], float]] = {}


def case(name, target=2.0, **arguments):
    def register(build):
        CASES[name] = (lambda: build(**arguments), target)
        return build

    return register


def numbers(rows, columns, seed=0):
    """Correlated predictors in assorted units, and a response that they explain well."""
    rng = np.random.default_rng([seed, rows, columns])
    shared, y, data = rng.normal(size=rows), rng.normal(size=rows), {}
    for position in range(columns):
        standard = rng.normal(size=rows) + 0.4 * shared
        y += standard * rng.normal() / np.sqrt(columns)
        data[f"x{position}"] = standard * 10 ** rng.uniform(-1, 2) + rng.uniform(-20, 50)
    return pd.DataFrame(data | {"y": y})


def predictors(frame):
    return [name for name in frame.columns if name.startswith("x")]


def formula_of(frame, before=""):
    return f"y ~ {before}" + " + ".join(predictors(frame))
