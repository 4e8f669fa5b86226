"""This module is the process that trains, so that the server stays quick and survives a crash.

Through a pipe, the worker receives a `TrainRequest` or a `ReportRequest` and, while it trains, the
commands "pause", "resume" and "stop". It sends back changes of the run's state, or a `ReportReply`.
"""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from tqdm import tqdm

import deltaprop as dp
from deltaprop.studio.views import DigitViewer, TableViewer, prediction_view

MIN_SECONDS_BETWEEN_VIEWS = 0.08
# A small network would finish too soon to be watched. So its epochs are slowed down, until the run
# takes the first of these times or each epoch takes the second.
MIN_RUN_SECONDS = 8.0
MAX_EPOCH_DELAY = 0.05
NICENESS = 15  # The worker has a low priority, so that the server and the browser get the cores first.


class TrainRequest(NamedTuple):
    """This asks the worker to call `train`, and to save the model."""

    data: str
    options: dict[str, Any]
    model_file: str


class ReportRequest(NamedTuple):
    """This asks the worker to save the report of its last model."""

    path: str


class ReportReply(NamedTuple):
    """This says that the report is saved, or why it is not."""

    error: str | None


class CurvePoint(NamedTuple):
    """This is one point of the learning curves on the page."""

    epoch: int
    loss: float
    score: float


class _EpochCallback:
    """After each epoch, this callback sends a view of the model, and obeys the server's commands."""

    def __init__(self, pipe: Connection, viewer: DigitViewer | TableViewer) -> None:
        self._pipe = pipe
        self._viewer = viewer
        self._curve: list[CurvePoint] = []
        self._last_view_time = 0.0
        self._epoch_start = 0.0

    def __call__(self, progress: dp.Progress) -> None:
        if progress.epoch == progress.epochs:
            self._send_view(progress, "scoring")
            return
        if time.monotonic() > self._last_view_time + MIN_SECONDS_BETWEEN_VIEWS:
            self._send_view(progress, "running")

        epoch_end = self._epoch_start + min(MAX_EPOCH_DELAY, MIN_RUN_SECONDS / progress.epochs)
        delay = max(0, epoch_end - time.monotonic())
        while self._pipe.poll(delay):  # Waiting for a command is what slows the epoch down.
            self._obey_command(progress)
            delay = 0
        self._epoch_start = time.monotonic()

    def _obey_command(self, progress: dp.Progress) -> None:
        """Receives a command. After "pause", it waits until another command comes."""
        command = self._pipe.recv()
        while command == "pause":
            self._send_view(progress, "paused")
            command = self._pipe.recv()
        if command == "stop":
            self._send_view(progress, "running")
            raise KeyboardInterrupt  # Then `train` returns the model as it is, as it does after Ctrl-C.

    def _send_view(self, progress: dp.Progress, status: str) -> None:
        score, view = self._viewer.look_at(progress.model)
        self._curve.append(CurvePoint(progress.epoch, progress.history.loss[-1], score))
        self._pipe.send(
            {
                "status": status,
                "epochs": progress.epochs,
                "curve": self._curve,
                "measure": "rmse" if progress.model.classes is None else "accuracy",
                "view": view,
            }
        )
        self._last_view_time = time.monotonic()


def work(pipe: Connection) -> None:
    """Answers the server's requests until the pipe is closed. The worker process runs this function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, it is the server that ends this process.
    warnings.simplefilter("ignore")
    tqdm.set_lock(threading.RLock())  # Its default lock is a semaphore, which would outlive a kill.
    if hasattr(os, "nice"):
        os.nice(NICENESS)

    data = ""
    model = None
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            request = pipe.recv()  # A command that arrives after its run has ended is ignored.
            if isinstance(request, TrainRequest):
                data = request.data
                model = None  # This frees the old model's memory, and leaves none if the training fails.
                try:
                    model = _train(pipe, request)
                except (dp.DeltapropError, MemoryError) as error:
                    pipe.send({"status": "failed", "message": _error_message(error)})
            elif isinstance(request, ReportRequest) and model is not None:
                pipe.send(_save_report(model, data, request.path))


def _train(pipe: Connection, request: TrainRequest) -> dp.Model:
    """Trains and saves a model, and sends its scores and its last view."""
    viewer = DigitViewer() if request.data == "mnist" else TableViewer(request.data)
    model = dp.train(request.data, **request.options, verbose=False, callback=_EpochCallback(pipe, viewer))
    model.save(request.model_file)
    view = viewer.look_at(model).view
    if model.evaluation is not None and view["kind"] in ("scatter", "confusion"):
        # The training rows flatter the model, so the last view shows the rows that it has not seen.
        view = prediction_view(model.evaluation) | {"unseen": True}
    scores = {name: model.scores.get(name) for name in ("accuracy", "rmse", "rows")}
    status = "stopped" if model.scores.get("interrupted") else "finished"
    pipe.send({"status": status, "scores": scores, "view": view})
    return model


def _save_report(model: dp.Model, data: str, path: str) -> ReportReply:
    """Saves the report. A model that holds no scored rows is scored on its data now."""
    try:
        model.report(path, None if model.evaluation else data)
    except (dp.DeltapropError, MemoryError) as error:
        return ReportReply(_error_message(error))
    return ReportReply(error=None)


def _error_message(error: Exception) -> str:
    return "There isn't enough memory." if isinstance(error, MemoryError) else str(error)
