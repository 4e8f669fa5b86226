"""Arrays as tables: in memory, or in MATLAB's and NumPy's files."""

import math
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from deltaprop.data.from_arrays import from_columns
from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table
from deltaprop.data.unpacking import MAX_BYTES, check_expansion, check_zip
from deltaprop.errors import DataError


def read_matrices(path: Path, options: ReadOptions) -> Table:
    """One matrix gives columns by position. Several give columns by name, such as x[0], x[1] and y."""
    variables = variables_in(path)
    if options.sheet is not None:
        wanted = str(options.sheet).split(",")
        if not set(wanted) <= set(variables):
            raise DataError(f"{path} has no variable {options.sheet!r}: choose from {', '.join(variables)}.")
        variables = {name: variables[name] for name in wanted}
    arrays = {name: array for name, array in variables.items() if array.size > 1 and array.ndim <= 2}
    # MATLAB's networks want a column for each sample, so the samples may run either way.
    sizes = Counter(size for array in arrays.values() for size in set(array.shape) if size > 1)
    shared = [size for size, count in sizes.items() if count == len(arrays)]
    if not shared or any(array.ndim > 2 for array in variables.values()):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in variables.items()) or "nothing"
        raise DataError(
            f"The arrays in {path} don't make one table ({shapes}): choose some with --sheet A,B."
        )
    columns, rows = list[tuple[Any, Any]](), max(shared)
    for name, array in arrays.items():
        parts = (array if len(array) == rows else array.T).reshape(rows, -1).T
        columns += [(name if len(parts) == 1 else f"{name}[{at}]", part) for at, part in enumerate(parts)]
    named = len(arrays) > 1
    return from_columns(
        columns if named else list(enumerate(part for _, part in columns)), str(path), named, options
    )


def variables_in(path: Path) -> Mapping[str, np.ndarray]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        if path.suffix.lower() == ".npy":
            return {path.stem: np.load(path, "r")}
        if path.suffix.lower() == ".npz":
            with np.load(path, allow_pickle=False) as file:
                check_zip(path, file.zip)
                if sum(member.file_size for member in file.zip.infolist()) > MAX_BYTES:
                    raise ValueError(f"it is over the limit of {MAX_BYTES >> 30} GiB")
                return dict(file)
        shapes = [shape for _, shape, kind in whosmat(path) if kind != "sparse"]
        check_expansion(path, path.stat().st_size, 8 * sum(map(math.prod, shapes)))
        found = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    except DataError:
        raise
    except NotImplementedError:
        raise DataError(
            f"{path} is a version 7.3 file: save it again in MATLAB with the option '-v7'."
        ) from None
    except (ValueError, TypeError, EOFError, OSError, MatReadError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} can't be read ({error}): save it again, with plain arrays in it.") from None
    if 8 * sum(math.prod(value.shape) for value in found.values()) > MAX_BYTES:
        raise DataError(
            f"The arrays in {path} are over the limit of {MAX_BYTES >> 30} GiB: use a part of them."
        )
    dense = {name: value.toarray() if hasattr(value, "toarray") else value for name, value in found.items()}
    return {name: value for name, value in dense.items() if value.dtype.names is None}
