"""This module records a step of PyTorch on a GPU as a CUDA graph, and then replays it.

Launching a step's kernels one by one takes far longer than running them.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

from deltaprop.engines.interface import OptimizerState, Rows, Steps, Workload
from deltaprop.engines.reference.engine import L2_COLUMN, Stepper
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import State
from deltaprop.maths.primitives import Array
from deltaprop.parameters import Parameters

MIN_STEPS_TO_RECORD = 8  # Recording pays only for a kind of step that keeps coming.


class _RecordedFunction:
    """This replays a function of tensors of fixed shapes. Each call overwrites the last one's result."""

    def __init__(self, function: Callable[..., Array], arguments: Sequence[Array]) -> None:
        self._buffers = [argument.clone() for argument in arguments]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            self._result = function(*self._buffers)

    def __call__(self, *arguments: Array) -> Array:
        for buffer, argument in zip(self._buffers, arguments, strict=True):
            buffer.copy_(argument)
        self._graph.replay()
        return self._result


class GraphStepper(Stepper):
    """This stepper updates the weights and the optimizer's state in place, as a graph holds addresses."""

    def __init__(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        workload: Workload,
        threads: int | None = None,
    ) -> None:
        super().__init__(parameters, loss, optimizer_state, dropout, workload, threads)
        self._working = replace(self._source)
        self._states = [tuple(map(torch.clone, state)) for state in self._states]
        # A kind of step is its number of rows, and whether it has an L2 penalty.
        self._recordings: dict[tuple[int, bool], _RecordedFunction] = {}
        self._step_counts: Counter[tuple[int, bool]] = Counter()

    def load(self) -> None:
        self._working.assign(self._source.arrays)

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        device = self._working.weights[0].device
        dtype = self._working.weights[0].dtype
        has_l2 = bool(steps.factors[:, L2_COLUMN].any())
        step_numbers = self._optimizer_state.steps + np.arange(len(steps.stops))
        batch_sizes = np.diff(steps.stops, prepend=0).tolist()
        arrays = [array for array in (rows.x, rows.y, rows.weights) if array is not None]
        with torch.cuda.device(device):
            order = torch.asarray(steps.order, device=device)
            batches = order[: steps.stops[-1]].split(batch_sizes)
            # A step's settings are its factors and then its number, which stays exact in float64.
            all_settings = torch.asarray(np.column_stack([steps.factors, step_numbers]), device=device)
            results = torch.empty((len(steps.stops), 2), dtype=dtype, device=device)
            for chosen, settings, result in zip(batches, all_settings, results, strict=True):
                batch = [array.index_select(0, chosen) for array in arrays]
                step = self._step_function(len(chosen), has_l2, [settings, *batch])
                result.copy_(step(settings, *batch))
                self._optimizer_state.steps += 1
            losses, squares = results.cpu().numpy().astype(np.float64).T
        return losses, squares

    def _step_function(self, size: int, has_l2: bool, arguments: Sequence[Array]) -> Callable[..., Array]:
        """Returns a function that takes a step of this kind. It is a recording once the kind is common."""

        def step(settings: Array, *batch: Array) -> Array:
            factors = settings[:-1].to(self._working.weights[0].dtype).unbind()
            step_number = settings[-1].long()
            return torch.stack(self._step(Rows(*batch), step_number, factors, has_l2))

        kind = (size, has_l2)
        self._step_counts[kind] += 1
        if self._step_counts[kind] == MIN_STEPS_TO_RECORD:
            self._recordings[kind] = _RecordedFunction(step, arguments)
        return self._recordings.get(kind, step)

    def _store(self, arrays: list[Array], states: list[State]) -> None:
        destinations = [*self._working.arrays, *chain(*self._states)]
        sources = [*arrays, *chain(*states)]
        torch._foreach_copy_(destinations, sources)
