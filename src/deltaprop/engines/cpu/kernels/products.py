"""The three matrix products of backpropagation, which are one loop with different strides."""

from collections.abc import Callable

from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.task import Task
from deltaprop.engines.cpu.compiler.values import I64, Value, minimum, where
from deltaprop.engines.cpu.kernels.zeros import GROUP


def _multiply(
    code: Code,
    task: Task,
    left: Callable[[Value, Value], Value],
    right: Matrix,
    depth: Value,
    lists: Matrix | None,
    shift: Value,
    finish: Callable[[Value, Value, Value], None],
) -> None:
    """For i in the task's range: finish(i + shift, j, the sum over k of left(i, k) * right[k, j]).

    The sums of a tile, a few rows by a few vectors, stay in registers through the whole depth, so
    each load feeds several multiplications. Columns are the outer loop: a panel of `right` stays
    in cache while all rows pass by.
    """
    lanes, spare = code.lanes, code.target.registers - 1  # one holds the current left(i, k)

    def tile(i: Value, j: Value, height: int, width: int) -> None:
        sums = [[code.variable(code.zeros) for _ in range(width)] for _ in range(height)]
        group = (i + shift) // GROUP
        for term in code.loop(0, lists[group, 0].to(I64) if lists else depth):
            k = lists[group, term + 1].to(I64) if lists else term
            vectors = [right.vector(k, j + column * lanes) for column in range(width)]
            for row in range(height):
                factor = left(i + row, k)
                for total, vector in zip(sums[row], vectors, strict=True):
                    total.value += factor * vector
        for row in range(height):
            for column, total in enumerate(sums[row]):
                finish(i + shift + row, j + column * lanes, total.value)

    widest = spare // (GROUP + 1)
    vectors = (right.width + (lanes - 1)) // lanes
    panels = (vectors + (widest - 1)) // widest
    panel = (vectors + panels - 1) // panels
    for first in code.loop(0, vectors, panel):
        for width in code.cases(minimum(panel, vectors - first), range(1, widest + 1)):
            # A narrow tile needs more rows to hide the latency of its additions.
            tall = [2 * GROUP] if not lists and (2 * GROUP + 1) * width <= spare else []
            start = task.first
            for height in (*tall, GROUP, 1):
                stop = start + (task.stop - start) // height * height
                for i in code.loop(start, stop, height):
                    tile(i, first * lanes, height, width)
                start = stop


def weighted_sums(
    code: Code,
    task: Task,
    inputs: Matrix,
    lists: Matrix | None,
    weights: Matrix,
    biases: Matrix,
    sums: Matrix,
) -> None:
    """x W + b. Given deltas, transposed weights and zero biases, it is the backward product."""

    def finish(i: Value, j: Value, total: Value) -> None:
        sums[i, j] = total + biases.vector(0, j)

    _multiply(code, task, lambda i, k: inputs[i, k], weights, inputs.width, lists, code.index(0), finish)


def weight_gradient(
    code: Code, task: Task, inputs: Matrix, lists: Matrix | None, deltas: Matrix, gradient: Matrix
) -> None:
    """xᵀ delta, added to what earlier pieces of the step found."""

    def finish(slot: Value, j: Value, total: Value) -> None:
        gradient[slot, j] = total + where(task.done > 0, gradient.vector(slot, j), 0)

    _multiply(code, task, lambda k, i: inputs[i, k], deltas, task.rows, lists, task.slot - task.first, finish)


def backward_dots(code: Code, task: Task, deltas: Matrix, weights: Matrix, upstream: Matrix) -> None:
    """delta Wᵀ without a transposed copy, which a batch of very few rows can't pay for."""
    for i in code.loop(task.first, task.stop):
        for k in code.loop(0, upstream.width):
            total = code.variable(code.zeros)
            for j in code.loop(0, weights.width, code.lanes):
                total.value += deltas.vector(i, j) * weights.vector(k, j)
            upstream[i, k] = total.value.total()


def transpose(code: Code, task: Task, weights: Matrix, transposed: Matrix) -> None:
    """Square blocks, in registers: interleaving the two halves log2(lanes) times transposes one."""
    lanes, half = code.lanes, code.lanes // 2
    picks = [[start + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for start in (0, half)]
    for k in code.loop(task.first, task.stop, lanes):
        for j in code.loop(0, weights.width, lanes):
            block = [weights.vector(k + row, j) for row in range(lanes)]
            for _ in range(half.bit_length()):
                block = [block[row].shuffle(block[row + half], pick) for row in range(half) for pick in picks]
            for row, vector in enumerate(block):
                transposed[j + row, k] = vector
