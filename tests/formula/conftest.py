import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_frame():
    def make(rows=120):
        random = np.random.default_rng(0)
        frame = pd.DataFrame(
            {
                "y": random.normal(5, 1, rows),
                "x": random.uniform(1, 9, rows),
                "z": random.normal(size=rows),
                "k": random.integers(1, 4, rows),
                "a": random.choice(list("pqr"), rows),
                "b": random.choice(list("uv"), rows),
                "day": pd.date_range("2024-01-01", periods=rows),
            }
        )
        return frame.assign(gappy=frame.z.where(random.random(rows) > 0.3))

    return make


@pytest.fixture
def df(make_frame):
    return make_frame()
