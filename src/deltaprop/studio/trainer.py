"""This module is the server's side of training. It keeps the state of one run at a time, and its files."""

import multiprocessing
import queue
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import deltaprop as dp
from deltaprop.data.image_source import ImageSource
from deltaprop.data.opening import Opener
from deltaprop.errors import DataError, SettingError
from deltaprop.runtime.files import quoted
from deltaprop.studio import toys
from deltaprop.studio.forms import TrainingForm
from deltaprop.studio.views import JsonObject
from deltaprop.studio.worker import ReportReply, ReportRequest, TrainRequest, work

BUSY = ("starting", "running", "paused", "scoring")
# After Stop, the epoch has this long to end. Then the worker is killed, and the model is lost.
MAX_STOP_SECONDS = 8.0
MAX_REPORT_SECONDS = 120


class StudioData(NamedTuple):
    """This names some data twice: as `train` finds it on the server, and as the user knows it."""

    path: str
    name: str


class Trainer:
    """This class starts the worker process, sends it requests, and follows what it reports.

    Attributes:
        state: What the page shows of the run. Its "version" grows with every change.
        digit_model: The last model that was trained on MNIST, for the Draw tab.
        model_file: Where the worker saves its model.
    """

    def __init__(self, folder: Path) -> None:
        self._version = 0
        self.state: JsonObject = {"status": "idle", "version": self._version}
        self.digit_model: dp.Model | None = None
        self.model_file = folder / "model.safetensors"
        self._folder = folder
        self._lock = threading.RLock()
        self._table: StudioData | None = None
        self._run_number = 0
        self._report_replies = queue.SimpleQueue[ReportReply]()
        self._start_worker()

    def accept_table(self, name: str, content: bytes) -> JsonObject:
        """Keeps an uploaded table for the next runs, and returns its name, its size and its columns."""
        # The name comes from the browser, so only an ending of plain letters reaches the disk.
        ending = re.search(r"\.[a-z]{1,7}$", name.lower())
        path = self._folder / ("upload" + ending[0] if ending else "upload")
        name = PureWindowsPath(name).name or "table"  # This drops the folders, after either kind of slash.
        with self._lock:
            self._check_idle()
            path.write_bytes(content)
            self._table = StudioData(str(path), name)
        try:
            source = Opener().open(path)
            if isinstance(source, ImageSource):
                raise DataError(f"{path} holds images, not a table: train on it with 'deltaprop train'.")
            table = source.read()
        except dp.DeltapropError as error:
            message = self._use_table_name(str(error))
            self._table = None
            raise DataError(message) from None
        return {"name": name, "rows": len(table), "columns": table.columns}

    def start(self, form: TrainingForm) -> None:
        """Asks the worker to train, and returns at once."""
        with self._lock:
            self._check_idle()
            data = self._prepare_data(form.data)
            options = form.train_options()
            if form.data in toys.NAMES:
                options["target"] = toys.TARGET
            if not self._process.is_alive():
                self._start_worker()
            self._run_number += 1
            self.state = {"version": self._version}
            self._update_state(
                {
                    "status": "starting",
                    "data": form.data,
                    "command": _equivalent_command(data.name, options),
                    "python": _equivalent_python(data.name, options),
                }
            )
            self._pipe.send(TrainRequest(data.path, options, str(self.model_file)))

    def send_command(self, command: str) -> None:
        """Sends "pause", "resume" or "stop" to the worker, if it is training."""
        with self._lock:
            if not self._is_busy:
                return
            self._pipe.send(command)
            if command == "stop":
                timer = threading.Timer(MAX_STOP_SECONDS, self._kill_if_running, [self._run_number])
                timer.daemon = True
                timer.start()

    def check_model(self) -> None:
        """Raises an error unless the last run has left a model."""
        if "scores" not in self.state:
            raise SettingError("There is no model yet: train one.")

    def report(self) -> bytes:
        """Asks the worker for the HTML report of its model, and waits for it."""
        path = self._folder / "report.html"
        with self._lock:
            self.check_model()
            self._pipe.send(ReportRequest(str(path)))
        try:
            reply = self._report_replies.get(timeout=MAX_REPORT_SECONDS)
        except queue.Empty:
            raise DataError("The report took too long: make it with 'deltaprop evaluate --report'.") from None
        if reply.error is not None:
            raise DataError(self._use_table_name(reply.error))
        return path.read_bytes()

    def close(self) -> None:
        """Ends the worker."""
        self._process.kill()
        self._process.join()

    @property
    def _is_busy(self) -> bool:
        return self.state["status"] in BUSY

    def _check_idle(self) -> None:
        if self._is_busy:
            raise SettingError("A network is training: stop it first.")

    def _prepare_data(self, choice: str) -> StudioData:
        """Returns the data that the user chose. A toy data set is first written to a file."""
        if choice == "mnist":
            return StudioData(path="mnist", name="mnist")
        if choice == "table":
            if self._table is None:
                raise SettingError("There is no table yet: choose a file.")
            return self._table
        path = self._folder / f"{choice}.csv"
        path.write_text(toys.toy_csv(choice), "utf-8")
        return StudioData(str(path), path.name)

    def _start_worker(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, workers_end = context.Pipe()
        self._process = context.Process(target=work, args=(workers_end,), daemon=True)
        self._process.start()
        workers_end.close()
        threading.Thread(target=self._follow_worker, args=(self._pipe, self._process), daemon=True).start()

    def _follow_worker(self, pipe: Connection, process: BaseProcess) -> None:
        """Receives the messages of one worker until it ends. This runs in a thread of its own."""
        with suppress(EOFError, OSError):
            # On Windows a pipe may outlive its process, so this waits for either of them.
            while pipe in wait([pipe, process.sentinel]):
                self._receive(pipe.recv())
        process.join()
        is_current_worker = pipe is self._pipe
        if is_current_worker and self._is_busy:
            message = "Training ended abruptly, and its model is lost: try a smaller network."
            self._update_state({"status": "failed", "message": message})

    def _receive(self, reply: ReportReply | JsonObject) -> None:
        if isinstance(reply, ReportReply):
            self._report_replies.put(reply)
            return
        has_finished = "scores" in reply
        if has_finished and self.state["data"] == "mnist":
            self.digit_model = dp.load(self.model_file)
        message = self._use_table_name(str(reply.get("message", "")))
        self._update_state(reply | {"message": message})

    def _update_state(self, changes: JsonObject) -> None:
        """Replaces the state by a new dictionary, so that a request never sees half of a change."""
        with self._lock:
            self._version += 1
            is_drawable = self.digit_model is not None
            self.state = self.state | changes | {"version": self._version, "drawable": is_drawable}

    def _use_table_name(self, message: str) -> str:
        """Replaces the path of the uploaded table in a message by the name that the user knows."""
        if self._table is None:
            return message
        return message.replace(self._table.path, self._table.name)

    def _kill_if_running(self, run_number: int) -> None:
        if run_number == self._run_number and self._is_busy:
            self._process.kill()


def _equivalent_command(data_name: str, options: Mapping[str, object]) -> str:
    """Returns the command line that repeats a run."""
    words = ["deltaprop train", quoted(data_name)]
    for option, value in options.items():
        if option == "target":  # This is one word, because the name of a column may start with a dash.
            words.append(quoted(f"--target={value}"))
        elif value is True:
            words.append(f"--{option}")
        elif isinstance(value, list):
            sizes = ",".join(map(str, value)) if value else "0"
            words += [f"--{option}", quoted(sizes)]
        else:
            words += [f"--{option}", quoted(str(value))]
    return " ".join(words)


def _equivalent_python(data_name: str, options: Mapping[str, object]) -> str:
    """Returns the Python program that repeats a run."""
    lines = ["import deltaprop as dp", "", "model = dp.train(", f"    {data_name!r},"]
    lines += [f"    {option}={value!r}," for option, value in options.items()]
    lines += [")", "print(model.scores)"]
    return "\n".join(lines)
