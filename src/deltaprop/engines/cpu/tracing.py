"""This module traces the formulas of `maths`, for the kernels that run them."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial

from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.engines.update_graph import trace_update
from deltaprop.maths.activations import Activation
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import Optimizer
from deltaprop.maths.symbols import Symbol, trace

MAX_CACHED_FORMULAS = 256


def _cached_if_built_in(tracer: Callable[..., Formula]) -> Callable[..., Formula]:
    """Caches a function whose first argument is an activation, unless that activation is a user's own.

    A user's activation may read numbers that have changed since it was last traced.
    """
    cached_tracer = lru_cache(MAX_CACHED_FORMULAS)(tracer)

    def get_formula(activation: Activation, *others: Hashable) -> Formula:
        if activation.is_built_in:
            return cached_tracer(activation, *others)
        return tracer(activation, *others)

    return get_formula


def activation_key(activation: Activation) -> Hashable:
    """Returns a key that is equal for activations that compute the same thing at this moment."""
    if activation.is_built_in:
        return activation.name
    graph, constants = trace(
        lambda z, a, upstream: [activation.value(z), activation.backward(z, a, upstream)], inputs=3
    )
    return graph, tuple(constants)


@_cached_if_built_in
def forward_formula(activation: Activation) -> Formula:
    """Returns the formula from z to a."""
    return Formula(*trace(lambda z: [activation.value(z)], inputs=1))


@_cached_if_built_in
def backward_formula(activation: Activation) -> Formula:
    """Returns the formula from z, a and dLoss/da to dLoss/dz."""
    return Formula(*trace(lambda z, a, upstream: [activation.backward(z, a, upstream)], inputs=3))


@_cached_if_built_in
def output_error_formula(output: Activation, loss: Loss) -> Formula:
    """Returns the formula from z and y to the loss and dLoss/dz."""
    return Formula(*trace(partial(loss.value_and_delta, output), inputs=2))


@_cached_if_built_in
def curvature_formula(output: Activation, loss: Loss) -> Formula:
    """Returns a formula like `output_error_formula`, with a loss of zero and `Loss.curvature_delta`."""

    def formula(z: Symbol, y: Symbol, unit: Symbol) -> list[Symbol | int]:
        return [0, loss.curvature_delta(output, z, y, unit)]

    return Formula(*trace(formula, inputs=3))


@lru_cache(MAX_CACHED_FORMULAS)
def update_formula(optimizer: Optimizer) -> Formula:
    """Returns the formula of one step. `trace_update` gives the order of its inputs."""
    return Formula(*trace_update(optimizer))
