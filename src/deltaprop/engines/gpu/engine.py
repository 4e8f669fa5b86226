"""Copies weights and rows to a place, lets the reference engine work there, and copies results back."""

from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from deltaprop.engines import reference
from deltaprop.engines.devices import Device, is_foreign, to_numpy
from deltaprop.engines.gpu.fusing import Fused
from deltaprop.engines.interface import OptimizerState, Rows, Steps, Workload
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array
from deltaprop.parameters import Parameters


class _OnDevice:
    def __init__(self, place: Device, parameters: Parameters) -> None:
        self._place, self._parameters, self._is_cupy = place, parameters, "cupy" in place.xp.__name__
        self._rows = lru_cache(1)(lambda rows: Rows(*map(place.put, (rows.x, rows.y, rows.weights))))

    def _moved(self) -> Parameters:
        put, own = self._place.put, self._parameters
        return replace(own, weights=list(map(put, own.weights)), biases=list(map(put, own.biases)))

    def _there(self) -> Any:
        """CuPy computes on its current device, whichever its arrays are on."""
        return self._place.device if self._is_cupy else nullcontext()


class _Predictor(_OnDevice):
    def predict(self, x: Array) -> Array:
        with self._there():
            outputs = reference.predict(self._moved(), self._place.put(x))
        return outputs if is_foreign(x) else to_numpy(outputs)


class _LossEvaluator(_OnDevice):
    def __init__(self, place: Device, parameters: Parameters, loss: Loss) -> None:
        super().__init__(place, parameters)
        self._loss = loss

    def _ask(self, question: Any, rows: Rows) -> Any:
        with self._there():
            return question(reference.LossEvaluator(self._moved(), self._loss), self._rows(rows))

    def loss(self, rows: Rows) -> float:
        return self._ask(reference.LossEvaluator.loss, rows)

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[Array]]:
        loss, gradient = self._ask(reference.LossEvaluator.loss_and_gradient, rows)
        return loss, list(map(to_numpy, gradient))

    def curvature(self, rows: Rows) -> np.ndarray:
        return to_numpy(self._ask(reference.LossEvaluator.curvature, rows))


class _Stepper(_OnDevice):
    def __init__(
        self,
        place: Device,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        *settings: Any,
    ) -> None:
        super().__init__(place, parameters)
        kind: Any = reference.Stepper
        is_torch_on_gpu = getattr(place.device, "type", "") == "cuda"
        if is_torch_on_gpu:
            from deltaprop.engines.gpu.graphs import GraphStepper

            kind = GraphStepper
        self._optimizer_state, self._working = optimizer_state, self._moved()
        self._twin = replace(
            optimizer_state,
            state_arrays=[list(map(place.put, slot)) for slot in optimizer_state.state_arrays],
        )
        if is_torch_on_gpu or self._is_cupy:
            self._twin.optimizer = Fused(optimizer=optimizer_state.optimizer)
        with self._there():
            self._stepper = kind(self._working, loss, self._twin, *settings)
        self._fetched: list[Array] | None = None

    def load(self) -> None:
        moved = self._moved()
        self._working.weights, self._working.biases, self._fetched = moved.weights, moved.biases, None
        self._stepper.load()

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        self._fetched = None
        try:
            with self._there():
                return self._stepper.take(self._rows(rows), steps)
        finally:
            self._optimizer_state.steps = self._twin.steps

    def arrays(self) -> list[Array]:
        self._fetched = self._fetched or list(map(to_numpy, self._stepper.arrays()))
        return self._fetched

    def state_arrays(self) -> list[list[Array]]:
        return [list(map(to_numpy, slot)) for slot in self._stepper.state_arrays()]

    def finish(self) -> None:
        self._optimizer_state.state_arrays = self.state_arrays()


class GpuEngine:
    def __init__(self, place: Device) -> None:
        self._place = place

    def predict(self, parameters: Parameters, x: Array, threads: int | None) -> Array:
        return _Predictor(self._place, parameters).predict(x)

    def predict_if_ready(self, parameters: Parameters, x: object) -> None:
        return None

    def LossEvaluator(self, parameters: Parameters, loss: Loss, threads: int | None) -> _LossEvaluator:
        return _LossEvaluator(self._place, parameters, loss)

    def Stepper(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        load: Workload,
        threads: int | None,
    ) -> _Stepper:
        return _Stepper(self._place, parameters, loss, optimizer_state, dropout, load)
