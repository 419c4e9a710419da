import pytest
from distributed import Client

from tests.sources.kinds import make_sales


@pytest.fixture
def sales():
    return make_sales()


@pytest.fixture(scope="session")
def two_workers():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**settings, set_as_default=False, scheduler_kwargs={"dashboard": False}) as client:
        yield client


@pytest.fixture
def cluster(two_workers):
    """Only the tests that ask for the cluster run on it."""
    with two_workers.as_current():
        yield two_workers


@pytest.fixture
def small_parts(monkeypatch):
    """Streams of a few hundred rows then come in several parts."""
    monkeypatch.setattr("normeq_magic.sources.batches.PART_ROWS", 128)
