import pytest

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


@pytest.fixture
def private_ipython(tmp_path, monkeypatch):
    """Kernels and terminals that the test starts leave the user's own profile and history alone."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
