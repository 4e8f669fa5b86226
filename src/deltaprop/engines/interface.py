"""This module says what an engine receives, and what it must do.

Engines trust their callers to check the data.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from deltaprop.errors import NotFiniteError
from deltaprop.language import tr
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import Optimizer
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows are samples with their targets."""

    x: Array  # It has two dimensions, and may be a SciPy CSR matrix.
    y: Array  # It has a row of targets for each sample. With one dimension, it holds class numbers.
    weights: Array | None = None  # Each row's loss is multiplied by its weight.
    counts: Array | None = None  # In a mean, each row counts as this many rows. The default is one.

    def __len__(self) -> int:
        return int(self.x.shape[0])

    def select(self, chosen: np.ndarray) -> "Rows":
        """Returns the rows that have these numbers."""
        return Rows(
            _take_rows(self.x, chosen),
            _take_rows(self.y, chosen),
            _take_rows(self.weights, chosen),
            _take_rows(self.counts, chosen),
        )


def _take_rows(array: Array | None, chosen: np.ndarray) -> Array | None:
    if array is None:
        return None
    if isinstance(array, np.ndarray) or hasattr(array, "tocsr"):
        return array[chosen]
    xp = namespace(array)
    return xp.take(array, xp.asarray(chosen, device=array.device), axis=0)


class Workload(NamedTuple):
    """A workload tells an engine what to expect, so that it can plan its work."""

    sample: Array  # These inputs are like the ones that will come.
    batch: int  # A step has this many rows.
    rows: int  # An epoch has this many rows.


class Steps(NamedTuple):
    """Steps are consecutive updates. Step i learns from the rows order[stops[i - 1] : stops[i]]."""

    order: np.ndarray
    stops: np.ndarray
    factors: np.ndarray  # It has a row for each step, and a column for each of FACTORS.

    @classmethod
    def single(cls, rows: int) -> "Steps":
        """Returns one step over that many rows, in order. Its factors are zero, so it updates nothing."""
        return cls(np.arange(rows, dtype=np.int64), np.array([rows], np.int64), np.zeros((1, len(FACTORS))))


# `scale` turns a sum over rows into their mean. The others are arguments of `Optimizer.update`.
FACTORS = ("scale", "step_size", "l2", "shrink")


@dataclass
class OptimizerState:
    """This holds an optimizer and its state, so that a later fit can go on where one ended."""

    optimizer: Optimizer
    steps: int = 0
    # Each of the optimizer's slots has a list like `Parameters.arrays`. There are none before a fit.
    state_arrays: list[list[Array]] = field(default_factory=list)

    def suits(self, optimizer: Optimizer, parameters: Parameters) -> bool:
        """Tells whether a fit of these parameters with this optimizer can go on from this state."""
        if optimizer != self.optimizer:
            return False
        shapes = _shapes(parameters.arrays)
        return all(_shapes(slot) == shapes for slot in self.state_arrays)


def _shapes(arrays: list[Array]) -> list[tuple[int, ...]]:
    return [array.shape for array in arrays]


def not_finite() -> NotFiniteError:
    """Returns the error that `Engine.predict` raises."""
    return NotFiniteError(tr("The inputs hold NaN, infinity or numbers too large for the network's type."))


class Stepper(Protocol):
    """A stepper takes an optimizer's steps on a working copy of the parameters."""

    def load(self) -> None:
        """Copies the parameters into the working copy again."""

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Takes the steps, and returns two arrays with a number for each step.

        The first holds the summed loss of the step's rows. The second holds the sum of the squared
        weights before the step, but only if l2 isn't zero.
        """

    def arrays(self) -> list[Array]:
        """Returns the working copy, in the order of `Parameters.arrays`. It is valid until the next call."""

    def state_arrays(self) -> list[list[Array]]:
        """Returns the current `OptimizerState.state_arrays`. They are valid until the next call."""

    def finish(self) -> None:
        """Brings the `OptimizerState` up to date. The stepper can't be used afterwards."""


class LossEvaluator(Protocol):
    """A loss evaluator sums over rows at the parameters' current values, for a full-batch solver."""

    def loss(self, rows: Rows) -> float: ...

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[Array]]: ...

    def curvature(self, rows: Rows) -> np.ndarray:
        """Returns JᵀJ, or only its lower triangle, in the order of `flatten`.

        The result is valid until the next call.
        """


class Engine(Protocol):
    """An engine runs a network. `threads` is an upper limit, and None means every usable core."""

    def predict(self, parameters: Parameters, x: Array, threads: int | None) -> Array:
        """Returns the outputs, or raises `not_finite()` if dense inputs are not finite.

        The engine makes this check, because a separate one would read all of the inputs again.
        Sparse inputs are a CSR or CSC matrix.
        """

    def predict_if_ready(self, parameters: Parameters, x: object) -> Array | None:
        """Predicts without the caller's checks. Returns None unless it knows both arguments to be valid."""

    def LossEvaluator(self, parameters: Parameters, loss: Loss, threads: int | None) -> LossEvaluator: ...

    def Stepper(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        workload: Workload,
        threads: int | None,
    ) -> Stepper: ...
