"""This module traces an optimizer's update, from which the CPU and the GPU each make a kernel."""

from deltaprop.maths.optimizers import Optimizer
from deltaprop.maths.symbols import Graph, Symbol, trace

INPUTS_BEFORE_STATE = 5


def trace_update(optimizer: Optimizer) -> tuple[Graph, list[float]]:
    """Returns the graph and the constants of `optimizer.update`.

    The inputs are the weights, the gradient, the step size, l2 and shrink, and then the state.
    The results are the new weights, and then the new state.
    """

    def update(
        weights: Symbol, gradient: Symbol, step_size: Symbol, l2: Symbol, shrink: Symbol, *state: Symbol
    ) -> list[Symbol]:
        new_weights, new_state = optimizer.update(weights, gradient, state, step_size, l2, shrink)
        return [new_weights, *new_state]

    return trace(update, INPUTS_BEFORE_STATE + optimizer.slots)
