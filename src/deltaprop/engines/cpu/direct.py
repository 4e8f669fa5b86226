"""Predicting a few rows straight from the user's weight arrays, which would take longer to copy.

The calls are laid out once for each set of arrays. They read the arrays where they are, so an edit
in place takes effect, and they are forgotten as soon as one of the arrays is.
"""

import weakref
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from deltaprop.engines.cpu import allocation, tracing
from deltaprop.engines.cpu.compiler import processor
from deltaprop.engines.cpu.compiler.binding import Call, Kernel, Unpadded, bind
from deltaprop.engines.cpu.kernels import pointwise, products, sparsity, transfers
from deltaprop.engines.cpu.plan import Plan
from deltaprop.engines.cpu.runner import Phase, Runner
from deltaprop.engines.interface import FACTORS, Steps
from deltaprop.parameters import Parameters

FEW_ROWS, MOST_ROWS = 64, 256
LITTLE_WORK = 20_000_000  # rows times weights, up to which even the most rows are quicker here


def _capacity(parameters: Parameters) -> int:
    return min(MOST_ROWS, max(FEW_ROWS, LITTLE_WORK // parameters.count))


class _Direct:
    """For one thread at a time."""

    def __init__(self, parameters: Parameters) -> None:
        sizes, dtype = parameters.sizes, parameters.weights[0].dtype
        self.capacity = capacity = _capacity(parameters)
        self._kept: list[object] = []  # all that the calls read, but not the weights
        self._x, self._outputs = np.empty((capacity, sizes[0])), np.empty((capacity, sizes[-1]), dtype)

        def call(kernel: Kernel, *arguments: object) -> Call:
            self._kept += [each for each in arguments if not isinstance(each, Unpadded)]
            return Call(bind(kernel, processor.host(), dtype, *arguments).words, ())

        buffers = [allocation.padded(capacity, size, dtype) for size in sizes]
        marks = [allocation.marks(size, capacity) for size in sizes]
        no_biases = [np.zeros(size, dtype) for size in sizes[1:] if not parameters.biases]
        self._kept += no_biases
        calls = [call(transfers.gather, self._x, 0.0, buffers[0], marks[0])]
        layers = zip(parameters.weights, parameters.biases or no_biases, parameters.activations, strict=True)
        for layer, (weights, biases, activation) in enumerate(layers):
            x, z, formula = buffers[layer], buffers[layer + 1], tracing.forward(activation)
            calls.append(
                call(products.weighted_sums, x, marks[layer], Unpadded(weights), Unpadded(biases), z, False)
            )
            if layer + 1 < len(parameters.weights):
                calls += [call(pointwise.apply, formula, [z], z), call(sparsity.mark, z, marks[layer + 1])]
            else:
                calls.append(call(pointwise.deliver, formula, z, self._outputs))
        self._runner = Runner(Plan(capacity, False, 1, 1, ()), [Phase(True, [[*calls]])])
        self._steps = Steps(
            np.arange(capacity, dtype=np.int64), np.zeros(1, np.int64), np.zeros((1, len(FACTORS)))
        )
        self._work, sums = self._runner.prepare(self._steps)
        self._rows, self._faults = self._steps.stops.data, sums.ravel().data  # quicker to index than arrays

    def predict(self, x: np.ndarray) -> np.ndarray | None:
        if x.shape[1] != self._x.shape[1] or not 0 < len(x) <= self.capacity:
            return None
        self._rows[0], self._faults[0] = len(x), 0.0  # type: ignore[call-overload]
        self._x[: len(x)] = x
        self._work(0)
        return None if self._faults[0] else self._outputs[: len(x)].copy()


_idle: dict[tuple[Hashable, ...], tuple[list[_Direct], list[weakref.ref[np.ndarray]]]] = {}


def _key(parameters: Parameters) -> tuple[Hashable, ...]:
    return (
        *map(id, parameters.weights),
        *map(id, parameters.biases),
        *map(tracing.identity, parameters.activations),
    )


def get_ready(parameters: Parameters, rows: int) -> bool:
    """Lets `predict_if_ready` serve these arrays, if kernels can read them and the rows are few."""
    if rows > _capacity(parameters):
        return False
    key, arrays = _key(parameters), parameters.arrays
    if key not in _idle and all(allocation.is_readable(array, [arrays[0].dtype]) for array in arrays):
        forget: Callable[[object], object] = partial(_idle.pop, key)
        _idle[key] = [_Direct(parameters)], [weakref.ref(array, forget) for array in arrays]
    return key in _idle


def predict_if_ready(parameters: Parameters, x: object) -> np.ndarray | None:
    """The outputs; or None, unless x is a few finite rows and these arrays have predicted before."""
    found = _idle.get(_key(parameters))
    if not (found and type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind in "fiub"):
        return None
    try:
        direct = found[0].pop()
    except IndexError:  # other threads have them all
        direct = _Direct(parameters)
    try:
        return direct.predict(x)
    finally:
        found[0].append(direct)
