"""Kernels are written with the loops, variables and matrices of this module.

A kernel is a Python function that runs once, at compile time. `for i in code.loop(...)` becomes a
loop in the machine code, while a plain `for i in range(4)` is unrolled into registers.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from deltaprop.engines.cpu.compiler.processor import Processor
from deltaprop.engines.cpu.compiler.values import F64, I32, I64, Operand, Value, call, type_suffix, where


def element_type(dtype: np.dtype) -> ir.Type:
    """Returns LLVM's type for one of NumPy's."""
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else F64
    return ir.IntType(8 * dtype.itemsize)


class Variable:
    """A variable is a value that can change. LLVM keeps a kernel's own variables in registers."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value) -> None:
        self._builder = builder
        self._pointer = pointer

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._pointer))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.ir, self._pointer)


class Code:
    """This is the function that a kernel is building. Its methods emit loops and branches."""

    def __init__(self, builder: ir.IRBuilder, processor: Processor, dtype: np.dtype) -> None:
        self.builder = builder
        self.processor = processor
        self.real = element_type(dtype)  # This is the network's number type.
        self.lanes = processor.vector_bytes // dtype.itemsize
        self.zeros = Value(builder, ir.Constant(ir.VectorType(self.real, self.lanes), None))

    def index(self, number: Operand) -> Value:
        """Turns a Python integer into a 64-bit constant. A `Value` stays as it is."""
        return number if isinstance(number, Value) else Value(self.builder, I64(number))

    def variable(self, initial: Operand) -> Variable:
        return Variable(self.builder, cgutils.alloca_once_value(self.builder, self.index(initial).ir))

    def column_numbers(self, first: Value) -> Value:
        """Returns the column of each lane, for a vector that starts at column `first`."""
        offsets = ir.Constant(ir.VectorType(I32, self.lanes), list(range(self.lanes)))
        return first.to(I32) + Value(self.builder, offsets)

    def lanes_inside(self, first: Value, width: Value) -> Value:
        """Tells which lanes of a vector that starts at column `first` lie within a row of this width."""
        return self.column_numbers(first) < width.to(I32)

    def when(self, condition: Value) -> AbstractContextManager[None]:
        """Emits an `if` around the body of a `with` statement."""
        return self.builder.if_then(condition.ir)

    def cases(self, value: Value, options: Iterable[int]) -> Iterator[int]:
        """Gives each option code of its own, which runs when `value` equals it."""
        for option in options:
            with self.when(value.equals(option)):
                yield option

    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """Emits a loop like `range`. Python runs the body once, with a `Value` for the counter."""
        counter = self.variable(start)
        with self.while_loop(lambda: counter.value < stop):
            yield counter.value
            counter.value += step

    @contextmanager
    def while_loop(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Emits a `while` loop around the body of a `with` statement."""
        builder = self.builder
        test = builder.append_basic_block()
        body = builder.append_basic_block()
        after = builder.append_basic_block()
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(condition().ir, body, after)
        builder.position_at_end(body)
        yield
        builder.branch(test).set_metadata("llvm.loop", self._no_unrolling_hint(body.name))
        builder.position_at_end(after)

    def _no_unrolling_hint(self, loop_name: str) -> ir.MDValue:
        # These loops are short and already hold vectors, so unrolling would only slow the compiler.
        module = self.builder.module
        hint = module.add_metadata(["llvm.loop.disable_nonforced"])
        node = module.add_metadata([self.builder.function.name + loop_name])
        node.operands = (node, hint)  # LLVM wants a loop's node to name itself first.
        return node


class Matrix:
    """A matrix is a NumPy array as a kernel sees it.

    `stride` counts the elements from one row to the next. An array of one dimension has a stride
    of zero, so all of its rows are the same. The engine's own buffers are padded with zeros to
    whole vectors, but a user's arrays are not.
    """

    def __init__(
        self,
        code: Code,
        dtype: np.dtype,
        address: Value,
        stride: Value,
        height: Value,
        width: Value,
        *,
        is_padded: bool = True,
    ) -> None:
        self._code = code
        self._builder = code.builder
        self._dtype = dtype
        self.itemsize = dtype.itemsize
        self.element = element_type(dtype)
        self.address = address
        self.stride = stride
        self.height = height
        self.width = width
        self.is_padded = is_padded
        self._start = code.builder.inttoptr(address.ir, self.element.as_pointer())

    def or_else(self, condition: Value, other: "Matrix") -> "Matrix":
        """Returns this matrix if the condition holds, and otherwise the other, which is as wide."""
        address = where(condition, self.address, other.address)
        stride = where(condition, self.stride, other.stride)
        return Matrix(
            self._code, self._dtype, address, stride, other.height, other.width, is_padded=self.is_padded
        )

    def _pointer(self, row: Operand, column: Operand, type_: ir.Type) -> ir.Value:
        # With two steps, LLVM can move the row's part out of a loop over columns, and the reverse.
        row_start = self._builder.gep(self._start, [(self.stride * row).ir])
        element = self._builder.gep(row_start, [self._code.index(column).ir])
        return self._builder.bitcast(element, type_.as_pointer())

    def __getitem__(self, position: tuple[Operand, Operand]) -> Value:
        row, column = position
        return Value(self._builder, self._builder.load(self._pointer(row, column, self.element)))

    def __setitem__(self, position: tuple[Operand, Operand], value: Value) -> None:
        """Stores a scalar, or a vector that starts at this position."""
        row, column = position
        value = value.to(self.element)
        self._builder.store(value.ir, self._pointer(row, column, value.ir.type), align=self.itemsize)

    def vector(self, row: Operand, column: Operand, lanes: int = 0) -> Value:
        """Loads a vector. It may read past the width, so a user's array needs `masked_vector` there."""
        type_ = ir.VectorType(self.element, lanes or self._code.lanes)
        pointer = self._pointer(row, column, type_)
        return Value(self._builder, self._builder.load(pointer, align=self.itemsize))

    def masked_vector(self, row: Operand, column: Value) -> Value:
        """Loads a vector without reading past the width. The lanes past it get zeros."""
        type_ = ir.VectorType(self.element, self._code.lanes)
        mask = self._code.lanes_inside(column, self.width).ir
        pointer = self._pointer(row, column, type_)
        zeros = ir.Constant(type_, None)
        name = f"llvm.masked.load.{type_suffix(type_)}.p0"
        return call(self._builder, name, type_, pointer, I32(self.itemsize), mask, zeros)

    def vectors(self, row: Operand, column: Value, count: int) -> list[Value]:
        """Loads vectors that lie side by side. Only the last one may reach past the width."""
        # They share one address, with fixed offsets: x86 is slower when each load adds two registers.
        start = self.address + column * self.itemsize + row * (self.stride * self.itemsize)
        rest = Matrix(self._code, self._dtype, start, self.stride, self.height, self.width - column)
        offsets = [self._code.index(index * self._code.lanes) for index in range(count)]
        vectors = [rest.vector(0, offset) for offset in offsets[:-1]]
        load_last = rest.vector if self.is_padded else rest.masked_vector
        vectors.append(load_last(0, offsets[-1]))
        return vectors

    def store_padded(self, row: Operand, column: Value, vector: Value) -> None:
        """Stores a vector with zeros in the lanes past the width, which keeps a buffer's padding clean."""
        self[row, column] = where(self._code.lanes_inside(column, self.width), vector, 0)

    def clear_padding(self, row: Operand) -> None:
        """Sets the lanes past the width to zero, in the last vector of a row."""
        last = self.width // self._code.lanes * self._code.lanes
        with self._code.when(last < self.width):
            self.store_padded(row, last, self.vector(row, last))

    def store_unpadded(self, row: Operand, column: Value, vector: Value) -> None:
        """Stores a vector in a user's array, and writes nothing past the width."""
        code = self._code
        room = self.width - column
        with code.when(room >= code.lanes):
            self[row, column] = vector
        # A part of a vector goes lane by lane, because masked stores are slow on some processors.
        for lane in code.loop(0, where(room < code.lanes, room, 0)):
            self[row, column + lane] = vector.wrap(self._builder.extract_element(vector.ir, lane.ir))

    def prefetch(self, row: Operand, column: Operand) -> None:
        """Asks the processor to bring an element into its cache, because it will soon be read."""
        address = self._pointer(row, column, ir.IntType(8))
        # LLVM's codes mean: for reading, with medium locality, into the data cache.
        call(self._builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))
