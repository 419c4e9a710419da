"""Linear regression by the normal equation, with a report that says what matters.

In IPython: `%load_ext normeq_magic`, then `%%normeq df price ~ area + age`. In Python: `fit(df, "...")`.
"""

import sys
from typing import Any

from .api import Comparison, Fit, Groups, JournalTable, LoadedFit, compare, fit, load, table
from .diagnostics.finding import Finding
from .errors import NormeqError
from .version import __version__
lazy from .notebook import extension, showing

__all__ = [
    "Comparison",
    "Finding",
    "Fit",
    "Groups",
    "JournalTable",
    "LoadedFit",
    "NormeqError",
    "__version__",
    "compare",
    "fit",
    "load",
    "table",
]


def load_ipython_extension(shell: Any) -> None:
    extension.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    extension.unload(shell)


if "IPython" in sys.modules:  # results show alike with and without the extension
    showing.attach(sys.modules["IPython"].get_ipython())
