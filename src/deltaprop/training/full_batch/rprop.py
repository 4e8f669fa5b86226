"""Resilient backpropagation (Riedmiller and Braun, 1993), without taking steps back."""

from collections.abc import Iterator

import numpy as np

from deltaprop.training.full_batch.objective import Objective, Point

FIRST_STEP, GROWTH, SHRINKAGE, LARGEST_STEP = 0.07, 1.2, 0.5, 50.0


def rprop(objective: Objective, start: Point, tolerance: float) -> Iterator[Point]:
    """Each weight has a step of its own, which grows for as long as its slope keeps its sign."""
    weights, gradient = start.weights, objective.loss_and_gradient(start.weights)[1]
    steps, earlier = objective.solver_state.get(
        "own", (np.full(len(weights), FIRST_STEP), np.zeros(len(weights)))
    )
    while np.abs(gradient).max() > tolerance:
        agreement = np.sign(gradient) * earlier
        steps = np.minimum(
            steps * np.select([agreement > 0, agreement < 0], [GROWTH, SHRINKAGE], 1), LARGEST_STEP
        )
        earlier = np.where(agreement < 0, 0, np.sign(gradient))
        weights = weights - steps * earlier
        loss, gradient = objective.loss_and_gradient(weights)
        objective.solver_state["own"] = steps, earlier
        yield Point(weights, loss)
