"""The processor that Numba compiles for."""

import platform
from functools import cache
from typing import NamedTuple

from numba.core import config
from numba.core.codegen import get_host_cpu_features


class Processor(NamedTuple):
    vector_bytes: int
    registers: int


AVX512, AVX2, SSE, NEON = Processor(64, 32), Processor(32, 16), Processor(16, 16), Processor(16, 32)
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@cache
def features() -> str:
    chosen = getattr(config, "CPU_FEATURES", None)
    return str(get_host_cpu_features() if chosen is None else chosen)


@cache
def host() -> Processor:
    if not IS_X86:
        return NEON
    present = features().split(",")
    return AVX512 if "+avx512f" in present else AVX2 if "+avx" in present else SSE
