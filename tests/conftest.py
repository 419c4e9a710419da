import gc
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"  # idle threads would spin on the core of another worker
gc.set_threshold(50_000)  # with so many libraries loaded, each collection is slow
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def project():
    return Path(__file__).parents[1]


@pytest.fixture
def ames(project):
    return pd.read_csv(project / "examples" / "ames.csv")
