"""The mean loss over all rows, plus the L2 term, as a function of one flat vector."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.parameters import flatten
from deltaprop.training.batches import PartitionedRows
from deltaprop.training.full_batch.sums import PartitionedLossEvaluator
from deltaprop.training.resuming import CheckpointState
from deltaprop.training.run import Run, total_count


class Point(NamedTuple):
    weights: np.ndarray  # and biases
    loss: float  # without the L2 term


class Objective:
    def __init__(self, run: Run, rows: Rows | PartitionedRows, l2: float) -> None:
        self._parameters, self._rows, self.outputs = run.parameters, rows, run.parameters.sizes[-1]
        self._loss_evaluator: Any = (
            run.loss_evaluator() if isinstance(rows, Rows) else PartitionedLossEvaluator(run)
        )
        self.count = total_count(rows) if isinstance(rows, Rows) else len(rows)
        self.solver_state: CheckpointState = (
            run.checkpointer.solver if run.checkpointer else {}
        )  # what a solver needs to go on from a point
        self.has_own_noise = run.loss.usual_output == "identity"  # else it is a likelihood already
        self.l2 = np.zeros(sum(array.size for array in run.parameters.arrays))  # for each element
        self.l2[: run.parameters.count] = l2

    def start(self) -> Point:
        if self.solver_state:
            self.l2[:] = self.solver_state["l2"]
            return Point(*self.solver_state["point"])
        weights = flatten(self._parameters.arrays)
        return Point(weights, self.loss(weights))

    def assign(self, weights: np.ndarray) -> None:
        self._parameters.assign(self._parameters.unflatten(weights))

    def penalty(self, weights: np.ndarray) -> float:
        return float(self.l2 * weights @ weights) / 2

    def loss(self, weights: np.ndarray) -> float:
        self.assign(weights)
        return self._loss_evaluator.loss(self._rows) / self.count

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The gradient includes the L2 term's."""
        self.assign(weights)
        loss, arrays = self._loss_evaluator.loss_and_gradient(self._rows)
        return loss / self.count, flatten(arrays) / self.count + self.l2 * weights

    def curvature(self, weights: np.ndarray) -> np.ndarray:
        """The lower triangle of JᵀJ, of the loss alone."""
        self.assign(weights)
        return self._loss_evaluator.curvature(self._rows) * (1 / self.count)
