"""The epoch loop for online, mini-batch and full-batch gradient descent."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from deltaprop.engines import get_engine
from deltaprop.engines.interface import FACTORS, Load, OptimizerState, Stepper, Steps
from deltaprop.errors import ShapeError
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.schedules import Schedule, constant
from deltaprop.training.batches import Batches, BatchSource
from deltaprop.training.resuming import CheckpointState
from deltaprop.training.run import Run

BUNDLE_ROWS = 16_384  # unwatched epochs this short go to the engine together, to save Python's time


@dataclass(frozen=True)
class DescentSettings:
    optimizer_state: OptimizerState
    rate: float
    batch: int
    dropout: Dropout
    epochs: int = 1
    steps: int | None = None  # instead of epochs
    schedule: Schedule = constant
    l2: float = 0.0
    l2_per_batch: bool = False  # scikit-learn's alpha, which is divided by the batch's size


def descend(run: Run, source: BatchSource, plan: DescentSettings) -> None:
    """Trains `run.parameters` in place. Divergence leaves them as they last were sound."""
    batch = min(plan.batch, len(source))
    if solver_state := run.checkpointer and run.checkpointer.solver:
        plan.optimizer_state.steps, plan.optimizer_state.state_arrays = (
            solver_state["steps"],
            solver_state["state_arrays"],
        )
    engine, load = get_engine(run.engine), Load(source.sample(), batch, len(source))
    stepper = engine.Stepper(run.parameters, run.loss, plan.optimizer_state, plan.dropout, load, run.threads)
    loop = _Loop(run, source, plan, batch, stepper)
    try:
        while loop.done < loop.total and not run.history.stopped:
            loop.advance()
    except KeyboardInterrupt:
        run.stop("interrupted")
        if loop.ahead_of_parameters and all(np.isfinite(array).all() for array in stepper.arrays()):
            run.parameters.assign(stepper.arrays())
        raise
    finally:
        stepper.finish()


class _Loop:
    def __init__(
        self, run: Run, source: BatchSource, plan: DescentSettings, batch: int, stepper: Stepper
    ) -> None:
        self._run, self._source, self._plan, self._batch, self._stepper = run, source, plan, batch, stepper
        self._steps_per_epoch = -(-len(source) // batch)
        self.done, self.total = 0, plan.steps or plan.epochs * self._steps_per_epoch
        self.ahead_of_parameters = False
        self._sizes, self._dtype = run.parameters.sizes, run.parameters.weights[0].dtype
        self._records: list[np.ndarray] = []  # of the epochs under way
        if run.checkpointer and run.checkpointer.solver:
            self.done, self._records = run.checkpointer.solver["done"], run.checkpointer.solver["records"]
            source.skip(self.done // self._steps_per_epoch)
            run.checkpointer.restore_random()
            run.checkpointer.note_random()

    def _state(self) -> CheckpointState:
        learnt = {"steps": self._plan.optimizer_state.steps, "state_arrays": self._stepper.state_arrays()}
        return learnt | {"done": self.done, "records": self._records}

    def advance(self) -> None:
        """One epoch, or a bundle of them."""
        run, stepper = self._run, self._stepper
        epochs_left = -(-(self.total - self.done) // self._steps_per_epoch)
        epochs = 1 if run.is_watched else max(1, min(epochs_left, BUNDLE_ROWS // len(self._source)))
        if run.callbacks and self.done:  # a callback may have edited the weights
            run.parameters.convert_and_check(self._dtype)
            if run.parameters.sizes != self._sizes:
                raise ShapeError("A callback changed the size of a layer: stop the run, and fit again.")
            stepper.load()
        self.ahead_of_parameters = True
        for chunk in islice(self._source.chunks(self._batch, epochs), len(self._records), None):
            self._records.append(self._take(chunk))
            if run.on_progress:
                run.on_progress(self.done / self.total)
            if self.done == self.total:
                break
            # Online descent holds some changes aside, and fetching the weights early would round them.
            if run.checkpointer and epochs == 1 and self._batch > 1 and self.done % self._steps_per_epoch:
                run.checkpointer.offer(stepper.arrays, self._state)
        record, self._records = np.concatenate(self._records, axis=1), []
        starts = np.arange(0, record.shape[1], self._steps_per_epoch)
        sizes, losses, penalties, _ = np.add.reduceat(record, starts, axis=1)
        rates = record[3, np.minimum(starts + self._steps_per_epoch, record.shape[1]) - 1]
        mean_losses = (losses / sizes).tolist()
        run.check(mean_losses, stepper.arrays())
        run.parameters.assign(stepper.arrays())
        self.ahead_of_parameters = False
        run.end_epochs(mean_losses, (penalties / sizes).tolist(), rates.tolist())
        if run.checkpointer:
            run.checkpointer.note_random()
            run.checkpointer.offer(lambda: run.parameters.arrays, self._state)

    @np.errstate(over="ignore", invalid="ignore")  # `Run.check` reports divergence
    def _take(self, chunk: Batches) -> np.ndarray:
        """A column for each step: its rows, its loss and its penalty times those rows, and its rate."""
        plan, optimizer_state = self._plan, self._plan.optimizer_state
        stops = chunk.stops[: self.total - self.done]
        sizes = stops.astype(np.float64)
        sizes[1:] -= stops[:-1]
        counts = sizes
        if chunk.rows.counts is not None:
            starts = np.concatenate([[0], stops[:-1]])
            counts = np.add.reduceat(chunk.rows.counts[chunk.order[: stops[-1]]], starts, dtype=np.float64)
            counts[counts == 0] = np.inf  # a batch of weightless rows teaches nothing
        offsets = np.arange(len(stops), dtype=np.float64)
        rates = plan.rate * self._run.rate_factor * plan.schedule((self.done + offsets) / self.total)

        factors = np.empty((len(stops), len(FACTORS)))
        scale, step_size, l2, shrink = factors.T
        scale[:] = 1 / counts
        step_size[:] = optimizer_state.optimizer.step_size(rates, optimizer_state.steps + 1 + offsets)
        l2[:] = plan.l2 * scale if plan.l2_per_batch else plan.l2
        shrink[:] = rates * optimizer_state.optimizer.weight_decay

        losses, squares = self._stepper.take(chunk.rows, Steps(chunk.order, stops, factors))
        self.done += len(stops)
        record = np.empty((4, len(stops)))
        record[0], record[1], record[3] = sizes, losses * scale * sizes, rates
        record[2] = squares * l2 * sizes / 2 if plan.l2 else 0
        return record
