"""The file from which a run goes on. A run repeats itself from its seed, and so only its fits need keeping:
each is looked up under its name, and is skipped or taken up where it was."""

import copy
import json
import threading
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from deltaprop.errors import SettingError
from deltaprop.runtime import files
from deltaprop.training.resuming import CheckpointState
from deltaprop.version import __version__

KEY = "deltaprop checkpoint"
SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 300.0  # seconds between saves
RISKED, SPENT = 0.02, 0.03  # of the run's time: what a kill may lose, and what saving may take


class Checkpoint:
    def __init__(self, path: Path, settings: dict[str, Any], resumes: bool) -> None:
        """`settings` must match those of the run that it resumes. A seed of None is taken from that run."""
        self.path, self._lock = path, threading.Lock()
        self._started = self._saved = time.monotonic()
        self.pause, self.is_resumed = SHORTEST_PAUSE, path.exists()
        self.settings = json.loads(json.dumps({**settings, "version": __version__}, default=str))
        self.states: dict[str, CheckpointState] = {}
        if self.is_resumed:
            earlier, self.states = self._read()
            if not resumes:
                raise SettingError(f"{path} holds an unfinished run: add --resume to go on, or delete it.")
            unknown = ["data", *["seed"] * (self.settings["seed"] is None)]
            self.settings |= {name: earlier[name] for name in unknown}
            for name in sorted({*earlier, *self.settings}):
                if earlier.get(name) != self.settings.get(name):
                    raise SettingError(
                        f"The run in {path} had {name} {earlier.get(name)}, not {self.settings.get(name)}: "
                        "repeat its command with --resume, or delete the file."
                    )

    def _read(self) -> tuple[dict[str, Any], dict[str, CheckpointState]]:
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                settings, states = json.loads(
                    (file.metadata() or {})[KEY],
                    object_hook=lambda fields: file.get_tensor(fields["$"]) if "$" in fields else fields,
                )
        except (safetensors.SafetensorError, ValueError, LookupError):
            raise SettingError(
                f"{self.path} is not a checkpoint, or is damaged: choose another name."
            ) from None
        return settings, states

    def begin(self, *data: np.ndarray) -> None:
        """With arrays that tell the training rows from any others."""
        digest = [zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data) for array in data]
        if self.settings.setdefault("data", digest) != digest:
            raise SettingError(f"The run in {self.path} had other data: give the same, or delete the file.")
        self._save()

    def keep(self, name: str, state: CheckpointState) -> None:
        with self._lock:
            self.states[name] = copy.deepcopy(state)
            if time.monotonic() - self._saved > self.pause / 2:
                self._save()

    def _save(self) -> None:
        tensors, began = dict[str, np.ndarray](), time.monotonic()

        def stored(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            tensors[name := str(len(tensors))] = np.ascontiguousarray(value)
            return {"$": name}

        description = json.dumps([self.settings, self.states], default=stored)
        files.write(self.path, safetensors.numpy.save(tensors, {KEY: description}))
        self._saved = time.monotonic()
        risked = min(LONGEST_PAUSE, RISKED * (self._saved - self._started))
        self.pause = max(SHORTEST_PAUSE, risked, (self._saved - began) / SPENT)


class Bookmark:
    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint, self._name, self._written = checkpoint, name, time.monotonic()

    def read(self) -> CheckpointState:
        return copy.deepcopy(self._checkpoint.states.get(self._name, {}))

    def is_due(self) -> bool:
        return time.monotonic() - self._written >= self._checkpoint.pause

    def write(self, state: CheckpointState) -> None:
        self._checkpoint.keep(self._name, state)
        self._written = time.monotonic()
