"""Sums over rows that come in parts: from a disk one after another, or on the workers of a cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deltaprop.engines import get_engine
from deltaprop.engines.devices import Device
from deltaprop.engines.interface import Rows
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters, flatten
from deltaprop.training.batches import PartitionedRows
from deltaprop.training.run import Run


@dataclass(frozen=True)
class _PartitionTask:
    """What is sent to each part."""

    name: str
    parameters: Parameters
    loss: Loss
    engine: str | Device

    def __call__(self, rows: Rows, threads: int | None) -> np.ndarray:
        loss_evaluator = get_engine(self.engine).LossEvaluator(self.parameters, self.loss, threads)
        if self.name == "loss":
            return np.array(loss_evaluator.loss(rows))
        if self.name == "curvature":
            return loss_evaluator.curvature(rows).copy()
        loss, gradient = loss_evaluator.loss_and_gradient(rows)
        return flatten([*gradient, np.array(loss)])


class PartitionedLossEvaluator:
    def __init__(self, run: Run) -> None:
        self._run = run

    def _total(self, name: str, parts: PartitionedRows) -> Any:
        run = self._run
        return sum(
            parts.evaluate_partitions(_PartitionTask(name, run.parameters, run.loss, run.engine), run.threads)
        )

    def loss(self, parts: PartitionedRows) -> float:
        return float(self._total("loss", parts))

    def loss_and_gradient(self, parts: PartitionedRows) -> tuple[float, list[np.ndarray]]:
        total = self._total("gradient", parts)
        return float(total[-1]), [total[:-1]]

    def curvature(self, parts: PartitionedRows) -> np.ndarray:
        return self._total("curvature", parts)
