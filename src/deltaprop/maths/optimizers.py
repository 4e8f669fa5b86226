"""Update rules, as pure functions of a gradient and what the rule remembers of earlier ones."""

from dataclasses import dataclass

from deltaprop.maths.primitives import Array, sqrt

Memory = tuple[Array, ...]
RULE_NAMES = ("sgd", "adam", "adamw")
FULL_BATCH_NAMES = ("lbfgs", "lm", "br", "scg", "rprop")
SOLVER_NAMES = (*RULE_NAMES, *FULL_BATCH_NAMES)


@dataclass(frozen=True)
class Rule:
    weight_decay: float = 0.0  # shrinks weights directly, unlike L2, which goes through the gradient

    @property
    def slots(self) -> int:
        """How many numbers the rule remembers for each weight."""
        raise NotImplementedError

    def pace(self, rate: Array, step: Array) -> Array:
        """What stands in for the learning rate at each `step`, counted from one."""
        return rate

    def change(self, gradient: Array, memory: Memory, pace: Array) -> tuple[Array, Memory]:
        raise NotImplementedError

    def update(
        self, weights: Array, gradient: Array, memory: Memory, pace: Array, l2: Array, shrink: Array
    ) -> tuple[Array, Memory]:
        change, memory = self.change(gradient + l2 * weights, memory, pace)
        if self.weight_decay:
            change = change - shrink * weights
        return weights + change, memory


@dataclass(frozen=True)
class SGD(Rule):
    momentum: float = 0.0
    nesterov: bool = False

    @property
    def slots(self) -> int:
        return 1 if self.momentum else 0

    def change(self, gradient: Array, memory: Memory, pace: Array) -> tuple[Array, Memory]:
        downhill = -pace * gradient
        if not self.momentum:
            return downhill, ()
        velocity = self.momentum * memory[0] + downhill
        return self.momentum * velocity + downhill if self.nesterov else velocity, (velocity,)


@dataclass(frozen=True)
class Adam(Rule):
    """With a `weight_decay` this is AdamW. As in scikit-learn, the pace corrects both biases."""

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    @property
    def slots(self) -> int:
        return 2

    def pace(self, rate: Array, step: Array) -> Array:
        return rate * sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)

    def change(self, gradient: Array, memory: Memory, pace: Array) -> tuple[Array, Memory]:
        mean = self.beta_1 * memory[0] + (1 - self.beta_1) * gradient
        square = self.beta_2 * memory[1] + (1 - self.beta_2) * gradient * gradient
        return -pace * mean / (sqrt(square) + self.epsilon), (mean, square)
