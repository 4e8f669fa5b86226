"""These intrinsics give the driver what Numba lacks: indirect calls, atomics and the denormal switch.

An intrinsic is a function that Numba replaces by LLVM instructions. Its Python receives the types
of the arguments, and returns a signature with a function that emits those instructions.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from deltaprop.engines.cpu.compiler.binding import LENGTH_WORD, SIGNATURE, Intrinsic
from deltaprop.engines.cpu.compiler.processor import IS_X86
from deltaprop.engines.cpu.compiler.values import I32, I64, call
from deltaprop.engines.cpu.compiler.work_item import WORD_BYTES

FLUSH_DENORMALS = 0x8040  # These bits of x86's control register make it treat denormal numbers as zero.


def _define(
    emit: Callable[..., ir.Value], argument_count: int, result: types.Type = types.int64
) -> Intrinsic:
    """Defines an intrinsic whose arguments are 64-bit integers. `emit` receives a builder and them."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        return emit(builder, *values)

    argument_types = [types.int64] * argument_count
    return result(*argument_types), codegen


def _word_pointer(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, I64.as_pointer())


@intrinsic
def invoke(context: object, call_address: types.Type, work_address: types.Type) -> Intrinsic:
    """Runs the bound call at an address, and returns the address of the next call."""

    def emit(builder: ir.IRBuilder, call_address: ir.Value, work_address: ir.Value) -> ir.Value:
        words = _word_pointer(builder, call_address)
        kernel = builder.inttoptr(builder.load(words), SIGNATURE.as_pointer())
        builder.call(kernel, [words, _word_pointer(builder, work_address)])
        length = builder.load(builder.gep(words, [I64(LENGTH_WORD)]))
        return builder.ptrtoint(builder.gep(words, [length]), I64)

    return _define(emit, argument_count=2)


@intrinsic
def pointer_to(context: object, address: types.Type) -> Intrinsic:
    """Turns an address into a pointer, which `carray` accepts."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        return builder.inttoptr(address, cgutils.voidptr_t)

    return _define(emit, argument_count=1, result=types.voidptr)


@intrinsic
def atomic_read(context: object, address: types.Type) -> Intrinsic:
    """Reads a word that other threads may be changing."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        return builder.load_atomic(_word_pointer(builder, address), "acquire", WORD_BYTES)

    return _define(emit, argument_count=1)


def _define_atomic_update(operation: str) -> Intrinsic:
    def emit(builder: ir.IRBuilder, address: ir.Value, operand: ir.Value) -> ir.Value:
        return builder.atomic_rmw(operation, _word_pointer(builder, address), operand, "acq_rel")

    return _define(emit, argument_count=2)


@intrinsic
def atomic_add(context: object, address: types.Type, amount: types.Type) -> Intrinsic:
    """Adds to a word, and returns what it was."""
    return _define_atomic_update("add")


@intrinsic
def atomic_max(context: object, address: types.Type, floor: types.Type) -> Intrinsic:
    """Raises a word to at least `floor`, and returns what it was."""
    return _define_atomic_update("max")


@intrinsic
def pause(context: object) -> Intrinsic:
    """Tells the core that this is a waiting loop, so that its other hardware thread gets the time."""

    def emit(builder: ir.IRBuilder) -> ir.Value:
        if IS_X86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        return I64(0)

    return _define(emit, argument_count=0)


@intrinsic
def call_c_function(context: object, address: types.Type) -> Intrinsic:
    """Calls a C function that takes no arguments."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        function_type = ir.FunctionType(ir.VoidType(), [])
        builder.call(builder.inttoptr(address, function_type.as_pointer()), [])
        return I64(0)

    return _define(emit, argument_count=1)


@intrinsic
def set_denormal_mode(context: object, mode: types.Type) -> Intrinsic:
    """Sets the FLUSH_DENORMALS bits to `mode`, and returns their old state.

    Adam's averages decay into denormal numbers, on which x86 is many times slower. Arm isn't.
    """

    def emit(builder: ir.IRBuilder, mode: ir.Value) -> ir.Value:
        if not IS_X86:
            return mode
        # The control register can only be read and written through memory.
        copy = cgutils.alloca_once(builder, I32)
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), copy)
        before = builder.load(copy)
        other_bits = builder.and_(before, I32(~FLUSH_DENORMALS))
        builder.store(builder.or_(other_bits, builder.trunc(mode, I32)), copy)
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), copy)
        return builder.zext(builder.and_(before, I32(FLUSH_DENORMALS)), I64)

    return _define(emit, argument_count=1)
