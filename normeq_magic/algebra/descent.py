"""Gradient descent on a least-squares loss, run on the cross-products instead of the rows."""

from typing import Literal, NamedTuple

import numpy as np

from ..summaries import Array

CONVERGED = 1e-4
_SETTLED = 1e-11  # relative distance at which further epochs change nothing that is shown
_DIVERGED = 1e6
_STRIDE = 0.25  # the most of the slowest direction that a default step covers: one leap would show no descent


class Trajectory(NamedTuple):
    theta: Array
    rate: float
    largest_stable_rate: float
    distances: Array  # from the exact solution, before the first epoch and after each
    losses: Array
    outcome: Literal["converged", "stalled", "diverged"]


def descend(curvature: Array, solution: Array, least_loss: float, rate: float | None, epochs: int) -> Trajectory:
    """From θ = 0 down the loss `least_loss + ½(θ − solution)ᵀ·curvature·(θ − solution)`."""
    eigenvalues = np.linalg.eigvalsh(curvature)
    largest = float(eigenvalues[-1])
    rate = 1 / max(largest, float(eigenvalues[0]) / _STRIDE) if rate is None else rate
    offset = -solution
    start = float(np.linalg.norm(solution))
    distances = []
    losses = []
    for epoch in range(epochs + 1):
        gradient = curvature @ offset
        distances.append(float(np.sqrt(offset @ offset)))
        losses.append(least_loss + offset @ gradient / 2)
        settled = distances[-1] <= min(_SETTLED * start, CONVERGED / 10)
        if epoch == epochs or settled or distances[-1] > _DIVERGED * start:
            break
        offset = offset - rate * gradient
    unstable = rate * largest > 2 and distances[-1] > min(distances)
    outcome: Literal["converged", "stalled", "diverged"]
    outcome = "diverged" if unstable else "converged" if distances[-1] < CONVERGED else "stalled"
    return Trajectory(solution + offset, rate, 2 / largest, np.array(distances), np.array(losses), outcome)
