"""This module follows a call of `train`, and tells the page how it is going."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import deltaprop as dp
from deltaprop.studio.controls import Controls
from deltaprop.studio.views import DigitViewer, JsonObject, TableViewer

MIN_SECONDS_BETWEEN_NEWS = 0.08
LONG_EPOCH_SECONDS = 0.5
# A small network would finish too soon to be watched. So its epochs are slowed down, until the run
# takes the first of these times or each epoch takes the second.
MIN_RUN_SECONDS = 8.0
MAX_EPOCH_DELAY = 0.05


class CurvePoint(NamedTuple):
    """This is one point of the learning curves on the page."""

    epoch: int
    loss: float
    score: float


class Watcher:
    """This class sends the changes of a run's state, and lets Pause and Stop take effect.

    With a viewer, one network is shown epoch by epoch. Without one, the page gets only the progress.

    Attributes:
        epoch: The number of epochs that the shown network has finished.
        is_scoring: Whether the model is complete, and only its score is still to come.
        stopped_between_epochs: Whether Stop came at the end of an epoch.
    """

    def __init__(
        self, send: Callable[[JsonObject], None], controls: Controls, viewer: DigitViewer | TableViewer | None
    ) -> None:
        self.epoch = 0
        self.is_scoring = False
        self.stopped_between_epochs = False
        self._send = send
        self._controls = controls
        self._viewer = viewer
        self._curve: list[CurvePoint] = []
        self._last_news_time = 0.0
        self._epoch_start = 0.0

    def on_progress(self, stage: str, fraction: float) -> None:
        """Follows the progress bars of `train`. Any thread may call this."""
        starts_scoring = stage == "Scoring" and not self.is_scoring
        self.is_scoring |= starts_scoring
        if self._viewer is not None and not self.is_scoring:
            # `on_epoch` tells the rest, but the bar must move during a long epoch too.
            if time.monotonic() > self._epoch_start + LONG_EPOCH_SECONDS:
                self._send({"fraction": fraction})
            return
        if self._controls.is_paused:
            self._send({"status": "paused"})
            self._controls.wait_while_paused()
            self._last_news_time = 0.0  # The page must learn at once that the pause is over.
        if threading.current_thread() is threading.main_thread():
            self._controls.stop_if_asked()
        if starts_scoring or self._is_news_due():
            self._send_news({"status": "scoring" if self.is_scoring else "running", "fraction": fraction})

    def on_epoch(self, progress: dp.Progress) -> None:
        """Shows the network after an epoch. `train` takes this as its callback."""
        self.epoch = progress.epoch
        if progress.epoch == progress.epochs:
            self.is_scoring = True
            self._show(progress, "scoring")
            return
        if self._is_news_due():
            self._show(progress, "running")
        epoch_end = self._epoch_start + min(MAX_EPOCH_DELAY, MIN_RUN_SECONDS / progress.epochs)
        time.sleep(max(0, epoch_end - time.monotonic()))
        if self._controls.is_paused:
            self._show(progress, "paused")
            self._controls.wait_while_paused()
            self._send({"status": "running"})
        try:
            self._controls.stop_if_asked()
        except KeyboardInterrupt:
            self.stopped_between_epochs = True
            self._show(progress, "running")
            raise
        self._epoch_start = time.monotonic()

    def _is_news_due(self) -> bool:
        return time.monotonic() > self._last_news_time + MIN_SECONDS_BETWEEN_NEWS

    def _send_news(self, changes: JsonObject) -> None:
        self._send(changes)
        self._last_news_time = time.monotonic()

    def _show(self, progress: dp.Progress, status: str) -> None:
        assert self._viewer is not None
        score, view = self._viewer.look_at(progress.model)
        if not self._curve or self._curve[-1].epoch != progress.epoch:
            self._curve.append(CurvePoint(progress.epoch, progress.history.loss[-1], score))
        self._send_news(
            {
                "status": status,
                "fraction": progress.epoch / progress.epochs,
                "epochs": progress.epochs,
                "curve": list(self._curve),
                "measure": "rmse" if progress.model.classes is None else "accuracy",
                "view": view,
            }
        )
