"""This module holds the scaled conjugate gradient solver (Møller, 1993).

It needs no line search. Along each direction it fits a parabola, and steps to the parabola's lowest point.
While the parabola predicts badly, damping makes it steeper, and so makes the step shorter.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from deltaprop.training.full_batch.objective import Objective, Point

PROBE_DISTANCE = 1e-3  # The curvature is measured over this distance, which is long enough for float32.
FIRST_DAMPING = 5e-7
MAX_DAMPING = 1e20

# The gain ratio is how far a step lowered the objective, divided by how far the parabola said it would.
GOOD_GAIN_RATIO = 0.75
POOR_GAIN_RATIO = 0.25
MIN_GAIN_RATIO = -100  # This limits how much one very bad step can raise the damping.


def scaled_conjugate_gradient(objective: Objective, start: Point, tolerance: float) -> Iterator[Point]:
    """Yields the point after each iteration."""
    weights = start.weights
    loss, gradient = objective.loss_and_gradient(weights)
    value = loss + objective.penalty(weights)
    state = objective.solver_state
    direction = state.get("direction", -gradient)
    damping = state.get("damping", FIRST_DAMPING)

    for iteration in count(state.get("iteration", 0) + 1):
        can_improve = np.abs(gradient).max() > tolerance  # This is also false for a gradient of NaN.
        if not can_improve:
            return
        squared_length = direction @ direction
        downhill_slope = -(direction @ gradient)
        curvature = _measure_curvature(objective, weights, gradient, direction)
        damping = max(damping, -2 * curvature / squared_length)  # The parabola must open upwards.

        while True:
            damped_curvature = curvature + damping * squared_length
            new_weights = weights + downhill_slope / damped_curvature * direction
            loss, new_gradient = objective.loss_and_gradient(new_weights)
            new_value = loss + objective.penalty(new_weights)
            gain_ratio = 2 * damped_curvature * (value - new_value) / downhill_slope**2
            gain_ratio = np.nan_to_num(gain_ratio, nan=-1, neginf=-1)  # A step that overflows has failed.
            if gain_ratio >= GOOD_GAIN_RATIO:
                damping /= 4
            elif gain_ratio < POOR_GAIN_RATIO:
                damping += damped_curvature * (1 - max(gain_ratio, MIN_GAIN_RATIO)) / squared_length
            if gain_ratio > 0:
                break
            can_try_again = damping < MAX_DAMPING  # This is also false for a damping of NaN.
            if not can_try_again:
                return

        # The next direction is downhill, plus the share of the last one that keeps the two conjugate.
        share = (new_gradient - gradient) @ new_gradient / downhill_slope
        direction = share * direction - new_gradient
        has_used_all_directions = iteration % len(weights) == 0
        points_uphill = direction @ new_gradient >= 0
        if has_used_all_directions or points_uphill:
            direction = -new_gradient

        weights = new_weights
        value = new_value
        gradient = new_gradient
        state.update(iteration=iteration, direction=direction, damping=damping)
        yield Point(weights, loss)


def _measure_curvature(
    objective: Objective, weights: np.ndarray, gradient: np.ndarray, direction: np.ndarray
) -> float:
    """Returns the second derivative along the direction, from how the gradient changes over a short step."""
    probe = PROBE_DISTANCE / np.sqrt(direction @ direction)
    _, nearby_gradient = objective.loss_and_gradient(weights + probe * direction)
    return direction @ (nearby_gradient - gradient) / probe
