"""One fit in progress: what every solver reports to, and what callbacks see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deltaprop import engines
from deltaprop.engines.devices import Device
from deltaprop.engines.interface import LossEvaluator, Rows
from deltaprop.errors import DivergenceError
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters
from deltaprop.training.resuming import Checkpointer

BLOW_UP = 1e6  # times the first epoch's loss


@dataclass
class History:
    """A value for each epoch, or for each iteration of a full-batch solver."""

    loss: list[float] = field(default_factory=list)  # mean over rows, each as it was trained on
    penalty: list[float] = field(default_factory=list)  # the L2 term, which `loss` leaves out
    rate: list[float] = field(default_factory=list)  # at the epoch's last step
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    stopped: str = ""  # why the fit ended before its last epoch, if it did


def total_count(rows: Rows) -> float:
    return float(len(rows) if rows.counts is None else rows.counts.sum())


@dataclass
class Run:
    parameters: Parameters
    loss: Loss
    engine: str | Device = "compiled"
    threads: int | None = None
    validation: Rows | None = None
    callbacks: Sequence[Callable[["Run"], object]] = ()
    on_progress: Callable[[float], object] | None = None  # gets the fraction done, within epochs too
    tolerates_divergence: bool = False
    rate_factor: float = 1.0  # on top of the schedule; a callback may change it
    history: History = field(default_factory=History)
    checkpointer: Checkpointer | None = None

    @property
    def epoch(self) -> int:
        """How many are finished."""
        return len(self.history.loss)

    @property
    def is_watched(self) -> bool:
        return bool(self.callbacks) or self.validation is not None

    def stop(self, reason: str = "callback") -> None:
        self.history.stopped = reason

    def loss_evaluator(self) -> LossEvaluator:
        return engines.get_engine(self.engine).LossEvaluator(self.parameters, self.loss, self.threads)

    @cached_property
    def _validator(self) -> LossEvaluator:
        return self.loss_evaluator()

    def check(self, losses: Sequence[float], arrays: Sequence[np.ndarray]) -> None:
        """Raises if the coming epochs' losses, or the weights after them, have blown up."""
        if self.tolerates_divergence:
            return
        limit = BLOW_UP * max(1, (self.history.loss or losses)[0])
        bad = [index for index, loss in enumerate(losses) if not (math.isfinite(loss) and loss < limit)]
        if bad or not all(np.isfinite(array).all() for array in arrays):
            index = bad[0] if bad else len(losses) - 1
            raise DivergenceError(
                f"Training diverged in epoch {self.epoch + index + 1}, with a loss of {losses[index]:.3g}: "
                "lower the learning rate, or scale the inputs and targets to about -1..1."
            )

    def end_epochs(
        self, losses: Sequence[float], penalties: Sequence[float], rates: Sequence[float] = ()
    ) -> None:
        """Several at once only when nobody is watching. The parameters must be up to date."""
        self.history.loss += losses
        self.history.penalty += penalties
        self.history.rate += rates
        if self.validation is not None:
            self.history.validation_loss.append(
                self._validator.loss(self.validation) / total_count(self.validation)
            )
        for callback in self.callbacks:
            callback(self)
