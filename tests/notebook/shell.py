"""An IPython shell in this process, with the extension loaded."""

import gc
import sys
from contextlib import contextmanager

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@contextmanager
def loaded_shell(**variables):
    main = sys.modules["__main__"]  # IPython replaces it, which later stops worker processes from starting
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.user_ns.update(variables)
    try:
        shell.run_line_magic("load_ext", "normeq_magic")
        yield shell
    finally:
        shell.extension_manager.unload_extension("normeq_magic")
        gc.freeze()  # a reset collects garbage, which among so many libraries takes longer than most tests
        shell.reset()
        gc.unfreeze()
        sys.modules["__main__"] = main
