import pytest

from tests.notebook.lab import looking_at, running_server
from tests.notebook.shell import loaded_shell


@pytest.fixture
def shell(ames):
    with loaded_shell(df=ames) as shell:
        yield shell


@pytest.fixture
def run(shell):
    """A cell's result."""

    def run(cell):
        outcome = shell.run_cell(cell, store_history=True)
        outcome.raise_error()
        return outcome.result

    return run


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="module")
def lab(server):
    with looking_at(*server) as lab:
        yield lab


@pytest.fixture
def private_ipython(tmp_path, monkeypatch):
    """Kernels and terminals that the test starts leave the user's own profile and history alone."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
