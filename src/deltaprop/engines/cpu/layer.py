"""One layer's buffers, and the kernel calls for its products and its update.

Most methods take a `span` of the layer's inputs, which is a range of rows of its weights.
"""

from typing import Any

import numpy as np

from deltaprop.engines.cpu import allocation, tracing
from deltaprop.engines.cpu.allocation import PAD, round_up
from deltaprop.engines.cpu.compiler import processor
from deltaprop.engines.cpu.compiler.binding import Call, Kernel, bind
from deltaprop.engines.cpu.kernels import pointwise, products, sparsity, transfers
from deltaprop.engines.cpu.kernels.sparsity import WORD
from deltaprop.engines.cpu.plan import Plan, Purpose

FEW_ROWS = 12  # up to here, transposing the weights costs more than it saves
BLOCK_CELLS = 8192  # of weights whose gradient is still in the first cache when the update reads it
MOST_BLOCKS = 64  # of a layer, as each takes Python some microseconds to lay out


class Trainable:
    """Weights or biases, with the rule's memory and a gradient for each share that finds its own."""

    def __init__(self, shape: tuple[int, int], dtype: np.dtype, purpose: Purpose, copies: int) -> None:
        slots = purpose.optimizer.slots if purpose.optimizer else 0
        self.state = [allocation.padded(*shape, dtype) for _ in range(1 + slots)]
        self.values, self.copies, self.apart = self.state[0], copies, round_up(shape[0], PAD)
        self.gradients = allocation.padded(copies * self.apart, shape[1], dtype)

    def gradient(self, share: int) -> np.ndarray:
        return self.gradients[share * self.apart :][: len(self.values)]


