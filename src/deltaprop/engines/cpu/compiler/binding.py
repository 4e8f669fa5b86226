"""Binding a kernel to its arguments, which compiles it if their kinds are new.

Arrays and numbers are read when the code runs, so a new layer size compiles nothing. Only their
element types, a formula's operations, booleans, and which arguments are None shape the code.
"""

import struct
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from deltaprop.engines.cpu.compiler.cache import compiled, fingerprint
from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.engines.cpu.compiler.processor import Processor
from deltaprop.engines.cpu.compiler.values import I64, Value
from deltaprop.engines.cpu.compiler.work_item import WorkItem
from deltaprop.maths.symbols import Graph

Kernel = Callable[..., None]
SIGNATURE = ir.FunctionType(ir.VoidType(), [I64.as_pointer()] * 2)  # a call's words, and the task
HEADER = 2  # words before a call's arguments


class Call(NamedTuple):
    words: list[int]  # the code's address, the number of words, then the arguments
    arguments: tuple[Any, ...]  # keeps alive the arrays that the words point to


class Unpadded(NamedTuple):
    """Marks a user's array that stands where a kernel would otherwise get one of the engine's own."""

    array: np.ndarray


class Variant(NamedTuple):
    kernel: Kernel
    processor: Processor
    dtype: np.dtype
    kinds: tuple[Hashable, ...]

    def emit(self, module: ir.Module, name: str) -> ir.Function:
        function = ir.Function(module, SIGNATURE, name)
        builder = ir.IRBuilder(function.append_basic_block())
        code = Code(builder, self.processor, self.dtype)
        words = (
            Value(builder, builder.load(builder.gep(function.args[0], [I64(i)])))
            for i in range(HEADER, 2**31)
        )
        arguments = [_decode(code, kind, words) for kind in self.kinds]
        self.kernel(code, WorkItem(code, function.args[1]), *arguments)
        builder.ret_void()
        return function


def _encode(argument: Any, words: list[int]) -> Hashable:
    """Appends an argument's words, and returns its kind."""
    if isinstance(argument, np.ndarray):
        stride = argument.strides[0] // argument.itemsize if argument.ndim == 2 else 0
        words += (
            argument.ctypes.data,
            stride,
            len(argument) if argument.ndim == 2 else 1,
            argument.shape[-1],
        )
        return argument.dtype
    if isinstance(argument, Unpadded):
        return "unpadded", _encode(argument.array, words)
    if isinstance(argument, Formula):
        return argument.graph, _encode(list(argument.constants), words)
    if isinstance(argument, list):
        return tuple([_encode(each, words) for each in argument])
    if isinstance(argument, float):
        words += struct.unpack("q", struct.pack("d", argument))
        return "real"
    if argument is None or isinstance(argument, bool):
        return argument
    words.append(int(argument))
    return "index"


def _decode(code: Code, kind: Any, words: Iterator[Value]) -> Any:
    if isinstance(kind, np.dtype):
        return Matrix(code, kind, *islice(words, 4))
    if isinstance(kind, tuple):
        if kind and isinstance(kind[0], str) and kind[0] == "unpadded":
            return Matrix(code, kind[1], *islice(words, 4), padded=False)
        if kind and isinstance(kind[0], Graph):
            return Formula(kind[0], _decode(code, kind[1], words))
        return [_decode(code, each, words) for each in kind]
    if kind == "real":
        return next(words).bits_as(ir.DoubleType()).to(code.real)
    return next(words) if kind == "index" else kind


_variants: dict[str, Variant] = {}


@intrinsic(prefer_literal=True)
def _emit(context: Any, key: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        function = _variants[key.literal_value].emit(builder.module, f"deltaprop_{key.literal_value}")
        function.linkage = "internal"
        return builder.ptrtoint(function, I64)

    return types.int64(key), codegen


@cache
def _compile(variant: Variant) -> tuple[int, Any]:
    """The code's address, and the object that owns the code."""
    key = fingerprint(variant.kernel.__name__, variant[1:])
    _variants[key] = variant

    def kernel() -> Any:  # closes over text alone, which is what lets Numba cache it
        return _emit(key)

    owner = compiled(kernel, (), key, no_cfunc_wrapper=True)
    return owner(), owner


def bind(kernel: Kernel, processor: Processor, dtype: np.dtype, *arguments: Any) -> Call:
    words = [0] * HEADER
    kinds = tuple([_encode(argument, words) for argument in arguments])
    words[:HEADER] = _compile(Variant(kernel, processor, dtype, kinds))[0], len(words)
    return Call(words, arguments)
