"""A loss compares each output `a` with its target `y`. A row's loss is the sum over its outputs."""

from dataclasses import dataclass, fields
from typing import ClassVar

from deltaprop.checks import check_choice, check_number
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.activations import Activation, get_activation, sigmoid, softplus
from deltaprop.maths.primitives import (
    Array,
    exp,
    log,
    maximum,
    minimum,
    row_max,
    row_mean,
    row_sum,
    sign,
    sqrt,
)

TINY = 1e-30  # It keeps logarithms and quotients finite in float32 when an output reaches its bound.


@dataclass(frozen=True)
class Loss:
    name: ClassVar[str]
    usual_output: ClassVar[str] = "identity"
    bounds: ClassVar[tuple[float, float]] = Activation.bounds  # Outputs and targets must lie within them.

    def value(self, a: Array, y: Array) -> Array:
        raise NotImplementedError

    def slope(self, a: Array, y: Array) -> Array:
        """Returns dLoss/da."""
        raise NotImplementedError

    def curvature(self, a: Array, y: Array) -> Array:
        """Returns what the Gauss-Newton method uses for d²Loss/da².

        That is the mean of the second derivative over likely targets. For the absolute loss and
        Huber's, it is the slope divided by the error.
        """
        raise NotImplementedError

    def smoothed(self, y: Array) -> Array:
        """Returns the targets after label smoothing."""
        return y

    def value_and_delta(self, output: Activation, z: Array, y: Array) -> tuple[Array, Array]:
        """Returns the loss and dLoss/dz, from the last layer's weighted sums."""
        a = output.value(z)
        return self.value(a, y), output.backward(z, a, self.slope(a, y))

    def curvature_delta(self, output: Activation, z: Array, y: Array, unit: Array) -> Array:
        """Returns the delta whose gradient is one row of the Jacobian J.

        The row belongs to the output where `unit` holds a one. Elsewhere `unit` holds zeros.
        """
        if output.name == "identity":  # Such outputs may be logits.
            output = get_activation(self.usual_output)
        a = output.value(z)
        return output.backward(z, a, sqrt(unit * self.curvature(a, y)))

    def accepts(self, output: Activation) -> bool:
        """Tells whether the loss is defined for all that this output activation can give."""
        lowest, highest = output.bounds
        return lowest >= self.bounds[0] and highest <= self.bounds[1]


@dataclass(frozen=True)
class Squared(Loss):
    name = "squared"

    def value(self, a: Array, y: Array) -> Array:
        return (a - y) * (a - y) / 2

    def slope(self, a: Array, y: Array) -> Array:
        return a - y

    def curvature(self, a: Array, y: Array) -> Array:
        return 1


@dataclass(frozen=True)
class Absolute(Loss):
    name = "absolute"

    def value(self, a: Array, y: Array) -> Array:
        return abs(a - y)

    def slope(self, a: Array, y: Array) -> Array:
        return sign(a - y)

    def curvature(self, a: Array, y: Array) -> Array:
        return 1 / maximum(abs(a - y), 1e-6)


@dataclass(frozen=True)
class Huber(Loss):
    """This loss is squared for errors up to `huber_delta`, and absolute beyond."""

    name = "huber"
    huber_delta: float = 1.0

    def value(self, a: Array, y: Array) -> Array:
        clipped = self.slope(a, y)
        return clipped * (a - y - clipped / 2)

    def slope(self, a: Array, y: Array) -> Array:
        return minimum(maximum(a - y, -self.huber_delta), self.huber_delta)

    def curvature(self, a: Array, y: Array) -> Array:
        return self.huber_delta / maximum(abs(a - y), self.huber_delta)


