"""The engine interface on compiled kernels: how large the pieces are, and how many threads pay."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deltaprop.engines.cpu import layout
from deltaprop.engines.cpu.compiler.binding import Call
from deltaprop.engines.cpu.kernels.zeros import GROUP, WORD
from deltaprop.engines.cpu.program import Program
from deltaprop.engines.cpu.runner import Runner
from deltaprop.engines.cpu.team import usable_cores
from deltaprop.engines.interface import FACTORS, Optimiser, Rows, Steps
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters

ROWS_PER_SHARE = 256  # at most, so that a share's buffers stay in its core's cache
BUFFER_CELLS = 2**25  # at most, however wide the layers
WORK_PER_SHARE = 250_000  # rows times weights in a piece, at least, to outweigh the waiting
MOSTLY_FILLED = 0.6  # inputs denser than this have too few zeros in common to skip


def _has_many_zeros(x: Any) -> bool:
    if not isinstance(x, np.ndarray):
        return True
    sample = x[:: max(1, len(x) // 32)]
    return x.shape[1] >= 2 * WORD and bool(np.count_nonzero(sample) < MOSTLY_FILLED * sample.size)


def _plan(
    parameters: Parameters, x: Any, batch: int, threads: int | None, dropout: Dropout | None = None
) -> Program:
    rows = min(batch, max(WORD, BUFFER_CELLS // sum(parameters.sizes)))
    worthwhile = min(rows // (2 * GROUP), min(rows, 2 * ROWS_PER_SHARE) * parameters.count // WORK_PER_SHARE)
    shares = min(usable_cores(threads), worthwhile) if worthwhile > 1 else 1
    pieces = -(-batch // min(rows, shares * ROWS_PER_SHARE))
    capacity = batch if pieces == 1 else layout.round_up(-(-batch // pieces), shares * GROUP)
    return Program(parameters, capacity, shares, _has_many_zeros(x), dropout)


def _all_at_once(count: int) -> Steps:
    return Steps(np.arange(count, dtype=np.int64), np.array([count], np.int64), np.zeros((1, len(FACTORS))))


def predict(parameters: Parameters, x: Any, threads: int | None = None) -> np.ndarray:
    result = np.empty((x.shape[0], parameters.sizes[-1]), parameters.weights[0].dtype)
    if len(result):
        program = _plan(parameters, x, len(result), threads)
        program.load(parameters)
        runner = Runner(program)
        runner.use(program.intake(x) + program.forward() + program.delivery(result))
        runner.run(_all_at_once(len(result)))
    return result


class _Session:
    """A program and its runner, which bind to new rows only when the rows change."""

    def __init__(self, program: Program, loss: Loss, learns: bool, stages: Callable[[], Any]) -> None:
        self.program, self._loss = program, loss
        self._forward: list[Call] = program.forward()
        self._backward: list[Call] = program.backward() if learns else []
        self.runner = Runner(program, stages())
        self._rows: Rows | None = None

    def run(self, rows: Rows, steps: Steps, earlier_steps: int = 0) -> np.ndarray:
        if rows is not self._rows:
            error = self.program.output_error(self._loss, rows)
            self.runner.use(self.program.intake(rows.x) + self._forward + error + self._backward)
            self._rows = rows
        return self.runner.run(steps, earlier_steps)


class Summer:
    def __init__(self, parameters: Parameters, loss: Loss, threads: int | None = None) -> None:
        self._parameters, self._loss, self._threads = parameters, loss, threads
        self._sessions: dict[bool, _Session] = {}
        self._gradients: list[np.ndarray] = []

    def _sum(self, rows: Rows, learns: bool) -> float:
        if learns not in self._sessions:
            program = _plan(self._parameters, rows.x, len(rows), self._threads)
            gradients = layout.padded_like(self._parameters.arrays if learns else [])
            self._gradients = gradients or self._gradients
            self._sessions[learns] = _Session(
                program, self._loss, learns, lambda: program.gradient_stages(gradients)
            )
        session = self._sessions[learns]
        session.program.load(self._parameters)
        return float(session.run(rows, _all_at_once(len(rows)))[0, 0])

    def loss(self, rows: Rows) -> float:
        return self._sum(rows, learns=False)

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[np.ndarray]]:
        loss = self._sum(rows, learns=True)
        return loss, [array.copy() for array in layout.shaped_like(self._gradients, self._parameters.arrays)]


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
        self._parameters, self._optimiser = parameters, optimiser
        self._memory = [layout.padded_like(parameters.arrays) for _ in range(optimiser.rule.slots)]
        for copies, arrays in zip(self._memory, optimiser.memory, strict=False):
            layout.copy_into(copies, arrays)
        program = _plan(parameters, sample, batch, threads, dropout)
        self._session = _Session(
            program, loss, True, lambda: program.update_stages(optimiser.rule, self._memory, batch)
        )
        self._arrays = layout.shaped_like(program.arrays, parameters.arrays)

    def load(self) -> None:
        self._session.program.load(self._parameters)

    def arrays(self) -> list[np.ndarray]:
        return self._arrays

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        try:
            losses, squares = self._session.run(rows, steps, self._optimiser.steps)
        finally:
            self._optimiser.steps += self._session.runner.steps_taken
        return losses, squares

    def finish(self) -> None:
        self._optimiser.memory = [layout.shaped_like(slot, self._arrays) for slot in self._memory]
