"""This module tells the user how a job is going: on standard error, and through the callback."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property

from tqdm import tqdm

from deltaprop.language import tr
from deltaprop.metrics.summary import Fact, align_facts
from deltaprop.models.model import Model
from deltaprop.training.history import History

_BAR_FORMAT = " {percentage:3.0f}% |{bar}| {desc} [{elapsed}<{remaining}]"

# A listener gets the title of a progress bar, such as "Training", and the fraction that is done.
ProgressListener = Callable[[str, float], object]
_listener: ContextVar[ProgressListener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def listening_to_progress(listener: ProgressListener) -> Iterator[None]:
    """Within this block, every progress bar also calls `listener`. The call may come from any thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@dataclass
class Progress:
    """The callback of `train` is given this after each epoch.

    Attributes:
        epochs: The number of epochs that are planned.
        history: The losses so far.

    Example:
        >>> import deltaprop as dp
        >>> def watch(progress):
        ...     print(progress.epoch, "of", progress.epochs)
        >>> rows = {"x": [0, 1, 2, 3], "y": [0.0, 0.8, 0.9, 0.1]}
        >>> model = dp.train(rows, "y", epochs=2, callback=watch, verbose=False)
        1 of 2
        2 of 2
    """

    epochs: int
    history: History
    _snapshot: Callable[[], Model]

    @property
    def epoch(self) -> int:
        """The number of epochs that are finished."""
        return len(self.history.loss)

    @cached_property
    def model(self) -> Model:
        """The model as it is now. Of several networks, it has only the first."""
        return self._snapshot()


class ProgressBar:
    """This bar appears with the first step, so that earlier messages don't cut through it.

    Any thread may move it.
    """

    def __init__(self, title: str, parts: int, is_shown: bool) -> None:
        self._title = title  # It stays in English for the listener, which tells the stages apart by it.
        self._parts = parts
        self._finished_parts = 0
        self._is_shown = is_shown
        self._bar: tqdm | None = None
        self._lock = threading.Lock()
        self._listener = _listener.get()

    def advance(self, fraction: float) -> None:
        """Moves the bar to this fraction of the current part."""
        with self._lock:
            if self._bar is None:
                pause = 0.1 if sys.stderr.isatty() else 1.0  # A log file keeps every frame, so it gets fewer.
                self._bar = tqdm(
                    total=self._parts,
                    bar_format=tr(self._title) + _BAR_FORMAT,
                    disable=not self._is_shown,
                    mininterval=pause,
                    miniters=0,
                )
            self._bar.update(max(0, self._finished_parts + fraction - self._bar.n))
        if self._listener is not None:
            self._listener(self._title.strip(), (self._finished_parts + fraction) / max(1, self._parts))

    def next_part(self) -> None:
        self._finished_parts += 1

    def set_caption(self, text: str) -> None:
        if self._bar is not None:
            self._bar.set_description_str(text, refresh=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Printer:
    """This prints what a job does, unless the user asked for silence."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose

    def print_facts(self, facts: list[Fact]) -> None:
        if self._verbose and facts:
            # Unlike `print`, this keeps a progress bar whole.
            tqdm.write(align_facts(facts), file=sys.stderr)

    @contextmanager
    def progress_bar(self, title: str, parts: int = 1) -> Iterator[ProgressBar]:
        bar = ProgressBar(title, parts, self._verbose)
        try:
            yield bar
        finally:
            bar.close()
