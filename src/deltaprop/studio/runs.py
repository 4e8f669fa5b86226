"""This module is the server's side of training. Each run has its own id, files and worker process.

Only the tab that started a run knows its id, so tabs don't disturb each other.
"""

import multiprocessing
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from deltaprop.data.read_options import ReadOptions
from deltaprop.errors import DataError, SettingError
from deltaprop.language import current_language, keeping_language, tr
from deltaprop.studio import toys
from deltaprop.studio.forms import TrainingForm
from deltaprop.studio.repeating import equivalent_command, equivalent_python
from deltaprop.studio.uploads import GoneError, Upload, Uploads
from deltaprop.studio.views import JsonObject
from deltaprop.studio.worker import TrainRequest, work

BUSY = ("starting", "running", "paused", "scoring", "stopping")


class WorkerProcess:
    """This is a process that trains one run at a time, and the pipe to it."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, workers_end = context.Pipe()
        self.process = context.Process(target=work, args=(workers_end,), daemon=True)
        self.process.start()
        workers_end.close()

    def send(self, message: TrainRequest | str) -> None:
        with suppress(OSError):  # If the process has ended, `receive` reports that.
            self._pipe.send(message)

    def receive(self) -> JsonObject | None:
        """Waits for the next message. It returns None if the process has ended."""
        with suppress(EOFError, OSError):
            # On Windows a pipe may outlive its process, so this waits for either of them.
            if self._pipe in wait([self._pipe, self.process.sentinel]):
                return self._pipe.recv()
        return None

    def close(self) -> None:
        self.process.kill()
        self.process.join()


class TrainingRun:
    """This is one press of Start.

    Attributes:
        id: The id of the run, and of its model among the uploads.
        state: What the page shows of the run. Its "version" grows with every change.
    """

    def __init__(self, form: TrainingForm, uploads: Uploads, worker: WorkerProcess) -> None:
        self.worker = worker
        self._model = uploads.reserve("model.safetensors")
        self.id = self._model.id
        self._table = _find_table(form, uploads)
        self._request = TrainRequest(
            data="mnist" if self._table is None else str(self._table.path),
            target=_find_target(form),
            keywords=form.keywords(),
            read_options=ReadOptions() if form.table is None else form.table.read_options(),
            model_file=self._model.path,
            report_file=self._model.path.with_suffix(".html"),
            language=current_language(),
        )
        self._lock = threading.RLock()
        self._is_complete = threading.Event()
        self._version = 0
        self.state: JsonObject = {"id": self.id, "data": form.data, "status": "starting"}
        self._update_state({"name": self._data_name, "table": form.table and form.table.model_dump()})
        self._update_state(self._ways_to_repeat(stop_after=None))
        worker.send(self._request)

    def follow(self, release: Callable[[WorkerProcess], None]) -> None:
        """Receives the worker's news until the run is complete, and then releases the worker."""
        while not self.state.get("is_complete"):
            self._receive(self.worker.receive() or self._describe_crash())
        if "stopped" in self.state:  # Stop may have cut an import short, so this worker isn't used again.
            self.worker.close()
        release(self.worker)
        self._is_complete.set()

    def send_command(self, command: str) -> None:
        """Sends "pause", "resume" or "stop" to the worker, if it is still training this run."""
        with self._lock:
            if self.state["status"] in BUSY:
                self.worker.send(command)
                if command == "stop":
                    self._update_state({"status": "stopping"})

    def model(self) -> bytes:
        self._check_model()
        return self._model.path.read_bytes()

    def report(self) -> bytes:
        """Returns the HTML report. The worker writes it just after the model, so this may have to wait."""
        self._check_model()
        self._is_complete.wait()
        if "report_problem" in self.state:
            raise DataError(str(self.state["report_problem"]))
        return self._request.report_file.read_bytes()

    @property
    def _data_name(self) -> str:
        return "mnist" if self._table is None else self._table.name

    def _check_model(self) -> None:
        if not self.state.get("has_model"):
            raise SettingError(tr("There is no model yet: train one."))

    def _describe_crash(self) -> JsonObject:
        message = tr("The process that trains has ended unexpectedly. The terminal may say why.")
        if self.state.get("has_model"):
            return {"is_complete": True, "report_problem": message}
        return {"is_complete": True, "status": "failed", "message": message}

    def _receive(self, changes: JsonObject) -> None:
        for key in ("message", "report_problem"):
            if key in changes:
                changes[key] = self._use_table_name(str(changes[key]))
        if isinstance(facts := changes.get("facts"), list):
            changes["facts"] = [(heading, self._use_table_name(text)) for heading, text in facts]
        if "stop_after" in changes:
            changes |= self._ways_to_repeat(changes["stop_after"])
        with self._lock:
            if self.state["status"] == "stopping" and changes.get("status") in BUSY:
                del changes["status"]  # The worker sent this before it learnt of Stop.
            self._update_state(changes)

    def _use_table_name(self, message: str) -> str:
        return message if self._table is None else self._table.rename_in(message)

    def _update_state(self, changes: JsonObject) -> None:
        """Replaces the state by a new dictionary, so that a request never sees half of a change."""
        self._version += 1
        self.state = self.state | changes | {"version": self._version}

    def _ways_to_repeat(self, stop_after: object) -> JsonObject:
        keywords = {"target": self._request.target, **self._request.keywords, "stop_after": stop_after}
        given = {name: value for name, value in keywords.items() if value is not None}
        return {
            "command": equivalent_command(self._data_name, given),
            "python": equivalent_python(self._data_name, given),
        }


class TrainingRuns:
    """This class starts runs, and finds them again. It keeps one idle worker, so that Start is quick."""

    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._lock = threading.Lock()
        self._is_closed = False
        self._runs: dict[str, TrainingRun] = {}
        self._idle_worker: WorkerProcess | None = WorkerProcess()

    def start(self, form: TrainingForm) -> TrainingRun:
        """Asks a worker to train, and returns at once."""
        with self._lock:
            if self._idle_worker is None or not self._idle_worker.process.is_alive():
                self._idle_worker = WorkerProcess()
            run = TrainingRun(form, self._uploads, self._idle_worker)
            self._idle_worker = None
            self._runs[run.id] = run
        threading.Thread(target=keeping_language(run.follow), args=[self._release], daemon=True).start()
        return run

    def find(self, run_id: str) -> TrainingRun:
        if run_id not in self._runs:
            raise GoneError(tr("That run is from before the studio last started: train again."))
        return self._runs[run_id]

    def close(self) -> None:
        """Ends all the workers."""
        with self._lock:
            self._is_closed = True
            for run in self._runs.values():
                run.worker.close()
            if self._idle_worker is not None:
                self._idle_worker.close()

    def _release(self, worker: WorkerProcess) -> None:
        with self._lock:
            if self._is_closed or self._idle_worker is not None:
                worker.close()
            else:
                self._idle_worker = worker if worker.process.is_alive() else WorkerProcess()


def _find_table(form: TrainingForm, uploads: Uploads) -> Upload | None:
    """Returns the table that the user chose, or None for MNIST. A toy data set is first written to a file."""
    if form.table is not None:
        return uploads.find(form.table.upload)
    if form.data in toys.NAMES:
        return uploads.add(f"{form.data}.csv", toys.toy_csv(form.data).encode())
    return None


def _find_target(form: TrainingForm) -> str | None:
    if form.table is not None:
        return form.table.target
    return toys.TARGET if form.data in toys.NAMES else None
