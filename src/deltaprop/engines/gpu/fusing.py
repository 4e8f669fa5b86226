"""An update rule as one GPU kernel. Array by array, it would cross the memory a dozen times."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from deltaprop.maths.optimizers import Memory, Rule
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


def _source(rule: Rule) -> tuple[list[str], list[str], str]:
    """The names of the inputs and of the outputs, and statements in the number type T."""

    def updated(weights: Any, gradient: Any, pace: Any, l2: Any, shrink: Any, *memory: Any) -> list[Any]:
        weights, memory = rule.update(weights, gradient, memory, pace, l2, shrink)
        return [weights, *memory]

    graph, constants = trace(updated, 5 + rule.slots)
    lines = []
    for position, (operation, numbers) in enumerate(graph.nodes):
        value = constants[numbers[0]] if operation == "constant" else _SPELLINGS[operation].format(*numbers)
        lines.append(f"T v{position} = {value};")
    lines += [f"out{index} = v{position};" for index, position in enumerate(graph.results)]
    inputs, outputs = range(5 + rule.slots), range(1 + rule.slots)
    return [f"in{index}" for index in inputs], [f"out{index}" for index in outputs], " ".join(lines)


@cache
def _torch_kernel(rule: Rule) -> Any:
    from torch.cuda import jiterator

    inputs, outputs, body = _source(rule)
    arguments = ", ".join([f"T {name}" for name in inputs] + [f"T& {name}" for name in outputs])
    code = f"template <typename T> void update({arguments}) {{ {body} }}"
    return jiterator._create_multi_output_jit_fn(code, len(outputs))


@cache
def _cupy_kernel(rule: Rule) -> Any:
    from cupy import ElementwiseKernel

    *names, body = _source(rule)
    return ElementwiseKernel(*(", ".join(f"T {name}" for name in each) for each in names), body, "update")


@dataclass(frozen=True)
class Fused(Rule):
    rule: Rule = Rule()  # noqa: RUF009 (frozen)

    @property
    def slots(self) -> int:
        return self.rule.slots

    def update(
        self, weights: Array, gradient: Array, memory: Memory, pace: Array, l2: Array, shrink: Array
    ) -> tuple[Array, Memory]:
        factors, is_torch = (pace, l2, shrink), hasattr(weights, "new_full")
        if is_torch:
            factors = tuple(
                weights.new_full((), each) if isinstance(each, float) else each for each in factors
            )
        results = (_torch_kernel if is_torch else _cupy_kernel)(self.rule)(
            weights, gradient, *factors, *memory
        )
        weights, *rest = results if isinstance(results, tuple | list) else [results]
        return weights, tuple(rest)
