"""This module carries out Pause and Stop inside the process that trains."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# A run that stops between two epochs can be repeated exactly. So Stop waits this long for the epoch's end.
MAX_WAIT_SECONDS = 1.0


class Controls:
    """One thread passes the user's commands to `obey`, while the main thread trains.

    Stop does what Ctrl-C does to `train`, which then returns the model as far as it got.
    """

    def __init__(self) -> None:
        self._may_go_on = threading.Event()
        self._timer: threading.Timer | None = None
        self._is_training = False
        self._wants_stop = False
        signal.signal(signal.SIGINT, self._on_interrupt)

    @property
    def is_paused(self) -> bool:
        return not self._may_go_on.is_set()

    def reset(self) -> None:
        """Forgets the commands of the last run."""
        if self._timer is not None:
            self._timer.cancel()
        self._wants_stop = False
        self._may_go_on.set()

    def obey(self, command: str) -> None:
        """Takes "pause", "resume" or "stop"."""
        if self._wants_stop:
            return
        if command == "pause":
            self._may_go_on.clear()
            return
        if command == "stop":
            self._wants_stop = True
            self._timer = threading.Timer(MAX_WAIT_SECONDS, _thread.interrupt_main)
            self._timer.daemon = True
            self._timer.start()
        self._may_go_on.set()

    @contextmanager
    def training(self) -> Iterator[None]:
        """Only this block can be interrupted, so that Stop never cuts the saving of a model short."""
        self._is_training = True
        try:
            self.stop_if_asked()
            yield
        finally:
            self._is_training = False

    def wait_while_paused(self) -> None:
        self._may_go_on.wait()

    def stop_if_asked(self) -> None:
        """Raises KeyboardInterrupt after Stop, but only once: `train` then needs time to build its model."""
        if self._wants_stop and self._is_training:
            self._is_training = False
            raise KeyboardInterrupt

    def _on_interrupt(self, number: int, frame: FrameType | None) -> None:
        # Ctrl-C in the terminal arrives here too. It is ignored, because the server ends this process.
        self.stop_if_asked()
