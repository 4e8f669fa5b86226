"""This module traces a formula: it runs it on symbols instead of arrays, and lists its operations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

from deltaprop.errors import SettingError
from deltaprop.language import tr

REDUCTIONS = ("sum", "mean", "max")
ELEMENTWISE = (
    *("add", "subtract", "multiply", "divide", "negative", "pow", "abs", "sign", "sqrt"),
    *("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "maximum", "minimum", "where"),
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("logical_and", "logical_or"),
)
_LEAVES = ("input", "constant", "integer")
_ARRAY_API_NAMES = {"absolute": "abs", "power": "pow"}  # NumPy has other names for these two.
_MAX_MULTIPLIED_POWER = 8  # Whole powers up to this become products, which are faster than `pow`.

SymbolOrNumber: TypeAlias = "Symbol | float"


@dataclass(frozen=True)
class Graph:
    """A graph lists the operations of a formula, each after the operations that it needs.

    A node is the name of an operation and the positions of its arguments. A leaf holds a number
    instead: "input" and "constant" hold an index, and "integer" holds its value. Fractional
    constants are kept outside the graph, so a new momentum or smoothing gives the same graph.
    """

    nodes: tuple[tuple[str, tuple[int, ...]], ...]
    results: tuple[int, ...]

    def needed(self) -> list[int]:
        """Returns the positions of the nodes that the results depend on, in order."""
        positions = set(self.results)
        for position in reversed(range(len(self.nodes))):
            operation, arguments = self.nodes[position]
            if position in positions and operation not in _LEAVES:
                positions.update(arguments)
        return sorted(positions)


def _is_supported(operation: str, options: Mapping[str, object]) -> bool:
    if operation in REDUCTIONS:
        return options.get("axis") in (1, -1) and bool(options.get("keepdims"))
    return operation in ELEMENTWISE and not options


class Tape:
    """A tape records operations. A formula uses it as the Array API namespace of its symbols."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, tuple[int, ...]]] = []
        self.constants: list[float] = []

    def append(self, operation: str, *numbers: int) -> "Symbol":
        """Adds a node, and returns the symbol that stands for its result."""
        self.nodes.append((operation, numbers))
        return Symbol(self, len(self.nodes) - 1)

    def position(self, value: Any) -> int:
        """Returns the position of a symbol's node. A number gets a new node."""
        if isinstance(value, Symbol):
            return value.position
        if isinstance(value, int):
            return self.append("integer", int(value)).position
        self.constants.append(float(value))
        return self.append("constant", len(self.constants) - 1).position

    def record(self, operation: str, *arguments: Any, **options: Any) -> "Symbol":
        """Records one call of a function, or refuses it if it can't be compiled."""
        if not _is_supported(operation, options):
            raise SettingError(
                tr(
                    "The compiled engine can't run {operation!r} like this in a formula: "
                    "use {elementwise}, or {reductions} with axis=-1 and keepdims=True, "
                    'or pass engine="reference".',
                    operation=operation,
                    elementwise=", ".join(ELEMENTWISE),
                    reductions=", ".join(REDUCTIONS),
                )
            )
        return self.append(operation, *map(self.position, arguments))

    def __getattr__(self, operation: str) -> Callable[..., "Symbol"]:
        return partial(self.record, _ARRAY_API_NAMES.get(operation, operation))

    def astype(self, x: "Symbol", dtype: object) -> "Symbol":
        return x  # A comparison already counts as 0 or 1 wherever a number is needed.

    def ones_like(self, x: "Symbol") -> "Symbol":
        return self.append("integer", 1)

    def zeros_like(self, x: "Symbol") -> "Symbol":
        return self.append("integer", 0)

    def square(self, x: "Symbol") -> "Symbol":
        return self.record("multiply", x, x)

    def clip(
        self, x: "Symbol", low: "SymbolOrNumber | None" = None, high: "SymbolOrNumber | None" = None
    ) -> "Symbol":
        if low is not None:
            x = self.record("maximum", x, low)
        if high is not None:
            x = self.record("minimum", x, high)
        return x


def _operator(operation: str, reflected: bool = False) -> Callable[..., Any]:
    """Returns a method that records an operator. If it is `reflected`, the symbol is on the right."""

    def method(symbol: "Symbol", *others: SymbolOrNumber) -> "Symbol":
        if reflected:
            return symbol.tape.record(operation, *others, symbol)
        return symbol.tape.record(operation, symbol, *others)

    return method


class Symbol:
    """A symbol stands for a batch of rows. NumPy's functions accept it too, since users will try them."""

    dtype = None

    def __init__(self, tape: Tape, position: int) -> None:
        self.tape = tape
        self.position = position

    __add__ = _operator("add")
    __radd__ = _operator("add", reflected=True)
    __sub__ = _operator("subtract")
    __rsub__ = _operator("subtract", reflected=True)
    __mul__ = _operator("multiply")
    __rmul__ = _operator("multiply", reflected=True)
    __truediv__ = _operator("divide")
    __rtruediv__ = _operator("divide", reflected=True)
    __rpow__ = _operator("pow", reflected=True)
    __matmul__ = _operator("matmul")
    __neg__ = _operator("negative")
    __abs__ = _operator("abs")
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")
    __eq__ = _operator("equal")
    __ne__ = _operator("not_equal")
    __and__ = _operator("logical_and")
    __or__ = _operator("logical_or")

    def __pow__(self, power: SymbolOrNumber) -> "Symbol":
        if isinstance(power, int) and 1 <= power <= _MAX_MULTIPLIED_POWER:
            return reduce(Symbol.__mul__, [self] * power)
        return self.tape.record("pow", self, power)

    def __bool__(self) -> bool:
        raise SettingError(tr("A formula can't branch on its input: use where(condition, yes, no)."))

    def astype(self, dtype: object) -> "Symbol":
        return self

    def __array_namespace__(self, api_version: str | None = None) -> Tape:
        return self.tape

    def __array_ufunc__(
        self, function: Callable[..., object], method: str, *arguments: object, **options: object
    ) -> "Symbol":
        return getattr(self.tape, function.__name__)(*arguments, **options)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: Sequence[object],
        options: Mapping[str, object],
    ) -> "Symbol":
        return getattr(self.tape, function.__name__)(*arguments, **options)


def trace(formula: Callable[..., Sequence[object]], inputs: int) -> tuple[Graph, list[float]]:
    """Returns the graph and the constants of a formula that takes `inputs` arrays and returns several."""
    tape = Tape()
    symbols = [tape.append("input", index) for index in range(inputs)]
    positions = tuple(tape.position(result) for result in formula(*symbols))
    return Graph(tuple(tape.nodes), positions), tape.constants
