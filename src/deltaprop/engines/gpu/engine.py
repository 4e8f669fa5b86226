"""This engine copies weights and rows to a device, runs the reference engine, and copies results back."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import lru_cache

import numpy as np

from deltaprop.engines.devices import Device, is_foreign, to_numpy
from deltaprop.engines.gpu.fusing import FusedOptimizer
from deltaprop.engines.interface import OptimizerState, Rows, Steps, Workload
from deltaprop.engines.reference import engine as reference
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array
from deltaprop.parameters import Parameters


def _is_cupy(device: Device) -> bool:
    return "cupy" in device.xp.__name__


def _is_torch_gpu(device: Device) -> bool:
    return getattr(device.device, "type", "") == "cuda"


def _computing_on(device: Device) -> AbstractContextManager[object]:
    """Makes the device current. CuPy computes on its current device, wherever its arrays are."""
    return device.device if _is_cupy(device) else nullcontext()


def _put_parameters(device: Device, parameters: Parameters) -> Parameters:
    weights = [device.put(array) for array in parameters.weights]
    biases = [device.put(array) for array in parameters.biases]
    return replace(parameters, weights=weights, biases=biases)


def _put_rows(device: Device, rows: Rows) -> Rows:
    return Rows(device.put(rows.x), device.put(rows.y), device.put(rows.weights))


def _fetch(arrays: list[Array]) -> list[np.ndarray]:
    return [to_numpy(array) for array in arrays]


class _OnDevice:
    """This base class keeps the latest rows on the device, since the same ones often come again."""

    def __init__(self, device: Device, parameters: Parameters) -> None:
        self._device = device
        self._parameters = parameters
        self._put_rows = lru_cache(maxsize=1)(lambda rows: _put_rows(device, rows))


class _LossEvaluator(_OnDevice):
    def __init__(self, device: Device, parameters: Parameters, loss: Loss) -> None:
        super().__init__(device, parameters)
        self._loss = loss

    def _evaluator(self) -> reference.LossEvaluator:
        """Returns an evaluator with the parameters' current values."""
        return reference.LossEvaluator(_put_parameters(self._device, self._parameters), self._loss)

    def loss(self, rows: Rows) -> float:
        with _computing_on(self._device):
            return self._evaluator().loss(self._put_rows(rows))

    def loss_and_gradient(self, rows: Rows) -> tuple[float, list[Array]]:
        with _computing_on(self._device):
            loss, gradient = self._evaluator().loss_and_gradient(self._put_rows(rows))
        return loss, _fetch(gradient)

    def curvature(self, rows: Rows) -> np.ndarray:
        with _computing_on(self._device):
            curvature = self._evaluator().curvature(self._put_rows(rows))
        return to_numpy(curvature)


class _Stepper(_OnDevice):
    def __init__(
        self,
        device: Device,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        workload: Workload,
    ) -> None:
        super().__init__(device, parameters)
        self._optimizer_state = optimizer_state
        self._working = _put_parameters(device, parameters)
        self._fetched: list[np.ndarray] | None = None  # This is the working copy, once it is asked for.

        state_arrays = [list(map(device.put, slot)) for slot in optimizer_state.state_arrays]
        self._state_on_device = replace(optimizer_state, state_arrays=state_arrays)
        if _is_torch_gpu(device) or _is_cupy(device):
            self._state_on_device.optimizer = FusedOptimizer(optimizer=optimizer_state.optimizer)

        stepper_class = reference.Stepper
        if _is_torch_gpu(device):
            from deltaprop.engines.gpu.graphs import GraphStepper  # It needs PyTorch, which is optional.

            stepper_class = GraphStepper
        with _computing_on(device):
            self._stepper = stepper_class(self._working, loss, self._state_on_device, dropout, workload)

    def load(self) -> None:
        parameters = _put_parameters(self._device, self._parameters)
        self._working.weights = parameters.weights
        self._working.biases = parameters.biases
        self._fetched = None
        self._stepper.load()

    def take(self, rows: Rows, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        self._fetched = None
        try:
            with _computing_on(self._device):
                return self._stepper.take(self._put_rows(rows), steps)
        finally:
            self._optimizer_state.steps = self._state_on_device.steps

    def arrays(self) -> list[Array]:
        if self._fetched is None:
            self._fetched = _fetch(self._stepper.arrays())
        return self._fetched

    def state_arrays(self) -> list[list[Array]]:
        return [_fetch(slot) for slot in self._stepper.state_arrays()]

    def finish(self) -> None:
        self._optimizer_state.state_arrays = self.state_arrays()


class GpuEngine:
    """This is the `interface.Engine` for one device."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def predict(self, parameters: Parameters, x: Array, threads: int | None) -> Array:
        with _computing_on(self._device):
            outputs = reference.predict(_put_parameters(self._device, parameters), self._device.put(x))
        return outputs if is_foreign(x) else to_numpy(outputs)

    def predict_if_ready(self, parameters: Parameters, x: object) -> None:
        return None

    def LossEvaluator(self, parameters: Parameters, loss: Loss, threads: int | None) -> _LossEvaluator:
        return _LossEvaluator(self._device, parameters, loss)

    def Stepper(
        self,
        parameters: Parameters,
        loss: Loss,
        optimizer_state: OptimizerState,
        dropout: Dropout,
        workload: Workload,
        threads: int | None,
    ) -> _Stepper:
        return _Stepper(self._device, parameters, loss, optimizer_state, dropout, workload)
