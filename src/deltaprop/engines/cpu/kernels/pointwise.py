"""Activations, dropout, losses and updates: the formulas of `maths`, run along rows."""

from functools import partial

from llvmlite import ir

from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.engines.cpu.compiler.task import Task
from deltaprop.engines.cpu.compiler.values import I32, I64, Value, where
from deltaprop.engines.cpu.kernels.transfers import AHEAD
from deltaprop.maths.dropout import lot


def apply(code: Code, task: Task, formula: Formula, arguments: list[Matrix], result: Matrix) -> None:
    def load(i: Value, j: Value) -> list[Value]:
        return [argument.vector(i, j) for argument in arguments]

    for i in code.loop(task.first, task.stop):
        for j, (vector,) in formula.on_row(code, result.width, partial(load, i)):
            result.store_inside(i, j, vector)


def drop(
    code: Code,
    task: Task,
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
            kept = lot(*(number.to(I32) for number in place)) >= threshold.to(I32)
            result[i, j] = source.vector(i, j) * where(kept, gain, 0)


def output_error(
    code: Code,
    task: Task,
    formula: Formula,
    sums: Matrix,
    targets: Matrix,
    row_weights: Matrix | None,
    deltas: Matrix,
) -> None:
    """Adds up the loss and leaves the last layer's deltas. Whole-number targets are classes."""
    labelled = isinstance(targets.element, ir.IntType)

    def load(i: Value, row: Value, j: Value) -> list[Value]:
        if labelled:
            return [sums.vector(i, j), code.columns(j).equals(targets[row, 0].to(I32))]
        return [sums.vector(i, j), targets.vector_inside(row, j)]

    total = code.variable(code.zeros)
    for i in code.loop(task.first, task.stop):
        row = task.source_row(i)
        targets.prefetch(task.source_row(i + 2 * AHEAD), 0)
        for j, (losses, delta) in formula.on_row(code, sums.width, partial(load, i, row)):
            if row_weights:
                losses, delta = losses * row_weights[0, row], delta * row_weights[0, row]
            total.value += where(code.inside(j, sums.width), losses, 0)
            deltas.store_inside(i, j, delta)
    task.loss.value += total.value.total().to(ir.DoubleType())


def update(
    code: Code,
    task: Task,
    rule: Formula,
    state: list[Matrix],
    penalised: Value,
    gradient: Matrix,
    inputs: Matrix | None,
    lists: Matrix | None,
) -> None:
    """Moves the task's rows of weights, which are state[0]; the rule's memory is the rest.

    With `inputs`, the step has one row and `gradient` is its delta: their outer product is formed
    on the way. With `lists` too, weights of zero inputs stay as they are, unless L2 moves them.
    """
    weights, scale, pace = state[0], task.factor("scale"), task.factor("pace")
    l2, shrink = (task.factor(name) * penalised for name in ("l2", "shrink"))
    skipping = l2.equals(0)

    def load(k: Value, slot: Value, factor: Value, j: Value) -> list[Value]:
        return [gradient.vector(slot, j) * factor, pace, l2, shrink, *(each.vector(k, j) for each in state)]

    squares = code.variable(code.zeros)
    for term in code.loop(
        task.first, where(skipping, lists[0, 0].to(I64), task.stop) if lists else task.stop
    ):
        k = where(skipping, lists[0, term + 1].to(I64), term) if lists else term
        slot, factor = (
            (code.index(0), scale * inputs[0, k]) if inputs else (task.slot + k - task.first, scale)
        )
        row_squares = code.variable(code.zeros)  # a short chain of additions for each row
        for j, results in rule.on_row(code, weights.width, partial(load, k, slot, factor)):
            before = weights.vector(k, j)
            row_squares.value += before * before
            for matrix, vector in zip(state, results, strict=True):
                matrix.store_inside(k, j, vector)
        squares.value += row_squares.value
    task.squares.value += (squares.value.total() * penalised).to(ir.DoubleType())