class Layer:
    def __init__(self, index: int, x: np.ndarray, outputs: int, plan: Plan, purpose: Purpose) -> None:
        self._plan, self._purpose, self._dtype, self.how = plan, purpose, x.dtype, plan.layers[index]
        self.x, self.inputs, self.outputs = x, x.shape[1], outputs
        self.z, self.delta = self.buffer(outputs), self.buffer(outputs)
        self.zeros = self.buffer(max(self.inputs, outputs), 1)[0]
        self._scratches: dict[tuple[int, str], np.ndarray] = {}

        self._owners = len(self.how.cuts) - 1 if self.how.owned else 1
        self._apart = round_up(plan.capacity, PAD)  # rows from one owner's part of the sums to the next
        self._parts = self.buffer(outputs, self._apart * self._owners) if self.how.owned else self.z
        # Owners copy in the user's rows themselves. In one buffer, they would fight over lines of cache.
        copies = [x, *(self.buffer(self.inputs) for _ in range(0 if index else self._owners - 1))]
        self._sources = [(copy, self._marks(self.inputs, self.how.skips_inputs)) for copy in copies]
        self.marks = self._sources[0][1]
        self._transposes = plan.capacity > FEW_ROWS * (1 if self.how.owned else plan.row_shares)
        self.delta_marks = self._marks(outputs, self.how.skips_deltas and self._transposes)

        # With one finder and one piece, a gradient is used at once, and needs no array of its own.
        finders = plan.row_shares if purpose.learns else 0
        self._sums_gradients = finders > 1 and not self.how.cuts
        copies_kept = (
            finders if self._sums_gradients else int(purpose.gradient or (finders and plan.has_pieces))
        )
        shape = (outputs, self.inputs) if self.how.flipped else (self.inputs, outputs)
        self.weights = Trainable(shape, x.dtype, purpose, copies_kept)
        self.biases = Trainable((1, outputs), x.dtype, purpose, finders)

    def buffer(self, width: int, rows: int = 0) -> np.ndarray:
        return allocation.padded(rows or self._plan.capacity, width, self._dtype)

    def bind(self, kernel: Kernel, *arguments: Any) -> Call:
        return bind(kernel, processor.host(), self._dtype, *arguments)

    def facing(self, array: np.ndarray) -> np.ndarray:
        """An array of the weights' kind, with a row for each input."""
        return array.T if self.how.flipped else array

    def span(self, share: int) -> slice | None:
        """The inputs that a share multiplies: those that it owns or, if it takes rows, all."""
        if self.how.owned:
            return self._cut(share)
        return slice(0, self.inputs) if share < self._plan.row_shares else None

    def source(self, share: int, span: slice) -> tuple[np.ndarray, np.ndarray | None]:
        """Those inputs, and their marks."""
        x, marks = self._sources[share % len(self._sources)]
        return x[:, span], None if marks is None else marks[span.start // WORD : -(-span.stop // WORD)]

    def begin(self) -> None:
        """Called once new weights are in place."""

    def settle(self) -> None:
        """Called before the weights are read."""

    def forward(self, share: int, span: slice) -> list[Call]:
        """The weighted sums or, in an owned layer, this share's part of them."""
        if self.how.flipped:
            return [self.bind(products.dots, self.x, self.weights.values, *self._destination(share))]
        return [
            self._product(*self.source(share, span), self.weights.values[span], *self._destination(share))
        ]

    def join_parts(self) -> list[Call]:
        arguments = self._parts, self._owners, self._apart, 1, self.z
        return [self.bind(transfers.add_up, *arguments)] if self.how.owned else []

    def backward(self, share: int, span: slice, upstream: np.ndarray | None) -> list[Call]:
        """dLoss/dx, and the gradient and the update unless they are left to `finish`."""
        return self._by_blocks(share, span, upstream, learns=self.how.owned or not self.how.cuts)

    def send_back(self, share: int, span: slice, upstream: np.ndarray) -> list[Call]:
        """dLoss/dx alone."""
        return self._by_blocks(share, span, upstream, learns=False)

    def finish(self, share: int) -> list[Call]:
        """What had to wait until every share's rows were through."""
        calls = self._update_summed(self.weights, share)
        if not self.how.owned and (span := self._cut(share)):
            calls += self._by_blocks(share, span, None, learns=True)
        return calls

    def finish_biases(self, share: int) -> list[Call]:
        return self._update_summed(self.biases, share)

    def learn_biases(self, share: int) -> list[Call]:
        """Biases are the weights of an input that is always one."""
        ones, gradient = np.ones((self._plan.capacity, 1), self._dtype), self.biases.gradient(share)
        if self._purpose.optimizer and self._plan.capacity == 1:
            return [self._update(self.biases, slice(1), self.delta, ones)]
        calls = [self.bind(products.weight_gradient, ones, None, self.delta, self.zeros, gradient, True)]
        if self._purpose.optimizer and self.biases.copies == 1:
            calls.append(self._update(self.biases, slice(1), gradient))
        return calls

    def _update_summed(self, trained: Trainable, share: int) -> list[Call]:
        """Adds up the shares' gradients, for this share's rows of the array, and takes the step."""
        first, stop = (len(trained.values) * each // self._plan.shares for each in (share, share + 1))
        if trained.copies < 2 or first == stop or not self._purpose.optimizer:
            return []
        total = self.buffer(trained.values.shape[1], stop - first)
        parts = trained.gradients[first:], trained.copies, trained.apart
        return [
            self.bind(transfers.add_up, *parts, 0, total),
            self._update(trained, slice(first, stop), total),
        ]

    def _cut(self, share: int) -> slice | None:
        return slice(*self.how.cuts[share : share + 2]) if share + 1 < len(self.how.cuts) else None

    def _destination(self, share: int) -> tuple[np.ndarray, np.ndarray]:
        """The biases that a share adds, and where its sums go."""
        owner = share % self._owners
        return self.zeros if owner else self.biases.values[0], self._parts[owner * self._apart :]

    def _by_blocks(self, share: int, span: slice, upstream: np.ndarray | None, learns: bool) -> list[Call]:
        """Does all that there is to do with a block of weights while it is in cache."""
        calls, columns = [], None
        if learns and self.marks is not None and self._plan.capacity > 1:
            columns, start = (
                allocation.marks(self._plan.capacity, round_up(span.stop, WORD)),
                span.start // WORD * WORD,
            )
            calls.append(self.bind(sparsity.mark_columns, self.source(share, span)[1], columns[:, start:]))
        size = max(BLOCK_CELLS // self.outputs, self.inputs // MOST_BLOCKS, 1)
        size = self.inputs if self.how.flipped else round_up(size, WORD if self._transposes else PAD)
        for first in range(span.start, span.stop, size):
            block = slice(first, min(first + size, span.stop))
            if upstream is not None:
                calls += self._upstream(share, block, upstream[:, block])
            if learns:
                calls += self._learn(share, block, None if columns is None else columns[:, block])
        return calls

    def _upstream(self, share: int, block: slice, upstream: np.ndarray) -> list[Call]:
        if self.how.flipped:
            return [self._product(self.delta, None, self.weights.values, self.zeros, upstream)]
        weights = self.weights.values[block]
        if not self._transposes:
            return [self.bind(products.dots, self.delta, weights, self.zeros, upstream)]
        transposed = self._scratch(share, "transposed", *weights.T.shape)
        return [
            self.bind(products.transpose, weights, transposed),
            self._product(self.delta, self.delta_marks, transposed, self.zeros, upstream),
        ]

    def _learn(self, share: int, block: slice, columns: np.ndarray | None) -> list[Call]:
        left, right = self.source(share, block)[0], self.delta
        if self.how.flipped:
            left, right, block = right, left, slice(self.outputs)
        if self._purpose.optimizer and self._plan.capacity == 1:
            return [self._update(self.weights, block, right, left)]
        if self.weights.copies:
            gradient = self.weights.gradient(share % self.weights.copies)[block]
        else:
            gradient = self._scratch(share, "gradient", left.shape[1], right.shape[1])
        by_lines = columns is None and left.shape[1] == 1
        calls = [self.bind(products.weight_gradient, left, columns, right, self.zeros, gradient, by_lines)]
        if self._purpose.optimizer and not self._sums_gradients:
            calls.append(self._update(self.weights, block, gradient))
        return calls

    def _product(self, left: np.ndarray, marks: np.ndarray | None, *rest: np.ndarray) -> Call:
        return self.bind(
            products.weighted_sums, left, marks, *rest, marks is None and self._plan.capacity == 1
        )

    def _update(
        self, trained: Trainable, rows: slice, gradient: np.ndarray, x: np.ndarray | None = None
    ) -> Call:
        state, penalised = [array[rows] for array in trained.state], float(trained is self.weights)
        return self.bind(
            pointwise.update, tracing.update(self._purpose.optimizer), state, penalised, gradient, x
        )

    def _scratch(self, share: int, use: str, rows: int, width: int) -> np.ndarray:
        """The same memory for each of a share's blocks, the first of which is the largest."""
        if (share, use) not in self._scratches:
            self._scratches[share, use] = self.buffer(width, rows)
        return self._scratches[share, use][:rows, :width]

    def _marks(self, terms: int, wanted: bool) -> np.ndarray | None:
        return allocation.marks(terms, self._plan.capacity) if wanted else None
