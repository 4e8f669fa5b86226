"""Rows on their way between the user's arrays and the buffers."""

from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.task import Task
from deltaprop.engines.cpu.compiler.values import I64
from deltaprop.engines.cpu.kernels.zeros import WORD

AHEAD = 4  # rows; the processor can't foresee a shuffled order, so it is told


def gather(code: Code, task: Task, source: Matrix, inputs: Matrix) -> None:
    whole = source.width // code.lanes * code.lanes
    for i in code.loop(task.first, task.stop):
        row, coming = task.source_row(i), task.source_row(i + AHEAD)
        for j in code.loop(0, whole, code.lanes):
            source.prefetch(coming, j)
            inputs[i, j] = source.vector(row, j)
        source.prefetch(coming, source.width - 1)
        with code.when(whole < source.width):
            inputs[i, whole] = source.vector_inside(row, whole)


def scatter(
    code: Code, task: Task, starts: Matrix, columns: Matrix, values: Matrix, inputs: Matrix, marks: Matrix
) -> None:
    """Rows of a CSR matrix. The old marks say what to wipe, so zeros are never touched."""
    nothing = code.zeros.shuffle(code.zeros, [0] * WORD)
    for i in code.loop(task.first, task.stop):
        for k in code.loop(0, inputs.width, WORD):
            with code.when(marks[k // WORD, i].differs(0)):
                inputs[i, k] = nothing
                marks[k // WORD, i] = code.index(0)
        row = task.source_row(i)
        for entry in code.loop(starts[0, row].to(I64), starts[0, row + 1].to(I64)):
            k = columns[0, entry].to(I64)
            inputs[i, k] += values[0, entry].to(code.real)  # CSR allows duplicates, which add up
            marks[k // WORD, i] |= (code.index(1) << k % WORD).to(marks.element)


def deliver(code: Code, task: Task, outputs: Matrix, result: Matrix) -> None:
    for i in code.loop(task.first, task.stop):
        row = task.source_row(i)
        for j in code.loop(0, result.width):
            result[row, j] = outputs[i, j]
