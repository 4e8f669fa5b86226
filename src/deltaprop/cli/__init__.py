"""The `deltaprop` command. NumPy and everything heavier load only once a command needs them."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from deltaprop.cli.parser import build_parser, one_name_each
from deltaprop.errors import DeltapropError

INTERRUPTED = 130
CLOSED_PIPE = 141
_MODULES = {
    "lab": "teaching_commands",
    "explain": "teaching_commands",
    "studio": "teaching_commands",
    "read": "read_command",
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file gets all text whole, and a console what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    parser = build_parser()
    options = vars(parser.parse_args(one_name_each(sys.argv[1:] if arguments is None else arguments)))
    command = options.pop("command")
    if command is None:
        parser.print_help()
        return 0
    try:
        module = _MODULES.get(command, "model_commands")
        getattr(import_module(f"deltaprop.cli.{module}"), command)(**options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except DeltapropError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename or 'The output'} can't be used: {error.strerror or error}.")
    except MemoryError:
        return _fail("There isn't enough memory: use less data, smaller layers or a smaller batch.")
    return 0


class _Log(io.FileIO):
    """Progress that nobody reads any more, or that has no room, must not cost a model."""

    def write(self, content: Any) -> int:
        with suppress(OSError):
            return super().write(content)
        return len(content)


def run() -> NoReturn:
    """The program's entry point. Collecting the objects of imports costs it a third of a second."""
    gc.set_threshold(200_000)
    warnings.formatwarning = lambda message, *details: f"deltaprop: {message}\n"
    if "--scheduler" in " ".join(sys.argv):  # Dask logs a lost connection with its traceback
        import logging

        logging.disable(logging.ERROR)
    if sys.stderr and not sys.stderr.isatty():
        log = _Log(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(log, sys.stderr.encoding, "backslashreplace", write_through=True)
    status = main()
    try:
        sys.stdout.flush()
    except OSError:  # it has been reported, and Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)


def _fail(message: str) -> int:
    print(f"deltaprop: {message}", file=sys.stderr)
    return 1
