"""The row transforms that follow the weights, a file each, in the order in which they apply."""

from .autoregressive import autoregressive
from .known_covariance import known_covariance

TRANSFORMS = (autoregressive, known_covariance)
"""Each takes the options and the rows so far, and gives its transform, or None if it was not asked for."""
