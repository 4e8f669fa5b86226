"""What scikit-learn does after each epoch: its curves, its rate rules and its stopping rule."""

from collections.abc import Callable
from typing import Any

from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.maths.schedules import SCHEDULES
from deltaprop.training.run import Run

SMALLEST_ADAPTIVE_RATE = 1e-6


class EpochMonitor:
    """A callback that keeps an estimator's fitted attributes current."""

    def __init__(self, estimator: Any, rows: int, score: Callable[[], float] | None) -> None:
        self._estimator, self._rows, self._score = estimator, rows, score

    def __call__(self, run: Run) -> None:
        estimator, history = self._estimator, run.history
        estimator.n_iter_ = run.epoch
        estimator.loss_ = estimator._reported(history.loss[-1]) + history.penalty[-1]
        estimator.loss_curve_.append(estimator.loss_)
        self._say(f"Iteration {run.epoch}, loss = {estimator.loss_:.8f}")
        if self._score is not None:
            estimator.validation_loss_curve_.append(estimator._reported(history.validation_loss[-1]))
            estimator.validation_scores_.append(self._score())
            self._say(f"Validation score: {estimator.validation_scores_[-1]:f}")
        judged_by_score = self._score is not None and estimator.early_stopping
        if estimator.solver in FULL_BATCH_NAMES and not judged_by_score:
            return
        estimator.t_ += self._rows
        stopping_state = estimator._stopping_state
        if judged_by_score:
            stopping_state.see(-estimator.validation_scores_[-1], estimator.tol, run.parameters)
            estimator.best_validation_score_ = -stopping_state.best
        else:
            stopping_state.see(estimator.loss_, estimator.tol)
            estimator.best_loss_ = stopping_state.best
        if self._rate_rule == "invscaling":
            run.rate_factor = (estimator.t_ + 1) ** -estimator.power_t
        # A schedule earns its gain at the end, so a pause in the training loss doesn't cut it short.
        scheduled = estimator.learning_rate != "constant" and estimator.learning_rate in SCHEDULES
        if stopping_state.waited > estimator.n_iter_no_change and (judged_by_score or not scheduled):
            self._on_plateau(run, "Validation score" if judged_by_score else "Training loss")

    @property
    def _rate_rule(self) -> str:
        return str(self._estimator.learning_rate) if self._estimator.solver == "sgd" else "constant"

    def _on_plateau(self, run: Run, watched: str) -> None:
        estimator = self._estimator
        cause = f"{watched} has not improved by tol={estimator.tol:f} in {estimator.n_iter_no_change} epochs."
        if (
            self._rate_rule == "adaptive"
            and estimator.learning_rate_init * run.rate_factor > SMALLEST_ADAPTIVE_RATE
        ):
            run.rate_factor /= 5
            estimator._stopping_state.waited = 0
            self._say(f"{cause} Setting learning rate to {estimator.learning_rate_init * run.rate_factor:f}")
        else:
            run.stop("converged")
            self._say(f"{cause} Stopping.")

    def _say(self, line: str) -> None:
        if self._estimator.verbose:
            print(line)
