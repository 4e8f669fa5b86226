"""This module is the process that trains, so that the server stays quick and survives a crash.

Through a pipe, the worker receives a `TrainRequest` and then the commands "pause", "resume" and "stop".
It sends back the changes of the run's state. The last change of each run has the key "is_complete".
"""

import os
import queue
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

import deltaprop as dp
from deltaprop.data.read_options import ReadOptions
from deltaprop.language import tr, using_language
from deltaprop.metrics.summary import describe_scores
from deltaprop.pipeline.options import TrainKeywords
from deltaprop.pipeline.progress import listening_to_progress
from deltaprop.studio.controls import Controls
from deltaprop.studio.views import DigitViewer, JsonObject, TableViewer, final_view
from deltaprop.studio.watching import Watcher

NICENESS = 15  # The worker has a low priority, so that the server and the browser get the cores first.
# Targets are scaled, so mere guessing has a loss of a few units at most. Adam's bounded steps keep a
# hopeless run finite, and so `train` raises no error for it.
MAX_SOUND_LOSS = 20

Send = Callable[[JsonObject], None]


class TrainRequest(NamedTuple):
    """This asks the worker to call `train`, and to save the model and its report."""

    data: str
    target: str | None
    keywords: TrainKeywords
    read_options: ReadOptions
    model_file: Path
    report_file: Path
    language: str


def work(pipe: Connection) -> None:
    """Trains one run after another, until the pipe is closed. The worker process runs this function."""
    controls = Controls()
    warnings.simplefilter("ignore")
    tqdm.set_lock(threading.RLock())  # Its default lock is a semaphore, which would outlive a kill.
    if hasattr(os, "nice"):
        os.nice(NICENESS)

    # Stop interrupts the main thread at any point. So others use the pipe, and no message is cut in half.
    requests = queue.SimpleQueue[TrainRequest]()
    news = queue.SimpleQueue[JsonObject]()
    threading.Thread(target=_receive_all, args=(pipe, requests, controls), daemon=True).start()
    threading.Thread(target=_send_all, args=(pipe, news), daemon=True).start()
    while True:
        request = requests.get()
        with using_language(request.language):
            news.put(_carry_out(request, controls, news.put) | {"is_complete": True})


def _receive_all(pipe: Connection, requests: queue.SimpleQueue[TrainRequest], controls: Controls) -> None:
    with suppress(EOFError, OSError):
        while True:
            message = pipe.recv()
            if isinstance(message, TrainRequest):
                controls.reset()
                requests.put(message)
            else:
                controls.obey(message)
    os._exit(0)  # The server has gone, so nobody is left to take a model.


def _send_all(pipe: Connection, news: queue.SimpleQueue[JsonObject]) -> None:
    with suppress(OSError):
        while True:
            pipe.send(news.get())


def _carry_out(request: TrainRequest, controls: Controls, send: Send) -> JsonObject:
    """Trains a model and writes its report. It returns the last change of the run's state."""
    try:
        model = _train(request, controls, send)
    except KeyboardInterrupt:  # Stop came before there was anything to keep.
        return {"status": "stopped", "stopped": "before_training"}
    except Exception as error:
        return {"status": "failed", "message": _describe_error(error)}
    try:
        _save_report(model, request)
    except Exception as error:
        return {"report_problem": _describe_error(error)}
    return {}


def _train(request: TrainRequest, controls: Controls, send: Send) -> dp.Model:
    """Trains and saves a model, and sends its scores and its last view."""
    viewer = _make_viewer(request)
    shows_epochs = "epochs" in request.keywords and viewer is not None
    watcher = Watcher(send, controls, viewer if shows_epochs else None)
    keywords = request.keywords.copy()
    keywords["verbose"] = False
    keywords["callback"] = watcher.on_epoch if shows_epochs else None
    send({"status": "running"})
    with listening_to_progress(watcher.on_progress), controls.training():
        model = dp.train(request.data, request.target, **keywords)
    model.save(request.model_file)

    result: JsonObject = {"status": "finished", "has_model": True, "view": final_view(model, viewer)}
    if "scored_on" in model.scores:
        result["scores"] = {name: model.scores.get(name) for name in ("accuracy", "rmse", "rows")}
    if model.evaluation is not None:
        result["facts"] = describe_scores(model.scores)
    if model.scores.get("interrupted"):
        result |= _describe_stop(watcher)
    highest_loss = max(model.networks[0].history.loss, default=0)
    if "rate" in keywords and highest_loss > MAX_SOUND_LOSS:
        result["exploded_loss"] = highest_loss
    send(result)
    return model


def _make_viewer(request: TrainRequest) -> DigitViewer | TableViewer | None:
    """Returns None for a forecast, because a sample of a series' rows is no series."""
    if request.data == "mnist":
        return DigitViewer()
    if "ahead" in request.keywords:
        return None
    return TableViewer(request.data, request.read_options)


def _describe_stop(watcher: Watcher) -> JsonObject:
    """Says when the run was stopped, which decides how it can be repeated."""
    if watcher.is_scoring:
        return {"status": "stopped", "stopped": "in_scoring"}
    if not watcher.epoch:
        return {"status": "stopped", "stopped": "in_training"}
    moment = "between_epochs" if watcher.stopped_between_epochs else "within_epoch"
    return {"status": "stopped", "stopped": moment, "stop_after": watcher.epoch}


def _save_report(model: dp.Model, request: TrainRequest) -> None:
    """Saves the report. A model that holds no scored rows is scored on its data now."""
    if model.evaluation is not None:
        model.report(request.report_file)
        return
    options = {name: value for name, value in vars(request.read_options).items() if value is not None}
    model.report(request.report_file, request.data, **options)


def _describe_error(error: Exception) -> str:
    if isinstance(error, dp.DeltapropError):
        return str(error)
    if isinstance(error, MemoryError):
        return tr("There isn't enough memory.")
    traceback.print_exception(error)
    return tr(
        "deltaprop met an unexpected error ({type_name}). The terminal has the details.",
        type_name=type(error).__name__,
    )
