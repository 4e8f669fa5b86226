"""This module runs any full-batch solver, and reports its iterations to the run."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.language import tr
from deltaprop.training.batches import PartitionedRows
from deltaprop.training.full_batch.lbfgs import lbfgs
from deltaprop.training.full_batch.marquardt import levenberg_marquardt
from deltaprop.training.full_batch.objective import Objective, Point
from deltaprop.training.full_batch.rprop import rprop
from deltaprop.training.full_batch.scg import scaled_conjugate_gradient
from deltaprop.training.run import Run

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

# Factorising a matrix gains from threads only if it has more rows than this.
MAX_WEIGHTS_FOR_ONE_THREAD = 1000

# Each of these solvers yields a point for each iteration, and ends when it can get no further.
# L-BFGS is not among them, because SciPy runs its own loop.
_SOLVERS: dict[str, Callable[[Objective, Point, float], Iterator[Point]]] = {
    "lm": levenberg_marquardt,
    "br": partial(levenberg_marquardt, bayesian=True),
    "scg": scaled_conjugate_gradient,
    "rprop": rprop,
}


class Minimum(NamedTuple):
    """This is where a full-batch solver ended."""

    value: float  # This is the loss plus the L2 term.
    failure: str  # This says why the solver did not converge. It is empty if it did, or was stopped.


@cache
def blas() -> "ThreadpoolController":
    """Returns the thread pools of the linear algebra libraries. Finding them is slow, so it is done once."""
    # These imports are here to keep start-up fast. SciPy loads a BLAS of its own, which must be found too.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@np.errstate(over="ignore", invalid="ignore", divide="ignore")  # A solver rejects a step that overflows.
def minimise(
    run: Run,
    rows: Rows | PartitionedRows,
    solver: str,
    iterations: int,
    l2: float,
    tolerance: float = 1e-7,
    max_evaluations: int = 10**9,
) -> Minimum:
    """Trains `run.parameters` in place, for at most this many iterations.

    The run stops early as "converged" when no element of the gradient exceeds `tolerance`, or when the
    loss no longer falls. Only L-BFGS uses `max_evaluations`.
    """
    objective = Objective(run, rows, l2)
    start = objective.starting_point()
    run.check([start.loss], [])
    latest = start

    def end_iteration(point: Point) -> None:
        nonlocal latest
        latest = point
        objective.assign(point.weights)
        run.end_epochs([point.loss], [objective.penalty(point.weights)])
        if run.on_progress:
            run.on_progress(run.epoch / iterations)
        if run.history.stopped:
            raise StopIteration  # This is also how a callback tells SciPy to stop.
        if run.checkpointer and solver != "lbfgs":  # SciPy doesn't show the state of L-BFGS.
            run.checkpointer.save_if_due(
                lambda: run.parameters.arrays, lambda: objective.checkpoint_state(point)
            )

    failure = ""
    blas_threads = _choose_blas_threads(run, solver, len(start.weights))
    try:
        with blas().limit(limits=blas_threads), suppress(StopIteration):
            if solver == "lbfgs":
                failure = lbfgs(objective, start, tolerance, iterations, max_evaluations, end_iteration)
            else:
                points = _SOLVERS[solver](objective, start, tolerance)
                for point in islice(points, iterations - run.epoch):
                    end_iteration(point)
                if run.epoch == iterations:
                    failure = tr("the limit of iterations was reached")
    except KeyboardInterrupt:
        run.stop("interrupted")
        raise
    finally:
        objective.assign(latest.weights)  # The network may still hold a point that the solver only tried.
    if not run.history.stopped and run.epoch < iterations:
        run.stop("converged")
    return Minimum(latest.loss + objective.penalty(latest.weights), failure)


def _choose_blas_threads(run: Run, solver: str, weight_count: int) -> int | None:
    """Returns one thread unless BLAS does the main work. Its idle threads would take the engine's cores."""
    engine_uses_blas = run.engine != "compiled"
    factorises_large_matrix = solver in ("lm", "br") and weight_count > MAX_WEIGHTS_FOR_ONE_THREAD
    return run.threads if engine_uses_blas or factorises_large_matrix else 1
