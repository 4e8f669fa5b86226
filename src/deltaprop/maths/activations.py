"""Activation functions. Throughout, `z` is a layer's weighted sums and `a` its outputs."""

import math
from dataclasses import dataclass
from typing import ClassVar

from deltaprop.checks import check_choice
from deltaprop.errors import SettingError
from deltaprop.maths.primitives import (
    Array,
    above_zero,
    exp,
    log1p,
    maximum,
    row_max,
    row_sum,
    tanh,
)

ACTIVATIONS: dict[str, "Activation"] = {}


@dataclass(frozen=True)
class Activation:
    """Subclass this with a name, a `value` and a `slope`; the name then works everywhere."""

    name: ClassVar[str]
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def __init_subclass__(cls, name: str) -> None:
        if name in ACTIVATIONS and ACTIVATIONS[name].is_built_in:
            raise SettingError(f"The activation {name!r} is built in: give yours another name.")
        cls.name = name
        ACTIVATIONS[name] = cls()

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__ == __name__

    def value(self, z: Array) -> Array:
        raise NotImplementedError

    def slope(self, z: Array, a: Array) -> Array:
        """da/dz, from whichever of z and a is handier."""
        raise NotImplementedError

    def backward(self, z: Array, a: Array, upstream: Array) -> Array:
        """The chain rule: dLoss/dz from `upstream`, which is dLoss/da."""
        return upstream * self.slope(z, a)


def sigmoid(z: Array) -> Array:
    return 1 / (1 + exp(-z))


def softplus(z: Array) -> Array:
    return maximum(z, 0) + log1p(exp(-abs(z)))  # log(1 + e^z), without overflow


class Identity(Activation, name="identity"):
    def value(self, z: Array) -> Array:
        return z

    def slope(self, z: Array, a: Array) -> Array:
        return 1


class Sigmoid(Activation, name="sigmoid"):
    bounds = (0, 1)

    def value(self, z: Array) -> Array:
        return sigmoid(z)

    def slope(self, z: Array, a: Array) -> Array:
        return a * (1 - a)


class Tanh(Activation, name="tanh"):
    bounds = (-1, 1)

    def value(self, z: Array) -> Array:
        return tanh(z)

    def slope(self, z: Array, a: Array) -> Array:
        return 1 - a * a


class ReLU(Activation, name="relu"):
    bounds = (0, math.inf)

    def value(self, z: Array) -> Array:
        return maximum(z, 0)

    def slope(self, z: Array, a: Array) -> Array:
        return above_zero(a)


class LeakyReLU(Activation, name="leaky_relu"):
    LEAK = 0.01

    def value(self, z: Array) -> Array:
        return z * self.slope(z, z)

    def slope(self, z: Array, a: Array) -> Array:
        return self.LEAK + (1 - self.LEAK) * above_zero(a)


class Softplus(Activation, name="softplus"):
    bounds = (0, math.inf)

    def value(self, z: Array) -> Array:
        return softplus(z)

    def slope(self, z: Array, a: Array) -> Array:
        return sigmoid(z)


class GELU(Activation, name="gelu"):
    """The tanh form, since the Array API has no erf; (1 + tanh(u)) / 2 is sigmoid(2u)."""

    LINEAR = 2 * math.sqrt(2 / math.pi)
    CUBIC = 0.044715 * LINEAR

    def gate(self, z: Array) -> Array:
        return sigmoid(z * (self.LINEAR + self.CUBIC * z * z))

    def value(self, z: Array) -> Array:
        return z * self.gate(z)

    def slope(self, z: Array, a: Array) -> Array:
        gate = self.gate(z)
        bend = a * (1 - gate)  # exactly zero far out, so it goes first and z * z can't overflow
        return gate + bend * self.LINEAR + bend * z * z * (3 * self.CUBIC)


class SiLU(Activation, name="silu"):
    def value(self, z: Array) -> Array:
        return z * sigmoid(z)

    def slope(self, z: Array, a: Array) -> Array:
        gate = sigmoid(z)
        return gate + a * (1 - gate)


class Exp(Activation, name="exp"):
    bounds = (0, math.inf)

    def value(self, z: Array) -> Array:
        return exp(z)

    def slope(self, z: Array, a: Array) -> Array:
        return a


class Softmax(Activation, name="softmax"):
    bounds = (0, 1)

    def value(self, z: Array) -> Array:
        powers = exp(z - row_max(z))
        return powers / row_sum(powers)

    def backward(self, z: Array, a: Array, upstream: Array) -> Array:
        # Every output depends on every sum, so there is a Jacobian instead of a slope.
        return a * (upstream - row_sum(upstream * a))


ACTIVATIONS["logistic"] = ACTIVATIONS["sigmoid"]


def get_activation(activation: str | Activation) -> Activation:
    if isinstance(activation, Activation):
        return activation
    return ACTIVATIONS[check_choice("activation", activation, ACTIVATIONS)]
