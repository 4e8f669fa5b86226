"""What the driver needs that Numba lacks: indirect calls, atomics and the denormal switch."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deltaprop.engines.cpu.compiler.binding import SIGNATURE
from deltaprop.engines.cpu.compiler.processor import IS_X86
from deltaprop.engines.cpu.compiler.values import I32, I64, call

FLUSH_DENORMALS = 0x8040  # bits of x86's floating-point control register


def _on_words(emit: Callable[..., ir.Value], *arguments: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return emit(builder, *values)

    return types.int64(*[types.int64] * len(arguments)), codegen


def _pointer(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, I64.as_pointer())


@intrinsic
def invoke(context: Any, words: Any, task: Any) -> Any:
    """Runs the bound call at an address, and returns the address of the next."""

    def emit(builder: ir.IRBuilder, words: ir.Value, task: ir.Value) -> ir.Value:
        header = _pointer(builder, words)
        builder.call(
            builder.inttoptr(builder.load(header), SIGNATURE.as_pointer()), [header, _pointer(builder, task)]
        )
        return builder.ptrtoint(builder.gep(header, [builder.load(builder.gep(header, [I64(1)]))]), I64)

    return _on_words(emit, words, task)


@intrinsic
def pointer_to(context: Any, address: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), codegen


@intrinsic
def atomic_read(context: Any, address: Any) -> Any:
    return _on_words(lambda builder, at: builder.load_atomic(_pointer(builder, at), "acquire", 8), address)


@intrinsic
def atomic_add(context: Any, address: Any, amount: Any) -> Any:
    return _on_words(
        lambda builder, at, n: builder.atomic_rmw("add", _pointer(builder, at), n, "acq_rel"), address, amount
    )


@intrinsic
def atomic_raise(context: Any, address: Any, floor: Any) -> Any:
    """Raises a word to at least `floor`, and returns what it was."""
    return _on_words(
        lambda builder, at, n: builder.atomic_rmw("max", _pointer(builder, at), n, "acq_rel"), address, floor
    )


@intrinsic
def pause(context: Any) -> Any:
    """Tells the core that this is a waiting loop, so that its sibling thread gets the time."""

    def emit(builder: ir.IRBuilder) -> ir.Value:
        if IS_X86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        return I64(0)

    return _on_words(emit)


@intrinsic
def call_plain(context: Any, address: Any) -> Any:
    """Calls a C function that takes no arguments."""

    def emit(builder: ir.IRBuilder, function: ir.Value) -> ir.Value:
        builder.call(builder.inttoptr(function, ir.FunctionType(ir.VoidType(), []).as_pointer()), [])
        return I64(0)

    return _on_words(emit, address)


@intrinsic
def set_denormal_mode(context: Any, mode: Any) -> Any:
    """Sets the FLUSH_DENORMALS bits to `mode`, and returns their old state.

    Adam's averages decay into denormal numbers, on which x86 is many times slower. Arm isn't.
    """

    def emit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
        if not IS_X86:
            return bits
        register = cgutils.alloca_once(builder, I32)
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), register)
        before = builder.load(register)
        builder.store(
            builder.or_(builder.and_(before, I32(~FLUSH_DENORMALS)), builder.trunc(bits, I32)), register
        )
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), register)
        return builder.zext(builder.and_(before, I32(FLUSH_DENORMALS)), I64)

    return _on_words(emit, mode)
