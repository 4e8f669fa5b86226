"""The matrix products of backpropagation: result[i, j] = the sum over k of left[i, k] * right[k, j].

A tile of sums stays in registers while k runs. `right` is taken a block at a time, a few vectors
wide and few enough terms deep to stay in the first cache while every i passes by.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from deltaprop.engines.cpu.compiler.code import Code, Matrix, Variable
from deltaprop.engines.cpu.compiler.processor import Processor
from deltaprop.engines.cpu.compiler.values import Value, maximum, minimum, where
from deltaprop.engines.cpu.compiler.work_item import WorkItem
from deltaprop.engines.cpu.kernels.sparsity import WORD, take_bit

BLOCK_BYTES = 28 * 1024  # of `right`; first caches hold 32 KiB or more
TILE_DEPTH = 128  # terms in a block, without marks
LINE_DEPTH = 16  # for a single line, which reads each weight once: no more rows than the processor follows
BUSY = 8  # independent sums that keep the multipliers busy: two start in a cycle, and take four


class _Product(NamedTuple):
    left: Callable[[Value, Value], Value]
    right: Matrix
    result: Matrix
    start: Matrix  # what the sums begin from
    lines: tuple[Value, Value]  # the range of i
    terms: tuple[Value, Value]  # the range of k

    def blocks(self, code: Code, depth: int) -> Iterator[tuple[Value, Value, Matrix]]:
        """Ranges of terms, at least one, each with the sums so far."""
        first, stop = self.terms
        for top in code.loop(first, maximum(stop, first + 1), depth):
            yield top, minimum(top + depth, stop), self.start.or_else(top.equals(first), self.result)

    def store(self, code: Code, i: Value, j: Value, vectors: Sequence[Value]) -> None:
        for column, vector in enumerate(vectors):
            self.result[i, j + column * code.lanes] = vector


def panels(code: Code, width: Value, widest: int) -> Iterator[tuple[Value, int]]:
    """Cuts columns into panels: each one's first column, and its vectors. The last two are alike."""
    vectors, done = (width + (code.lanes - 1)) // code.lanes, code.variable(0)
    with code.as_long_as(lambda: done.value < vectors):
        first, left = done.value, vectors - done.value
        count = where(left > widest, minimum((left + 1) // 2, widest), left)
        for option in code.cases(count, range(1, widest + 1)):
            yield first * code.lanes, option
        done.value += count


def widest_line(processor: Processor) -> int:
    return min(BLOCK_BYTES // WORD // processor.vector_bytes, processor.registers - 2, 16)


def _in_tiles(code: Code, product: _Product) -> None:
    """Several lines at once, so that each load of `right` feeds several multiplications."""
    spare, (first, stop) = code.processor.registers - 1, product.lines  # one register holds left[i, k]
    widest = spare // 5

    def tile(i: Value, j: Value, height: int, width: int, top: Value, bottom: Value, so_far: Matrix) -> None:
        lines = [minimum(i + line, stop - 1) for line in range(height)]  # past the end, the last again
        sums = [[code.variable(vector) for vector in so_far.vectors(line, j, width)] for line in lines]
        for k in code.loop(top, bottom):
            vectors = product.right.vectors(k, j, width)
            for line, totals in zip(lines, sums, strict=True):
                _add_multiples(totals, product.left(line, k), vectors)
        for line, totals in zip(lines, sums, strict=True):
            product.store(code, line, j, [total.value for total in totals])

    for block in product.blocks(code, TILE_DEPTH):
        for j, width in panels(code, product.right.width, widest):
            height = min(BUSY, spare // width - 1)
            short = (height + 1) // 2
            for i in code.loop(first, stop - short, height):
                tile(i, j, height, width, *block)
            rest = (stop - first) % height
            with code.when((rest > 0) & (rest <= short)):
                tile(stop - rest, j, short, width, *block)


def _in_lines(code: Code, product: _Product, marks: Callable[[Value, Value], Value] | None) -> None:
    """One line at a time, with only the terms that `marks(word, i)` has a bit for."""
    for top, bottom, so_far in product.blocks(code, WORD if marks else LINE_DEPTH):
        is_first = top.equals(product.terms[0])
        for j, width in panels(code, product.right.width, widest_line(code.processor)):
            for i in code.loop(*product.lines):
                word = marks((top - product.terms[0]) // WORD, i) if marks else code.index(1)
                bits = code.variable(where(top < bottom, word, 0))
                with code.when(bits.value.differs(0) | is_first):
                    sums = [code.variable(vector) for vector in so_far.vectors(i, j, width)]
                    if marks:
                        _add_marked_terms(code, product, sums, i, j, top, bits)
                    else:
                        for k in code.loop(top, bottom):
                            _add_multiples(sums, product.left(i, k), product.right.vectors(k, j, width))
                    product.store(code, i, j, [total.value for total in sums])


def _add_marked_terms(
    code: Code, product: _Product, sums: list[Variable], i: Value, j: Value, top: Value, bits: Variable
) -> None:
    """A narrow panel takes two terms at once, into sums of their own, so that neither waits."""
    width = len(sums)
    seconds = [code.variable(code.zeros) for _ in sums] if 2 * width <= BUSY else []
    with code.as_long_as(lambda: bits.value.differs(0)):
        k = top + take_bit(bits)
        _add_multiples(sums, product.left(i, k), product.right.vectors(k, j, width))
        if seconds:
            present = bits.value.differs(0)
            k = where(present, top + take_bit(bits), k)
            _add_multiples(
                seconds, product.left(i, k) * present.to(code.real), product.right.vectors(k, j, width)
            )
    for total, second in zip(sums, seconds, strict=False):
        total.value += second.value


def _add_multiples(sums: Sequence[Variable], factor: Value, vectors: Sequence[Value]) -> None:
    for total, vector in zip(sums, vectors, strict=True):
        total.value += factor * vector


def _multiply(code: Code, product: _Product, marks: Matrix | None, by_lines: bool) -> None:
    if marks or by_lines:
        _in_lines(code, product, (lambda word, i: marks[word, i]) if marks else None)
    else:
        _in_tiles(code, product)


def weighted_sums(
    code: Code,
    task: WorkItem,
    inputs: Matrix,
    marks: Matrix | None,
    weights: Matrix,
    biases: Matrix,
    sums: Matrix,
    by_lines: bool,
) -> None:
    """x W + b. Given deltas, transposed weights and zero biases, it is the backward product."""
    ranges = (task.first, task.stop), (code.index(0), inputs.width)
    _multiply(code, _Product(lambda i, k: inputs[i, k], weights, sums, biases, *ranges), marks, by_lines)


def weight_gradient(
    code: Code,
    task: WorkItem,
    inputs: Matrix,
    columns: Matrix | None,
    deltas: Matrix,
    zeros: Matrix,
    gradient: Matrix,
    by_lines: bool,
) -> None:
    """xᵀ delta, added to what earlier pieces of the step found."""
    start, ranges = (
        gradient.or_else(task.done > 0, zeros),
        ((code.index(0), inputs.width), (task.first, task.stop)),
    )
    _multiply(code, _Product(lambda k, i: inputs[i, k], deltas, gradient, start, *ranges), columns, by_lines)


def outer_products(code: Code, task: WorkItem, inputs: Matrix, deltas: Matrix, result: Matrix) -> None:
    """Each row's own gradient, flattened. What spills past one stretch is overwritten by the next."""
    for i in code.loop(task.first, task.stop):
        for k in code.loop(0, inputs.width):
            for j in code.loop(0, deltas.width, code.lanes):
                result[i, k * deltas.width + j] = inputs[i, k] * deltas.vector(i, j)


def dots(code: Code, task: WorkItem, left: Matrix, right: Matrix, start: Matrix, result: Matrix) -> None:
    """left rightᵀ + start, with no transposed copy. Each sum ends by adding up its vector's lanes."""

    def tile(i: Value, k: Value, height: int, width: int) -> None:
        sums = [[code.variable(code.zeros) for _ in range(width)] for _ in range(height)]
        for j in code.loop(0, left.width, code.lanes):
            vectors = [right.vector(k + column, j) for column in range(width)]
            for line, totals in enumerate(sums):
                _add_multiples(totals, left.vector(i + line, j), vectors)
        for line, totals in enumerate(sums):
            for column, total in enumerate(totals):
                result[i + line, k + column] = total.value.total() + start[0, k + column]

    for k, width in _groups(code, code.index(0), right.height, (3, 1)):
        for i, height in _groups(code, task.first, task.stop, (4, 2, 1)):
            tile(i, k, height, width)


def _groups(code: Code, start: Value, stop: Value, sizes: Sequence[int]) -> Iterator[tuple[Value, int]]:
    for size in sizes:
        end = start + (stop - start) // size * size
        for first in code.loop(start, end, size):
            yield first, size
        start = end


def transpose(code: Code, task: WorkItem, weights: Matrix, transposed: Matrix) -> None:
    """Square blocks, in registers. Shuffles are cheapest within 16 bytes, so those squares go first."""
    lanes = code.lanes
    small = 16 // weights.itemsize
    for k in code.loop(0, weights.height, lanes):
        for j in code.loop(0, weights.width, lanes):
            rows = [weights.vector(k + row, j) for row in range(lanes)]
            squares = [_interleave(rows[top : top + small], 1) for top in range(0, lanes, small)]
            for row, alike in enumerate(zip(*squares, strict=True)):
                for group, vector in enumerate(_interleave(alike, small)):
                    transposed[j + group * small + row, k] = vector


def _interleave(rows: Sequence[Value], unit: int) -> Sequence[Value]:
    """Transposes squares of len(rows) units of lanes: interleaving the halves log2 times does that."""
    lanes, span, half = rows[0].lanes, len(rows) * unit, len(rows) // 2
    picks = [
        [
            lane // span * span
            + (start + lane % span // unit // 2) * unit
            + lane % unit
            + lane // unit % 2 * lanes
            for lane in range(lanes)
        ]
        for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        rows = [rows[row].shuffle(rows[row + half], pick) for row in range(half) for pick in picks]
    return rows
