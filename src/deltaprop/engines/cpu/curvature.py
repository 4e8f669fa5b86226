"""JᵀJ for Levenberg-Marquardt. Each share sums its own rows' part, a piece at a time, so J is never whole."""

from functools import partial

import numpy as np

from deltaprop.engines.cpu import allocation, tracing
from deltaprop.engines.cpu.compiler.binding import Call
from deltaprop.engines.cpu.kernels import pointwise, products, transfers
from deltaprop.engines.cpu.layer import MOST_BLOCKS
from deltaprop.engines.cpu.program import Program, UserArrays

BLOCK = 24  # rows of the triangle at a time: a multiple of most tiles' heights


class CurvatureProgram(Program):
    total: np.ndarray  # its lower triangle, after a run

    def _lay_out_backward(self) -> None:
        ones, layers, bind = np.ones((self._plan.capacity, 1), self.dtype), self._layers, self._layers[0].bind
        factors = [(layer.x, layer.delta) for layer in layers]
        factors += [(ones, layer.delta) for layer in layers if self._has_biases]
        *starts, size = np.cumsum([0, *(x.shape[1] * delta.shape[1] for x, delta in factors)]).tolist()
        jacobian = allocation.padded(self._plan.capacity, size + allocation.PAD, self.dtype)[:, :size]
        fill = [
            bind(products.outer_products, *pair, jacobian[:, at:])
            for pair, at in zip(factors, starts, strict=True)
        ]

        shares, height = self._plan.row_shares, allocation.round_up(max(1, size // MOST_BLOCKS), BLOCK)
        blocks = [(slice(top, top + height), slice(top + height)) for top in range(0, size, height)]
        parts, zeros = (
            allocation.padded(shares * size, size, self.dtype),
            allocation.padded(1, size, self.dtype)[0],
        )
        self.total = parts[:size]

        def triangle(afresh: bool, share: int) -> list[Call]:
            calls = []
            for rows, columns in blocks:
                part, factors = (
                    parts[share * size :][:size][rows, columns],
                    (jacobian[:, rows], None, jacobian[:, columns]),
                )
                calls.append(bind(products.weight_gradient, *factors, zeros if afresh else part, part, False))
            return calls

        triangles = [[triangle(afresh, share) for share in range(shares)] for afresh in (True, False)]
        for unit in range(layers[-1].outputs):
            self._on_rows(partial(self._seed, unit))
            for index in reversed(range(1, len(layers))):
                self._on_spans(
                    layers[index], partial(layers[index].send_back, upstream=layers[index - 1].delta)
                )
                self._lay_out_delta(index - 1)
            self._on_rows(*fill)
            self._add(True, triangles[unit > 0].__getitem__)
        joins = [
            bind(transfers.add_up, self.total[each], shares, size, 0, self.total[each]) for each in blocks
        ]
        self._add(False, lambda share: joins if shares > 1 and not share else [])

    def _seed(self, unit: int, data: UserArrays) -> Call:
        last, formula = self._layers[-1], tracing.curvature_delta(data.loss, self._activations[-1])
        roots = None if data.row_weights is None else np.sqrt(data.row_weights)
        return last.bind(pointwise.output_error, formula, last.z, data.y, roots, last.delta, unit)
