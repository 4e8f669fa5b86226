"""This module runs an estimator's solver with scikit-learn's settings, and gives scikit-learn's warnings."""

import math
import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from deltaprop.engines.interface import OptimizerState, Rows
from deltaprop.estimators.fitted import FittedMLP
from deltaprop.estimators.hyperparameters import make_optimizer, make_weight_search
from deltaprop.estimators.open_descent import OpenDescent
from deltaprop.language import tr
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.schedules import SCHEDULES, constant
from deltaprop.parameters import Parameters
from deltaprop.training.batches import BatchSource
from deltaprop.training.descent import DescentSettings, descend
from deltaprop.training.run import Run, total_count
from deltaprop.training.weight_search import search_weights

AUTO_BATCH_SIZE = 200

# scikit-learn's `tol` is a bound on the gradient that suits L-BFGS. The other full-batch solvers would
# stop far too soon at that bound, so theirs is this many times smaller.
TOLERANCE_DIVISOR = 1000

# A warning should name the user's line. Between that and this module are `_fit`, `fit` and its decorator.
USER_STACK_LEVEL = 5


def warn_of_interruption() -> None:
    warnings.warn(tr("Training interrupted by user."), stacklevel=USER_STACK_LEVEL)


def run_weight_search(
    estimator: FittedMLP, run: Run, source: BatchSource, random: np.random.RandomState
) -> None:
    """Searches for starting weights, if `init` asks for that."""
    search = make_weight_search(estimator)
    if search is None:
        return
    seed = random.randint(np.iinfo(np.int32).max)
    try:
        search_weights(run, source, search, np.random.default_rng(seed))
    finally:  # After Ctrl-C too, the estimator keeps what the search has found.
        estimator.fitness_curve_ = [estimator._as_reported_loss(loss) for loss in run.history.fitness]
        if estimator.early_stopping:
            estimator._stopping_state.save_weights(run.parameters)


def _choose_batch(estimator: FittedMLP, row_count: int) -> int:
    """Returns the number of rows in a step."""
    if estimator.batch_size == "auto":
        return AUTO_BATCH_SIZE
    if int(estimator.batch_size) > row_count:
        message = tr("batch_size is larger than the number of rows, and is clipped to it.")
        warnings.warn(message, stacklevel=USER_STACK_LEVEL + 1)
    return int(estimator.batch_size)


def _settings_for_one_epoch(estimator: FittedMLP, batch: int, dropout: Dropout) -> DescentSettings:
    return DescentSettings(
        estimator._optimizer_state,
        rate=estimator.learning_rate_init,
        batch=batch,
        dropout=dropout,
        l2=estimator.alpha,
        l2_per_batch=True,
    )


def _start_optimizer(estimator: FittedMLP) -> None:
    estimator._optimizer_state = OptimizerState(make_optimizer(estimator))
    estimator._rate_factor = 1.0


def _resume_optimizer(estimator: FittedMLP, parameters: Parameters) -> None:
    """Gives the last optimizer's state to one with the current settings, if it is of the same kind."""
    optimizer = make_optimizer(estimator)
    state = getattr(estimator, "_optimizer_state", None)
    if state is None or type(state.optimizer) is not type(optimizer):
        _start_optimizer(estimator)
        return
    # SGD has a slot only while it has momentum.
    if state.optimizer.slots == optimizer.slots:
        state.optimizer = optimizer
    if not state.suits(optimizer, parameters):
        estimator._optimizer_state = OptimizerState(optimizer)
    if estimator.learning_rate in SCHEDULES:  # What "invscaling" or "adaptive" did no longer holds.
        estimator._rate_factor = 1.0


def run_one_epoch(estimator: FittedMLP, descent: OpenDescent, source: BatchSource, dropout: Dropout) -> None:
    """Trains for one epoch, and goes on with the last optimizer."""
    batch = _choose_batch(estimator, len(source))
    if not descent.is_open:
        _resume_optimizer(estimator, descent.run.parameters)
        descent.open(source, _settings_for_one_epoch(estimator, batch, dropout))
    descent.run.rate_factor = estimator._rate_factor
    descent.train(source)
    estimator._rate_factor = descent.run.rate_factor


def run_gradient_descent(estimator: FittedMLP, run: Run, source: BatchSource, dropout: Dropout) -> None:
    """Trains for up to `max_iter` epochs, with a new optimizer."""
    _start_optimizer(estimator)
    settings = replace(
        _settings_for_one_epoch(estimator, _choose_batch(estimator, len(source)), dropout),
        epochs=estimator.max_iter,
        # "invscaling" and "adaptive" are not schedules. `EpochMonitor` applies them.
        schedule=SCHEDULES.get(estimator.learning_rate, constant),
    )
    descend(run, source, settings)
    estimator._rate_factor = run.rate_factor

    # A schedule is meant to use all its epochs, so it gets no warning.
    if settings.schedule is constant and not run.history.stopped:
        message = tr(
            "Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization hasn't "
            "converged yet.",
            epochs=settings.epochs,
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=USER_STACK_LEVEL)


def run_full_batch_solver(estimator: FittedMLP, run: Run, rows: Rows) -> None:
    """Trains for up to `max_iter` iterations."""
    from deltaprop.training.full_batch import minimise  # Importing it here keeps start-up fast.

    tolerance = estimator.tol if estimator.solver == "lbfgs" else estimator.tol / TOLERANCE_DIVISOR
    l2 = estimator.alpha / total_count(rows)
    minimum = minimise(run, rows, estimator.solver, estimator.max_iter, l2, tolerance, estimator.max_fun)
    if run.epoch == 0:  # There was no iteration, so `EpochMonitor` has not set the loss.
        estimator.loss_ = estimator._as_reported_loss(minimum.value)
    if minimum.failure and math.isfinite(minimum.value):  # A loss that isn't finite raises an error instead.
        message = tr(
            "{solver} failed to converge after {epoch} iterations ({failure}): raise max_iter or max_fun, "
            "or scale the data.",
            solver=estimator.solver,
            epoch=run.epoch,
            failure=minimum.failure,
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=USER_STACK_LEVEL)
