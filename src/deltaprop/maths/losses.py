"""Losses, for each output `a` and its target `y`. A row's loss is the sum over its outputs."""

from dataclasses import dataclass, fields
from typing import ClassVar

from deltaprop.checks import check_choice, check_number
from deltaprop.errors import SettingError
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

TINY = 1e-30  # keeps logarithms and quotients finite in float32 when an output reaches its bound


@dataclass(frozen=True)
class Loss:
    name: ClassVar[str]
    usual_output: ClassVar[str] = "identity"
    bounds: ClassVar[tuple[float, float]] = Activation.bounds  # of outputs and of targets

    def value(self, a: Array, y: Array) -> Array:
        raise NotImplementedError

    def slope(self, a: Array, y: Array) -> Array:
        """dLoss/da."""
        raise NotImplementedError

    def stiffness(self, a: Array, y: Array) -> Array:
        """Gauss-Newton's d²Loss/da²: its mean over likely targets, or else the slope over the error."""
        raise NotImplementedError

    def smoothed(self, y: Array) -> Array:
        """The targets after label smoothing."""
        return y

    def value_and_delta(self, output: Activation, z: Array, y: Array) -> tuple[Array, Array]:
        """The loss and dLoss/dz, from the last layer's weighted sums."""
        a = output.value(z)
        return self.value(a, y), output.backward(z, a, self.slope(a, y))

    def curvature_delta(self, output: Activation, z: Array, y: Array, unit: Array) -> Array:
        """Sent back like a delta, it gives the row of J for the output that `unit` marks with a one."""
        output = get_activation(self.usual_output) if output.name == "identity" else output  # for logits
        a = output.value(z)
        return output.backward(z, a, sqrt(unit * self.stiffness(a, y)))

    def accepts(self, output: Activation) -> bool:
        return self.bounds[0] <= output.bounds[0] and output.bounds[1] <= self.bounds[1]


@dataclass(frozen=True)
class Squared(Loss):
    name = "squared"

    def value(self, a: Array, y: Array) -> Array:
        return (a - y) * (a - y) / 2

    def slope(self, a: Array, y: Array) -> Array:
        return a - y

    def stiffness(self, a: Array, y: Array) -> Array:
        return 1


@dataclass(frozen=True)
class Absolute(Loss):
    name = "absolute"

    def value(self, a: Array, y: Array) -> Array:
        return abs(a - y)

    def slope(self, a: Array, y: Array) -> Array:
        return sign(a - y)

    def stiffness(self, a: Array, y: Array) -> Array:
        return 1 / maximum(abs(a - y), 1e-6)


@dataclass(frozen=True)
class Huber(Loss):
    """Squared for errors up to `huber_delta`, and absolute beyond."""

    name = "huber"
    huber_delta: float = 1.0

    def value(self, a: Array, y: Array) -> Array:
        clipped = self.slope(a, y)
        return clipped * (a - y - clipped / 2)

    def slope(self, a: Array, y: Array) -> Array:
        return minimum(maximum(a - y, -self.huber_delta), self.huber_delta)

    def stiffness(self, a: Array, y: Array) -> Array:
        return self.huber_delta / maximum(abs(a - y), self.huber_delta)


@dataclass(frozen=True)
class Poisson(Loss):
    """Half the Poisson deviance, which is zero for a perfect fit."""

    name = "poisson"
    usual_output = "exp"
    bounds = (0, float("inf"))

    def _deviance(self, a: Array, log_a: Array, y: Array) -> Array:
        return y * (log(maximum(y, TINY)) - log_a) + a - y

    def value(self, a: Array, y: Array) -> Array:
        return self._deviance(a, log(maximum(a, TINY)), y)

    def slope(self, a: Array, y: Array) -> Array:
        return 1 - y / maximum(a, TINY)

    def stiffness(self, a: Array, y: Array) -> Array:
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

    def stiffness(self, a: Array, y: Array) -> Array:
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

    def stiffness(self, a: Array, y: Array) -> Array:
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
    """The name "cross_entropy" means categorical if the outputs are `exclusive`, else binary."""
    if check_choice("loss", name, LOSS_NAMES) == "cross_entropy":
        name = CategoricalCrossEntropy.name if exclusive else BinaryCrossEntropy.name
    given = {
        "label_smoothing": check_number("label_smoothing", label_smoothing, "[0, 1)"),
        "huber_delta": check_number("huber_delta", huber_delta, "(0, inf)"),
    }
    taken = {field.name: given[field.name] for field in fields(LOSSES[name])}
    if label_smoothing and "label_smoothing" not in taken:
        raise SettingError(f"label_smoothing needs a cross-entropy loss; for {name}, soften the targets.")
    return LOSSES[name](**taken)
