import sys

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def run():
    """Run a cell in the magic, with a frame under the name that the cell uses, and give its result."""
    # IPython replaces __main__, which later stops worker processes from starting.
    main = sys.modules["__main__"]
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_line_magic("load_ext", "normeq_magic")

    def run_cell(cell, frame):
        shell.user_ns[cell.split()[1].partition(".")[0]] = frame
        outcome = shell.run_cell(f"{cell} --out result;")
        outcome.raise_error()
        return shell.user_ns.pop("result")

    yield run_cell
    shell.run_line_magic("unload_ext", "normeq_magic")
    shell.reset()
    sys.modules["__main__"] = main
