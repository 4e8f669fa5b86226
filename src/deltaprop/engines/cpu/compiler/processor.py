"""This module describes the processor that Numba compiles for."""

import platform
from functools import cache
from typing import NamedTuple

from numba.core import config
from numba.core.codegen import get_host_cpu_features


class Processor(NamedTuple):
    """A kernel only needs to know the size and the number of a processor's vector registers."""

    vector_bytes: int
    registers: int


AVX512 = Processor(vector_bytes=64, registers=32)
AVX2 = Processor(vector_bytes=32, registers=16)
SSE = Processor(vector_bytes=16, registers=16)
NEON = Processor(vector_bytes=16, registers=32)
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@cache
def features() -> str:
    """Returns the instruction sets that Numba may use, in LLVM's form: "+avx,-avx512f"."""
    configured = getattr(config, "CPU_FEATURES", None)
    return str(get_host_cpu_features() if configured is None else configured)


@cache
def host() -> Processor:
    """Returns this machine's processor."""
    if not IS_X86:
        return NEON
    instruction_sets = features().split(",")
    if "+avx512f" in instruction_sets:
        return AVX512
    if "+avx" in instruction_sets:
        return AVX2
    return SSE
