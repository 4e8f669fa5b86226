"""This module holds resilient backpropagation (Riedmiller and Braun, 1993), without taking steps back."""

from collections.abc import Iterator

import numpy as np

from deltaprop.training.full_batch.objective import Objective, Point

FIRST_STEP = 0.07
MAX_STEP = 50.0
STEP_GROWTH = 1.2
STEP_SHRINKAGE = 0.5


def rprop(objective: Objective, start: Point, tolerance: float) -> Iterator[Point]:
    """Yields the point after each iteration.

    Each weight has a step size of its own. It grows while the weight's gradient keeps its sign, and shrinks
    when the sign flips, because the weight has then jumped over a minimum.
    """
    weights = start.weights
    _, gradient = objective.loss_and_gradient(weights)
    state = objective.solver_state
    step_sizes = state.get("step_sizes", np.full(len(weights), FIRST_STEP))
    signs = state.get("signs", np.zeros(len(weights)))
    while np.abs(gradient).max() > tolerance:
        new_signs = np.sign(gradient)
        has_same_sign = new_signs * signs > 0
        has_flipped = new_signs * signs < 0
        factors = np.select([has_same_sign, has_flipped], [STEP_GROWTH, STEP_SHRINKAGE], default=1)
        step_sizes = np.minimum(step_sizes * factors, MAX_STEP)
        signs = np.where(has_flipped, 0, new_signs)  # After a flip, the weight rests for one iteration.
        weights = weights - step_sizes * signs
        loss, gradient = objective.loss_and_gradient(weights)
        state.update(step_sizes=step_sizes, signs=signs)
        yield Point(weights, loss)
