"""Backpropagation as phases of kernel calls. Compare `reference.backpropagation`.

Threads wait for each other between phases. In most phases a share is a range of rows. But a large
layer is cut by its inputs, and each share owns a part: those weights never leave its core's cache.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.cpu import allocation, tracing
from deltaprop.engines.cpu.compiler.binding import Call
from deltaprop.engines.cpu.kernels import pointwise, sparsity, transfers
from deltaprop.engines.cpu.layer import Layer, Trainable
from deltaprop.engines.cpu.online_layer import OnlineLayer
from deltaprop.engines.cpu.plan import Plan, Purpose
from deltaprop.engines.cpu.runner import Entry, Phase
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters

IDENTITY = ACTIVATIONS["identity"]
NO_MARKS = np.zeros((0, 1), np.int64)


class UserArrays(NamedTuple):
    """The user's arrays, as kernels can read them. With no loss, `y` takes the outputs."""

    x: Any  # an array, or a CSR matrix's three
    y: np.ndarray
    row_weights: np.ndarray | None = None
    loss: Loss | None = None


class Program:
    def __init__(self, parameters: Parameters, plan: Plan, purpose: Purpose) -> None:
        self._plan, self._purpose, self._activations = plan, purpose, parameters.activations
        self._has_biases, self.dtype = bool(parameters.biases), parameters.weights[0].dtype
        self.phases: list[Phase] = []
        self._layers: list[Layer] = []
        self._outputs: list[np.ndarray] = []
        x = allocation.padded(plan.capacity, parameters.sizes[0], self.dtype)
        for index, outputs in enumerate(parameters.sizes[1:]):
            layer = (Layer if index or plan.background is None else OnlineLayer)(
                index, x, outputs, plan, purpose
            )
            needs_z = purpose.learns and tracing.backward(self._activations[index]).reads(0)
            self._layers.append(layer)
            self._outputs.append(layer.buffer(outputs) if needs_z else layer.z)
            x = layer.buffer(outputs) if purpose.drops(index) else self._outputs[-1]
        self._lay_out_forward()
        if purpose.learns:
            self._lay_out_backward()

    def arrays(self, pick: Callable[[Trainable], np.ndarray]) -> list[np.ndarray]:
        """An array of each layer's weights and biases, laid out like `Parameters.arrays`."""
        weights = [layer.facing(pick(layer.weights)) for layer in self._layers]
        return weights + [pick(layer.biases)[0] for layer in self._layers if self._has_biases]

    def begin(self) -> None:
        self._layers[0].begin()

    def settle(self) -> None:
        self._layers[0].settle()

    def _add(self, by_rows: bool, entries: Callable[[int], Sequence[Entry]]) -> None:
        """Adds each share's entries to the last phase, or to a new one if that is of the other kind."""
        by_rows = by_rows or self._plan.shares == 1
        added = [entries(share) for share in range(self._plan.row_shares if by_rows else self._plan.shares)]
        if any(added):
            if not self.phases or self.phases[-1].by_rows != by_rows:
                self.phases.append(Phase(by_rows, [[] for _ in range(self._plan.shares)]))
            for so_far, more in zip(self.phases[-1].entries, added, strict=False):
                so_far += more

    def _on_rows(self, *entries: Entry) -> None:
        self._add(True, lambda share: entries)

    def _on_spans(self, layer: Layer, entries: Callable[[int, slice], Sequence[Entry]]) -> None:
        self._add(
            not layer.how.owned, lambda share: entries(share, span) if (span := layer.span(share)) else []
        )

    def _lay_out_forward(self) -> None:
        self._on_spans(self._layers[0], lambda share, span: [partial(self._intake, share, span)])
        for index, layer in enumerate(self._layers):
            if index:
                self._on_rows(
                    *self._activate(index - 1), *self._drop(index - 1, self._outputs[index - 1], layer.x)
                )
                if layer.marks is not None:
                    self._on_rows(layer.bind(sparsity.mark, layer.x, layer.marks))
            self._on_spans(layer, layer.forward)
            self._on_rows(*layer.join_parts())
        self._on_rows(self._outlet)

    def _lay_out_backward(self) -> None:
        for index, layer in reversed(list(enumerate(self._layers))):
            if index + 1 < len(self._layers):
                self._lay_out_delta(index)
            if self._has_biases:
                self._add(True, layer.learn_biases)
            self._on_spans(
                layer, partial(layer.backward, upstream=self._layers[index - 1].delta if index else None)
            )
        for layer in self._layers:
            self._add(False, layer.finish)
            if self._has_biases:
                self._add(False, layer.finish_biases)

    def _lay_out_delta(self, index: int) -> None:
        """A hidden layer's, from the dLoss/dx that the layer above left in its buffer."""
        layer, activation = self._layers[index], self._activations[index]
        self._on_rows(*self._drop(index, layer.delta, layer.delta))
        if activation != IDENTITY:
            arguments = [layer.z, self._outputs[index], layer.delta]
            self._on_rows(layer.bind(pointwise.apply, tracing.backward(activation), arguments, layer.delta))
        if layer.delta_marks is not None:
            self._on_rows(layer.bind(sparsity.mark, layer.delta, layer.delta_marks))

    def _intake(self, share: int, span: slice, data: UserArrays) -> Call:
        first = self._layers[0]
        x, marks = first.source(share, span)
        buffers = x, NO_MARKS if marks is None else marks
        if isinstance(data.x, np.ndarray):
            return first.bind(transfers.gather, data.x[:, span], self._plan.background or 0.0, *buffers)
        return first.bind(transfers.scatter, *data.x, span.start, *buffers)

    def _outlet(self, data: UserArrays) -> Call:
        last, output = self._layers[-1], self._activations[-1]
        if data.loss is None:
            return last.bind(pointwise.deliver, tracing.forward(output), last.z, data.y)
        formula = tracing.output_error(data.loss, output)
        return last.bind(pointwise.output_error, formula, last.z, data.y, data.row_weights, last.delta)

    def _activate(self, index: int) -> list[Call]:
        layer, activation = self._layers[index], self._activations[index]
        if activation == IDENTITY:
            return []
        return [layer.bind(pointwise.apply, tracing.forward(activation), [layer.z], self._outputs[index])]

    def _drop(self, index: int, source: np.ndarray, result: np.ndarray) -> list[Call]:
        dropout = self._purpose.dropout
        if dropout is None or not self._purpose.drops(index):
            return []
        settings = dropout.seed, index, dropout.threshold(index), dropout.gain(index)
        return [self._layers[index].bind(pointwise.drop, source, result, *settings)]
