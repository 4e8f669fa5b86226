"""This module reads the arrays in MATLAB's .mat files, and in NumPy's .npy and .npz files, as a table."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from deltaprop.data.from_arrays import from_columns
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.unpacking import MAX_BYTES, check_expansion
from deltaprop.errors import DataError

BYTES_PER_VALUE = 8  # MATLAB's numbers are float64, unless the user asks for another type.


def read_matrices(path: Path, options: ReadOptions) -> Table:
    """Puts the file's arrays side by side.

    The columns of a single matrix have no names. With several arrays, they are named like x[0], x[1] and y.
    """
    variables = variables_in(path)
    if options.sheet is not None:
        names = str(options.sheet).split(",")
        if not set(names).issubset(variables):
            raise DataError(f"{path} has no variable {options.sheet!r}: choose from {', '.join(variables)}.")
        variables = {name: variables[name] for name in names}

    # A single number is a setting, such as a learning rate, and not a column.
    arrays = {name: array for name, array in variables.items() if array.size > 1}
    # The number of rows is the longest side that all the arrays share.
    sides = [set(array.shape) for array in arrays.values()]
    rows = max(set.intersection(*sides), default=0) if sides else 0
    if rows <= 1 or any(array.ndim > 2 for array in variables.values()):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in variables.items()) or "nothing"
        raise DataError(
            f"The arrays in {path} don't make one table ({shapes}): choose some with --sheet A,B."
        )

    named = len(arrays) > 1
    columns = []
    for name, array in arrays.items():
        # MATLAB's networks take a column for each sample, so the samples may run either way.
        matrix = (array if len(array) == rows else array.T).reshape(rows, -1)
        for index, values in enumerate(matrix.T):
            label = name if matrix.shape[1] == 1 else f"{name}[{index}]"
            columns.append((label if named else index, values))
    return from_columns(columns, str(path), named, options)


def variables_in(path: Path) -> Mapping[str, np.ndarray]:
    """Returns the file's arrays by name. The array of a .npy file is memory-mapped, and not yet read."""
    from scipy.io.matlab import MatReadError  # SciPy is slow to import.

    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            return {path.stem: np.load(path, mmap_mode="r")}
        return _load_npz(path) if suffix == ".npz" else _load_mat(path)
    except DataError:
        raise  # It is a ValueError too, but its message is already the right one.
    except NotImplementedError:
        raise DataError(
            f"{path} is a version 7.3 file: save it again in MATLAB with the option '-v7'."
        ) from None
    except (ValueError, TypeError, EOFError, OSError, MatReadError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} can't be read ({error}): save it again, with plain arrays in it.") from None


def _load_npz(path: Path) -> dict[str, np.ndarray]:
    """Loads every array, after checking the size that the archive states."""
    with np.load(path, allow_pickle=False) as file:
        size = sum(member.file_size for member in file.zip.infolist())
        check_expansion(path, path.stat().st_size, size)
        _check_memory(path, size)
        return dict(file)


def _load_mat(path: Path) -> dict[str, np.ndarray]:
    """Loads every variable that isn't a struct. Sparse matrices become ordinary ones."""
    from scipy.io import loadmat, whosmat  # SciPy is slow to import.

    stated_values = sum(math.prod(shape) for _, shape, kind in whosmat(path) if kind != "sparse")
    check_expansion(path, path.stat().st_size, BYTES_PER_VALUE * stated_values)
    # Names such as __header__ describe the file, and are no variables.
    variables = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    _check_memory(path, BYTES_PER_VALUE * sum(math.prod(value.shape) for value in variables.values()))
    return {
        name: value.toarray() if hasattr(value, "toarray") else value
        for name, value in variables.items()
        if value.dtype.names is None
    }


def _check_memory(path: Path, size: int) -> None:
    """Refuses arrays that would take too many bytes."""
    if size > MAX_BYTES:
        raise DataError(
            f"The arrays in {path} are over the limit of {MAX_BYTES >> 30} GiB: use a part of them."
        )
