"""The engine interface on compiled kernels."""

import weakref
from contextlib import closing
from typing import Any

import numpy as np

from deltaprop.engines import reference
from deltaprop.engines.cpu import direct
from deltaprop.engines.cpu.curvature import CurvatureProgram
from deltaprop.engines.cpu.layer import Trainable
from deltaprop.engines.cpu.plan import Purpose
from deltaprop.engines.cpu.session import Session, copy_into
from deltaprop.engines.interface import FACTORS, OptimizerState, Rows, Steps, Workload, not_finite
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters


def _all_at_once(count: int) -> Steps:
    return Steps(np.arange(count, dtype=np.int64), np.array([count], np.int64), np.zeros((1, len(FACTORS))))


def _copies(arrays: list[np.ndarray]) -> list[np.ndarray]:
    return [array.copy() for array in arrays]


def _whole_gradient(trained: Trainable) -> np.ndarray:
    return sum(map(trained.gradient, range(1, trained.copies)), trained.gradient(0))


def predict(parameters: Parameters, x: Any, threads: int | None = None) -> np.ndarray:
    rows = x.shape[0]
    if not isinstance(x, np.ndarray):
        if x.nnz <= direct.FEW_ROWS * x.shape[1]:  # SciPy is done before the weights could be copied
            return reference.predict(parameters, x)
    elif direct.get_ready(parameters, rows):
        result = direct.predict_if_ready(parameters, x)
        if result is not None:
            return result
    result = np.empty((rows, parameters.sizes[-1]), parameters.weights[0].dtype)
    if rows:
        with closing(Session.open(parameters, Workload(x, rows, rows), threads, Purpose())) as session:
            if not session.predict(x, _all_at_once(rows), result):
                raise not_finite()
    return result


class LossEvaluator:
    """Keeps its sessions, since a solver asks about the same rows again and again."""

    def __init__(self, parameters: Parameters, loss: Loss, threads: int | None = None) -> None:
        self._parameters, self._loss, self._threads = parameters, loss, threads
        self._sessions: dict[tuple[Purpose, Rows], tuple[Session, Steps]] = {}

    def _session(self, purpose: Purpose, rows: Rows) -> tuple[Session, Steps]:
        if (purpose, rows) in self._sessions:
            self._sessions[purpose, rows][0].load(self._parameters)
        else:
            session = Session.open(
                self._parameters, Workload(rows.x, len(rows), len(rows)), self._threads, purpose
            )
            self._sessions[purpose, rows] = session, _all_at_once(len(rows))
            weakref.finalize(self, session.close)
        return self._sessions[purpose, rows]

    def loss(self, rows: Rows) -> float:
        session, steps = self._session(Purpose(), rows)
        return float(session.run(self._loss, rows, steps)[0, 0])

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[np.ndarray]]:
        session, steps = self._session(Purpose(gradient=True), rows)
        loss = float(session.run(self._loss, rows, steps)[0, 0])
        return loss, _copies(session.program.arrays(_whole_gradient))

    def curvature(self, rows: Rows) -> np.ndarray:
        session, steps = self._session(Purpose(curvature=True), rows)
        assert isinstance(session.program, CurvatureProgram)
        session.run(self._loss, rows, steps)
        return session.program.total


class Stepper:
    def __init__(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        load: Workload,
        threads: int | None = None,
    ) -> None:
        self._parameters, self._loss, self._optimizer_state = parameters, loss, optimizer_state
        self._session = Session.open(
            parameters, load, threads, Purpose(False, optimizer_state.optimizer, dropout)
        )
        for slot, copies in enumerate(self._session.state_arrays):
            copy_into(
                copies,
                optimizer_state.state_arrays[slot] if optimizer_state.state_arrays else [0] * len(copies),
            )

    def load(self) -> None:
        self._session.load(self._parameters)

    def arrays(self) -> list[np.ndarray]:
        self._session.program.settle()
        return self._session.values

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        runner = self._session.runner
        runner.rewind()
        try:
            losses, squares = self._session.run(self._loss, rows, steps, self._optimizer_state.steps)
        finally:
            self._optimizer_state.steps += runner.steps_taken
        return losses, squares

    def state_arrays(self) -> list[list[np.ndarray]]:
        return self._session.state_arrays

    def finish(self) -> None:
        self._optimizer_state.state_arrays = [_copies(slot) for slot in self._session.state_arrays]
        # What overflowed has spread to the padding, which nothing would clean.
        self._session.is_reusable &= all(np.isfinite(array).all() for array in self._session.values)
        self._session.close()
