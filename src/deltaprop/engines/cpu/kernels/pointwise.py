"""Activations, dropout, losses and updates: the formulas of `maths`, run along rows."""

from functools import partial

from llvmlite import ir

from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.engines.cpu.compiler.values import I32, Value, where
from deltaprop.engines.cpu.compiler.work_item import WorkItem
from deltaprop.engines.cpu.kernels.transfers import AHEAD
from deltaprop.maths.dropout import unit_hash


def apply(code: Code, task: WorkItem, formula: Formula, arguments: list[Matrix], result: Matrix) -> None:
    def load(i: Value, j: Value) -> list[Value]:
        return [argument.vector(i, j) for argument in arguments]

    for i in code.loop(task.first, task.stop):
        for j, (vector,) in formula.on_row(code, result.width, partial(load, i)):
            result[i, j] = vector
        result.clear_padding(i)


def deliver(code: Code, task: WorkItem, formula: Formula, sums: Matrix, result: Matrix) -> None:
    """The last activation, straight into the user's array."""
    for i in code.loop(task.first, task.stop):
        for j, (vector,) in formula.on_row(code, sums.width, lambda j, i=i: [sums.vector(i, j)]):  # type: ignore[misc]
            result.store_only_inside(task.source_row(i), j, vector)


def drop(
    code: Code,
    task: WorkItem,
    source: Matrix,
    result: Matrix,
    seed: Value,
    layer: Value,
    threshold: Value,
    gain: Value,
) -> None:
    for i in code.loop(task.first, task.stop):
        for j in code.loop(0, result.width, code.lanes):
            place = (seed, task.step, layer, task.done + i, code.columns(j))
            kept = unit_hash(*(number.to(I32) for number in place)) >= threshold.to(I32)
            result[i, j] = source.vector(i, j) * where(kept, gain, 0)


def output_error(
    code: Code,
    task: WorkItem,
    formula: Formula,
    sums: Matrix,
    targets: Matrix,
    row_weights: Matrix | None,
    deltas: Matrix,
    unit: Value | None = None,
) -> None:
    """Adds up the loss and leaves the last layer's deltas. Whole-number targets are classes.

    A formula for curvature has a third input, which marks one `unit`.
    """
    labelled = isinstance(targets.element, ir.IntType)

    def load(i: Value, row: Value, j: Value) -> list[Value]:
        y = code.columns(j).equals(targets[row, 0].to(I32)) if labelled else targets.vector_inside(row, j)
        return [sums.vector(i, j), y, *([code.columns(j).equals(unit.to(I32))] if unit else [])]

    total = code.variable(code.zeros)
    for i in code.loop(task.first, task.stop):
        row = task.source_row(i)
        targets.prefetch(task.source_row(i + 8 * AHEAD), 0)
        for j, (losses, delta) in formula.on_row(code, sums.width, partial(load, i, row)):
            if row_weights:
                losses, delta = losses * row_weights[0, row], delta * row_weights[0, row]
            total.value += where(code.inside(j, sums.width), losses, 0)
            deltas.store_inside(i, j, delta)
    task.loss.value += total.value.total().to(ir.DoubleType())


def update(
    code: Code,
    task: WorkItem,
    optimizer: Formula,
    state: list[Matrix],
    penalised: Value,
    gradient: Matrix,
    inputs: Matrix | None,
) -> None:
    """Once the step closes, moves the weights, which are state[0]; the rule's memory is the rest.

    With `inputs`, the step has one row and `gradient` is its delta: their outer product is formed
    on the way. Padding needs no mask, since a zero gradient leaves a zero weight as it is.
    """
    weights, scale, step_size = state[0], task.factor("scale"), task.factor("step_size")
    l2, shrink = (task.factor(name) * penalised for name in ("l2", "shrink"))

    def load(k: Value, factor: Value, j: Value) -> list[Value]:
        slopes = gradient.vector(0 if inputs else k, j) * factor
        return [slopes, step_size, l2, shrink, *(each.vector(k, j) for each in state)]

    squares = code.variable(code.zeros)
    for k in code.loop(0, weights.height * task.closes):
        factor = scale * inputs[0, k] if inputs else scale
        sums = [code.variable(code.zeros) for _ in range(2)]  # they take turns, so that neither waits
        for j, results in optimizer.on_row(code, weights.width, partial(load, k, factor)):
            before = weights.vector(k, j)
            sums[0].value, sums[1].value = sums[1].value, sums[0].value + before * before
            for matrix, vector in zip(state, results, strict=True):
                matrix[k, j] = vector
        squares.value += sums[0].value + sums[1].value
    with code.when(l2.differs(0)):
        task.squares.value += squares.value.total().to(ir.DoubleType())
