"""What a kernel is written with: loops, variables, matrices and its task.

A kernel is a Python function that runs once, at compile time. `for i in code.loop(...)` becomes a
loop in the machine code, while a plain `for i in range(4)` is unrolled into registers.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from deltaprop.engines.cpu.compiler.target import Target
from deltaprop.engines.cpu.compiler.values import I32, I64, Operand, Value, call, mangled, where


def element_type(dtype: np.dtype) -> ir.Type:
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


class Cell:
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
    def __init__(self, builder: ir.IRBuilder, target: Target, dtype: np.dtype) -> None:
        self.builder, self.target = builder, target
        self.real = element_type(dtype)
        self.lanes = target.vector_bytes // dtype.itemsize
        self.zeros = Value(builder, ir.Constant(ir.VectorType(self.real, self.lanes), None))

    def index(self, number: Operand) -> Value:
        return number if isinstance(number, Value) else Value(self.builder, I64(number))

    def variable(self, initial: Operand) -> Cell:
        return Cell(self.builder, cgutils.alloca_once_value(self.builder, self.index(initial).ir))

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
        builder = self.builder
        counter = self.variable(start)
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch((counter.value < stop).ir, body, after)
        builder.position_at_end(body)
        yield counter.value
        counter.value += step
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
    """A NumPy array as a kernel sees it. One dimension counts as a single row."""

    def __init__(self, code: Code, dtype: np.dtype, address: Value, stride: Value, width: Value) -> None:
        self._code, self._builder, self._align = code, code.builder, dtype.itemsize
        self.element, self.stride, self.width = element_type(dtype), stride, width
        self._start = code.builder.inttoptr(address.ir, self.element.as_pointer())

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
        self._builder.store(value.ir, self._at(*place, value.ir.type), align=self._align)

    def vector(self, row: Operand, column: Operand, lanes: int = 0) -> Value:
        """May read past the width, so only for the engine's own padded buffers."""
        type_ = ir.VectorType(self.element, lanes or self._code.lanes)
        return Value(self._builder, self._builder.load(self._at(row, column, type_), align=self._align))

    def vector_inside(self, row: Operand, column: Value) -> Value:
        """Reads nothing past the width, and gives zeros there: for users' arrays."""
        type_ = ir.VectorType(self.element, self._code.lanes)
        inside = self._code.inside(column, self.width).ir
        arguments = (self._at(row, column, type_), I32(self._align), inside, ir.Constant(type_, None))
        return call(self._builder, f"llvm.masked.load.{mangled(type_)}.p0", type_, *arguments)

    def store_inside(self, row: Operand, column: Value, vector: Value) -> None:
        """Stores zeros in the lanes past the width, which keeps a buffer's padding clean."""
        self[row, column] = where(self._code.inside(column, self.width), vector, 0)

    def prefetch(self, row: Operand, column: Operand) -> None:
        address = self._at(row, column, ir.IntType(8))
        call(self._builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))
