"""A first layer that learns by `kernels.online`. Its `x` holds the inputs less their background."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.cpu import allocation, tracing
from deltaprop.engines.cpu.compiler.binding import Call
from deltaprop.engines.cpu.kernels import online
from deltaprop.engines.cpu.layer import Layer


class _OnlineArrays(NamedTuple):
    """Of one share's inputs, in the order in which the kernels take them."""

    stored: np.ndarray
    aside: np.ndarray
    scalars: np.ndarray
    products: np.ndarray


class OnlineLayer(Layer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._states = [
            _OnlineArrays(
                self.weights.values[span],
                self.buffer(self.outputs, 2),
                self._scalars(),
                self.buffer(self.outputs),
            )
            for span in map(self.span, range(self._plan.shares))
            if span
        ]

    def _scalars(self) -> np.ndarray:
        return allocation.padded(1, 4, np.float64)[0]  # in a line of cache that no other share writes to

    def begin(self) -> None:
        for stored, aside, scalars, _ in self._states:
            aside[online.COMMON], aside[online.ROW_SUM] = 0, stored.sum(axis=0, dtype=np.float64)
            scalars[online.GAIN], scalars[online.SQUARES] = (
                1,
                np.einsum("ij,ij->", stored, stored, dtype=np.float64),
            )

    @np.errstate(over="ignore", invalid="ignore")  # training reports divergence
    def settle(self) -> None:
        for stored, aside, scalars, _ in self._states:
            stored += aside[online.COMMON]
            stored *= scalars[online.GAIN]
        self.begin()

    def forward(self, share: int, span: slice) -> list[Call]:
        source, state = self.source(share, span), self._states[share]
        return [
            self._product(*source, state.stored, self.zeros, state.products),
            self.bind(
                online.complete_sums, *source, self._plan.background, *state[1:], *self._destination(share)
            ),
        ]

    def backward(self, share: int, span: slice, upstream: np.ndarray | None) -> list[Call]:
        optimizer, source = tracing.update(self._purpose.optimizer), self.source(share, span)
        return [
            self.bind(
                online.step, optimizer, *source, self._plan.background, *self._states[share], self.delta
            )
        ]
