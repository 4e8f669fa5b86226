"""What an engine is given, and what it must do. Engines trust their callers to check the data."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from deltaprop.errors import NotFiniteError
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import Optimizer
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Rows:
    x: Array  # two-dimensional, or a SciPy CSR matrix
    y: Array  # a row of targets for each row of x or, if one-dimensional, class numbers
    weights: Array | None = None  # factors on the rows' losses
    counts: Array | None = None  # how many rows each counts as in a mean; one by default

    def __len__(self) -> int:
        return int(self.x.shape[0])

    def select(self, chosen: np.ndarray) -> "Rows":
        parts = self.x, self.y, self.weights, self.counts
        return Rows(*(None if part is None else _pick(part, chosen) for part in parts))


def _pick(array: Array, chosen: np.ndarray) -> Array:
    if isinstance(array, np.ndarray) or hasattr(array, "tocsr"):
        return array[chosen]
    xp = namespace(array)
    return xp.take(array, xp.asarray(chosen, device=array.device), axis=0)


class Workload(NamedTuple):
    """What to expect, so that an engine can choose how to go about it."""

    sample: Array  # inputs of the kind that will come
    batch: int
    rows: int  # in an epoch


Load = Workload  # The training package still imports it under this name.


class Steps(NamedTuple):
    """Consecutive updates. Step i learns from the rows order[stops[i - 1] : stops[i]]."""

    order: np.ndarray
    stops: np.ndarray
    factors: np.ndarray  # a row for each step, with the columns of FACTORS


# `scale` turns a sum over rows into their mean; the others are arguments of `Optimizer.update`.
FACTORS = ("scale", "step_size", "l2", "shrink")


@dataclass
class OptimizerState:
    """An update rule and all that it has seen, so that a later fit can go on where one ended."""

    optimizer: Optimizer
    steps: int = 0
    state_arrays: list[list[Array]] = field(default_factory=list)  # [slot][array]; empty until needed

    def suits(self, optimizer: Optimizer, parameters: Parameters) -> bool:
        shapes = [array.shape for array in parameters.arrays]
        return optimizer == self.optimizer and all(
            [array.shape for array in slot] == shapes for slot in self.state_arrays
        )


def not_finite() -> NotFiniteError:
    return NotFiniteError("The inputs hold NaN, infinity or numbers too large for the network's type.")


class Stepper(Protocol):
    """Takes steps on a working copy of the parameters."""

    def load(self) -> None:
        """Copies the parameters into the working copy again."""

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """For each step: its rows' summed loss and, if l2 isn't zero, the squared weights before it."""

    def arrays(self) -> list[Array]:
        """The working copy, laid out like `Parameters.arrays`; valid until the next call."""

    def state_arrays(self) -> list[list[Array]]:
        """The rule's, laid out like `OptimizerState.state_arrays`; valid until the next call."""

    def finish(self) -> None:
        """Brings the optimiser's memory up to date, and ends this stepper's use."""


class LossEvaluator(Protocol):
    """Sums over rows at the parameters' current values: all that a full-batch solver needs."""

    def loss(self, rows: Rows) -> float: ...

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[Array]]: ...

    def curvature(self, rows: Rows) -> np.ndarray:
        """JᵀJ, or just its lower triangle, in the order of `flatten`; valid until the next call."""


class Engine(Protocol):
    """`threads` is an upper limit, and None means every core that the process may use."""

    def predict(self, parameters: Parameters, x: Array, threads: int | None) -> Array:
        """Raises `not_finite()` for such dense inputs: a separate check would read them all again."""

    def predict_if_ready(self, parameters: Parameters, x: object) -> Array | None:
        """A short cut past all checks. It gives None unless it can vouch for both arguments itself."""

    def LossEvaluator(self, parameters: Parameters, loss: Loss, threads: int | None) -> LossEvaluator: ...

    def Stepper(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        load: Workload,
        threads: int | None,
    ) -> Stepper: ...
