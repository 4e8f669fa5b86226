"""Rows on their way between the user's arrays, the buffers and the threads."""

from llvmlite import ir

from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.values import I64, Value, maximum, where
from deltaprop.engines.cpu.compiler.work_item import WorkItem
from deltaprop.engines.cpu.kernels.sparsity import WORD, mark_row, marked

AHEAD = 4  # rows, or AHEAD_BYTES if that is more: the processor can't foresee a shuffled order, so it is told
AHEAD_BYTES = 2048
LINE_BYTES = 64


def gather(
    code: Code, task: WorkItem, source: Matrix, background: Value, inputs: Matrix, marks: Matrix
) -> None:
    """Copies rows, less the `background`, and marks them unless `marks` is empty.

    An input that isn't finite makes the task's loss NaN.
    """
    whole, faults = source.width // code.lanes * code.lanes, code.variable(code.zeros)
    ahead = maximum(code.index(AHEAD_BYTES) // maximum(source.width * source.itemsize, LINE_BYTES), AHEAD)
    for i in code.loop(task.first, task.stop):
        row, coming = task.source_row(i), task.source_row(i + ahead)
        row_faults = code.variable(code.zeros)
        for j in code.loop(0, whole, code.lanes):
            source.prefetch(coming, j)
            inputs[i, j] = vector = source.vector(row, j).to(code.real) - background
            row_faults.value += vector - vector
        source.prefetch(coming, whole)
        source.prefetch(coming, source.width - 1)
        with code.when(whole < source.width):
            vector = source.vector_inside(row, whole).to(code.real) - background
            inputs.store_inside(i, whole, vector)
            row_faults.value += vector - vector
        faults.value += row_faults.value
        with code.when(marks.height > 0):
            mark_row(code, marks, i, inputs.width, lambda k, i=i: inputs.vector(i, k))  # type: ignore[misc]
    task.loss.value += faults.value.total().to(ir.DoubleType())


def scatter(
    code: Code,
    task: WorkItem,
    starts: Matrix,
    columns: Matrix,
    values: Matrix,
    offset: Value,
    inputs: Matrix,
    marks: Matrix,
) -> None:
    """Rows of a CSR matrix, from column `offset`. The old marks say what to wipe, so zeros cost nothing."""
    for i in code.loop(task.first, task.stop):
        for k in marked(code, marks, i):
            inputs[i, k] = code.zeros.total()
        for word in code.loop(0, marks.height):
            marks[word, i] = code.index(0)
        starts.prefetch(0, task.source_row(i + 2 * AHEAD))
        coming = starts[0, task.source_row(i + AHEAD)].to(I64)
        columns.prefetch(0, coming)
        values.prefetch(0, coming)
        row = task.source_row(i)
        for entry in code.loop(starts[0, row].to(I64), starts[0, row + 1].to(I64)):
            k = columns[0, entry].to(I64) - offset
            with code.when((k >= 0) & (k < inputs.width)):
                inputs[i, k] += values[0, entry].to(code.real)  # CSR allows duplicates, which add up
                marks[k // WORD, i] |= code.index(1) << k % WORD


def add_up(
    code: Code, task: WorkItem, parts: Matrix, count: Value, apart: Value, by_rows: Value, result: Matrix
) -> None:
    """Sums what `count` shares found, which lie `apart` rows from each other.

    `by_rows` means the task's rows; otherwise it sums them all, once the step closes.
    """
    first = where(by_rows > 0, task.first, 0)
    for i in code.loop(first, where(by_rows > 0, task.stop, result.height * task.closes)):
        for j in code.loop(0, result.width, code.lanes):
            total = code.variable(parts.vector(i, j))
            for part in code.loop(1, count):
                total.value += parts.vector(part * apart + i, j)
            result[i, j] = total.value
