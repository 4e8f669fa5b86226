"""What a kernel is written with: loops, variables, matrices and its task.

A kernel is a Python function that runs once, at compile time. `for i in code.loop(...)` becomes a
loop in the machine code, while a plain `for i in range(4)` is unrolled into registers.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from deltaprop.engines.cpu.compiler.processor import Processor
from deltaprop.engines.cpu.compiler.values import I32, I64, Operand, Value, call, mangled, where


def element_type(dtype: np.dtype) -> ir.Type:
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


class Variable:
    """A place in memory, or a variable, which the compiler will keep in a register."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value) -> None:
        self._builder, self._pointer = builder, pointer

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._pointer))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.ir, self._pointer)


class Code:
    def __init__(self, builder: ir.IRBuilder, processor: Processor, dtype: np.dtype) -> None:
        self.builder, self.processor = builder, processor
        self.real = element_type(dtype)
        self.lanes = processor.vector_bytes // dtype.itemsize
        self.zeros = Value(builder, ir.Constant(ir.VectorType(self.real, self.lanes), None))

    def index(self, number: Operand) -> Value:
        return number if isinstance(number, Value) else Value(self.builder, I64(number))

    def variable(self, initial: Operand) -> Variable:
        return Variable(self.builder, cgutils.alloca_once_value(self.builder, self.index(initial).ir))

    def columns(self, first: Value) -> Value:
        """The column numbers of the lanes of a vector that starts at `first`."""
        offsets = ir.Constant(ir.VectorType(I32, self.lanes), list(range(self.lanes)))
        return first.to(I32) + Value(self.builder, offsets)

    def inside(self, first: Value, width: Value) -> Value:
        """Which lanes of a vector that starts at `first` lie within a row of this width."""
        return self.columns(first) < width.to(I32)

    def when(self, condition: Value) -> AbstractContextManager[None]:
        return cast(AbstractContextManager[None], self.builder.if_then(condition.ir))

    def cases(self, value: Value, options: Iterable[int]) -> Iterator[int]:
        """Gives each option code of its own, which runs when `value` equals it."""
        for option in options:
            with self.when(value.equals(option)):
                yield option

    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        counter = self.variable(start)
        with self.as_long_as(lambda: counter.value < stop):
            yield counter.value
            counter.value += step

    @contextmanager
    def as_long_as(self, condition: Callable[[], Value]) -> Iterator[None]:
        builder = self.builder
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(condition().ir, body, after)
        builder.position_at_end(body)
        yield
        builder.branch(test).set_metadata("llvm.loop", self._as_written(body.name))
        builder.position_at_end(after)

    def _as_written(self, name: str) -> ir.MDValue:
        # These loops are short and already hold vectors: unrolling only slows the compiler.
        module = self.builder.module
        hint = module.add_metadata(["llvm.loop.disable_nonforced"])
        node = module.add_metadata([self.builder.function.name + name])
        node.operands = (node, hint)  # LLVM wants a loop's node to name itself first
        return node


class Matrix:
    """A NumPy array as a kernel sees it. With one dimension, it is the same row throughout."""

    def __init__(self, code: Code, dtype: np.dtype, *words: Value, padded: bool = True) -> None:
        self._code, self._builder, self._dtype, self.itemsize = code, code.builder, dtype, dtype.itemsize
        self.address, self.stride, self.height, self.width = words
        self.element, self.padded = element_type(dtype), padded
        self._start = code.builder.inttoptr(self.address.ir, self.element.as_pointer())

    def or_else(self, condition: Value, other: "Matrix") -> "Matrix":
        """This matrix if the condition holds, and otherwise the other, which is as wide."""
        place = where(condition, self.address, other.address), where(condition, self.stride, other.stride)
        return Matrix(self._code, self._dtype, *place, other.height, other.width, padded=self.padded)

    def _at(self, row: Operand, column: Operand, type_: ir.Type) -> ir.Value:
        # Two steps, so that the row's address can leave a loop over columns, and the reverse.
        line = self._builder.gep(self._start, [(self.stride * row).ir])
        return self._builder.bitcast(
            self._builder.gep(line, [self._code.index(column).ir]), type_.as_pointer()
        )

    def __getitem__(self, place: tuple[Operand, Operand]) -> Value:
        return Value(self._builder, self._builder.load(self._at(*place, self.element)))

    def __setitem__(self, place: tuple[Operand, Operand], value: Value) -> None:
        """Stores a scalar, or a vector that starts there."""
        value = value.to(self.element)
        self._builder.store(value.ir, self._at(*place, value.ir.type), align=self.itemsize)

    def vector(self, row: Operand, column: Operand, lanes: int = 0) -> Value:
        """May read past the width, so only for the engine's own padded buffers."""
        type_ = ir.VectorType(self.element, lanes or self._code.lanes)
        return Value(self._builder, self._builder.load(self._at(row, column, type_), align=self.itemsize))

    def vector_inside(self, row: Operand, column: Value) -> Value:
        """Reads nothing past the width, and gives zeros there: for users' arrays."""
        type_ = ir.VectorType(self.element, self._code.lanes)
        inside = self._code.inside(column, self.width).ir
        arguments = (self._at(row, column, type_), I32(self.itemsize), inside, ir.Constant(type_, None))
        return call(self._builder, f"llvm.masked.load.{mangled(type_)}.p0", type_, *arguments)

    def vectors(self, row: Operand, column: Value, count: int) -> list[Value]:
        """Side by side. Only the last may reach past the width."""
        # One opaque address and fixed offsets: x86 is slower when each load adds two registers.
        start = self.address + column * self.itemsize + row * (self.stride * self.itemsize)
        rest = Matrix(self._code, self._dtype, start, self.stride, self.height, self.width - column)
        *inner, last = (self._code.index(index * self._code.lanes) for index in range(count))
        return [
            *(rest.vector(0, j) for j in inner),
            (rest.vector if self.padded else rest.vector_inside)(0, last),
        ]

    def store_inside(self, row: Operand, column: Value, vector: Value) -> None:
        """Stores zeros in the lanes past the width, which keeps a buffer's padding clean."""
        self[row, column] = where(self._code.inside(column, self.width), vector, 0)

    def clear_padding(self, row: Operand) -> None:
        last = self.width // self._code.lanes * self._code.lanes
        with self._code.when(last < self.width):
            self.store_inside(row, last, self.vector(row, last))

    def store_only_inside(self, row: Operand, column: Value, vector: Value) -> None:
        """Writes nothing past the width: for users' arrays. Masked stores are slow on some processors."""
        code, room = self._code, self.width - column
        with code.when(room >= code.lanes):
            self[row, column] = vector
        for lane in code.loop(0, where(room < code.lanes, room, 0)):
            self[row, column + lane] = vector.new(self._builder.extract_element(vector.ir, lane.ir))

    def prefetch(self, row: Operand, column: Operand) -> None:
        address = self._at(row, column, ir.IntType(8))
        call(self._builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))
