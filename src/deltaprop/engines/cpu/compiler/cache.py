"""Numba's cache on disk, used so that it can't serve stale or mixed-up code."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from deltaprop.engines.cpu.compiler.processor import features


@cache
def _engine_sources() -> bytes:
    engines = Path(__file__).parents[2]
    paths = [*sorted(engines.rglob("*.py")), engines.parent / "maths" / "dropout.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def fingerprint(*facts: object) -> str:
    """Changes with the facts, the processor and any file of the engine; Numba watches only one."""
    described = repr((facts, features(), getattr(numba.config, "CPU_NAME", None)))
    return hashlib.sha256(_engine_sources() + described.encode()).hexdigest()[:20]


@cache
def _announce() -> None:
    print("deltaprop: compiling for this processor; later runs reuse the result.", file=sys.stderr)


def has_compiled() -> bool:
    """In this process."""
    return bool(_announce.cache_info().currsize)


class _Announcer(numba.core.event.Listener):
    def on_start(self, event: Any) -> None:
        if str(getattr(event.data["dispatcher"], "__module__", "")).startswith("deltaprop."):
            _announce()

    def on_end(self, event: Any) -> None:
        pass


numba.core.event.register("numba:compile", _Announcer())


def compiled(function: Callable[..., Any], signature: Any, key: str = "", **options: Any) -> Any:
    """Compiles for one signature, or loads what an earlier run compiled.

    Each variant gets a name, and so cache files, of its own. Variants that share a name share an
    index, and two processes that write to it at once can leave it pointing at the wrong code.
    """
    variant = FunctionType(
        function.__code__, function.__globals__, function.__name__, None, function.__closure__
    )
    variant.__qualname__ = f"{function.__name__}_{key or fingerprint(str(signature))}"
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit([signature], cache=True, **options)(variant)
    except (RuntimeError, OSError):  # no folder to write the cache to, or no room in it
        return numba.njit([signature], **options)(variant)


def compiled_on_use(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator, for a function that uses nothing of ours from another file."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        ready = cache(lambda: compiled(function, signature, **options))
        return lambda *arguments: ready()(*arguments)

    return decorate
