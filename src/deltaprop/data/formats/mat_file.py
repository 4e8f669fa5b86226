"""This module loads the variables of MATLAB's .mat files.

Each field of a struct becomes a variable of its own, with a name such as "s.x". A variable that can't be
read, such as a table, is None.
"""

import math
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque, matfile_version, varmats_from_mat
from scipy.sparse import sparray, spmatrix

from deltaprop.data.formats.mat_hdf5 import load_hdf5
from deltaprop.data.unpacking import BYTES_PER_VALUE, check_expansion, check_memory

# SciPy numbers the three formats 0, 1 and 2. MATLAB's versions 5 to 7 share the middle one.
_VERSION_4 = 0
_VERSION_7_3 = 2


def load_mat(path: Path) -> dict[str, np.ndarray | None]:
    """Returns the file's variables by name."""
    with path.open("rb") as file:
        version, _ = matfile_version(file)
    variables = load_hdf5(path) if version == _VERSION_7_3 else _load_with_scipy(path, version)
    return dict(field for name, value in variables for field in _fields(path, name, value))


def _load_with_scipy(path: Path, version: int) -> Iterator[tuple[str, object]]:
    """Loads one variable at a time, because SciPy before 1.18 calls every string and table "None"."""
    with path.open("rb") as file:
        parts = [("", BytesIO(file.read()))] if version == _VERSION_4 else varmats_from_mat(file)
    size = BYTES_PER_VALUE * sum(_stated_values(part) for _, part in parts)
    check_expansion(path, path.stat().st_size, size)
    check_memory(path, size)
    for _, part in parts:
        for name, value in loadmat(part).items():
            if isinstance(value, MatlabOpaque) and name == "None":
                yield value[0][0].decode(), None  # An object's real name is its first field.
            elif not name.startswith("__"):  # Names such as __header__ describe the file.
                yield name, value


def _stated_values(part: BytesIO) -> int:
    """Counts the values that a part of the file claims to hold, without loading them."""
    try:
        variables = whosmat(part)
    except TypeError:  # An object, such as a string or a table, states no shape.
        return 0
    return sum(math.prod(shape) for _, shape, kind in variables if kind != "sparse")


def _fields(path: Path, name: str, value: object) -> Iterator[tuple[str, np.ndarray | None]]:
    """Yields a variable as a plain array, or each field of a struct as one."""
    if isinstance(value, dict):
        for field, content in value.items():
            yield from _fields(path, f"{name}.{field}", content)
    elif isinstance(value, sparray | spmatrix):
        check_memory(path, BYTES_PER_VALUE * math.prod(value.shape))
        yield name, value.toarray()
    elif not isinstance(value, np.ndarray) or isinstance(value, MatlabFunction | MatlabObject | MatlabOpaque):
        yield name, None
    elif value.dtype.names:
        # An array of structs has one sample in each struct, so each field is like a cell array.
        struct = {
            field: value[field].item() if value.size == 1 else value[field] for field in value.dtype.names
        }
        yield from _fields(path, name, struct)
    elif value.dtype == object:
        yield name, _unwrap_cells(value)
    else:
        yield name, value


def _unwrap_cells(cells: np.ndarray) -> np.ndarray | None:
    """Returns the number or the text in each cell of a cell array, or None if some cell holds more."""
    values = np.full(cells.shape, None)
    for position, cell in np.ndenumerate(cells):
        is_plain = isinstance(cell, np.ndarray) and cell.dtype.kind in "biufU"
        if not is_plain or cell.size > 1:
            return None
        if cell.size:
            values[position] = cell.item()
    return values
