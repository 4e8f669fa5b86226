"""This module runs SciPy's L-BFGS on an objective."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from deltaprop.training.full_batch.objective import Objective, Point

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

# SciPy ends with one of these as its status when it has not converged.
LIMIT_REACHED = 1
LINE_SEARCH_FAILED = 2


def lbfgs(
    objective: Objective,
    start: Point,
    tolerance: float,
    iterations: int,
    max_evaluations: int,
    end_iteration: Callable[[Point], None],
) -> str:
    """Minimises the objective. Returns SciPy's message if it did not converge, or else an empty text."""
    from scipy.optimize import minimize  # This import is here to keep start-up fast.

    def value_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective.loss_and_gradient(weights)
        return loss + objective.penalty(weights), gradient

    # SciPy passes the value with the weights only if the argument has exactly this name.
    def callback(intermediate_result: "OptimizeResult") -> None:
        weights = intermediate_result.x.copy()
        loss = float(intermediate_result.fun) - objective.penalty(weights)
        end_iteration(Point(weights, loss))

    options = {"maxiter": iterations, "maxfun": max_evaluations, "gtol": tolerance}
    result = minimize(
        value_and_gradient, start.weights, method="L-BFGS-B", jac=True, callback=callback, options=options
    )
    return str(result.message) if result.status in (LIMIT_REACHED, LINE_SEARCH_FAILED) else ""
