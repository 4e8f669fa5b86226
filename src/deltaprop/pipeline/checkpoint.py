"""A checkpoint is the file from which a broken run goes on.

A run repeats itself from its seed, so only the training of its networks needs keeping. Each network has a
numbered slot in the file, and is skipped or taken up where it was.
"""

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
from deltaprop.examples import Examples
from deltaprop.language import tr
from deltaprop.runtime import files
from deltaprop.training.resuming import CheckpointState
from deltaprop.version import __version__

METADATA_KEY = "deltaprop checkpoint"
TENSOR_KEY = "$"  # In the JSON, {"$": name} stands for the tensor of that name.
MIN_SECONDS_BETWEEN_SAVES = 1.0
MAX_SECONDS_BETWEEN_SAVES = 300.0
MAX_SHARE_LOST = 0.02  # A kill may lose this share of the run's time so far.
MAX_SHARE_SAVING = 0.03  # Saving may take this share of the time.


class Checkpoint:
    """This holds the state of each network's training, and saves them all now and then."""

    def __init__(self, path: Path, settings: dict[str, object], seed: int, may_resume: bool) -> None:
        """If the file is there, its settings must be these.

        Its seed is taken over, unless the user gave one.
        """
        self.path = path
        self.is_resumed = path.exists()
        self.interval = MIN_SECONDS_BETWEEN_SAVES
        self.states: dict[str, CheckpointState] = {}
        self._lock = threading.Lock()
        self._started = self._last_saved = time.monotonic()
        self._slots_given = 0
        # The settings go through JSON, so that they can be compared with those in the file.
        self._settings = json.loads(
            json.dumps({**settings, "seed": seed, "version": __version__}, default=str)
        )
        if self.is_resumed:
            earlier_settings, self.states = self._read()
            if not may_resume:
                raise SettingError(
                    tr("{path} holds an unfinished run: add --resume to go on, or delete it.", path=path)
                )
            self._settings["data"] = earlier_settings["data"]  # `begin` checks this, once the data is read.
            if settings["seed"] is None:
                self._settings["seed"] = earlier_settings["seed"]
            self._check_same_settings(earlier_settings)
        self.seed: int = self._settings["seed"]

    def begin(self, training: Examples) -> None:
        """Ties the file to the training examples, and refuses a resumed run that had others."""
        checksums = [
            zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data) for array in (training.x, training.y)
        ]
        if self._settings.setdefault("data", checksums) != checksums:
            raise SettingError(
                tr("The run in {path} had other data: give the same, or delete the file.", path=self.path)
            )
        self._save()

    def next_slot(self) -> "FileSlot":
        """Returns the slot for the next network. Every run must ask for them in the same order."""
        self._slots_given += 1
        return FileSlot(self, str(self._slots_given))

    def keep(self, name: str, state: CheckpointState) -> None:
        """Takes a network's state.

        If several threads bring theirs at nearly the same time, one save serves all.
        """
        with self._lock:
            self.states[name] = copy.deepcopy(state)
            if time.monotonic() - self._last_saved > self.interval / 2:
                self._save()

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def _check_same_settings(self, earlier_settings: dict[str, object]) -> None:
        # Another release may name its settings differently, so the version is compared first.
        for name in ["version", *sorted({*earlier_settings, *self._settings})]:
            earlier = earlier_settings.get(name)
            current = self._settings.get(name)
            if earlier != current:
                raise SettingError(
                    tr(
                        "The run in {path} had {name} {earlier}, not {current}: "
                        "repeat its command with --resume, or delete the file.",
                        path=self.path,
                        name=name,
                        earlier=earlier,
                        current=current,
                    )
                )

    def _read(self) -> tuple[dict[str, Any], dict[str, CheckpointState]]:
        try:
            with safetensors.safe_open(self.path, "numpy") as file:

                def restore_tensor(fields: dict[str, str]) -> object:
                    return file.get_tensor(fields[TENSOR_KEY]) if TENSOR_KEY in fields else fields

                settings, states = json.loads(
                    (file.metadata() or {})[METADATA_KEY], object_hook=restore_tensor
                )
        except (safetensors.SafetensorError, ValueError, LookupError):
            raise SettingError(
                tr("{path} is not a checkpoint, or is damaged: choose another name.", path=self.path)
            ) from None
        return settings, states

    def _save(self) -> None:
        began = time.monotonic()
        tensors: dict[str, np.ndarray] = {}

        def store_tensor(value: np.ndarray | np.generic) -> object:
            if isinstance(value, np.generic):
                return value.item()
            name = str(len(tensors))
            tensors[name] = np.ascontiguousarray(value)
            return {TENSOR_KEY: name}

        description = json.dumps([self._settings, self.states], default=store_tensor)
        files.write(self.path, safetensors.numpy.save(tensors, {METADATA_KEY: description}))
        self._last_saved = time.monotonic()
        affordable_loss = min(MAX_SECONDS_BETWEEN_SAVES, MAX_SHARE_LOST * (self._last_saved - self._started))
        affordable_interval = (self._last_saved - began) / MAX_SHARE_SAVING
        self.interval = max(MIN_SECONDS_BETWEEN_SAVES, affordable_loss, affordable_interval)


class FileSlot:
    """This is the `CheckpointSlot` of one network."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint = checkpoint
        self._name = name
        self._last_written = time.monotonic()

    def read(self) -> CheckpointState:
        return copy.deepcopy(self._checkpoint.states.get(self._name, {}))

    def is_due(self) -> bool:
        return time.monotonic() - self._last_written >= self._checkpoint.interval

    def write(self, state: CheckpointState) -> None:
        self._checkpoint.keep(self._name, state)
        self._last_written = time.monotonic()
