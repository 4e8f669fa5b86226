"""Traced formulas, evaluated on the vectors of a row."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from deltaprop.engines.cpu.compiler import elementary
from deltaprop.engines.cpu.compiler.code import Code
from deltaprop.engines.cpu.compiler.values import Value, maximum, minimum, where
from deltaprop.maths.symbols import REDUCTIONS, Graph

_ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Value.equals,
    "not_equal": Value.differs,
    "maximum": lambda x, y: where(y.differs(y), y, maximum(x, y)),
    "minimum": lambda x, y: where(y.differs(y), y, minimum(x, y)),
    "where": lambda condition, yes, no: where(condition.differs(0), yes, no),
    "logical_and": lambda x, y: x.differs(0) & y.differs(0),
    "logical_or": lambda x, y: x.differs(0) | y.differs(0),
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, x)),
    "abs": lambda x: x.intrinsic("fabs"),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "sin": lambda x: x.intrinsic("sin"),
    "cos": lambda x: x.intrinsic("cos"),
    "pow": lambda x, y: x.intrinsic("pow", y),
    "exp": elementary.exp,
    "expm1": elementary.expm1,
    "log": elementary.log,
    "log1p": elementary.log1p,
    "tanh": elementary.tanh,
}


class Formula(NamedTuple):
    """Outside a kernel the constants are floats; inside, they have become vectors."""

    graph: Graph
    constants: Sequence[Any]

    def reads(self, index: int) -> bool:
        return any(self.graph.nodes[position] == ("input", (index,)) for position in self.graph.needed())

    def on_row(
        self, code: Code, width: Value, inputs: Callable[[Value], Sequence[Value]]
    ) -> Iterator[tuple[Value, list[Value]]]:
        """Loops over a row, giving each vector's column and results. `inputs` loads a column.

        Each sum or maximum over the row gets a loop of its own first.
        """
        reduced: dict[int, Value] = {}
        for position in self.graph.needed():
            operation, arguments = self.graph.nodes[position]
            if operation not in REDUCTIONS:
                continue
            neutral, combine = (-math.inf, maximum) if operation == "max" else (0, operator.add)
            running = code.variable(code.zeros.filled(neutral))
            for column in code.loop(0, width, code.lanes):
                (terms,) = self._evaluate(code, arguments, inputs(column), reduced)
                running.value = combine(running.value, where(code.inside(column, width), terms, neutral))
            result = running.value.fold(combine)
            reduced[position] = (result / width.to(code.real) if operation == "mean" else result).splat(
                code.lanes
            )
        for column in code.loop(0, width, code.lanes):
            yield column, self._evaluate(code, self.graph.results, inputs(column), reduced)

    def at(self, code: Code, *inputs: Value) -> list[Value]:
        """The results of a formula that has no sum or maximum over a row."""
        return self._evaluate(code, self.graph.results, inputs, {})

    def _evaluate(
        self, code: Code, wanted: Sequence[int], inputs: Sequence[Value], reduced: dict[int, Value]
    ) -> list[Value]:
        known = dict(reduced)

        def value(position: int) -> Value:
            if position not in known:
                operation, arguments = self.graph.nodes[position]
                if operation == "input":
                    result = inputs[arguments[0]]
                elif operation == "constant":
                    result = self.constants[arguments[0]]
                elif operation == "integer":
                    result = code.zeros.filled(arguments[0])
                else:
                    result = _ON_NUMBERS[operation](*map(value, arguments))
                # Comparisons become 0 or 1; LLVM undoes that where they are used as conditions.
                known[position] = result.to(code.real).splat(code.lanes)
            return known[position]

        return [value(position) for position in wanted]
