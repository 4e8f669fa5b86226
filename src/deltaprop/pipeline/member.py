"""A member is one network of an ensemble, with the recipe that trains it. Every network is trained here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deltaprop.errors import DivergenceError
from deltaprop.network import Network
from deltaprop.recipe import DataShape, Recipe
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
        validation_mask: A mask of the rows that it validates on, and so doesn't learn from.
        progress: The fraction of its training that is done.
        callbacks: Functions that are called after each epoch.
        checkpoint_slot: Where its training is kept, so that it can be resumed.
    """

    recipe: Recipe
    network: Network
    validation_mask: np.ndarray | None = None
    progress: float = 0.0
    callbacks: list[Callable[[Run], object]] = field(default_factory=list)
    checkpoint_slot: CheckpointSlot | None = None

    @property
    def is_trained(self) -> bool:
        """Whether training reached its own end, and wasn't cut short by `StopTraining`."""
        history = self.network.history
        return bool(history.stopped) or len(history.loss) == self.recipe.epochs

    def train(self, data: FitData, on_progress: Callable[[float], object] | None = None) -> None:
        recipe = self.recipe
        # Bayesian regularisation needs no early stopping.
        validation = None if recipe.solver == "br" else data.validation
        # With a patience of all the epochs, training never stops early, but the best epoch's weights are
        # kept.
        patience = None if validation is None else PATIENCE.get(recipe.solver, recipe.epochs)
        callbacks = self.callbacks if recipe.max_loss is None else [self._check_divergence, *self.callbacks]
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

    def _check_divergence(self, run: Run) -> None:
        loss = run.history.loss[-1]
        if self.recipe.max_loss is not None and loss > self.recipe.max_loss:
            raise DivergenceError(
                f"Training diverged in epoch {run.epoch}, with a loss of {loss:.3g}: lower the rate."
            )


def new_member(
    recipe: Recipe, shape: DataShape, seed: int, validation_mask: np.ndarray | None = None
) -> Member:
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
        init=recipe.init,
        label_smoothing=recipe.label_smoothing,
        seed=seed,
    )
    return Member(recipe, network, validation_mask)
