"""Solvers that see all rows at once. They know the network only as an `Objective`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.training.batches import PartitionedRows
from deltaprop.training.full_batch.lbfgs import lbfgs
from deltaprop.training.full_batch.marquardt import levenberg_marquardt
from deltaprop.training.full_batch.objective import Objective, Point
from deltaprop.training.full_batch.rprop import rprop
from deltaprop.training.full_batch.scg import scaled_conjugate_gradient
from deltaprop.training.run import Run

LARGE_MATRIX = 1000  # rows, from which factorising it gains from threads

# Each yields a point for each iteration, and ends when it can get no further.
_SOLVERS: dict[str, Callable[[Objective, Point, float], Iterator[Point]]] = {
    "lm": levenberg_marquardt,
    "br": partial(levenberg_marquardt, bayesian=True),
    "scg": scaled_conjugate_gradient,
    "rprop": rprop,
}


@cache
def blas() -> Any:
    """The linear algebra libraries' thread pools. Finding them takes milliseconds."""
    import scipy.linalg  # noqa: F401 (brings a library of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@np.errstate(over="ignore", invalid="ignore", divide="ignore")  # a solver rejects such a step
def minimise(
    run: Run,
    rows: Rows | PartitionedRows,
    solver: str,
    iterations: int,
    l2: float,
    tolerance: float = 1e-7,
    evaluations: int = 10**9,
) -> tuple[float, str]:
    """Trains `run.parameters` in place. Returns the objective's last value and, if it didn't converge, why.

    It ends early, with "converged", when no element of the gradient exceeds `tolerance` or the
    loss no longer falls.
    """
    objective = Objective(run, rows, l2)
    latest = start = objective.start()
    run.check([start.loss], [])

    def accept(point: Point) -> None:
        nonlocal latest
        latest = point
        objective.assign(point.weights)
        run.end_epochs([point.loss], [objective.penalty(point.weights)])
        if run.on_progress:
            run.on_progress(run.epoch / iterations)
        if run.history.stopped:
            raise StopIteration
        if run.checkpointer and solver != "lbfgs":  # SciPy keeps its state to itself
            shared = {"point": point, "l2": objective.l2}
            run.checkpointer.offer(lambda: run.parameters.arrays, lambda: objective.solver_state | shared)

    # BLAS's idle threads would spin on the cores that the engine needs.
    is_blas_work = run.engine != "compiled" or (solver in ("lm", "br") and len(start.weights) > LARGE_MATRIX)
    try:
        with blas().limit(limits=run.threads if is_blas_work else 1), suppress(StopIteration):
            failure = ""
            if solver == "lbfgs":
                failure = lbfgs(objective, start, tolerance, iterations, evaluations, accept)
            else:
                for point in islice(_SOLVERS[solver](objective, start, tolerance), iterations - run.epoch):
                    accept(point)
                failure = "the limit of iterations was reached" if run.epoch == iterations else ""
    except KeyboardInterrupt:
        run.stop("interrupted")
        raise
    finally:
        objective.assign(latest.weights)  # not a point that was only tried
    if not run.history.stopped and run.epoch < iterations:
        run.stop("converged")
    return latest.loss + objective.penalty(latest.weights), failure
