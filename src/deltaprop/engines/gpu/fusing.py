"""This module turns an optimizer's update into one GPU kernel.

With a kernel for each operation, the update would read and write the weights a dozen times.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from deltaprop.engines.update_graph import INPUTS_BEFORE_STATE, trace_update
from deltaprop.maths.optimizers import Optimizer, State
from deltaprop.maths.primitives import Array

# Each operation has a C++ expression. The variable v3 holds the result of the node at position 3.
_TEMPLATES = {
    "add": "v{} + v{}",
    "subtract": "v{} - v{}",
    "multiply": "v{} * v{}",
    "divide": "v{} / v{}",
    "negative": "-v{}",
    "sqrt": "::sqrt(v{})",
    "input": "in{}",
    "integer": "{}",
}


class _KernelSource(NamedTuple):
    input_names: list[str]
    output_names: list[str]
    body: str  # These are C++ statements, in which T is the number type.


def _kernel_source(optimizer: Optimizer) -> _KernelSource:
    graph, constants = trace_update(optimizer)
    statements = []
    for position, (operation, numbers) in enumerate(graph.nodes):
        value = constants[numbers[0]] if operation == "constant" else _TEMPLATES[operation].format(*numbers)
        statements.append(f"T v{position} = {value};")
    for index, position in enumerate(graph.results):
        statements.append(f"out{index} = v{position};")
    input_names = [f"in{index}" for index in range(INPUTS_BEFORE_STATE + optimizer.slots)]
    output_names = [f"out{index}" for index in range(len(graph.results))]
    return _KernelSource(input_names, output_names, " ".join(statements))


def _declare(type_name: str, names: list[str]) -> str:
    return ", ".join(f"{type_name} {name}" for name in names)


@cache
def _torch_kernel(optimizer: Optimizer) -> Callable[..., Array]:
    from torch.cuda import jiterator  # PyTorch is optional.

    source = _kernel_source(optimizer)
    inputs = _declare("T", source.input_names)
    outputs = _declare("T&", source.output_names)
    code = f"template <typename T> void update({inputs}, {outputs}) {{ {source.body} }}"
    return jiterator._create_multi_output_jit_fn(code, len(source.output_names))


@cache
def _cupy_kernel(optimizer: Optimizer) -> Callable[..., Array]:
    from cupy import ElementwiseKernel  # CuPy is optional.

    source = _kernel_source(optimizer)
    inputs = _declare("T", source.input_names)
    outputs = _declare("T", source.output_names)
    return ElementwiseKernel(inputs, outputs, source.body, "update")


@dataclass(frozen=True)
class FusedOptimizer(Optimizer):
    """This optimizer runs another one's update as one kernel."""

    optimizer: Optimizer = Optimizer()  # noqa: RUF009 (An optimizer is frozen, so sharing it is safe.)

    @property
    def slots(self) -> int:
        return self.optimizer.slots

    def update(
        self, weights: Array, gradient: Array, state: State, step_size: Array, l2: Array, shrink: Array
    ) -> tuple[Array, State]:
        factors = [step_size, l2, shrink]
        is_torch = hasattr(weights, "new_full")
        if is_torch:
            kernel = _torch_kernel(self.optimizer)
            # PyTorch's kernels take only tensors.
            factors = [
                weights.new_full((), factor) if isinstance(factor, float) else factor for factor in factors
            ]
        else:
            kernel = _cupy_kernel(self.optimizer)
        results = kernel(weights, gradient, *factors, *state)
        if not isinstance(results, tuple | list):  # A kernel with one output returns it alone.
            return results, ()
        return results[0], tuple(results[1:])
