"""This module holds a fit in progress. Every solver reports to it, and callbacks read it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deltaprop.engines import get_engine
from deltaprop.engines.devices import Device
from deltaprop.engines.interface import LossEvaluator, Rows
from deltaprop.errors import DivergenceError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters
from deltaprop.training.history import History
from deltaprop.training.resuming import Checkpointer

MAX_LOSS_GROWTH = 1e6  # Training has diverged when the loss is this many times that of the first epoch.


def total_count(rows: Rows) -> float:
    """Returns the number by which to divide a sum over these rows, to get their mean."""
    return float(len(rows) if rows.counts is None else rows.counts.sum())


def are_finite(arrays: Sequence[np.ndarray]) -> bool:
    """Returns whether the arrays are free of NaN and infinity."""
    # On a small array, counting is several times quicker than the method `all`.
    return all(np.count_nonzero(np.isfinite(array)) == array.size for array in arrays)


@dataclass
class Run:
    """A run is one fit in progress. `Network.fit` makes it, and gives it to each callback after every epoch.

    Attributes:
        parameters: The weights and biases that are being trained.
        loss: The loss function.
        engine: The name of the engine that computes, or the device on which it does.
        threads: The most threads to use, or None for as many as help.
        validation: The rows whose loss is measured after each epoch, if any.
        callbacks: The functions that are called with this run after each epoch.
        on_progress: A function that gets the fraction that is done, also within an epoch.
        tolerates_divergence: Whether to go on when the loss blows up, as scikit-learn does.
        rate_factor: A factor on the learning rate, on top of the schedule. A callback may change it.
        history: The losses so far.
        checkpointer: The object that saves the fit as it goes, if any.

    Example:
        >>> import deltaprop as dp
        >>> def halve_the_rate(run):
        ...     run.rate_factor /= 2
        >>> dp.Network([1, 1], seed=0).fit([0, 1], [1, 3], epochs=3, callbacks=[halve_the_rate]).rate
        [0.1, 0.05, 0.025]
    """

    parameters: Parameters
    loss: Loss
    engine: str | Device = "compiled"
    threads: int | None = None
    validation: Rows | None = None
    callbacks: Sequence[Callable[["Run"], object]] = ()
    on_progress: Callable[[float], object] | None = None
    tolerates_divergence: bool = False
    rate_factor: float = 1.0
    history: History = field(default_factory=History)
    checkpointer: Checkpointer | None = None

    @property
    def epoch(self) -> int:
        """Returns the number of epochs that are finished."""
        return len(self.history.loss)

    @property
    def is_watched(self) -> bool:
        """Returns whether a callback or the validation needs the weights after every epoch."""
        return bool(self.callbacks) or self.validation is not None

    @checks_keywords
    def stop(self, reason: str = "callback") -> None:
        """Ends the fit before its next epoch.

        Args:
            reason: The text that `history.stopped` will hold. It must not be empty.

        Example:
            >>> import deltaprop as dp
            >>> net = dp.Network([1, 1], seed=0)
            >>> history = net.fit([0, 1], [1, 3], callbacks=[lambda run: run.stop("enough")])
            >>> len(history.loss), history.stopped
            (1, 'enough')
        """
        self.history.stopped = reason

    def loss_evaluator(self) -> LossEvaluator:
        """Returns a new evaluator of the loss and its derivatives at the run's current weights."""
        return get_engine(self.engine).LossEvaluator(self.parameters, self.loss, self.threads)

    @cached_property
    def _validation_evaluator(self) -> LossEvaluator:
        return self.loss_evaluator()

    def check(self, losses: Sequence[float], arrays: Sequence[np.ndarray]) -> None:
        """Raises `DivergenceError` if the losses of new epochs, or the weights after them, have blown up."""
        if self.tolerates_divergence:
            return
        first_loss = self.history.loss[0] if self.history.loss else losses[0]
        max_loss = MAX_LOSS_GROWTH * max(1, first_loss)
        for epoch, loss in enumerate(losses, start=self.epoch + 1):
            if not math.isfinite(loss) or loss >= max_loss:
                raise _divergence_error(epoch, loss)
        if not are_finite(arrays):
            raise _divergence_error(self.epoch + len(losses), losses[-1])

    def end_epochs(
        self, losses: Sequence[float], penalties: Sequence[float], rates: Sequence[float] = ()
    ) -> None:
        """Adds finished epochs to the history, measures the validation loss, and calls the callbacks.

        The parameters must be up to date. If the run is watched, a solver reports one epoch at a time.
        """
        self.history.loss += losses
        self.history.penalty += penalties
        self.history.rate += rates
        if self.validation is not None:
            summed_loss = self._validation_evaluator.loss(self.validation)
            self.history.validation_loss.append(summed_loss / total_count(self.validation))
        for callback in self.callbacks:
            callback(self)


def _divergence_error(epoch: int, loss: float) -> DivergenceError:
    return DivergenceError(
        tr(
            "Training diverged in epoch {epoch}, with a loss of {loss:.3g}: lower the learning rate, "
            "or scale the inputs and targets to about -1..1.",
            epoch=epoch,
            loss=loss,
        )
    )
