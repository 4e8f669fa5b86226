"""The engine interface on top of `backpropagation`, in the library and type of the weights."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deltaprop.engines.interface import Load, Optimiser, Rows, Steps, not_finite
from deltaprop.engines.reference.backpropagation import backpropagate, forward, output_error
from deltaprop.engines.reference.curvature import curvature
from deltaprop.maths.dropout import Dropout, lot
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
    return namespace(model).asarray(values, dtype=model.dtype, device=model.device)


def _pick(array: Array, chosen: np.ndarray) -> Array:
    if hasattr(array, "tocsr"):
        return array[chosen]
    xp = namespace(array)
    return xp.take(array, xp.asarray(chosen, device=array.device), axis=0)


def _batch(parameters: Parameters, rows: Rows, chosen: np.ndarray) -> tuple[Array, Array, Array | None]:
    """Inputs, targets and row weights."""
    last = parameters.weights[-1]
    y = _pick(rows.y, chosen)
    if y.ndim == 1:
        y = y[:, None] == namespace(y).arange(last.shape[1], device=y.device)
    row_weights = None if rows.weights is None else _like(last, _pick(rows.weights, chosen))
    return _like(last, _pick(rows.x, chosen)), _like(last, y), row_weights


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


class Summer:
    def __init__(self, parameters: Parameters, loss: Loss, threads: int | None = None) -> None:
        self._parameters, self._loss = parameters, loss

    def _batches(self, rows: Rows) -> Iterator[tuple[Array, Array, Array | None]]:
        for part in _slices(len(rows)):
            yield _batch(self._parameters, rows, np.arange(part.start, part.stop))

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
    def curvature(self, rows: Rows) -> np.ndarray:
        return np.asarray(
            sum(curvature(self._parameters, self._loss, *batch) for batch in self._batches(rows))
        )


class Stepper:
    def __init__(
        self,
        parameters: Parameters,
        loss: Loss,
        optimiser: Optimiser,
        dropout: Dropout,
        load: Load,
        threads: int | None = None,
    ) -> None:
        self._source = self._working = parameters
        self._loss, self._optimiser, self._dropout = loss, optimiser, dropout
        xp = namespace(parameters.weights[0])
        memory = optimiser.memory or [list(map(xp.zeros_like, parameters.arrays))] * optimiser.rule.slots
        self._memory = [tuple(slot[index] for slot in memory) for index in range(len(parameters.arrays))]

    def load(self) -> None:
        self._working = self._source  # steps make new arrays, so there is nothing to copy

    def arrays(self) -> list[Array]:
        return self._working.arrays

    def finish(self) -> None:
        self._optimiser.memory = [list(slot) for slot in zip(*self._memory, strict=True)]

    @_quietly
    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        losses, squares = [], []
        for chosen, factors in zip(np.split(steps.order, steps.stops)[:-1], steps.factors, strict=True):
            batch = _batch(self._working, rows, chosen)
            loss, gradient = backpropagate(self._working, self._loss, *batch, self._masks(len(chosen)))
            losses.append(float(loss))
            squares.append(sum(float(namespace(w).sum(w * w)) for w in self._working.weights))
            self._update(gradient, *factors.tolist())
        return np.array(losses), np.array(squares)

    def _update(self, gradient: list[Array], scale: float, pace: float, l2: float, shrink: float) -> None:
        layers = len(self._working.weights)
        arrays = self._working.arrays
        for index, array in enumerate(arrays):
            penalties = (l2, shrink) if index < layers else (0.0, 0.0)  # biases aren't penalised
            arrays[index], self._memory[index] = self._optimiser.rule.update(
                array, gradient[index] * scale, self._memory[index], pace, *penalties
            )
        self._working = replace(self._working, weights=arrays[:layers], biases=arrays[layers:])
        self._optimiser.steps += 1

    def _masks(self, rows: int) -> list[Array]:
        dropout, masks = self._dropout, []
        for layer, weights in enumerate(self._working.weights[:-1] if any(dropout.rates) else ()):
            place: tuple[Array, ...] = (
                dropout.seed,
                self._optimiser.steps,
                layer,
                *np.ogrid[:rows, : weights.shape[1]],
            )
            lots = lot(*(np.atleast_2d(number).astype(np.uint32) for number in place))
            masks.append(_like(weights, (lots >= dropout.threshold(layer)) * dropout.gain(layer)))
        return masks
