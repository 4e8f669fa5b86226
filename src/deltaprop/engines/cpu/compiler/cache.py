"""This module uses Numba's cache on disk, in such a way that it can't serve old or wrong code."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.dispatcher import Dispatcher
from numba.core.event import Event, Listener

from deltaprop.engines.cpu.compiler.processor import features


@cache
def _source_hash() -> bytes:
    """Returns a hash of the files that the engine's machine code is made from."""
    engines = Path(__file__).parents[2]
    package = engines.parent
    paths = [*sorted(engines.rglob("*.py")), package / "maths" / "dropout.py", package / "arithmetic.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def fingerprint(*facts: object) -> str:
    """Returns a key that changes with the facts, the processor and any file of the engine.

    Numba itself watches only the file that defines the compiled function.
    """
    description = repr((facts, features(), getattr(numba.config, "CPU_NAME", None)))
    return hashlib.sha256(_source_hash() + description.encode()).hexdigest()[:20]


class _CompileListener(Listener):
    """This tells the user, once, why the program has paused."""

    has_compiled = False

    def on_start(self, event: Event) -> None:
        module = str(getattr(event.data["dispatcher"], "__module__", ""))
        if module.startswith("deltaprop.") and not self.has_compiled:
            self.has_compiled = True
            print("deltaprop: compiling for this processor; later runs reuse the result.", file=sys.stderr)

    def on_end(self, event: Event) -> None:
        pass


_listener = _CompileListener()
numba.core.event.register("numba:compile", _listener)


def has_compiled() -> bool:
    """Tells whether this process has compiled any of our code, and not only loaded it from the cache."""
    return _listener.has_compiled


def compiled(
    function: Callable[..., object], signature: object, key: str = "", **options: object
) -> Dispatcher:
    """Compiles a function for one signature, or loads what an earlier run compiled.

    Each variant gets a name of its own, and so cache files of its own. Variants that share a name
    share an index, and two processes that write to it at once can leave it pointing at wrong code.
    """
    variant = FunctionType(
        function.__code__, function.__globals__, function.__name__, None, function.__closure__
    )
    variant.__qualname__ = f"{function.__name__}_{key or fingerprint(str(signature))}"
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit([signature], cache=True, **options)(variant)
    except (RuntimeError, OSError):  # There is no folder to write the cache to, or no room in it.
        return numba.njit([signature], **options)(variant)


def compiled_on_use(
    signature: str, **options: object
) -> Callable[[Callable[..., object]], Callable[..., Any]]:
    """Returns a decorator that compiles a function when it is first called.

    The function must use nothing of ours from another file, as the cache wouldn't notice an edit there.
    """

    def decorate(function: Callable[..., object]) -> Callable[..., Any]:
        compile_once = cache(lambda: compiled(function, signature, key="", **options))
        return lambda *arguments: compile_once()(*arguments)

    return decorate
