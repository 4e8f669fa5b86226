"""Finding the zero inputs, so that products can skip them.

A product handles GROUP rows at once, and skips a term when it is zero in all of them. That keeps
the arithmetic of a dense tile, and still drops 60% to 70% of MNIST, whose ink falls in much the
same places. marks[word, row] has a bit for each of WORD inputs that is set unless the input is
zero. A list is its length followed by the terms to keep.
"""

from llvmlite import ir
from numba.core import cgutils

from deltaprop.engines.cpu.compiler.code import Cell, Code, Matrix
from deltaprop.engines.cpu.compiler.task import Task
from deltaprop.engines.cpu.compiler.values import I32, I64, Value, minimum

GROUP = 4
WORD = 16
BYTE = 8
LIST_SLACK = 1 + WORD  # the length, and room for `_append` to write past the end


def _append(code: Code, lists: Matrix, which: Value, length: Cell, first: Value, bits: Value) -> None:
    """Adds first + b for each set bit b of a byte. A table does it without unpredictable branches."""
    builder, entry = code.builder, ir.VectorType(ir.IntType(8), BYTE)
    if "set_bits" not in builder.module.globals:
        rows = [[b for b in range(BYTE) if byte >> b & 1] for byte in range(256)]
        table = ir.Constant.literal_array([ir.Constant(entry, (row + [0] * BYTE)[:BYTE]) for row in rows])
        cgutils.global_constant(builder, "set_bits", table)
    offsets = Cell(builder, builder.gep(builder.module.globals["set_bits"], [I64(0), bits.ir])).value
    lists[which, length.value + 1] = offsets.to(I32) + first.to(I32)
    length.value += bits.intrinsic("ctpop")


def mark(code: Code, task: Task, inputs: Matrix, marks: Matrix) -> None:
    for i in code.loop(task.first, task.stop):
        for k in code.loop(0, inputs.width, WORD):
            marks[k // WORD, i] = inputs.vector(i, k, WORD).differs(0).bits_as(ir.IntType(WORD))


def list_inputs(code: Code, task: Task, marks: Matrix, inputs: Value, lists: Matrix) -> None:
    """For the forward product: the inputs that each group of rows uses."""
    for i in code.loop(task.first, task.stop, GROUP):
        length = code.variable(0)
        group = [minimum(i + offset, task.stop - 1) for offset in range(GROUP)]
        for k in code.loop(0, inputs, WORD):
            first, *others = (marks[k // WORD, row] for row in group)
            for other in others:
                first |= other
            for shift in range(0, WORD, BYTE):
                _append(code, lists, i // GROUP, length, k + shift, first.to(I64) >> shift & 255)
        lists[i // GROUP, 0] = length.value


def list_rows(code: Code, task: Task, marks: Matrix, lists: Matrix) -> None:
    """For the gradient: the rows that use each group of inputs."""
    for k in code.loop(task.first, task.stop, GROUP):
        which, length = (task.slot + k - task.first) // GROUP, code.variable(0)
        wanted = (code.index(2**GROUP - 1) << k % WORD).to(marks.element)
        for i in code.loop(0, task.rows, BYTE):
            used = (marks.vector(k // WORD, i, BYTE) & wanted).differs(0).bits_as(ir.IntType(BYTE))
            present = (code.index(1) << minimum(task.rows - i, BYTE)) - 1
            _append(code, lists, which, length, i, used.to(I64) & present)
        lists[which, 0] = length.value
