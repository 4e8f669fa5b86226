"""This module does what scikit-learn does after each epoch: it records, changes the rate, and may stop."""

import math
from collections.abc import Callable

from deltaprop.estimators.fitted import FittedMLP
from deltaprop.language import tr
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.maths.schedules import SCHEDULES
from deltaprop.training.run import Run

# With learning_rate="adaptive", the rate is divided whenever training stalls, until it is this small.
ADAPTIVE_RATE_DIVISOR = 5
MIN_ADAPTIVE_RATE = 1e-6


class EpochMonitor:
    """This callback keeps an estimator's fitted attributes up to date, and applies scikit-learn's rules.

    Args:
        estimator: The estimator that is being fitted.
        row_count: The number of rows in an epoch.
        validation_score: A function that scores the current weights, or None without a validation set.
    """

    def __init__(
        self, estimator: FittedMLP, row_count: int, validation_score: Callable[[], float] | None
    ) -> None:
        self._estimator = estimator
        self._row_count = row_count
        self._validation_score = validation_score
        self._stops_by_score = validation_score is not None and estimator.early_stopping
        # As in scikit-learn, only SGD obeys "invscaling" and "adaptive".
        self._rate_rule = estimator.learning_rate if estimator.solver == "sgd" else "constant"
        # A schedule does most good at its end, so a flat training loss must not cut it short.
        has_schedule = estimator.learning_rate in SCHEDULES and estimator.learning_rate != "constant"
        self._may_stop = self._stops_by_score or not has_schedule

    def __call__(self, run: Run) -> None:
        estimator = self._estimator
        self._record_curves(run)
        if not math.isfinite(estimator.loss_):
            run.stop("diverged")  # The fit then raises an error.
            return
        if estimator.solver in FULL_BATCH_NAMES and not self._stops_by_score:
            return  # Such a solver has its own test for convergence.
        estimator.t_ += self._row_count
        self._record_best(run)
        if self._rate_rule == "invscaling":
            run.rate_factor = (estimator.t_ + 1) ** -estimator.power_t
        has_stalled = estimator._stopping_state.epochs_without_improvement > estimator.n_iter_no_change
        if has_stalled and self._may_stop:
            self._lower_rate_or_stop(run)

    def _record_curves(self, run: Run) -> None:
        estimator = self._estimator
        history = run.history
        estimator.n_iter_ = run.epoch
        estimator.loss_ = estimator._as_reported_loss(history.loss[-1]) + history.penalty[-1]
        estimator.loss_curve_.append(estimator.loss_)
        if estimator.verbose:  # Even making the line would slow `partial_fit` down.
            print(tr("Iteration {epoch}, loss = {loss:.8f}", epoch=run.epoch, loss=estimator.loss_))
        if self._validation_score is not None:
            estimator.validation_loss_curve_.append(estimator._as_reported_loss(history.validation_loss[-1]))
            estimator.validation_scores_.append(self._validation_score())
            self._log(
                tr(
                    "Validation score: {validation_scores:f}",
                    validation_scores=estimator.validation_scores_[-1],
                )
            )

    def _record_best(self, run: Run) -> None:
        estimator = self._estimator
        state = estimator._stopping_state
        if self._stops_by_score:
            # A higher score is better, but the state follows a value that should fall.
            state.update(-estimator.validation_scores_[-1], estimator.tol, run.parameters)
            estimator.best_validation_score_ = -state.best_value
        else:
            state.update(estimator.loss_, estimator.tol)
            estimator.best_loss_ = state.best_value

    def _lower_rate_or_stop(self, run: Run) -> None:
        estimator = self._estimator
        rate = estimator.learning_rate_init * run.rate_factor
        if self._rate_rule == "adaptive" and rate > MIN_ADAPTIVE_RATE:
            run.rate_factor /= ADAPTIVE_RATE_DIVISOR
            estimator._stopping_state.epochs_without_improvement = 0
            self._log_stall(
                tr(
                    "Setting learning rate to {learning_rate_init:f}",
                    learning_rate_init=estimator.learning_rate_init * run.rate_factor,
                )
            )
        else:
            run.stop("converged")
            self._log_stall(tr("Stopping."))

    def _log_stall(self, action: str) -> None:
        estimator = self._estimator
        if estimator.verbose:
            epochs = estimator.n_iter_no_change
            if self._stops_by_score:
                print(
                    tr(
                        "Validation score has not improved by tol={tol:f} in {epochs} epochs. {action}",
                        tol=estimator.tol,
                        epochs=epochs,
                        action=action,
                    )
                )
            else:
                print(
                    tr(
                        "Training loss has not improved by tol={tol:f} in {epochs} epochs. {action}",
                        tol=estimator.tol,
                        epochs=epochs,
                        action=action,
                    )
                )

    def _log(self, line: str) -> None:
        if self._estimator.verbose:
            print(line)
