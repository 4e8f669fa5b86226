"""Keeping a fit's state as it goes, so that another process can end it with the very same weights."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np

from deltaprop.parameters import Parameters
from deltaprop.training.stopping import Plateau

State = dict[str, Any]  # of arrays, and of whatever JSON holds


class Mark(Protocol):
    """One fit's place in a checkpoint."""

    def read(self) -> State:
        """Empty if the fit hadn't begun."""

    def is_due(self) -> bool: ...

    def write(self, state: State) -> None:
        """It copies the arrays."""


def finished_state(parameters: Parameters, history: Any) -> State:
    return {"arrays": parameters.arrays, "history": asdict(history), "finished": True}


class Keeper:
    """Keeps what all solvers share. Each adds its own part, and finds that again in `solver`."""

    def __init__(self, mark: Mark, history: Any, random: np.random.Generator, plateau: Plateau) -> None:
        self._mark, self._history, self._random, self._plateau = mark, history, random, plateau
        self._state, self.is_due = mark.read(), mark.is_due
        self.is_finished, self.solver = "finished" in self._state, dict(self._state.get("solver", {}))
        self.note_random()

    def restore(self, parameters: Parameters) -> None:
        if self._state:
            parameters.assign(self._state["arrays"])
            vars(self._history).update({name: each[:] for name, each in self._state["history"].items()})
            vars(self._plateau).update(self._state.get("plateau", {}))

    def restore_random(self) -> None:
        self._random.bit_generator.state = self._state.get("random", self._random.bit_generator.state)

    def note_random(self) -> None:
        """Between epochs. A broken epoch's rows are then drawn again, in the same way."""
        self._random_state = self._random.bit_generator.state

    def offer(self, arrays: Callable[[], Sequence[np.ndarray]], solver: Callable[[], State]) -> None:
        if self.is_due():
            shared = {"history": asdict(self._history), "plateau": vars(self._plateau), "arrays": arrays()}
            self._mark.write(shared | {"random": self._random_state, "solver": solver()})

    def finish(self, parameters: Parameters) -> None:
        self._mark.write(finished_state(parameters, self._history))
