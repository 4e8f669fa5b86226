"""The formulas of `maths`, traced for the kernels that run them."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.maths.activations import Activation
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import Optimizer
from deltaprop.maths.symbols import trace


def _kept_if_built_in(tracer: Callable[..., Formula]) -> Callable[..., Formula]:
    """A user's activation, the last argument, may read numbers that have changed since it was last traced."""
    kept = lru_cache(maxsize=256)(tracer)
    return lambda *arguments: (kept if arguments[-1].is_built_in else tracer)(*arguments)


def identity(activation: Activation) -> Hashable:
    """Equal for activations that compute the same just now."""
    if activation.is_built_in:
        return activation.name
    graph, constants = trace(lambda z, *rest: [activation.value(z), activation.backward(z, *rest)], 3)
    return graph, tuple(constants)


@_kept_if_built_in
def forward(activation: Activation) -> Formula:
    return Formula(*trace(lambda z: [activation.value(z)], 1))


@_kept_if_built_in
def backward(activation: Activation) -> Formula:
    return Formula(*trace(lambda *inputs: [activation.backward(*inputs)], 3))


@_kept_if_built_in
def output_error(loss: Loss, output: Activation) -> Formula:
    return Formula(*trace(partial(loss.value_and_delta, output), 2))


@_kept_if_built_in
def curvature_delta(loss: Loss, output: Activation) -> Formula:
    return Formula(*trace(lambda *inputs: [0, loss.curvature_delta(output, *inputs)], 3))


@lru_cache(maxsize=256)
def update(optimizer: Optimizer) -> Formula:
    def updated(
        gradient: Any, step_size: Any, l2: Any, shrink: Any, weights: Any, *state_arrays: Any
    ) -> list[Any]:
        weights, state_arrays = optimizer.update(weights, gradient, state_arrays, step_size, l2, shrink)
        return [weights, *state_arrays]

    return Formula(*trace(updated, 5 + optimizer.slots))
