"""The public functions and their results."""

from .comparison import Comparison
from .entry import compare, fit
from .groups import Groups
from .loading import LoadedFit, load
from .result import Fit
from .tables import JournalTable, table

__all__ = ["Comparison", "Fit", "Groups", "JournalTable", "LoadedFit", "compare", "fit", "load", "table"]
