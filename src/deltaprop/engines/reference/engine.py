"""The engine interface on top of `backpropagation`, in the library and type of the weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from deltaprop.engines.interface import OptimizerState, Rows, Steps, Workload, not_finite
from deltaprop.engines.reference.backpropagation import backpropagate, forward, output_error
from deltaprop.engines.reference.curvature import curvature
from deltaprop.engines.reference.masks import dropout_masks
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters

SLICE_ROWS = 4096  # at a time, so that memory doesn't grow with the data

# A sigmoid's exponential may overflow harmlessly, and training reports real divergence itself.
_quietly = np.errstate(over="ignore", invalid="ignore")


def _slices(count: int) -> Iterator[slice]:
    return (slice(start, min(start + SLICE_ROWS, count)) for start in range(0, max(count, 1), SLICE_ROWS))


def _like(model: Array, values: Array) -> Array:
    if hasattr(values, "tocsr"):
        return values.astype(model.dtype, copy=False)
    return namespace(model).astype(values, model.dtype, copy=False)


def _numbers(parameters: Parameters, rows: Rows) -> tuple[Array, Array, Array | None]:
    """Inputs, targets and row weights, in the type of the weights."""
    last, y = parameters.weights[-1], rows.y
    if y.ndim == 1:
        y = y[:, None] == namespace(y).arange(last.shape[1], device=y.device)
    return _like(last, rows.x), _like(last, y), None if rows.weights is None else _like(last, rows.weights)


@_quietly
def predict(parameters: Parameters, x: Array, threads: int | None = None) -> Array:
    first = parameters.weights[0]
    if x.shape[0] <= SLICE_ROWS:
        x, xp = _like(first, x), namespace(first)
        if not (hasattr(x, "tocsr") or xp.all(xp.isfinite(x))):
            raise not_finite()
        return forward(parameters, x)[-1].a
    return namespace(first).concat([predict(parameters, x[part, :]) for part in _slices(x.shape[0])])


def predict_if_ready(parameters: Parameters, x: object) -> None:
    return None


class LossEvaluator:
    def __init__(self, parameters: Parameters, loss: Loss, threads: int | None = None) -> None:
        self._parameters, self._loss = parameters, loss

    def _batches(self, rows: Rows) -> Iterator[tuple[Array, Array, Array | None]]:
        for part in _slices(len(rows)):
            yield _numbers(self._parameters, rows.select(np.arange(part.start, part.stop)))

    @_quietly
    def loss(self, rows: Rows) -> float:
        total = 0.0
        for x, y, row_weights in self._batches(rows):
            z = forward(self._parameters, x)[-1].z
            total += float(output_error(self._parameters, self._loss, z, y, row_weights)[0])
        return total

    @_quietly
    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[Array]]:
        total, gradient = 0.0, [0.0] * len(self._parameters.arrays)
        for batch in self._batches(rows):
            loss, part = backpropagate(self._parameters, self._loss, *batch)
            total += float(loss)
            gradient = [so_far + more for so_far, more in zip(gradient, part, strict=True)]
        return total, gradient

    @_quietly
    def curvature(self, rows: Rows) -> Array:
        return sum(curvature(self._parameters, self._loss, *batch) for batch in self._batches(rows))


class Stepper:
    def __init__(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        load: Workload,
        threads: int | None = None,
    ) -> None:
        self._source = self._working = parameters
        self._loss, self._optimizer_state, self._dropout = loss, optimizer_state, dropout
        xp = namespace(parameters.weights[0])
        state_arrays = (
            optimizer_state.state_arrays
            or [list(map(xp.zeros_like, parameters.arrays))] * optimizer_state.optimizer.slots
        )
        self._state_arrays = [
            tuple(slot[index] for slot in state_arrays) for index in range(len(parameters.arrays))
        ]

    def load(self) -> None:
        self._working = self._source  # steps make new arrays, so there is nothing to copy

    def arrays(self) -> list[Array]:
        return self._working.arrays

    def state_arrays(self) -> list[list[Array]]:
        return [list(slot) for slot in zip(*self._state_arrays, strict=True)]

    def finish(self) -> None:
        self._optimizer_state.state_arrays = self.state_arrays()

    @_quietly
    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        records = []
        for chosen, factors in zip(np.split(steps.order, steps.stops)[:-1], steps.factors, strict=True):
            batch = rows.select(chosen)
            records.append(self._step(batch, self._optimizer_state.steps, factors.tolist(), bool(factors[2])))
            self._optimizer_state.steps += 1
        losses, squares = np.array([list(map(float, record)) for record in records]).T
        return losses, squares

    def _step(self, batch: Rows, number: Array, factors: Sequence[Array], penalises: bool) -> list[Array]:
        """Returns the batch's summed loss and, if it `penalises` them, the squared weights."""
        now, (scale, step_size, l2, shrink) = self._working, factors
        masks = dropout_masks(now, self._dropout, number, len(batch))
        loss, gradient = backpropagate(now, self._loss, *_numbers(now, batch), masks)
        squares = sum(namespace(w).sum(w * w) for w in now.weights) if penalises else 0 * loss
        arrays, state_arrays = now.arrays, list(self._state_arrays)
        for index, array in enumerate(arrays):
            penalties = (l2, shrink) if index < len(now.weights) else (0.0, 0.0)  # biases aren't penalised
            arrays[index], state_arrays[index] = self._optimizer_state.optimizer.update(
                array, gradient[index] * scale, state_arrays[index], step_size, *penalties
            )
        self._keep(arrays, state_arrays)
        return [loss, squares]

    def _keep(self, arrays: list[Array], state_arrays: list[tuple[Array, ...]]) -> None:
        layers, self._state_arrays = len(self._working.weights), state_arrays
        self._working = replace(self._working, weights=arrays[:layers], biases=arrays[layers:])
