"""The first result in a new kernel that has pandas and the data loaded, imports included."""

import inspect
import time

from jupyter_client.manager import start_new_kernel

from . import peers, workloads

NAME = "new kernel, first report, 2,137 × 5"
_FORMULA = "y ~ x0 + x1 + x2 + x3 + x4"
_DATA = f"import numpy as np, pandas as pd\n{inspect.getsource(workloads.numbers)}\ndf = numbers(2137, 5)"
_OURS = ["%load_ext normeq_magic", f"%%normeq df {_FORMULA}"]
_THEIRS = [
    "import io\nimport statsmodels.api as sm\nimport statsmodels.formula.api as smf",
    f"{inspect.getsource(peers.last)}\n{inspect.getsource(peers.workflow)}\nworkflow(df, {_FORMULA!r})",
]


def _timed(cells):
    manager, client = start_new_kernel(extra_arguments=["--log-level=ERROR"])

    def run(cell):
        reply = client.execute_interactive(cell, output_hook=lambda _: None)["content"]
        assert reply["status"] == "ok", reply

    try:
        run(_DATA)
        start = time.perf_counter()
        for cell in cells:
            run(cell)
        return time.perf_counter() - start
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def first_cell_times():
    return [min(_timed(cells) for _ in range(3)) for cells in (_OURS, _THEIRS)]
