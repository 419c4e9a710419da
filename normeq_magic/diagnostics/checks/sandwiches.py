"""Classical and robust errors of a few coefficients, at a cost that wide models can bear."""

import numpy as np

from ...model.estimation import Model
from ...summaries import Array


def as_reported(model: Model, working: Array) -> Array:
    """Coefficients on the working columns (last axis), as the reported ones."""
    return model.to_reported(model.solution.basis.to_original(working))


def loadings(model: Model, positions: Array) -> Array:
    """A row for each of these reported coefficients: how it follows the working columns' products with the errors."""
    return np.asarray(as_reported(model, model.solution.inverse[:-1, :-1])[:, positions].T)


def errors_given(loads: Array, middle: Array) -> Array:
    """The root of the sandwich's diagonal."""
    return np.asarray(np.sqrt(np.maximum(np.einsum("ij,ij->i", loads @ middle, loads), 0)))
