"""Keeping a fit's state as it goes, so that another process can end it with the very same weights."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np

from deltaprop.parameters import Parameters
from deltaprop.training.stopping import EarlyStoppingState

CheckpointState = dict[str, Any]  # of arrays, and of whatever JSON holds


class CheckpointSlot(Protocol):
    """One fit's place in a checkpoint."""

    def read(self) -> CheckpointState:
        """Empty if the fit hadn't begun."""

    def is_due(self) -> bool: ...

    def write(self, state: CheckpointState) -> None:
        """It copies the arrays."""


def finished_state(parameters: Parameters, history: Any) -> CheckpointState:
    return {"arrays": parameters.arrays, "history": asdict(history), "finished": True}


class Checkpointer:
    """Keeps what all solvers share. Each adds its own part, and finds that again in `solver`."""

    def __init__(
        self,
        checkpoint_slot: CheckpointSlot,
        history: Any,
        random: np.random.Generator,
        stopping_state: EarlyStoppingState,
    ) -> None:
        self._slot, self._history, self._random, self._stopping_state = (
            checkpoint_slot,
            history,
            random,
            stopping_state,
        )
        self._state, self.is_due = checkpoint_slot.read(), checkpoint_slot.is_due
        self.is_finished, self.solver = "finished" in self._state, dict(self._state.get("solver", {}))
        self.note_random()

    def restore(self, parameters: Parameters) -> None:
        if self._state:
            parameters.assign(self._state["arrays"])
            vars(self._history).update({name: each[:] for name, each in self._state["history"].items()})
            vars(self._stopping_state).update(self._state.get("stopping_state", {}))

    def restore_random(self) -> None:
        self._random.bit_generator.state = self._state.get("random", self._random.bit_generator.state)

    def note_random(self) -> None:
        """Between epochs. A broken epoch's rows are then drawn again, in the same way."""
        self._random_state = self._random.bit_generator.state

    def offer(
        self, arrays: Callable[[], Sequence[np.ndarray]], solver: Callable[[], CheckpointState]
    ) -> None:
        if self.is_due():
            shared = {
                "history": asdict(self._history),
                "stopping_state": vars(self._stopping_state),
                "arrays": arrays(),
            }
            self._slot.write(shared | {"random": self._random_state, "solver": solver()})

    def finish(self, parameters: Parameters) -> None:
        self._slot.write(finished_state(parameters, self._history))
