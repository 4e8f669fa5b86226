"""The process that trains, so that the server stays quick, and outlives whatever happens here.

It gets ("train", job), ("report", path), ("pause",), ("resume",) and ("stop",), and sends changes of state.
"""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from tqdm import tqdm

import deltaprop as dp
from deltaprop.studio.views import DigitView, TableView, outcomes
from deltaprop.workflows.reporting import Progress

BETWEEN_VIEWS = 0.08  # seconds
SHORTEST_RUN, LONGEST_WAIT = 8.0, 0.05  # seconds: a small network would finish too soon to be watched


class TrainRequest(NamedTuple):
    data: str
    options: dict[str, Any]
    model_file: str


class _Watcher:
    def __init__(self, pipe: Any, job: TrainRequest) -> None:
        self._pipe, self._curve = pipe, list[tuple[int, float, float]]()
        self.view = DigitView() if job.data == "mnist" else TableView(job.data)
        self._shown = self._resumed = 0.0

    def __call__(self, progress: Progress) -> None:
        is_last = progress.epoch == progress.epochs
        if time.monotonic() > self._shown + BETWEEN_VIEWS or is_last:
            self._show(progress)
        wait = max(0, self._resumed + min(LONGEST_WAIT, SHORTEST_RUN / progress.epochs) - time.monotonic())
        while not is_last and self._pipe.poll(wait):
            command, wait = self._pipe.recv()[0], 0
            while command == "pause":
                self._show(progress, "paused")
                command = self._pipe.recv()[0]
            if command == "stop":
                self._show(progress)
                raise KeyboardInterrupt
        self._resumed = time.monotonic()

    def _show(self, progress: Progress, status: str = "running") -> None:
        score, view = self.view.of(progress.model)
        self._curve.append((progress.epoch, progress.history.loss[-1], score))
        measure = "rmse" if progress.model.classes is None else "accuracy"
        status = "scoring" if progress.epoch == progress.epochs else status
        self._pipe.send(
            {
                "status": status,
                "epochs": progress.epochs,
                "curve": self._curve,
                "measure": measure,
                "view": view,
            }
        )
        self._shown = time.monotonic()


def _train(pipe: Any, job: TrainRequest) -> dp.Model:
    watcher = _Watcher(pipe, job)
    model = dp.train(job.data, **job.options, verbose=False, callback=watcher)
    model.save(job.model_file)
    view = watcher.view.of(model)[1]
    if model.assessment is not None and view["kind"] in ("scatter", "confusion"):
        view = outcomes(model.assessment) | {"unseen": True}
    scores = {name: model.scores.get(name) for name in ("accuracy", "rmse", "rows")}
    status = "stopped" if model.scores.get("interrupted") else "finished"
    pipe.send({"status": status, "scores": scores, "view": view})
    return model


def work(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server ends it
    warnings.simplefilter("ignore")
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which would outlive a kill
    if hasattr(os, "nice"):
        os.nice(15)
    job = model = None
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            command, *details = pipe.recv()
            try:
                if command == "train":
                    job, model = details[0], None
                    model = _train(pipe, job)
                elif command == "report" and job and model:
                    model.report(details[0], None if model.assessment else job.data)
                    pipe.send({"reported": True})
            except (dp.DeltapropError, MemoryError) as error:
                message = str(error) if isinstance(error, dp.DeltapropError) else "There isn't enough memory."
                pipe.send(
                    {"reported": message} if command == "report" else {"status": "failed", "message": message}
                )
