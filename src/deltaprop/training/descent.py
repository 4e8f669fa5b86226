"""This module holds the loop over epochs for online, mini-batch and full-batch gradient descent."""

from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np

from deltaprop.arithmetic import ceil_div
from deltaprop.engines import get_engine
from deltaprop.engines.interface import FACTORS, OptimizerState, Steps, Workload
from deltaprop.errors import ShapeError
from deltaprop.language import tr
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.schedules import Schedule, constant
from deltaprop.training.batches import Batches, BatchSource
from deltaprop.training.resuming import CheckpointState
from deltaprop.training.run import Run, are_finite

# If nothing happens between epochs, short ones go to the engine together, up to this many rows.
# That saves the time that Python would spend on each epoch.
MAX_ROWS_OF_JOINED_EPOCHS = 16_384

# A step log is a matrix with a column for each step, and these rows. The loss and the penalty are
# multiplied by the size of the batch, so that sums over an epoch give its means.
LOG_ROWS = 4
BATCH_SIZE, LOSS, PENALTY, RATE = range(LOG_ROWS)


@dataclass(frozen=True)
class DescentSettings:
    """These settings describe one fit by gradient descent."""

    optimizer_state: OptimizerState
    rate: float
    batch: int
    dropout: Dropout
    epochs: int = 1
    steps: int | None = None  # If this is set, it replaces `epochs`.
    schedule: Schedule = constant
    l2: float = 0.0
    l2_per_batch: bool = False  # This divides `l2` by the size of the batch, like scikit-learn's alpha.


def descend(run: Run, source: BatchSource, settings: DescentSettings) -> None:
    """Trains `run.parameters` in place. If training diverges, they keep their last good values."""
    with closing(Descent(run, source, settings)) as descent:
        descent.train()


