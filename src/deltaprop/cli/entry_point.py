"""This module runs the user's command, and turns any error into one sentence and an exit status."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from deltaprop.cli.messages import tell_user
from deltaprop.cli.parser import build_parser, find_language, repeat_column_options
from deltaprop.errors import DeltapropError
from deltaprop.language import tr, using_language

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# These are the exit statuses. The last two are what a shell reports for those signals.
SUCCESS = 0
FAILURE = 1
INTERRUPTED = 130
CLOSED_PIPE = 141

# Each command is the function of its own name in one of these modules.
_MODULE_OF_COMMAND = {
    "train": "model_commands",
    "search": "model_commands",
    "evaluate": "model_commands",
    "predict": "model_commands",
    "export": "model_commands",
    "show": "model_commands",
    "read": "read_command",
    "lab": "teaching_commands",
    "explain": "teaching_commands",
    "studio": "teaching_commands",
}


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. By default, the words are those of the process."""
    # A file gets all text whole, and a console what it can show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    words = sys.argv[1:] if words is None else words
    with using_language(find_language(words)):
        return _run_command(words)


def _run_command(words: Sequence[str]) -> int:
    parser = build_parser()
    options = vars(parser.parse_args(repeat_column_options(words)))
    options.pop("lang", None)
    command = options.pop("command")
    if command is None:
        parser.print_help()
        return SUCCESS
    try:
        module = import_module(f"deltaprop.cli.{_MODULE_OF_COMMAND[command]}")
        getattr(module, command)(**options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except DeltapropError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(
            tr(
                "{filename} can't be used: {reason}.",
                filename=error.filename or tr("The output"),
                reason=error.strerror or error,
            )
        )
    except MemoryError:
        return _fail(tr("There isn't enough memory: use less data, smaller layers or a smaller batch."))
    return SUCCESS


def run() -> NoReturn:
    """Sets up the process, runs `main`, and exits. This is the program's entry point."""
    # Imports make many objects, and collecting garbage among them would cost a third of a second.
    gc.set_threshold(200_000)
    # An idle thread of OpenBLAS spins for 2 to this power cycles. Longer spins would slow our own threads.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    warnings.formatwarning = lambda message, *details: f"deltaprop: {message}\n"
    if not sys.warnoptions:  # A library's notice of a coming change is meant for programmers.
        warnings.simplefilter("ignore", FutureWarning)
    if sys.stderr and not sys.stderr.isatty():
        log = _ForgivingLog(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(log, "utf-8", "backslashreplace", write_through=True)
    status = main()
    try:
        sys.stdout.flush()
    except OSError:  # This has been reported, and Python would complain of it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)


class _ForgivingLog(io.FileIO):
    """This file ignores errors, so that a closed pipe or a full disk for the log can't cost a model."""

    def write(self, content: "ReadableBuffer") -> int:
        with suppress(OSError):
            return super().write(content)
        return memoryview(content).nbytes


def _fail(message: str) -> int:
    tell_user(f"deltaprop: {message}")
    return FAILURE
