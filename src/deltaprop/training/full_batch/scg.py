"""Scaled conjugate gradient (Møller, 1993)."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from deltaprop.training.full_batch.objective import Objective, Point

PROBE = 1e-3  # the distance over which curvature is measured; long enough for float32
FIRST_DAMPING, MAX_DAMPING = 5e-7, 1e20


def scaled_conjugate_gradient(objective: Objective, start: Point, tolerance: float) -> Iterator[Point]:
    """No line search: a step goes to the foot of a parabola, which is steepened while it predicts badly."""
    weights, damping = start.weights, FIRST_DAMPING
    loss, gradient = objective.loss_and_gradient(weights)
    value, direction = loss + objective.penalty(weights), -gradient
    done, direction, damping = objective.solver_state.get("own", (0, direction, damping))
    for iteration in count(done + 1):
        if not np.abs(gradient).max() > tolerance:
            return
        length, descent = direction @ direction, -(direction @ gradient)
        probe = PROBE / np.sqrt(length)
        bend = direction @ (objective.loss_and_gradient(weights + probe * direction)[1] - gradient) / probe
        damping = max(damping, -2 * bend / length)  # so that the parabola opens upwards
        while True:
            curvature = bend + damping * length
            trial = weights + descent / curvature * direction
            loss, new_gradient = objective.loss_and_gradient(trial)
            new_value = loss + objective.penalty(trial)
            agreement = np.nan_to_num(2 * curvature * (value - new_value) / descent**2, nan=-1, neginf=-1)
            if agreement >= 0.75:
                damping /= 4
            elif agreement < 0.25:
                damping += curvature * (1 - max(agreement, -100)) / length
            if agreement > 0:
                break
            if not damping < MAX_DAMPING:
                return
        direction = (new_gradient - gradient) @ new_gradient / descent * direction - new_gradient
        if iteration % len(weights) == 0 or direction @ new_gradient >= 0:
            direction = -new_gradient
        weights, value, gradient = trial, new_value, new_gradient
        objective.solver_state["own"] = iteration, direction, damping
        yield Point(weights, loss)
