"""This exporter writes one Python file that needs only NumPy.

The user's text always goes through `ascii`, which quotes it, so it can never become code.
"""

import inspect
import math
from collections.abc import Iterable

import numpy as np

from deltaprop.maths.symbols import REDUCTIONS
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.export.signature import Signature, describe
from deltaprop.models.export.source_code import ARITHMETIC, array_body
from deltaprop.models.export.stages import Stage, trace_stages

# Each {} stands for an argument. An operation that isn't here has a NumPy function of the same name.
_EXPRESSIONS = {
    **ARITHMETIC,
    "pow": "{} ** {}",
    "matmul": "{} @ {}",
    "take": "{}[:, {}]",
    "gather": "np.take_along_axis({}, {}.astype(int), axis=1)",
    **{name: f"np.{name}({{}}, axis=1, keepdims=True)" for name in REDUCTIONS},
}
# Operations whose names start like this give booleans, which NumPy won't always use as numbers.
_BOOLEAN_PREFIXES = ("less", "greater", "equal", "not_equal", "logical")

_HEAD = '''"""A neural network that deltaprop exported. It needs only NumPy.

predict(rows) gives a label or the quantities for each row, and outputs(rows) the probabilities.
{rows}
"""

{imports}import numpy as np

CLASSES = {classes}
'''
# This part turns the cells of a table into numbers.
_TABLE_READER = """TARGETS = {targets}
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
# Any other model gets this part instead.
_ARRAY_READER = """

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


def write(model: Ensemble) -> bytes:
    """Returns the Python file. The weights come last, so that a reader meets the code first."""
    stages = trace_stages(model)
    signature = describe(model)
    if signature.columns:
        rows = "Give a data frame, dictionaries, or lists in the order of COLUMNS. Dates are like 2024-01-31."
        imports = "import re\nimport unicodedata\n\n"
        reader = _table_reader(signature)
    else:
        rows = f"A row is a sample of shape {signature.shape}."
        imports = ""
        reader = _ARRAY_READER.format(width=math.prod(signature.shape))

    code = _HEAD.format(rows=rows, imports=imports, classes=ascii(signature.classes)) + reader
    code += _TAIL.format(total=" + ".join(f"_{name}(x)" for name in stages.networks))
    constants: list[str] = []
    for name, stage in stages.by_name().items():
        code += _function(name, stage, constants)
    return (code + "\n\n" + "\n".join(constants) + "\n").encode()


def _table_reader(signature: Signature) -> str:
    """Writes the code that reads a table's cells as deltaprop does."""
    from deltaprop.data import cells  # It needs Polars, which a model of images shouldn't have to import.

    columns = signature.columns
    return _TABLE_READER.format(
        targets=_list_literal(signature.targets),
        columns=_list_literal(column.name for column in columns),
        kinds=_list_literal(column.kind for column in columns),
        codes=_list_literal(
            cells.BOOLEANS if column.kind == "boolean" else column.positions for column in columns
        ),
        category_key=inspect.getsource(cells.category_key),
        blanks=ascii(cells.BLANKS),
        no_numbers=ascii(cells.NO_NUMBERS),
    )


def _function(name: str, stage: Stage, constants: list[str]) -> str:
    """Writes one stage as a Python function, and adds the definitions of its arrays to `constants`."""
    code = f"\n\ndef _{name}(v0):\n"
    values: list[str] = []  # This has the name, or the number, that stands for each operation's result.
    for position, operation in enumerate(stage):
        value = f"v{position}"
        if operation.constant is not None:
            if operation.constant.ndim == 0:
                value = _scalar_literal(operation.constant.flat[0])
            else:
                value = f"_{name.upper()}_{position}"
                constants.append(f"{value} = {_array_literal(operation.constant)}")
        elif operation.name != "input":
            arguments = [values[argument] for argument in operation.arguments]
            code += f"    {value} = {_expression(operation.name, arguments)}\n"
        values.append(value)
    return code + f"    return {values[-1]}\n"


def _expression(name: str, arguments: list[str]) -> str:
    if name in _EXPRESSIONS:
        return _EXPRESSIONS[name].format(*arguments)
    listed = ", ".join(arguments)
    if name == "concat":
        return f"np.hstack([{listed}])"
    call = f"np.{name}({listed})"
    return f"{call} * 1.0" if name.startswith(_BOOLEAN_PREFIXES) else call


def _number(value: float) -> str:
    """Writes a number. Python has no literal for NaN or infinity."""
    return str(value) if np.isfinite(value) else f'float("{value}")'


def _scalar_literal(value: float) -> str:
    """Writes a negative number in brackets, because -2 ** x would mean -(2 ** x)."""
    text = _number(value)
    return f"({text})" if text.startswith("-") else text


def _array_literal(array: np.ndarray) -> str:
    body = array_body(list(map(_number, array.ravel())))
    return f'np.array([\n{body}\n], "{array.dtype.name}").reshape{array.shape}'


def _list_literal(items: Iterable[object]) -> str:
    """Writes a list with one item on each line."""
    return "[\n" + "".join(f"    {item!a},\n" for item in items) + "]"