class Descent:
    """This loop gives batches to an engine's stepper, and reports each epoch to the run.

    The stepper trains a working copy of the weights. After each epoch, the loop checks that copy and
    then assigns it to `run.parameters`.
    """

    def __init__(self, run: Run, source: BatchSource, settings: DescentSettings) -> None:
        self._run = run
        self._source = source
        self._settings = settings
        self._layer_sizes = run.parameters.sizes
        self._dtype = run.parameters.weights[0].dtype
        self._batch = min(settings.batch, len(source))
        self._steps_per_epoch = ceil_div(len(source), self._batch)
        self._total_steps = settings.steps or settings.epochs * self._steps_per_epoch
        self._steps_done = 0
        self._step_logs: list[np.ndarray] = []  # There is one for each finished chunk of this epoch.
        self._factors = np.empty((0, len(FACTORS)))  # Each chunk uses this room again.
        self._working_copy_is_newer = False

        workload = Workload(source.sample(), self._batch, len(source))
        self._resume()
        self._stepper = get_engine(run.engine).Stepper(
            run.parameters, run.loss, settings.optimizer_state, settings.dropout, workload, run.threads
        )

    def _resume(self) -> None:
        """Goes to the place that `_checkpoint_state` saved, if the run has such a checkpoint."""
        checkpointer = self._run.checkpointer
        if checkpointer is None or not checkpointer.solver_state:
            return
        saved = checkpointer.solver_state
        self._settings.optimizer_state.steps = saved["optimizer_steps"]
        self._settings.optimizer_state.state_arrays = saved["state_arrays"]
        self._steps_done = saved["steps_done"]
        self._step_logs = saved["step_logs"]
        self._source.skip(self._steps_done // self._steps_per_epoch)
        checkpointer.restore_random_state()
        checkpointer.record_random_state()

    def _checkpoint_state(self) -> CheckpointState:
        return {
            "optimizer_steps": self._settings.optimizer_state.steps,
            "state_arrays": self._stepper.state_arrays(),
            "steps_done": self._steps_done,
            "step_logs": self._step_logs,
        }

    def train(self) -> None:
        """Trains until the last step, or until something stops the run."""
        run = self._run
        try:
            while self._steps_done < self._total_steps and not run.history.stopped:
                if run.callbacks and self._steps_done > 0:
                    self._reload_weights()
                self._train_epochs(self._count_epochs_to_join())
                self._report_epochs()
        except KeyboardInterrupt:
            run.stop("interrupted")
            if self._working_copy_is_newer and are_finite(self._stepper.arrays()):
                run.parameters.assign(self._stepper.arrays())
            raise

    def train_again(self, source: BatchSource) -> None:
        """Takes all the steps once more, on as many rows of the same kind, from the run's current weights."""
        self._source = source
        self._steps_done = 0
        self._stepper.load()
        self.train()
        # The loop stays open, but the optimizer's state must be complete in case it is pickled.
        self._settings.optimizer_state.state_arrays = self._stepper.state_arrays()

    def close(self) -> None:
        """Brings the optimizer's state up to date. The loop can't be used afterwards."""
        self._stepper.finish()

    def _reload_weights(self) -> None:
        """Copies the weights to the stepper again, because a callback may have edited them."""
        parameters = self._run.parameters
        parameters.convert_and_check(self._dtype)
        if parameters.sizes != self._layer_sizes:
            raise ShapeError(tr("A callback changed the size of a layer: stop the run, and fit again."))
        self._stepper.load()

    def _count_epochs_to_join(self) -> int:
        """Returns how many epochs to train before the next report."""
        if self._run.is_watched:
            return 1
        epochs_left = ceil_div(self._total_steps - self._steps_done, self._steps_per_epoch)
        max_epochs = max(1, MAX_ROWS_OF_JOINED_EPOCHS // len(self._source))
        return min(epochs_left, max_epochs)

    def _train_epochs(self, epochs: int) -> None:
        """Trains the working copy on each chunk of the next epochs."""
        run = self._run
        self._working_copy_is_newer = True
        # Online descent (a batch of one row) delays some changes to the weights. Reading the weights
        # within an epoch would round those changes differently, so it saves only between epochs.
        can_save_within_epoch = epochs == 1 and self._batch > 1
        chunks_done = len(self._step_logs)  # A fit that resumes within an epoch has done some already.
        for chunk in islice(self._source.chunks(self._batch, epochs), chunks_done, None):
            self._step_logs.append(self._train_chunk(chunk))
            if run.on_progress:
                run.on_progress(self._steps_done / self._total_steps)
            if self._steps_done == self._total_steps:
                break
            is_within_epoch = self._steps_done % self._steps_per_epoch != 0
            if run.checkpointer and can_save_within_epoch and is_within_epoch:
                run.checkpointer.save_if_due(self._stepper.arrays, self._checkpoint_state)

    @np.errstate(over="ignore", invalid="ignore")  # `Run.check` reports divergence in plain words.
    def _train_chunk(self, chunk: Batches) -> np.ndarray:
        """Takes a step for each batch of the chunk, and returns the log of those steps."""
        settings = self._settings
        optimizer = settings.optimizer_state.optimizer
        stops = chunk.stops[: self._total_steps - self._steps_done]
        # Online descent has many steps, and new arrays for them would take as long as the training.
        # So the arithmetic here is done in place.
        log = np.empty((LOG_ROWS, len(stops)))
        batch_sizes = log[BATCH_SIZE]
        batch_sizes[:] = stops
        batch_sizes[1:] -= stops[:-1]
        row_counts = batch_sizes
        if chunk.rows.counts is not None:
            row_counts = _sum_counts(chunk.rows.counts, chunk.order, stops)

        rates: np.ndarray | float = settings.rate * self._run.rate_factor
        if settings.schedule is not constant:
            steps_before = np.arange(self._steps_done, self._steps_done + len(stops))
            rates = rates * settings.schedule(steps_before / self._total_steps)
        first_step = settings.optimizer_state.steps + 1
        step_numbers = np.arange(first_step, first_step + len(stops), dtype=np.float64)

        if len(self._factors) < len(stops):
            self._factors = np.empty((len(stops), len(FACTORS)))
        factors = self._factors[: len(stops)]
        scale, step_size, l2, shrink = factors.T  # These are views, so the lines below fill `factors`.
        np.divide(1, row_counts, out=scale)
        step_size[:] = optimizer.step_size(rates, step_numbers)
        np.multiply(settings.l2, scale if settings.l2_per_batch else 1, out=l2)
        shrink[:] = rates * optimizer.weight_decay

        summed_losses, squared_weights = self._stepper.take(chunk.rows, Steps(chunk.order, stops, factors))
        self._steps_done += len(stops)

        np.multiply(summed_losses, scale, out=log[LOSS])
        log[LOSS] *= batch_sizes
        log[PENALTY] = squared_weights * l2 * batch_sizes / 2 if settings.l2 else 0
        log[RATE] = rates
        return log

    def _report_epochs(self) -> None:
        """Checks the epochs just trained, and gives their weights and mean losses to the run."""
        run = self._run
        log = np.concatenate(self._step_logs, axis=1) if len(self._step_logs) > 1 else self._step_logs[0]
        self._step_logs = []
        steps = log.shape[1]
        first_steps = np.arange(0, steps, self._steps_per_epoch)
        epoch_sums = np.add.reduceat(log, first_steps, axis=1)
        epoch_means = epoch_sums / epoch_sums[BATCH_SIZE]
        losses = epoch_means[LOSS].tolist()
        penalties = epoch_means[PENALTY].tolist()
        # An epoch reports the rate of its last step. The last epoch may have been cut short.
        rates = log[RATE, self._steps_per_epoch - 1 : -1 : self._steps_per_epoch].tolist()
        rates.append(float(log[RATE, -1]))

        run.check(losses, self._stepper.arrays())
        run.parameters.assign(self._stepper.arrays())
        self._working_copy_is_newer = False
        run.end_epochs(losses, penalties, rates)
        if run.checkpointer:
            run.checkpointer.record_random_state()
            run.checkpointer.save_if_due(lambda: run.parameters.arrays, self._checkpoint_state)


def _sum_counts(counts: np.ndarray, order: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns how many rows each batch counts as, when each row has a count of its own."""
    starts = np.concatenate([[0], stops[:-1]])
    sums = np.add.reduceat(counts[order[: stops[-1]]], starts, dtype=np.float64)
    sums[sums == 0] = np.inf  # Dividing by infinity gives such a batch a gradient of zero, and not NaN.
    return sums
