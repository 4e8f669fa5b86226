"""One Python file that needs only NumPy. The user's text goes in through `ascii`, so it stays text."""

import inspect
import textwrap
from typing import Any

import numpy as np

from deltaprop.maths.symbols import REDUCTIONS
from deltaprop.models.export.stages import TracedOperation, describe, trace_stages
from deltaprop.models.model import Model

_FORMS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "pow": "{} ** {}",
    "matmul": "{} @ {}",
    "take": "{}[:, {}]",
    "gather": "np.take_along_axis({}, {}.astype(int), axis=1)",
    **{name: f"np.{name}({{}}, axis=1, keepdims=True)" for name in REDUCTIONS},
}
_TRUTHS = ("less", "greater", "equal", "not_equal", "logical")
_HEAD = '''"""A neural network that deltaprop exported. It needs only NumPy.

predict(rows) gives a label or the quantities for each row, and outputs(rows) the probabilities.
{rows}
"""

{imports}import numpy as np

CLASSES = {classes}
'''
_TABLE = """TARGETS = {targets}
COLUMNS = {columns}
KINDS = {kinds}
CODES = {codes}


{category_key}

def _number(cell, kind, codes):
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    key = category_key(text) if kind == "category" else text.lower()
    if key in codes and cell is not None:
        return codes[key]
    if cell is None or text.lower() in {blanks} + {no_numbers} * (kind != "category"):
        return np.nan
    if kind == "category":
        return -1
    if kind == "date":  # in local time, whatever the zone
        *day, time = re.match(r"(\\d{{4}})\\D?(\\d\\d?)\\D?(\\d\\d?)[ T]?([\\d:.]*)", text).groups()
        moment = np.datetime64("-".join(part.zfill(2) for part in day) + "T" + (time or "00"))
        return (moment - np.datetime64("1970")) / np.timedelta64(1, "D")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _numbers(rows):
    if hasattr(rows, "columns"):
        names = {{" ".join(str(name).split()): name for name in rows.columns}}
        rows = zip(*(rows[names[name]] for name in COLUMNS))
    elif isinstance(rows, dict) or not (np.ndim(rows[0]) or isinstance(rows[0], dict)):
        rows = [rows] if isinstance(rows, dict) or len(COLUMNS) > 1 else [[cell] for cell in rows]
    rows = [[row[name] for name in COLUMNS] if isinstance(row, dict) else row for row in rows]
    if any(len(row) != len(COLUMNS) for row in rows):
        raise ValueError(f"Each row needs a cell for each of {{COLUMNS}}.")
    return np.array([list(map(_number, row, KINDS, CODES)) for row in rows], float)
"""
_SAMPLES = """

def _numbers(rows):
    return np.asarray(rows, float).reshape(-1, {width})
"""
_TAIL = """

def outputs(rows):
    with np.errstate(all="ignore"):
        x = _encode(_numbers(rows))
        return _decode({total})


def predict(rows):
    found = outputs(rows)
    if CLASSES is not None:
        return np.array(CLASSES)[found.argmax(axis=1)]
    return found[:, 0] if found.shape[1] == 1 else found
"""


def _literal(array: np.ndarray) -> str:
    texts = [str(each) if np.isfinite(each) else f'float("{each}")' for each in array.ravel()]
    if not array.ndim:
        return f"({texts[0]})" if texts[0].startswith("-") else texts[0]
    body = "\n".join(f"    {', '.join(texts[at : at + 8])}," for at in range(0, len(texts), 8))
    return f'np.array([\n{body}\n], "{array.dtype.name}").reshape{array.shape}'


def _function(name: str, steps: list[TracedOperation], constants: list[str]) -> str:
    names, lines = list[str](), [f"\n\ndef _{name}(v0):"]
    for position, (operation, arguments, _, constant) in enumerate(steps):
        names.append(f"v{position}")
        if constant is not None:
            names[-1] = f"_{name.upper()}_{position}" if constant.ndim else _literal(constant)
            constants += [f"{names[-1]} = {_literal(constant)}"] if constant.ndim else []
        elif operation != "input":
            parts = [names[each] for each in arguments]
            listed = (
                f"np.hstack([{', '.join(parts)}])"
                if operation == "concat"
                else f"np.{operation}({', '.join(parts)})"
            )
            text = _FORMS[operation].format(*parts) if operation in _FORMS else listed
            lines.append(f"    {names[-1]} = {text}{' * 1.0' * operation.startswith(_TRUTHS)}")
    return "\n".join([*lines, f"    return {names[-1]}\n"])


def _reader(model: Model) -> str:
    schema = getattr(model.encoding, "schema", None)
    if schema is None:
        return _SAMPLES.format(width=np.prod(model.encoding.shape))
    from deltaprop.data import cells

    truths = dict.fromkeys(cells.YES, 1) | dict.fromkeys(cells.NO, 0)
    codes = [truths if column.kind == "boolean" else column.positions for column in schema.inputs]
    lists: dict[str, list[Any]] = {"targets": describe(model)["targets"], "codes": codes}
    lists |= {
        "columns": [each.name for each in schema.inputs],
        "kinds": [each.kind for each in schema.inputs],
    }
    texts = {
        name: "[\n" + textwrap.indent("".join(f"{each!a},\n" for each in items), "    ") + "]"
        for name, items in lists.items()
    }
    return _TABLE.format(
        **texts,
        category_key=inspect.getsource(cells.category_key),
        blanks=ascii(cells.BLANKS),
        no_numbers=ascii(cells.NO_NUMBERS),
    )


def write(model: Model) -> bytes:
    stages, facts, constants = trace_stages(model), describe(model), list[str]()
    rows = f"A row is a sample of shape {tuple(facts['shape'])}."
    if facts["columns"]:
        rows = "Give a data frame, dictionaries, or lists in the order of COLUMNS. Dates are like 2024-01-31."
    imports = "import re\nimport unicodedata\n\n" * bool(facts["columns"])
    networks = {f"network_{number}": steps for number, steps in enumerate(stages.networks, 1)}
    functions = {"encode": stages.encode, **networks, "decode": stages.decode}
    parts = [
        _HEAD.format(rows=rows, imports=imports, classes=ascii(facts["classes"])),
        _reader(model),
        _TAIL.format(total=" + ".join(f"_{name}(x)" for name in networks)),
        *(_function(name, steps, constants) for name, steps in functions.items()),
    ]
    return ("".join(parts) + "\n\n" + "\n".join(constants) + "\n").encode()
