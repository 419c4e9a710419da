"""The public functions and their results."""

from .comparison import Comparison
from .entry import compare, fit
from .result import Fit

__all__ = ["Comparison", "Fit", "compare", "fit"]
