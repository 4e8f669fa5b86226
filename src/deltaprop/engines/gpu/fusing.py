"""An update rule as one GPU kernel. Array by array, it would cross the memory a dozen times."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from deltaprop.maths.optimizers import Optimizer, State
from deltaprop.maths.primitives import Array
from deltaprop.maths.symbols import trace

_SPELLINGS = {
    "add": "v{} + v{}",
    "subtract": "v{} - v{}",
    "multiply": "v{} * v{}",
    "divide": "v{} / v{}",
    "negative": "-v{}",
    "sqrt": "::sqrt(v{})",
    "input": "in{}",
    "integer": "{}",
}


def _source(optimizer: Optimizer) -> tuple[list[str], list[str], str]:
    """The names of the inputs and of the outputs, and statements in the number type T."""

    def updated(
        weights: Any, gradient: Any, step_size: Any, l2: Any, shrink: Any, *state_arrays: Any
    ) -> list[Any]:
        weights, state_arrays = optimizer.update(weights, gradient, state_arrays, step_size, l2, shrink)
        return [weights, *state_arrays]

    graph, constants = trace(updated, 5 + optimizer.slots)
    lines = []
    for position, (operation, numbers) in enumerate(graph.nodes):
        value = constants[numbers[0]] if operation == "constant" else _SPELLINGS[operation].format(*numbers)
        lines.append(f"T v{position} = {value};")
    lines += [f"out{index} = v{position};" for index, position in enumerate(graph.results)]
    inputs, outputs = range(5 + optimizer.slots), range(1 + optimizer.slots)
    return [f"in{index}" for index in inputs], [f"out{index}" for index in outputs], " ".join(lines)


@cache
def _torch_kernel(optimizer: Optimizer) -> Any:
    from torch.cuda import jiterator

    inputs, outputs, body = _source(optimizer)
    arguments = ", ".join([f"T {name}" for name in inputs] + [f"T& {name}" for name in outputs])
    code = f"template <typename T> void update({arguments}) {{ {body} }}"
    return jiterator._create_multi_output_jit_fn(code, len(outputs))


@cache
def _cupy_kernel(optimizer: Optimizer) -> Any:
    from cupy import ElementwiseKernel

    *names, body = _source(optimizer)
    return ElementwiseKernel(*(", ".join(f"T {name}" for name in each) for each in names), body, "update")


@dataclass(frozen=True)
class Fused(Optimizer):
    optimizer: Optimizer = Optimizer()  # noqa: RUF009 (frozen)

    @property
    def slots(self) -> int:
        return self.optimizer.slots

    def update(
        self, weights: Array, gradient: Array, state_arrays: State, step_size: Array, l2: Array, shrink: Array
    ) -> tuple[Array, State]:
        factors, is_torch = (step_size, l2, shrink), hasattr(weights, "new_full")
        if is_torch:
            factors = tuple(
                weights.new_full((), each) if isinstance(each, float) else each for each in factors
            )
        results = (_torch_kernel if is_torch else _cupy_kernel)(self.optimizer)(
            weights, gradient, *factors, *state_arrays
        )
        weights, *rest = results if isinstance(results, tuple | list) else [results]
        return weights, tuple(rest)
