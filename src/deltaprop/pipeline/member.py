"""A member is one network of an ensemble, with the recipe that trains it. Every network is trained here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deltaprop.errors import DivergenceError
from deltaprop.language import tr
from deltaprop.network import Network
from deltaprop.pipeline.splitting import FoldMasks
from deltaprop.recipe import CONSTANT_RECIPE, DataShape, Recipe
from deltaprop.training.batches import BatchSource, PartitionedRows
from deltaprop.training.resuming import CheckpointSlot
from deltaprop.training.run import Run

# These solvers stop after this many iterations without a better validation loss. The others run to their end.
PATIENCE = {"lm": 6, "scg": 50, "rprop": 50, "lbfgs": 50}


class StopTraining(Exception):
    """A function that follows the progress raises this to end training early. What was learnt is kept."""


class FitData(NamedTuple):
    """These are the data arguments of `Network.fit`."""

    x: np.ndarray | BatchSource | PartitionedRows
    y: np.ndarray | None = None
    validation: tuple[np.ndarray, np.ndarray] | None = None


@dataclass
class Member:
    """This is a network with all that its training needs, except for the data.

    Attributes:
        recipe: How it is trained.
        network: The network, before or after training.
        fold: The rows that it learns from, and those that it validates on. Without one, it learns from all.
        draws_curve: Whether the validation loss of each epoch is wanted, even if it can't stop the training.
        progress: The fraction of its training that is done.
        callbacks: Functions that are called after each epoch.
        stop_after: The epoch after which it stops, even if the recipe plans more.
        checkpoint_slot: Where its training is kept, so that it can be resumed.
    """

    recipe: Recipe
    network: Network
    fold: FoldMasks | None = None
    draws_curve: bool = True
    progress: float = 0.0
    callbacks: list[Callable[[Run], object]] = field(default_factory=list)
    stop_after: int | None = None
    checkpoint_slot: CheckpointSlot | None = None

    @property
    def is_trained(self) -> bool:
        """Whether training reached its own end, and wasn't cut short by `StopTraining`."""
        history = self.network.history
        return bool(history.stopped) or len(history.loss) == self.recipe.epochs

    @property
    def validates(self) -> bool:
        """Whether any held-out rows are measured after each epoch, which may take longer than the epoch."""
        needs_no_stopping = self.recipe.solver == "br"  # Bayesian regularisation guards against overfitting.
        return not needs_no_stopping and (self.recipe.stops_early or self.draws_curve)

    def train(self, data: FitData, on_progress: Callable[[float], object] | None = None) -> None:
        recipe = self.recipe
        validation = data.validation if self.validates else None
        # With a patience of all the epochs, training never stops early, but the best epoch's weights are
        # kept.
        stops_early = validation is not None and recipe.stops_early
        patience = PATIENCE.get(recipe.solver, recipe.epochs) if stops_early else None
        callbacks = self.callbacks if recipe.max_loss is None else [self._check_divergence, *self.callbacks]
        if self.stop_after is not None:
            callbacks = [*callbacks, self._stop_if_due]
        with suppress(StopTraining):
            self.network.fit(
                data.x,
                data.y,
                solver=recipe.solver,
                epochs=recipe.epochs,
                dropout=recipe.dropout,
                validation=validation,
                patience=patience,
                callbacks=callbacks,
                on_progress=on_progress,
                checkpoint_slot=self.checkpoint_slot,
                **recipe.solver_keywords(len(data.x)),
            )

    def _stop_if_due(self, run: Run) -> None:
        if run.epoch == self.stop_after:
            run.stop("stop_after")

    def _check_divergence(self, run: Run) -> None:
        loss = run.history.loss[-1]
        if self.recipe.max_loss is not None and loss > self.recipe.max_loss:
            raise DivergenceError(
                tr(
                    "Training diverged in epoch {epoch}, with a loss of {loss:.3g}: lower the rate.",
                    epoch=run.epoch,
                    loss=loss,
                )
            )


def new_member(recipe: Recipe, shape: DataShape, seed: int, fold: FoldMasks | None = None) -> Member:
    """Returns a member whose network starts from random weights."""
    if shape.classifies:
        output = "softmax" if shape.outputs > 1 else "sigmoid"
        loss = recipe.loss or "cross_entropy"
    else:
        output = "identity"
        loss = recipe.loss or "squared"
    network = Network(
        recipe.layer_sizes(shape),
        recipe.activation,
        output,
        loss,
        init=recipe.init_search or recipe.init,
        label_smoothing=recipe.label_smoothing,
        seed=seed,
    )
    return Member(recipe, network, fold)


def constant_member(shape: DataShape, y: np.ndarray, fold: FoldMasks | None = None) -> Member:
    """Returns a member that needs no training, and always gives the mean of the encoded targets `y`."""
    member = new_member(CONSTANT_RECIPE, shape, seed=0, fold=fold)
    biases = y.mean(axis=0)
    if shape.classifies:
        # These logits give each class its share. Half a row keeps a missing class's logarithm finite.
        logits = np.log(np.bincount(y.ravel().astype(int), minlength=max(2, shape.outputs)) + 0.5)
        biases = logits if shape.outputs > 1 else np.diff(logits)
    member.network.weights[0][...] = 0
    member.network.biases[0][...] = biases
    member.progress = 1.0
    return member
