import numpy as np
import pandas as pd
import pytest


def _table(rows):
    random = np.random.default_rng(rows)
    a, b = random.normal(5, 2, rows), random.lognormal(size=rows)
    g, h = random.choice(list("pqr"), rows, p=[0.5, 0.3, 0.2]), random.choice(list("uv"), rows, p=[0.6, 0.4])
    shocks = random.normal(size=rows + 1) * np.append(1, a / 5)
    y = 20 + a + 0.5 * b + (g == "q") + (h == "v") * (g == "r") + shocks[1:] + 0.5 * shocks[:-1]
    columns = {"y": y, "a": a, "b": b, "g": g, "h": h, "w": random.uniform(0.2, 4, rows)}
    return pd.DataFrame({**columns, "firm": random.integers(0, 25, rows), "t": np.arange(rows)})


@pytest.fixture
def table():
    """Unbalanced factors, with errors that are unequal and follow each other."""
    return _table(240)


@pytest.fixture(scope="session", params=[240, 70_001], ids=["one block", "several blocks"])
def any_size(request):
    return _table(request.param)
