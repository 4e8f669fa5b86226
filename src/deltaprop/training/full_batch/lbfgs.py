"""SciPy's L-BFGS."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deltaprop.training.full_batch.objective import Objective, Point


def lbfgs(
    objective: Objective,
    start: Point,
    tolerance: float,
    iterations: int,
    evaluations: int,
    accept: Callable[[Point], None],
) -> str:
    """Returns SciPy's message if a limit was reached or the line search failed."""
    from scipy.optimize import minimize

    def value_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective.loss_and_gradient(weights)
        return loss + objective.penalty(weights), gradient

    def after_iteration(intermediate_result: Any) -> None:  # SciPy goes by the argument's name
        weights = intermediate_result.x.copy()
        accept(Point(weights, float(intermediate_result.fun) - objective.penalty(weights)))

    options = {"maxiter": iterations, "maxfun": evaluations, "gtol": tolerance}
    result = minimize(
        value_and_gradient,
        start.weights,
        method="L-BFGS-B",
        jac=True,
        callback=after_iteration,
        options=options,
    )
    return str(result.message) if result.status in (1, 2) else ""
