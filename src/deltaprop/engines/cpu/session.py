"""A program ready to run. Laying one out takes longer than a small job, so small ones are reused."""

from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.cpu import layout
from deltaprop.engines.cpu.compiler import target
from deltaprop.engines.cpu.kernels.zeros import GROUP, WORD
from deltaprop.engines.cpu.program import Program, Stage
from deltaprop.engines.cpu.runner import Runner
from deltaprop.engines.cpu.team import usable_cores
from deltaprop.engines.interface import Rows, Steps
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.rules import Rule
from deltaprop.parameters import Parameters

ROWS_PER_SHARE = 256  # at most, so that a share's buffers stay in its core's cache
BUFFER_CELLS = 2**25  # at most, however wide the layers
WORK_PER_SHARE = 250_000  # rows times weights in a piece, at least, to outweigh the waiting
MOSTLY_FILLED = 0.6  # inputs denser than this have too few zeros in common to skip
MOST_SPARES = 4
SPARE_CELLS = 2**20  # weights and inputs of a session that is kept, at most


class Purpose(NamedTuple):
    """The default is to predict or to sum the loss."""

    gradient: bool = False
    rule: Rule | None = None
    dropout: Dropout | None = None


def _has_many_zeros(x: Any) -> bool:
    if not isinstance(x, np.ndarray):
        return True
    sample = x[:: max(1, len(x) // 16)]
    return x.shape[1] >= 2 * WORD and bool(np.count_nonzero(sample != 0) < MOSTLY_FILLED * sample.size)


def _divide(parameters: Parameters, batch: int, threads: int | None) -> tuple[int, int]:
    """The rows in a piece, and the shares that it is cut into."""
    rows = min(batch, max(WORD, BUFFER_CELLS // sum(parameters.sizes)))
    worthwhile = min(rows // (2 * GROUP), min(rows, 2 * ROWS_PER_SHARE) * parameters.count // WORK_PER_SHARE)
    shares = min(usable_cores(threads), worthwhile) if worthwhile > 1 else 1
    pieces = -(-batch // min(rows, shares * ROWS_PER_SHARE))
    return batch if pieces == 1 else layout.round_up(-(-batch // pieces), shares * GROUP), shares


_spares: dict[object, "Session"] = {}


class Session:
    """For one thread at a time: `open` takes it out of the spares, and `close` puts it back."""

    @classmethod
    def open(
        cls, parameters: Parameters, x: Any, batch: int, threads: int | None, purpose: Purpose
    ) -> "Session":
        division, sparse = _divide(parameters, batch, threads), _has_many_zeros(x)
        network = (
            *parameters.sizes,
            len(parameters.biases),
            parameters.activations,
            parameters.weights[0].dtype,
        )
        key = network, division, batch > division[0], sparse, purpose, target.host()
        session = _spares.pop(key, None) or cls(
            key, Program(parameters, *division, sparse, purpose.dropout), batch, purpose
        )
        session.program.load(parameters)
        return session

    def __init__(self, key: object, program: Program, batch: int, purpose: Purpose) -> None:
        self._key, self.program = key, program
        self._forward = program.forward()
        self._backward = program.backward() if purpose.gradient or purpose.rule else []
        self.gradients = layout.padded_like(program.arrays if purpose.gradient else [])
        self.memory = [
            layout.padded_like(program.arrays) for _ in range(purpose.rule.slots if purpose.rule else 0)
        ]
        stages: list[Stage] = program.gradient_stages(self.gradients)
        if purpose.rule:
            stages = program.update_stages(purpose.rule, self.memory, batch)
        self.runner = Runner(program, stages)
        self._rows: Rows | None = None

    def predict(self, x: Any, steps: Steps, result: np.ndarray) -> None:
        self.runner.use(self.program.intake(x) + self._forward + self.program.delivery(result))
        self.runner.run(steps)

    def run(self, loss: Loss, rows: Rows, steps: Steps, earlier_steps: int = 0) -> np.ndarray:
        if rows is not self._rows:
            error = self.program.output_error(loss, rows)
            self.runner.use(self.program.intake(rows.x) + self._forward + error + self._backward)
            self._rows = rows
        return self.runner.run(steps, earlier_steps)

    def close(self) -> None:
        self.runner.use([])  # lets go of the user's arrays
        self._rows = None
        if (
            sum(array.size + self.program.capacity * len(array) for array in self.program.arrays)
            <= SPARE_CELLS
        ):
            _spares[self._key] = self
            for oldest in list(_spares)[:-MOST_SPARES]:
                _spares.pop(oldest, None)
