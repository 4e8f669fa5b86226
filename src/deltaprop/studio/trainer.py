"""The server's side of training: one run at a time, its state, and the files that it leaves."""

import multiprocessing
import queue
import re
import threading
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path, PureWindowsPath
from typing import Any

import deltaprop as dp
from deltaprop.data.frames import read_table
from deltaprop.data.sorting import is_table
from deltaprop.errors import DataError, SettingError
from deltaprop.runtime.files import quoted
from deltaprop.studio.forms import TrainingForm
from deltaprop.studio.toys import toy_csv
from deltaprop.studio.worker import TrainRequest, work

BUSY = ("starting", "running", "paused", "scoring")
PATIENCE = 8.0  # seconds for an epoch to end after Stop; then the process is ended, and the model lost
REPORT_SECONDS = 120


def repeats(name: str, options: dict[str, Any]) -> dict[str, str]:
    """The command and the Python that repeat a run."""
    words = ["deltaprop train", quoted(name)]
    for option, value in options.items():
        text = ",".join(map(str, value)) or "0" if isinstance(value, list) else str(value)
        if option == "target":  # joined, as a name may start with a dash
            words.append(quoted(f"--target={text}"))
        else:
            words.append(f"--{option}" if value is True else f"--{option} {quoted(text)}")
    arguments = "".join(f"    {option}={value!r},\n" for option, value in options.items())
    python = f"import deltaprop as dp\n\nmodel = dp.train(\n    {name!r},\n{arguments})\nprint(model.scores)"
    return {"command": " ".join(words), "python": python}


class Trainer:
    def __init__(self, folder: Path) -> None:
        self.state: dict[str, Any] = {"status": "idle", "version": 0}
        self.digit_model: dp.Model | None = None
        self.model_file, self._folder, self._lock = folder / "model.safetensors", folder, threading.RLock()
        self._table: tuple[Path, str] | None = None  # its file, and the name that the user knows it by
        self._runs, self._reports = 0, queue.SimpleQueue[Any]()
        self._launch()

    def _launch(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=work, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        threading.Thread(target=self._listen, args=(self._pipe, self._process), daemon=True).start()

    def _listen(self, pipe: Any, process: Any) -> None:
        with suppress(EOFError, OSError):
            while pipe in wait([pipe, process.sentinel]):  # on Windows, a pipe may outlive its process
                news = pipe.recv()
                if "reported" in news:
                    self._reports.put(news["reported"])
                    continue
                if "scores" in news and self.state["data"] == "mnist":
                    self.digit_model = dp.load(self.model_file)
                self._change(**news | {"message": self._named(news.get("message", ""))})
        process.join()
        if pipe is self._pipe and self.state["status"] in BUSY:
            self._change(
                status="failed",
                message="TrainingForm ended abruptly, and its model is lost: try a smaller network.",
            )

    def _change(self, **changes: Any) -> None:
        with self._lock:
            self.state = (
                self.state
                | changes
                | {"version": self.state["version"] + 1, "drawable": self.digit_model is not None}
            )

    def _named(self, message: str) -> str:
        return message.replace(str(self._table[0]), self._table[1]) if self._table else message

    def _check_idle(self) -> None:
        if self.state["status"] in BUSY:
            raise SettingError("A network is training: stop it first.")

    def accept_table(self, name: str, content: bytes) -> dict[str, Any]:
        """Of the name, only an ending of plain letters reaches the disk."""
        with self._lock:
            self._check_idle()
            name, ending = PureWindowsPath(name).name or "table", re.search(r"\.[a-z]{1,7}$", name.lower())
            path = self._folder / f"upload{ending[0] if ending else ''}"
            path.write_bytes(content)
            self._table = path, name
        try:
            if not is_table(path):
                raise DataError(f"{path} holds images, not a table: train on it with 'deltaprop train'.")
            table = read_table(path)
        except dp.DeltapropError as error:
            message, self._table = self._named(str(error)), None
            raise DataError(message) from None
        return {"name": name, "rows": len(table), "columns": table.columns}

    def start(self, wish: TrainingForm) -> None:
        with self._lock:
            self._check_idle()
            name, data, options = "mnist", "mnist", wish.options()
            if wish.data == "table":
                if self._table is None:
                    raise SettingError("There is no table yet: choose a file.")
                data, name = map(str, self._table)
            elif wish.data != "mnist":
                name, options["target"] = f"{wish.data}.csv", "colour"
                data = str(self._folder / name)
                Path(data).write_text(toy_csv(wish.data), "utf-8")
            if not self._process.is_alive():
                self._launch()
            self._runs, self.state = self._runs + 1, {"version": self.state["version"]}
            self._change(status="starting", data=wish.data, **repeats(name, options))
            self._pipe.send(("train", TrainRequest(data, options, str(self.model_file))))

    def command(self, word: str) -> None:
        with self._lock:
            if self.state["status"] in BUSY:
                self._pipe.send((word,))
                if word == "stop":
                    timer = threading.Timer(PATIENCE, self._insist, [self._runs])
                    timer.daemon = True
                    timer.start()

    def _insist(self, run: int) -> None:
        if run == self._runs and self.state["status"] in BUSY:
            self._process.kill()

    def check_model(self) -> None:
        if "scores" not in self.state:
            raise SettingError("There is no model yet: train one.")

    def report(self) -> bytes:
        with self._lock:
            self.check_model()
            path = self._folder / "report.html"
            self._pipe.send(("report", str(path)))
        try:
            outcome = self._reports.get(timeout=REPORT_SECONDS)
        except queue.Empty:
            outcome = "The report took too long: make it with 'deltaprop evaluate --report'."
        if outcome is not True:
            raise DataError(self._named(outcome))
        return path.read_bytes()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
