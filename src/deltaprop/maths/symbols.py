"""Tracing: run a formula on symbols instead of arrays, and get the list of its operations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from deltaprop.errors import SettingError

REDUCTIONS = ("sum", "mean", "max")
ELEMENTWISE = (
    *("add", "subtract", "multiply", "divide", "negative", "pow", "abs", "sign", "sqrt"),
    *("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "maximum", "minimum", "where"),
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("logical_and", "logical_or"),
)
_NUMPY_NAMES = {"absolute": "abs", "power": "pow"}


@dataclass(frozen=True)
class Graph:
    """Nodes are (operation, positions of its arguments), each after its arguments.

    Three operations hold a number instead: "input" and "constant" an index, "integer" its value.
    Fractional constants stand outside the graph, so a new momentum or smoothing is the same graph.
    """

    nodes: tuple[tuple[str, tuple[int, ...]], ...]
    results: tuple[int, ...]

    def needed(self) -> list[int]:
        """Positions of the nodes that the results depend on, in order."""
        found = set(self.results)
        for position in reversed(range(len(self.nodes))):
            operation, arguments = self.nodes[position]
            if position in found and operation not in ("input", "constant", "integer"):
                found.update(arguments)
        return sorted(found)


class Tape:
    """Records operations; to a formula it is the Array API namespace of its symbols."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, tuple[int, ...]]] = []
        self.constants: list[float] = []

    def append(self, operation: str, *numbers: int) -> "Symbol":
        self.nodes.append((operation, numbers))
        return Symbol(self, len(self.nodes) - 1)

    def position(self, value: Any) -> int:
        if isinstance(value, Symbol):
            return value.position
        if isinstance(value, int):
            return self.append("integer", int(value)).position
        self.constants.append(float(value))
        return self.append("constant", len(self.constants) - 1).position

    def record(self, operation: str, *arguments: Any, **options: Any) -> "Symbol":
        along_rows = options.get("axis") in (1, -1) and options.get("keepdims")
        if not (along_rows if operation in REDUCTIONS else operation in ELEMENTWISE and not options):
            raise SettingError(
                f"The compiled engine can't run {operation!r} like this in a formula: use "
                f"{', '.join(ELEMENTWISE)}, or {', '.join(REDUCTIONS)} with axis=-1 and "
                'keepdims=True, or pass engine="reference".'
            )
        return self.append(operation, *map(self.position, arguments))

    def __getattr__(self, operation: str) -> Callable[..., "Symbol"]:
        return partial(self.record, _NUMPY_NAMES.get(operation, operation))

    def astype(self, x: "Symbol", dtype: Any) -> "Symbol":
        return x  # a comparison counts as 0 or 1 wherever a number is needed

    def ones_like(self, x: "Symbol") -> "Symbol":
        return self.append("integer", 1)

    def zeros_like(self, x: "Symbol") -> "Symbol":
        return self.append("integer", 0)

    def square(self, x: "Symbol") -> "Symbol":
        return self.record("multiply", x, x)

    def clip(self, x: "Symbol", low: Any = None, high: Any = None) -> "Symbol":
        x = x if low is None else self.record("maximum", x, low)
        return x if high is None else self.record("minimum", x, high)


def _operator(operation: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(*operands: Any) -> "Symbol":
        tape: Tape = operands[0].tape
        return tape.record(operation, *(operands[::-1] if reflected else operands))

    return apply


class Symbol:
    """Stands for a batch of rows. NumPy's functions accept it too, as users will try them."""

    dtype = None

    def __init__(self, tape: Tape, position: int) -> None:
        self.tape, self.position = tape, position

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __neg__, __abs__, __rpow__ = _operator("negative"), _operator("abs"), _operator("pow", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __matmul__ = _operator("matmul")
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")

    def __pow__(self, power: Any) -> "Symbol":
        if isinstance(power, int) and 1 <= power <= 8:
            return reduce(Symbol.__mul__, [self] * power)
        return self.tape.record("pow", self, power)

    def __bool__(self) -> bool:
        raise SettingError("A formula can't branch on its input: use where(condition, yes, no).")

    def astype(self, dtype: Any) -> "Symbol":
        return self

    def __array_namespace__(self, api_version: str | None = None) -> Tape:
        return self.tape

    def __array_ufunc__(self, function: Any, method: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.tape, function.__name__)(*arguments, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return getattr(self.tape, function.__name__)(*arguments, **options)


def trace(formula: Callable[..., Sequence[Any]], inputs: int) -> tuple[Graph, list[float]]:
    """The graph of a formula that takes `inputs` arrays and returns several, and its constants."""
    tape = Tape()
    results = formula(*[tape.append("input", index) for index in range(inputs)])
    positions = tuple(map(tape.position, results))
    return Graph(tuple(tape.nodes), positions), tape.constants
