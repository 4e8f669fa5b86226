"""The formulas of `maths`, traced once for the kernels that run them."""

from functools import lru_cache, partial
from typing import Any

from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.maths.activations import Activation
from deltaprop.maths.losses import Loss
from deltaprop.maths.rules import Rule
from deltaprop.maths.symbols import trace


@lru_cache(maxsize=256)
def forward(activation: Activation) -> Formula:
    return Formula(*trace(lambda z: [activation.value(z)], 1))


@lru_cache(maxsize=256)
def backward(activation: Activation) -> Formula:
    return Formula(*trace(lambda *inputs: [activation.backward(*inputs)], 3))


@lru_cache(maxsize=256)
def output_error(loss: Loss, output: Activation) -> Formula:
    return Formula(*trace(partial(loss.value_and_delta, output), 2))


@lru_cache(maxsize=256)
def curvature_delta(loss: Loss, output: Activation) -> Formula:
    return Formula(*trace(lambda *inputs: [0, loss.curvature_delta(output, *inputs)], 3))


@lru_cache(maxsize=256)
def update(rule: Rule) -> Formula:
    def updated(gradient: Any, pace: Any, l2: Any, shrink: Any, weights: Any, *memory: Any) -> list[Any]:
        weights, memory = rule.update(weights, gradient, memory, pace, l2, shrink)
        return [weights, *memory]

    return Formula(*trace(updated, 5 + rule.slots))
