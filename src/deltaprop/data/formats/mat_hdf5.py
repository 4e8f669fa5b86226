"""This module loads .mat files of version 7.3, which are HDF5 files, in the forms that SciPy gives.

HDF5 lists an array's dimensions in the opposite order to MATLAB, so every array is transposed.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csc_array

from deltaprop.data.unpacking import check_expansion, check_memory
from deltaprop.errors import DataError
from deltaprop.language import tr

if TYPE_CHECKING:
    from h5py import Dataset, Group

_NUMBER_CLASSES = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def load_hdf5(path: Path) -> Iterator[tuple[str, object]]:
    """Yields each variable's name and value. A struct is a dictionary, and an object is None."""
    try:
        import h5py
    except ImportError:
        raise DataError(
            tr(
                "{path} is a version 7.3 file, which needs h5py: save it in MATLAB with the option '-v7', "
                "or run pip install h5py.",
                path=path,
            )
        ) from None

    with h5py.File(path, "r") as file:
        sizes: list[int] = []
        file.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
        check_expansion(path, path.stat().st_size, sum(sizes))
        check_memory(path, sum(sizes))
        for name, node in file.items():
            if not name.startswith("#"):  # Groups such as #refs# hold the contents of other variables.
                yield name, _read_node(node)


def _read_node(node: "Dataset | Group") -> object:
    """Reads one variable, one field or one cell."""
    matlab_class = np.bytes_(node.attrs.get("MATLAB_class", b"")).decode()
    if node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    if "MATLAB_sparse" in node.attrs:
        return _read_sparse(node)
    if matlab_class == "struct":
        return {name: _read_node(field) for name, field in node.items()}
    if matlab_class in _NUMBER_CLASSES:
        values = node[()].T
        return values["real"] + 1j * values["imag"] if values.dtype.names else values
    if matlab_class == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in node[()].T])
    # A cell array holds references to its cells. So does each field of an array of structs.
    if getattr(node, "dtype", None) == np.dtype(object):
        return np.frompyfunc(lambda reference: _read_node(node.file[reference]), 1, 1)(node[()].T)
    return None


def _read_sparse(node: "Group") -> object:
    """Reads a sparse matrix, which is stored as its values, their rows, and where each column starts."""
    starts = node["jc"][()]
    shape = (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
    if "data" not in node:  # A matrix of zeros stores no values.
        return csc_array(shape)
    matrix = csc_array((node["data"][()], node["ir"][()], starts), shape)
    matrix.check_format()
    return matrix
