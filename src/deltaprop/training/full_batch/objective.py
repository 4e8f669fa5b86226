"""This module presents a network and its rows as a function for a solver to minimise."""

from typing import NamedTuple

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.parameters import flatten
from deltaprop.training.batches import PartitionedRows
from deltaprop.training.full_batch.sums import InMemorySums, PartitionedSums
from deltaprop.training.resuming import CheckpointState
from deltaprop.training.run import Run


class Point(NamedTuple):
    """A point is one vector of all weights and biases, with the loss there."""

    weights: np.ndarray
    loss: float  # This leaves out the L2 term.


class Objective:
    """The objective is the mean loss over all rows plus the L2 term, as a function of one long vector.

    Attributes:
        l2: The L2 strength for each element of the vector. It starts at zero for the biases.
        row_count: The number by which sums over the rows are divided.
        outputs: The number of the network's outputs.
        has_unknown_noise: Whether the loss leaves the variance of the noise open, as the squared error
            does. A cross-entropy or the Poisson loss is already a complete likelihood.
        solver_state: What the solver needs to go on from its latest point. The solver keeps this up to
            date. It starts empty, unless the fit resumes from a checkpoint.
    """

    def __init__(self, run: Run, rows: Rows | PartitionedRows, l2: float) -> None:
        self._parameters = run.parameters
        self._sums = InMemorySums(run, rows) if isinstance(rows, Rows) else PartitionedSums(run, rows)
        self.l2 = np.zeros(sum(array.size for array in run.parameters.arrays))
        self.l2[: run.parameters.count] = l2
        self.row_count = self._sums.row_count
        self.outputs = run.parameters.sizes[-1]
        self.has_unknown_noise = run.loss.usual_output == "identity"
        self.solver_state: CheckpointState = run.checkpointer.solver_state if run.checkpointer else {}

    def starting_point(self) -> Point:
        """Returns the point at the network's weights, or the one that `checkpoint_state` saved."""
        if self.solver_state:
            self.l2[:] = self.solver_state["l2"]
            return Point(*self.solver_state["point"])
        weights = flatten(self._parameters.arrays)
        return Point(weights, self.loss(weights))

    def checkpoint_state(self, point: Point) -> CheckpointState:
        """Returns all that another process needs to go on from this point."""
        return self.solver_state | {"point": point, "l2": self.l2}

    def assign(self, weights: np.ndarray) -> None:
        """Copies the vector into the network's weights and biases."""
        self._parameters.assign(self._parameters.unflatten(weights))

    def penalty(self, weights: np.ndarray) -> float:
        """Returns the L2 term."""
        return float((self.l2 * weights) @ weights) / 2

    def loss(self, weights: np.ndarray) -> float:
        """Returns the mean loss, without the L2 term."""
        self.assign(weights)
        return self._sums.loss() / self.row_count

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Returns the mean loss without the L2 term, and the gradient with the L2 term."""
        self.assign(weights)
        loss, gradient = self._sums.loss_and_gradient()
        return loss / self.row_count, gradient / self.row_count + self.l2 * weights

    def curvature(self, weights: np.ndarray) -> np.ndarray:
        """Returns JᵀJ for the mean loss, without the L2 term. Only its lower triangle is valid."""
        self.assign(weights)
        return self._sums.curvature() * (1 / self.row_count)
