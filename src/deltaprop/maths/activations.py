"""This module holds the activation functions.

Throughout, `z` holds a layer's weighted sums, and `a` holds its outputs.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from deltaprop.checks import check_choice
from deltaprop.errors import SettingError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.primitives import (
    Array,
    above_zero,
    exp,
    log1p,
    maximum,
    row_max,
    row_sum,
    sqrt,
    tanh,
)

ACTIVATIONS: dict[str, "Activation"] = {}


@dataclass(frozen=True)
class Activation:
    """An activation turns a layer's weighted sums into its outputs.

    To add your own, write a subclass with a name, a `value` and a `slope`. The name then works
    wherever a built-in name does. A formula may use arithmetic, comparisons and NumPy's elementary
    functions. Write a branch with `np.where`.

    Args:
        name: What networks call the activation. It goes in the `class` line, and it must not be
            the name of a built-in activation.

    Attributes:
        bounds: The lowest and the highest output. Losses that need outputs in a certain range
            check them. By default there are no bounds.

    Example:
        >>> import deltaprop as dp
        >>> class Cube(dp.Activation, name="cube"):
        ...     def value(self, z):
        ...         return z**3
        ...
        ...     def slope(self, z, a):
        ...         return 3 * z**2
        >>> network = dp.Network([1, 1], output="cube", bias=False)
        >>> network.weights[0][:] = 2
        >>> network.forward([[1.0], [2.0]]).tolist()
        [[8.0], [64.0]]
    """

    name: ClassVar[str]
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    @checks_keywords
    def __init_subclass__(cls, name: str) -> None:
        if name in ACTIVATIONS and ACTIVATIONS[name].is_built_in:
            raise SettingError(tr("The activation {name!r} is built in: give yours another name.", name=name))
        cls.name = name
        ACTIVATIONS[name] = cls()

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__ == __name__

    def value(self, z: Array) -> Array:
        """Computes the layer's outputs.

        Args:
            z: The weighted sums, with a row for each sample and a column for each unit.

        Returns:
            The outputs `a`, in the shape of `z`.
        """
        raise NotImplementedError

    def slope(self, z: Array, a: Array) -> Array:
        """Computes the derivative, from whichever of `z` and `a` is more convenient.

        Args:
            z: The weighted sums.
            a: The outputs that `value` gave for them.

        Returns:
            da/dz, in the shape of `z` or as one number.
        """
        raise NotImplementedError

    def backward(self, z: Array, a: Array, upstream: Array) -> Array:
        """Applies the chain rule. Override this if an output depends on other units' sums too.

        Args:
            z: The weighted sums.
            a: The outputs that `value` gave for them.
            upstream: dLoss/da, which comes from the layer above.

        Returns:
            dLoss/dz, in the shape of `z`.
        """
        return upstream * self.slope(z, a)


def sigmoid(z: Array) -> Array:
    return 1 / (1 + exp(-z))


def softplus(z: Array) -> Array:
    return maximum(z, 0) + log1p(exp(-abs(z)))  # This is log(1 + e^z), without overflow.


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
    """This is GELU's tanh form, since the Array API has no erf.

    It is written with a sigmoid, because (1 + tanh(u)) / 2 equals sigmoid(2u).
    """

    LINEAR = 2 * math.sqrt(2 / math.pi)
    CUBIC = 0.044715 * LINEAR

    def gate(self, z: Array) -> Array:
        return sigmoid(z * (self.LINEAR + self.CUBIC * z * z))

    def value(self, z: Array) -> Array:
        return z * self.gate(z)

    def slope(self, z: Array, a: Array) -> Array:
        gate = self.gate(z)
        # Far from zero, `bend` is exactly 0. It comes first in the product, so that z * z can't overflow.
        bend = a * (1 - gate)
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


class Square(Activation, name="square"):
    bounds = (0, math.inf)

    def value(self, z: Array) -> Array:
        return z * z

    def slope(self, z: Array, a: Array) -> Array:
        return 2 * z


class Matern(Activation, name="matern"):
    """This is Matérn's kernel of order 3/2. It takes a squared distance, and falls from 1 towards 0."""

    bounds = (0, 1)

    def value(self, z: Array) -> Array:
        distance = sqrt(maximum(z, 0))
        return (1 + distance) * exp(-distance)

    def slope(self, z: Array, a: Array) -> Array:
        return -0.5 * above_zero(z) * a / (1 + sqrt(maximum(z, 0)))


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
    """Returns the activation of that name, or the argument itself if it is one already."""
    if isinstance(activation, Activation):
        return activation
    return ACTIVATIONS[check_choice("activation", activation, ACTIVATIONS)]
