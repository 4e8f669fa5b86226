"""A program ready to run. Laying one out takes longer than a small job, so small ones are reused."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deltaprop.engines.cpu import allocation, plan, tracing
from deltaprop.engines.cpu.compiler import processor
from deltaprop.engines.cpu.compiler.cache import has_compiled
from deltaprop.engines.cpu.curvature import CurvatureProgram
from deltaprop.engines.cpu.plan import Plan, Purpose
from deltaprop.engines.cpu.precompile import precompile_kernels
from deltaprop.engines.cpu.program import Program, UserArrays
from deltaprop.engines.cpu.runner import Runner
from deltaprop.engines.interface import Rows, Steps, Workload
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters

MOST_SPARES = 4
SPARE_CELLS = 2**21  # weights and inputs of a session that is kept, at most

_spares: dict[object, "Session"] = {}


def copy_into(copies: Sequence[np.ndarray], arrays: Sequence[Any]) -> None:
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array


class Session:
    """For one thread at a time: `open` takes it out of the spares, and `close` puts it back."""

    @classmethod
    def open(cls, parameters: Parameters, load: Workload, threads: int | None, purpose: Purpose) -> "Session":
        chosen = plan.choose(parameters, load, threads, purpose)
        network = (
            *parameters.sizes,
            len(parameters.biases),
            *map(tracing.identity, parameters.activations),
            parameters.weights[0].dtype,
        )
        key = network, chosen, purpose, processor.host()
        session = _spares.pop(key, None) or cls(key, parameters, chosen, purpose)
        session.load(parameters)
        return session

    def __init__(self, key: object, parameters: Parameters, chosen: Plan, purpose: Purpose) -> None:
        self._key, self.program = (
            key,
            (CurvatureProgram if purpose.curvature else Program)(parameters, chosen, purpose),
        )
        if has_compiled():  # else an earlier run has, and loading the rest would only take time
            precompile_kernels(processor.host(), self.program.dtype)
        self.runner = Runner(chosen, self.program.phases)
        self.values, *self.state_arrays = (
            self.program.arrays(lambda trained, slot=slot: trained.state[slot])  # type: ignore[misc]
            for slot in range(1 + (purpose.optimizer.slots if purpose.optimizer else 0))
        )
        self.is_reusable = (
            parameters.count ** (1 + purpose.curvature) + chosen.capacity * sum(parameters.sizes)
            <= SPARE_CELLS
        )
        self._rows: Rows | None = None

    def load(self, parameters: Parameters) -> None:
        copy_into(self.values, parameters.arrays)
        self.program.begin()

    def predict(self, x: Any, steps: Steps, result: np.ndarray) -> bool:
        """Whether the inputs were finite."""
        self.runner.use(UserArrays(self._inputs(x), result))
        return not self.runner.run(steps)[0, 0]

    def run(self, loss: Loss, rows: Rows, steps: Steps, earlier_steps: int = 0) -> np.ndarray:
        if rows is not self._rows:
            dtypes = [self.program.dtype]
            y = (
                allocation.readable(rows.y[:, None], [np.int64])
                if rows.y.ndim == 1
                else allocation.readable(rows.y, dtypes)
            )
            weights = None if rows.weights is None else allocation.readable(rows.weights, dtypes)
            self.runner.use(UserArrays(self._inputs(rows.x), y, weights, loss))
            self._rows = rows
        return self.runner.run(steps, earlier_steps)

    def _inputs(self, x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return allocation.readable(x, [self.program.dtype, np.float32, np.float64, np.uint8])
        indices = (allocation.readable(part, [np.int64, np.int32]) for part in (x.indptr, x.indices))
        return *indices, allocation.readable(x.data, [self.program.dtype])

    def close(self) -> None:
        self.runner.let_go()
        self._rows = None
        if self.is_reusable:
            _spares[self._key] = self
            for oldest in list(_spares)[:-MOST_SPARES]:
                _spares.pop(oldest, None)
