"""Marking the inputs that aren't zero, so that products can skip the others.

marks[word, row] has a bit for each of WORD inputs of a row. A product walks through the set bits
with integer instructions, which run beside its arithmetic and so cost nearly nothing.
"""

from collections.abc import Callable, Iterator

from llvmlite import ir

from deltaprop.engines.cpu.compiler.code import Code, Matrix, Variable
from deltaprop.engines.cpu.compiler.values import I64, Value, where
from deltaprop.engines.cpu.compiler.work_item import WorkItem

WORD = 64


def take_bit(bits: Variable) -> Value:
    """Clears the lowest set bit, and gives its position."""
    position = bits.value.lowest_bit()
    bits.value &= bits.value - 1
    return position


def marked(code: Code, marks: Matrix, row: Value | int) -> Iterator[Value]:
    """Loops over the marked inputs of a row."""
    for word in code.loop(0, marks.height):
        bits = code.variable(marks[word, row])
        with code.as_long_as(lambda bits=bits: bits.value.differs(0)):  # type: ignore[misc]
            yield word * WORD + take_bit(bits)


def mark_row(code: Code, marks: Matrix, row: Value, width: Value, vector: Callable[[Value], Value]) -> None:
    """Marks a row whose vectors, with zeros past the width, come from `vector(column)`."""

    def bits(column: Value) -> Value:
        return vector(column).differs(0).bits_as(ir.IntType(code.lanes)).to(I64)

    whole = width // WORD * WORD
    for k in code.loop(0, whole, WORD):
        word = code.index(0)
        for offset in range(0, WORD, code.lanes):
            word |= bits(k + offset) << offset
        marks[k // WORD, row] = word
    with code.when(whole < width):
        rest = code.variable(0)
        for k in code.loop(whole, width, code.lanes):
            rest.value |= bits(k) << k - whole
        marks[whole // WORD, row] = rest.value


def mark(code: Code, task: WorkItem, inputs: Matrix, marks: Matrix) -> None:
    for i in code.loop(task.first, task.stop):
        mark_row(code, marks, i, inputs.width, lambda k, i=i: inputs.vector(i, k))  # type: ignore[misc]


def mark_columns(code: Code, task: WorkItem, marks: Matrix, columns: Matrix) -> None:
    """For the gradient: columns[word, input] has a bit for each of WORD rows, from the task's first.

    That transposes squares of bits, by swapping ever smaller corners between pairs of words.
    """
    lanes = Value(code.builder, ir.Constant(ir.VectorType(I64, WORD), list(range(WORD))))
    for top in code.loop(task.first, task.stop, WORD):
        for word in code.loop(0, marks.height):
            square = where(lanes < task.stop - top, marks.vector(word, top, WORD), 0)
            for size in (32, 16, 8, 4, 2, 1):
                uppers = [lane for lane in range(WORD) if not lane & size]
                lowers = [lane + size for lane in uppers]
                upper, lower = square.shuffle(square, uppers), square.shuffle(square, lowers)
                changes = (upper >> size ^ lower) & sum(1 << lane for lane in uppers)
                places = [(uppers + lowers).index(lane) for lane in range(WORD)]
                square = (upper ^ changes << size).shuffle(lower ^ changes, places)
            columns[(top - task.first) // WORD, word * WORD] = square
