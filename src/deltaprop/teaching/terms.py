"""Formulas as trees, made from the very functions in `maths` that the engines run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, TypeAlias

from deltaprop.maths.losses import TINY
from deltaprop.maths.symbols import trace


@dataclass(frozen=True)
class Quantity:
    """A number with a name, which is written one way in text and another in LaTeX."""

    text: str
    latex: str
    value: float


@dataclass(frozen=True)
class Operation:
    name: str  # as `maths.symbols` has it, or the name of any function
    arguments: tuple["Term", ...]


Term: TypeAlias = Quantity | Operation | float


def apply(name: str, *arguments: Term) -> Operation:
    return Operation(name, arguments)


def total(terms: Sequence[Term]) -> Term:
    return terms[0] if len(terms) == 1 else apply("add", *terms)


def mean(terms: Sequence[Term]) -> Term:
    return apply("divide", total(terms), len(terms))


def dot(left: Sequence[Term], right: Sequence[Term]) -> Term:
    return total([apply("multiply", *pair) for pair in zip(left, right, strict=True)])


def length(term: Term) -> int:
    return sum(map(length, term.arguments)) if isinstance(term, Operation) else 1


def written_out(formula: Callable[..., Any], *rows: Sequence[Term]) -> list[Term]:
    """What a formula does to rows of terms: a term for each unit."""
    graph, constants = trace(lambda *inputs: [formula(*inputs)], len(rows))
    units = range(len(rows[0]))

    @cache
    def term(position: int, unit: int) -> Term:
        name, arguments = graph.nodes[position]
        if name == "input":
            return rows[arguments[0]][unit]
        if name in ("constant", "integer"):
            return constants[arguments[0]] if name == "constant" else arguments[0]
        if name in _ALONG_ROW:
            return _ALONG_ROW[name]([term(arguments[0], each) for each in units])
        return _tidied(Operation(name, tuple(term(argument, unit) for argument in arguments)))

    return [term(graph.results[0], unit) for unit in units]


_ALONG_ROW: dict[str, Callable[[Sequence[Term]], Term]] = {
    "sum": total,
    "mean": mean,
    "max": lambda terms: reduce(lambda left, right: apply("maximum", left, right), terms),
}


def _tidied(operation: Operation) -> Term:
    """As a textbook would write it: max and min for their `where`, squares, and no guard for a log."""
    match operation:
        case Operation("where", (Operation("less" | "greater" as test, (x, bound)), yes, no)):
            if (yes, no) == (bound, x):
                idle_guard = bound == TINY and not (isinstance(x, Quantity) and x.value < TINY)
                return x if idle_guard else apply("maximum" if test == "less" else "minimum", x, bound)
        case Operation("multiply", (left, right)) if left == right:
            return apply("pow", left, 2)
    return operation
