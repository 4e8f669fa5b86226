"""Backpropagation as a list of kernel calls on buffers. Compare `reference.backpropagation`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.cpu import layout
from deltaprop.engines.cpu.compiler import target
from deltaprop.engines.cpu.compiler.binding import Call, Kernel, bind
from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.engines.cpu.kernels import pointwise, products, transfers, zeros
from deltaprop.engines.cpu.kernels.zeros import GROUP, LIST_SLACK, WORD
from deltaprop.engines.interface import Rows
from deltaprop.maths.activations import Activation
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.rules import Rule
from deltaprop.maths.symbols import trace
from deltaprop.parameters import Parameters

FEW_ROWS = 3  # up to here, transposing the weights at each step costs more than it saves
WORTH_SKIPPING = 128  # outputs of a layer after ReLU, from which finding its zeros pays


class Stage(NamedTuple):
    """The calls for one array of weights or biases, which run on `block` of its rows at a time."""

    inputs: int
    block: int
    keeps_gradient: bool  # else each share reuses `block` rows of the buffer, which stay in cache
    gradient: list[Call]
    update: list[Call]


@lru_cache(maxsize=256)
def _formulas(activation: Activation) -> tuple[Formula, Formula]:
    forward = trace(lambda z: [activation.value(z)], 1)
    return Formula(*forward), Formula(*trace(lambda *inputs: [activation.backward(*inputs)], 3))


@lru_cache(maxsize=256)
def _error_formula(loss: Loss, output: Activation) -> Formula:
    return Formula(*trace(partial(loss.value_and_delta, output), 2))


@lru_cache(maxsize=256)
def _rule_formula(rule: Rule) -> Formula:
    def update(gradient: Any, pace: Any, l2: Any, shrink: Any, weights: Any, *memory: Any) -> list[Any]:
        weights, memory = rule.update(weights, gradient, memory, pace, l2, shrink)
        return [weights, *memory]

    return Formula(*trace(update, 5 + rule.slots))


@dataclass
class _Layer:
    weights: np.ndarray
    biases: np.ndarray
    x: np.ndarray
    z: np.ndarray
    a: np.ndarray
    delta: np.ndarray
    marks: np.ndarray | None  # if zeros in x are skipped
    lists: np.ndarray | None
    transposed: np.ndarray | None = None


class Program:
    def __init__(
        self, parameters: Parameters, capacity: int, shares: int, sparse: bool, dropout: Dropout | None = None
    ) -> None:
        self.capacity, self.shares, self.dtype = capacity, shares, parameters.weights[0].dtype
        self._activations, self._dropout = parameters.activations, dropout
        self.arrays = layout.padded_like(parameters.arrays)
        self._layers: list[_Layer] = []
        sizes, count = parameters.sizes, len(parameters.weights)
        self._no_biases = self._buffer(max(sizes[1:]), rows=1)
        x = self._buffer(sizes[0])
        for index, activation in enumerate(self._activations):
            inputs, outputs = sizes[index : index + 2]
            z, delta = self._buffer(outputs), self._buffer(outputs)
            a = self._buffer(outputs) if _formulas(activation)[1].reads(0) else z
            marks = layout.padded(-(-inputs // WORD), capacity, np.uint16) if sparse else None
            lists = self._lists(capacity, inputs) if sparse else None
            biases = self.arrays[count + index] if parameters.biases else self._no_biases
            self._layers.append(_Layer(self.arrays[index], biases, x, z, a, delta, marks, lists))
            x = self._buffer(outputs) if self._drops(index) else a
            sparse = (
                activation.name == "relu"
                and index + 1 < count
                and min(sizes[index + 1 : index + 3]) >= WORTH_SKIPPING
            )

    def load(self, parameters: Parameters) -> None:
        layout.copy_into(self.arrays, parameters.arrays)
        for layer in self._layers:
            if layer.transposed is not None:
                layer.transposed[...] = layer.weights.T

    def intake(self, x: Any) -> list[Call]:
        first = self._layers[0]
        if isinstance(x, np.ndarray):
            x = layout.readable(x, [self.dtype, np.float32, np.float64, np.uint8])
            return [self._bind(transfers.gather, x, first.x), *self._mark(first)]
        starts, columns = (layout.readable(part, [np.int64, np.int32]) for part in (x.indptr, x.indices))
        values = layout.readable(x.data, [self.dtype])
        return [self._bind(transfers.scatter, starts, columns, values, first.x, first.marks)]

    def forward(self) -> list[Call]:
        """Up to the last layer's weighted sums."""
        calls = []
        for index, layer in enumerate(self._layers):
            if index:
                below = self._layers[index - 1]
                calls += (
                    self._activate(index - 1) + self._drop(index - 1, below.a, layer.x) + self._mark(layer)
                )
            if layer.marks is not None:
                calls.append(self._bind(zeros.list_inputs, layer.marks, len(layer.weights), layer.lists))
            calls.append(
                self._bind(products.weighted_sums, layer.x, layer.lists, layer.weights, layer.biases, layer.z)
            )
        return calls

    def delivery(self, result: np.ndarray) -> list[Call]:
        return [*self._activate(-1), self._bind(transfers.deliver, self._layers[-1].a, result)]

    def output_error(self, loss: Loss, rows: Rows) -> list[Call]:
        last = self._layers[-1]
        y = (
            layout.readable(rows.y[:, None], [np.int64])
            if rows.y.ndim == 1
            else layout.readable(rows.y, [self.dtype])
        )
        weights = None if rows.weights is None else layout.readable(rows.weights, [self.dtype])
        formula = _error_formula(loss, self._activations[-1])
        return [self._bind(pointwise.output_error, formula, last.z, y, weights, last.delta)]

    def backward(self) -> list[Call]:
        calls = []
        for index in reversed(range(len(self._layers) - 1)):
            layer, above = self._layers[index : index + 2]
            upstream = layer.delta
            if self.capacity <= FEW_ROWS:
                calls.append(self._bind(products.backward_dots, above.delta, above.weights, upstream))
            else:
                above.transposed = layout.padded_like([above.weights.T])[0]
                arguments = (above.delta, None, above.transposed, self._no_biases, upstream)
                calls.append(self._bind(products.weighted_sums, *arguments))
            calls += self._drop(index, upstream, upstream)
            formula = _formulas(self._activations[index])[1]
            calls.append(self._bind(pointwise.apply, formula, [layer.z, layer.a, upstream], layer.delta))
        return calls

    def gradient_stages(self, gradients: Sequence[np.ndarray]) -> list[Stage]:
        return [
            Stage(len(gradient), self._block(gradient), True, self._gradient(index, gradient), [])
            for index, gradient in enumerate(gradients)
        ]

    def update_stages(self, rule: Rule, memory: Sequence[Sequence[np.ndarray]], batch: int) -> list[Stage]:
        stages = []
        for index, array in enumerate(self.arrays):
            (layer, x), is_weights = self._source(index), index < len(self._layers)
            state = [array, *(slot[index] for slot in memory)]
            update = partial(self._bind, pointwise.update, _rule_formula(rule), state, float(is_weights))
            if batch == 1:
                lists = layer.lists if is_weights and not rule.slots and not rule.weight_decay else None
                stages.append(Stage(len(array), len(array), False, [], [update(layer.delta, x, lists)]))
                continue
            block, keeps = self._block(array), batch > self.capacity
            gradient = self._buffer(array.shape[1], rows=len(array) if keeps else self.shares * block)
            calls = [update(gradient, None, None)]
            if is_weights and layer.transposed is not None:
                calls.append(self._bind(products.transpose, array, layer.transposed))
            stages.append(Stage(len(array), block, keeps, self._gradient(index, gradient), calls))
        return stages

    def _source(self, index: int) -> tuple[_Layer, np.ndarray]:
        """The layer that one of `arrays` belongs to, and the inputs that it multiplies."""
        layer = self._layers[index % len(self._layers)]
        return layer, layer.x if index < len(self._layers) else np.ones((self.capacity, 1), self.dtype)

    def _gradient(self, index: int, gradient: np.ndarray) -> list[Call]:
        layer, x = self._source(index)
        if layer.marks is None or x is not layer.x:
            return [self._bind(products.weight_gradient, x, None, layer.delta, gradient)]
        lists = self._lists(len(gradient), self.capacity)
        return [
            self._bind(zeros.list_rows, layer.marks, lists),
            self._bind(products.weight_gradient, x, lists, layer.delta, gradient),
        ]

    def _block(self, array: np.ndarray) -> int:
        """Rows of weights whose gradient is still in the first cache when the update reads it."""
        return WORD * max(1, 128 // layout.round_up(array.shape[1], WORD) // self.shares)

    def _activate(self, index: int) -> list[Call]:
        layer = self._layers[index]
        return [self._bind(pointwise.apply, _formulas(self._activations[index])[0], [layer.z], layer.a)]

    def _drops(self, index: int) -> bool:
        return self._dropout is not None and any(self._dropout.rates[index : index + 1])

    def _drop(self, index: int, source: np.ndarray, result: np.ndarray) -> list[Call]:
        if self._dropout is None or not self._drops(index):
            return []
        seed, threshold, gain = self._dropout.seed, self._dropout.threshold(index), self._dropout.gain(index)
        return [self._bind(pointwise.drop, source, result, seed, index, threshold, gain)]

    def _mark(self, layer: _Layer) -> list[Call]:
        return [] if layer.marks is None else [self._bind(zeros.mark, layer.x, layer.marks)]

    def _lists(self, members: int, terms: int) -> np.ndarray:
        return layout.padded(-(-members // GROUP), terms + LIST_SLACK, np.int32)

    def _buffer(self, width: int, rows: int = 0) -> np.ndarray:
        return layout.padded(rows or self.capacity, width, self.dtype)

    def _bind(self, kernel: Kernel, *arguments: Any) -> Call:
        return bind(kernel, target.host(), self.dtype, *arguments)