@dataclass(frozen=True)
class Poisson(Loss):
    """This is half the Poisson deviance, which is zero for a perfect fit."""

    name = "poisson"
    usual_output = "exp"
    bounds = (0, float("inf"))

    def _deviance(self, a: Array, log_a: Array, y: Array) -> Array:
        return y * (log(maximum(y, TINY)) - log_a) + a - y

    def value(self, a: Array, y: Array) -> Array:
        return self._deviance(a, log(maximum(a, TINY)), y)

    def slope(self, a: Array, y: Array) -> Array:
        return 1 - y / maximum(a, TINY)

    def curvature(self, a: Array, y: Array) -> Array:
        return 1 / maximum(a, TINY)

    def value_and_delta(self, output: Activation, z: Array, y: Array) -> tuple[Array, Array]:
        if output.name != "exp":
            return super().value_and_delta(output, z, y)
        a = exp(z)
        return self._deviance(a, z, y), a - y


@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """Each output is the probability of a label of its own. Identity outputs are logits."""

    name = "binary_cross_entropy"
    usual_output = "sigmoid"
    bounds = (0, 1)
    label_smoothing: float = 0.0

    def value(self, a: Array, y: Array) -> Array:
        return -y * log(maximum(a, TINY)) - (1 - y) * log(maximum(1 - a, TINY))

    def slope(self, a: Array, y: Array) -> Array:
        return (1 - y) / maximum(1 - a, TINY) - y / maximum(a, TINY)

    def curvature(self, a: Array, y: Array) -> Array:
        return 1 / maximum(a * (1 - a), TINY)

    def smoothed(self, y: Array) -> Array:
        return y + self.label_smoothing * (0.5 - y) if self.label_smoothing else y

    def value_and_delta(self, output: Activation, z: Array, y: Array) -> tuple[Array, Array]:
        y = self.smoothed(y)
        if output.name in ("sigmoid", "identity"):
            return softplus(z) - y * z, sigmoid(z) - y
        return super().value_and_delta(output, z, y)

    def accepts(self, output: Activation) -> bool:
        return output.name == "identity" or super().accepts(output)


@dataclass(frozen=True)
class CategoricalCrossEntropy(Loss):
    """A row's outputs are the probabilities of exclusive classes. Identity outputs are logits."""

    name = "categorical_cross_entropy"
    usual_output = "softmax"
    bounds = (0, 1)
    label_smoothing: float = 0.0

    def value(self, a: Array, y: Array) -> Array:
        return -y * log(maximum(a, TINY))

    def curvature(self, a: Array, y: Array) -> Array:
        return 1 / maximum(a, TINY)

    def smoothed(self, y: Array) -> Array:
        return y + self.label_smoothing * (row_mean(y) - y) if self.label_smoothing else y

    def value_and_delta(self, output: Activation, z: Array, y: Array) -> tuple[Array, Array]:
        y = self.smoothed(y)
        shifted = z - row_max(z)
        powers = exp(shifted)
        total = row_sum(powers)
        # With targets that sum to one, the delta is the familiar softmax(z) - y.
        return y * (log(total) - shifted), powers * (row_sum(y) / total) - y

    def accepts(self, output: Activation) -> bool:
        return output.name in ("softmax", "identity")


LOSSES: dict[str, type[Loss]] = {loss.name: loss for loss in Loss.__subclasses__()}
LOSS_NAMES = (*LOSSES, "cross_entropy")


def get_loss(name: str, exclusive: bool, label_smoothing: float = 0.0, huber_delta: float = 1.0) -> Loss:
    """Returns the loss of that name.

    "cross_entropy" means the categorical loss if the outputs are `exclusive`, and else the binary one.
    """
    if check_choice("loss", name, LOSS_NAMES) == "cross_entropy":
        name = CategoricalCrossEntropy.name if exclusive else BinaryCrossEntropy.name
    options = {
        "label_smoothing": check_number("label_smoothing", label_smoothing, "[0, 1)"),
        "huber_delta": check_number("huber_delta", huber_delta, "(0, inf)"),
    }
    accepted = {field.name: options[field.name] for field in fields(LOSSES[name])}
    if label_smoothing and "label_smoothing" not in accepted:
        raise SettingError(
            tr("label_smoothing needs a cross-entropy loss; for {name}, soften the targets.", name=name)
        )
    return LOSSES[name](**accepted)
