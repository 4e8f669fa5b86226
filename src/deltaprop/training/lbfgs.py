"""Full-batch training with SciPy's L-BFGS."""

import math
from typing import Any

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.parameters import flatten
from deltaprop.training.run import Run, total_count


def minimise(
    run: Run, rows: Rows, iterations: int, l2: float, tolerance: float = 1e-7, evaluations: int = 10**9
) -> Any:
    """Trains `run.parameters` in place, and returns SciPy's result.

    It ends early, with "converged", when no element of the gradient exceeds `tolerance` or the
    loss no longer falls.
    """
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    parameters, summer, count = run.parameters, run.summer(), total_count(rows)
    penalised = slice(parameters.count)
    accepted = flatten(parameters.arrays)

    def penalty(flat: np.ndarray) -> float:
        return l2 * float(flat[penalised] @ flat[penalised]) / 2

    @np.errstate(over="ignore", invalid="ignore")
    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters.assign(parameters.unflatten(flat))
        loss, arrays = summer.loss_and_gradient(rows)
        gradient = flatten(arrays) / count
        gradient[penalised] += l2 * flat[penalised]
        return loss / count + penalty(flat), gradient

    def after_iteration(intermediate_result: Any) -> None:  # SciPy goes by the argument's name
        accepted[:] = intermediate_result.x
        parameters.assign(parameters.unflatten(accepted))
        run.end_epochs([float(intermediate_result.fun) - penalty(accepted)], [penalty(accepted)])
        if run.on_progress:
            run.on_progress(run.epoch / iterations)
        if run.history.stopped:
            raise StopIteration

    options = {"maxiter": iterations, "maxfun": evaluations, "gtol": tolerance}
    try:
        # BLAS's idle threads would spin on the cores that the engine needs.
        with threadpool_limits(1 if run.engine == "compiled" else None, "blas"):
            result = minimize(
                objective,
                accepted.copy(),
                method="L-BFGS-B",
                jac=True,
                callback=after_iteration,
                options=options,
            )
    except KeyboardInterrupt:
        run.stop("interrupted")
        raise
    finally:
        parameters.assign(parameters.unflatten(accepted))  # not a point that the line search tried
    if not run.epoch and not math.isfinite(result.fun):
        run.check([result.fun], [])
    if not run.history.stopped and run.epoch < iterations:
        run.stop("converged")
    return result
