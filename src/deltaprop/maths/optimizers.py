"""An optimizer is a pure function of a gradient and of a state, which sums up the earlier gradients."""

from dataclasses import dataclass

from deltaprop.maths.primitives import Array, sqrt

State = tuple[Array, ...]
OPTIMIZER_NAMES = ("sgd", "adam", "adamw")
FULL_BATCH_NAMES = ("lbfgs", "lm", "br", "scg", "rprop")
SOLVER_NAMES = (*OPTIMIZER_NAMES, *FULL_BATCH_NAMES)


@dataclass(frozen=True)
class Optimizer:
    # Weight decay shrinks the weights directly. L2 is different: it is added to the gradient.
    weight_decay: float = 0.0

    @property
    def slots(self) -> int:
        """Returns how many numbers of state the optimizer keeps for each weight."""
        raise NotImplementedError

    def step_size(self, rate: Array, step: Array) -> Array:
        """Returns the number that takes the learning rate's place at each `step`, counted from one."""
        return rate

    def change(self, gradient: Array, state: State, step_size: Array) -> tuple[Array, State]:
        """Returns what to add to the weights, and the new state."""
        raise NotImplementedError

    def update(
        self, weights: Array, gradient: Array, state: State, step_size: Array, l2: Array, shrink: Array
    ) -> tuple[Array, State]:
        """Returns the new weights and state. Weight decay removes the fraction `shrink` of each weight."""
        change, state = self.change(gradient + l2 * weights, state, step_size)
        if self.weight_decay:
            change = change - shrink * weights
        return weights + change, state


@dataclass(frozen=True)
class SGD(Optimizer):
    momentum: float = 0.0
    nesterov: bool = False

    @property
    def slots(self) -> int:
        return 1 if self.momentum else 0

    def change(self, gradient: Array, state: State, step_size: Array) -> tuple[Array, State]:
        downhill = -step_size * gradient
        if not self.momentum:
            return downhill, ()
        velocity = self.momentum * state[0] + downhill
        if self.nesterov:
            return self.momentum * velocity + downhill, (velocity,)
        return velocity, (velocity,)


@dataclass(frozen=True)
class Adam(Optimizer):
    """With a `weight_decay` this is AdamW. As in scikit-learn, the step size corrects both biases."""

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    @property
    def slots(self) -> int:
        return 2

    def step_size(self, rate: Array, step: Array) -> Array:
        return rate * sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)

    def change(self, gradient: Array, state: State, step_size: Array) -> tuple[Array, State]:
        mean = self.beta_1 * state[0] + (1 - self.beta_1) * gradient
        square = self.beta_2 * state[1] + (1 - self.beta_2) * gradient * gradient
        return -step_size * mean / (sqrt(square) + self.epsilon), (mean, square)
