"""PyTorch on a GPU: a step is recorded once as a CUDA graph, since launching its kernels takes far longer
than running them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch

from deltaprop.engines import reference
from deltaprop.engines.interface import Rows, Steps
from deltaprop.maths.primitives import Array

FEWEST_STEPS = 8  # of one size, before recording them pays


class _Replay:
    """A function of tensors of fixed shapes. What it returns is overwritten by the next call."""

    def __init__(self, function: Callable[..., Array], arguments: Sequence[Array]) -> None:
        self._arguments, self._graph = [each.clone() for each in arguments], torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            self._result = function(*self._arguments)

    def __call__(self, *arguments: Array) -> Array:
        for mine, given in zip(self._arguments, arguments, strict=True):
            mine.copy_(given)
        self._graph.replay()
        return self._result


class GraphStepper(reference.Stepper):
    """A graph holds addresses, so the weights and the rule's memory are updated in place."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._working = replace(self._source)
        self._state_arrays = [tuple(map(torch.clone, slots)) for slots in self._state_arrays]
        self._replays: dict[tuple[int, bool], _Replay] = {}
        self._taken: dict[tuple[int, bool], int] = {}

    def load(self) -> None:
        self._working.assign(self._source.arrays)

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        first, penalises = self._working.weights[0], bool(steps.factors[:, 2].any())
        with torch.cuda.device(first.device):
            order = torch.asarray(steps.order, device=first.device)
            # A step's number rides with its factors, in float64, where it stays exact.
            numbers = self._optimizer_state.steps + np.arange(len(steps.stops))
            settings = torch.asarray(np.column_stack([steps.factors, numbers]), device=first.device)
            records = torch.empty((len(steps.stops), 2), dtype=first.dtype, device=first.device)
            parts = [part for part in (rows.x, rows.y, rows.weights) if part is not None]
            batches = order[: steps.stops[-1]].split(np.diff(steps.stops, prepend=0).tolist())
            for chosen, setting, record in zip(batches, settings, records, strict=True):
                arguments = setting, *(part.index_select(0, chosen) for part in parts)
                record.copy_(self._stepper_for(len(chosen), penalises, arguments)(*arguments))
                self._optimizer_state.steps += 1
            losses, squares = records.cpu().numpy().astype(np.float64).T
        return losses, squares

    def _stepper_for(self, size: int, penalises: bool, arguments: Sequence[Array]) -> Callable[..., Array]:
        def step(setting: Array, *parts: Array) -> Array:
            factors = setting[:-1].to(self._working.weights[0].dtype).unbind()
            return torch.stack(self._step(Rows(*parts), setting[-1].long(), factors, penalises))

        key = size, penalises
        self._taken[key] = self._taken.get(key, 0) + 1
        if self._taken[key] == FEWEST_STEPS:
            self._replays[key] = _Replay(step, arguments)
        return self._replays.get(key, step)

    def _keep(self, arrays: list[Array], state_arrays: list[tuple[Array, ...]]) -> None:
        torch._foreach_copy_(
            [*self._working.arrays, *chain(*self._state_arrays)], [*arrays, *chain(*state_arrays)]
        )
