"""Arrays as tables: in memory, or in MATLAB's and NumPy's files."""

import math
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from deltaprop.data.read_options import ReadOptions
from deltaprop.data.table import Table, distinct_names
from deltaprop.data.unpacking import MAX_BYTES, check_expansion, check_zip
from deltaprop.errors import DataError, ShapeError


def to_series(values: Any) -> pl.Series:
    """A column of anything. One of mixed types becomes text."""
    if isinstance(values, pl.Series):
        return values
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    if array.dtype.kind in "biuf":
        return pl.Series(
            array.astype(
                array.dtype.newbyteorder("=")
                if array.itemsize in (1, 4, 8) or array.dtype.kind != "f"
                else np.float64
            )
        )
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[ms]"))
    if array.dtype.kind == "c":
        raise DataError("The data holds complex numbers: give their real and imaginary parts as columns.")
    cells = [cell.item() if isinstance(cell, np.ndarray) and cell.size == 1 else cell for cell in array]
    if all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in cells):
        return pl.Series(
            cells,
            strict=False,
            dtype=pl.Float64
            if any(isinstance(cell, float) or abs(cell) >= 2**63 for cell in cells)
            else None,
        )
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def from_columns(columns: list[tuple[Any, Any]], name: str, named: bool, options: ReadOptions) -> Table:
    series = [to_series(values) for _, values in columns]
    if len({len(each) for each in series}) > 1:
        raise ShapeError(f"The columns of {name} differ in length: give a value in each for every row.")
    if not series or not len(series[0]):
        raise DataError(f"{name} holds no {'rows' if series else 'columns'}: give at least one.")
    frame = pl.DataFrame(dict(zip(distinct_names(key for key, _ in columns), series, strict=True)))
    return Table(frame, name, named, np.arange(1, len(frame) + 1), options)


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
