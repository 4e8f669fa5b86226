"""The engine interface on compiled kernels."""

from contextlib import closing
from typing import Any

import numpy as np

from deltaprop.engines.cpu import layout
from deltaprop.engines.cpu.session import Purpose, Session
from deltaprop.engines.interface import FACTORS, Optimiser, Rows, Steps
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters


def _all_at_once(count: int) -> Steps:
    return Steps(np.arange(count, dtype=np.int64), np.array([count], np.int64), np.zeros((1, len(FACTORS))))


def _copies(padded: list[np.ndarray], parameters: Parameters) -> list[np.ndarray]:
    return [array.copy() for array in layout.shaped_like(padded, parameters.arrays)]


def predict(parameters: Parameters, x: Any, threads: int | None = None) -> np.ndarray:
    result = np.empty((x.shape[0], parameters.sizes[-1]), parameters.weights[0].dtype)
    if len(result):
        with closing(Session.open(parameters, x, len(result), threads, Purpose())) as session:
            session.predict(x, _all_at_once(len(result)), result)
    return result


class Summer:
    def __init__(self, parameters: Parameters, loss: Loss, threads: int | None = None) -> None:
        self._parameters, self._loss, self._threads = parameters, loss, threads

    def _sum(self, rows: Rows, gradient: bool) -> tuple[float, list[np.ndarray]]:
        with closing(
            Session.open(self._parameters, rows.x, len(rows), self._threads, Purpose(gradient))
        ) as session:
            loss = float(session.run(self._loss, rows, _all_at_once(len(rows)))[0, 0])
            return loss, _copies(session.gradients, self._parameters) if gradient else []

    def loss(self, rows: Rows) -> float:
        return self._sum(rows, gradient=False)[0]

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[np.ndarray]]:
        return self._sum(rows, gradient=True)


class Stepper:
    def __init__(
        self,
        parameters: Parameters,
        loss: Loss,
        optimiser: Optimiser,
        dropout: Dropout,
        batch: int,
        sample: Any,
        threads: int | None = None,
    ) -> None:
        self._parameters, self._loss, self._optimiser = parameters, loss, optimiser
        self._session = Session.open(
            parameters, sample, batch, threads, Purpose(False, optimiser.rule, dropout)
        )
        for slot, copies in enumerate(self._session.memory):
            layout.copy_into(copies, optimiser.memory[slot] if optimiser.memory else [0] * len(copies))
        self._arrays = layout.shaped_like(self._session.program.arrays, parameters.arrays)

    def load(self) -> None:
        self._session.program.load(self._parameters)

    def arrays(self) -> list[np.ndarray]:
        return self._arrays

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        runner = self._session.runner
        runner.rewind()
        try:
            losses, squares = self._session.run(self._loss, rows, steps, self._optimiser.steps)
        finally:
            self._optimiser.steps += runner.steps_taken
        return losses, squares

    def finish(self) -> None:
        self._optimiser.memory = [_copies(slot, self._parameters) for slot in self._session.memory]
        self._session.close()
