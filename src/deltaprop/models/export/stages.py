"""A model as lists of operations on rows: one to encode, one for each network, and one to decode."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.reference.backpropagation import forward
from deltaprop.maths.symbols import REDUCTIONS, Graph, Symbol, Tape
from deltaprop.models.model import Model
from deltaprop.network import Network

# take: columns by constant positions; gather: by positions that were computed for each row.
ACROSS_COLUMNS = ("matmul", "take", "gather", "concat", *REDUCTIONS)


class TracedOperation(NamedTuple):
    operation: str  # "input", "constant", one of ACROSS_COLUMNS, or one on each element
    arguments: tuple[int, ...]  # positions of earlier steps
    width: int  # a width of one is repeated to fit any other
    constant: np.ndarray | None = None


class Stages(NamedTuple):
    """outputs = decode(the sum of network(encode(row)) over the networks). A last step is a result."""

    encode: list[TracedOperation]
    networks: list[list[TracedOperation]]
    decode: list[TracedOperation]


class _ArrayTape(Tape):
    """Also knows constant arrays, and the operations that layers and encodings need."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[int, np.ndarray] = {}

    def position(self, value: Any) -> int:
        if isinstance(value, Symbol):
            return value.position
        for position, array in self.arrays.items():
            if array is value:
                return position
        self.arrays[len(self.nodes)] = np.asarray(value, None if isinstance(value, np.ndarray) else float)
        return self.append("constant").position

    def record(self, operation: str, *arguments: Any, **options: Any) -> Symbol:
        if operation not in ("matmul", "take", "take_along_axis", "concat", "floor"):
            return super().record(operation, *arguments, **options)
        parts = arguments[0] if operation == "concat" else arguments
        return self.append(operation.replace("take_along_axis", "gather"), *map(self.position, parts))


def _trace(formula: Callable[[Any], Any], width: int) -> list[TracedOperation]:
    tape, steps, places = _ArrayTape(), list[TracedOperation](), dict[int, int]()
    result = formula(tape.append("input")).position
    for position in Graph(tuple(tape.nodes), (result,)).needed():
        operation, given = tape.nodes[position]
        places[position] = len(steps)
        if operation in ("constant", "integer"):
            array = tape.arrays[position] if operation == "constant" else np.array(float(given[0]))
            steps.append(TracedOperation("constant", (), array.shape[-1] if array.ndim else 1, array))
            continue
        arguments = tuple(places[each] for each in given)
        widths = [steps[each].width for each in arguments] or [width]
        special = {"concat": sum(widths), **dict.fromkeys(("matmul", "take", "gather"), widths[-1])}
        steps.append(
            TracedOperation(
                operation, arguments, 1 if operation in REDUCTIONS else special.get(operation, max(widths))
            )
        )
    return steps


def trace_stages(model: Model) -> Stages:
    def run(network: Network, x: Any) -> Any:
        return model.link(network).value(forward(network.parameters, x)[-1].a)

    inputs, encoding = int(np.prod(model.encoding.shape)), model.encoding
    networks = [_trace(partial(run, network), encoding.width) for network in model.networks]
    return Stages(_trace(encoding.formula, inputs), networks, _trace(model.combine, networks[0][-1].width))


def describe(model: Model) -> dict[str, Any]:
    """What a caller has to know, in terms that JSON can hold."""
    schema = getattr(model.encoding, "schema", None)
    columns = [] if schema is None else schema.inputs
    return {
        "shape": list(model.encoding.shape),
        "columns": [
            {"name": each.name, "kind": each.kind, "categories": list(each.categories)} for each in columns
        ],
        "targets": [] if schema is None else [column.name for column in schema.targets],
        "classes": None if model.classes is None else model.classes.tolist(),
    }
