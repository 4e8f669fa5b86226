"""ONNX. The networks compute in float32; a table's encoding in float64, as dates need."""

import json
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from deltaprop.models.export.stages import TracedOperation, describe, trace_stages
from deltaprop.models.model import Model

OPSETS = {"": 17, "ai.onnx.ml": 2}
IR_VERSION = 8
_NAMES = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "maximum": "Max",
    "minimum": "Min",
}
_NAMES |= {"matmul": "MatMul", "less_equal": "LessOrEqual", "greater_equal": "GreaterOrEqual"}
_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal")


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = None) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def cast(self, value: str, dtype: Any, name: str = "") -> str:
        return self.node("Cast", value, name=name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def stage(self, steps: list[TracedOperation], given: str, dtype: Any) -> str:
        values = [self.cast(given, dtype)]
        for operation, arguments, _, constant in steps[1:]:
            if constant is None:
                values.append(self._operation(operation, [values[each] for each in arguments], dtype))
            else:
                values.append(self.constant(constant, np.int64 if constant.dtype.kind == "i" else dtype))
        return values[-1]

    def _operation(self, operation: str, parts: list[str], dtype: Any) -> str:
        one = self.constant(1, dtype) if operation in ("not_equal", "log1p", "expm1") else ""
        if operation == "not_equal":
            return self.node("Sub", one, self._operation("equal", parts, dtype))
        if operation == "log1p":
            return self.node("Log", self.node("Add", one, *parts))
        if operation == "expm1":
            return self.node("Sub", self.node("Exp", *parts), one)
        if operation.startswith("logical_"):
            truths = (self.cast(part, bool) for part in parts)
            return self.cast(self.node(operation.removeprefix("logical_").title(), *truths), dtype)
        if operation == "where":
            return self.node("Where", self.cast(parts[0], bool), *parts[1:])
        if operation == "gather":
            return self.node("GatherElements", parts[0], self.cast(parts[1], np.int64), axis=1)
        if operation in ("take", "concat"):
            return self.node("Gather" if operation == "take" else "Concat", *parts, axis=1)
        if operation == "sum":
            return self.node("ReduceSum", *parts, self.constant([1], np.int64))
        if operation in ("max", "mean"):
            return self.node(f"Reduce{operation.title()}", *parts, axes=[1])
        result = self.node(_NAMES.get(operation, operation.title()), *parts)
        return self.cast(result, dtype) if operation in _COMPARISONS else result


def _inputs(builder: _GraphBuilder, columns: list[dict[str, Any]], width: int) -> tuple[list[Any], str]:
    """The graph's inputs, and the row of numbers that they make."""
    worded = [at for at, column in enumerate(columns) if column["kind"] == "category"]
    numeric = [at for at in range(width) if at not in worded]
    kinds = {
        "numbers": (TensorProto.DOUBLE if columns else TensorProto.FLOAT, numeric),
        "categories": (TensorProto.STRING, worded),
    }
    inputs = [
        helper.make_tensor_value_info(name, kind, ["rows", len(at)])
        for name, (kind, at) in kinds.items()
        if at
    ]
    parts = ["numbers"] if numeric else []
    for place, at in enumerate(worded):
        texts, cells = (
            columns[at]["categories"],
            builder.node("Gather", "categories", builder.constant([place], np.int64), axis=1),
        )
        codes: dict[str, Any] = {
            "keys_strings": [*texts, ""],
            "values_floats": [*map(float, range(len(texts))), np.nan],
        }
        found = builder.node("LabelEncoder", cells, domain="ai.onnx.ml", default_float=-1.0, **codes)
        parts.append(builder.cast(found, np.float64))
    order = builder.constant(np.argsort(numeric + worded), np.int64) if worded else ""
    return inputs, builder.node(
        "Gather", builder.node("Concat", *parts, axis=1), order, axis=1
    ) if worded else "numbers"


def write(model: Model) -> bytes:
    stages, facts, builder = trace_stages(model), describe(model), _GraphBuilder()
    dtype, width = np.float64 if facts["columns"] else np.float32, stages.decode[-1].width
    inputs, raw = _inputs(builder, facts["columns"], stages.encode[0].width)
    x = builder.stage(stages.encode, raw, dtype)
    total = builder.node("Sum", *(builder.stage(steps, x, np.float32) for steps in stages.networks))
    found = builder.stage(stages.decode, total, dtype)
    name = builder.node("Identity", found, name="prediction" if model.classes is None else "probabilities")
    outputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", width])
    ]
    if model.classes is not None:
        labels = builder.constant(model.classes, object if model.classes.dtype.kind == "U" else None)
        best = builder.node("ArgMax", found, axis=1, keepdims=0)
        builder.node("Gather", labels, best, name="prediction", axis=0)
        outputs.insert(
            0, helper.make_tensor_value_info("prediction", builder.constants[-1].data_type, ["rows"])
        )
    graph = helper.make_graph(builder.nodes, "deltaprop", inputs, outputs, builder.constants)
    opsets = [
        helper.make_opsetid(*each)
        for each in OPSETS.items()
        if not each[0] or inputs[-1].name == "categories"
    ]
    content = helper.make_model(graph, producer_name="deltaprop", ir_version=IR_VERSION, opset_imports=opsets)
    helper.set_model_props(content, {"deltaprop": json.dumps(facts)})
    return bytes(content.SerializeToString())
