"""This module builds the engine interface on `backpropagation`.

It computes in the array library and the number type of the weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from deltaprop.engines.interface import FACTORS, OptimizerState, Rows, Steps, Workload, not_finite
from deltaprop.engines.reference.backpropagation import backpropagate, forward, output_error
from deltaprop.engines.reference.curvature import curvature
from deltaprop.engines.reference.masks import dropout_masks
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import State
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters

SLICE_ROWS = 4096  # This many rows are handled at a time, so that memory doesn't grow with the data.
L2_COLUMN = FACTORS.index("l2")

# A sigmoid's exponential may overflow harmlessly, and training reports real divergence itself.
_ignores_overflow = np.errstate(over="ignore", invalid="ignore")


def _slices(count: int) -> Iterator[slice]:
    """Cuts `count` rows into slices. No rows give one empty slice."""
    for start in range(0, max(count, 1), SLICE_ROWS):
        yield slice(start, min(start + SLICE_ROWS, count))


def _convert(values: Array, like: Array) -> Array:
    """Returns the values in the number type of `like`."""
    if hasattr(values, "tocsr"):
        return values.astype(like.dtype, copy=False)
    return namespace(like).astype(values, like.dtype, copy=False)


def _convert_rows(parameters: Parameters, rows: Rows) -> Rows:
    """Returns the rows in the number type of the weights, with class numbers as one-hot rows."""
    weights = parameters.weights[-1]
    y = rows.y
    if y.ndim == 1:
        classes = namespace(y).arange(weights.shape[1], device=y.device)
        y = y[:, None] == classes
    row_weights = None if rows.weights is None else _convert(rows.weights, like=weights)
    return Rows(_convert(rows.x, like=weights), _convert(y, like=weights), row_weights)


@_ignores_overflow
def predict(parameters: Parameters, x: Array, threads: int | None = None) -> Array:
    """Returns the network's outputs. See `Engine.predict`."""
    xp = namespace(parameters.weights[0])
    if x.shape[0] > SLICE_ROWS:
        return xp.concat([predict(parameters, x[rows, :]) for rows in _slices(x.shape[0])])
    x = _convert(x, like=parameters.weights[0])
    is_dense = not hasattr(x, "tocsr")
    if is_dense and not xp.all(xp.isfinite(x)):
        raise not_finite()
    return forward(parameters, x)[-1].a


def predict_if_ready(parameters: Parameters, x: object) -> None:
    """Returns None, because this engine has no short cut."""
    return None


class LossEvaluator:
    """This is the reference engine's `interface.LossEvaluator`."""

    def __init__(self, parameters: Parameters, loss: Loss, threads: int | None = None) -> None:
        self._parameters = parameters
        self._loss = loss

    def _batches(self, rows: Rows) -> Iterator[Rows]:
        for part in _slices(len(rows)):
            yield _convert_rows(self._parameters, rows.select(np.arange(part.start, part.stop)))

    @_ignores_overflow
    def loss(self, rows: Rows) -> float:
        total = 0.0
        for batch in self._batches(rows):
            z = forward(self._parameters, batch.x)[-1].z
            loss, _ = output_error(self._parameters, self._loss, z, batch.y, batch.weights)
            total += float(loss)
        return total

    @_ignores_overflow
    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[Array]]:
        total = 0.0
        total_gradient = [0.0] * len(self._parameters.arrays)
        for batch in self._batches(rows):
            loss, gradient = backpropagate(self._parameters, self._loss, batch.x, batch.y, batch.weights)
            total += float(loss)
            total_gradient = [so_far + more for so_far, more in zip(total_gradient, gradient, strict=True)]
        return total, total_gradient

    @_ignores_overflow
    def curvature(self, rows: Rows) -> Array:
        return sum(
            curvature(self._parameters, self._loss, batch.x, batch.y, batch.weights)
            for batch in self._batches(rows)
        )


class Stepper:
    """This is the reference engine's `interface.Stepper`."""

    def __init__(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        workload: Workload,
        threads: int | None = None,
    ) -> None:
        self._source = parameters
        self._working = parameters
        self._loss = loss
        self._optimizer_state = optimizer_state
        self._dropout = dropout

        slots = optimizer_state.state_arrays
        if not slots:
            zeros = [namespace(array).zeros_like(array) for array in parameters.arrays]
            slots = [zeros] * optimizer_state.optimizer.slots
        # Each array of the parameters has a state, which holds its part of every slot.
        self._states: list[State] = []
        for index in range(len(parameters.arrays)):
            self._states.append(tuple(slot[index] for slot in slots))

    def load(self) -> None:
        self._working = self._source  # Steps make new arrays, so there is nothing to copy.

    def arrays(self) -> list[Array]:
        return self._working.arrays

    def state_arrays(self) -> list[list[Array]]:
        return [list(slot) for slot in zip(*self._states, strict=True)]

    def finish(self) -> None:
        self._optimizer_state.state_arrays = self.state_arrays()

    @_ignores_overflow
    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        batches = np.split(steps.order, steps.stops)[:-1]  # The last part comes after the last step.
        results = []
        for chosen, factors in zip(batches, steps.factors, strict=True):
            has_l2 = bool(factors[L2_COLUMN])
            results.append(
                self._step(rows.select(chosen), self._optimizer_state.steps, factors.tolist(), has_l2)
            )
            self._optimizer_state.steps += 1
        # Reading a number makes a GPU wait, so that comes after all of the steps.
        losses, squares = np.array([(float(loss), float(square)) for loss, square in results]).T
        return losses, squares

    def _step(
        self, batch: Rows, step_number: Array, factors: Sequence[Array], has_l2: bool
    ) -> tuple[Array, Array]:
        """Takes one step. Returns the batch's summed loss and, with L2, the sum of the squared weights."""
        parameters = self._working
        scale, step_size, l2, shrink = factors
        masks = dropout_masks(parameters, self._dropout, step_number, len(batch))
        batch = _convert_rows(parameters, batch)
        loss, gradient = backpropagate(parameters, self._loss, batch.x, batch.y, batch.weights, masks)
        if has_l2:
            squares = sum(namespace(weights).sum(weights * weights) for weights in parameters.weights)
        else:
            squares = 0 * loss  # This zero is on the same device as the loss.

        arrays = parameters.arrays
        states = list(self._states)
        for index, array in enumerate(arrays):
            is_bias = index >= len(parameters.weights)
            penalties = (0.0, 0.0) if is_bias else (l2, shrink)
            arrays[index], states[index] = self._optimizer_state.optimizer.update(
                array, gradient[index] * scale, states[index], step_size, *penalties
            )
        self._store(arrays, states)
        return loss, squares

    def _store(self, arrays: list[Array], states: list[State]) -> None:
        """Makes a step's results the working copy and the optimizer's state."""
        layers = len(self._working.weights)
        self._states = states
        self._working = replace(self._working, weights=arrays[:layers], biases=arrays[layers:])
